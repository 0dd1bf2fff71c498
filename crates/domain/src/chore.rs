//! Upkeep that calls no model.

use serde::{Deserialize, Serialize};

use super::branches::{BranchPolicy, MergeMethod};
use super::environment::Mode;
use super::ids::CommitId;
use super::learning::Proposal;
use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "snake_case")]
pub enum Chore {
    StartEnvironment,
    StopEnvironment,
    DiscardEnvironment,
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
    Adopt(Adoption),
    /// Opens a pull request that adds to an agent's instructions.
    Instruct(Box<Proposal>),
}

impl Chore {
    pub fn is_about_the_environment(&self) -> bool {
        !matches!(self, Self::Merge(_) | Self::Propose { .. } | Self::Adopt(_) | Self::Instruct(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merge {
    pub pull: u64,
    pub commit: CommitId,
    pub target: String,
    pub is_protected: bool,
    /// `None` is the repository's own.
    pub method: Option<MergeMethod>,
    /// What its card lists, and what a maintainer goes past by approving it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "hindrances")]
    pub blockers: Vec<MergeBlocker>,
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
        /// So that a later request is not overruled with this one.
        review: String,
    },
    ReviewNotRun,
    Held,
    IssueHeld {
        issue: u64,
    },
    /// The forge would merge these open pull requests too, and all of them into that branch.
    Stacked {
        pulls: Vec<u64>,
        into: String,
    },
}

impl Merge {
    /// The branch in which it ends up.
    pub fn destination(&self) -> &str {
        let of_a_stack = self.blockers.iter().find_map(|blocker| match blocker {
            MergeBlocker::Stacked { into, .. } => Some(into),
            _ => None,
        });
        of_a_stack.unwrap_or(&self.target)
    }
}

/// What `init` would change, in order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adoption {
    pub policy: BranchPolicy,
    pub default_branch: String,
    pub steps: Vec<AdoptionStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum AdoptionStep {
    Repository {
        name: String,
    },
    /// One with no files, since a pull request needs a branch to go into.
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewFile {
    pub path: String,
    pub text: Text,
}
