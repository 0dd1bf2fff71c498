//! GitLab's pipelines as runners. The setting `job` names a protected branch.

use async_trait::async_trait;
use gitlab::api::projects::pipelines::{CreatePipeline, PipelineVariable};
use serde_json::Value;

use super::Gitlab;
use crate::oidc::{JobClaims, claim};
use crate::{CiJobs, Result};
use forgecrew_domain::ids::{RepoId, RunId};

#[async_trait]
impl CiJobs for Gitlab {
    /// The job has a branch of its own, since a pipeline on the default branch might deploy.
    async fn start_job(&self, repo: &RepoId, default: &str, branch: &str, run: &RunId) -> Result<()> {
        if branch == default {
            let remedy = "Give the runner's job a branch of its own, and name that as `job`.";
            return Err(self.api.attempt("start a CI job").refused("`job` names the default branch", remedy));
        }
        let variable = PipelineVariable::builder().key("FORGECREW_RUN").value(run.as_str()).build();
        let new = CreatePipeline::builder().project(repo.as_str()).ref_(branch).variables(variable.into_iter()).build();
        self.api.endpoint(format!("start a pipeline on `{branch}`, with a variable"), new)?.done().await
    }

    fn job_issuer(&self) -> String {
        self.api.url.clone()
    }

    fn job_claims(&self, claims: &Value, _: &str, branch: &str) -> JobClaims {
        JobClaims {
            repo: claim(claims, "project_id"),
            started_by: claim(claims, "user_id"),
            was_dispatched: claims["pipeline_source"] == "api",
            is_the_named: claims["ref_type"] == "branch"
                && claims["ref"] == branch
                && claims["ref_protected"] == "true",
        }
    }
}
