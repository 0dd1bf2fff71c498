//! Asking Gitea which threads have changed.

use async_trait::async_trait;

use super::Gitea;
use super::wire::GiteaIssue;
use crate::{Polling, Result, Touched, rest};
use forgecrew_domain::ids::RepoId;

#[async_trait]
impl Polling for Gitea {
    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>> {
        let repo = self.locate(repo).await?;
        let call = self.api.get("list the threads that have changed", &repo.path("issues")).query("state", "all");
        let issues: Vec<GiteaIssue> = call.query("since", rest::timestamp(since)).list().await?;
        let mut touched = Vec::new();
        for issue in issues {
            let thread = issue.thread();
            let mut ready = None;
            // The list does not give a pull request's head.
            if issue.pull_request.is_some() && issue.state == "open" {
                let purpose = format!("read {thread}");
                let path = repo.path(&format!("pulls/{}", issue.number));
                ready = self.api.get(&purpose, &path).read::<GiteaIssue>().await?.ready_head();
            }

            touched.push(Touched {
                thread,
                text: issue.text(),
                opened: Some(issue.created_at.as_second()),
                ready,
                stamp: format!("{}/{}/{}", issue.updated_at, issue.state, issue.is_held()),
                closed: issue.closed_at.map(|at| at.as_second()),
                author: issue.author.into(),
            });
        }
        Ok(touched)
    }
}
