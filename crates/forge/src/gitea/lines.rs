//! Comments on lines, as one review.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Api;
use super::wire;
use crate::{LineNote, LineReview, LineThread, Result};
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Account;

/// Gitea adds comments one by one to a review in this state, which only its author sees, and then submits it.
const PENDING: &str = "PENDING";

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: wire::Comment,
    path: String,
    /// Its line in the new file or else, with 0 here, in the old one.
    position: u64,
    original_position: u64,
    resolver: Option<wire::User>,
}

async fn reviews(api: &Api, repo: &wire::Repo, pull: u64) -> Result<Vec<wire::Review>> {
    api.get(&format!("read the reviews of pull/{pull}"), &repo.path(&format!("pulls/{pull}/reviews"))).list().await
}

/// Gitea has no threads of its own, and shows all comments on one line as one.
pub async fn threads(api: &Api, repo: &wire::Repo, pull: u64) -> Result<Vec<LineThread>> {
    let (purpose, mut all) = (format!("read the comments on lines of pull/{pull}"), Vec::new());
    for review in reviews(api, repo, pull).await?.iter().filter(|it| it.state != PENDING && it.comments_count > 0) {
        // This list has no pages.
        let path = repo.path(&format!("pulls/{pull}/reviews/{}/comments", review.id));
        all.extend(api.get(&purpose, &path).read::<Option<Vec<LineComment>>>().await?.into_iter().flatten());
    }
    all.sort_by_key(|it| it.comment.id);
    let mut threads: Vec<LineThread> = Vec::new();
    for LineComment { comment, path, position, original_position, resolver } in all {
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

/// The API has no replies, so this is a comment on the same line.
pub async fn reply(
    api: &Api,
    repo: &wire::Repo,
    bot: &Account,
    pull: u64,
    anchor: &Anchor,
    body: &Outgoing,
) -> Result<()> {
    let side = if anchor.is_old { "old_position" } else { "new_position" };
    let comment = json!({ "path": anchor.path, side: anchor.line, "body": body.as_str() });
    submit(api, repo, bot, pull, json!({ "event": "COMMENT", "comments": [comment] })).await
}

async fn submit(api: &Api, repo: &wire::Repo, bot: &Account, pull: u64, review: Value) -> Result<()> {
    let (purpose, path) = (format!("comment on lines of pull/{pull}"), repo.path(&format!("pulls/{pull}/reviews")));
    // What is left of a try that failed halfway would go out with this one, and so twice.
    let is_left = |it: &wire::Review| it.state == PENDING && Account::from(it.author.clone()).id == bot.id;
    for left in reviews(api, repo, pull).await?.into_iter().filter(is_left) {
        api.call(&purpose, Method::DELETE, &format!("{path}/{}", left.id)).done().await?;
    }
    api.post(&purpose, &path, review).done().await
}

pub async fn post(api: &Api, repo: &wire::Repo, bot: &Account, review: &LineReview) -> Result<usize> {
    let LineReview { pull, commit, intro, notes } = review;
    let (purpose, path) = (format!("comment on lines of pull/{pull}"), repo.path(&format!("pulls/{pull}")));
    // Gitea counts lines in the head whatever commit is named, and answers 500 for a commit that is gone.
    if api.get(&purpose, &path).read::<wire::Pull>().await?.head.sha != commit.as_str() {
        return Ok(0);
    }
    let comment = |it: &LineNote| json!({ "path": it.path, "new_position": it.line, "body": it.body.as_str() });
    let comments: Value = notes.iter().map(comment).collect();
    let new = json!({ "event": "COMMENT", "commit_id": commit, "body": intro.as_str(), "comments": comments });
    submit(api, repo, bot, *pull, new).await?;
    Ok(notes.len())
}
