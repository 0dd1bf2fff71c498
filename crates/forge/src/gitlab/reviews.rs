//! Approvals on GitLab, and the discussions on a merge request's lines.

use async_trait::async_trait;
use axum::http::Method;
use gitlab::api::projects::merge_requests::discussions::CreateMergeRequestDiscussion;
use serde::Deserialize;

use super::api::GitlabApi;
use super::wire::{DiffPosition, Discussion, GitlabIssue, GitlabNote};
use super::{Gitlab, system_notes};
use crate::{LineNote, LineReview, LineThread, Objection, Result, Review, Reviews};
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{CommitId, RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;

#[derive(Deserialize)]
struct DiffVersion {
    head_commit_sha: Option<String>,
    base_commit_sha: Option<String>,
    start_commit_sha: Option<String>,
}

#[async_trait]
impl Reviews for Gitlab {
    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>> {
        // The head comes first: a push after that shows in the notes, and voids the approvals before it.
        let Some(head) = self.issue(repo, ThreadId::Pull(pull)).await?.sha else { return Ok(Vec::new()) };
        Ok(system_notes::reviews(&self.notes(repo, ThreadId::Pull(pull)).await?, &CommitId::new(head)))
    }

    async fn objectors(&self, repo: &RepoId, pull: u64) -> Result<Vec<Objection>> {
        Ok(system_notes::objectors(&self.notes(repo, ThreadId::Pull(pull)).await?))
    }

    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>> {
        Ok(self.discussions(repo, ThreadId::Pull(pull)).await?.into_iter().filter_map(line_thread).collect())
    }

    /// Each note becomes a discussion on the version of the diff that ends in the review's commit.
    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize> {
        let api = &self.api;
        let LineReview { pull, commit, notes, .. } = review;
        let purpose = format!("comment on lines of pull/{pull}");
        let newest_first: Vec<DiffVersion> =
            api.get(&purpose, &format!("projects/{repo}/merge_requests/{pull}/versions"))?.list().await?;
        let has_no_diff = newest_first.is_empty();
        let version = newest_first.into_iter().find(|it| it.head_commit_sha.as_deref() == Some(commit.as_str()));
        if has_no_diff || (version.is_none() && is_the_branchs_head(api, repo, review, &purpose).await?) {
            return Err(api
                .attempt(&purpose)
                .unavailable("it has no diff yet", "GitLab makes that in the background."));
        }
        let Some((base, start)) = version.and_then(|it| it.base_commit_sha.zip(it.start_commit_sha)) else {
            return Ok(0);
        };

        let mut posted = 0;
        for LineNote { path, from, line, body } in notes {
            let mut new = CreateMergeRequestDiscussion::builder();
            let mut call =
                api.endpoint(&purpose, new.project(repo.as_str()).merge_request(*pull).body(body.as_str()).build())?;
            let position = [
                ("position_type", "text"),
                ("base_sha", &base),
                ("start_sha", &start),
                ("head_sha", commit.as_str()),
                ("old_path", from.as_ref().unwrap_or(path)),
                ("new_path", path),
                ("new_line", &line.to_string()),
            ];
            for (key, value) in position {
                call = call.field(&format!("position[{key}]"), value);
            }
            // GitLab answers 400 for a line that the diff does not add.
            if call.tolerate(&[400]).send().await?.status.is_success() {
                posted += 1;
            }
        }
        Ok(posted)
    }

    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()> {
        let path = format!("projects/{repo}/merge_requests/{pull}/discussions/{}/notes", anchor.id);
        let call = self.api.call(format!("reply on a line of pull/{pull}"), Method::POST, &path)?;
        call.field("body", body.as_str()).done().await
    }

    async fn resolve(&self, repo: &RepoId, pull: u64, thread: &LineThread) -> Result<bool> {
        let path = format!("projects/{repo}/merge_requests/{pull}/discussions/{}", thread.anchor.id);
        let call = self.api.call(format!("resolve a thread of pull/{pull}"), Method::PUT, &path)?;
        Ok(call.field("resolved", "true").tolerate(&[403, 404]).send().await?.status.is_success())
    }
}

/// Gives `None` for a discussion that is not on the diff.
fn line_thread(Discussion { id, notes }: Discussion) -> Option<LineThread> {
    let first = notes.first()?;
    let DiffPosition { new_path, old_path, new_line, old_line } = first.position.clone()?;
    let is_resolved = first.resolved == Some(true);
    let is_old = new_line.is_none() && old_line.is_some();
    let anchor = Anchor { id, path: new_path.or(old_path)?, line: new_line.or(old_line), is_old };
    let comments = notes.into_iter().filter(GitlabNote::is_a_public_comment).map(|note| note.comment("")).collect();
    Some(LineThread { anchor, is_resolved, comments })
}

/// The merge request's own `sha` is that of its last diff, so the branch is asked.
async fn is_the_branchs_head(api: &GitlabApi, repo: &RepoId, review: &LineReview, purpose: &str) -> Result<bool> {
    let pull: GitlabIssue =
        api.get(purpose, &format!("projects/{repo}/merge_requests/{}", review.pull))?.read().await?;
    let (Some(project), Some(name)) = (pull.source_project_id, pull.source_branch) else { return Ok(false) };
    let branch = api.branch(purpose, &RepoId::new(project), &name).await?;
    Ok(branch.is_some_and(|branch| branch.commit.id == review.commit.as_str()))
}
