//! Finding, opening and merging pull requests.

use async_trait::async_trait;

use crate::Result;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[async_trait]
pub trait PullRequests {
    /// Finds the bot's own pull request from this branch, open or not.
    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>>;
    /// Finds anyone's open pull request between two branches of this repository.
    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>>;
    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull>;
    /// Marks a draft as ready for review. It is safe to repeat.
    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()>;
    /// Gives `None` unless merging this pull request would merge others too, which only GitHub does.
    async fn stack_below(&self, repo: &RepoId, pull: u64) -> Result<Option<Stack>>;
    /// Merges only the named commit, and only within the forge's rules. `Refused` says what is in the way.
    async fn merge(&self, repo: &RepoId, merge: &Merge, squash: Option<&SquashMessage>) -> Result<Merging>;
}

/// The message of the one commit, if the merge turns out to be a squash. Without it, the forge writes its own.
#[derive(Clone, Debug)]
pub struct SquashMessage {
    pub title: Outgoing,
    pub body: Outgoing,
}

#[derive(Clone, Debug)]
pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: Outgoing,
    pub body: Outgoing,
    pub draft: bool,
    /// The source branch is permanent, so a merge must not delete it.
    pub keeps_branch: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    /// There is no address on the local forge, where the branch is the result.
    pub url: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Stack {
    /// The open pull requests below the one asked about, the nearest first.
    pub pulls: Vec<u64>,
    /// The branch that the lowest pull request goes into.
    pub into: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merging {
    Done,
    Queued,
}
