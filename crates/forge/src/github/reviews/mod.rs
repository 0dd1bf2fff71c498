//! Reviews on GitHub, and the comments on a pull request's lines.

mod new_review;
mod resolved;

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::Github;
use super::wire::{GithubComment, GithubReview};
use crate::{ForgeError, LineReview, LineThread, Objection, Result, Review, Reviews};
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[derive(Deserialize)]
struct GithubLineComment {
    #[serde(flatten)]
    comment: GithubComment,
    path: String,
    /// There is no line once that line has changed.
    line: Option<u64>,
    side: Option<String>,
    /// A reply names the first comment of its thread.
    in_reply_to_id: Option<u64>,
}

#[async_trait]
impl Reviews for Github {
    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>> {
        let call =
            self.api.in_repo(repo).get(format!("read the reviews of pull/{pull}"), &format!("pulls/{pull}/reviews"));
        Ok(call.list().await?.into_iter().filter_map(GithubReview::submitted).collect())
    }

    async fn objectors(&self, repo: &RepoId, pull: u64) -> Result<Vec<Objection>> {
        Ok(Objection::all_in(self.reviews(repo, pull).await?))
    }

    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>> {
        let purpose = format!("read the comments on lines of pull/{pull}");
        let mut threads: Vec<LineThread> = Vec::new();
        let comments: Vec<GithubLineComment> =
            self.api.in_repo(repo).get(purpose, &format!("pulls/{pull}/comments")).list().await?;
        for GithubLineComment { comment, path, line, side, in_reply_to_id } in comments {
            let id = in_reply_to_id.unwrap_or(comment.id).to_string();
            match threads.iter_mut().find(|thread| thread.anchor.id == id) {
                Some(thread) => thread.comments.push(comment.into()),
                None => {
                    let anchor = Anchor { id, path, line, is_old: side.as_deref() == Some("LEFT") };
                    threads.push(LineThread { anchor, is_resolved: false, comments: vec![comment.into()] });
                }
            }
        }
        if threads.is_empty() {
            return Ok(threads);
        }
        match resolved::by_first_comment(&self.api, repo, pull).await {
            Ok(statuses) => {
                for thread in &mut threads {
                    thread.is_resolved = statuses.get(&thread.anchor.id).is_some_and(|status| status.is_resolved);
                }
            }
            // An older server lacks a field of the query.
            Err(ForgeError::Refused(message)) => tracing::warn!("every thread counts as unresolved: {message}"),
            Err(error) => return Err(error),
        }
        Ok(threads)
    }

    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize> {
        new_review::post(&self.api, repo, review).await
    }

    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()> {
        let path = format!("pulls/{pull}/comments/{}/replies", anchor.id);
        let purpose = format!("reply on a line of pull/{pull}");
        self.api.in_repo(repo).call(purpose, Method::POST, &path).json(json!({ "body": body.as_str() })).done().await
    }

    async fn resolve(&self, repo: &RepoId, pull: u64, thread: &LineThread) -> Result<bool> {
        match resolved::resolve(&self.api, repo, pull, &thread.anchor.id).await {
            Err(ForgeError::Refused(_)) => Ok(false),
            outcome => outcome,
        }
    }
}
