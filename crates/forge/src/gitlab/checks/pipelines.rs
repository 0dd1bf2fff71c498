//! A commit's pipelines on GitLab, and the checks that they hold.

use serde::Deserialize;

use crate::gitlab::api::GitlabApi;
use crate::gitlab::number;
use crate::{CiCheck, CiState, Result};
use forgecrew_domain::check::CheckName;
use forgecrew_domain::ids::{CommitId, RepoId};

const PURPOSE: &str = "read a commit's checks";
/// GitLab allows no deeper nesting of child pipelines.
const DEEPEST_CHILD: usize = 2;

#[derive(Deserialize)]
pub(super) struct GitlabPipeline {
    pub id: u64,
    #[serde(rename = "ref")]
    reference: Option<String>,
    #[serde(default)]
    source: String,
    status: String,
    project_id: Option<u64>,
    /// A list of pipelines leaves this field out.
    yaml_errors: Option<String>,
}

/// The kinds are in order of rank. A merge request goes by the newest of its head's pipelines of the highest kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum PipelineKind {
    /// GitLab makes a pipeline of this kind only to hold commit statuses.
    External,
    Branch,
    MergeRequest,
}

impl GitlabPipeline {
    pub(super) fn kind(&self) -> PipelineKind {
        match self.source.as_str() {
            "external" => PipelineKind::External,
            "merge_request_event" => PipelineKind::MergeRequest,
            _ => PipelineKind::Branch,
        }
    }

    /// Says whether a new head gets a pipeline like this one. Merged results and merge trains run on a commit that
    /// GitLab has made.
    pub(super) fn follows_a_push(&self) -> bool {
        if self.kind() == PipelineKind::MergeRequest {
            return self.reference.as_ref().is_some_and(|reference| reference.ends_with("/head"));
        }
        self.source == "push"
    }

    /// A pipeline ends with no job if `.gitlab-ci.yml` is invalid, or for `[skip ci]`. `statuses` are those of its
    /// commit.
    pub(super) fn has_ended_without_jobs(&self, statuses: &[GitlabCommitStatus]) -> bool {
        let has_ended = ["failed", "skipped", "canceled"].contains(&self.status.as_str());
        let has_statuses = statuses.iter().any(|status| status.pipeline_id == Some(self.id));
        self.kind() != PipelineKind::External && has_ended && !has_statuses
    }
}

/// A job of a pipeline, or what another CI has reported.
#[derive(Deserialize)]
pub(super) struct GitlabCommitStatus {
    id: u64,
    pub name: String,
    pub status: String,
    description: Option<String>,
    #[serde(default)]
    allow_failure: bool,
    pub pipeline_id: Option<u64>,
}

/// A job that starts another pipeline.
#[derive(Deserialize)]
struct Bridge {
    name: String,
    #[serde(default)]
    allow_failure: bool,
    downstream_pipeline: Option<GitlabPipeline>,
}

pub(super) async fn statuses(api: &GitlabApi, repo: &RepoId, commit: &CommitId) -> Result<Vec<GitlabCommitStatus>> {
    api.get(PURPOSE, &format!("projects/{repo}/repository/commits/{commit}/statuses"))?.list().await
}

/// Gives the pipeline that a merge request with this head goes by. A project with CI/CD turned off answers 403.
pub(super) async fn deciding_pipeline(
    api: &GitlabApi,
    repo: &RepoId,
    commit: &CommitId,
) -> Result<Option<GitlabPipeline>> {
    let listing = api.get(PURPOSE, &format!("projects/{repo}/pipelines?sha={commit}"))?;
    let all: Vec<GitlabPipeline> = listing.tolerate(&[403]).list().await?;
    Ok(all.into_iter().max_by_key(|pipeline| (pipeline.kind(), pipeline.id)))
}

pub(super) async fn checks(api: &GitlabApi, repo: &RepoId, commit: &CommitId) -> Result<Vec<CiCheck>> {
    let pipeline = deciding_pipeline(api, repo, commit).await?;
    let statuses = statuses(api, repo, commit).await?;
    let mut checks = last_of_each_name(&statuses);
    let Some(pipeline) = pipeline.filter(|pipeline| pipeline.kind() != PipelineKind::External) else {
        return Ok(checks);
    };
    if pipeline.status == "failed" && pipeline.has_ended_without_jobs(&statuses) {
        let whole: GitlabPipeline =
            api.get(PURPOSE, &format!("projects/{repo}/pipelines/{}", pipeline.id))?.read().await?;
        let summary = whole.yaml_errors.unwrap_or_else(|| "It failed before it had any job.".into());
        checks.push(CiCheck { name: "pipeline".into(), state: CiState::Failed, summary, log: None });
        return Ok(checks);
    }
    checks.extend(checks_of_children(api, repo, pipeline.id).await?);
    Ok(checks)
}

/// A commit's statuses leave out the jobs of child pipelines. Each is named after the jobs that led to it, as in
/// `backend/test`.
async fn checks_of_children(api: &GitlabApi, repo: &RepoId, pipeline: u64) -> Result<Vec<CiCheck>> {
    let mut checks = Vec::new();
    let mut parents = vec![(String::new(), pipeline)];
    for _ in 0..DEEPEST_CHILD {
        for (prefix, parent) in std::mem::take(&mut parents) {
            let listing = api.get(PURPOSE, &format!("projects/{repo}/pipelines/{parent}/bridges"))?;
            for bridge in listing.tolerate(&[403]).list::<Bridge>().await? {
                let Some(child) = bridge.downstream_pipeline else { continue };
                if bridge.allow_failure || child.project_id != Some(number(repo)) {
                    continue;
                }
                let prefix = format!("{prefix}{}/", bridge.name);
                let jobs: Vec<GitlabCommitStatus> =
                    api.get(PURPOSE, &format!("projects/{repo}/pipelines/{}/jobs", child.id))?.list().await?;
                for check in last_of_each_name(&jobs) {
                    checks.push(CiCheck { name: format!("{prefix}{}", check.name), ..check });
                }
                parents.push((prefix, child.id));
            }
        }
    }
    Ok(checks)
}

/// A commit can have several pipelines, each with a job of the same name.
fn last_of_each_name(statuses: &[GitlabCommitStatus]) -> Vec<CiCheck> {
    let mut last: Vec<&GitlabCommitStatus> = statuses.iter().collect();
    last.sort_by(|one, other| one.name.cmp(&other.name).then(other.id.cmp(&one.id)));
    last.dedup_by(|older, newer| older.name == newer.name);
    let check = |it: &GitlabCommitStatus| {
        let need_not_pass =
            it.allow_failure || (it.status == "created" && waits_for_a_person(it.pipeline_id, statuses));
        CiCheck {
            name: it.name.clone(),
            state: if need_not_pass { CiState::Passed } else { CiState::named(&it.status) },
            summary: it.description.clone().unwrap_or_default(),
            log: Some(it.id.to_string()),
        }
    };
    last.into_iter().map(check).collect()
}

/// The jobs behind a blocking manual job stay `created` until someone starts that.
fn waits_for_a_person(pipeline: Option<u64>, statuses: &[GitlabCommitStatus]) -> bool {
    let mut jobs = statuses.iter().filter(|it| it.pipeline_id == pipeline && !CheckName::is_ours(&it.name));
    let is_blocked = jobs.clone().any(|job| job.status == "manual" && !job.allow_failure);
    is_blocked && !jobs.any(|job| job.status != "created" && CiState::named(&job.status) == CiState::Running)
}
