//! What GitLab records only in system notes: assignments, approvals and edits of a description.

use super::wire::{Note, account};
use crate::Objection;
use crate::{LabelAdded, Review};
use forgecrew_domain::command::LABEL_FIX;
use forgecrew_domain::ids::{CommitId, Moment};
use forgecrew_domain::people::Account;
use forgecrew_domain::text::Text;

/// An approval or a request for changes has no id, so each person's counts once for a commit.
pub fn review(author: Account, approved: bool, commit: CommitId, at: Moment) -> Review {
    let key = format!("{}/{commit}{}", author.id, if approved { "" } else { "/changes" });
    Review { key, author, approved, wants_changes: !approved, commit: Some(commit), body: Text::default(), at }
}

/// The reviews that still stand, of those that were given since the last push.
pub fn reviews(notes: &[Note], head: &CommitId) -> Vec<Review> {
    let mut standing: Vec<Review> = Vec::new();
    for note in notes.iter().filter(|note| note.system) {
        let author = account(note.author.clone());
        match note.body.as_str() {
            "approved this merge request" => standing.push(review(author, true, head.clone(), note.at())),
            "requested changes" => standing.push(review(author, false, head.clone(), note.at())),
            "unapproved this merge request" => standing.retain(|review| review.author != author),
            body if body.starts_with("added ") && body.lines().next().is_some_and(|line| line.contains(" commit")) => {
                standing.clear();
            }
            _ => {}
        }
    }
    standing
}

/// Unlike an approval, a request for changes outlasts a push.
pub fn objectors(notes: &[Note]) -> Vec<Objection> {
    let mut standing = Vec::<Objection>::new();
    for note in notes.iter().filter(|note| note.system) {
        let (by, objects) = (account(note.author.clone()), note.body == "requested changes");
        if objects || note.body == "approved this merge request" {
            standing.retain(|earlier| earlier.by != by);
        }
        standing.extend(objects.then(|| Objection { by, key: note.id.to_string() }));
    }
    standing
}

/// Such a note reads "assigned to @a and @b and unassigned @c".
pub fn assignment(notes: &[Note], bot: &Account) -> Option<LabelAdded> {
    let names_the_bot = |words: &str| words.split([' ', ',']).any(|word| word.strip_prefix('@') == Some(&bot.login));
    let is_assigning =
        |note: &&Note| note.system && (note.body.starts_with("assigned ") || note.body.starts_with("unassigned "));
    let last = notes.iter().filter(is_assigning).rfind(|note| names_the_bot(&note.body))?;
    names_the_bot(last.body.split("unassigned ").next()?).then(|| LabelAdded {
        key: format!("note/{}", last.id),
        label: LABEL_FIX.into(),
        by: account(last.author.clone()),
        at: last.at(),
    })
}

/// A Reporter, who may not give commands, can edit anyone's description.
pub fn was_rewritten(notes: &[Note]) -> bool {
    notes.iter().any(|note| note.system && note.body == "changed the description")
}
