//! A plan's backlog on GitHub, as sub-issues.

use async_trait::async_trait;
use axum::http::Method;
use serde_json::json;

use super::{Github, wire};
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Issues for Github {
    async fn open_issue(&self, repo: &RepoId, issue: &NewIssue) -> Result<u64> {
        let call = self.api.write(repo, Method::POST, "issues", "open an issue");
        Ok(call.json(issue.as_json()).read::<wire::Issue>().await?.number)
    }

    async fn edit_issue(&self, repo: &RepoId, number: u64, issue: &NewIssue) -> Result<()> {
        let call = self.api.write(repo, Method::PATCH, &format!("issues/{number}"), format!("edit issue/{number}"));
        call.json(issue.as_json()).done().await
    }

    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()> {
        let call = self.api.write(repo, Method::PATCH, &format!("issues/{number}"), format!("close issue/{number}"));
        call.json(json!({ "state": "closed" })).done().await
    }

    /// GitHub wants the part's id, not its number. It answers 422 if that has a parent already, or the parent is full.
    async fn link_issue(&self, repo: &RepoId, parent: u64, part: u64) -> Result<()> {
        let purpose = format!("make issue/{part} a sub-issue of issue/{parent}");
        let wire::Id { id } = self.api.get(repo, &format!("issues/{part}"), &purpose).read().await?;
        let call = self.api.write(repo, Method::POST, &format!("issues/{parent}/sub_issues"), purpose);
        call.json(json!({ "sub_issue_id": id })).expect(&[422]).done().await
    }
}
