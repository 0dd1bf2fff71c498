//! Finds what no webhook told us: after downtime, or always where there are no webhooks. What is found
//! is stored like a delivery and under the same key, so it counts once however it came.

#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::look::stir;
use super::{Engine, StepError};
use forgecrew_domain::command::is_crew_label;
use forgecrew_domain::ids::{Moment, RepoId, RepoKey, ThreadId};
use forgecrew_forge::{Forge, ForgeEvent, ForgeEventKind, Listing, Touched};
use forgecrew_store::Cursor;

/// Each look starts this long before the last one, for clocks that differ and for lists that lag.
const OVERLAP_SECONDS: i64 = 120;
/// A command that is older than this would come as a surprise. GitHub keeps its deliveries as long.
const LONGEST_GAP_SECONDS: i64 = 3 * 24 * 3600;
const PAUSE_WITH_WEBHOOKS: u64 = 300;
const PAUSE_WITHOUT: u64 = 30;

impl Engine {
    /// Whether the operator pays for work in the repository of this name.
    pub async fn serves(&self, forge: &str, repo: &str) -> Result<bool, StepError> {
        let owner;
        let allowed = match self.allow_list(forge) {
            Some(list) => list,
            None => {
                let Some(login) = self.forge_named(forge)?.owner().await? else { return Ok(true) };
                owner = [login];
                &owner
            }
        };
        let repo = format!("{}/", repo.to_lowercase());
        Ok(allowed.iter().any(|entry| entry == "*" || repo.starts_with(&format!("{}/", entry.to_lowercase()))))
    }

    /// On most forges anyone can add the bot to their repository. So with no list and no owner to go by, only
    /// those are polled that it had at first, that sent a signed webhook, or that the operator connected.
    pub async fn polls(&self, forge: &str, repo: &Listing) -> Result<bool, StepError> {
        let is_vouched_for = self.allow_list(forge).is_some()
            || self.forge_named(forge)?.owner().await?.is_some()
            || self.store.cursor(&RepoKey { forge: forge.to_owned(), id: repo.id.clone() }).await?.is_some()
            || self.store.cursor(&whole(forge)).await?.is_none_or(|cursor| cursor.last.is_none());
        Ok(is_vouched_for && self.serves(forge, &repo.name).await?)
    }

    fn allow_list(&self, forge: &str) -> Option<&[String]> {
        self.config.forges.get(forge)?.allow.as_deref()
    }

    pub fn poll_interval(&self, name: &str, forge: &dyn Forge) -> Duration {
        let usual = if forge.capabilities().takes_webhooks { PAUSE_WITH_WEBHOOKS } else { PAUSE_WITHOUT };
        Duration::from_secs(self.config.forges.get(name).and_then(|forge| forge.poll_seconds).unwrap_or(usual))
    }

    /// Nothing from before the first time that this is called for a forge is ever acted on.
    pub async fn begin_listening(&self) -> forgecrew_store::Result<()> {
        let mut tx = self.store.begin().await?;
        for forge in self.forges.keys() {
            tx.start_cursor(&whole(forge), Timestamp::now().as_second()).await?;
        }
        tx.commit().await
    }

    pub(super) async fn reconcile(&self, name: &str, forge: &dyn Forge, shutdown: &CancellationToken) {
        let (usual, mut pause) = (self.poll_interval(name, forge), Duration::ZERO);
        let look = async |pause| {
            tokio::time::sleep(pause).await;
            self.look_around(name, forge).await
        };
        while let Some(outcome) = shutdown.run_until_cancelled(look(pause)).await {
            pause = match &outcome {
                Err(StepError::Transient { retry_after, .. }) => {
                    retry_after.unwrap_or(usual.min(Duration::from_secs(PAUSE_WITHOUT)))
                }
                _ => usual,
            };
            if let Err(error) = outcome {
                tracing::warn!(forge = name, "cannot catch up: {error}");
            }
        }
    }

