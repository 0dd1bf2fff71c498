//! Issues on Gitea.

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Gitea;
use super::api::Listed;
use super::wire::GiteaIssue;
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[derive(Deserialize)]
struct GiteaMilestone {
    id: u64,
    title: String,
}

impl Listed for GiteaMilestone {
    fn id(&self) -> i128 {
        self.id.into()
    }
}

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

    /// A part names its parent in its text, and the parent's timeline then links to it.
    async fn link_issue(&self, _: &RepoId, _parent: u64, _part: u64) -> Result<()> {
        Ok(())
    }

    async fn add_to_milestone(&self, repo: &RepoId, issue: u64, title: &Outgoing) -> Result<()> {
        let path = self.locate(repo).await?.path("milestones");
        let known: Vec<GiteaMilestone> =
            self.api.get("list the milestones", &path).query("state", "all").list().await?;
        let milestone = match known.into_iter().find(|milestone| milestone.title == title.as_str()) {
            Some(milestone) => milestone,
            None => {
                let call = self.api.call("make a milestone", Method::POST, &path);
                call.json(json!({ "title": title.as_str() })).read().await?
            }
        };
        self.change_issue(repo, "set the milestone of", issue, json!({ "milestone": milestone.id })).await
    }

    /// Gitea lets nobody close an issue that has an open dependency, and closing a task is how a person drops it.
    async fn mark_as_blocked(&self, _: &RepoId, _issue: u64, _blocker: u64) -> Result<()> {
        Ok(())
    }
}

impl Gitea {
    async fn change_issue(&self, repo: &RepoId, verb: &str, number: u64, change: Value) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("issues/{number}"));
        self.api.call(format!("{verb} issue/{number}"), Method::PATCH, &path).json(change).done().await
    }
}
