//! The loops of `serve`: they take due runs, deliveries and writes, and hand each to a task.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use forgecrew_crew::event::LifecycleEvent;
use forgecrew_crew::{Event, Run};
use forgecrew_forge::Forge;
use forgecrew_plumbing::random;
use forgecrew_store::{Job, Lease, Queue, StoreError, Which};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::Instrument;

use super::garbage::collect_garbage;
use super::queued_jobs::do_job;
use super::worker::{Lane, work};
use crate::engine::Engine;
use crate::engine::inbound::reconcile::poll_forge_until;
use crate::engine::telemetry::logging::log_event;
use crate::engine::telemetry::traces::{export_trace, trace_id, traced};

/// How soon work is noticed that has fallen due, or that another process stored.
const POLL: Duration = Duration::from_millis(500);
const LIGHT_WORKERS: usize = 2;
const PARKED_FOR: Duration = Duration::from_secs(3600);
const COLLECT_GARBAGE_EVERY: Duration = Duration::from_secs(300);

/// Works until `shutdown`. Steps in flight may then finish, until `cut_off`. Their runs are left due.
pub(crate) async fn serve(engine: &Arc<Engine>, shutdown: &CancellationToken, cut_off: &CancellationToken) {
    let service = Service {
        engine,
        shutdown,
        cut_off,
        tasks: TaskTracker::new(),
        workers: Arc::new(Semaphore::new(engine.config.workers)),
    };
    // Cutting and stemming take long enough to hold up the other loops.
    let indexer = engine.clone();
    service
        .tasks
        .spawn(shutdown.clone().run_until_cancelled_owned(async move { indexer.search.index_forever().await }));
    tokio::join!(
        join_all(engine.forges.iter().map(|(name, forge)| service.serve_forge(name, forge))),
        shutdown.run_until_cancelled(service.watch_for_due_work()),
        service.free_what_is_abandoned(),
        engine.metrics.bad_signatures.log_until(&engine.store, shutdown),
        shutdown.run_until_cancelled(service.collect_garbage_forever()),
        async {
            shutdown.cancelled().await;
            engine.wakeups.draining.cancel();
        }
    );
    service.tasks.close();
    service.tasks.wait().await;
    engine.environments.close_parked(Duration::ZERO).await;
}

/// The work on a run or a job that this process now holds.
type ClaimedWork = BoxFuture<'static, Result<(), StoreError>>;

struct Service<'a> {
    engine: &'a Arc<Engine>,
    shutdown: &'a CancellationToken,
    cut_off: &'a CancellationToken,
    tasks: TaskTracker,
    workers: Arc<Semaphore>,
}

impl Service<'_> {
    async fn serve_forge(&self, name: &str, forge: &dyn Forge) {
        let runs =
            self.spawn_while_there_is_work(self.workers.clone(), || self.claim_a_run(Which::Forge(name), Lane::Any));
        // While all workers are taken, an approval, a stop or a merge does not wait for them.
        let light_runs = self.spawn_while_there_is_work(Arc::new(Semaphore::new(LIGHT_WORKERS)), || async {
            if self.workers.available_permits() > 0 {
                return Ok(None);
            }
            self.claim_a_run(Which::Light(name), Lane::Light).await
        });
        let jobs = [Queue::Deliveries, Queue::Outbox].map(|queue| {
            self.spawn_while_there_is_work(Arc::new(Semaphore::new(Job::LANES)), move || self.claim_a_job(queue, name))
        });
        tokio::join!(
            runs,
            light_runs,
            join_all(jobs),
            poll_forge_until(&self.engine.intake, name, forge, self.shutdown)
        );
    }

    async fn claim_a_run(&self, which: Which<'_>, lane: Lane) -> Result<Option<ClaimedWork>, StoreError> {
        let Some(lease) = self.engine.store.claim(which).await? else { return Ok(None) };
        let engine = self.engine.clone();
        let cut_off = self.cut_off.clone();
        let span = traced(&trace_id(lease.run()));
        Ok(Some(async move { work_with_telemetry(&engine, lease, lane, &cut_off).await }.instrument(span).boxed()))
    }

    async fn claim_a_job(&self, queue: Queue, forge: &str) -> Result<Option<ClaimedWork>, StoreError> {
        let Some(job) = self.engine.store.claim_job(queue, forge).await? else { return Ok(None) };
        let engine = self.engine.clone();
        let cut_off = self.cut_off.clone();
        let span = traced(&hex::encode(random::bytes::<16>()));
        Ok(Some(async move { do_job(&engine, queue, job, &cut_off).await }.instrument(span).boxed()))
    }

    /// Spawns what `claim` yields, each time that there is a free slot.
    async fn spawn_while_there_is_work<Claiming>(&self, slots: Arc<Semaphore>, claim: impl Fn() -> Claiming)
    where
        Claiming: Future<Output = Result<Option<ClaimedWork>, StoreError>>,
    {
        let mut work_available = self.engine.wakeups.work_available.subscribe();
        while let Some(Ok(slot)) = self.shutdown.run_until_cancelled(slots.clone().acquire_owned()).await {
            work_available.mark_unchanged();
            match claim().await {
                Ok(Some(claimed)) => {
                    self.tasks.spawn(async move {
                        if let Err(error) = claimed.await {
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
            self.shutdown.run_until_cancelled(work_available.changed()).await;
        }
    }

    /// One small query for all the loops, so that an idle server is idle.
    async fn watch_for_due_work(&self) {
        loop {
            tokio::time::sleep(POLL).await;
            match self.engine.store.is_anything_due().await {
                Ok(true) => self.engine.wakeups.work_available.send_replace(()),
                Ok(false) => {}
                Err(error) => tracing::error!("cannot look for work: {error}"),
            }
        }
    }

    /// Frees the leases of dead workers, and the sandboxes of runs that have waited for long.
    async fn free_what_is_abandoned(&self) {
        while !self.shutdown.is_cancelled() {
            if let Err(error) = self.engine.store.reap().await {
                tracing::error!("cannot look for dead workers: {error}");
            }
            self.engine.environments.close_parked(PARKED_FOR).await;
            self.shutdown.run_until_cancelled(tokio::time::sleep(4 * POLL)).await;
        }
    }

    async fn collect_garbage_forever(&self) {
        loop {
            if let Err(error) = collect_garbage(self.engine).await {
                tracing::error!("cannot collect leftovers: {error}");
            }
            tokio::time::sleep(COLLECT_GARBAGE_EVERY).await;
        }
    }
}

/// With a line in the log and a count for what matters, and a trace if the run ends.
async fn work_with_telemetry(
    engine: &Engine,
    lease: Lease,
    lane: Lane,
    cut_off: &CancellationToken,
) -> Result<(), StoreError> {
    let has_ended = AtomicBool::new(false);
    let observer = |run: &Run, event: &Event| {
        log_event(run, event);
        engine.metrics.observe(event);
        has_ended.fetch_or(matches!(event, Event::Lifecycle(LifecycleEvent::RunEnded(_))), Ordering::Relaxed);
    };
    let run = work(engine, lane, lease, &observer, cut_off).await?;
    if has_ended.into_inner() {
        cut_off.run_until_cancelled(export_trace(engine, &run)).await;
    }
    Ok(())
}
