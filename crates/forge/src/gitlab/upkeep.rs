//! Looking after the bot's own merge requests on GitLab.

use async_trait::async_trait;
use axum::http::Method;
use gitlab::api::merge_requests::MergeRequestState;
use gitlab::api::projects::merge_requests::{EditMergeRequest, MergeRequests};
use gitlab::api::projects::repository::branches::DeleteBranch;
use gitlab::api::users::Users;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Gitlab;
use super::wire::{GitlabIssue, GitlabUser};
use crate::{PullUpkeep, Result};
use forgecrew_domain::ids::{RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;

#[async_trait]
impl PullUpkeep for Gitlab {
    async fn edit_description(&self, repo: &RepoId, pull: u64, body: &Outgoing) -> Result<()> {
        let path = format!("projects/{repo}/merge_requests/{pull}");
        let call = self.api.call(format!("edit the description of pull/{pull}"), Method::PUT, &path)?;
        call.field("description", body.as_str()).done().await
    }

    /// GitLab takes the whole list of reviewers, and by their ids.
    async fn request_review(&self, repo: &RepoId, pull: u64, login: &str) -> Result<()> {
        let purpose = format!("ask for a review of pull/{pull}");
        let named: Vec<GitlabUser> =
            self.api.endpoint(&purpose, Users::builder().username(login).build())?.list().await?;
        let present = self.issue(repo, ThreadId::Pull(pull)).await?.reviewers.unwrap_or_default();
        if named.is_empty() || present.iter().any(|reviewer| reviewer.username == login) {
            return Ok(());
        }
        let reviewers = present.iter().chain(&named).map(|reviewer| reviewer.id);
        let edit = EditMergeRequest::builder().project(repo.as_str()).merge_request(pull).reviewers(reviewers).build();
        self.api.endpoint(&purpose, edit)?.done().await
    }

    async fn needs_an_update(&self, repo: &RepoId, pull: u64, _target: &str) -> Result<bool> {
        Ok(self.issue(repo, ThreadId::Pull(pull)).await?.detailed_merge_status.as_deref() == Some("need_rebase"))
    }

    async fn delete_branch(&self, repo: &RepoId, branch: &str) -> Result<()> {
        let listing = MergeRequests::builder()
            .project(repo.as_str())
            .state(MergeRequestState::Opened)
            .target_branch(branch)
            .build();
        if !self.api.endpoint("list the merge requests", listing)?.list::<GitlabIssue>().await?.is_empty() {
            return Ok(());
        }
        // The crate puts the name into the path as it is.
        let name = utf8_percent_encode(branch, NON_ALPHANUMERIC).to_string();
        let deletion = DeleteBranch::builder().project(repo.as_str()).branch(name).build();
        self.api.endpoint(format!("delete the branch `{branch}`"), deletion)?.tolerate(&[404]).done().await
    }
}
