//! Chores: maintenance tasks, such as merging a pull request, that need no model.

use serde::{Deserialize, Serialize};

use crate::branches::{BranchPolicy, MergeMethod};
use crate::environment::Mode;
use crate::ids::{CommitId, Moment, RunId};
use crate::learning::Proposal;
use crate::text::Text;

/// The one task that a chore run performs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "snake_case")]
pub enum Chore {
    StartEnvironment,
    StopEnvironment,
    DiscardEnvironment,
    /// Changes where the repository's commands run.
    Convert {
        mode: Mode,
    },
    Merge(Merge),
    /// Opens a pull request from one permanent branch into each of some others.
    Propose {
        source: String,
        targets: Vec<String>,
        is_promotion: bool,
    },
    /// Sets a repository up for forgecrew, as `/crew init` does.
    Adopt(Adoption),
    /// Opens a pull request that adds to an agent's instructions.
    Instruct(Box<Proposal>),
}

impl Chore {
    pub fn is_about_the_environment(&self) -> bool {
        !matches!(self, Self::Merge(_) | Self::Propose { .. } | Self::Adopt(_) | Self::Instruct(_))
    }
}

/// A request to merge one commit of a pull request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merge {
    pub pull: u64,
    pub commit: CommitId,
    pub target: String,
    /// The target branch is protected.
    pub is_protected: bool,
    /// How to merge. `None` uses the repository's default method.
    pub method: Option<MergeMethod>,
    /// What stands against the merge. The approval card lists these, and a maintainer who approves overrules them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "hindrances")]
    pub blockers: Vec<MergeBlocker>,
    /// Checks that have not ended are waited for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub when_green: bool,
    /// What had been said when it was asked for. What people say after that may call it off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub said_before: Option<SaidBeforeAMerge>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SaidBeforeAMerge {
    /// When the comment was written that asks for the merge.
    pub at: Moment,
    /// How often people had asked for changes.
    pub requests: usize,
    /// The guide's runs that had ended.
    pub messages_read: Vec<RunId>,
}

/// What keeps a pull request that has passed the gates from being merged, unless a maintainer overrules it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MergeBlocker {
    FailingCheck {
        name: Text,
    },
    PendingCheck {
        name: Text,
    },
    ChangesRequested {
        by: String,
        /// The id of the review, so that a later request for changes is not overruled along with this one.
        review: String,
    },
    ReviewNotRun,
    /// The pull request has the label `crew:hold`.
    Held,
    /// The issue behind the pull request has the label `crew:hold`.
    IssueHeld {
        issue: u64,
    },
    /// The pull request is part of a stack: the forge would merge `pulls` too, and all of them into the branch `into`.
    Stacked {
        pulls: Vec<u64>,
        into: String,
    },
}

impl Merge {
    /// The branch in which the commit ends up. For a stack of pull requests, that is not the direct target.
    pub fn destination(&self) -> &str {
        let stack_destination = self.blockers.iter().find_map(|blocker| match blocker {
            MergeBlocker::Stacked { into, .. } => Some(into),
            _ => None,
        });
        stack_destination.unwrap_or(&self.target)
    }
}

/// The changes that `init` would make to a repository, in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adoption {
    pub policy: BranchPolicy,
    pub default_branch: String,
    pub steps: Vec<AdoptionStep>,
}

/// One thing that `init` creates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum AdoptionStep {
    Repository {
        name: String,
    },
    /// A commit with no files, since a pull request needs a branch to go into.
    FirstCommit,
    Labels {
        names: Vec<String>,
    },
    Branch {
        name: String,
    },
    Protection {
        branch: String,
    },
    Files {
        branch: String,
        files: Vec<NewFile>,
    },
}

// A file that the crew adds to a repository. A doc comment would reach the dev lead, in its tool's schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct NewFile {
    pub path: String,
    pub text: Text,
}
