//! Asking GitHub which threads have changed.

use async_trait::async_trait;

use super::Github;
use super::wire::{GithubIssue, account};
use crate::{Polling, Result, Touched, rest};
use forgecrew_domain::ids::RepoId;

/// Polling asks from the start of the hour, since a read can be conditional only while its address stays the same.
const SINCE_STEP_SECONDS: i64 = 3600;

#[async_trait]
impl Polling for Github {
    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>> {
        let call = self.api.in_repo(repo).get("list the threads that have changed", "issues").query("state", "all");
        let start_of_the_step = since - since.rem_euclid(SINCE_STEP_SECONDS);
        let mut issues: Vec<GithubIssue> = call.query("since", rest::timestamp(start_of_the_step)).list().await?;
        issues.retain(|issue| issue.updated_at.as_second() >= since);
        let mut touched = Vec::new();
        for issue in issues {
            let thread = issue.thread();
            let mut ready = None;
            // The list does not give a pull request's head.
            if issue.is_ready() {
                let call = self.api.in_repo(repo).get(format!("read {thread}"), &format!("pulls/{}", issue.number));
                ready = call.read::<GithubIssue>().await?.ready_head();
            }

            touched.push(Touched {
                thread,
                text: issue.text(),
                opened: Some(issue.created_at.as_second()),
                ready,
                stamp: format!("{}/{}/{}", issue.updated_at, issue.state, issue.is_held()),
                closed: issue.closed_at.map(|at| at.as_second()),
                author: account(issue.user),
            });
        }
        Ok(touched)
    }
}
