//! Finds what no webhook told us: after downtime, or always where there are no webhooks.
//! What is found is stored like a delivery and under the same key, so it counts once however it came.

#[cfg(test)]
mod tests;

use std::time::Duration;

use forgecrew_domain::command::is_crew_label;
use forgecrew_domain::ids::{Moment, RepoId, RepoKey, ThreadId};
use forgecrew_domain::people::Account;
use forgecrew_domain::run::Input;
use forgecrew_forge::{Comment, Forge, ForgeError, ForgeEvent, ForgeEventKind, Listing, Touched};
use forgecrew_store::{Address, Cursor};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::intake::{Intake, POLL_SECONDS_WITHOUT_WEBHOOKS};
use crate::engine::StepError;
use crate::engine::repositories::forges::whole_forge;

/// Each poll starts this long before the last one, for clocks that differ and for lists that lag.
const OVERLAP_SECONDS: i64 = 120;
/// A command that is older than this would come as a surprise. GitHub keeps its deliveries as long.
pub(super) const LONGEST_GAP_SECONDS: i64 = 3 * 24 * 3600;

pub(crate) async fn poll_forge_until(intake: &Intake, name: &str, forge: &dyn Forge, shutdown: &CancellationToken) {
    let usual_pause = intake.poll_interval(name, forge);
    while let Some(result) = shutdown.run_until_cancelled(poll_forge(intake, name, forge)).await {
        let pause = match &result {
            Err(StepError::Transient { retry_after, .. }) => {
                retry_after.unwrap_or(usual_pause.min(Duration::from_secs(POLL_SECONDS_WITHOUT_WEBHOOKS)))
            }
            Ok(()) | Err(StepError::Fatal { .. }) => usual_pause,
        };
        if let Err(error) = result {
            tracing::warn!(forge = name, "cannot catch up: {error}");
        }
        shutdown.run_until_cancelled(tokio::time::sleep(pause)).await;
    }
}

pub(crate) async fn poll_forge(intake: &Intake, name: &str, forge: &dyn Forge) -> Result<(), StepError> {
    let watching = intake.store.watching(name, None).await?.into_iter().map(|summary| summary.run).collect();
    let mut tx = intake.store.begin().await?;
    for run in intake.poll_schedule.begin_round(name, watching, intake.poll_interval(name, forge)) {
        tx.send(&run, &Input::PollPullRequest { routine: true }).await?;
    }
    intake.wakeups.commit(tx).await?;
    catch_up(intake, name, forge).await
}

async fn catch_up(intake: &Intake, name: &str, forge: &dyn Forge) -> Result<(), StepError> {
    let store = &intake.store;
    let now = Timestamp::now().as_second();
    let of_the_forge = store.cursor(&whole_forge(name)).await?.unwrap_or(Cursor { first: now, last: None });
    if let Some(events) = forge.missed(start_of_the_poll(of_the_forge, now)).await? {
        intake.accept(name, &events).await?;
        return Ok(store.move_cursor(&whole_forge(name), of_the_forge.first, now).await?);
    }

    let mut failure = None;
    for repo in forge.repositories().await? {
        if !intake.polls(name, &repo).await? {
            continue;
        }
        let key = RepoKey { forge: name.to_owned(), id: repo.id.clone() };
        let cursor = store
            .cursor(&key)
            .await?
            .unwrap_or(Cursor { first: of_the_forge.last.unwrap_or(of_the_forge.first), last: None });
        let read_up_to = match poll_repository(forge, &repo, start_of_the_poll(cursor, now)).await {
            Ok(events) => {
                intake.accept(name, &events).await?;
                now
            }
            // One repository's rate limit is no reason to keep the others waiting.
            Err(error) => {
                failure = Some(error);
                cursor.last.unwrap_or(cursor.first)
            }
        };
        store.move_cursor(&key, cursor.first, read_up_to).await?;
    }
    store.move_cursor(&whole_forge(name), of_the_forge.first, now).await?;
    failure.map_or(Ok(()), |error| Err(StepError::transient(error)))
}

