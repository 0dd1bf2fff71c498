//! Finding, opening and merging merge requests on GitLab.

use async_trait::async_trait;
use axum::http::Method;
use gitlab::api::merge_requests::MergeRequestState;
use gitlab::api::projects::merge_requests::{CreateMergeRequest, MergeRequests};

use super::wire::GitlabIssue;
use super::{Gitlab, number};
use crate::{Merging, NewPull, Pull, PullRequests, Result, SquashMessage, Stack, rest};
use forgecrew_domain::branches::MergeMethod;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ids::{RepoId, ThreadId};

const DRAFT_PREFIX: &str = "Draft: ";

#[async_trait]
impl PullRequests for Gitlab {
    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        let bot = self.bot_account().await?;
        let listing =
            MergeRequests::builder().project(repo.as_str()).source_branch(branch).author(number(&bot.id)).build();
        let found: Vec<GitlabIssue> = self.api.endpoint("list the bot's merge requests", listing)?.list().await?;
        let ours = found.into_iter().find(|pull| pull.source_project_id == Some(number(repo)));
        Ok(ours.map(|pull| Pull { number: pull.iid, url: Some(pull.web_url) }))
    }

    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>> {
        let listing = MergeRequests::builder()
            .project(repo.as_str())
            .state(MergeRequestState::Opened)
            .source_branch(source)
            .target_branch(target)
            .build();
        let found: Vec<GitlabIssue> = self.api.endpoint("list the merge requests", listing)?.list().await?;
        let ours = found.into_iter().find(|pull| pull.source_project_id == Some(number(repo)));
        Ok(ours.map(|pull| Pull { number: pull.iid, url: Some(pull.web_url) }))
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let purpose = format!("open a merge request from `{}` into `{}`", pull.branch, pull.base);
        let mut new = CreateMergeRequest::builder();
        new.project(repo.as_str())
            .source_branch(&pull.branch)
            .target_branch(&pull.base)
            .remove_source_branch(!pull.keeps_branch);
        let title = format!("{}{}", if pull.draft { DRAFT_PREFIX } else { "" }, pull.title.as_str());
        let new = new.title(title).description(pull.body.as_str()).build();
        let opened: GitlabIssue = self.api.endpoint(purpose, new)?.read().await?;
        Ok(Pull { number: opened.iid, url: Some(opened.web_url) })
    }

    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()> {
        let found = self.issue(repo, ThreadId::Pull(pull)).await?;
        let Some(title) = found.title.strip_prefix(DRAFT_PREFIX) else { return Ok(()) };
        let path = format!("projects/{repo}/merge_requests/{pull}");
        self.api.call(format!("mark pull/{pull} ready"), Method::PUT, &path)?.field("title", title).done().await
    }

    /// Merging a merge request never merges another.
    async fn stack_below(&self, _: &RepoId, _pull: u64) -> Result<Option<Stack>> {
        Ok(None)
    }

    async fn merge(&self, repo: &RepoId, merge: &Merge, squash: Option<&SquashMessage>) -> Result<Merging> {
        let pull = merge.pull;
        let purpose = format!("merge pull/{}", merge.pull);
        let attempt = self.api.attempt(&purpose);
        if merge.method == Some(MergeMethod::Rebase) {
            return Err(attempt.refused("only the project's settings choose a rebase", "Write `/crew merge` alone."));
        }
        let status = self.settled_merge_status(repo, pull).await?;
        let (method, path, merging) = match self.project(repo).await?.merge_trains_enabled {
            Some(true) => {
                (Method::POST, format!("projects/{repo}/merge_trains/merge_requests/{pull}"), Merging::Queued)
            }
            _ => (Method::PUT, format!("projects/{repo}/merge_requests/{pull}/merge"), Merging::Done),
        };
        let mut call = self.api.call(&purpose, method, &path)?.field("sha", merge.commit.as_str());
        if let Some(method) = merge.method {
            call = call.field("squash", if method == MergeMethod::Squash { "true" } else { "false" });
        }
        // A train takes no message.
        if let Some(SquashMessage { title, body }) = squash
            && merging == Merging::Done
        {
            call = call.field("squash_commit_message", &format!("{}\n\n{}", title.as_str(), body.as_str()));
        }
        let answer = call.tolerate(&[400, 401, 405, 406, 409, 422]).send().await?;
        match (answer.status.as_u16(), status.filter(|status| status != "mergeable")) {
            (200..300, _) => Ok(merging),
            (401, _) => {
                Err(attempt.refused("the bot may not merge into that branch", "Allow its role to, or merge by hand."))
            }
            (405 | 406 | 422, Some(status)) => Err(attempt.refused(&format!("its state is `{status}`"), "")),
            _ => Err(attempt.refused(&answer.status_and_message(), "")),
        }
    }
}

impl Gitlab {
    /// Waits a while for GitLab to work out whether a merge request can be merged, and gives the last status seen.
    async fn settled_merge_status(&self, repo: &RepoId, pull: u64) -> Result<Option<String>> {
        let mut status = None;
        for pause in rest::MERGE_PAUSES {
            status = self.issue(repo, ThreadId::Pull(pull)).await?.detailed_merge_status;
            if !matches!(status.as_deref(), Some("checking" | "unchecked" | "preparing" | "approvals_syncing")) {
                break;
            }
            tokio::time::sleep(pause).await;
        }
        Ok(status)
    }
}
