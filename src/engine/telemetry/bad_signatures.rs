//! Counts webhooks with a bad signature, and the forges' rate limits.
//! They are logged once a minute, so that strangers cannot make the log grow at will.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use forgecrew_domain::event::InstallationEvent;
use forgecrew_forge::take_rate_limit_hits;
use forgecrew_store::{Store, StoreError};
use tokio_util::sync::CancellationToken;

const LOG_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct BadSignatures {
    since_last_logged: AtomicU64,
}

impl BadSignatures {
    pub fn count_one(&self) {
        self.since_last_logged.fetch_add(1, Ordering::Relaxed);
    }

    pub async fn log_until(&self, store: &Store, shutdown: &CancellationToken) {
        while !shutdown.is_cancelled() {
            shutdown.run_until_cancelled(tokio::time::sleep(LOG_EVERY)).await;
            let bad_signatures = self.since_last_logged.swap(0, Ordering::Relaxed);
            let rate_limits = take_rate_limit_hits();
            if bad_signatures + rate_limits > 0
                && let Err(error) = append(store, InstallationEvent::Tallied { bad_signatures, rate_limits }).await
            {
                tracing::error!(bad_signatures, rate_limits, "these counts are in no report: {error}");
            }
        }
    }
}

async fn append(store: &Store, event: InstallationEvent) -> Result<(), StoreError> {
    let mut tx = store.begin().await?;
    tx.append_for_the_installation(&[event]).await?;
    tx.commit().await
}
