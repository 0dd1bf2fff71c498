//! Reporting the gates' checks on a commit, and reading those of the repository's own CI.

use async_trait::async_trait;

use crate::Result;
use forgecrew_domain::check::{CheckState, Level};
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::ids::{CommitId, RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;

#[async_trait]
pub trait Checks {
    /// Setting a check is safe to repeat.
    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()>;
    /// Lists the last check of each name on a commit, the bot's own included.
    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>>;
    /// Reads nothing if the check is not a job of the forge's own CI. A link to anywhere else is never followed.
    async fn read_log(&self, repo: &RepoId, commit: &CommitId, check: &CiCheck, into: &mut Excerpt) -> Result<()>;
}

/// A check that the bot reports.
#[derive(Clone, Debug)]
pub struct Check {
    /// The name that the forge shows, such as `crew/qa`.
    pub name: String,
    pub commit: CommitId,
    /// The thread of the run that reports the check.
    pub thread: ThreadId,
    /// The key tells this report from the same run's others.
    pub key: String,
    pub state: CheckState,
    /// The summary is one line of at most 140 bytes.
    pub summary: Outgoing,
    pub details: Outgoing,
    pub annotations: Vec<Annotation>,
    /// The address of a comment with the evidence, for a forge whose checks cannot hold that themselves.
    pub link: Option<String>,
}

impl Check {
    /// Gives the check as a commit status, in the form that GitHub and Gitea share. The caller names the state for a
    /// warning, since only Gitea has one.
    pub(crate) fn as_status(&self, warning: &str) -> serde_json::Value {
        let state = match self.state {
            CheckState::Running => "pending",
            CheckState::Passed => "success",
            CheckState::Warned => warning,
            CheckState::Failed => "failure",
        };
        let mut status =
            serde_json::json!({ "context": self.name, "state": state, "description": self.summary.as_str() });
        if let Some(link) = &self.link {
            status["target_url"] = link.as_str().into();
        }
        status
    }
}

#[derive(Clone, Debug)]
pub struct Annotation {
    pub path: String,
    pub line: u64,
    pub level: Level,
    pub message: Outgoing,
}

/// A check as the forge lists it, whoever reported it.
#[derive(Clone, Debug)]
pub struct CiCheck {
    /// A job has the same name on a branch and on a pull request.
    pub name: String,
    pub state: CiState,
    pub summary: String,
    /// What the forge needs to find the job's log.
    pub log: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CiState {
    Running,
    /// The check has passed, or need not pass.
    Passed,
    Failed,
    Cancelled,
}

impl CiState {
    /// Reads the state of a commit status or the conclusion of a check run, in any forge's words.
    pub(crate) fn named(word: &str) -> Self {
        match word {
            "success" | "neutral" | "skipped" | "warning" | "manual" => Self::Passed,
            "failure" | "failed" | "error" | "timed_out" | "startup_failure" => Self::Failed,
            "cancelled" | "canceled" | "stale" | "action_required" => Self::Cancelled,
            _ => Self::Running,
        }
    }
}
