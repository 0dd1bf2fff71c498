//! The actions that a run asks the policy to allow, and the outcome of a command.

use serde::{Deserialize, Serialize};

use crate::chore::Chore;
use crate::ids::{CommitId, TreeId};
use crate::plan::PlanAction;
use crate::project_commands::ProjectCommands;
use crate::projects::{Formatter, Suite};
use crate::roles::Agent;
use crate::text::Text;

/// Something with an effect that a run wants done. The policy judges each one before it is performed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// A shell command that an agent wrote.
    Command {
        command: Text,
        /// The time limit that the agent chose, if that is shorter than the configured one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seconds: Option<u64>,
        /// It is a server, which lasts while the agent's later commands run.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        keeps_running: bool,
    },
    /// Running the repository's test command on one commit and, for comparison, on its base. In a monorepo, `command`
    /// holds the commands of `suites`, one on each line.
    Test {
        command: Text,
        commit: CommitId,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        suites: Vec<Suite>,
    },
    /// Running the repository's formatters on the files that the developer has changed.
    Format { formatters: Vec<Formatter>, tree: TreeId },
    /// Running a gate's command on one commit and, to tell old findings from new ones, on its base.
    Gate { gate: String, command: Text, commit: CommitId },
    /// Running the repository's `setup` commands, with network access, on one tree. `requested` says why that is needed
    /// on files that an agent or a pull request has changed; without it, the tree is trusted.
    /// The action also permits `build`, which runs without network access in each workspace that gets the result.
    Setup {
        commands: Vec<Text>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        build: Vec<Text>,
        tree: TreeId,
        requested: Option<Text>,
    },
    /// Going on with a commit whose tests fail as they do on the base, or that changes which tests run.
    WaiveTests { commit: CommitId },
    /// Pushing the run's branch, and opening its pull request if it has none. `paths` are all that the commit
    /// changes, both sides of a rename included. `confidential` says that the run's thread is confidential.
    Publish {
        branch: String,
        commit: CommitId,
        paths: Vec<String>,
        confidential: bool,
        #[serde(default)]
        push: Push,
    },
    /// Marking a pull request as ready for review, after the settings had it opened as a draft.
    MarkReady { pull: u64 },
    /// Signing the receipt of a commit that has passed the gates, and pushing it as a git note.
    Attest { commit: CommitId },
    /// Recording a proposed container image as the one that the repository's commands run in.
    AdoptImage { image: String },
    /// Running commands that the setup engineer has written on the base's tree, and again with `broken_file` broken.
    /// Its `setup` has network access, which `has_leave_for_the_network` says is settled: a person has granted it, or
    /// it is the repository's own `setup`.
    TryCommands { commands: ProjectCommands, tree: TreeId, broken_file: String, has_leave_for_the_network: bool },
    /// Recording such commands as the repository's, for as long as its settings name none.
    AdoptCommands { commands: ProjectCommands },
    /// Starting the repository's CI job that serves this run.
    StartJob { workflow: String },
    /// Performing the maintenance task for which a chore run was started.
    Chore { chore: Chore },
    /// Calling a tool of an MCP server. `allowed` says that the operator lets the tool be called without approval.
    Mcp { agent: Agent, server: String, tool: String, arguments: Text, allowed: bool },
    /// A step of a plan.
    Plan(PlanAction),
}

/// The circumstances of a push, which decide whether a person has to approve it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Push {
    /// None of the special cases below applies.
    #[default]
    Usual,
    /// A person approved the first push to this branch, on a card that said that more may follow.
    Granted,
    /// A person gave such an approval, but nobody asked for this round, and it changes files that no card has shown.
    BeyondTheGrant,
    /// Someone has said what may mean that the work should wait.
    AskedToWait,
    /// The push goes to a branch that belongs to a person.
    Theirs,
    /// A person's commits go to a branch of the bot's, along with its own.
    Copy,
    /// The work has not passed the gates, and is published as a draft.
    Unfinished,
}

impl Action {
    /// Whether the action cannot be undone. Once begun, such an action is finished and recorded even if the run stops.
    pub fn is_final(&self) -> bool {
        matches!(
            self,
            Self::Publish { .. }
                | Self::Chore { chore: Chore::Merge(_) | Chore::Instruct(_) }
                | Self::Plan(PlanAction::WriteIssue { .. })
        )
    }

    pub fn is_sandboxed(&self) -> bool {
        matches!(
            self,
            Self::Command { .. }
                | Self::Test { .. }
                | Self::Format { .. }
                | Self::Gate { .. }
                | Self::Setup { .. }
                | Self::TryCommands { .. }
        )
    }

    /// The test suites that the action runs.
    pub fn suites(&self) -> Vec<Suite> {
        match self {
            Self::Test { command, suites, .. } if suites.is_empty() => vec![Suite::whole(command)],
            Self::Test { suites, .. } => suites.clone(),
            Self::TryCommands { commands, .. } => vec![commands.suite()],
            _ => Vec::new(),
        }
    }

    /// All the shell commands that the action runs in a sandbox.
    pub fn commands(&self) -> Vec<Text> {
        match self {
            Self::Command { command, .. } | Self::Gate { command, .. } => vec![command.clone()],
            Self::Format { formatters, .. } => formatters.iter().map(|it| it.command.clone()).collect(),
            Self::Setup { commands, build, .. } => [commands.as_slice(), build].concat(),
            Self::TryCommands { commands, .. } => commands.all(),
            _ => self.suites().into_iter().map(|suite| suite.command).collect(),
        }
    }
}

/// How a shell command ended, what it printed, and how long it took.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandOutcome {
    pub exit: Exit,
    /// Standard output and error as they came, clipped to head and tail with a note of the cut.
    pub output: Text,
    pub millis: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    /// Death by signal N is 128 + N, as in a shell.
    Code(i32),
    TimedOut,
    OutOfMemory,
    OutOfDiskSpace,
    /// The command was killed for starting too many processes, or failed after it had been refused a new one.
    TooManyProcesses,
}

impl CommandOutcome {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}
