//! Chooses what a run's commands are executed in.

use forgecrew_crew::Run;
use forgecrew_domain::environment::{Confinement, Environment, Mode, Network, Source};
use forgecrew_domain::failure::Origin;
use forgecrew_git::Mirror;
use forgecrew_sandbox::Wanted;

use super::base::Snapshot;
use crate::engine::{Engine, StepError};

pub(super) struct ChosenEnvironment {
    /// `None` for a run that executes nothing.
    pub environment: Option<Environment>,
    pub source: Source,
    pub confinement: Confinement,
}

pub(super) async fn choose(
    engine: &Engine,
    run: &Run,
    mirror: &Mirror,
    snapshot: &Snapshot,
) -> Result<ChosenEnvironment, StepError> {
    if !run.runs_commands() {
        return Ok(ChosenEnvironment {
            environment: None,
            source: Source::Machine,
            confinement: Confinement::default(),
        });
    }
    let Snapshot { config, detected, devcontainer, dockerfile, trusted, .. } = snapshot;
    let repo = &run.start.repo;
    let operator = &engine.config.sandbox;
    let state = engine.environments.state(repo).await?;
    let mut confinement =
        config.environment.confinement(operator).map_err(|error| StepError::fatal(Origin::Policy, error))?;
    if run.start.assignment.as_ref().is_some_and(|assignment| assignment.has_egress) {
        confinement.network = Network::Egress;
    }
    let mode = engine.environments.mode(&state, Some(run));
    if mode == Mode::Runner && repo.is_local() {
        return Err(StepError::fatal(
            Origin::Infra,
            "Runners serve repositories on a forge. For one on disk, choose another `--sandbox`.",
        ));
    }

    let approved = state.approved.map(|(image, by)| (image, Source::Approved { by }));
    let proposed = detected.image.clone().map(|image| (image, Source::Proposed));
    let wanted = Wanted {
        image: config.image.clone(),
        devcontainer: devcontainer.clone(),
        fallback: image_that_its_plan_elected(run).or(approved).or(proposed),
        environment: config.environment.clone(),
    };
    let kind = run.overrides.sandbox.unwrap_or(operator.kind);
    let files = (mirror, repo.segment(), &trusted.tree);
    let chosen =
        engine.environments.sandboxes.choose_for((mode, kind), wanted, confinement, dockerfile.clone(), files).await?;
    Ok(ChosenEnvironment {
        environment: Some(chosen.environment),
        source: chosen.source,
        confinement: chosen.confinement,
    })
}

fn image_that_its_plan_elected(run: &Run) -> Option<(String, Source)> {
    let assignment = run.start.assignment.as_ref()?;
    let by = assignment.approver.as_ref().map(|approver| approver.login.clone());
    Some((assignment.tooling.as_ref()?.image.clone()?, Source::Approved { by }))
}
