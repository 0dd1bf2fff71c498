//! CI jobs as runners: starting one, and reading the token with which it proves itself.

use async_trait::async_trait;
use serde_json::Value;

use crate::Result;
use crate::oidc::JobClaims;
use forgecrew_domain::ids::{RepoId, RunId};

#[async_trait]
pub trait CiJobs: Sync {
    /// Starts the CI job that serves one run as its runner. `job` is the repository's setting of that name.
    async fn start_job(&self, repo: &RepoId, default_branch: &str, job: &str, run: &RunId) -> Result<()>;
    /// Gives the address of whoever signs the jobs' tokens.
    fn job_issuer(&self) -> String;
    /// Reads the claims of a token that [`crate::oidc::verify`] has accepted.
    fn job_claims(&self, verified: &Value, default_branch: &str, job: &str) -> JobClaims;
}
