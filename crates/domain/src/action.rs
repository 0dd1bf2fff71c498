//! Actions: what a run wants done that has an effect, and what came of a command.

use serde::{Deserialize, Serialize};

use super::chore::Chore;
use super::event::Agent;
use super::ids::{CommitId, TreeId};
use super::plan::PlanAction;
use super::projects::{Formatter, Suite};
use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    /// A shell command that an agent wrote.
    Command {
        command: Text,
        /// What the agent gives it, if that is less than the limit.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seconds: Option<u64>,
    },
    /// The repository's test command, on one commit and, to compare it with, on its base. In a monorepo it is those of
    /// `suites`, a line each.
    Test {
        command: Text,
        commit: CommitId,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        suites: Vec<Suite>,
    },
    /// The repository's formatters, on the files that the developer has changed.
    Format { formatters: Vec<Formatter>, tree: TreeId },
    /// A gate's command, on one commit and, to tell old findings from new, on its base.
    Gate { gate: String, command: Text, commit: CommitId },
    /// The repository's `setup` commands, with network, on one tree. `requested` says why it is
    /// wanted on files that an agent or a pull request has changed; without it, the tree is trusted.
    /// It also permits `build`, which runs with no network in each workspace that gets the result.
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
    /// changes, both sides of a rename included. `confidential` is said of the thread.
    Publish {
        branch: String,
        commit: CommitId,
        paths: Vec<String>,
        confidential: bool,
        #[serde(default)]
        push: Push,
    },
    /// Ending the draft that the settings made of a pull request.
    MarkReady { pull: u64 },
    /// Signing the receipt of a commit that has passed the gates, and pushing it as a git note.
    Attest { commit: CommitId },
    /// Making a proposed image the repository's.
    AdoptImage { image: String },
    /// Starting the repository's CI job that serves this run.
    StartJob { workflow: String },
    /// What a chore is for.
    Chore { chore: Chore },
    /// A call to an MCP server. `allowed` is the operator's word on that tool.
    Mcp { agent: Agent, server: String, tool: String, arguments: Text, allowed: bool },
    /// A step of a plan.
    Plan(PlanAction),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Push {
    #[default]
    Usual,
    /// A person approved the first push to this branch, on a card that said that more may follow.
    Granted,
    /// There is such a grant, but no person asked for this round, and it leaves the files that were approved.
    BeyondTheGrant,
    /// To a person's branch.
    Theirs,
    /// A person's commits go to a branch of the bot's, along with its own.
    Copy,
    /// It has not passed the gates, and becomes a draft.
    Unfinished,
}

impl Action {
    /// It cannot be called back, so once begun it is finished and recorded.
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
            Self::Command { .. } | Self::Test { .. } | Self::Format { .. } | Self::Gate { .. } | Self::Setup { .. }
        )
    }

    /// Those that a test runs.
    pub fn suites(&self) -> Vec<Suite> {
        match self {
            Self::Test { command, suites, .. } if suites.is_empty() => vec![Suite::whole(command)],
            Self::Test { suites, .. } => suites.clone(),
            _ => Vec::new(),
        }
    }

    /// All that it runs in a sandbox.
    pub fn commands(&self) -> Vec<Text> {
        match self {
            Self::Command { command, .. } | Self::Gate { command, .. } => vec![command.clone()],
            Self::Format { formatters, .. } => formatters.iter().map(|it| it.command.clone()).collect(),
            Self::Setup { commands, build, .. } => [commands.as_slice(), build].concat(),
            _ => self.suites().into_iter().map(|suite| suite.command).collect(),
        }
    }
}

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
    /// It was killed for that, or failed after it had been refused a new process.
    TooManyProcesses,
}

impl CommandOutcome {
    pub fn succeeded(&self) -> bool {
        self.exit == Exit::Code(0)
    }
}
