//! A commit's checks on GitLab, which are the jobs and the commit statuses in its pipelines.

mod pipelines;
mod statuses;

use async_trait::async_trait;

use super::Gitlab;
use crate::{Check, Checks, CiCheck, Result};
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::ids::{CommitId, RepoId};

#[async_trait]
impl Checks for Gitlab {
    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()> {
        statuses::set(&self.api, repo, check).await
    }

    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
        pipelines::checks(&self.api, repo, commit).await
    }

    /// A status that is no job has no trace, and GitLab answers 404 for it.
    async fn read_log(&self, repo: &RepoId, _: &CommitId, check: &CiCheck, into: &mut Excerpt) -> Result<()> {
        let Some(job) = &check.log else { return Ok(()) };
        let call = self.api.get("read a job's log", &format!("projects/{repo}/jobs/{job}/trace"))?;
        call.tolerate(&[404]).read_log(into).await
    }
}
