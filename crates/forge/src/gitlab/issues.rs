//! Issues on GitLab. The parts of a plan are linked issues, which every tier has.

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;

use super::Gitlab;
use super::wire::GitlabIssue;
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[derive(Deserialize)]
struct GitlabMilestone {
    id: u64,
    title: String,
}

#[async_trait]
impl Issues for Gitlab {
    async fn open_issue(&self, repo: &RepoId, NewIssue { title, body }: &NewIssue) -> Result<u64> {
        let call = self.api.call("open an issue", Method::POST, &format!("projects/{repo}/issues"))?;
        Ok(call.field("title", title.as_str()).field("description", body.as_str()).read::<GitlabIssue>().await?.iid)
    }

    async fn edit_issue(&self, repo: &RepoId, number: u64, NewIssue { title, body }: &NewIssue) -> Result<()> {
        let call =
            self.api.call(format!("edit issue/{number}"), Method::PUT, &format!("projects/{repo}/issues/{number}"))?;
        call.field("title", title.as_str()).field("description", body.as_str()).done().await
    }

    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()> {
        let call =
            self.api.call(format!("close issue/{number}"), Method::PUT, &format!("projects/{repo}/issues/{number}"))?;
        call.field("state_event", "close").done().await
    }

    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()> {
        let call =
            self.api.call(format!("reopen issue/{issue}"), Method::PUT, &format!("projects/{repo}/issues/{issue}"))?;
        call.field("state_event", "reopen").done().await
    }

    /// GitLab answers 409 if the issues are linked already.
    async fn link_issue(&self, repo: &RepoId, parent: u64, part: u64) -> Result<()> {
        let purpose = format!("link issue/{part} to issue/{parent}");
        let path = format!("projects/{repo}/issues/{parent}/links");
        let call = self.api.call(purpose, Method::POST, &path)?.field("target_project_id", repo.as_str());
        call.field("target_issue_iid", &part.to_string()).tolerate(&[409]).done().await
    }

    async fn add_to_milestone(&self, repo: &RepoId, issue: u64, title: &Outgoing) -> Result<()> {
        let path = format!("projects/{repo}/milestones");
        let known: Vec<GitlabMilestone> = self.api.get("list the milestones", &path)?.list().await?;
        let milestone = match known.into_iter().find(|milestone| milestone.title == title.as_str()) {
            Some(milestone) => milestone,
            None => {
                self.api.call("make a milestone", Method::POST, &path)?.field("title", title.as_str()).read().await?
            }
        };
        let purpose = format!("set the milestone of issue/{issue}");
        let call = self.api.call(purpose, Method::PUT, &format!("projects/{repo}/issues/{issue}"))?;
        call.field("milestone_id", &milestone.id.to_string()).done().await
    }

    /// Only the paid tiers have such links, and the others answer 403.
    async fn mark_as_blocked(&self, repo: &RepoId, issue: u64, blocker: u64) -> Result<()> {
        let purpose = format!("mark issue/{issue} as blocked by issue/{blocker}");
        let path = format!("projects/{repo}/issues/{issue}/links");
        let call = self.api.call(purpose, Method::POST, &path)?.field("target_project_id", repo.as_str());
        let call = call.field("target_issue_iid", &blocker.to_string()).field("link_type", "is_blocked_by");
        call.tolerate(&[403, 409]).done().await
    }
}
