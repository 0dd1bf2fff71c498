//! Asking GitLab which threads have changed.

use async_trait::async_trait;
use chrono::DateTime;
use gitlab::api::projects::issues;
use gitlab::api::projects::merge_requests::MergeRequests;

use super::wire::{GitlabIssue, account};
use super::{Gitlab, system_notes};
use crate::{Polling, Result, Touched};
use forgecrew_domain::ids::{RepoId, ThreadId};

#[async_trait]
impl Polling for Gitlab {
    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>> {
        const PURPOSE: &str = "list the threads that have changed";
        let project = repo.as_str();
        let after = DateTime::from_timestamp(since, 0).unwrap_or_default();
        let issues =
            self.api.endpoint(PURPOSE, issues::Issues::builder().project(project).updated_after(after).build())?;
        let pulls =
            self.api.endpoint(PURPOSE, MergeRequests::builder().project(project).updated_after(after).build())?;
        let mut touched = Vec::new();
        for (call, thread_id) in [(issues, ThreadId::Issue as fn(u64) -> ThreadId), (pulls, ThreadId::Pull)] {
            // A project can have issues or merge requests turned off, and then answers 403.
            for issue in call.tolerate(&[403]).list::<GitlabIssue>().await? {
                let thread = thread_id(issue.iid);
                let created = issue.created_at.as_second();
                let is_as_written = created >= since && !system_notes::was_rewritten(&self.notes(repo, thread).await?);
                touched.push(Touched {
                    thread,
                    text: issue.text(),
                    opened: if is_as_written { Some(created) } else { None },
                    ready: issue.ready_head(),
                    stamp: format!("{}/{}/{}", issue.updated_at, issue.state, issue.is_held()),
                    closed: issue.merged_at.or(issue.closed_at).map(|at| at.as_second()),
                    author: account(issue.author),
                });
            }
        }
        Ok(touched)
    }
}
