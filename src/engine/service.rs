//! The loops of `serve`: they take due runs, deliveries and writes, and hand each to a task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::traces::{trace_id, traced};
use super::worker::Lane;
use super::{Engine, StepError};
use forgecrew_crew::Run;
use forgecrew_domain::budget::Shortfall;
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::run::Ending;
use forgecrew_plumbing::random;
use forgecrew_store::{Job, Lease, Queue, Result, StoreError, Which};

/// How soon work is noticed that has fallen due, or that another process stored.
const POLL: Duration = Duration::from_millis(500);

const LIGHT_WORKERS: usize = 2;
const PARKED_FOR: Duration = Duration::from_secs(3600);
const COLLECT_EVERY: Duration = Duration::from_secs(300);
/// With waits that double up to `LONGEST_WAIT`, a job outlasts a day's outage.
const MOST_ATTEMPTS: i64 = 160;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

impl Engine {
    /// Works until `shutdown`. Steps in flight may then finish, until `cut`. Their runs are left due.
    pub async fn serve(self: &Arc<Self>, shutdown: &CancellationToken, cut: &CancellationToken) {
        let tasks = TaskTracker::new();
        let workers = Arc::new(Semaphore::new(self.config.workers));
        let (tasks, workers) = (&tasks, &workers);
        let forges = self.forges.iter().map(|(forge, connection)| async move {
            let runs = self.pump(workers.clone(), tasks, shutdown, async move || {
                self.claim_a_run(Which::Forge(forge), Lane::Any, cut).await
            });
            // While all workers are taken, an approval, a stop or a merge does not wait for them.
            let light_runs = self.pump(Arc::new(Semaphore::new(LIGHT_WORKERS)), tasks, shutdown, async move || {
                match workers.available_permits() {
                    0 => self.claim_a_run(Which::Light(forge), Lane::Light, cut).await,
                    _ => Ok(None),
                }
            });
            let jobs = [Queue::Deliveries, Queue::Outbox].map(|queue| {
                self.pump(Arc::new(Semaphore::new(Job::LANES)), tasks, shutdown, async move || {
                    let Some(job) = self.store.claim_job(queue, forge).await? else { return Ok(None) };
                    let (engine, cut) = (self.clone(), cut.clone());
                    let span = traced(&hex::encode(random::bytes::<16>()));
                    Ok(Some(async move { engine.handle(queue, job, &cut).await }.instrument(span)))
                })
            });
            tokio::join!(runs, light_runs, join_all(jobs), self.reconcile(forge, connection.as_ref(), shutdown));
        });
        // Cutting and stemming take long enough to hold up the other loops.
        let engine = self.clone();
        tasks.spawn(shutdown.clone().run_until_cancelled_owned(async move { engine.keep_indexing().await }));
        tokio::join!(
            join_all(forges),
            shutdown.run_until_cancelled(self.keep_watch()),
            self.keep_house(shutdown),
            self.keep_tallying(shutdown),
            shutdown.run_until_cancelled(self.keep_collecting()),
            shutdown.run_until_cancelled(self.outline_old_runs()),
            async {
                shutdown.cancelled().await;
                self.draining.cancel();
            }
        );
        tasks.close();
        tasks.wait().await;
        self.close_parked(Duration::ZERO).await;
    }

