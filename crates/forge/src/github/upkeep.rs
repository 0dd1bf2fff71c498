//! Looking after the bot's own pull requests on GitHub.

use async_trait::async_trait;
use axum::http::Method;
use serde_json::json;

use super::Github;
use super::wire::GithubIssue;
use crate::{PullUpkeep, Result};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[async_trait]
impl PullUpkeep for Github {
    async fn edit_description(&self, repo: &RepoId, pull: u64, body: &Outgoing) -> Result<()> {
        let purpose = format!("edit the description of pull/{pull}");
        let call = self.api.in_repo(repo).call(purpose, Method::PATCH, &format!("pulls/{pull}"));
        call.json(json!({ "body": body.as_str() })).done().await
    }

    async fn request_review(&self, repo: &RepoId, pull: u64, login: &str) -> Result<()> {
        let path = format!("pulls/{pull}/requested_reviewers");
        let call = self.api.in_repo(repo).call(format!("ask for a review of pull/{pull}"), Method::POST, &path);
        call.json(json!({ "reviewers": [login] })).done().await
    }

    /// The state is `behind` only where a rule of the target asks for an up-to-date branch.
    async fn needs_an_update(&self, repo: &RepoId, pull: u64, _target: &str) -> Result<bool> {
        let call = self.api.in_repo(repo).get(format!("read pull/{pull}"), &format!("pulls/{pull}"));
        Ok(call.read::<GithubIssue>().await?.mergeable_state.as_deref() == Some("behind"))
    }

    async fn delete_branch(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let listing = self.api.in_repo(repo).get("list the pull requests", "pulls").query("base", branch);
        if !listing.list::<GithubIssue>().await?.is_empty() {
            return Ok(());
        }
        let mut call =
            self.api.in_repo(repo).call(format!("delete the branch `{branch}`"), Method::DELETE, "git/refs/heads");
        for part in branch.split('/') {
            call = call.part(part);
        }
        // GitHub answers 422 for a branch that is gone already.
        call.tolerate(&[422]).done().await
    }
}
