//! Issues on GitHub. The parts of a plan are sub-issues.

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::Github;
use super::wire::{GithubIssue, WithId};
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[derive(Deserialize)]
struct GithubMilestone {
    number: u64,
    title: String,
}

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

    async fn add_to_milestone(&self, repo: &RepoId, issue: u64, title: &Outgoing) -> Result<()> {
        let listing = self.api.in_repo(repo).get("list the milestones", "milestones").query("state", "all");
        let known: Vec<GithubMilestone> = listing.list().await?;
        let milestone = match known.into_iter().find(|milestone| milestone.title == title.as_str()) {
            Some(milestone) => milestone,
            None => {
                let call = self.api.in_repo(repo).call("make a milestone", Method::POST, "milestones");
                call.json(json!({ "title": title.as_str() })).read().await?
            }
        };
        let purpose = format!("set the milestone of issue/{issue}");
        let call = self.api.in_repo(repo).call(purpose, Method::PATCH, &format!("issues/{issue}"));
        call.json(json!({ "milestone": milestone.number })).done().await
    }

    /// GitHub answers 422 if it knows that already.
    async fn mark_as_blocked(&self, repo: &RepoId, issue: u64, blocker: u64) -> Result<()> {
        let purpose = format!("mark issue/{issue} as blocked by issue/{blocker}");
        let WithId { id } = self.api.in_repo(repo).get(&purpose, &format!("issues/{blocker}")).read().await?;
        let call =
            self.api.in_repo(repo).call(purpose, Method::POST, &format!("issues/{issue}/dependencies/blocked_by"));
        call.json(json!({ "issue_id": id })).tolerate(&[422]).done().await
    }
}
