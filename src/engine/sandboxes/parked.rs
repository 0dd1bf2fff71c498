//! Keeps the workspaces of runs that wait in the middle of a turn, so that a quick answer finds its build as it was.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use forgecrew_domain::ids::RunId;
use forgecrew_plumbing::lock;
use forgecrew_store::{Lease, Store};

use super::workspaces::RunWorkspaces;

#[derive(Default)]
pub struct ParkedWorkspaces(Mutex<HashMap<RunId, Parked>>);

struct Parked {
    /// The epoch of the lease under which they were last used.
    epoch: i64,
    since: Instant,
    workspaces: RunWorkspaces,
}

impl ParkedWorkspaces {
    pub fn put(&self, lease: &Lease, workspaces: RunWorkspaces) {
        if workspaces.has_anything_open() {
            lock(&self.0)
                .insert(lease.run().clone(), Parked { epoch: lease.epoch(), since: Instant::now(), workspaces });
        }
    }

    pub fn has(&self, run: &RunId) -> bool {
        lock(&self.0).contains_key(run)
    }

    /// Workspaces are of no use if another process has worked on the run since, as that one has cleared them.
    /// Nor are they if the last commit failed: they would hold edits that are in no checkpoint.
    pub fn take(&self, lease: &Lease) -> RunWorkspaces {
        let parked = lock(&self.0).remove(lease.run());
        let usable = parked.filter(|parked| parked.epoch + 1 == lease.epoch() && !lease.is_orphaned());
        let mut workspaces = usable.map(|parked| parked.workspaces).unwrap_or_default();
        if let Some(placement) = &mut workspaces.placement {
            placement.checked_at = None;
        }
        workspaces
    }

    pub(super) async fn close_old(&self, store: &Store, older_than: Duration) {
        let old: Vec<_> = lock(&self.0).extract_if(|_, parked| parked.since.elapsed() >= older_than).collect();
        for (run, mut parked) in old {
            // Another process that has gone on with the run has sandboxes of the same names.
            if store.epoch(&run).await.is_ok_and(|newest| newest == Some(parked.epoch)) {
                parked.workspaces.close().await;
            }
        }
    }
}
