//! How far a run's search for commands has come.

use forgecrew_domain::action::Action;
use forgecrew_domain::project_commands::{CommandTrial, CommandTrialResult};
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use crate::Run;
use crate::agent::{Conversation, Note};
use crate::run::{CompletedSetup, InFlight};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandSearch {
    /// `Some` while the setup engineer is at work.
    pub(crate) engineer: Option<Conversation>,
    /// The newest.
    pub trial: Option<CommandTrial>,
    /// The last `setup` of a trial that succeeded. The engineer's own checkout has what that installed.
    pub setup: Option<CompletedSetup>,
    /// What the engineer says of the commands that are on offer.
    pub summary: Option<Text>,
    /// A person has approved a card which said that later trials get the network too.
    pub(super) has_leave_for_the_network: bool,
    /// Commands were adopted or kept. Only a retry searches again.
    pub(crate) is_over: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum CommandSearchEvent {
    CommandsTried(Box<CommandTrial>),
    CommandsExplained {
        summary: Text,
    },
    /// Those of the last trial are the repository's from now on.
    CommandsAdopted,
    /// The commands that the run has are right, and it is the code that keeps the tests from running.
    CommandsKept {
        reason: Text,
    },
}

impl CommandSearchEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        match self {
            Self::CommandsTried(trial) => on_tried(run, *trial),
            Self::CommandsExplained { summary } => run.command_search.summary = Some(summary),
            Self::CommandsAdopted => {
                run.action_ended();
                run.command_search.end();
                run.lifecycle.must_prepare_again = true;
                run.sandbox.setup_outcome = None;
                run.with_lead(|developer| {
                    developer.notes.retain(|note| *note != Note::BaseFails);
                    developer.notes.push(Note::CommandsChanged);
                });
            }
            Self::CommandsKept { .. } => run.command_search.end(),
        }
    }
}

fn on_tried(run: &mut Run, trial: CommandTrial) {
    if let Some(InFlight::Action(action)) = run.lifecycle.in_flight.clone() {
        let approved_by = run.approval_of(&action);
        let has_asked_for_the_network = matches!(
            &action,
            Action::TryCommands { commands, has_leave_for_the_network: false, .. } if !commands.setup.is_empty()
        );
        run.command_search.has_leave_for_the_network |= has_asked_for_the_network && approved_by.is_some();
        if trial.result != CommandTrialResult::SetupFails {
            run.command_search.setup = Some(CompletedSetup { action, approved_by });
        }
    }
    run.command_search.trial = Some(trial);
}

impl CommandSearch {
    pub fn is_under_way(&self) -> bool {
        self.engineer.is_some()
    }

    pub(crate) fn retried(&mut self, by: &str) {
        match &mut self.engineer {
            Some(engineer) => engineer.retried(by),
            None => *self = Self::default(),
        }
    }

    /// For when the repository has other files or commands than those with which the search began.
    pub(crate) fn abandon(&mut self) {
        if self.is_under_way() {
            *self = Self::default();
        }
    }

    fn end(&mut self) {
        self.engineer = None;
        self.is_over = true;
    }
}
