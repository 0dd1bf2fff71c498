//! Having the forge sign a commit with its own key.

use async_trait::async_trait;

use crate::Result;
use forgecrew_domain::ids::RepoId;
use forgecrew_git::Commit;

#[async_trait]
pub trait Signer: Sync {
    /// Makes a signed commit with the tree, the parents and the message of one that is at `reference`, and moves that
    /// reference to it.
    async fn sign(&self, repo: &RepoId, reference: &str, commit: &Commit) -> Result<()>;
    /// Deletes a reference. It is safe to repeat.
    async fn delete(&self, repo: &RepoId, reference: &str) -> Result<()>;
}
