//! A commit's checks on Gitea, which are all commit statuses.

use std::collections::BTreeMap;

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;

use super::Gitea;
use super::api::Listed;
use crate::{Check, Checks, CiCheck, CiState, Result};
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::ids::{CommitId, RepoId};

#[derive(Deserialize)]
struct GiteaCommitStatus {
    id: u64,
    context: String,
    status: String,
    description: String,
    target_url: String,
}

impl Listed for GiteaCommitStatus {
    fn id(&self) -> i128 {
        self.id.into()
    }
}

#[derive(Deserialize)]
struct RunOrJobPage {
    #[serde(rename = "workflow_runs", alias = "jobs")]
    entries: Option<Vec<RunOrJob>>,
}

/// A workflow's run, or one of its jobs.
#[derive(Deserialize)]
struct RunOrJob {
    id: u64,
    html_url: String,
}

#[async_trait]
impl Checks for Gitea {
    /// Gitea has no check runs. Of a commit's statuses with one name, it shows and counts the last.
    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()> {
        let path = self.locate(repo).await?.path(&format!("statuses/{}", check.commit));
        let status = check.as_status("warning");
        self.api.call(format!("set the check `{}`", check.name), Method::POST, &path).json(status).done().await
    }

    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
        let path = self.locate(repo).await?.path(&format!("commits/{commit}/statuses"));
        let mut all: Vec<GiteaCommitStatus> = self.api.get("read a commit's checks", &path).list().await?;
        all.sort_by_key(|status| status.id);
        let last: BTreeMap<_, _> = all.into_iter().map(|status| (status.context.clone(), status)).collect();
        let check = |GiteaCommitStatus { context, status, description, target_url, .. }| {
            // Gitea Actions names a job after its event too, as in "CI / test (push)".
            let job = target_url.find("/actions/runs/").map(|start| target_url[start..].to_owned());
            let name = match context.rsplit_once(" (") {
                Some((name, _event)) if job.is_some() => name,
                _ => &context,
            };
            CiCheck { name: name.into(), state: CiState::named(&status), summary: description, log: job }
        };
        Ok(last.into_values().map(check).collect())
    }

    /// A status links to its job's page, whose numbers are not the API's.
    async fn read_log(&self, repo: &RepoId, commit: &CommitId, check: &CiCheck, into: &mut Excerpt) -> Result<()> {
        const PURPOSE: &str = "read a job's log";
        let Some(page) = &check.log else { return Ok(()) };
        let repo = self.locate(repo).await?;
        let runs = self.api.get(PURPOSE, &repo.path("actions/runs")).query("head_sha", commit).query("limit", 50);
        for run in runs.read::<RunOrJobPage>().await?.entries.into_iter().flatten() {
            let jobs = self.api.get(PURPOSE, &repo.path(&format!("actions/runs/{}/jobs", run.id))).query("limit", 50);
            let mut jobs = jobs.read::<RunOrJobPage>().await?.entries.into_iter().flatten();
            if let Some(job) = jobs.find(|job| job.html_url.ends_with(page)) {
                let path = repo.path(&format!("actions/jobs/{}/logs", job.id));
                return self.api.get(PURPOSE, &path).read_log(into).await;
            }
        }
        Ok(())
    }
}
