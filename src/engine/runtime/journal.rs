//! A worker's hold on one run: its lease, its folded state, and what has not been committed yet.

use std::time::Duration;

use forgecrew_crew::agent::meter;
use forgecrew_crew::event::LifecycleEvent;
use forgecrew_crew::flows::learn::following::retrospectives_to_start;
use forgecrew_crew::flows::plan::children;
use forgecrew_crew::run::{inbox, notices, waiting};
use forgecrew_crew::{Event, Run};
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::plan::ChildStatus;
use forgecrew_domain::run::{Input, Outline, RunStart};
use forgecrew_domain::write::Write;
use forgecrew_store::{Address, Batch, Lease, LogId, Release, StoreError, Tx, TxPriority};
use jiff::Timestamp;

use super::logs::{NewRun, breaker_of, load_known, new_run_id, runs_in};
use crate::engine::Engine;
use crate::engine::steps::Outcome;

/// Is shown each event, and the run with that event applied.
pub(crate) type Observer<'a> = &'a (dyn Fn(&Run, &Event) + Sync);

/// Why a run should ask the forge about its pull request.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PollCause {
    /// Only time has passed, so checks that have passed are left to the webhooks.
    Routine,
    News,
}

pub(crate) struct Journal<'a> {
    engine: &'a Engine,
    observer: Observer<'a>,
    pub lease: Lease,
    pub run: Run,
    pub poll_wanted: Option<PollCause>,
    batch: Batch<Event>,
    /// What the run's plan last heard of it, if it has a plan.
    last_told_to_its_plan: Option<ChildStatus>,
    has_recorded_since_then: bool,
    last_stored_outline: Option<Outline>,
}

impl<'a> Journal<'a> {
    pub(crate) async fn open(engine: &'a Engine, lease: Lease, observer: Observer<'a>) -> Result<Self, StoreError> {
        let run = load_known(&engine.store, lease.run()).await?;
        Ok(Self {
            engine,
            observer,
            poll_wanted: if lease.is_orphaned() { Some(PollCause::News) } else { None },
            last_told_to_its_plan: children::child_status(&run),
            has_recorded_since_then: false,
            last_stored_outline: None,
            batch: Batch::default(),
            lease,
            run,
        })
    }

    /// Applies an event now. It is stored, with the writes that it causes, at the next commit.
    pub(crate) fn record(&mut self, event: impl Into<Event>) -> Result<(), StoreError> {
        // The state must be what a later fold of the stored events gives.
        let event: Event = self.engine.store.scrubbed(&event.into())?;
        let was_waiting = self.run.is_waiting();
        self.batch.lines.extend(meter::line(&self.run, &event));
        self.run.apply(event.clone());

        self.batch.writes.extend(notices::after(&self.run, &event, was_waiting));
        self.batch.repo_events.extend(notices::for_the_repository(&self.run, &event));
        if let Some(start) = children::started_by(&self.run, &event) {
            let writes = self.add_child(start);
            self.batch.writes.extend(writes);
        }
        self.batch.mail.extend(children::mail(&self.run, &event));
        self.has_recorded_since_then = true;
        (self.observer)(&self.run, &event);
        if waiting::calls_for_a_poll(&event) {
            self.poll_wanted = Some(PollCause::News);
        }
        self.batch.events.push(event);
        Ok(())
    }

    pub(crate) fn record_all(&mut self, events: impl IntoIterator<Item = Event>) -> Result<(), StoreError> {
        events.into_iter().try_for_each(|event| self.record(event))
    }

    pub(crate) fn record_outcome(&mut self, outcome: Outcome) -> Result<(), StoreError> {
        self.batch.packs.extend(outcome.packs);
        self.record_all(outcome.events)
    }

    /// Says whether the run has been told to give up its sandboxes.
    pub(crate) async fn read_mail(&mut self) -> Result<bool, StoreError> {
        let mut must_release_its_sandboxes = false;
        for mail in self.engine.store.inbox(self.lease.run()).await? {
            if self.batch.read.contains(&mail.id) {
                continue;
            }
            self.batch.read.push(mail.id);
            must_release_its_sandboxes |= mail.input == Input::ReleaseSandboxes;
            if let Input::PollPullRequest { routine } = mail.input {
                let cause = if routine { PollCause::Routine } else { PollCause::News };
                self.poll_wanted = self.poll_wanted.max(Some(cause));
            }
            self.record_all(inbox::admit(&self.run, mail.input))?;
        }
        Ok(must_release_its_sandboxes)
    }

    pub(crate) async fn has_unread_mail(&self) -> Result<bool, StoreError> {
        Ok(self.engine.store.inbox(self.lease.run()).await?.iter().any(|mail| !self.batch.read.contains(&mail.id)))
    }

