//! What holds for a repository's product after one plan or many. The next plan starts from it, and the documents show it.

use serde::{Deserialize, Serialize};

use super::artifacts::upsert;
use super::{Architecture, Brief, PlanDecision, Rfc, Rule, Threat};
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Product {
    /// One for each plan, the oldest first, each with those of its rules that still hold.
    pub briefs: Vec<Brief>,
    pub replaced_rules: Vec<ReplacedRule>,
    pub architecture: Option<Architecture>,
    pub threats: Vec<ThreatsToAStory>,
    pub decisions: Vec<PlanDecision>,
    pub rfcs: Vec<Rfc>,
    /// No rule of any plan, finished or not, has a higher number.
    pub highest_rule_number: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplacedRule {
    pub rule: Rule,
    /// The id of the rule that has taken its place.
    pub by: String,
}

/// Each plan numbers its stories anew, so they are known by their titles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreatsToAStory {
    pub title: Text,
    pub threats: Vec<Threat>,
}

impl Product {
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.briefs.iter().flat_map(|brief| &brief.rules)
    }

    /// Keeps later plans from using the ids of these rules.
    pub fn reserve_the_ids_of(&mut self, brief: &Brief) {
        self.highest_rule_number = brief.rules.iter().map(Rule::number).fold(self.highest_rule_number, u32::max);
    }

    /// Adds what one more plan has made.
    pub fn amend(&mut self, plan: Self) {
        for brief in plan.briefs {
            self.add_a_brief(brief);
        }
        if plan.architecture.is_some() {
            self.architecture = plan.architecture;
        }
        upsert(&mut self.threats, plan.threats, |story| story.title.clone());
        upsert(&mut self.rfcs, plan.rfcs, |rfc| rfc.title.clone());
        self.decisions.extend(plan.decisions);
    }

    /// Plans that did not know of each other may have used one id. The later rule then gets the next free one.
    fn add_a_brief(&mut self, mut brief: Brief) {
        self.reserve_the_ids_of(&brief);
        for rule in &mut brief.rules {
            let replaced = self.replaced_rules.iter().map(|replaced| &replaced.rule);
            if self.rules().chain(replaced).any(|known| known.id == rule.id) {
                self.highest_rule_number += 1;
                rule.id = format!("R{}", self.highest_rule_number);
            }
            for earlier in &mut self.briefs {
                let replaced = earlier.rules.extract_if(.., |old| Some(&old.id) == rule.replaces.as_ref());
                self.replaced_rules.extend(replaced.map(|old| ReplacedRule { rule: old, by: rule.id.clone() }));
            }
        }
        self.briefs.push(brief);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn plan_with(rules: Value) -> Product {
        serde_json::from_value(json!({ "briefs": [{ "rules": rules }] })).unwrap()
    }

    #[test]
    fn a_rule_can_replace_another_and_no_two_share_an_id() {
        let mut product = Product::default();
        product.amend(plan_with(json!([{ "id": "R1", "text": "Even." }, { "id": "R2", "text": "Cents." }])));
        product.amend(plan_with(json!([{ "id": "R3", "text": "By weight.", "replaces": "R1" }])));
        product.amend(plan_with(json!([{ "id": "R1", "text": "Tips." }, { "id": "R4", "text": "Taxes." }])));

        let rules: Vec<_> = product.rules().map(|rule| format!("{} {}", rule.id, rule.text)).collect();
        assert_eq!(rules, ["R2 Cents.", "R3 By weight.", "R5 Tips.", "R4 Taxes."]);
        let replaced = &product.replaced_rules;
        assert_eq!((replaced.len(), replaced[0].rule.text.as_str(), replaced[0].by.as_str()), (1, "Even.", "R3"));
    }
}
