//! Issues on GitHub. The parts of a plan are sub-issues.

use async_trait::async_trait;
use axum::http::Method;
use serde_json::json;

use super::Github;
use super::wire::{GithubIssue, WithId};
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Issues for Github {
    async fn open_issue(&self, repo: &RepoId, issue: &NewIssue) -> Result<u64> {
        let call = self.api.in_repo(repo).call("open an issue", Method::POST, "issues");
        Ok(call.json(issue.as_json()).read::<GithubIssue>().await?.number)
    }

    async fn edit_issue(&self, repo: &RepoId, number: u64, issue: &NewIssue) -> Result<()> {
        let call =
            self.api.in_repo(repo).call(format!("edit issue/{number}"), Method::PATCH, &format!("issues/{number}"));
        call.json(issue.as_json()).done().await
    }

    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()> {
        let call =
            self.api.in_repo(repo).call(format!("close issue/{number}"), Method::PATCH, &format!("issues/{number}"));
        call.json(json!({ "state": "closed" })).done().await
    }

    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()> {
        let call =
            self.api.in_repo(repo).call(format!("reopen issue/{issue}"), Method::PATCH, &format!("issues/{issue}"));
        call.json(json!({ "state": "open" })).done().await
    }

    /// GitHub wants the part's id, not its number. It answers 422 if the part has a parent already, or the parent is
    /// full.
    async fn link_issue(&self, repo: &RepoId, parent: u64, part: u64) -> Result<()> {
        let purpose = format!("make issue/{part} a sub-issue of issue/{parent}");
        let WithId { id } = self.api.in_repo(repo).get(&purpose, &format!("issues/{part}")).read().await?;
        let call = self.api.in_repo(repo).call(purpose, Method::POST, &format!("issues/{parent}/sub_issues"));
        call.json(json!({ "sub_issue_id": id })).tolerate(&[422]).done().await
    }
}
