//! A worker's hold on one run: its lease, its folded state, and what has not been committed yet.

use std::time::Duration;

use jiff::Timestamp;

use super::{Engine, begin, load_known};
use forgecrew_crew::plan::children;
use forgecrew_crew::{ReminderState, Run, meter, notices};
use forgecrew_domain::event::{Event, RepoEvent};
use forgecrew_domain::plan::ChildStatus;
use forgecrew_domain::run::{Input, Outline};
use forgecrew_store::{Batch, Lease, LogId, Release, Result, Tx, TxPriority};

/// Is shown each event, and the run with that event applied.
pub type Observer<'a> = &'a (dyn Fn(&Run, &Event) + Sync);

pub struct Journal<'a> {
    engine: &'a Engine,
    observer: Observer<'a>,
    pub lease: Lease,
    pub run: Run,
    /// Set when the run should look at its pull request, to whether that is only routine.
    pub look: Option<bool>,
    /// The item of a backlog whose issue this worker last set out to write.
    pub last_issue: Option<String>,
    batch: Batch,
    /// What its plan last heard, if it has one, and whether anything has been recorded since.
    told: Option<ChildStatus>,
    has_moved: bool,
    /// The last that this worker stored.
    outline: Option<Outline>,
}

impl<'a> Journal<'a> {
    pub async fn open(engine: &'a Engine, lease: Lease, observer: Observer<'a>) -> Result<Self> {
        let run = load_known(&engine.store, lease.run()).await?;
        let (look, told) = (lease.is_orphaned().then_some(false), children::child_status(&run));
        Ok(Self {
            engine,
            observer,
            look,
            lease,
            run,
            last_issue: None,
            batch: Batch::default(),
            told,
            has_moved: false,
            outline: None,
        })
    }

    /// Applies an event now. It is stored, with the writes that it causes, at the next commit.
    pub fn record(&mut self, event: Event) -> Result<()> {
        // The state must be what a later fold of the stored events gives.
        let event = self.engine.store.scrubbed(&event)?;
        let was_waiting = self.run.is_waiting();
        self.batch.lines.extend(meter::line(&self.run, &event));
        self.run.apply(event.clone());
        self.batch.writes.extend(notices::after(&self.run, &event, was_waiting));
        self.batch.repo_events.extend(notices::for_the_repository(&self.run, &event));
        if let Some(start) = children::started_by(&self.run, &event) {
            let (child, events, writes) = begin(start, Vec::new());
            self.batch.children.push((child.summary(), events));
            self.batch.writes.extend(writes);
        }
        self.batch.mail.extend(children::mail(&self.run, &event));
        self.has_moved = true;
        (self.observer)(&self.run, &event);
        // Its target may have moved, or a check have ended, before the run was known to watch it.
        if matches!(event, Event::Published { .. } | Event::RetryRequested { .. } | Event::ThreadChanged(_)) {
            self.look = Some(false);
        }
        self.batch.events.push(event);
        Ok(())
    }

    pub fn keep(&mut self, pack: Vec<u8>) {
        self.batch.packs.push(pack);
    }

    /// Whether the run has been told to give up its sandboxes.
    pub async fn read_mail(&mut self) -> Result<bool> {
        let mut must_vacate = false;
        for mail in self.engine.store.inbox(self.lease.run()).await? {
            if !self.batch.read.contains(&mail.id) {
                self.batch.read.push(mail.id);
                must_vacate |= mail.input == Input::ReleaseSandboxes;
                if let Input::PollPullRequest { routine } = mail.input {
                    self.look = Some(routine && self.look != Some(false));
                }
                if let Some(event) = forgecrew_crew::admit(&self.run, mail.input) {
                    self.record(event)?;
                }
            }
        }
        Ok(must_vacate)
    }

    /// How long a card or a question may yet go unanswered before something is done about it.
    pub async fn patience(&self) -> Result<Option<Duration>> {
        let run = &self.run;
        if run.start.repo.is_local() || run.is_held() || !run.is_waiting() || run.patience == ReminderState::Parked {
            return Ok(None);
        }
        let last = match self.batch.events.is_empty() {
            true => self.engine.store.last_event_at(&LogId::run(self.lease.run())).await?,
            false => Timestamp::now(),
        };
        let silence = Timestamp::now().duration_since(last).try_into().unwrap_or_default();
        Ok(Some(Duration::from_secs(run.limits().recall_seconds).saturating_sub(silence)))
    }

    /// The task that pauses its repository's automatic work says so.
    async fn watch_the_breaker(&mut self) -> Result<()> {
        if !self.batch.repo_events.iter().any(|event| matches!(event, RepoEvent::TaskBlocked { .. })) {
            return Ok(());
        }
        let mut breaker = self.engine.breaker(&self.run.start.repo).await?;
        let was_paused = breaker.is_paused();
        self.batch.repo_events.iter().for_each(|event| breaker.apply(event));
        if breaker.is_paused() && !was_paused {
            self.batch.writes.push(notices::paused(&self.run, &breaker));
        }
        Ok(())
    }

    /// A child tells its plan of each change but the cost, and of that too when it gives its lease back.
    fn tell_its_plan(&mut self, release: Release) {
        let Some((assignment, news)) = self.run.start.assignment.as_ref().zip(children::child_status(&self.run)) else {
            return;
        };
        let is_same = self.told.as_ref().is_some_and(|told| ChildStatus { cost: told.cost, ..news.clone() } == *told);
        if self.has_moved && (!is_same || release != Release::Keep) {
            self.batch.news = Some((assignment.plan.clone(), Input::Child(news.clone().into())));
            (self.told, self.has_moved) = (Some(news), false);
        }
    }

    /// Adds what others have to be told. It reads the store, so it comes before the transaction.
    pub async fn address(&mut self, release: Release) -> Result<()> {
        self.tell_its_plan(release);
        if self.run.ending.is_some() && self.batch.events.iter().any(|event| matches!(event, Event::RunEnded(_))) {
            for start in self.engine.afterthoughts(&self.run).await? {
                let (run, events, _) = begin(start, Vec::new());
                self.batch.children.push((run.summary(), events));
            }
        }
        self.watch_the_breaker().await
    }

    /// Whether that gives others work.
    pub async fn store(&mut self, tx: &mut Tx<'_>, release: Release) -> Result<bool> {
        let progress_delay = self.engine.forge(&self.run.start.repo).map(|forge| forge.capabilities().progress_delay);
        let batch = Batch { progress_delay: progress_delay.unwrap_or_default(), ..std::mem::take(&mut self.batch) };
        let others_have_work = release != Release::Keep
            || batch.news.is_some()
            || batch.writes.len() + batch.children.len() + batch.mail.len() > 0;
        tx.store_batch(&self.lease, batch, &self.run.summary(), release).await?;
        let outline = notices::outline(&self.run);
        if self.outline.as_ref() != Some(&outline) {
            tx.outline(self.lease.run(), self.outline.insert(outline)).await?;
        }
        Ok(others_have_work)
    }

    pub async fn commit(&mut self, release: Release) -> Result<()> {
        self.address(release).await?;
        let engine = self.engine;
        let mut tx = engine.store.begin_as(TxPriority::Step).await?;
        if self.store(&mut tx, release).await? { engine.commit(tx).await } else { tx.commit().await }
    }
}
