//! Rules and stories that say much the same as another, of this plan or an earlier one. They only draw a warning.

use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::learning::KnownItem;
use forgecrew_domain::plan::{Artifacts, Story};
use forgecrew_domain::terms::Gist;
use serde::Serialize;

#[derive(Serialize)]
pub struct NearDuplicate {
    pub(crate) id: String,
    pub(crate) other: KnownItem,
    /// The other is of this plan.
    pub(crate) is_ours: bool,
}

/// What a story is compared by.
pub fn wording(story: &Story) -> String {
    format!("{}\n{}", story.title, story.story)
}

pub(super) fn of(kind: NodeKind, artifacts: &Artifacts, known: &[KnownItem]) -> Vec<NearDuplicate> {
    let item = |name: &String, text: String| KnownItem { kind, name: name.clone(), text: text.into(), number: None };
    let ours: Vec<_> = if kind == NodeKind::Rule {
        artifacts
            .brief()
            .iter()
            .flat_map(|brief| &brief.rules)
            .map(|rule| item(&rule.id, rule.text.to_string()))
            .collect()
    } else {
        artifacts
            .backlog()
            .into_iter()
            .flat_map(|backlog| backlog.live())
            .map(|story| item(&story.id, wording(story)))
            .collect()
    };
    let mut seen: Vec<_> =
        known.iter().filter(|it| it.kind == kind).map(|it| (Gist::of(&it.text), it, false)).collect();
    let mut found = Vec::new();
    for own in &ours {
        let gist = Gist::of(&own.text);
        if let Some((_, other, is_ours)) = seen.iter().rfind(|(other, ..)| gist.is_like(other)) {
            found.push(NearDuplicate { id: own.name.clone(), other: (*other).clone(), is_ours: *is_ours });
        }
        seen.push((gist, own, true));
    }
    found
}
