//! Collects what crashes and absences leave: workspaces, calls, dead CI jobs, and grants that no longer hold.

use std::time::Duration;

use forgecrew_crew::Run;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::run::RunStatus;
use forgecrew_store::Store;

use super::logs::load;
use crate::engine::runners::RunnerHub;
use crate::engine::sandboxes::environments::Environments;
use crate::engine::{Engine, StepError};

/// This is longer than workspaces stay parked.
const IDLE_WORKSPACES_LAST: Duration = Duration::from_secs(2 * 3600);
const LONGEST_SILENCE_OF_A_JOB: Duration = Duration::from_secs(600);

pub(super) async fn collect_garbage(engine: &Engine) -> Result<(), StepError> {
    engine.store.sweep_calls().await?;
    engine.store.prune().await?;
    remove_abandoned_workspaces(&engine.store, &engine.environments).await?;
    withdraw_outdated_grants(&engine.store, &engine.runners).await
}

async fn remove_abandoned_workspaces(store: &Store, environments: &Environments) -> Result<(), StepError> {
    for (id, age) in environments.sandboxes.runs_on_disk() {
        let id = RunId::new(id);
        let is_idle = age > IDLE_WORKSPACES_LAST;
        let is_abandoned = match store.run(&id).await? {
            Some(run) if run.status == RunStatus::Running || environments.parked.has(&id) => false,
            Some(run) => (run.status.has_ended() || is_idle) && !store.is_held(&id).await?,
            None => is_idle,
        };
        if !is_abandoned {
            continue;
        }
        // With no run there is no environment, and so the operator's own folder is not touched.
        let run = load(store, &id).await?;
        if let Err(error) = environments.sandboxes.clear(id.as_str(), run.as_ref().and_then(Run::environment)).await {
            tracing::warn!(run = %id, "its workspaces cannot be collected: {error}");
        }
    }
    Ok(())
}

async fn withdraw_outdated_grants(store: &Store, runners: &RunnerHub) -> Result<(), StepError> {
    for grant in store.grants().await? {
        let Some(runner) = store.runner(&grant.runner).await? else { continue };
        if let Some(run) = &runner.run {
            let is_wanted = store.run(run).await?.is_some_and(|run| run.status == RunStatus::Running);
            if runner.silence > LONGEST_SILENCE_OF_A_JOB && !is_wanted {
                runners.revoke(&runner).await?;
            }
        } else if runner.online
            && let Err(error) = runners.confirm_grant(&runner, &grant.repo).await
        {
            tracing::warn!(repo = %grant.repo, runner = runner.id, "its grant cannot be checked: {error}");
        }
    }
    Ok(())
}
