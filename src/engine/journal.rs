//! A worker's hold on one run: its lease, its folded state, and what has not been committed yet.

use super::{Engine, load_known};
use crate::crew::{self, Run, notices};
use crate::domain::event::Event;
use crate::domain::run::Input;
use crate::store::{Batch, Lease, Release, Result};

/// Is shown each event, and the run with that event applied.
pub type Observer<'a> = &'a (dyn Fn(&Run, &Event) + Sync);

pub struct Journal<'a> {
    engine: &'a Engine,
    observer: Observer<'a>,
    pub lease: Lease,
    pub run: Run,
    batch: Batch,
}

impl<'a> Journal<'a> {
    pub async fn open(engine: &'a Engine, lease: Lease, observer: Observer<'a>) -> Result<Self> {
        let run = load_known(&engine.store, lease.run()).await?;
        Ok(Self { engine, observer, lease, run, batch: Batch::default() })
    }

    /// Applies an event now. It is stored, with the writes that it causes, at the next commit.
    pub fn record(&mut self, event: Event) -> Result<()> {
        // The state must be what a later fold of the stored events gives.
        let event = self.engine.store.scrubbed(&event)?;
        let was_waiting = self.run.is_waiting();
        self.run.apply(event.clone());
        self.batch.writes.extend(notices::after(&self.run, &event, was_waiting));
        self.batch.repo_events.extend(notices::for_the_repository(&self.run, &event));
        (self.observer)(&self.run, &event);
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
                must_vacate |= mail.input == Input::Vacate;
                if let Some(event) = crew::admit(&self.run, mail.input) {
                    self.record(event)?;
                }
            }
        }
        Ok(must_vacate)
    }

    pub async fn commit(&mut self, release: Release) -> Result<()> {
        let progress_delay = self.engine.forge(&self.run.start.repo).map(|forge| forge.habits().progress_delay);
        let batch = Batch { progress_delay: progress_delay.unwrap_or_default(), ..std::mem::take(&mut self.batch) };
        let others_have_work = !batch.writes.is_empty() || release != Release::Keep;
        self.engine.store.commit(&self.lease, batch, &self.run.summary(), release).await?;
        if others_have_work {
            self.engine.bell.send_replace(());
        }
        Ok(())
    }
}
