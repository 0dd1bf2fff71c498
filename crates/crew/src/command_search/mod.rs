//! Where detection finds no commands that work, the setup engineer looks for some. The engine tries each set that it
//! hands in, a maintainer approves the result, and the run reads its settings again. The engineer is shown nothing that
//! a stranger has written, since its `setup` has the network.

pub mod messages;
mod state;
#[cfg(test)]
mod tests;
mod trouble;

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::project_commands::{CommandTrial, CommandTrialResult, ProjectCommands};
use forgecrew_domain::roles::Agent::SetupEngineer;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::Text;

pub use self::state::{CommandSearch, CommandSearchEvent};
pub(crate) use self::trouble::Trouble;
use crate::agent::context::{self, PromptFacts, Prompts};
use crate::agent::results::{refusal, success};
use crate::agent::tools::TryCommands;
use crate::agent::turns::{HandIn, let_it_work};
use crate::run::messages::ActionDenied;
use crate::run::setup;
use crate::step::{Stage, Step, record, record_all};
use crate::{Event, Run};

/// Goes on at once where the commands work, or a person has chosen them.
pub(crate) fn search_if_needed(run: &Run, prepared: &Prepared) -> Stage {
    let is_the_developer_between_turns = run.lead().is_none_or(|developer| developer.open_calls.is_empty());
    let has_to_begin = is_the_developer_between_turns && Trouble::of(run, prepared).is_some();
    if run.command_search.engineer.is_none() && !has_to_begin {
        return Continue(());
    }
    setup::adopt_the_image(run)?;
    match let_it_work(run, prepared, SetupEngineer)? {
        HandIn::Report(report) => offer(run, report.summary.into()),
        other => other.end_the_run(run),
    }
}

/// Only the commands of the last trial can be offered, and only if that has found them sound.
fn offer(run: &Run, summary: Text) -> Stage {
    let search = &run.command_search;
    let Some(trial) = search.trial.as_ref().filter(|trial| trial.result == CommandTrialResult::Sound) else {
        return record(refusal(SetupEngineer, messages::NoSoundTrial));
    };
    if search.summary.as_ref() != Some(&summary) {
        return record(CommandSearchEvent::CommandsExplained { summary });
    }
    let action = Action::AdoptCommands { commands: trial.commands.clone() };
    match run.approvals.denial_of(&action) {
        None => Break(Step::Act(action)),
        Some(denial) if denial.asks_for_changes() => record(refusal(SetupEngineer, messages::CommandsSentBack(denial))),
        Some(denial) => record(run.blocked(Origin::Policy, ActionDenied { action: &action, denial })),
    }
}

pub(crate) fn action_of(run: &Run, prepared: &Prepared, arguments: TryCommands) -> Action {
    let texts = |commands: Option<Vec<String>>| {
        commands.into_iter().flatten().filter(|command| !command.trim().is_empty()).map(Text::from).collect()
    };
    let commands = ProjectCommands {
        setup: texts(arguments.setup),
        build: texts(arguments.build),
        test: arguments.test.into(),
        test_report: arguments.test_report.unwrap_or_default(),
    };
    Action::TryCommands {
        has_leave_for_the_network: run.command_search.has_leave_for_the_network
            || commands.setup == prepared.settings.setup,
        commands,
        tree: prepared.base.tree.clone(),
        broken_file: arguments.source_file,
    }
}

/// The events of a trial, with the result of the engineer's call.
pub fn events_of(trial: CommandTrial, prepared: &Prepared) -> [Event; 2] {
    let told = messages::TrialResult { trial: &trial, room: context::output_limit(&prepared.settings) };
    let result = if trial.result == CommandTrialResult::Sound {
        success(SetupEngineer, told)
    } else {
        refusal(SetupEngineer, told)
    };
    [CommandSearchEvent::CommandsTried(Box::new(trial)).into(), result]
}

pub(crate) fn give_up<T>(run: &Run, reason: &str) -> Stage<T> {
    let need = run.command_search.trial.as_ref().and_then(|trial| trial.need.as_ref());
    let ending = messages::NoCommandsFound { reason, need, local: run.start.repo.is_local() };
    record_all([success(SetupEngineer, crate::agent::messages::ReportedBlocked), run.blocked(Origin::Code, ending)])
}

/// Where `setup` has worked and the tests have a command, it may be the code that is broken.
pub(crate) fn can_keep_the_commands(run: &Run) -> bool {
    run.change().is_some_and(|change| change.baseline.is_some())
}

pub(crate) fn prompts(run: &Run, prepared: &Prepared, facts: &PromptFacts) -> Prompts {
    let hints = context::comments_for(SetupEngineer, run, run.comments_for_agents());
    let task = messages::SetupEngineerTask {
        facts,
        trouble: Trouble::of(run, prepared),
        hints,
        can_keep: can_keep_the_commands(run),
    };
    Prompts::new(messages::SetupEngineerSystem(facts), task)
}
