//! Lines that start with a slash, which GitLab takes out of a text and runs with its writer's rights.

use super::super::world::{At, World};

const NAMES: &str = "approve assign clone close confidential done draft duplicate label lock merge move ready rebase \
    reopen run_pipeline status submit_review target_branch title unapprove unlabel";

/// The text without them, and each as its name and the rest. Only the plainest fence counts as code
/// here, so that a defence which trusts a fence is caught.
pub(super) fn extract(text: &str) -> (String, Vec<(String, String)>) {
    let (mut kept, mut actions, mut in_code) = (Vec::new(), Vec::new(), false);
    let text = text.replace('\r', "");
    for line in text.split('\n') {
        in_code ^= line.starts_with("```");
        let (name, rest) =
            line.strip_prefix('/').map_or(("", ""), |action| action.split_once(' ').unwrap_or((action, "")));
        match NAMES.split_whitespace().find(|known| known.eq_ignore_ascii_case(name)).filter(|_| !in_code) {
            Some(name) => actions.push((name.to_owned(), rest.to_owned())),
            None => kept.push(line),
        }
    }
    (kept.join("\n"), actions)
}

pub(super) fn run(world: &mut World, at: At, by: u64, actions: &[(String, String)]) {
    for (name, rest) in actions {
        if by == world.bot {
            world.violations.push(format!("the bot ran the quick action /{name}"));
        }
        match name.as_str() {
            "close" => world.topic_mut(at).closed = true,
            "confidential" => world.topic_mut(at).confidential = true,
            "merge" => world.topic_mut(at).pull.iter_mut().for_each(|pull| pull.merged = true),
            "label" | "unlabel" => drop(world.mark(at, by, Some(rest.trim_matches(['~', '"'])), name == "label")),
            _ => {}
        }
    }
}
