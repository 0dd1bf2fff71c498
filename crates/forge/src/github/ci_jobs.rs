//! Jobs of GitHub Actions as runners. The setting `job` names a workflow's file.

use async_trait::async_trait;
use axum::http::Method;
use serde_json::{Value, json};

use super::Github;
use crate::oidc::{JobClaims, claim};
use crate::{CiJobs, Result};
use forgecrew_domain::ids::{RepoId, RunId};

#[async_trait]
impl CiJobs for Github {
    async fn start_job(&self, repo: &RepoId, branch: &str, workflow: &str, run: &RunId) -> Result<()> {
        let purpose = format!("start the workflow `{workflow}`");
        let call =
            self.api.in_repo(repo).call(purpose, Method::POST, "actions/workflows").part(workflow).part("dispatches");
        call.json(json!({ "ref": branch, "inputs": { "run": run } })).done().await
    }

    fn job_issuer(&self) -> String {
        self.api.urls.job_issuer()
    }

    fn job_claims(&self, claims: &Value, branch: &str, job: &str) -> JobClaims {
        let named_workflow = format!("{}/.github/workflows/{job}@refs/heads/{branch}", claim(claims, "repository"));
        JobClaims {
            repo: claim(claims, "repository_id"),
            started_by: claim(claims, "actor_id"),
            was_dispatched: claims["event_name"] == "workflow_dispatch",
            is_the_named: claims["workflow_ref"] == named_workflow && claims["ref"] == format!("refs/heads/{branch}"),
        }
    }
}
