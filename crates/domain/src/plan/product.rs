//! What holds for a repository's product after one plan or many.
//! The next plan starts from it, and the documents show it.

use serde::{Deserialize, Serialize};

use super::artifacts::upsert;
use super::{Architecture, Brief, Election, PlanDecision, Rfc, Rule, Threat};
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Product {
    /// One for each plan, the oldest first, each with those of its rules that still hold.
    pub briefs: Vec<Brief>,
    pub replaced_rules: Vec<ReplacedRule>,
    pub architecture: Option<Architecture>,
    /// What each plan's architect has said of its own part.
    pub summaries: Vec<Text>,
    pub election: Option<Election>,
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

    fn all_ids(&self) -> impl Iterator<Item = &String> {
        self.rules().chain(self.replaced_rules.iter().map(|replaced| &replaced.rule)).map(|rule| &rule.id)
    }

    /// Keeps later plans from using the ids of these rules.
    pub fn reserve_the_ids_of(&mut self, brief: &Brief) {
        self.highest_rule_number = brief.rules.iter().map(Rule::number).fold(self.highest_rule_number, u32::max);
    }

    /// Adds what one more plan has made.
    pub fn amend(&mut self, plan: Self) {
        let first_rule = |brief: &Brief| brief.rules.iter().map(Rule::number).min();
        let has_an_id_in_common = self.all_ids().any(|id| plan.rules().any(|rule| rule.id == *id));
        // A plan that goes on after later ones have been merged keeps its place, and undoes nothing of theirs.
        let place = match plan.briefs.first() {
            Some(own) if !has_an_id_in_common => {
                self.briefs.iter().take_while(|it| first_rule(it) < first_rule(own)).count()
            }
            _ => self.briefs.len(),
        };
        let is_the_newest = place == self.briefs.len();
        for brief in plan.briefs {
            self.add_a_brief(brief, place);
        }
        if let Some(own) = plan.architecture {
            self.summaries.insert(place.min(self.summaries.len()), own.summary.clone());
            self.architecture = Some(match self.architecture.take() {
                Some(known) if is_the_newest => own.built_on(&known),
                Some(known) => known.built_on(&own),
                None => own,
            });
        }
        if is_the_newest || self.election.is_none() {
            self.election = plan.election.or(self.election.take());
        }
        upsert(&mut self.threats, plan.threats, |story| story.title.clone());
        upsert(&mut self.rfcs, plan.rfcs, |rfc| rfc.title.clone());
        self.decisions.extend(plan.decisions);
    }

    /// Plans that did not know of each other may have used one id. The later rule then gets the next free one.
    fn add_a_brief(&mut self, mut brief: Brief, place: usize) {
        self.reserve_the_ids_of(&brief);
        let successors: Vec<_> = self.briefs[place..].iter().flat_map(|later| &later.rules).cloned().collect();
        for successor in successors {
            let replaced = brief.rules.extract_if(.., |old| Some(&old.id) == successor.replaces.as_ref());
            self.replaced_rules.extend(replaced.map(|old| ReplacedRule { rule: old, by: successor.id.clone() }));
        }
        for rule in &mut brief.rules {
            if self.all_ids().any(|id| *id == rule.id) {
                self.highest_rule_number += 1;
                rule.id = format!("R{}", self.highest_rule_number);
            }
            for earlier in &mut self.briefs {
                let replaced = earlier.rules.extract_if(.., |old| Some(&old.id) == rule.replaces.as_ref());
                self.replaced_rules.extend(replaced.map(|old| ReplacedRule { rule: old, by: rule.id.clone() }));
            }
        }
        self.briefs.insert(place, brief);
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

    #[test]
    fn the_order_in_which_plans_are_added_makes_no_difference() {
        let with_a_module = |rules, name: &str, cpu: u64| {
            let modules = json!([{ "name": "web", "purpose": name, "millicpus": cpu }, { "name": name }]);
            let architecture = serde_json::from_value(json!({ "summary": name, "modules": modules })).unwrap();
            Product { architecture: Some(architecture), ..plan_with(rules) }
        };
        let first =
            with_a_module(json!([{ "id": "R1", "text": "Even." }, { "id": "R3", "text": "Late." }]), "bills", 250);
        let second = with_a_module(json!([{ "id": "R2", "text": "By weight.", "replaces": "R1" }]), "weights", 0);
        for plans in [[&first, &second], [&second, &first]] {
            let mut product = Product::default();
            plans.into_iter().for_each(|plan| product.amend(plan.clone()));

            assert_eq!(Vec::from_iter(product.rules().map(|rule| rule.id.as_str())), ["R3", "R2"]);
            assert_eq!(product.summaries, ["bills".into(), "weights".into()]);
            let modules = &product.architecture.unwrap().modules;
            assert_eq!((modules.len(), modules[0].purpose.as_str(), modules[0].millicpus), (3, "weights", 250));
        }
    }
}
