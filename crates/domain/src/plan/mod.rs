//! A plan: what its agents deliver, and what it and its child runs tell each other.

mod acceptance;
mod artifacts;
mod coverage;
pub mod diagrams;
mod filed;
mod product;
mod stack;
pub mod validation;

use serde::{Deserialize, Serialize};

pub use self::acceptance::{Criterion, CriterionState, Surface, Walk, WalkResult, WalkedCriterion, is_a_screenshot};
pub use self::artifacts::*;
pub use self::coverage::Coverage;
pub use self::filed::{Artifact, ArtifactKind, Artifacts};
pub use self::product::{Product, ReplacedRule, ThreatsToAStory};
pub use self::stack::{Installation, Stack, StackedCommit};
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
/// Each of these is followed by a number. The job that publishes a stack:
pub const EPIC: &str = "epic-";
/// One walk through an epic's acceptance criteria.
pub const ACCEPTANCE: &str = "acceptance-";
/// The task that a failed criterion becomes.
pub const REPAIR: &str = "F";

/// An epic is walked at most this often. What fails the last time is shown as failing.
pub const MOST_WALKS: usize = 3;

pub const DOCUMENTS_FOLDER: &str = "docs/plans";
pub const SCREENSHOTS_FOLDER: &str = "docs/plans/screenshots/";

/// What a plan needs to know of the repository's settings and the operator's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanRules {
    pub promotes_by_itself: bool,
    /// Otherwise each task has a pull request of its own.
    pub delivers_by_epic: bool,
    pub most: Resources,
    pub max_budget: Option<Micros>,
    /// The repository's `budget_usd`.
    pub usual_budget: Option<Micros>,
    /// Commands run in a container, so the elected image can be set without breaking them.
    pub has_containers: bool,
    /// There is an embedding model, with which near duplicates are found.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub compares_by_meaning: bool,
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
    /// The architect has asked for the network, and that was approved with the execution plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_egress: bool,
    /// What appsec starts from.
    pub artifacts: Vec<Artifact>,
    /// Set where the plan is delivered by epic: the commits that the work is to lie on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
    /// Those that the acceptance tester is to walk, or that an epic's pull request is to show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Criterion>,
    /// Set for the job that publishes a stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub epic: Option<EpicAccount>,
}

/// What an epic's pull request says besides its commits and criteria.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EpicAccount {
    pub rules: Vec<Rule>,
    /// The plan's tests of its rules so far. They have to pass again on the epic's commit.
    pub tests: Vec<Coverage>,
    /// The ids of those rules of whose stories a criterion has failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contradicted: Vec<String>,
    pub how_to_run: Text,
}

impl Assignment {
    pub fn is_an_acceptance(&self) -> bool {
        self.job.starts_with(ACCEPTANCE)
    }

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
    /// The commit that has passed the gates, and waits to be stacked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub handed_in: Option<StackedCommit>,
    /// What people wrote to it when its work was done already.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub late_comments: Vec<UserComment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub walk: Option<Walk>,
    /// The agent whose turn it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_work: Option<Agent>,
}
