//! Brings a repository's environment up for a run, or says why the run has to wait for it.

use forgecrew_crew::event::SandboxEvent;
use forgecrew_domain::environment::{
    Environment, EnvironmentPhase, EnvironmentRecord, EnvironmentState, Source, StallReason,
};
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::sentence;
use forgecrew_sandbox::SandboxError;
use jiff::Timestamp;
use serde_json::json;

use super::environments::Environments;
use super::workspaces::Placement;
use crate::engine::StepError;
use crate::engine::runners::PickedRunner;
use crate::engine::steps::{Outcome, StepContext, expected};

pub(crate) async fn provision(step: &mut StepContext<'_>) -> Result<Outcome, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    let environments = &engine.environments;
    let repo = &run.start.repo;
    let settings = &prepared.settings;
    let environment = expected(run.environment())?;
    let state = environments.state(repo).await?;
    if environment.mode() != environments.mode(&state, Some(run)) {
        return Ok(Outcome::of(SandboxEvent::ModeOutdated));
    }
    if let Some(by) = state.stopped_by() {
        return Ok(stalled(StallReason::Stopped { by: by.into() }));
    }
    let was_running = record_the_environment(environments, repo, settings, environment, &state).await?;
    // A service that does not start is found out before a model is paid.
    let mut is_proven = was_running && (settings.confinement.services.is_empty() || run.spend.replies > 0);

    let fingerprint = json!(environment).to_string();
    let mut link = None;
    if let Environment::Runner { .. } = environment {
        let picked = engine.runners.pick(run, environment).await?;
        if picked.as_ref().is_ok_and(|picked| step.workspaces.stay_on(&picked.runner)) {
            return Ok(Outcome::default());
        }
        step.workspaces.close().await;
        let PickedRunner { runner, verified_for } = match picked {
            Ok(picked) => picked,
            Err(reason) => return Ok(stalled(reason)),
        };
        is_proven &= verified_for.as_ref() == Some(&fingerprint);
        link = Some(engine.runners.link(runner, repo, &run.start.run));
    }

    let mut placement = Placement::on(link);
    let image = match environments
        .sandboxes
        .bring_up(&placement.target(run, prepared, step.mirror().await?), is_proven)
        .await
    {
        Ok(image) => image,
        Err(SandboxError::Down(cause)) => return Ok(stalled(StallReason::Broker { cause })),
        Err(error) => {
            if !error.is_transient() {
                environments
                    .set_phase(repo, EnvironmentPhase::Failed { reason: sentence(&error.to_string()).into() })
                    .await?;
            }
            return Err(error.into());
        }
    };
    if let Some(link) = &placement.link
        && !is_proven
    {
        engine.store.verify_runner(&link.runner.id, repo, &fingerprint).await?;
    }
    // Otherwise the end of `setup` says how it went.
    if !was_running && (settings.setup.is_empty() || run.sandbox.is_set_up() || run.start.kind == RunKind::Review) {
        environments.set_phase(repo, EnvironmentPhase::Running).await?;
    }

    let runner = placement.link.as_ref().map(|link| link.runner.named());
    placement.stamp = format!("{image} {}", state.discards);
    step.workspaces.placement = Some(placement);
    let is_news = run.sandbox.stall.is_some()
        || runner != run.sandbox.runner
        || (run.start.chore.is_some() && !run.sandbox.was_ready);
    Ok(if is_news { Outcome::of(SandboxEvent::SandboxReady { runner }) } else { Outcome::default() })
}

/// Says whether the repository's log has this very environment as running.
/// Otherwise it is recorded as being provisioned.
async fn record_the_environment(
    environments: &Environments,
    repo: &RepoKey,
    settings: &Settings,
    environment: &Environment,
    state: &EnvironmentState,
) -> Result<bool, StepError> {
    let source = match (&settings.source, &state.approved) {
        (Source::Proposed, Some((_, by))) => Source::Approved { by: by.clone() },
        (source, _) => source.clone(),
    };
    let record =
        EnvironmentRecord { environment: environment.clone(), confinement: settings.confinement.clone(), source };
    let recorded_phase = if state.record.as_ref() == Some(&record) { state.state.as_ref() } else { None };
    if !matches!(recorded_phase, Some(EnvironmentPhase::Running | EnvironmentPhase::Provisioning)) {
        let events = [
            RepoEvent::EnvironmentRecorded(record.into()),
            RepoEvent::EnvironmentChanged(EnvironmentPhase::Provisioning),
        ];
        environments.record(repo, &events).await?;
    }
    Ok(recorded_phase == Some(&EnvironmentPhase::Running))
}

fn stalled(reason: StallReason) -> Outcome {
    Outcome::of(SandboxEvent::Stalled { reason, at: Timestamp::now().as_second() })
}
