//! Issues on Gitea.

use async_trait::async_trait;
use axum::http::Method;
use serde_json::{Value, json};

use super::Gitea;
use super::wire::GiteaIssue;
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Issues for Gitea {
    async fn open_issue(&self, repo: &RepoId, issue: &NewIssue) -> Result<u64> {
        let path = self.locate(repo).await?.path("issues");
        Ok(self.api.call("open an issue", Method::POST, &path).json(issue.as_json()).read::<GiteaIssue>().await?.number)
    }

    async fn edit_issue(&self, repo: &RepoId, number: u64, issue: &NewIssue) -> Result<()> {
        self.change_issue(repo, "edit", number, issue.as_json()).await
    }

    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()> {
        self.change_issue(repo, "close", number, json!({ "state": "closed" })).await
    }

    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()> {
        self.change_issue(repo, "reopen", issue, json!({ "state": "open" })).await
    }

    /// A part names its parent in its text, and the parent's timeline then links to it. Gitea's dependencies are not
    /// used, since they would keep a person from closing the parent.
    async fn link_issue(&self, _: &RepoId, _parent: u64, _part: u64) -> Result<()> {
        Ok(())
    }
}

impl Gitea {
    async fn change_issue(&self, repo: &RepoId, verb: &str, number: u64, change: Value) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/{number}"));
        self.api.call(format!("{verb} issue/{number}"), Method::PATCH, &path).json(change).done().await
    }
}
