//! Seeing a pull request through on GitHub.

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::api::Who;
use super::{Github, check_runs, direct_merge, merge_method, review_threads, wire};
use crate::{CiCheck, CiState, Forge, ForgeError, LineThread, Merging, Pull, Pulls, Result, Stack, rest};
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{CommitId, RepoId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::run::Person;

#[derive(Deserialize)]
struct LineComment {
    #[serde(flatten)]
    comment: wire::Comment,
    path: String,
    /// `None` once the line has changed.
    line: Option<u64>,
    side: Option<String>,
    /// The first comment of its thread.
    in_reply_to_id: Option<u64>,
}

#[derive(Deserialize)]
struct Statuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

#[derive(Deserialize)]
struct Progress {
    status: String,
    details: Details,
}

#[derive(Deserialize)]
struct Details {
    message: String,
    uuid: Option<String>,
    expected_head_sha: Option<String>,
}

#[async_trait]
impl Pulls for Github {
    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>> {
        let purpose = format!("read the comments on lines of pull/{pull}");
        let mut threads: Vec<LineThread> = Vec::new();
        for it in self.api.get(repo, &format!("pulls/{pull}/comments"), purpose).list::<LineComment>().await? {
            let id = it.in_reply_to_id.unwrap_or(it.comment.id).to_string();
            match threads.iter_mut().find(|thread| thread.anchor.id == id) {
                Some(thread) => thread.comments.push(it.comment.into()),
                None => {
                    let anchor =
                        Anchor { id, path: it.path, line: it.line, is_old: it.side.as_deref() == Some("LEFT") };
                    threads.push(LineThread { anchor, is_resolved: false, comments: vec![it.comment.into()] });
                }
            }
        }
        if threads.is_empty() {
            return Ok(threads);
        }
        match review_threads::resolved(&self.api, repo, pull).await {
            Ok(resolved) => threads.iter_mut().for_each(|it| it.is_resolved = resolved.contains(&it.anchor.id)),
            // An older server lacks a field of the query.
            Err(ForgeError::Refused(message)) => tracing::warn!("every thread counts as unresolved: {message}"),
            Err(error) => return Err(error),
        }
        Ok(threads)
    }

    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()> {
        let (path, purpose) =
            (format!("pulls/{pull}/comments/{}/replies", anchor.id), format!("reply on a line of pull/{pull}"));
        self.api.write(repo, Method::POST, &path, purpose).json(json!({ "body": body.as_str() })).done().await
    }

    /// An App from before may not read statuses, and a fine-grained token no check runs. `doctor` names the first.
    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
        let runs = check_runs::read(&self.api, repo, commit).await?;
        let listing = self.api.get(repo, &format!("commits/{commit}/status"), "read a commit's checks").expect(&[403]);
        let statuses = listing.pages(|page: Statuses| page.statuses, |_| false).await?;
        let statuses = statuses.into_iter().map(|Status { context, state, description }| CiCheck {
            name: context,
            state: CiState::named(&state),
            summary: description.unwrap_or_default(),
            log: None,
        });
        Ok(runs.into_iter().chain(statuses).collect())
    }

    /// The log is at a signed address of GitHub's choosing, which is not given the token.
    async fn read_log(&self, repo: &RepoId, _: &CommitId, check: &CiCheck, into: &mut Excerpt) -> Result<()> {
        const PURPOSE: &str = "read a job's log";
        let (Some(job), attempt) = (&check.log, self.api.attempt(PURPOSE)) else { return Ok(()) };
        let found = self.api.get(repo, &format!("actions/jobs/{job}/logs"), PURPOSE).expect(&[302]).send().await?;
        let client = rest::client().map_err(|error| attempt.unanswered(error))?;
        let answer = rest::read_log(client.get(found.header("location").unwrap_or_default()), &attempt, into).await?;
        answer.status.is_success().then_some(()).ok_or_else(|| attempt.refused(&answer.status.to_string(), ""))
    }

    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()> {
        const MUTATION: &str =
            "mutation($id: ID!) { markPullRequestReadyForReview(input: { pullRequestId: $id }) { clientMutationId } }";
        let purpose = format!("mark pull/{pull} ready");
        let found: wire::Issue = self.api.get(repo, &format!("pulls/{pull}"), &purpose).read().await?;
        if found.draft != Some(true) {
            return Ok(());
        }
        let call = self.api.call(Who::BesideRepo(repo.clone()), Method::POST, "graphql", &purpose);
        let answer = call.json(json!({ "query": MUTATION, "variables": { "id": found.node_id } })).send().await?;
        // GraphQL fails within a 200.
        match answer.complaint() {
            complaint if complaint.is_empty() => Ok(()),
            complaint => Err(self.api.attempt(&purpose).refused(&complaint, "Mark it ready by hand.")),
        }
    }

    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()> {
        let call = self.api.write(repo, Method::PATCH, &format!("issues/{issue}"), format!("reopen issue/{issue}"));
        call.json(json!({ "state": "open" })).done().await
    }

    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>> {
        let name = self.api.locate(repo).await?.name;
        let head = format!("{}:{source}", name.split('/').next().unwrap_or_default());
        let call = self.api.get(repo, "pulls", "list the pull requests").query("head", head).query("base", target);
        Ok(call
            .list::<wire::Issue>()
            .await?
            .into_iter()
            .next()
            .map(|it| Pull { number: it.number, url: Some(it.html_url) }))
    }

    /// A protected branch takes a maintainer in any case, and GitHub's limits on who may push never hold one back.
    async fn may_merge(&self, _: &RepoId, _: &str, _: &Person) -> Result<bool> {
        Ok(true)
    }

    async fn stack_below(&self, repo: &RepoId, pull: u64) -> Result<Option<Stack>> {
        const HIGHEST_STACK: usize = 100;
        let top: wire::Issue = self.api.get(repo, &format!("pulls/{pull}"), format!("read pull/{pull}")).read().await?;
        let Some((stack, base)) = top.stack.zip(top.base) else { return Ok(None) };
        let name = self.repository(repo).await?.name;
        let owner = name.split('/').next().unwrap_or_default();
        let (mut pulls, mut branch) = (Vec::new(), base.name);
        while branch != stack.base.name && pulls.len() < HIGHEST_STACK {
            let call = self.api.get(repo, "pulls", "list the pull requests").query("head", format!("{owner}:{branch}"));
            let below = call.list::<wire::Issue>().await?.into_iter().next();
            let Some((number, base)) = below.and_then(|below| Some((below.number, below.base?))) else { break };
            pulls.push(number);
            branch = base.name;
        }
        let is_at_the_bottom = pulls.is_empty() && branch == stack.base.name;
        Ok((!is_at_the_bottom).then_some(Stack { pulls, into: stack.base.name }))
    }

    async fn merge(&self, repo: &RepoId, merge: &Merge) -> Result<Merging> {
        let (path, purpose) = (format!("pulls/{}/merge-async", merge.pull), format!("merge pull/{}", merge.pull));
        let method = match merge.method {
            Some(method) => method,
            None => merge_method::usual(&self.api, repo, &merge.target).await?,
        };
        let attempt = self.api.attempt(&purpose);
        let request =
            json!({ "sha": merge.commit, "merge_method": method, "merge_action": "default", "bypass_rules": false });
        let call = self.api.write(repo, Method::PUT, &path, &purpose).json(request).expect(&[400, 404, 409]);
        let answer = call.send().await?;
        if answer.status == 404 {
            return direct_merge::merge(&self.api, repo, merge, method).await;
        }
        let mut progress: Progress = call.parse(&answer)?;
        for pause in rest::MERGE_PAUSES {
            let Details { message, uuid, expected_head_sha } = &progress.details;
            match (progress.status.as_str(), uuid) {
                ("merged", _) => return Ok(Merging::Done),
                ("enqueued", _) => return Ok(Merging::Queued),
                ("pending", Some(uuid)) if expected_head_sha.as_deref() == Some(merge.commit.as_str()) => {
                    tokio::time::sleep(pause).await;
                    progress = self.api.get(repo, &path, &purpose).part(uuid).read().await?;
                }
                _ => return Err(attempt.refused(message.trim_end_matches('.'), "")),
            }
        }
        Err(attempt.unavailable("it is still being merged", ""))
    }
}
