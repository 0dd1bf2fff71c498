//! Rules and stories that say much the same as another, of this plan or an earlier one. They only draw a warning.

use serde::Serialize;

use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::learning::Known;
use forgecrew_domain::plan::{Board, Story};
use forgecrew_domain::terms::Gist;

#[derive(Serialize)]
pub struct Twin {
    id: String,
    other: Known,
    /// The other is of this plan.
    is_ours: bool,
}

/// What a story is compared by.
pub fn wording(story: &Story) -> String {
    format!("{}\n{}", story.title, story.story)
}

pub fn of(kind: NodeKind, board: &Board, known: &[Known]) -> Vec<Twin> {
    let own = |name: &String, text: String| Known { kind, name: name.clone(), text: text.into(), number: None };
    let own: Vec<_> = match kind {
        NodeKind::Rule => {
            board.brief().iter().flat_map(|it| &it.rules).map(|it| own(&it.id, it.text.to_string())).collect()
        }
        _ => board.backlog().into_iter().flat_map(|it| it.live()).map(|it| own(&it.id, wording(it))).collect(),
    };
    let mut seen: Vec<_> =
        known.iter().filter(|it| it.kind == kind).map(|it| (Gist::of(&it.text), it, false)).collect();
    let mut twins = Vec::new();
    for it in &own {
        let gist = Gist::of(&it.text);
        let like = seen.iter().rfind(|(other, ..)| gist.is_like(other));
        twins.extend(like.map(|(_, other, is_ours)| Twin {
            id: it.name.clone(),
            other: (*other).clone(),
            is_ours: *is_ours,
        }));
        seen.push((gist, it, true));
    }
    twins
}
