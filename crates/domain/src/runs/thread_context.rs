//! What every agent on a thread is told besides its task.

use serde::{Deserialize, Serialize};

use crate::follow::{Discussion, FailedCheck, Openness};
use crate::gate::Finding;
use crate::ids::CommitId;
use crate::run::{RunKind, RunStatus, UserComment};
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadContext {
    /// The path of the repository's guide for contributors.
    pub contributing: Option<String>,
    /// For the guide: whether the thread is closed or merged.
    pub state: Option<Openness>,
    /// The issues that the pull request closes.
    pub issues: Vec<ClosedIssue>,
    /// The change under discussion, for an agent that has no checkout of it to compare.
    pub diff: Text,
    /// What the gates last found on the pull request.
    pub findings: Vec<EarlierFinding>,
    /// The summaries of the committers' reviews.
    pub reviews: Vec<UserComment>,
    /// The unresolved threads on lines, with what committers and the crew have written there.
    pub discussions: Vec<Discussion>,
    pub failures: Vec<FailedCheck>,
    /// What the crew has been asked in this thread, and has answered.
    pub answers: Vec<EarlierAnswer>,
    /// The thread's newest fix or plan, for an agent of another run.
    pub work: Option<WorkInTheThread>,
    /// Someone has asked for the pull request to be merged, and that has not happened yet.
    pub merge: Option<WaitingMerge>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClosedIssue {
    pub number: u64,
    pub author: String,
    pub title: Text,
    pub body: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierFinding {
    pub gate: String,
    /// The commit on which it was found.
    pub commit: CommitId,
    pub finding: Finding,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierAnswer {
    pub question: UserComment,
    pub answer: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkInTheThread {
    pub kind: RunKind,
    pub status: RunStatus,
    /// The id of the card that waits.
    pub card: Option<String>,
    #[serde(default)]
    pub is_held: bool,
    /// Its pull request, while that is open.
    pub pull: Option<u64>,
    /// Why it has stopped, or else what its developer says of the work.
    pub account: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaitingMerge {
    /// The id of its card, if it waits for one.
    pub card: Option<String>,
}

impl ThreadContext {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
