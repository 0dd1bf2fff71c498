//! Starts, stops, discards and converts a repository's environment.

use forgecrew_crew::commands::replies;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::environment::{Environment, EnvironmentPhase, EnvironmentState, Mode};
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::run::Input;
use forgecrew_sandbox::SandboxError;

use crate::engine::{Engine, StepError};

pub(super) async fn start(engine: &Engine, run: &Run) -> Result<(), StepError> {
    if engine.environments.state(&run.start.repo).await?.stopped_by().is_some() {
        let started = RepoEvent::EnvironmentStarted { by: run.start.requester.login.clone() };
        engine.environments.record_and_tell(run, &[started], Input::Wake).await?;
    }
    Ok(())
}

pub(super) async fn stop(engine: &Engine, run: &Run) -> Result<(), StepError> {
    let environments = &engine.environments;
    let state = environments.state(&run.start.repo).await?;
    let mut events = Vec::new();
    if state.stopped_by().is_none() {
        events.push(RepoEvent::EnvironmentChanged(EnvironmentPhase::Stopped { by: run.start.requester.login.clone() }));
    }
    environments.record_and_tell(run, &events, Input::ReleaseSandboxes).await?;
    if let Some(environment) = recorded_in(&state) {
        unless_the_broker_is_down(environments.sandboxes.stop(&run.start.repo.segment(), environment).await)?;
    }
    Ok(())
}

pub(super) async fn discard(engine: &Engine, run: &Run) -> Result<(), StepError> {
    let environments = &engine.environments;
    let repo = &run.start.repo;
    let state = environments.state(repo).await?;
    unless_the_broker_is_down(
        environments.sandboxes.remove_containers(repo.segment().as_str(), recorded_in(&state)).await,
    )?;
    environments.sandboxes.discard(&repo.segment(), recorded_in(&state)).await?;
    engine.store.forget_verifications(repo).await?;
    for link in engine.runners.links_of(repo, &run.start.run).await? {
        if let Err(error) = link.discard().await {
            tracing::warn!(%repo, "a discarded result of `setup` stays on disk, unused: {error}");
        }
    }
    let discarded = RepoEvent::EnvironmentDiscarded { by: run.start.requester.login.clone() };
    Ok(environments.record_and_tell(run, &[discarded], Input::ReleaseSandboxes).await?)
}

pub(super) async fn convert(engine: &Engine, run: &Run, mode: Mode) -> Result<(), StepError> {
    let environments = &engine.environments;
    let repo = &run.start.repo;
    let state = environments.state(repo).await?;
    if environments.mode(&state, None) == mode {
        return Ok(());
    }
    if let Some(busy) = environments.run_at_work(repo).await? {
        return Err(StepError::fatal(Origin::Policy, replies::AgentAtWork { run: &busy }.render_in(run.locale())));
    }
    let reachable = recorded_in(&state).filter(|old| engine.config.sandbox.lacks(old.mode()).is_none());
    unless_the_broker_is_down(environments.sandboxes.remove_containers(repo.segment().as_str(), reachable).await)?;
    engine.store.forget_verifications(repo).await?;

    let by = run.start.requester.login.clone();
    let mut events = Vec::new();
    if state.stopped_by().is_none() {
        events.push(RepoEvent::EnvironmentChanged(EnvironmentPhase::Removed { by: by.clone() }));
    }
    events.push(RepoEvent::ModeChanged { mode, by });
    Ok(environments.record_and_tell(run, &events, Input::ReleaseSandboxes).await?)
}

/// Removes the caches of a repository on disk that is about to be deleted.
pub(crate) async fn forget_repository(
    engine: &Engine,
    repo: &RepoKey,
    environment: Option<&Environment>,
) -> Result<(), StepError> {
    engine.environments.sandboxes.discard(&repo.segment(), environment).await?;
    std::fs::remove_dir_all(engine.repositories.mirror_folder(repo)).ok();
    Ok(())
}

fn recorded_in(state: &EnvironmentState) -> Option<&Environment> {
    state.record.as_ref().map(|record| &record.environment)
}

/// A broker's containers end with it, and it collects them when it is back.
fn unless_the_broker_is_down(result: Result<(), SandboxError>) -> Result<(), SandboxError> {
    match result {
        Err(SandboxError::Down(_)) => Ok(()),
        result => result,
    }
}
