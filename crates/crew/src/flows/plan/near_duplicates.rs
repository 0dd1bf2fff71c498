//! Rules and stories that say much the same as another, of this plan or an earlier one. They only draw a warning.

use std::sync::LazyLock;

use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::learning::KnownItem;
use forgecrew_domain::plan::{Artifacts, Story};
use forgecrew_domain::terms::Gist;
use forgecrew_domain::text::regex;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// The cosine from which two texts count as alike.
/// With all-MiniLM-L6-v2, a rule put in other words mostly lies a little above it.
const LEAST_SIMILARITY: f32 = 0.65;
/// Some models find all texts alike. So a pair also has to be this much closer than the middle one of all pairs.
const LARGEST_SHARE_OF_THE_USUAL_DISTANCE: f32 = 0.5;
const FEWEST_PAIRS_FOR_A_USUAL_DISTANCE: usize = 6;

/// All stories begin like this, which says nothing of whether two are alike.
static OPENING_OF_A_STORY: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?im)^as an? [^,\n]*, I (want|need|can)( to)?\b"));

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NearDuplicate {
    pub(crate) id: String,
    pub(crate) other: KnownItem,
    /// The other is of this plan.
    pub(crate) is_ours: bool,
}

/// The rules, or the stories, of earlier plans and then of this one.
pub struct Compared {
    items: Vec<KnownItem>,
    first_of_ours: usize,
    /// A rule is meant to be like the one that it replaces.
    replacements: Vec<(String, String)>,
}

/// What a story is compared by.
pub fn wording(story: &Story) -> String {
    format!("{}\n{}", story.title, story.story)
}

impl Compared {
    pub fn new(kind: NodeKind, artifacts: &Artifacts, known: &[KnownItem]) -> Self {
        let mut items: Vec<_> = known.iter().filter(|item| item.kind == kind).cloned().collect();
        let first_of_ours = items.len();
        let item =
            |name: &String, text: String| KnownItem { kind, name: name.clone(), text: text.into(), number: None };
        let rules = || artifacts.brief().into_iter().flat_map(|brief| &brief.rules);
        if kind == NodeKind::Rule {
            items.extend(rules().map(|rule| item(&rule.id, rule.text.to_string())));
        } else {
            let stories = artifacts.backlog().into_iter().flat_map(|backlog| backlog.live());
            items.extend(stories.map(|story| item(&story.id, wording(story))));
        }
        let replacements = rules().filter_map(|rule| Some((rule.id.clone(), rule.replaces.clone()?))).collect();
        Self { items, first_of_ours, replacements }
    }

    pub fn texts(&self) -> Vec<String> {
        self.items.iter().map(|item| OPENING_OF_A_STORY.replace(&item.text, "").into_owned()).collect()
    }

    pub(super) fn by_words(&self) -> Vec<NearDuplicate> {
        let gists: Vec<_> = self.texts().iter().map(|text| Gist::of(text)).collect();
        self.pairs(|own| (0..own).rfind(|other| gists[own].is_like(&gists[*other])))
    }

    /// `vectors` has one for each of `texts`.
    pub fn by_meaning(&self, vectors: &[Vec<f32>]) -> Vec<NearDuplicate> {
        let distance = |own: usize, other: usize| 1.0 - cosine(&vectors[own], &vectors[other]);
        let all_pairs = (self.first_of_ours..self.items.len()).flat_map(|own| (0..own).map(move |other| (own, other)));
        let mut distances: Vec<_> = all_pairs.map(|(own, other)| distance(own, other)).collect();
        distances.sort_by(f32::total_cmp);
        let mut farthest = 1.0 - LEAST_SIMILARITY;
        if distances.len() >= FEWEST_PAIRS_FOR_A_USUAL_DISTANCE {
            farthest = farthest.min(distances[distances.len() / 2] * LARGEST_SHARE_OF_THE_USUAL_DISTANCE);
        }
        self.pairs(|own| {
            let close = (0..own).filter(|other| distance(own, *other) < farthest);
            close.min_by(|one, other| distance(own, *one).total_cmp(&distance(own, *other)))
        })
    }

    /// `find_its_like` is given the place of each item of this plan, and looks among those before it.
    fn pairs(&self, find_its_like: impl Fn(usize) -> Option<usize>) -> Vec<NearDuplicate> {
        let pair_of = |own: usize| {
            let other = find_its_like(own)?;
            let id = self.items[own].name.clone();
            Some(NearDuplicate { id, other: self.items[other].clone(), is_ours: other >= self.first_of_ours })
        };
        let is_meant = |pair: &NearDuplicate| self.replacements.contains(&(pair.id.clone(), pair.other.name.clone()));
        (self.first_of_ours..self.items.len()).filter_map(pair_of).filter(|pair| !is_meant(pair)).collect()
    }
}

fn cosine(one: &[f32], other: &[f32]) -> f32 {
    let product = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(left, right)| left * right).sum::<f32>();
    product(one, other) / (product(one, one) * product(other, other)).sqrt().max(f32::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stories(texts: &[&str]) -> Compared {
        let story = |(text, number): (&&str, u32)| KnownItem {
            kind: NodeKind::Story,
            name: format!("S{number}"),
            text: (*text).into(),
            number: None,
        };
        Compared { items: texts.iter().zip(1..).map(story).collect(), first_of_ours: 0, replacements: Vec::new() }
    }

    #[test]
    fn the_opening_that_all_stories_share_makes_none_alike() {
        let opening = "As a member of a shared flat, I want to";
        let texts = ["pay", "leave", "pay"].map(|wish| format!("{opening} {wish}."));
        let pairs = stories(&texts.each_ref().map(String::as_str)).by_words();
        assert_eq!(Vec::from_iter(pairs.iter().map(|it| (it.id.as_str(), it.other.name.as_str()))), [("S3", "S1")]);
    }

    #[test]
    fn only_a_pair_that_stands_out_is_alike_whatever_all_vectors_share() {
        for shared in [0.0, 1.0, 5.0] {
            let vectors = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [0.1, 0.9, 0.1]];
            let vectors = vectors.map(|own| [&own[..], &[shared]].concat());
            let pairs = stories(&["a", "b", "c", "d"]).by_meaning(&vectors);
            assert_eq!(Vec::from_iter(pairs.iter().map(|it| (it.id.as_str(), it.other.name.as_str()))), [("S4", "S2")]);
        }
    }
}
