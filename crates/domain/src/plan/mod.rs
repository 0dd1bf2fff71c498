//! A plan: what its agents deliver, and what it and its child runs tell each other.

mod artifacts;
pub mod diagrams;
mod filed;
pub mod validation;

use serde::{Deserialize, Serialize};

pub use self::artifacts::*;
pub use self::filed::{Artifact, ArtifactKind, Artifacts};
use super::chore::NewFile;
use super::environment::Resources;
use super::follow::Openness;
use super::ids::{ActionId, CommentId, CommitId, RunId, ThreadId};
use super::money::Micros;
use super::people::Role;
use super::run::{Person, RunStatus, UserComment};
use super::text::Text;
use crate::roles::Agent;

/// More developers at once than this is pointed out to the maintainer who approves it.
pub const USUAL_PARALLELISM: u32 = 2;
/// The most messages that wait for one agent's next turn.
pub const MOST_UNREAD_MESSAGES: usize = 10;

/// The jobs that are not tasks. The documents, with the scaffold if there is one:
pub const FOUNDATION: &str = "foundation";
pub const INFRASTRUCTURE: &str = "infrastructure";
/// The documents again, if they have changed by the end.
pub const DOCUMENTS: &str = "documents";
/// Followed by the version of the architecture that appsec studies.
pub const THREATS: &str = "threats-";

/// What a plan needs to know of the repository's settings and the operator's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanRules {
    pub promotes_by_itself: bool,
    pub most: Resources,
    pub max_budget: Option<Micros>,
    /// The repository's `budget_usd`.
    pub usual_budget: Option<Micros>,
    /// Commands run in a container, so the elected image can be set without breaking them.
    pub has_containers: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum PlanAction {
    /// That version of the brief.
    Confirm {
        version: u32,
    },
    /// The complete stories of that version of the backlog.
    Promote {
        version: u32,
        by_itself: bool,
    },
    /// The execution plan, the architecture and the environment as they stood at that time.
    Execute {
        at: u32,
    },
    /// Opens the issue of a story or a job, or brings it up to date.
    WriteIssue {
        item: String,
    },
    Start {
        job: String,
    },
    /// Merges a job's branch into the plan's own, in a repository on disk.
    Integrate {
        job: String,
    },
}

/// A person's message to one agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannerMessage {
    pub agent: Agent,
    #[serde(rename = "remark")]
    pub user_comment: UserComment,
    /// Deleting this withdraws it.
    pub comment: Option<CommentId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub title: Text,
    pub body: Text,
}

/// A question, and what a person answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanDecision {
    pub agent: Agent,
    pub question: Text,
    pub answer: Text,
    pub by: String,
}

// The test in which QA found a rule checked. A reviewer writes this, and reads the doc comments.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Coverage {
    /// Its id
    pub rule: String,
    /// The file of a test that checks it. Leave out if none does
    pub path: Option<String>,
    /// That test's name, as the file has it
    pub test: Option<String>,
}

/// What a plan gives a child run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub plan: RunId,
    pub parent: ThreadId,
    pub job: String,
    /// Who approved the execution plan, whose card said that `files` would be published.
    pub approver: Option<Person>,
    pub budget: Option<Micros>,
    /// What the repository's settings said when that was approved.
    pub usual_budget: Option<Micros>,
    pub trunk: Option<String>,
    /// Its story, rules, decisions and contracts, for its author and for QA.
    pub briefing: Text,
    pub rules: Vec<Rule>,
    /// They go through the gates as they are. A developer comes in only if they are sent back.
    pub files: Vec<NewFile>,
    pub tooling: Option<Tooling>,
    /// What appsec starts from.
    pub artifacts: Vec<Artifact>,
}

impl Assignment {
    pub fn scaffolds(&self) -> bool {
        self.job == FOUNDATION && self.tooling.is_some()
    }
}

/// The settings that a plan gives a repository which has no tests yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tooling {
    pub test: Text,
    pub setup: Vec<Text>,
    pub image: Option<String>,
    pub resources: Option<Resources>,
    pub has_containers: bool,
}

/// How a child run stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildStatus {
    pub run: RunId,
    pub status: RunStatus,
    pub cost: Micros,
    pub pull: Option<u64>,
    pub branch: Option<String>,
    pub commit: Option<CommitId>,
    /// Of its pull request or, before it has one, of its issue.
    pub openness: Openness,
    pub card: Option<(ActionId, Role)>,
    pub questions: Vec<Text>,
    /// Why it has stopped, in one line.
    pub reason: Option<Text>,
    /// By a limit that the other tasks are under too.
    #[serde(default)]
    pub is_paused: bool,
    pub coverage: Vec<Coverage>,
    pub decisions: Vec<PlanDecision>,
    pub threats: Option<Threats>,
}