    /// How much longer a card or a question may go unanswered before something is done about it.
    pub(crate) async fn time_until_a_reminder(&self) -> Result<Option<Duration>, StoreError> {
        let Some(longest_silence) = self.run.longest_silence() else { return Ok(None) };
        if !self.batch.events.is_empty() {
            return Ok(Some(longest_silence));
        }
        let last_event_at = self.engine.store.last_event_at(&LogId::run(self.lease.run())).await?;
        let silence = Timestamp::now().duration_since(last_event_at).try_into().unwrap_or_default();
        Ok(Some(longest_silence.saturating_sub(silence)))
    }

    pub(crate) async fn commit(&mut self, release: Release) -> Result<(), StoreError> {
        self.add_news_for_others(release).await?;
        let engine = self.engine;
        let mut tx = engine.store.begin_as(TxPriority::Step).await?;
        let others_have_work = self.store(&mut tx, release).await?;
        if others_have_work { engine.wakeups.commit(tx).await } else { tx.commit().await }
    }

    /// This reads the store, so it comes before the transaction.
    pub(super) async fn add_news_for_others(&mut self, release: Release) -> Result<(), StoreError> {
        self.tell_its_plan(release);
        self.start_retrospectives().await?;
        self.announce_a_pause_of_automatic_work().await
    }

    /// Says whether what was stored gives others work.
    pub(super) async fn store(&mut self, tx: &mut Tx<'_>, release: Release) -> Result<bool, StoreError> {
        let mut batch = std::mem::take(&mut self.batch);
        batch.progress_delay = self
            .engine
            .forges
            .of(&self.run.start.repo)
            .map_or(Duration::ZERO, |forge| forge.capabilities().progress_delay);
        let others_have_work = release != Release::Keep
            || batch.news.is_some()
            || !batch.writes.is_empty()
            || !batch.children.is_empty()
            || !batch.mail.is_empty();
        tx.store_batch(&self.lease, batch, &self.run.summary(), release).await?;

        let outline = notices::outline(&self.run);
        if self.last_stored_outline.as_ref() != Some(&outline) {
            tx.outline(self.lease.run(), &outline).await?;
            self.last_stored_outline = Some(outline);
        }
        Ok(others_have_work)
    }

    /// Gives what the new run writes on the forge.
    fn add_child(&mut self, start: RunStart) -> Vec<Write> {
        let NewRun { run, events, writes } = NewRun::new(start, Vec::new());
        self.batch.children.push((run.summary(), notices::outline(&run), events));
        writes
    }

    /// A child tells its plan of each change but the cost, and of that too when it gives its lease back.
    fn tell_its_plan(&mut self, release: Release) {
        let (Some(assignment), Some(status)) = (&self.run.start.assignment, children::child_status(&self.run)) else {
            return;
        };
        let differs_only_in_cost = self
            .last_told_to_its_plan
            .as_ref()
            .is_some_and(|told| ChildStatus { cost: told.cost, ..status.clone() } == *told);
        if self.has_recorded_since_then && (!differs_only_in_cost || release != Release::Keep) {
            self.batch.news = Some((assignment.plan.clone(), Input::Child(status.clone().into())));
            self.last_told_to_its_plan = Some(status);
            self.has_recorded_since_then = false;
        }
    }

    async fn start_retrospectives(&mut self) -> Result<(), StoreError> {
        let store = &self.engine.store;
        let run = &self.run;
        let has_just_ended = run.has_ended()
            && self.batch.events.iter().any(|event| matches!(event, Event::Lifecycle(LifecycleEvent::RunEnded(_))));
        if !has_just_ended || !run.calls_for_a_retrospective() || breaker_of(store, &run.start.repo).await?.is_paused()
        {
            return Ok(());
        }
        let thread = runs_in(store, &Address { repo: run.start.repo.clone(), thread: run.reply_thread() }).await?;
        for start in retrospectives_to_start(run, thread, self.engine.config.limits.runs_per_thread, new_run_id) {
            self.add_child(start);
        }
        Ok(())
    }

    /// The task that pauses its repository's automatic work says so.
    async fn announce_a_pause_of_automatic_work(&mut self) -> Result<(), StoreError> {
        if !self.batch.repo_events.iter().any(|event| matches!(event, RepoEvent::TaskBlocked { .. })) {
            return Ok(());
        }
        let mut breaker = breaker_of(&self.engine.store, &self.run.start.repo).await?;
        let was_paused = breaker.is_paused();
        for event in &self.batch.repo_events {
            breaker.apply(event);
        }
        if breaker.is_paused() && !was_paused {
            self.batch.writes.push(notices::automatic_work_paused(&self.run, &breaker));
        }
        Ok(())
    }
}
