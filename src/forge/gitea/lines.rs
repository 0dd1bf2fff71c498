//! Comments on lines, as one review.

use reqwest::Method;
use serde_json::{Value, json};

use super::api::Api;
use super::wire;
use crate::domain::people::Account;
use crate::domain::text::Text;
use crate::forge::{Comment, LineNote, LineReview, Result};

/// Gitea adds comments one by one to a review in this state, which only its author sees, and then submits it.
const PENDING: &str = "PENDING";

async fn own_reviews(api: &Api, repo: &wire::Repo, bot: &Account, pull: u64) -> Result<Vec<wire::Review>> {
    let (purpose, path) = (format!("read the reviews of pull/{pull}"), repo.path(&format!("pulls/{pull}/reviews")));
    let all: Vec<wire::Review> = api.get(&purpose, &path).list().await?;
    Ok(all.into_iter().filter(|review| Account::from(review.author.clone()).id == bot.id).collect())
}

pub async fn own(api: &Api, repo: &wire::Repo, bot: &Account, pull: u64) -> Result<Vec<Text>> {
    let (purpose, mut bodies) = (format!("read the comments on lines of pull/{pull}"), Vec::new());
    for review in own_reviews(api, repo, bot, pull).await?.iter().filter(|review| review.state != PENDING) {
        let path = repo.path(&format!("pulls/{pull}/reviews/{}/comments", review.id));
        // This list has no pages, and holds people's replies too.
        let all: Option<Vec<wire::Comment>> = api.get(&purpose, &path).read().await?;
        let all = all.into_iter().flatten().map(Comment::from);
        bodies.extend(all.filter(|comment| comment.author.id == bot.id).map(|comment| comment.body));
    }
    Ok(bodies)
}

pub async fn post(api: &Api, repo: &wire::Repo, bot: &Account, review: &LineReview) -> Result<usize> {
    let LineReview { pull, commit, intro, notes } = review;
    let (purpose, path) = (format!("comment on lines of pull/{pull}"), repo.path(&format!("pulls/{pull}")));
    // Gitea counts lines in the head whatever commit is named, and answers 500 for a commit that is gone.
    if api.get(&purpose, &path).read::<wire::Pull>().await?.head.sha != commit.as_str() {
        return Ok(0);
    }
    // What is left of a try that failed halfway would go out with this one, and so twice.
    for left in own_reviews(api, repo, bot, *pull).await?.iter().filter(|review| review.state == PENDING) {
        api.call(&purpose, Method::DELETE, &format!("{path}/reviews/{}", left.id)).done().await?;
    }
    let comment = |it: &LineNote| json!({ "path": it.path, "new_position": it.line, "body": it.body.as_str() });
    let comments: Value = notes.iter().map(comment).collect();
    let new = json!({ "event": "COMMENT", "commit_id": commit, "body": intro.as_str(), "comments": comments });
    api.post(&purpose, &format!("{path}/reviews"), new).done().await?;
    Ok(notes.len())
}
