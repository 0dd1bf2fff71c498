//! A plan: what its agents deliver, what happens in it, and what it and its child runs tell each other.

mod artifacts;
pub mod diagrams;
mod filed;
pub mod roles;
pub mod validation;

use serde::{Deserialize, Serialize};

pub use self::artifacts::*;
pub use self::filed::{Artifact, ArtifactKind, Artifacts};
use super::chore::NewFile;
use super::environment::Resources;
use super::event::Agent;
use super::follow::Openness;
use super::ids::{ActionId, CommentId, CommitId, RunId, ThreadId};
use super::money::Micros;
use super::people::Role;
use super::run::{Person, RunStatus, UserComment};
use super::text::Text;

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
    /// The execution plan, the architecture and the environment as the board had them at that time.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum PlanEvent {
    #[serde(rename = "letter_received")]
    MessageReceived(PlannerMessage),
    /// The comments of the unread letters have been looked up, and these are gone.
    #[serde(rename = "letters_sorted")]
    MessagesChecked {
        withdrawn: Vec<CommentId>,
    },
    /// The unread letter at that place is one too many.
    #[serde(rename = "letter_refused")]
    MessageRefused {
        place: usize,
        #[serde(rename = "letter")]
        message: PlannerMessage,
    },
    /// It has been told of its letters, its handoff, and the artifacts that are new to it.
    Briefed {
        agent: Agent,
    },
    Said {
        agent: Agent,
        text: Text,
    },
    Asked {
        agent: Agent,
        question: Text,
    },
    Filed {
        agent: Agent,
        version: u32,
        artifact: Artifact,
    },
    Rested {
        agent: Agent,
    },

    HandoffOffered {
        from: Agent,
        to: Agent,
        note: Text,
    },
    HandoffAccepted {
        agent: Agent,
    },
    HandoffSuperseded {
        agent: Agent,
    },

    /// What the card showed has changed.
    CardWithdrawn,
    /// A card was denied with a reason, which this agent has to act on.
    SentBack {
        agent: Agent,
        by: String,
        reason: Text,
    },
    Confirmed,
    Promoted,
    /// `trunk` is the branch that gathers the work, in a repository on disk.
    Approved {
        trunk: Option<String>,
    },

    /// `digest` is of what a person sees of it, and `None` if it was left as a person had edited it.
    IssueWritten {
        item: String,
        number: u64,
        digest: Option<String>,
    },
    IssueToggled {
        item: String,
        open: bool,
    },
    /// With no text, it reads as the crew wrote it.
    IssueEdited {
        item: String,
        edit: Option<Edit>,
    },
    IssueHeld {
        item: String,
        held: bool,
    },
    StoriesRead,
    /// Its work is done, or it is no longer wanted.
    IssueRetired {
        item: String,
    },

    ChildStarted {
        job: String,
        run: RunId,
    },
    ChildChanged(Box<ChildStatus>),
    /// The children that have stopped are to go on, each when its turn comes.
    Requeued {
        by: String,
    },
    ChildResumed {
        job: String,
        by: String,
    },
    Integrated {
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

/// The test in which QA found a rule checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub rule: String,
    /// Both are `None` if there is no such test.
    pub path: Option<String>,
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
