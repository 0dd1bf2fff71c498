//! All that comes of one thing that was said, and the one transaction that stores it.

use forgecrew_crew::Run;
use forgecrew_crew::run::inbox;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::knowledge::SearchEvent;
use forgecrew_domain::language::{Language, Speaker};
use forgecrew_domain::learning::Profile;
use forgecrew_domain::run::{Input, RunStart};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Write;
use forgecrew_forge::ForgeEvent;
use forgecrew_store::{Address, Runner, StoreError, Tx};

use super::context::DispatchContext;
use crate::engine::runtime::logs::NewRun;

#[derive(Default)]
pub(super) struct Effects {
    pub start: Option<RunStart>,
    /// What the new run is to know of its thread from the beginning.
    pub history: Vec<Input>,
    pub mail: Vec<(RunId, Input)>,
    pub reply: Option<Text>,
    pub writes: Vec<Write>,
    pub repo_events: Vec<RepoEvent>,
    pub updates: Vec<Update>,
    /// Only the updates are stored, and the delivery is dealt with again in a moment.
    pub is_put_off: bool,
}

/// A change to something that is kept outside the logs of runs and repositories.
pub(super) enum Update {
    GrantRunner(Runner),
    WithdrawRunner(Runner),
    ThreadLanguage(Option<Language>),
    Speaker(Speaker),
    Vote(SearchEvent),
    Profile(Profile),
    /// Something has been said that is to be said only once. `Store::has_seen` finds its key.
    Said(String),
}

impl Effects {
    pub(super) fn starting(start: RunStart, history: Vec<Input>) -> Self {
        Self { start: Some(start), history, ..Self::default() }
    }

    pub(super) fn mail_to(run: &RunId, inputs: impl IntoIterator<Item = Input>) -> Self {
        Self::default().and_mail_to(run, inputs)
    }

    pub(super) fn and_mail_to(mut self, run: &RunId, inputs: impl IntoIterator<Item = Input>) -> Self {
        self.mail.extend(inputs.into_iter().map(|input| (run.clone(), input)));
        self
    }

    pub(super) fn and_record(mut self, event: RepoEvent) -> Self {
        self.repo_events.push(event);
        self
    }

    pub(super) fn and_update(mut self, update: Update) -> Self {
        self.updates.push(update);
        self
    }

    pub(super) async fn store_only_the_updates(self, context: &DispatchContext<'_>) -> Result<(), StoreError> {
        let mut tx = context.engine.store.begin().await?;
        for update in self.updates {
            update.store(&mut tx, context.address, context.event).await?;
        }
        tx.commit().await
    }

    /// Stores nothing if the same trigger has counted before.
    pub(super) async fn store(self, context: &DispatchContext<'_>) -> Result<(), StoreError> {
        let DispatchContext { engine, address, trigger, .. } = *context;
        let mut tx = engine.store.begin().await?;
        if !tx.is_new(&address.repo.forge, &key_among_the_seen(&trigger.key)).await? {
            return Ok(());
        }
        // A forge may report an edit that has changed no word, or one from before the comment was heard.
        if let Some(wording) = context.event.key_of_its_wording() {
            for key in [format!("{wording}/words"), wording] {
                tx.is_new(&address.repo.forge, &key_among_the_seen(&key)).await?;
            }
        }
        tx.write(address, trigger.acknowledgement.as_slice()).await?;
        if let Some(start) = self.start {
            tracing::info!(run = %start.run, repo = %start.repo, thread = %start.thread, kind = ?start.kind, "started");
            let fresh = Run::new(start.clone());
            let events = self.history.into_iter().flat_map(|input| inbox::admit(&fresh, input)).collect();
            NewRun::new(start, events).store(&mut tx).await?;
        }
        for (run, input) in &self.mail {
            tx.send(run, input).await?;
        }
        for update in self.updates {
            update.store(&mut tx, address, context.event).await?;
        }
        if self.reply.is_some() {
            tx.is_new(&address.repo.forge, &key_of_having_replied(address)).await?;
        }
        tx.write(address, self.reply.map(|text| context.as_a_write(text)).as_slice()).await?;
        tx.write(address, &self.writes).await?;
        tx.append_for_repo(&address.repo, &self.repo_events).await?;
        engine.wakeups.commit(tx).await
    }
}

pub(super) fn key_among_the_seen(trigger_key: &str) -> String {
    format!("said:{trigger_key}")
}

/// Tells a thread in which the bot has only replied from one that has nothing to do with it, with no
/// request to the forge.
pub(super) fn key_of_having_replied(address: &Address) -> String {
    format!("replied:{}/{}", address.repo.id, address.thread)
}

impl Update {
    async fn store(self, tx: &mut Tx<'_>, address: &Address, event: &ForgeEvent) -> Result<(), StoreError> {
        let repo = &address.repo;
        let sender = &event.sender;
        match self {
            Self::GrantRunner(runner) => {
                if runner.owner.is_none() && !tx.pair_runner(&runner.named(), &repo.forge, sender, None).await? {
                    // On the next try, the code is found to be used.
                    return Err(StoreError::LeaseLost);
                }
                tx.grant(&runner.named(), repo, &event.repo.name, Some(&sender.login)).await?;
                tx.send_to_all(repo, &Input::Wake, None).await
            }
            Self::WithdrawRunner(runner) => tx.withdraw(&runner.named(), repo, Some(&sender.login)).await,
            Self::ThreadLanguage(language) => tx.set_language(address, language.as_ref()).await,
            Self::Speaker(speaker) => tx.set_speaker(&repo.forge, &sender.id, &speaker).await,
            Self::Vote(vote) => tx.log_search(repo, vote).await.map(drop),
            Self::Profile(request) => tx.keep_profile(&repo.forge, sender, &request).await,
            Self::Said(key) => tx.is_new(&repo.forge, &key).await.map(drop),
        }
    }
}
