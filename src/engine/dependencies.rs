//! Runs `setup`, and finds out whether a commit needs one of its own.

use super::footing::config_in;
use super::sites::Sites;
use super::tasks::needs;
use super::{Engine, StepError, blocking};
use forgecrew_config::{Detected, RepoConfig};
use forgecrew_crew::Run;
use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::dependencies::{NeededSetup, changed_manifests};
use forgecrew_domain::environment::{EnvironmentPhase, GATE_SANDBOX};
use forgecrew_domain::event::Event;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::run::{Prepared, RunKind};
use forgecrew_domain::text::{Text, sentence};
use forgecrew_git::Mirror;
use forgecrew_sandbox::SandboxError;

impl Engine {
    pub(super) async fn set_up(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &mut Sites,
        permit: &Permit,
    ) -> Result<Event, StepError> {
        if let Action::Setup { tree, .. } = permit.action() {
            self.complete_checkout(run, prepared, &self.mirror(run, prepared, sites).await?, tree).await?;
        }
        let setup = self.setup_for(run, prepared, permit)?;
        let made = self.sandboxes.set_up(&self.place(run, prepared, sites).await?, &setup).await;
        if let Err(error) = &made
            && setup.is_shared()
            && !error.is_transient()
        {
            self.set_state(&run.start.repo, EnvironmentPhase::Failed { reason: sentence(&error.to_string()).into() })
                .await?;
        }
        let reused = || CommandOutcome {
            exit: Exit::Code(0),
            output: run.locale().render("reasons#setup_reused", ()),
            millis: 0,
        };
        let outcome = made?.unwrap_or_else(reused);
        if setup.is_shared() || (outcome.succeeded() && run.start.kind != RunKind::Review) {
            let facts = serde_json::json!({ "outcome": outcome });
            let failed = || EnvironmentPhase::Failed { reason: run.locale().render("reasons#setup", facts) };
            self.set_state(&run.start.repo, if outcome.succeeded() { EnvironmentPhase::Running } else { failed() })
                .await?;
        }
        if outcome.succeeded() {
            sites.close_work().await;
            sites.close_gate().await;
        }
        Ok(Event::SetupFinished { outcome })
    }

    pub(super) async fn check_dependencies(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &mut Sites,
    ) -> Result<Event, StepError> {
        let (candidate, mirror) = (needs(run.candidate.as_ref())?, self.mirror(run, prepared, sites).await?);
        let (tree, manifests) = (mirror.tree_of(&candidate.commit)?, changed_manifests(&candidate.files));
        let (mut commands, mut build) = (prepared.settings.setup.clone(), prepared.settings.build.clone());
        let is_planned = run.start.assignment.as_ref().is_some_and(|it| it.tooling.is_some());
        if !manifests.is_empty() && !is_planned {
            let (mirror, trusted, tree) = (mirror.clone(), prepared.trusted.tree.clone(), tree.clone());
            if let Some(detected) = blocking(move || detect_again(&mirror, &trusted, &tree)).await? {
                (commands, build) = (detected.setup, detected.build);
            }
        }
        if commands.is_empty() && build == prepared.settings.build {
            return Ok(Event::DependenciesChecked { needed: None });
        }

        sites.close_gate().await;
        let (place, mut paths) = (self.place(run, prepared, sites).await?, manifests);
        for done in run.setups() {
            let setup = self.setup_again(run, prepared, done)?.holding_for(&tree);
            if !setup.has_commands(&commands, &build) {
                continue;
            }
            for tree in setup.trees() {
                self.complete_checkout(run, prepared, &mirror, tree).await?;
            }
            match self.sandboxes.check_setup(&place, GATE_SANDBOX, &setup).await {
                Ok(()) => return Ok(Event::DependenciesChecked { needed: None }),
                Err(SandboxError::Outdated(changed)) => paths = changed,
                Err(error) => return Err(error.into()),
            }
        }
        if paths.is_empty() {
            paths = candidate.files.iter().map(|file| file.path.clone()).collect();
        }
        Ok(Event::DependenciesChecked { needed: Some(NeededSetup { paths, commands, build }) })
    }
}

struct Commands {
    setup: Vec<Text>,
    build: Vec<Text>,
}

/// `setup` and `build` for a change that adds a manifest, or a group of dependencies, which detection on the base could
/// not know of. `None` if the change looks like a project of another kind, as the tests are still run the base's way.
fn detect_again(mirror: &Mirror, trusted: &TreeId, tree: &TreeId) -> Result<Option<Commands>, StepError> {
    let config = config_in(mirror, trusted)?;
    let (Some(before), Some(after)) = (detect_in(&config, mirror, trusted)?, detect_in(&config, mirror, tree)?) else {
        return Ok(None);
    };
    if after.test != before.test && (after.image != before.image || !before.setup.is_empty()) {
        return Ok(None);
    }
    // Linters come from the default branch, like all of the gates' settings.
    let detected = Detected { hooks: before.hooks, ..after };
    Ok(Some(Commands { setup: config.setup_with(None, &detected), build: config.build_with(false, &detected) }))
}

fn detect_in(config: &RepoConfig, mirror: &Mirror, tree: &TreeId) -> Result<Option<Detected>, StepError> {
    Ok(config.detect(&mirror.files(tree)?, &|path| mirror.skim(tree, path)).ok())
}
