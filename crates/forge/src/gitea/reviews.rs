//! Reviews on Gitea, and the comments on a pull request's lines.

use std::collections::HashSet;

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Gitea;
use super::api::GiteaApi;
use super::wire::{GiteaComment, GiteaPull, GiteaRepo, GiteaReview, GiteaUser, ReviewVerdict, review};
use crate::{LineNote, LineReview, LineThread, Objection, Result, Review, Reviews};
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Account;

/// Gitea adds comments one by one to a review in this state, which only its author sees, and then submits it.
const PENDING: &str = "PENDING";

#[derive(Deserialize)]
struct GiteaLineComment {
    #[serde(flatten)]
    comment: GiteaComment,
    path: String,
    /// The comment's line in the new file. If that is 0, `original_position` has its line in the old file.
    position: u64,
    original_position: u64,
    resolver: Option<GiteaUser>,
}

#[async_trait]
impl Reviews for Gitea {
    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>> {
        let reviews = list_reviews(&self.api, &self.locate(repo).await?, pull).await?;
        let mut keys = HashSet::new();
        let told_apart = |listed: GiteaReview| {
            let id = listed.id;
            let review = submitted(listed)?;
            Some(if keys.insert(review.key.clone()) { review } else { review.repeating_an_earlier_one(id) })
        };
        Ok(reviews.into_iter().filter_map(told_apart).collect())
    }

    async fn objectors(&self, repo: &RepoId, pull: u64) -> Result<Vec<Objection>> {
        Ok(Objection::all_in(self.reviews(repo, pull).await?))
    }

    /// Gitea has no threads of its own, and shows all comments on one line as one.
    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>> {
        let api = &self.api;
        let repo = &self.locate(repo).await?;

        let purpose = format!("read the comments on lines of pull/{pull}");
        let mut all = Vec::new();
        for review in
            list_reviews(api, repo, pull).await?.iter().filter(|it| it.state != PENDING && it.comments_count > 0)
        {
            // This list has no pages.
            let path = repo.path(&format!("pulls/{pull}/reviews/{}/comments", review.id));
            all.extend(api.get(&purpose, &path).read::<Option<Vec<GiteaLineComment>>>().await?.into_iter().flatten());
        }
        all.sort_by_key(|it| it.comment.id);
        let mut threads: Vec<LineThread> = Vec::new();
        for GiteaLineComment { comment, path, position, original_position, resolver } in all {
            let anchor =
                Anchor { id: String::new(), path, line: Some(position.max(original_position)), is_old: position == 0 };
            match threads.iter_mut().find(|thread| thread.anchor == anchor && !thread.is_resolved) {
                Some(thread) => thread.comments.push(comment.into()),
                None => {
                    threads.push(LineThread { anchor, is_resolved: resolver.is_some(), comments: vec![comment.into()] })
                }
            }
        }
        Ok(threads)
    }

    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize> {
        let api = &self.api;
        let repo = self.locate(repo).await?;
        let bot = self.bot_account().await?;
        let LineReview { pull, commit, intro, notes } = review;
        let purpose = format!("comment on lines of pull/{pull}");
        let path = repo.path(&format!("pulls/{pull}"));
        // Gitea counts lines in the head whatever commit is named, and answers 500 for a commit that is gone.
        if api.get(&purpose, &path).read::<GiteaPull>().await?.head.sha != commit.as_str() {
            return Ok(0);
        }
        let comment = |it: &LineNote| json!({ "path": it.path, "new_position": it.line, "body": it.body.as_str() });
        let comments: Value = notes.iter().map(comment).collect();
        let new = json!({ "event": "COMMENT", "commit_id": commit, "body": intro.as_str(), "comments": comments });
        submit(api, &repo, &bot, *pull, new).await?;
        Ok(notes.len())
    }

    /// The API has no replies, so this is a comment on the same line.
    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()> {
        let repo = self.locate(repo).await?;
        let bot = self.bot_account().await?;
        let side = if anchor.is_old { "old_position" } else { "new_position" };
        let comment = json!({ "path": anchor.path, side: anchor.line, "body": body.as_str() });
        submit(&self.api, &repo, &bot, pull, json!({ "event": "COMMENT", "comments": [comment] })).await
    }

    /// An older Gitea has no such endpoint.
    async fn resolve(&self, repo: &RepoId, pull: u64, thread: &LineThread) -> Result<bool> {
        let Some(first) = thread.comments.first() else { return Ok(false) };
        let path = self.locate(repo).await?.path(&format!("pulls/comments/{}/resolve", first.id));
        let call = self.api.call(format!("resolve a thread of pull/{pull}"), Method::POST, &path);
        Ok(call.tolerate(&[403, 404, 405]).send().await?.status.is_success())
    }
}

/// Gives `None` for a review that is pending or has only been asked for.
fn submitted(listed: GiteaReview) -> Option<Review> {
    let verdict = match listed.state.as_str() {
        "APPROVED" => ReviewVerdict::Approves,
        "REQUEST_CHANGES" => ReviewVerdict::WantsChanges,
        "COMMENT" => ReviewVerdict::OnlyComments,
        _ => return None,
    };
    let found = review(listed.author.into(), verdict, listed.commit_id, listed.body, listed.submitted_at.as_second());
    // A dismissed review keeps its key, so that it is not taken for a new one.
    if listed.dismissed {
        return Some(Review { approved: false, wants_changes: false, ..found });
    }
    Some(found)
}

async fn list_reviews(api: &GiteaApi, repo: &GiteaRepo, pull: u64) -> Result<Vec<GiteaReview>> {
    api.get(format!("read the reviews of pull/{pull}"), &repo.path(&format!("pulls/{pull}/reviews"))).list().await
}

async fn submit(api: &GiteaApi, repo: &GiteaRepo, bot: &Account, pull: u64, review: Value) -> Result<()> {
    let purpose = format!("comment on lines of pull/{pull}");
    let path = repo.path(&format!("pulls/{pull}/reviews"));
    // What is left of a try that failed halfway would go out with this one, and so twice.
    let is_left_over = |it: &GiteaReview| it.state == PENDING && Account::from(it.author.clone()).id == bot.id;
    for left_over in list_reviews(api, repo, pull).await?.into_iter().filter(is_left_over) {
        api.call(&purpose, Method::DELETE, &format!("{path}/{}", left_over.id)).done().await?;
    }
    api.call(&purpose, Method::POST, &path).json(review).done().await
}
