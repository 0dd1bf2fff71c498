//! Reads what a round has to answer: the discussions on lines, and the checks that have failed.

use std::collections::HashMap;

use forgecrew_crew::Run;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::{Anchor, Discussion, FailedCheck};
use forgecrew_domain::ids::{CommitId, RepoId, TreeId};
use forgecrew_domain::outgoing::{Marker, visible};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::UserComment;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::{Text, clip};
use forgecrew_forge::{CiCheck, Comment, Forge, ForgeError};
use forgecrew_git::Mirror;

use super::unanswered::{self, Entry};
use crate::engine::StepError;
use crate::engine::repositories::pull_requests::{PullEnds, name_of_check};

const MOST_FAILURES: usize = 8;
const MOST_LOGS: usize = 3;
const SUMMARY_BYTES: usize = 300;
const LINES_AROUND: u64 = 3;
const LINE_BYTES: usize = 200;

/// The unresolved discussions, with what the crew and people with write access have written.
/// Other people's comments are left out.
/// What waits for a reply comes last in each.
pub(crate) async fn discussions(
    forge: &dyn Forge,
    run: &Run,
    pull: u64,
    ends: &PullEnds,
) -> Result<Vec<Discussion>, StepError> {
    let repo = &run.start.repo.id;
    let bot = forge.bot(repo).await?;
    let tree = ends.mirror.tree_of(&ends.head.commit)?;
    let answered = run.fix().map_or(&[][..], |fix| &fix.rounds.answered);
    let mut roles = HashMap::new();
    let mut discussions = Vec::new();
    for thread in forge.line_threads(repo, pull).await?.into_iter().filter(|thread| !thread.is_resolved) {
        let mut entries = Vec::new();
        let mut readable = Vec::new();
        for Comment { id, author, body, .. } in &thread.comments {
            if author.id == bot.id {
                entries.push(Entry::OfTheBot(Marker::key_on(body).unwrap_or_default()));
                readable.push((id, UserComment::new("the crew", own_words(body))));
                continue;
            }
            entries.push(Entry::OfAPerson(id));
            if !roles.contains_key(&author.id) && !forge.is_bot(author).await? {
                roles.insert(author.id.clone(), forge.role(repo, author).await?);
            }
            if roles.get(&author.id) >= Some(&Role::Developer) {
                readable.push((id, UserComment::new(&author.login, visible(body))));
            }
        }
        let unanswered = unanswered::among(&entries, answered);
        readable.sort_by_key(|(id, _)| unanswered.contains(id));
        let Some(&(last, _)) = readable.last() else { continue };
        discussions.push(Discussion {
            code: code_around(&ends.mirror, &tree, &thread.anchor).unwrap_or_default(),
            anchor: thread.anchor.clone(),
            last: last.clone(),
            waiting: readable.iter().map(|(id, _)| *id).filter(|id| unanswered.contains(id)).cloned().collect(),
            comments: readable.into_iter().map(|(_, comment)| comment).collect(),
        });
    }
    Ok(discussions)
}

/// What an agent has said in a comment of the bot's, without the quotation marks and the footer that the
/// bot has put around it.
fn own_words(comment: &str) -> Text {
    let shown = visible(comment);
    let lines = shown.lines().filter(|line| !line.starts_with("<sub>"));
    lines.map(|line| line.strip_prefix("> ").unwrap_or(line)).collect::<Vec<_>>().join("\n").trim().into()
}

/// The logs share `room` bytes.
pub(super) async fn failures(
    forge: &dyn Forge,
    scrubber: &Scrubber,
    repo: &RepoId,
    commit: &CommitId,
    failed: &[CiCheck],
    room: usize,
) -> Result<Vec<FailedCheck>, StepError> {
    let scrubbed = |text: &str, most_bytes| Text::from(clip(&scrubber.all(text), most_bytes).as_ref());
    let mut failures = Vec::new();
    for check in failed.iter().take(MOST_FAILURES) {
        let room = room / failed.len().min(MOST_LOGS);
        let mut excerpt = Excerpt::new(room);
        let mut trouble = None;
        if failures.len() < MOST_LOGS {
            match forge.read_log(repo, commit, check, &mut excerpt).await {
                Err(ForgeError::NotFound(why) | ForgeError::Refused(why)) => trouble = Some(why.into()),
                read => read?,
            }
        }
        failures.push(FailedCheck {
            name: name_of_check(check),
            summary: scrubbed(&check.summary, SUMMARY_BYTES),
            log: scrubbed(&excerpt.finish(), room),
            trouble,
        });
    }
    Ok(failures)
}

fn code_around(mirror: &Mirror, tree: &TreeId, anchor: &Anchor) -> Option<Text> {
    if anchor.is_old {
        return None;
    }
    let line = anchor.line?;
    let text = mirror.skim(tree, &anchor.path)?;
    let near = (1_u64..).zip(text.lines()).filter(|(number, _)| number.abs_diff(line) <= LINES_AROUND);
    let numbered = |(number, code): (u64, &str)| {
        let mark = if number == line { ">" } else { " " };
        format!("{number}{mark} {}\n", &code[..code.floor_char_boundary(LINE_BYTES)])
    };
    Some(near.map(numbered).collect::<String>().into())
}
