//! The check runs of a commit that still count. GitHub gives the last of each name only within one check suite, and
//! each run of a workflow is a suite of its own.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::github::api::GithubApi;
use crate::github::wire::WithId;
use crate::{CiCheck, CiState, Result};
use forgecrew_domain::ids::{CommitId, RepoId};

const PURPOSE: &str = "read a commit's checks";
const REFUSAL_HOLDS_FOR: Duration = Duration::from_secs(3600);

/// Remembers when a plain token was last refused each repository's check runs. A fine-grained token is always refused,
/// and each refusal counts against the hourly limit.
#[derive(Default)]
pub(crate) struct CheckRunRefusals(Mutex<HashMap<RepoId, Instant>>);

impl CheckRunRefusals {
    fn record(&self, repo: &RepoId) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(repo.clone(), Instant::now());
    }

    fn is_recent(&self, repo: &RepoId) -> bool {
        let refusals = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        refusals.get(repo).is_some_and(|at| at.elapsed() < REFUSAL_HOLDS_FOR)
    }
}

#[derive(Deserialize)]
struct CheckRunPage {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    app: Option<CheckRunApp>,
    check_suite: Option<WithId>,
    output: CheckRunOutput,
}

#[derive(Deserialize, PartialEq)]
struct CheckRunApp {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct CheckRunOutput {
    title: Option<String>,
    summary: Option<String>,
}

#[derive(Deserialize)]
struct WorkflowRunPage {
    workflow_runs: Vec<WorkflowRun>,
}

#[derive(Deserialize)]
struct WorkflowRun {
    workflow_id: u64,
    event: String,
    check_suite_id: Option<u64>,
}

/// The key is the id of a run's check suite.
type Workflows = HashMap<u64, WorkflowRun>;

pub(super) async fn read(api: &GithubApi, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
    if api.app().is_none() && api.check_run_refusals.is_recent(repo) {
        return Ok(Vec::new());
    }
    let listing = api.in_repo(repo).get(PURPOSE, &format!("commits/{commit}/check-runs")).tolerate(&[403]);
    let Some(runs) = listing.pages_if_there(|page: CheckRunPage| page.check_runs, |_| false).await? else {
        api.check_run_refusals.record(repo);
        return Ok(Vec::new());
    };
    let mut workflows = Workflows::new();
    if a_job_may_be_superseded(&runs) {
        let listing = api.in_repo(repo).get(PURPOSE, "actions/runs").query("head_sha", commit).tolerate(&[403]);
        for run in listing.pages(|page: WorkflowRunPage| page.workflow_runs, |_| false).await? {
            if let Some(suite) = run.check_suite_id {
                workflows.insert(suite, run);
            }
        }
    }
    let current = runs.iter().filter(|run| !runs.iter().any(|other| other.supersedes(run, &workflows)));
    Ok(current.map(CheckRun::as_check).collect())
}

fn a_job_may_be_superseded(runs: &[CheckRun]) -> bool {
    let mut names = HashSet::new();
    runs.iter().filter(|run| run.is_a_job()).any(|job| job.state() == CiState::Cancelled || !names.insert(&job.name))
}

impl CheckRun {
    fn is_a_job(&self) -> bool {
        self.app.as_ref().is_some_and(|app| app.slug.as_deref() == Some("github-actions"))
    }

    fn state(&self) -> CiState {
        CiState::named(self.conclusion.as_deref().unwrap_or_default())
    }

    fn workflow<'a>(&self, workflows: &'a Workflows) -> Option<&'a WorkflowRun> {
        workflows.get(&self.check_suite.as_ref()?.id)
    }

    fn supersedes(&self, other: &Self, workflows: &Workflows) -> bool {
        if self.id <= other.id || self.app != other.app {
            return false;
        }
        let (Some(ours), Some(theirs)) = (self.workflow(workflows), other.workflow(workflows)) else {
            return self.name == other.name;
        };
        if ours.workflow_id != theirs.workflow_id {
            return false;
        }
        // The name does not matter here: a job that was cancelled before its matrix was expanded has another.
        if other.state() == CiState::Cancelled && ours.check_suite_id > theirs.check_suite_id {
            return true;
        }
        // A workflow that runs for the push and for the pull request tests two different trees.
        self.name == other.name && ours.event == theirs.event
    }

    fn as_check(&self) -> CiCheck {
        let CheckRunOutput { title, summary } = &self.output;
        CiCheck {
            name: self.name.clone(),
            state: self.state(),
            summary: title.iter().chain(summary).map(String::as_str).collect::<Vec<_>>().join("\n"),
            log: if self.is_a_job() { Some(self.id.to_string()) } else { None },
        }
    }
}
