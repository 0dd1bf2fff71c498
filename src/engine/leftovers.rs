//! Collects what crashes and absences leave: workspaces, calls, dead CI jobs, and grants that no longer hold.

use std::time::Duration;

use super::{Engine, StepError, load};
use forgecrew_domain::ids::RunId;
use forgecrew_domain::run::RunStatus;

/// Longer than sites stay parked.
const IDLE_FOR: Duration = Duration::from_secs(2 * 3600);
const JOB_SILENCE: Duration = Duration::from_secs(600);

impl Engine {
    pub(super) async fn collect_leftovers(&self) -> Result<(), StepError> {
        self.store.sweep_calls().await?;
        self.store.prune().await?;
        for (id, age) in self.sandboxes.runs_on_disk() {
            let id = RunId::new(id);
            let is_left = match self.store.run(&id).await? {
                Some(run) if run.status == RunStatus::Running || self.parked.has(&id) => false,
                Some(run) => (run.status.has_ended() || age > IDLE_FOR) && !self.store.is_held(&id).await?,
                None => age > IDLE_FOR,
            };
            if is_left {
                // With no run there is no environment, and so the operator's own folder is not touched.
                let run = load(&self.store, &id).await?;
                if let Err(error) =
                    self.sandboxes.clear(id.as_str(), run.as_ref().and_then(|run| run.environment())).await
                {
                    tracing::warn!(run = %id, "its workspaces cannot be collected: {error}");
                }
            }
        }
        for grant in self.store.grants().await? {
            let Some(runner) = self.store.runner(&grant.runner).await? else { continue };
            if let Some(run) = &runner.run {
                let is_wanted = self.store.run(run).await?.is_some_and(|run| run.status == RunStatus::Running);
                if runner.silence > JOB_SILENCE && !is_wanted {
                    self.revoke_runner(&runner).await?;
                }
            } else if runner.online
                && let Err(error) = self.confirm_grant(&runner, &grant.repo).await
            {
                tracing::warn!(repo = %grant.repo, runner = runner.id, "its grant cannot be checked: {error}");
            }
        }
        Ok(())
    }
}
