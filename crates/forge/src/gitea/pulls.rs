//! Seeing a pull request through on Gitea.

use std::collections::BTreeMap;

use async_trait::async_trait;
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use serde_json::json;

use super::api::Listed;
use super::{DRAFT, Gitea, lines, roles, wire};
use crate::{CiCheck, CiState, LineThread, Merging, Pull, Pulls, Result, rest};
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{CommitId, RepoId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::run::Person;

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    status: String,
    description: String,
    target_url: String,
}

impl Listed for Status {
    fn id(&self) -> i128 {
        self.id.into()
    }
}

#[derive(Deserialize)]
struct Actions {
    #[serde(alias = "jobs")]
    workflow_runs: Option<Vec<Action>>,
}

/// A workflow's run, or one of its jobs.
#[derive(Deserialize)]
struct Action {
    id: u64,
    html_url: String,
}

#[derive(Deserialize)]
struct Protection {
    enable_merge_whitelist: bool,
    merge_whitelist_usernames: Option<Vec<String>>,
    merge_whitelist_teams: Option<Vec<String>>,
}

#[async_trait]
impl Pulls for Gitea {
    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>> {
        lines::threads(&self.api, &self.locate(repo).await?, pull).await
    }

    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()> {
        lines::reply(&self.api, &self.locate(repo).await?, &self.account().await?, pull, anchor, body).await
    }

    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
        let path = self.locate(repo).await?.path(&format!("commits/{commit}/statuses"));
        let mut all: Vec<Status> = self.api.get("read a commit's checks", &path).list().await?;
        all.sort_by_key(|status| status.id);
        let last: BTreeMap<_, _> = all.into_iter().map(|status| (status.context.clone(), status)).collect();
        let check = |Status { context, status, description, target_url, .. }| {
            // Gitea Actions names a job after its event too, as in "CI / test (push)".
            let job = target_url.find("/actions/runs/").map(|start| target_url[start..].to_owned());
            let name = context.rsplit_once(" (").filter(|_| job.is_some()).map_or(&*context, |(name, _)| name).into();
            CiCheck { name, state: CiState::named(&status), summary: description, log: job }
        };
        Ok(last.into_values().map(check).collect())
    }

    /// A status links to its job's page, whose numbers are not the API's.
    async fn read_log(&self, repo: &RepoId, commit: &CommitId, check: &CiCheck, into: &mut Excerpt) -> Result<()> {
        const PURPOSE: &str = "read a job's log";
        let Some(page) = &check.log else { return Ok(()) };
        let repo = self.locate(repo).await?;
        let runs = self.api.get(PURPOSE, &repo.path("actions/runs")).query("head_sha", commit).query("limit", 50);
        for run in runs.read::<Actions>().await?.workflow_runs.into_iter().flatten() {
            let jobs = self.api.get(PURPOSE, &repo.path(&format!("actions/runs/{}/jobs", run.id))).query("limit", 50);
            let mut jobs = jobs.read::<Actions>().await?.workflow_runs.into_iter().flatten();
            if let Some(job) = jobs.find(|job| job.html_url.ends_with(page)) {
                return self.api.get(PURPOSE, &repo.path(&format!("actions/jobs/{}/logs", job.id))).log(into).await;
            }
        }
        Ok(())
    }

    async fn mark_ready(&self, repo: &RepoId, pull: u64) -> Result<()> {
        let (path, purpose) =
            (self.locate(repo).await?.path(&format!("pulls/{pull}")), format!("mark pull/{pull} ready"));
        let found: wire::Issue = self.api.get(&purpose, &path).read().await?;
        let Some(title) = found.title.strip_prefix(DRAFT) else { return Ok(()) };
        self.api.call(&purpose, Method::PATCH, &path).json(json!({ "title": title })).done().await
    }

    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()> {
        let (path, purpose) =
            (self.locate(repo).await?.path(&format!("issues/{issue}")), format!("reopen issue/{issue}"));
        self.api.call(&purpose, Method::PATCH, &path).json(json!({ "state": "open" })).done().await
    }

    async fn pull_between(&self, repo: &RepoId, source: &str, target: &str) -> Result<Option<Pull>> {
        let repo = self.locate(repo).await?;
        if repo.empty {
            return Ok(None);
        }
        let call = self.api.get("list the pull requests", &repo.path("pulls")).query("state", "open");
        let is_it =
            |pull: &wire::Pull| pull.head.is_in(repo.id) && pull.head.label == source && pull.base.label == target;
        Ok(call.list_until(|pulls| pulls.iter().any(is_it)).await?.into_iter().find(is_it).map(Pull::from))
    }

    async fn may_merge(&self, repo: &RepoId, branch: &str, who: &Person) -> Result<bool> {
        const PURPOSE: &str = "read who may merge";
        let repo = self.locate(repo).await?;
        let rule = self.branch(&repo, branch).await?.effective_branch_protection_name;
        if rule.is_empty() {
            return Ok(true);
        }
        let rule: Protection = self.api.get(PURPOSE, &repo.path(&format!("branch_protections/{rule}"))).read().await?;
        let is_them = |login: &String| login.eq_ignore_ascii_case(&who.login);
        if !rule.enable_merge_whitelist || rule.merge_whitelist_usernames.iter().flatten().any(is_them) {
            return Ok(true);
        }
        for name in rule.merge_whitelist_teams.iter().flatten() {
            let team: wire::Team = self.api.get(PURPOSE, &repo.path(&format!("teams/{name}"))).read().await?;
            if roles::members(&self.api, &team).await?.iter().flatten().any(|user| is_them(&user.login)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The bot is an admin, whom the rules bind as long as it does not send `force_merge`.
    async fn merge(&self, repo: &RepoId, merge: &Merge) -> Result<Merging> {
        let (repo, purpose) = (self.locate(repo).await?, format!("merge pull/{}", merge.pull));
        let method = merge.method.map_or(json!(repo.default_merge_style), |method| json!(method));
        let request = json!({ "Do": method, "head_commit_id": merge.commit });
        let call = self.api.post(&purpose, &repo.path(&format!("pulls/{}/merge", merge.pull)), request);
        for pause in rest::MERGE_PAUSES {
            match call.clone().answer(&[StatusCode::METHOD_NOT_ALLOWED, StatusCode::CONFLICT]).await? {
                answer if answer.status.is_success() => return Ok(Merging::Done),
                answer if answer.complaint().contains("try again later") => tokio::time::sleep(pause).await,
                answer => return Err(self.api.attempt(&purpose).refused(&answer.complaint(), "")),
            }
        }
        Err(self.api.attempt(&purpose).unavailable("it is still being checked for conflicts", ""))
    }
}
