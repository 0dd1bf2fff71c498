//! Posts comments and replies on a pull request's lines.

use std::collections::HashSet;

use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::short_hash;
use forgecrew_domain::outgoing::Marker;
use forgecrew_domain::write::{LineComment, Lines, MendedFinding};
use forgecrew_forge::{ForgeError, LineNote, LineReview, LineThread};
use forgecrew_store::Job;

use super::{Sending, envelopes};
use crate::engine::StepError;

/// About a minute. A forge can answer a line that it cannot place with a server error, each time anew, and the thread's
/// other writes wait meanwhile.
pub(super) const MOST_ATTEMPTS_AT_LINES: i64 = 6;

pub(super) async fn comment(sending: &Sending<'_>, lines: &Lines) -> Result<(), StepError> {
    giving_up_soon(sending.job, post_the_new_ones(sending, lines).await)?;
    giving_up_soon(sending.job, resolve_the_mended(sending, lines).await)
}

pub(super) async fn reply(sending: &Sending<'_>, key: &str, anchor: &Anchor, text: &str) -> Result<(), StepError> {
    giving_up_soon(sending.job, reply_once(sending, key, anchor, text).await)
}

/// Posts those whose key is not on the pull request yet.
async fn post_the_new_ones(sending: &Sending<'_>, lines: &Lines) -> Result<(), ForgeError> {
    let Sending { scrubber, forge, job, .. } = *sending;
    let Lines { pull, commit, intro, comments, .. } = lines;
    let repo = &job.address.repo.id;
    let has_annotations = forge.capabilities().annotates;
    let comments: Vec<_> = comments.iter().filter(|comment| comment.invites_replies || !has_annotations).collect();
    if comments.is_empty() {
        return Ok(());
    }
    let earlier = forge.own_line_comments(repo, *pull).await?;
    let mut keys = HashSet::new();
    let mut notes = Vec::new();
    for LineComment { key, path, from, line, text, .. } in comments {
        let marker = marker_of("line", key);
        if keys.insert(key) && !earlier.iter().any(|body| marker.is_on(body)) {
            notes.push(LineNote {
                path: path.clone(),
                from: from.clone(),
                line: *line,
                body: envelopes::marked(scrubber, forge, text, &marker),
            });
        }
    }
    if notes.is_empty() {
        return Ok(());
    }
    // The marker also keeps the body from being empty, which GitHub refuses.
    let intro = envelopes::marked(scrubber, forge, intro, &Marker::new("lines"));
    let review = LineReview { pull: *pull, commit: commit.clone(), intro, notes };
    let dropped = review.notes.len() - forge.comment_on_lines(repo, &review).await?;
    if dropped > 0 {
        tracing::warn!(%repo, pull, %commit, dropped, "the diff has no place for some comments on lines");
    }
    Ok(())
}

/// Where the bot cannot resolve a thread, it says there that the finding is mended.
async fn resolve_the_mended(sending: &Sending<'_>, lines: &Lines) -> Result<(), ForgeError> {
    let Sending { scrubber, forge, job, .. } = *sending;
    let repo = &job.address.repo.id;
    if lines.mended.is_empty() {
        return Ok(());
    }
    let bot = forge.bot(repo).await?;
    let threads = forge.line_threads(repo, lines.pull).await?;
    let has = |thread: &LineThread, marker: &Marker| {
        thread.comments.iter().any(|comment| comment.author.id == bot.id && marker.is_on(&comment.body))
    };
    // Gitea shows all findings on one line as one thread.
    let has_a_standing_finding =
        |thread: &LineThread| lines.comments.iter().any(|standing| has(thread, &marker_of("line", &standing.key)));
    for MendedFinding { key, text } in &lines.mended {
        let says_so = marker_of("mended", key);
        let Some(thread) = threads.iter().find(|thread| !thread.is_resolved && has(thread, &marker_of("line", key)))
        else {
            continue;
        };
        if has_a_standing_finding(thread) || has(thread, &says_so) || forge.resolve(repo, lines.pull, thread).await? {
            continue;
        }
        forge
            .reply_on_line(repo, lines.pull, &thread.anchor, &envelopes::marked(scrubber, forge, text, &says_so))
            .await?;
    }
    Ok(())
}

/// A finding's key may hold a path or its words, which could end the marker.
fn marker_of(kind: &str, key: &str) -> Marker {
    Marker::new(&format!("{kind}:{}", short_hash(key, 8)))
}

async fn reply_once(sending: &Sending<'_>, key: &str, anchor: &Anchor, text: &str) -> Result<(), ForgeError> {
    let Sending { scrubber, forge, job, .. } = *sending;
    let repo = &job.address.repo.id;
    let pull = job.address.thread.number();
    let marker = Marker::new(key);
    if job.attempts > 1 && forge.own_line_comments(repo, pull).await?.iter().any(|body| marker.is_on(body)) {
        return Ok(());
    }
    forge.reply_on_line(repo, pull, anchor, &envelopes::marked(scrubber, forge, text, &marker)).await
}

fn giving_up_soon(job: &Job, result: Result<(), ForgeError>) -> Result<(), StepError> {
    match result {
        Err(error @ ForgeError::Unavailable { retry_after: None, .. }) if job.attempts >= MOST_ATTEMPTS_AT_LINES => {
            Err(StepError::fatal(Origin::Infra, error))
        }
        result => Ok(result?),
    }
}
