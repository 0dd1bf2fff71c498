//! What the crew needs to see a pull request through, and to look after a repository.

use async_trait::async_trait;

use super::{Comment, Listing, Pull, Result};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{CommitId, RepoId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::run::Person;

#[async_trait]
pub trait Pulls {
    /// Outdated and resolved ones included.
    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>>;
    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()>;
    /// The last of each name, the bot's own included.
    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>>;
    /// Reads nothing if the check is not a job of the forge's own CI. A link to anywhere else is never followed.
    async fn read_log(&self, repo: &RepoId, commit: &CommitId, check: &CiCheck, into: &mut Excerpt) -> Result<()>;
    /// Idempotent.
    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()>;
    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()>;
    /// Anyone's open one, from a branch of this repository.
    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>>;
    /// False if the branch's own rules keep this person from merging, whatever their role allows.
    async fn may_merge(&self, repo: &RepoId, branch: &str, who: &Person) -> Result<bool>;
    /// `None` unless merging this pull request would merge others too, which only GitHub does.
    async fn stack_below(&self, _: &RepoId, _pull: u64) -> Result<Option<Stack>> {
        Ok(None)
    }
    /// Only that commit, and within the forge's rules. `Refused` says why not.
    async fn merge(&self, repo: &RepoId, merge: &Merge) -> Result<Merging>;
}

#[async_trait]
pub trait Upkeep {
    /// For a branch that exists.
    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool>;
    /// Lets a branch that has no protection change only by pull request.
    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()>;
    /// Those of ours that the repository lacks, each with its description.
    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>>;
    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()>;
    /// A private and empty one, by a name such as `owner/app`.
    async fn create_repository(&self, name: &str) -> Result<Listing>;
    /// The id of the repository with this name, and who can read that part of it. `None` if the bot cannot see it.
    async fn readers(&self, _name: &str, _: Reading) -> Result<Option<(RepoId, Readers)>> {
        Ok(None)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// In doubt, someone counts as a reader.
    Threads,
    /// In doubt, someone does not.
    Code,
}

#[derive(Clone, Debug)]
pub struct Stack {
    /// The open ones, the nearest first.
    pub pulls: Vec<u64>,
    /// The branch at its bottom.
    pub into: String,
}

#[derive(Clone, Debug)]
pub struct LineThread {
    pub anchor: Anchor,
    /// False where the forge does not say.
    pub is_resolved: bool,
    /// Oldest first.
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug)]
pub struct CiCheck {
    /// The same for one job on a branch and on a pull request.
    pub name: String,
    pub state: CiState,
    pub summary: String,
    /// What the forge needs to find its log.
    pub log: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CiState {
    Running,
    /// Or it need not pass.
    Passed,
    Failed,
    Cancelled,
}

impl CiState {
    /// Of a commit status or a check run's conclusion, in any forge's words.
    pub(crate) fn named(word: &str) -> Self {
        match word {
            "success" | "neutral" | "skipped" | "warning" | "manual" => Self::Passed,
            "failure" | "failed" | "error" | "timed_out" | "startup_failure" => Self::Failed,
            "cancelled" | "canceled" | "stale" | "action_required" => Self::Cancelled,
            _ => Self::Running,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merging {
    Done,
    Queued,
}
