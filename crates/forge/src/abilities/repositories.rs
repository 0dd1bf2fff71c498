//! Finding repositories, and reaching their code.

use async_trait::async_trait;

use crate::{Listing, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_git::Remote;

#[async_trait]
pub trait Repositories {
    /// Lists the repositories that the bot can write to.
    async fn repositories(&self) -> Result<Vec<Listing>>;
    async fn repository(&self, repo: &RepoId) -> Result<Repository>;
    /// Gives the address for git, with credentials that are good now.
    async fn remote(&self, repo: &RepoId) -> Result<Remote>;
    /// The branch has to exist.
    async fn is_protected(&self, repo: &RepoId, branch: &str) -> Result<bool>;
    /// Refuses, naming the permission, if the bot could not push a change to these paths.
    async fn check_push(&self, repo: &RepoId, paths: &[String]) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// The full name, such as `owner/app`.
    pub name: String,
    /// Work starts from this: the default branch, or `HEAD` on the local forge.
    pub default_branch: String,
    /// The repository has no commit. This is false where the forge does not say.
    pub empty: bool,
    pub is_archived: bool,
}
