//! A plan's backlog on GitLab, as linked issues, which every tier has.

use async_trait::async_trait;
use gitlab::api::endpoint_prelude::Method;

use super::{Gitlab, wire};
use crate::{Issues, NewIssue, Result};
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Issues for Gitlab {
    async fn open_issue(&self, repo: &RepoId, NewIssue { title, body }: &NewIssue) -> Result<u64> {
        let call = self.api.form("open an issue", Method::POST, format!("projects/{repo}/issues"))?;
        Ok(call.field("title", title.as_str()).field("description", body.as_str()).read::<wire::Issue>().await?.iid)
    }

    async fn edit_issue(&self, repo: &RepoId, number: u64, NewIssue { title, body }: &NewIssue) -> Result<()> {
        let call =
            self.api.form(format!("edit issue/{number}"), Method::PUT, format!("projects/{repo}/issues/{number}"))?;
        call.field("title", title.as_str()).field("description", body.as_str()).done().await
    }

    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()> {
        let call =
            self.api.form(format!("close issue/{number}"), Method::PUT, format!("projects/{repo}/issues/{number}"))?;
        call.field("state_event", "close").done().await
    }

    /// GitLab answers 409 if they are linked already.
    async fn link_issue(&self, repo: &RepoId, parent: u64, part: u64) -> Result<()> {
        let (purpose, path) =
            (format!("link issue/{part} to issue/{parent}"), format!("projects/{repo}/issues/{parent}/links"));
        let call = self.api.form(purpose, Method::POST, path)?.field("target_project_id", repo.as_str());
        call.field("target_issue_iid", &part.to_string()).expect(&[409]).done().await
    }
}
