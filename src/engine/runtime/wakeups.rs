//! Tells this process's loops that it has stored something for them, which spares them the wait for their next poll.

use forgecrew_store::{StoreError, Tx};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Wakeups {
    pub work_available: watch::Sender<()>,
    /// The steps in flight listen for this, as a `stop` cuts them short.
    pub mail_arrived: watch::Sender<()>,
    /// A call to a runner, or its reply, has been stored.
    pub calls_changed: watch::Sender<()>,
    /// Cancelled once no new step is to begin.
    pub draining: CancellationToken,
}

impl Wakeups {
    /// Commits a transaction that may have made work for a loop.
    pub async fn commit(&self, tx: Tx<'_>) -> Result<(), StoreError> {
        let has_mail = tx.has_mail();
        tx.commit().await?;
        if has_mail {
            self.mail_arrived.send_replace(());
        }
        self.work_available.send_replace(());
        Ok(())
    }
}
