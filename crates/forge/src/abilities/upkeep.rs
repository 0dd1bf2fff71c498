//! Looking after a pull request that the bot has opened.

use async_trait::async_trait;

use crate::Result;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

/// Each of these is safe to repeat.
#[async_trait]
pub trait PullUpkeep {
    async fn edit_description(&self, repo: &RepoId, pull: u64, body: &Outgoing) -> Result<()>;
    /// Adds a reviewer, and keeps those that there are.
    async fn request_review(&self, repo: &RepoId, pull: u64, login: &str) -> Result<()>;
    /// Says whether the forge refuses to merge a pull request that is behind `target`. Only ask this of one that is.
    async fn needs_an_update(&self, repo: &RepoId, pull: u64, target: &str) -> Result<bool>;
    /// Keeps a branch that an open pull request goes into, since deleting that may close the pull request.
    async fn delete_branch(&self, repo: &RepoId, branch: &str) -> Result<()>;
}
