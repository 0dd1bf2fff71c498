//! Rules and stories that say much the same as another, of this plan or an earlier one. They only draw a warning.

use serde::Serialize;

use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::learning::KnownItem;
use forgecrew_domain::plan::{Artifacts, Story};
use forgecrew_domain::terms::Gist;

#[derive(Serialize)]
pub struct NearDuplicate {
    id: String,
    other: KnownItem,
    /// The other is of this plan.
    is_ours: bool,
}

/// What a story is compared by.
pub fn wording(story: &Story) -> String {
    format!("{}\n{}", story.title, story.story)
}

pub fn of(kind: NodeKind, artifacts: &Artifacts, known: &[KnownItem]) -> Vec<NearDuplicate> {
    let own = |name: &String, text: String| KnownItem { kind, name: name.clone(), text: text.into(), number: None };
    let own: Vec<_> = match kind {
        NodeKind::Rule => {
            artifacts.brief().iter().flat_map(|it| &it.rules).map(|it| own(&it.id, it.text.to_string())).collect()
        }
        _ => artifacts.backlog().into_iter().flat_map(|it| it.live()).map(|it| own(&it.id, wording(it))).collect(),
    };
    let mut seen: Vec<_> =
        known.iter().filter(|it| it.kind == kind).map(|it| (Gist::of(&it.text), it, false)).collect();
    let mut near_duplicates = Vec::new();
    for it in &own {
        let gist = Gist::of(&it.text);
        let like = seen.iter().rfind(|(other, ..)| gist.is_like(other));
        near_duplicates.extend(like.map(|(_, other, is_ours)| NearDuplicate {
            id: it.name.clone(),
            other: (*other).clone(),
            is_ours: *is_ours,
        }));
        seen.push((gist, it, true));
    }
    near_duplicates
}
