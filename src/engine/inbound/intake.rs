//! Stores what happens on the forges, and knows which repositories the installation serves.

use std::sync::Arc;
use std::time::Duration;

use forgecrew_config::Config;
use forgecrew_domain::ids::RepoKey;
use forgecrew_forge::{Forge, ForgeEvent, ForgeEventKind, Listing};
use forgecrew_store::{Address, Delivery, Store, StoreError};
use jiff::Timestamp;

use super::poll_schedule::PollSchedule;
use crate::engine::StepError;
use crate::engine::repositories::forges::{Forges, whole_forge};
use crate::engine::runtime::wakeups::Wakeups;

const POLL_SECONDS_WITH_WEBHOOKS: u64 = 300;
pub(super) const POLL_SECONDS_WITHOUT_WEBHOOKS: u64 = 30;

pub struct Intake {
    pub(super) store: Arc<Store>,
    config: Arc<Config>,
    forges: Forges,
    pub(super) wakeups: Wakeups,
    pub poll_schedule: PollSchedule,
}

impl Intake {
    pub fn new(store: &Arc<Store>, config: &Arc<Config>, forges: &Forges, wakeups: &Wakeups) -> Self {
        Self {
            store: store.clone(),
            config: config.clone(),
            forges: forges.clone(),
            wakeups: wakeups.clone(),
            poll_schedule: PollSchedule::default(),
        }
    }

    /// Stores the events that have not been here before. Once this returns, they are on disk.
    pub async fn accept(&self, forge: &str, events: &[ForgeEvent]) -> Result<(), StoreError> {
        if events.is_empty() {
            return Ok(());
        }
        let deliveries = events.iter().map(|event| Delivery {
            from: Address {
                repo: RepoKey { forge: forge.to_owned(), id: event.repo.id.clone() },
                thread: event.thread,
            },
            key: event.key(),
            is_fleeting: is_only_a_hint(event),
            event,
        });
        self.store.take_in(deliveries.collect()).await?;
        self.wakeups.work_available.send_replace(());
        Ok(())
    }

    /// Nothing from before the first time that this is called for a forge is ever acted on.
    pub async fn begin_listening(&self) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        for (name, _) in self.forges.iter() {
            tx.start_cursor(&whole_forge(name), Timestamp::now().as_second()).await?;
        }
        tx.commit().await
    }

    /// Whether the operator pays for work in the repository of this name.
    pub async fn serves(&self, forge: &str, repo: &str) -> Result<bool, StepError> {
        let allowed = match self.allow_list(forge) {
            Some(list) => list.to_vec(),
            None => match self.forges.named(forge)?.owner().await? {
                Some(owner) => vec![owner],
                None => return Ok(true),
            },
        };
        let repo = format!("{}/", repo.to_lowercase());
        Ok(allowed.iter().any(|entry| entry == "*" || repo.starts_with(&format!("{}/", entry.to_lowercase()))))
    }

    /// On most forges anyone can add the bot to their repository. So with no list and no owner to go by, only those are
    /// polled that it had at first, that sent a signed webhook, or that the operator connected.
    pub async fn polls(&self, forge: &str, repo: &Listing) -> Result<bool, StepError> {
        let is_vouched_for = self.allow_list(forge).is_some()
            || self.forges.named(forge)?.owner().await?.is_some()
            || self.store.cursor(&RepoKey { forge: forge.to_owned(), id: repo.id.clone() }).await?.is_some()
            || self.store.cursor(&whole_forge(forge)).await?.is_none_or(|cursor| cursor.last.is_none());
        Ok(is_vouched_for && self.serves(forge, &repo.name).await?)
    }

    pub fn poll_interval(&self, name: &str, forge: &dyn Forge) -> Duration {
        let usual = if forge.capabilities().takes_webhooks {
            POLL_SECONDS_WITH_WEBHOOKS
        } else {
            POLL_SECONDS_WITHOUT_WEBHOOKS
        };
        Duration::from_secs(self.config.forges.get(name).and_then(|forge| forge.poll_seconds).unwrap_or(usual))
    }

    fn allow_list(&self, forge: &str) -> Option<&[String]> {
        self.config.forges.get(forge)?.allow.as_deref()
    }
}

/// Nobody has said anything to the bot with such an event. It only means that the forge is worth asking.
pub(super) fn is_only_a_hint(event: &ForgeEvent) -> bool {
    matches!(
        event.what,
        ForgeEventKind::Checked { .. }
            | ForgeEventKind::LinesTouched { .. }
            | ForgeEventKind::BranchMoved { .. }
            | ForgeEventKind::ThreadStateChanged { .. }
    )
}
