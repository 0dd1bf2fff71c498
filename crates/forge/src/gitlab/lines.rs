//! Comments on lines, each a discussion on the version of the diff that ends in their commit.

use gitlab::api::projects::merge_requests::discussions::CreateMergeRequestDiscussion;
use serde::Deserialize;

use super::api::Api;
use super::wire;
use crate::{LineNote, LineReview, Result};
use forgecrew_domain::ids::RepoId;

#[derive(Deserialize)]
struct Version {
    head_commit_sha: Option<String>,
    base_commit_sha: Option<String>,
    start_commit_sha: Option<String>,
}

pub async fn post(api: &Api, repo: &RepoId, review: &LineReview) -> Result<usize> {
    let LineReview { pull, commit, notes, .. } = review;
    let purpose = format!("comment on lines of pull/{pull}");
    let newest_first: Vec<Version> =
        api.get(&purpose, format!("projects/{repo}/merge_requests/{pull}/versions"))?.list().await?;
    let has_no_diff = newest_first.is_empty();
    let version = newest_first.into_iter().find(|it| it.head_commit_sha.as_deref() == Some(commit.as_str()));
    if has_no_diff || (version.is_none() && is_the_branchs_head(api, repo, review, &purpose).await?) {
        return Err(api.attempt(&purpose).unavailable("it has no diff yet", "GitLab makes that in the background."));
    }
    let Some((base, start)) = version.and_then(|it| it.base_commit_sha.zip(it.start_commit_sha)) else { return Ok(0) };

    let mut posted = 0;
    for LineNote { path, from, line, body } in notes {
        let mut new = CreateMergeRequestDiscussion::builder();
        let call = api.call(&purpose, new.project(repo.as_str()).merge_request(*pull).body(body.as_str()).build())?;
        let position = [
            ("position_type", "text"),
            ("base_sha", &base),
            ("start_sha", &start),
            ("head_sha", commit.as_str()),
            ("old_path", from.as_ref().unwrap_or(path)),
            ("new_path", path),
            ("new_line", &line.to_string()),
        ];
        let call = position.iter().fold(call, |call, (key, value)| call.field(&format!("position[{key}]"), value));
        // That is the answer for a line which the diff does not add.
        posted += usize::from(call.expect(&[400]).send().await?.status.is_success());
    }
    Ok(posted)
}

/// The merge request's own `sha` is that of its last diff, so the branch is asked.
async fn is_the_branchs_head(api: &Api, repo: &RepoId, review: &LineReview, purpose: &str) -> Result<bool> {
    let pull: wire::Issue = api.get(purpose, format!("projects/{repo}/merge_requests/{}", review.pull))?.read().await?;
    let (Some(project), Some(name)) = (pull.source_project_id, pull.source_branch) else { return Ok(false) };
    let branch = api.branch(purpose, &RepoId::new(project), &name).await?;
    Ok(branch.is_some_and(|branch| branch.commit.id == review.commit.as_str()))
}
