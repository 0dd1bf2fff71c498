//! A gate's verdict on GitLab: a commit status, in the pipeline that the merge request goes by. Left to itself, GitLab
//! would put it in the commit's newest pipeline, or make one that can pass for the project's own.

use std::time::Duration;

use gitlab::api::projects::repository::commits::{CommitStatusState, CreateCommitStatus};

use super::pipelines::{self, GitlabPipeline, PipelineKind};
use crate::gitlab::api::GitlabApi;
use crate::{Check, CiState, Result};
use forgecrew_domain::check::{CheckName, CheckState};
use forgecrew_domain::ids::{RepoId, ThreadId};

/// The pauses between asking for a pipeline, which GitLab makes in the background. It may never come, as the project's
/// rules decide.
const PIPELINE_PAUSES: [Duration; 30] = [Duration::from_secs(1); 30];
const RECENT_PIPELINES: usize = 50;

pub(super) async fn set(api: &GitlabApi, repo: &RepoId, check: &Check) -> Result<()> {
    let mut pipeline = pipelines::deciding_pipeline(api, repo, &check.commit).await?;
    let mut statuses = pipelines::statuses(api, repo, &check.commit).await?;
    let is_the_first = !statuses.iter().any(|status| CheckName::is_ours(&status.name));
    if is_the_first && kind_of(pipeline.as_ref()) < PipelineKind::MergeRequest {
        pipeline = wait_for_the_usual_pipeline(api, repo, check, pipeline).await?;
        statuses = pipelines::statuses(api, repo, &check.commit).await?;
    }

    // A status is updated only within its own pipeline, so one that began in another would run for ever.
    let deciding_id = pipeline.as_ref().map(|pipeline| pipeline.id);
    if check.state != CheckState::Running {
        for earlier in statuses.iter().filter(|status| status.name == check.name) {
            if CiState::named(&earlier.status) == CiState::Running && earlier.pipeline_id != deciding_id {
                post(api, repo, check, earlier.pipeline_id).await?;
            }
        }
    }
    // As a pipeline's only job, a status would decide it, and could turn it green.
    if pipeline.is_some_and(|pipeline| pipeline.has_ended_without_jobs(&statuses)) {
        tracing::warn!(%repo, commit = %check.commit, "`{}` is not set, as the pipeline ended with no job", check.name);
        return Ok(());
    }
    post(api, repo, check, deciding_id).await
}

fn kind_of(pipeline: Option<&GitlabPipeline>) -> PipelineKind {
    pipeline.map_or(PipelineKind::External, GitlabPipeline::kind)
}

/// The project's recent pipelines show which kind is to come, if any.
async fn wait_for_the_usual_pipeline(
    api: &GitlabApi,
    repo: &RepoId,
    check: &Check,
    mut found: Option<GitlabPipeline>,
) -> Result<Option<GitlabPipeline>> {
    let path = format!("projects/{repo}/pipelines?per_page={RECENT_PIPELINES}");
    let call = api.get("read the project's recent pipelines", &path)?.tolerate(&[403]);
    let Some(recent) = call.read_if_there::<Vec<GitlabPipeline>>().await? else { return Ok(found) };
    let on_heads = recent.iter().filter(|pipeline| pipeline.follows_a_push());
    let usual = on_heads.map(GitlabPipeline::kind).max().unwrap_or(PipelineKind::External);
    for pause in PIPELINE_PAUSES {
        if kind_of(found.as_ref()) >= usual {
            break;
        }
        tokio::time::sleep(pause).await;
        found = pipelines::deciding_pipeline(api, repo, &check.commit).await?;
    }
    Ok(found)
}

async fn post(api: &GitlabApi, repo: &RepoId, check: &Check, pipeline: Option<u64>) -> Result<()> {
    let mut status = CreateCommitStatus::builder();
    status.project(repo.as_str()).commit(check.commit.as_str()).name(&check.name).description(check.summary.as_str());
    if let Some(link) = &check.link {
        status.target_url(link);
    }
    status.state(match check.state {
        CheckState::Running => CommitStatusState::Running,
        CheckState::Passed | CheckState::Warned => CommitStatusState::Success,
        CheckState::Failed => CommitStatusState::Failed,
    });
    let mut call = api.endpoint(format!("set the check `{}`", check.name), status.build())?.tolerate(&[400, 404]);
    if let Some(pipeline) = pipeline {
        call = call.field("pipeline_id", &pipeline.to_string());
    }
    let mut answer = call.send().await?;
    // No branch of ours holds a fork's commit.
    if let (404, ThreadId::Pull(iid)) = (answer.status.as_u16(), check.thread) {
        call = call.field("ref", &format!("refs/merge-requests/{iid}/head"));
        answer = call.send().await?;
    }
    let is_set = answer.status.is_success() || answer.error_message().contains("Cannot transition status");
    if is_set { Ok(()) } else { Err(call.rejected(&answer)) }
}