    pub(super) async fn look_around(&self, name: &str, forge: &dyn Forge) -> Result<(), StepError> {
        let mut watching = self.store.watching(name, None).await?;
        let runs = watching.iter().map(|summary| summary.run.clone()).collect();
        let due = self.look_schedule.begin_round(name, runs, self.poll_interval(name, forge));
        watching.retain(|summary| due.contains(&summary.run));
        let mut tx = self.store.begin().await?;
        stir(&mut tx, &watching, true).await?;
        self.commit(tx).await?;
        self.catch_up(name, forge).await
    }

    async fn catch_up(&self, name: &str, forge: &dyn Forge) -> Result<(), StepError> {
        let now = Timestamp::now().as_second();
        let cursor = self.store.cursor(&whole(name)).await?.unwrap_or(Cursor { first: now, last: None });
        if let Some(events) = forge.missed(since(cursor, now)).await? {
            self.accept(name, &events).await?;
            return Ok(self.store.move_cursor(&whole(name), cursor.first, now).await?);
        }
        let mut failure = None;
        for repo in forge.repositories().await? {
            if !self.polls(name, &repo).await? {
                continue;
            }
            let key = RepoKey { forge: name.to_owned(), id: repo.id.clone() };
            let known = self.store.cursor(&key).await?;
            let own = known.unwrap_or(Cursor { first: cursor.last.unwrap_or(cursor.first), last: None });
            let read_to = match poll(forge, &repo, since(own, now)).await {
                Ok(events) => self.accept(name, &events).await.map(|()| now)?,
                Err(error) => {
                    failure = Some(error);
                    own.last.unwrap_or(own.first)
                }
            };
            self.store.move_cursor(&key, own.first, read_to).await?;
        }
        self.store.move_cursor(&whole(name), cursor.first, now).await?;
        // One repository's rate limit is no reason to keep the others waiting.
        failure.map_or(Ok(()), |error| Err(StepError::Transient { message: error.to_string(), retry_after: None }))
    }
}

/// Stands for a forge as a whole.
pub(super) fn whole(forge: &str) -> RepoKey {
    RepoKey { forge: forge.to_owned(), id: RepoId::new("") }
}

fn since(Cursor { first, last }: Cursor, now: i64) -> i64 {
    first.max(last.unwrap_or(first) - OVERLAP_SECONDS).max(now - LONGEST_GAP_SECONDS)
}

async fn poll(forge: &dyn Forge, repo: &Listing, since: i64) -> forgecrew_forge::Result<Vec<ForgeEvent>> {
    let mut events = Vec::new();
    for Touched { thread, author, text, opened, ready, stamp, closed } in forge.touched(&repo.id, since).await? {
        let opened = opened.map(Moment::unordered);
        let mut found = Vec::from_iter(opened.map(|at| (at, author.clone(), ForgeEventKind::Opened { at })));
        let comments = forge.comments(&repo.id, thread).await?.into_iter();
        found.extend(comments.map(|comment| (comment.at, comment.author.clone(), ForgeEventKind::Commented(comment))));
        let labels =
            forge.labels_added(&repo.id, thread, since).await?.into_iter().filter(|it| is_crew_label(&it.label));
        found.extend(
            labels.map(|it| (it.at, it.by, ForgeEventKind::LabelsChanged { second: it.at.second, key: it.key })),
        );
        if let ThreadId::Pull(number) = thread {
            let reviews = forge.reviews(&repo.id, number).await?.into_iter();
            found.extend(reviews.map(|review| (review.at, review.author.clone(), ForgeEventKind::Reviewed(review))));
        }

        let bot = forge.bot(&repo.id).await?;
        found.retain(|(at, sender, _)| at.second >= since && sender.id != bot.id);
        found.sort_by_key(|(at, ..)| *at);
        let stirred =
            ForgeEventKind::ThreadStateChanged { key: stamp, closed: closed.is_some_and(|second| second >= since) };
        found.push((Moment::LAST, author.clone(), stirred));
        // No list says when a head came or who pushed it, so this is kept even where the author is the bot.
        found.extend(ready.map(|commit| (Moment::LAST, author, ForgeEventKind::Pushed { commit })));
        let event =
            |(_, sender, what)| ForgeEvent { repo: repo.clone(), thread, sender, what, text: Some(text.clone()) };
        events.extend(found.into_iter().map(event));
    }
    Ok(events)
}
