//! The commands that people give in a thread.

mod options;
mod reading;
mod table;
#[cfg(test)]
mod tests;

pub use self::options::{Options, split_options};
pub use self::reading::{
    has_a_second_command, mentions, parse, parse_in_a_description, quotes, words_beside_the_command,
};
pub use self::table::{COMMANDS, CommandSpec};
use super::branches::{BranchPolicy, MergeMethod};
use super::budget::Scope;
use super::ids::ActionId;
use super::knowledge::HitId;
use super::language::Language;
use super::learning::Profile;
use super::money::Micros;
use super::people::Role;
use crate::roles::Agent;

pub const LABEL_FIX: &str = "crew";
pub const LABEL_PLAN: &str = "crew:plan";
pub const LABEL_APPROVE: &str = "crew:approve";
pub const LABEL_DENY: &str = "crew:deny";
pub const LABEL_HOLD: &str = "crew:hold";
pub const LABEL_WAITING: &str = "crew:waiting";
/// Every label that forgecrew uses, with its description.
pub const LABELS: [(&str, &str); 6] = [
    (LABEL_FIX, "Asks the crew to fix this"),
    (LABEL_PLAN, "Asks the crew to plan and build this"),
    (LABEL_APPROVE, "Approves what the crew is waiting to do"),
    (LABEL_DENY, "Refuses what the crew is waiting to do"),
    (LABEL_HOLD, "Pauses the crew's work here"),
    (LABEL_WAITING, "The crew is waiting for a person"),
];
pub const LABEL_COLOUR: &str = "#8250df";

/// Whether adding this label says something to the bot.
pub fn is_crew_label(name: &str) -> bool {
    [LABEL_FIX, LABEL_PLAN, LABEL_APPROVE, LABEL_DENY].iter().any(|label| label.eq_ignore_ascii_case(name))
}

pub fn is_hold_label(name: &str) -> bool {
    name.eq_ignore_ascii_case(LABEL_HOLD)
}

/// A command that a person has given in a thread. `COMMANDS` has the usage and the help of each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Fix {
        text: String,
    },
    Hotfix {
        text: String,
    },
    Plan {
        text: String,
    },
    /// A message for one agent of a plan. `agent` is `None` if no planning agent has the name that was typed.
    To {
        agent: Option<Agent>,
        text: String,
    },
    Ask {
        text: String,
    },
    Review {
        text: String,
    },
    Approve {
        id: Option<ActionId>,
        always: bool,
    },
    /// Approves each card that waits in the thread, or in the tasks of its plan.
    ApproveAll,
    Deny {
        id: Option<ActionId>,
        reason: String,
    },
    Stop,
    Retry {
        hint: String,
    },
    /// Merges the target branch into the crew's pull request.
    Update,
    Autopilot {
        is_on: bool,
    },
    Status,
    Help,
    Rules,
    Revoke {
        rule: String,
    },
    Publish,
    Merge {
        method: Option<MergeMethod>,
        when_green: bool,
    },
    /// Opens a promotion pull request. The value is the target branch as it was typed, if one was.
    Promote(Option<String>),
    Init(Option<BranchPolicy>),
    Rearm,
    Env(EnvironmentCommand),
    Runner(RunnerCommand),
    Budget(BudgetCommand),
    /// Switches the run to the model of this name or, with no name, shows each agent's model.
    Model(Option<String>),
    Language(LanguageCommand),
    Knowledge(KnowledgeCommand),
    /// The word is no verb of ours. `suggestion` is the verb that was probably meant, such as `fix`.
    Unknown {
        word: String,
        suggestion: Option<&'static str>,
    },
    /// The verb is known, but what follows it does not fit its usage.
    Malformed {
        usage: &'static str,
    },
}

/// The commands about what the crew remembers and what it learns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KnowledgeCommand {
    Search(String),
    Vote {
        hit: HitId,
        useful: bool,
    },
    Why(String),
    Reflect,
    Learn,
    Lessons,
    /// Accepts or dismisses the hypothesis of this id.
    Judge {
        id: String,
        accepts: bool,
    },
    Profile(Profile),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EnvironmentCommand {
    Show,
    Start,
    Stop,
    Discard,
    /// Changes where commands run. The value is the mode's name as it was typed.
    Mode(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BudgetCommand {
    Show,
    ByPerson,
    /// Sets a limit. With no scope, it sets the limit that has paused the run, or else the task's.
    Set {
        scope: Option<Scope>,
        amount: Micros,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LanguageCommand {
    Show,
    /// Sets the language of the person who asks (`is_own`), or else of the thread. `None` takes the choice back.
    Set {
        is_own: bool,
        language: Option<Language>,
    },
}

/// The commands that manage a repository's runners. Codes and names are in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunnerCommand {
    List,
    Pair { code: String },
    Grant { name: String },
    Remove { name: String },
}

impl Command {
    /// The least role that may give this command.
    pub fn role(&self) -> Role {
        match self {
            Self::Status | Self::Help | Self::Rules | Self::Unknown { .. } => Role::Viewer,
            // Someone who has left the team must still be able to erase their profile.
            Self::Knowledge(KnowledgeCommand::Profile(Profile::Erase)) => Role::Viewer,
            Self::Knowledge(KnowledgeCommand::Judge { .. }) => Role::Maintainer,
            Self::Knowledge(_) => Role::Developer,
            Self::Budget(BudgetCommand::ByPerson) => Role::Owner,
            Self::Init(_)
            | Self::Autopilot { .. }
            | Self::Merge { when_green: true, .. }
            | Self::Budget(BudgetCommand::Set { .. })
            | Self::Model(Some(_))
            | Self::Env(EnvironmentCommand::Mode(_))
            | Self::Runner(RunnerCommand::Pair { .. } | RunnerCommand::Grant { .. } | RunnerCommand::Remove { .. }) => {
                Role::Maintainer
            }
            Self::Env(_)
            | Self::Budget(BudgetCommand::Show)
            | Self::Model(None)
            | Self::Language(_)
            | Self::Runner(RunnerCommand::List)
            | Self::Fix { .. }
            | Self::Hotfix { .. }
            | Self::Plan { .. }
            | Self::To { .. }
            | Self::Publish
            | Self::Merge { .. }
            | Self::Update
            | Self::Promote(_)
            | Self::Rearm
            | Self::Ask { .. }
            | Self::Review { .. }
            | Self::Approve { .. }
            | Self::ApproveAll
            | Self::Deny { .. }
            | Self::Stop
            | Self::Retry { .. }
            | Self::Revoke { .. }
            | Self::Malformed { .. } => Role::Developer,
        }
    }

    /// The free text that it carries for an agent, if it is a command that can.
    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Fix { text }
            | Self::Hotfix { text }
            | Self::Plan { text }
            | Self::To { text, .. }
            | Self::Ask { text }
            | Self::Review { text }
            | Self::Retry { hint: text }
            | Self::Deny { reason: text, .. } => Some(text),
            _ => None,
        }
    }
}

/// Splits off the next word of the current line, which is empty at the line's end, from all that follows it.
fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(is_blank);
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default().trim()
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}
