//! Counts what belongs to no run. It is logged once a minute, so that strangers cannot make the log grow at will.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Engine;
use forgecrew_domain::event::InstallationEvent;
use forgecrew_forge::take_rate_limit_hits;

const EVERY: Duration = Duration::from_secs(60);

impl Engine {
    pub fn count_a_bad_signature(&self) {
        self.bad_signatures.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) async fn keep_tallying(&self, shutdown: &CancellationToken) {
        while !shutdown.is_cancelled() {
            shutdown.run_until_cancelled(tokio::time::sleep(EVERY)).await;
            let (bad_signatures, rate_limits) =
                (self.bad_signatures.swap(0, Ordering::Relaxed), take_rate_limit_hits());
            let log = async {
                let mut tx = self.store.begin().await?;
                tx.append_for_the_installation(&[InstallationEvent::Tallied { bad_signatures, rate_limits }]).await?;
                tx.commit().await
            };
            if bad_signatures + rate_limits > 0
                && let Err(error) = log.await
            {
                tracing::error!(bad_signatures, rate_limits, "these counts are in no report: {error}");
            }
        }
    }
}
