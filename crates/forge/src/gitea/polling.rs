//! Asking Gitea which threads have changed.

use async_trait::async_trait;

use super::Gitea;
use super::wire::{GiteaComment, GiteaIssue};
use crate::{Comment, Polling, Result, Touched, rest};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Marker;

#[async_trait]
impl Polling for Gitea {
    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>> {
        let repo = self.locate(repo).await?;
        let call = self.api.get("list the threads that have changed", &repo.path("issues")).query("state", "all");
        let mut issues: Vec<GiteaIssue> = call.query("since", rest::timestamp(since)).list().await?;

        // The edit of a comment does not count as a change to its thread.
        let call = self.api.get("list the comments that have changed", &repo.path("issues/comments"));
        let comments: Vec<GiteaComment> = call.query("since", rest::timestamp(since)).list().await?;
        for comment in comments.into_iter().map(Comment::from).filter(|it| it.edited && !Marker::ends(&it.body)) {
            let number = comment.url.split('#').next().and_then(|page| page.rsplit('/').next()?.parse::<u64>().ok());
            if let Some(number) = number.filter(|number| issues.iter().all(|issue| issue.number != *number)) {
                issues
                    .push(self.api.get("read an edited thread", &repo.path(&format!("issues/{number}"))).read().await?);
            }
        }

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
