//! Does one job of a queue, which is a delivery or a write, and decides when a job that has failed is tried again.

use std::time::Duration;

use forgecrew_store::{Address, Job, Queue, StoreError};
use tokio_util::sync::CancellationToken;

use crate::engine::inbound::dispatch::dispatch;
use crate::engine::{Engine, StepError};

/// With waits that double up to `LONGEST_WAIT`, a job outlasts a day's outage.
const MOST_ATTEMPTS: i64 = 160;
const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// Sends all of a forge's writes that are due, for a process that has no loops.
pub(crate) async fn flush_outbox(engine: &Engine, forge: &str) -> Result<(), StoreError> {
    while let Some(job) = engine.store.claim_job(Queue::Outbox, forge).await? {
        do_job(engine, Queue::Outbox, job, &CancellationToken::new()).await?;
    }
    Ok(())
}

pub(crate) async fn do_job(
    engine: &Engine,
    queue: Queue,
    job: Job,
    cut_off: &CancellationToken,
) -> Result<(), StoreError> {
    let work = async {
        match queue {
            Queue::Deliveries => dispatch(engine, &job).await,
            Queue::Outbox => engine.outbox.send(&job).await,
        }
    };
    // The time comes first, so that a process that has been frozen sends nothing more.
    let result = tokio::select! {
        biased;
        () = tokio::time::sleep(Job::LEASE * 3 / 4) => Err(StepError::transient("The forge took too long.")),
        () = cut_off.cancelled() => Err(StepError::transient("The server was stopped.")),
        result = work => result,
    };
    match result {
        Ok(()) => Ok(()),
        Err(error) => record_the_failure(engine, queue, &job, &error).await,
    }
}

async fn record_the_failure(engine: &Engine, queue: Queue, job: &Job, error: &StepError) -> Result<(), StoreError> {
    let Address { repo, thread } = &job.address;
    let wait = wait_before_another_try(job, error);
    match wait {
        Some(wait) => tracing::warn!(%repo, %thread, ?queue, "trying again in {wait:?}: {error}"),
        None => tracing::error!(%repo, %thread, ?queue, "given up: {error}"),
    }
    let mut tx = engine.store.begin().await?;
    match tx.fail(job, &error.to_string(), wait).await {
        Ok(()) => engine.wakeups.commit(tx).await,
        Err(StoreError::LeaseLost) if queue == Queue::Outbox => {
            drop(tx);
            engine.outbox.dedupe_a_comment_later(job).await
        }
        Err(error) => Err(error),
    }
}

/// `None` if the job is given up.
fn wait_before_another_try(job: &Job, error: &StepError) -> Option<Duration> {
    match error {
        StepError::Transient { retry_after, .. } if job.attempts < MOST_ATTEMPTS => {
            Some(Duration::from_secs(1 << job.attempts.min(10)).min(LONGEST_WAIT).max(retry_after.unwrap_or_default()))
        }
        StepError::Transient { .. } | StepError::Fatal { .. } => None,
    }
}
