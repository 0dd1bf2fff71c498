//! Comments on lines, as one review. GitHub refuses all of it for one line outside the diff, and does not say which.

use axum::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::github::api::GithubApi;
use crate::{LineNote, LineReview, Result};
use forgecrew_domain::ids::RepoId;

#[derive(Deserialize)]
struct ChangedFile {
    filename: String,
    /// The patch is left out for a binary file, and for a large change.
    patch: Option<String>,
}

impl ChangedFile {
    /// Says whether the note's line is in a hunk of this file. A hunk starts with `@@ -OLD +FIRST,COUNT @@`, where a
    /// count of 1 is left out.
    fn shows(&self, note: &LineNote) -> bool {
        let new_lines = |row: &str| {
            let range = row.strip_prefix("@@ -")?.split(' ').nth(1)?.strip_prefix('+')?;
            let (first, count) = range.split_once(',').unwrap_or((range, "1"));
            let first: u64 = first.parse().ok()?;
            Some(first..first.saturating_add(count.parse().ok()?))
        };
        let rows = self.patch.as_deref().unwrap_or_default().lines();
        self.filename == note.path && rows.filter_map(new_lines).any(|hunk| hunk.contains(&note.line))
    }
}

pub(super) async fn post(api: &GithubApi, repo: &RepoId, review: &LineReview) -> Result<usize> {
    let mut notes: Vec<_> = review.notes.iter().collect();
    if submit(api, repo, review, &notes).await? {
        return Ok(notes.len());
    }
    let path = format!("pulls/{}/files", review.pull);
    let purpose = format!("read the diff of pull/{}", review.pull);
    let files: Vec<ChangedFile> = api.in_repo(repo).get(purpose, &path).list().await?;
    notes.retain(|note| files.iter().any(|file| file.shows(note)));
    let is_worth_a_try = !notes.is_empty() && notes.len() < review.notes.len();
    if is_worth_a_try && submit(api, repo, review, &notes).await? {
        return Ok(notes.len());
    }
    Ok(0)
}

/// Gives false if a line or the commit is not in the pull request.
async fn submit(api: &GithubApi, repo: &RepoId, review: &LineReview, notes: &[&LineNote]) -> Result<bool> {
    let LineReview { pull, commit, intro, .. } = review;
    let comment =
        |it: &&LineNote| json!({ "path": it.path, "line": it.line, "side": "RIGHT", "body": it.body.as_str() });
    let comments: Value = notes.iter().map(comment).collect();
    let new = json!({ "event": "COMMENT", "commit_id": commit, "body": intro.as_str(), "comments": comments });
    let call = api.in_repo(repo).call(
        format!("comment on lines of pull/{pull}"),
        Method::POST,
        &format!("pulls/{pull}/reviews"),
    );
    Ok(call.json(new).tolerate(&[422]).send().await?.status.is_success())
}
