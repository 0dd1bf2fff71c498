//! The commits of one epic. Each has passed the gates on top of those before it, and none is pushed before the epic is.

use serde::{Deserialize, Serialize};

use crate::gate::Evidence;
use crate::ids::{CommitId, RunId, TreeId};
use crate::policy::guards;
use crate::run::Base;
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    /// The commit of the target branch on which the stack lies.
    pub root: Base,
    /// Oldest first.
    pub commits: Vec<StackedCommit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackedCommit {
    pub job: String,
    /// The run that has made it, and whose checkpoints hold its objects.
    pub run: RunId,
    pub parent: CommitId,
    pub commit: CommitId,
    pub tree: TreeId,
    pub title: Text,
    pub summary: Text,
    pub paths: Vec<String>,
    /// It has only files that the plan's card showed.
    pub is_as_approved: bool,
    /// Its agents have read words from outside the team.
    pub has_outside_words: bool,
    /// Someone may want it to wait, so its epic takes a card, on autopilot too.
    pub was_asked_to_wait: bool,
    /// What its review and its proof found. The other gates run again on the whole epic.
    pub evidence: Vec<Evidence>,
    pub installation: Option<Installation>,
}

/// A `setup` that a person has allowed on files that are on no branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installation {
    pub commands: Vec<Text>,
    pub build: Vec<Text>,
    pub tree: TreeId,
}

impl Stack {
    /// What the next commit is made on.
    pub fn top(&self) -> Base {
        match self.commits.last() {
            Some(last) => Base { commit: last.commit.clone(), tree: last.tree.clone(), ..self.root.clone() },
            None => self.root.clone(),
        }
    }

    /// `setup` has the network, so later runs repeat it on these files, and never on what agents have written since.
    pub fn installation(&self) -> Option<&Installation> {
        self.commits.iter().rev().find_map(|commit| commit.installation.as_ref())
    }

    /// Whether a file that only a maintainer may publish is just as the plan's card showed it to one.
    pub fn has_had_approved(&self, path: &str) -> bool {
        let changes_it = |commit: &&StackedCommit| commit.paths.iter().any(|changed| changed == path);
        guards(path) && self.commits.iter().rfind(changes_it).is_some_and(|commit| commit.is_as_approved)
    }
}