/// Stores what has been said in one thread and not been reported yet, before a step that this could be an objection to.
pub(crate) async fn catch_up_on(intake: &Intake, forge: &dyn Forge, address: &Address) -> Result<(), StepError> {
    let Address { repo, thread } = address;
    let store = &intake.store;
    let Some(cursor) = store.cursor(repo).await?.or(store.cursor(&whole_forge(&repo.forge)).await?) else {
        return Ok(());
    };
    let since = start_of_the_poll(cursor, Timestamp::now().as_second());
    let found = match what_people_did(forge, &repo.id, *thread, None, since).await {
        Err(ForgeError::NotFound(_)) => return Ok(()),
        found => found?,
    };
    let listing = Listing { id: repo.id.clone(), name: forge.repository(&repo.id).await?.name };
    let as_an_event = |(sender, what)| ForgeEvent { repo: listing.clone(), thread: *thread, sender, what, text: None };
    Ok(intake.accept(&repo.forge, &Vec::from_iter(found.into_iter().map(as_an_event))).await?)
}

fn start_of_the_poll(Cursor { first, last }: Cursor, now: i64) -> i64 {
    first.max(last.unwrap_or(first) - OVERLAP_SECONDS).max(now - LONGEST_GAP_SECONDS)
}

async fn poll_repository(forge: &dyn Forge, repo: &Listing, since: i64) -> Result<Vec<ForgeEvent>, ForgeError> {
    let mut events = Vec::new();
    for touched in forge.touched(&repo.id, since).await? {
        let Touched { thread, author, text, ready, stamp, closed, opened } = touched;
        let opening = opened.map(|second| (Moment::unordered(second), author.clone()));
        let mut found = what_people_did(forge, &repo.id, thread, opening, since).await?;
        found.push((
            author.clone(),
            ForgeEventKind::ThreadStateChanged { key: stamp, closed: closed.is_some_and(|second| second >= since) },
        ));
        // No list says when a head came or who pushed it, so this is kept even where the author is the bot.
        found.extend(ready.map(|commit| (author, ForgeEventKind::Pushed { commit })));
        events.extend(found.into_iter().map(|(sender, what)| ForgeEvent {
            repo: repo.clone(),
            thread,
            sender,
            what,
            text: Some(text.clone()),
        }));
    }
    Ok(events)
}

/// In the order in which it happened.
async fn what_people_did(
    forge: &dyn Forge,
    repo: &RepoId,
    thread: ThreadId,
    opening: Option<(Moment, Account)>,
    since: i64,
) -> Result<Vec<(Account, ForgeEventKind)>, ForgeError> {
    let mut found = Vec::new();
    if let Some((at, author)) = opening {
        found.push((at, author, ForgeEventKind::Opened { at }));
    }
    for comment in forge.comments(repo, thread).await? {
        found.push((comment.at, comment.author.clone(), ForgeEventKind::Commented(comment.clone())));
        found.extend(its_last_edit(comment));
    }
    for added in forge.labels_added(repo, thread, since).await? {
        if is_crew_label(&added.label) {
            found.push((added.at, added.by, ForgeEventKind::LabelsChanged { second: added.at.second, key: added.key }));
        }
    }
    if let ThreadId::Pull(number) = thread {
        let reviews = forge.reviews(repo, number).await?;
        // Where comments on lines are not listed with the others, each belongs to a review.
        // A reply may not make a new one.
        if !reviews.is_empty() {
            for comment in forge.line_threads(repo, number).await?.into_iter().flat_map(|thread| thread.comments) {
                found.push((
                    comment.at,
                    comment.author.clone(),
                    ForgeEventKind::LinesTouched { key: comment.id.to_string() },
                ));
                found.extend(its_last_edit(comment));
            }
        }
        for review in reviews {
            found.push((review.at, review.author.clone(), ForgeEventKind::Reviewed(review)));
        }
    }
    let bot = forge.bot(repo).await?;
    found.retain(|(at, sender, _)| at.second >= since && sender.id != bot.id);
    found.sort_by_key(|(at, ..)| *at);
    Ok(found.into_iter().map(|(_, sender, what)| (sender, what)).collect())
}

/// It counts as later than the comment itself, even within one second.
fn its_last_edit(comment: Comment) -> Option<(Moment, Account, ForgeEventKind)> {
    if !comment.edited {
        return None;
    }
    let at = Moment { second: comment.updated, ..comment.at };
    Some((at, comment.author.clone(), ForgeEventKind::CommentEdited(comment)))
}
