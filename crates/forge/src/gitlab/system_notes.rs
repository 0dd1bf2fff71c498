//! What GitLab records only in system notes: assignments, approvals and edits of a description.

use super::wire::{GitlabNote, account};
use crate::{LabelAdded, Objection, Review};
use forgecrew_domain::command::LABEL_FIX;
use forgecrew_domain::ids::{CommitId, Moment};
use forgecrew_domain::people::Account;
use forgecrew_domain::text::Text;

/// An approval or a request for changes has no id, so each person's counts once for a commit.
pub(super) fn review(author: Account, approved: bool, commit: CommitId, at: Moment) -> Review {
    let key = format!("{}/{commit}{}", author.id, if approved { "" } else { "/changes" });
    Review { key, author, approved, wants_changes: !approved, commit: Some(commit), body: Text::default(), at }
}

/// Lists the reviews that were given since the last push, and have not been taken back.
pub(super) fn reviews(notes: &[GitlabNote], head: &CommitId) -> Vec<Review> {
    let mut in_force: Vec<Review> = Vec::new();
    for note in notes.iter().filter(|note| note.system) {
        let author = account(note.author.clone());
        match note.body.as_str() {
            "approved this merge request" => in_force.push(review(author, true, head.clone(), note.at())),
            "requested changes" => in_force.push(review(author, false, head.clone(), note.at())),
            "unapproved this merge request" => in_force.retain(|review| review.author != author),
            body if body.starts_with("added ") && body.lines().next().is_some_and(|line| line.contains(" commit")) => {
                in_force.clear();
            }
            _ => {}
        }
    }
    in_force
}

/// Unlike an approval, a request for changes outlasts a push.
pub(super) fn objectors(notes: &[GitlabNote]) -> Vec<Objection> {
    let mut in_force = Vec::<Objection>::new();
    for note in notes.iter().filter(|note| note.system) {
        let by = account(note.author.clone());
        let asks_for_changes = note.body == "requested changes";
        if asks_for_changes || note.body == "approved this merge request" {
            in_force.retain(|earlier| earlier.by != by);
        }
        if asks_for_changes {
            in_force.push(Objection { by, key: note.id.to_string() });
        }
    }
    in_force
}

/// Finds the note that assigned the bot, if it is still assigned. Such a note reads "assigned to @a and @b and
/// unassigned @c".
pub(super) fn assignment(notes: &[GitlabNote], bot: &Account) -> Option<LabelAdded> {
    let names_the_bot = |text: &str| text.split([' ', ',']).any(|word| word.strip_prefix('@') == Some(&bot.login));
    let is_assigning = |note: &&GitlabNote| {
        note.system && (note.body.starts_with("assigned ") || note.body.starts_with("unassigned "))
    };
    let last = notes.iter().filter(is_assigning).rfind(|note| names_the_bot(&note.body))?;
    let assigned = last.body.split("unassigned ").next()?;
    if !names_the_bot(assigned) {
        return None;
    }
    Some(LabelAdded {
        key: format!("note/{}", last.id),
        label: LABEL_FIX.into(),
        by: account(last.author.clone()),
        at: last.at(),
    })
}

/// Says whether a description has been edited. A Reporter, who may not give commands, can edit anyone's.
pub(super) fn was_rewritten(notes: &[GitlabNote]) -> bool {
    notes.iter().any(|note| note.system && note.body == "changed the description")
}
