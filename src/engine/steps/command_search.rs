//! Tries the commands that the setup engineer hands in, in the way in which the gates would run them.

use forgecrew_config::RepoConfig;
use forgecrew_crew::agent::results::refusal;
use forgecrew_crew::command_search::{events_of, messages};
use forgecrew_domain::chore::NewFile;
use forgecrew_domain::dependencies::is_named_by;
use forgecrew_domain::environment::GATE_SANDBOX;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::project_commands::{BROKEN_CONTENT, CommandTrial, CommandTrialResult, ProjectCommands};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::test_report::SuiteResult;
use forgecrew_gates::probe::is_code_under_test;
use forgecrew_gates::runners;
use forgecrew_git::TreeEdit;
use forgecrew_sandbox::{SandboxError, SandboxTarget, Sandboxes, Setup};

use super::gates::suites::run_script;
use super::{Outcome, StepContext};
use crate::engine::StepError;
use crate::engine::sandboxes::checkout::complete_checkout;
use crate::engine::sandboxes::requests::setup_for;

pub(super) async fn try_commands(
    step: &mut StepContext<'_>,
    permit: &Permit,
    commands: &ProjectCommands,
    tree: &TreeId,
    broken_file: &str,
) -> Result<Outcome, StepError> {
    let StepContext { engine, run, prepared, .. } = *step;
    if let Err(error) = RepoConfig::parse(&commands.as_settings(), RepoConfig::FILE) {
        return Ok(Outcome::of(refusal(
            Agent::SetupEngineer,
            messages::UnusableCommands { problem: error.to_string() },
        )));
    }
    let mirror = step.mirror().await?;
    let path = broken_file.trim_start_matches("./");
    let is_in_the_tree = mirror.files(tree)?.iter().any(|file| file == path);
    if !is_in_the_tree || !is_code_under_test(path) || is_named_by(&commands.all(), path) {
        return Ok(Outcome::of(refusal(Agent::SetupEngineer, messages::NoFileToBreak { path })));
    }
    let broken = TreeEdit::writing(&[NewFile { path: path.into(), text: BROKEN_CONTENT.into() }])?;
    let (broken_tree, _) = mirror.edit_tree(tree, &broken)?;
    for tree in [tree, &broken_tree] {
        complete_checkout(engine, run, prepared, &mirror, tree).await?;
    }

    step.workspaces.close_gate().await;
    let attempt = Attempt {
        sandboxes: &engine.environments.sandboxes,
        target: step.target().await?,
        setup: setup_for(&engine.config, run, prepared, permit)?,
        permit,
        commands,
    };
    let mut trial = attempt.on(tree, &broken_tree, path.into()).await?;
    trial.outcome.output = engine.scrubber.known(&trial.outcome.output).as_ref().into();
    Ok(Outcome::of_all(events_of(trial, prepared)))
}

struct Attempt<'a> {
    sandboxes: &'a Sandboxes,
    target: SandboxTarget,
    setup: Setup,
    permit: &'a Permit,
    commands: &'a ProjectCommands,
}

impl Attempt<'_> {
    async fn on(&self, tree: &TreeId, broken_tree: &TreeId, broken_file: String) -> Result<CommandTrial, SandboxError> {
        let commands = self.commands.clone();
        if let Some(outcome) = self.sandboxes.set_up(&self.target, &self.setup).await?
            && !outcome.succeeded()
        {
            return Ok(CommandTrial::of_a_failed_setup(commands, broken_file, outcome));
        }
        let intact = self.test(tree).await?;
        let result = match CommandTrialResult::fault_of(&intact) {
            Some(fault) => fault,
            None => match self.test(broken_tree).await {
                Err(SandboxError::Outdated(_)) => CommandTrialResult::SetupReadsTheCode,
                broken => CommandTrialResult::of_breaking(&intact, &broken?),
            },
        };
        Ok(CommandTrial::new(commands, broken_file, &intact, result))
    }

    async fn test(&self, tree: &TreeId) -> Result<SuiteResult, SandboxError> {
        let setup = self.setup.clone().holding_for(tree);
        let workspace = self.sandboxes.start(&self.target, GATE_SANDBOX, tree, Some(&setup)).await?;
        let ProjectCommands { test, test_report, .. } = self.commands;
        let script = runners::script(test, test_report, &[]).text;
        let result = run_script(&workspace, self.permit, &self.commands.suite(), test_report, &script).await;
        workspace.stop().await;
        result
    }
}