    async fn claim_a_run(
        self: &Arc<Self>,
        which: Which<'_>,
        lane: Lane,
        cut: &CancellationToken,
    ) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
        let Some(lease) = self.store.claim(which).await? else { return Ok(None) };
        let (engine, cut, span) = (self.clone(), cut.clone(), traced(&trace_id(lease.run())));
        Ok(Some(async move { engine.work_in_the_open(lease, lane, &cut).await }.instrument(span)))
    }

    /// With a line in the log and a count for what matters, and a trace if the run ends.
    async fn work_in_the_open(&self, lease: Lease, lane: Lane, cut: &CancellationToken) -> Result<()> {
        let has_ended = AtomicBool::new(false);
        let observer = |run: &Run, event: &Event| {
            log(run, event);
            self.counters.observe(event);
            has_ended.fetch_or(matches!(event, Event::RunEnded(_)), Ordering::Relaxed);
        };
        let run = self.work_in(lane, lease, &observer, cut).await?;
        if has_ended.into_inner() {
            cut.run_until_cancelled(self.export_trace(&run)).await;
        }
        Ok(())
    }

    pub fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Sends all of a forge's writes that are due, for a process that has no loops.
    pub async fn flush_outbox(&self, forge: &str) -> Result<()> {
        while let Some(job) = self.store.claim_job(Queue::Outbox, forge).await? {
            self.handle(Queue::Outbox, job, &CancellationToken::new()).await?;
        }
        Ok(())
    }

    /// Spawns what `claim` yields, while there is a free slot.
    async fn pump<Work>(
        &self,
        slots: Arc<Semaphore>,
        tasks: &TaskTracker,
        shutdown: &CancellationToken,
        claim: impl AsyncFn() -> Result<Option<Work>>,
    ) where
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        let mut bell = self.bell.subscribe();
        while let Some(Ok(slot)) = shutdown.run_until_cancelled(slots.clone().acquire_owned()).await {
            bell.mark_unchanged();
            match claim().await {
                Ok(Some(work)) => {
                    tasks.spawn(async move {
                        if let Err(error) = work.await {
                            tracing::error!("work was dropped, and will be taken up when its lease expires: {error}");
                        }
                        drop(slot);
                    });
                    continue;
                }
                Ok(None) => {}
                Err(error) => tracing::error!("cannot look for work: {error}"),
            }
            drop(slot);
            shutdown.run_until_cancelled(bell.changed()).await;
        }
    }

    /// One small query for all the pumps, so that an idle server is idle.
    async fn keep_watch(&self) {
        loop {
            tokio::time::sleep(POLL).await;
            match self.store.is_anything_due().await {
                Ok(true) => self.bell.send_replace(()),
                Ok(false) => {}
                Err(error) => tracing::error!("cannot look for work: {error}"),
            }
        }
    }

    async fn keep_house(&self, shutdown: &CancellationToken) {
        while !shutdown.is_cancelled() {
            if let Err(error) = self.store.reap().await {
                tracing::error!("cannot look for dead workers: {error}");
            }
            self.close_parked(PARKED_FOR).await;
            shutdown.run_until_cancelled(tokio::time::sleep(4 * POLL)).await;
        }
    }

    async fn keep_collecting(&self) {
        loop {
            if let Err(error) = self.collect_leftovers().await {
                tracing::error!("cannot collect leftovers: {error}");
            }
            tokio::time::sleep(COLLECT_EVERY).await;
        }
    }

    pub(super) async fn handle(&self, queue: Queue, job: Job, cut: &CancellationToken) -> Result<()> {
        let work = async {
            match queue {
                Queue::Deliveries => self.dispatch(&job).await,
                Queue::Outbox => self.send_write(&job).await,
            }
        };
        let unfinished = |why: &str| StepError::Transient { message: why.into(), retry_after: None };
        // The time comes first, so that a process that has been frozen sends nothing more.
        let error = tokio::select! {
            biased;
            () = tokio::time::sleep(Job::LEASE * 3 / 4) => unfinished("The forge took too long."),
            () = cut.cancelled() => unfinished("The server was stopped."),
            worked = work => match worked {
                Ok(()) => return Ok(()),
                Err(error) => error,
            },
        };
        let wait = match &error {
            StepError::Transient { retry_after, .. } if job.attempts < MOST_ATTEMPTS => Some(
                Duration::from_secs(1 << job.attempts.min(10)).min(LONGEST_WAIT).max(retry_after.unwrap_or_default()),
            ),
            _ => None,
        };
        let (repo, thread) = (&job.address.repo, job.address.thread);
        match wait {
            Some(wait) => tracing::warn!(%repo, %thread, ?queue, "trying again in {wait:?}: {error}"),
            None => tracing::error!(%repo, %thread, ?queue, "given up: {error}"),
        }
        let mut tx = self.store.begin().await?;
        match tx.fail(&job, &error.to_string(), wait).await {
            Err(StoreError::LeaseLost) if queue == Queue::Outbox => {
                drop(tx);
                self.tidy_up_after(&job).await
            }
            failed => {
                failed?;
                self.commit(tx).await
            }
        }
    }
}

fn log(run: &Run, event: &Event) {
    let id = &run.start.run;
    match event {
        Event::ActionAsked { id: action, .. } => tracing::info!(run = %id, %action, "waiting for an approval"),
        Event::QuestionAsked { .. } => tracing::info!(run = %id, "waiting for an answer"),
        Event::Interrupted { crashed: true } => tracing::warn!(run = %id, "taken over from a worker that died"),
        Event::Stalled { obstacle, .. } if run.stall.as_ref().is_some_and(|stall| stall.is_news) => {
            tracing::info!(run = %id, ?obstacle, "waiting for its sandbox")
        }
        Event::Paused { seconds } if run.stall.is_none() => {
            tracing::warn!(run = %id, outage = ?run.outage.as_ref().map(|it| &it.message), "paused for {seconds} s")
        }
        Event::FellBack { from, to, has_refused } => {
            tracing::warn!(run = %id, "{from} {}, and {to} takes over", if *has_refused { "has refused" } else { "is down" })
        }
        Event::BudgetWarned { usage: it, percent } => {
            tracing::warn!(run = %id, budget = it.scope.name(), "{percent}% of {} is spent", it.limit)
        }
        Event::BudgetReached(Shortfall { usage: it, .. }) => {
            tracing::warn!(run = %id, budget = it.scope.name(), "paused, with {} of {} spent", it.spent, it.limit)
        }
        Event::RunEnded(Ending::Failed { origin: Origin::Infra, reason }) => {
            tracing::error!(run = %id, "failed: {reason}")
        }
        Event::RunEnded(_) => tracing::info!(run = %id, status = ?run.status(), cost = %run.spent, "ended"),
        _ => {}
    }
}
