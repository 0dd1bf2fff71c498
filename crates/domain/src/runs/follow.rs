//! What happens to a pull request after it is opened, and the rounds of work that answer it.

use serde::{Deserialize, Serialize};

use crate::ids::{CommentId, CommitId, ThreadId, TreeId};
use crate::run::{Head, UserComment};
use crate::text::Text;

/// A reason to take a pull request up again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "snake_case")]
pub enum FollowUpReason {
    /// With `/crew fix`, or else with a review: one that asks for changes, or comments on lines.
    Asked {
        by: String,
        text: Text,
        by_review: bool,
    },
    Checks {
        names: Vec<Text>,
    },
    Conflict,
    /// The target has moved on and is to be merged in: someone has asked for that, or the forge merges no branch that is behind.
    Behind {
        by: Option<String>,
    },
    /// Someone pushed while the crew was at work.
    Overtaken,
    /// A draft's checks have passed.
    Ready,
}

impl FollowUpReason {
    pub fn asker(&self) -> Option<&str> {
        if let Self::Asked { by, .. } = self { Some(by) } else { None }
    }

    /// It has no words of its own, and stands for what was written on lines or in comments.
    pub fn only_points_to_comments(&self) -> bool {
        matches!(self, Self::Asked { text, by_review: true, .. } if text.is_empty())
    }
}

/// The key of the developer's reply to a comment on a line.
pub fn key_of_the_reply_to(comment: &CommentId) -> String {
    format!("answer:{comment}")
}

/// One more commit's worth of work on a pull request, as it was found when that began.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    #[serde(rename = "wishes")]
    pub reasons: Vec<FollowUpReason>,
    pub pull: u64,
    /// Its `branch` is `None` where the bot may not push there, and so opens a pull request of its own.
    pub head: Head,
    /// A person opened it.
    pub is_theirs: bool,
    /// Someone else has pushed since the crew last worked on it.
    pub has_moved: bool,
    /// A person has stopped the round before it, whose unfinished changes are in its files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_a_stop: bool,
    /// The target branch's commit, if that is being merged in.
    pub merging: Option<CommitId>,
    /// The head's files or, with `merging`, what git makes of the merge.
    pub start: TreeId,
    pub conflicts: Vec<String>,
    pub discussions: Vec<Discussion>,
    pub failures: Vec<FailedCheck>,
}

impl Round {
    pub fn was_asked_for(&self) -> bool {
        self.reasons.iter().any(|reason| reason.asker().is_some())
    }

    /// Whether merging the target in is all there is to do, and git has done that by itself.
    pub fn is_only_an_update(&self) -> bool {
        let is_behind = |reason: &FollowUpReason| matches!(reason, FollowUpReason::Behind { .. });
        self.merging.is_some() && self.conflicts.is_empty() && self.reasons.iter().all(is_behind)
    }
}

/// Work that has been carried onto its target as that is now, as it could not be published on its old base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CarriedWork {
    pub cause: TargetChange,
    /// The new base with the run's own change.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
    /// The old commit is on the run's branch already, so the new one needs another.
    pub leaves_a_branch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetChange {
    /// The base is no longer part of the target.
    Rewritten,
    /// GitHub refuses a new branch whose workflows no other branch has, from a token that may not write workflows.
    Workflows,
    /// Another commit of the epic has been stacked first.
    StackGrew,
}

/// Where a thread of comments on a line is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The forge's own name for that thread.
    pub id: String,
    pub path: String,
    /// `None` for a whole file, or a line that has changed since.
    pub line: Option<u64>,
    /// The line is one that the change removes.
    pub is_old: bool,
}

/// Comments on a line that wait for a reply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discussion {
    pub anchor: Anchor,
    /// The line and those around it, numbered.
    pub code: Text,
    pub comments: Vec<UserComment>,
    /// The newest comment that waits for a reply, or else the newest.
    pub last: CommentId,
    /// All comments that wait for a reply. One reply answers them together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<CommentId>,
}

// The developer's answer to a round's discussion of that number, counted from 1. A doc comment would reach the model.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct DiscussionReply {
    pub thread: usize,
    pub text: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCheck {
    pub name: Text,
    pub summary: Text,
    /// The part that shows the failure. Empty if the forge has no log.
    pub log: Text,
    /// Why its log could not be read.
    pub trouble: Option<Text>,
}

// Why an issue needs no change now. A doc comment would reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    NotABug,
    AlreadyFixed,
    NeedsMoreFromTheReporter,
}

/// How one of the crew's pull requests stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequestStatus {
    pub head: CommitId,
    pub conflicts: bool,
    pub checks: Checks,
    pub draft: bool,
    /// Someone who did not ask for the work, and approves the head. Looked for only if the settings want one.
    pub approver: Option<String>,
    /// The repository's automatic work is paused.
    pub paused: bool,
    /// The head holds a commit that its target has had, and has dropped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_a_dropped_commit: bool,
    /// It is behind its target, and the forge does not merge it so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_an_update: bool,
}

/// The repository's own, taken together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Checks {
    /// There are none, or some have not given a verdict.
    Open,
    Passed,
    /// `inherited` fail on the target branch too.
    Failed {
        own: Vec<Text>,
        inherited: Vec<Text>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadState {
    pub thread: ThreadId,
    pub state: Openness,
    /// It has the label `crew:hold`.
    pub held: bool,
}

impl ThreadState {
    pub fn usual(thread: ThreadId) -> Self {
        Self { thread, state: Openness::Open, held: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Openness {
    Open,
    Closed,
    Merged,
}

/// A repository's `[pulls]`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PullRules {
    /// Failing checks and conflicts are mended with nobody asking.
    pub mend: bool,
    pub draft_until_checks_pass: bool,
    pub independent_approval: bool,
    /// Under `gitflow`, each merge into `dev` opens the promotion.
    pub promote_on_merge: bool,
}

impl Default for PullRules {
    fn default() -> Self {
        Self { mend: true, draft_until_checks_pass: false, independent_approval: false, promote_on_merge: false }
    }
}
