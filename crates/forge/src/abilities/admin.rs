//! Setting repositories up and checking the set-up, as `forgecrew connect`, `init` and `doctor` do.

use async_trait::async_trait;

use crate::{Listing, Result};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::ids::RepoId;

#[async_trait]
pub trait Admin: Sync {
    /// Checks the connection and the token's rights.
    async fn diagnose(&self) -> Vec<Diagnosis>;
    /// Checks the token's rights on the repository of that name, then adds what it lacks of our labels and of a webhook
    /// to that address.
    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected>;
    /// Creates a private and empty repository, by a name such as `owner/app`.
    async fn create_repository(&self, name: &str) -> Result<Listing>;
    /// Lets a branch that has no protection change only by pull request.
    async fn protect(&self, repo: &RepoId, branch: &str) -> Result<()>;
    /// Lists the crew's labels that the repository lacks, each with its description.
    async fn missing_labels(&self, repo: &RepoId) -> Result<Vec<(&'static str, &'static str)>>;
    async fn create_label(&self, repo: &RepoId, name: &str, description: &str) -> Result<()>;
}

#[derive(Debug)]
pub struct Connected {
    pub repo: Listing,
    /// True if the webhook was added, false if it was brought up to date, and `None` if none was set.
    pub new_webhook: Option<bool>,
    pub new_labels: Vec<&'static str>,
}

/// Adds the crew's labels that a repository lacks, and gives their names.
pub(crate) async fn add_missing_labels(admin: &dyn Admin, repo: &RepoId) -> Result<Vec<&'static str>> {
    let missing = admin.missing_labels(repo).await?;
    for (name, description) in &missing {
        admin.create_label(repo, name, description).await?;
    }
    Ok(missing.into_iter().map(|(name, _)| name).collect())
}
