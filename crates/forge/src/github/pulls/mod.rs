//! Finding, opening and merging pull requests on GitHub.

mod direct_merge;
mod merge_method;

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::Github;
use super::wire::{GithubIssue, account};
use crate::{Merging, NewPull, People, Pull, PullRequests, Repositories, Result, SquashMessage, Stack, rest};
use forgecrew_domain::branches::MergeMethod;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ids::RepoId;

/// What `merge-async` answers, at first and each time that it is asked again.
#[derive(Deserialize)]
struct MergeProgress {
    status: String,
    details: MergeDetails,
}

#[derive(Deserialize)]
struct MergeDetails {
    message: String,
    uuid: Option<String>,
    expected_head_sha: Option<String>,
}

#[async_trait]
impl PullRequests for Github {
    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        let bot = self.bot(repo).await?;
        let location = self.api.locate(repo).await?;
        let owner = location.name.split('/').next().unwrap_or_default();
        let call = self.api.in_repo(repo).get("list the bot's pull requests", "pulls").query("state", "all");
        let mut pulls = call.query("head", format!("{owner}:{branch}")).list::<GithubIssue>().await?.into_iter();
        let ours = pulls
            .find(|pull| account(pull.user.clone()).id == bot.id && pull.head.iter().any(|head| head.name == branch));
        Ok(ours.map(|pull| Pull { number: pull.number, url: Some(pull.html_url) }))
    }

    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>> {
        let name = self.api.locate(repo).await?.name;
        let head = format!("{}:{source}", name.split('/').next().unwrap_or_default());
        let call =
            self.api.in_repo(repo).get("list the pull requests", "pulls").query("head", head).query("base", target);
        let pulls: Vec<GithubIssue> = call.list().await?;
        Ok(pulls.into_iter().next().map(|pull| Pull { number: pull.number, url: Some(pull.html_url) }))
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let purpose = format!("open a pull request from `{}` into `{}`", pull.branch, pull.base);
        let NewPull { branch, base, title, body, draft, .. } = pull;
        let new =
            json!({ "head": branch, "base": base, "title": title.as_str(), "body": body.as_str(), "draft": draft });
        let opened: GithubIssue = self.api.in_repo(repo).call(purpose, Method::POST, "pulls").json(new).read().await?;
        Ok(Pull { number: opened.number, url: Some(opened.html_url) })
    }

    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()> {
        const MUTATION: &str =
            "mutation($id: ID!) { markPullRequestReadyForReview(input: { pullRequestId: $id }) { clientMutationId } }";
        let purpose = format!("mark pull/{pull} ready");
        let found: GithubIssue = self.api.in_repo(repo).get(&purpose, &format!("pulls/{pull}")).read().await?;
        if found.draft != Some(true) {
            return Ok(());
        }
        let call = self.api.beside_repo(repo).call(&purpose, Method::POST, "graphql");
        let answer = call.json(json!({ "query": MUTATION, "variables": { "id": found.node_id } })).send().await?;
        // GraphQL reports its failures under the status 200.
        let error = answer.error_message();
        if error.is_empty() {
            Ok(())
        } else {
            Err(self.api.attempt(&purpose).refused(&error, "Mark it ready by hand."))
        }
    }

    async fn stack_below(&self, repo: &RepoId, pull: u64) -> Result<Option<Stack>> {
        const HIGHEST_STACK: usize = 100;
        let top: GithubIssue =
            self.api.in_repo(repo).get(format!("read pull/{pull}"), &format!("pulls/{pull}")).read().await?;
        let Some((stack, base)) = top.stack.zip(top.base) else { return Ok(None) };
        let name = self.repository(repo).await?.name;
        let owner = name.split('/').next().unwrap_or_default();
        let mut pulls = Vec::new();
        let mut branch = base.name;
        while branch != stack.base.name && pulls.len() < HIGHEST_STACK {
            let head = format!("{owner}:{branch}");
            let call = self.api.in_repo(repo).get("list the pull requests", "pulls").query("head", head);
            let below = call.list::<GithubIssue>().await?.into_iter().next();
            let Some((number, base)) = below.and_then(|below| Some((below.number, below.base?))) else { break };
            pulls.push(number);
            branch = base.name;
        }
        let is_at_the_bottom = pulls.is_empty() && branch == stack.base.name;
        if is_at_the_bottom {
            return Ok(None);
        }
        Ok(Some(Stack { pulls, into: stack.base.name }))
    }

    async fn merge(&self, repo: &RepoId, merge: &Merge, squash: Option<&SquashMessage>) -> Result<Merging> {
        let path = format!("pulls/{}/merge-async", merge.pull);
        let purpose = format!("merge pull/{}", merge.pull);
        let method = match merge.method {
            Some(method) => method,
            None => merge_method::usual(&self.api, repo, &merge.target).await?,
        };
        let attempt = self.api.attempt(&purpose);
        let mut plain_request = json!({ "sha": merge.commit, "merge_method": method });
        if let Some(message) = squash
            && method == MergeMethod::Squash
        {
            plain_request["commit_message"] = message.body.as_str().into();
        }
        let mut request = plain_request.clone();
        request["merge_action"] = "default".into();
        request["bypass_rules"] = false.into();
        let call = self.api.in_repo(repo).call(&purpose, Method::PUT, &path).json(request).tolerate(&[400, 404, 409]);
        let answer = call.send().await?;
        if answer.status == 404 {
            return direct_merge::merge(&self.api, repo, merge, plain_request).await;
        }
        let mut progress: MergeProgress = call.parse(&answer)?;
        for pause in rest::MERGE_PAUSES {
            let MergeDetails { message, uuid, expected_head_sha } = &progress.details;
            match (progress.status.as_str(), uuid) {
                ("merged", _) => return Ok(Merging::Done),
                ("enqueued", _) => return Ok(Merging::Queued),
                ("pending", Some(uuid)) if expected_head_sha.as_deref() == Some(merge.commit.as_str()) => {
                    tokio::time::sleep(pause).await;
                    progress = self.api.in_repo(repo).get(&purpose, &path).part(uuid).read().await?;
                }
                _ => return Err(attempt.refused(message.trim_end_matches('.'), "")),
            }
        }
        Err(attempt.unavailable("it is still being merged", ""))
    }
}
