//! A commit's checks on GitHub, which are check runs and commit statuses.

mod check_runs;
mod report;

use async_trait::async_trait;
use axum::http::Method;
use serde::Deserialize;
use tracing::Instrument;

pub(super) use self::check_runs::CheckRunRefusals;
pub(super) use self::report::{RERUN, thread_in};
use super::Github;
use crate::{Check, Checks, CiCheck, CiState, Result, rest};
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::ids::{CommitId, RepoId};

#[derive(Deserialize)]
struct CommitStatusPage {
    statuses: Vec<GithubCommitStatus>,
}

#[derive(Deserialize)]
struct GithubCommitStatus {
    context: String,
    state: String,
    description: Option<String>,
}

#[async_trait]
impl Checks for Github {
    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()> {
        report::set(&self.api, repo, check).await
    }

    /// An App may lack the permission to read statuses, which `doctor` reports, and a fine-grained token cannot read
    /// check runs. Either list then counts as empty.
    async fn checks(&self, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
        let runs = check_runs::read(&self.api, repo, commit).await?;
        let listing =
            self.api.in_repo(repo).get("read a commit's checks", &format!("commits/{commit}/status")).tolerate(&[403]);
        let statuses = listing.pages(|page: CommitStatusPage| page.statuses, |_| false).await?;
        let statuses = statuses.into_iter().map(|GithubCommitStatus { context, state, description }| CiCheck {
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
        let Some(job) = &check.log else { return Ok(()) };
        let attempt = self.api.attempt(PURPOSE);
        let found =
            self.api.in_repo(repo).get(PURPOSE, &format!("actions/jobs/{job}/logs")).tolerate(&[302]).send().await?;
        let client = rest::client().map_err(|error| attempt.unanswered(error))?;
        let request = client.get(found.header("location").unwrap_or_default());
        let span = rest::request_span(&self.api.name, &Method::GET, "(a job's log)");
        let answer = rest::read_log(request, &attempt, into).instrument(span).await?;
        if answer.status.is_success() { Ok(()) } else { Err(attempt.refused(&answer.status.to_string(), "")) }
    }
}
