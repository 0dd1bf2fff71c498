//! A plan's backlog on Gitea. A part names its parent, whose timeline then links to it. Dependencies are not used:
//! they would keep a person from closing the parent.

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Gitea, wire};
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;

impl Gitea {
    async fn change_issue(&self, repo: &RepoId, verb: &str, number: u64, change: Value) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/{number}"));
        self.api.call(&format!("{verb} issue/{number}"), Method::PATCH, &path).json(change).done().await
    }
}

#[async_trait]
impl Issues for Gitea {
    async fn open_issue(&self, repo: &RepoId, issue: &NewIssue) -> Result<u64> {
        let path = self.locate(repo).await?.path("issues");
        Ok(self.api.post("open an issue", &path, issue.as_json()).read::<wire::Issue>().await?.number)
    }

    async fn edit_issue(&self, repo: &RepoId, number: u64, issue: &NewIssue) -> Result<()> {
        self.change_issue(repo, "edit", number, issue.as_json()).await
    }

    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()> {
        self.change_issue(repo, "close", number, json!({ "state": "closed" })).await
    }
}
