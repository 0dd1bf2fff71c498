//! Finding, opening and merging pull requests on Gitea.

use async_trait::async_trait;
use axum::http::Method;
use serde_json::json;

use super::Gitea;
use super::wire::{GiteaIssue, GiteaPull};
use crate::{Merging, NewPull, People, Pull, PullRequests, Result, SquashMessage, Stack, rest};
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ids::RepoId;

/// A server knows a draft by this prefix of its title, unless its administrator has changed the prefixes.
const DRAFT_PREFIX: &str = "WIP: ";

#[async_trait]
impl PullRequests for Gitea {
    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        let bot = self.bot(repo).await?;
        let repo = self.locate(repo).await?;
        // Gitea answers 404 for the pull requests of a repository with no commit.
        if repo.empty {
            return Ok(None);
        }
        let is_ours = |pull: &GiteaPull| {
            pull.head.label == branch
                && pull.head.is_in(repo.id)
                && pull.user.as_ref().is_some_and(|user| user.is(&bot.id))
        };
        // Gitea lists the newest first.
        let call = self.api.get("list the bot's pull requests", &repo.path("pulls"));
        let call = call.query("state", "all").query("poster", &bot.login);
        let pulls = call.list_until(|pulls| pulls.iter().any(is_ours)).await?;
        Ok(pulls.into_iter().find(is_ours).map(Pull::from))
    }

    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>> {
        let repo = self.locate(repo).await?;
        if repo.empty {
            return Ok(None);
        }
        let call = self.api.get("list the pull requests", &repo.path("pulls")).query("state", "open");
        let is_between_them =
            |pull: &GiteaPull| pull.head.is_in(repo.id) && pull.head.label == source && pull.base.label == target;
        Ok(call
            .list_until(|pulls| pulls.iter().any(is_between_them))
            .await?
            .into_iter()
            .find(is_between_them)
            .map(Pull::from))
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let path = self.locate(repo).await?.path("pulls");
        let purpose = format!("open a pull request from `{}` into `{}`", pull.branch, pull.base);
        let title = format!("{}{}", if pull.draft { DRAFT_PREFIX } else { "" }, pull.title.as_str());
        let new = json!({ "head": pull.branch, "base": pull.base, "title": title, "body": pull.body.as_str() });
        let call = self.api.call(&purpose, Method::POST, &path).json(new);
        let call =
            call.if_missing("Check that both branches exist, and that the repository has pull requests enabled.");
        Ok(call.read::<GiteaPull>().await?.into())
    }

    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("pulls/{pull}"));
        let purpose = format!("mark pull/{pull} ready");
        let found: GiteaIssue = self.api.get(&purpose, &path).read().await?;
        let Some(title) = found.title.strip_prefix(DRAFT_PREFIX) else { return Ok(()) };
        self.api.call(&purpose, Method::PATCH, &path).json(json!({ "title": title })).done().await
    }

    /// Merging a pull request never merges another.
    async fn stack_below(&self, _: &RepoId, _pull: u64) -> Result<Option<Stack>> {
        Ok(None)
    }

    /// The bot is an admin, whom the rules bind as long as it does not send `force_merge`.
    async fn merge(&self, repo: &RepoId, merge: &Merge, squash: Option<&SquashMessage>) -> Result<Merging> {
        let repo = self.locate(repo).await?;
        let purpose = format!("merge pull/{}", merge.pull);
        let method = merge.method.map_or(json!(repo.default_merge_style), |method| json!(method));
        let mut request = json!({ "Do": method, "head_commit_id": merge.commit });
        if let Some(message) = squash
            && method == "squash"
        {
            request["MergeMessageField"] = message.body.as_str().into();
        }
        let path = repo.path(&format!("pulls/{}/merge", merge.pull));
        let call = self.api.call(&purpose, Method::POST, &path).json(request).tolerate(&[405, 409]);
        for pause in rest::MERGE_PAUSES {
            let answer = call.send().await?;
            if answer.status.is_success() {
                return Ok(Merging::Done);
            }
            if !answer.error_message().contains("try again later") {
                return Err(self.api.attempt(&purpose).refused(&answer.error_message(), ""));
            }
            tokio::time::sleep(pause).await;
        }
        Err(self.api.attempt(&purpose).unavailable("it is still being checked for conflicts", ""))
    }
}
