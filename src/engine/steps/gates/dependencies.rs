//! Runs `setup`, and finds out whether a commit needs one of its own.

use forgecrew_config::{Detected, RepoConfig};
use forgecrew_crew::Render;
use forgecrew_crew::event::{ChangeEvent, SandboxEvent};
use forgecrew_crew::run::messages;
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::dependencies::{NeededSetup, changed_manifests};
use forgecrew_domain::environment::{EnvironmentPhase, GATE_SANDBOX};
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::run::RunKind;
use forgecrew_domain::text::sentence;
use forgecrew_git::Mirror;
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::SandboxError;

use crate::engine::StepError;
use crate::engine::sandboxes::checkout::complete_checkout;
use crate::engine::sandboxes::requests::{setup_again, setup_for};
use crate::engine::steps::{Outcome, StepContext};

pub(crate) async fn set_up(step: &mut StepContext<'_>, tree: &TreeId, permit: &Permit) -> Result<Outcome, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    let environments = &engine.environments;
    let repo = &run.start.repo;
    complete_checkout(engine, run, prepared, &step.mirror().await?, tree).await?;
    let setup = setup_for(&engine.config, run, prepared, permit)?;
    let outcome = match environments.sandboxes.set_up(&step.target().await?, &setup).await {
        Ok(Some(outcome)) => outcome,
        Ok(None) => {
            CommandOutcome { exit: Exit::Code(0), output: messages::SetupReused.render_in(run.locale()), millis: 0 }
        }
        Err(error) => {
            if setup.is_shared() && !error.is_transient() {
                environments
                    .set_phase(repo, EnvironmentPhase::Failed { reason: sentence(&error.to_string()).into() })
                    .await?;
            }
            return Err(error.into());
        }
    };
    if outcome.succeeded() {
        if setup.is_shared() || run.start.kind != RunKind::Review {
            environments.set_phase(repo, EnvironmentPhase::Running).await?;
        }
        step.workspaces.close_work().await;
        step.workspaces.close_gate().await;
    } else if setup.is_shared() {
        let reason = messages::SetupFailed::of(&outcome).render_in(run.locale());
        environments.set_phase(repo, EnvironmentPhase::Failed { reason }).await?;
    }
    Ok(Outcome::of(SandboxEvent::SetupFinished { outcome }))
}

pub(crate) async fn check(step: &mut StepContext<'_>) -> Result<Outcome, StepError> {
    Ok(Outcome::of(ChangeEvent::DependenciesChecked { needed: needed_setup(step).await? }))
}

async fn needed_setup(step: &mut StepContext<'_>) -> Result<Option<NeededSetup>, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    let candidate = step.candidate()?;
    let mirror = step.mirror().await?;
    let tree = mirror.tree_of(&candidate.commit)?;
    let mut needed = NeededSetup {
        paths: changed_manifests(&candidate.files),
        commands: prepared.settings.setup.clone(),
        build: prepared.settings.build.clone(),
    };
    let is_planned = run.start.assignment.as_ref().is_some_and(|assignment| assignment.tooling.is_some());
    if !needed.paths.is_empty() && !is_planned {
        let mirror = mirror.clone();
        let trusted = prepared.trusted.tree.clone();
        let tree = tree.clone();
        let config = engine.repositories.settings_in(&run.start.repo, &mirror, &trusted).await?;
        needed = blocking(move || with_the_commands_detected_again(needed, &config, &mirror, &trusted, &tree)).await?;
    }
    if needed.commands.is_empty() && needed.build == prepared.settings.build {
        return Ok(None);
    }

    step.workspaces.close_gate().await;
    let target = step.target().await?;
    for completed in run.sandbox.setups() {
        let setup = setup_again(&engine.config, run, prepared, completed)?.holding_for(&tree);
        if !setup.has_commands(&needed.commands, &needed.build) {
            continue;
        }
        for tree in setup.trees() {
            complete_checkout(engine, run, prepared, &mirror, tree).await?;
        }
        match engine.environments.sandboxes.check_setup(&target, GATE_SANDBOX, &setup).await {
            Ok(()) => return Ok(None),
            Err(SandboxError::Outdated(changed)) => needed.paths = changed,
            Err(error) => return Err(error.into()),
        }
    }
    if needed.paths.is_empty() {
        needed.paths = candidate.files.iter().map(|file| file.path.clone()).collect();
    }
    Ok(Some(needed))
}

/// For a change that adds a manifest, or a group of dependencies, which detection on the base could not know of.
/// The commands stay if the change looks like a project of another kind, as the tests are still run the base's way.
fn with_the_commands_detected_again(
    needed: NeededSetup,
    config: &RepoConfig,
    mirror: &Mirror,
    trusted: &TreeId,
    tree: &TreeId,
) -> Result<NeededSetup, StepError> {
    let (Some(before), Some(after)) = (detect_in(config, mirror, trusted)?, detect_in(config, mirror, tree)?) else {
        return Ok(needed);
    };
    if after.test != before.test && (after.image != before.image || !before.setup.is_empty()) {
        return Ok(needed);
    }
    // Linters come from the default branch, like all of the gates' settings.
    // A project that the change adds has no suite before it is merged, and one that it alters keeps its own.
    let projects = before
        .projects
        .into_iter()
        .map(|old| after.projects.iter().find(|new| new.project == old.project).cloned().unwrap_or(old))
        .collect();
    let detected = Detected { hooks: before.hooks, projects, ..after };
    Ok(NeededSetup {
        commands: config.setup_with(None, &detected),
        build: config.build_with(false, &detected),
        ..needed
    })
}

fn detect_in(config: &RepoConfig, mirror: &Mirror, tree: &TreeId) -> Result<Option<Detected>, StepError> {
    Ok(config.detect(&mirror.files(tree)?, &|path| mirror.skim(tree, path)).ok())
}
