//! A gate's verdict on GitHub: a check run for an App, and a commit status for a plain token.

use axum::http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::github::api::GithubApi;
use crate::{Annotation, Check, Result};
use forgecrew_domain::check::{CheckState, Level};
use forgecrew_domain::ids::{RepoId, ThreadId};

/// The identifier of our "Run again" button.
pub(crate) const RERUN: &str = "rerun";
/// One request takes this many annotations. A second request would append, so trying it again would double them.
const MOST_ANNOTATIONS: usize = 50;

/// Gives the pull request that a check run's `external_id` names. A fork's check runs name none themselves.
pub(crate) fn thread_in(external_id: &str) -> Option<ThreadId> {
    external_id.strip_prefix("pull/")?.split(':').next()?.parse().ok().map(ThreadId::Pull)
}

#[derive(Deserialize)]
struct OwnCheckRunPage {
    check_runs: Vec<OwnCheckRun>,
}

#[derive(Deserialize)]
struct OwnCheckRun {
    id: u64,
    external_id: Option<String>,
    status: String,
}

pub(super) async fn set(api: &GithubApi, repo: &RepoId, check: &Check) -> Result<()> {
    let purpose = format!("set the check `{}`", check.name);
    let Some(app) = api.app() else {
        let call = api.in_repo(repo).call(purpose, Method::POST, &format!("statuses/{}", check.commit));
        return call.json(check.as_status("success")).done().await;
    };

    let external_id = format!("{}:{}", check.thread, check.key);
    let is_this_check = |run: &OwnCheckRun| run.external_id.as_ref() == Some(&external_id);
    let listing = api.in_repo(repo).get(&purpose, &format!("commits/{}/check-runs", check.commit));
    let listing = listing.query("check_name", &check.name).query("app_id", app.id).query("filter", "all");
    let runs = listing.pages(|page: OwnCheckRunPage| page.check_runs, is_this_check).await?;

    let mut run = check_run(check);
    let Some(earlier) = runs.into_iter().find(is_this_check) else {
        run["head_sha"] = check.commit.as_str().into();
        run["external_id"] = external_id.into();
        return api.in_repo(repo).call(purpose, Method::POST, "check-runs").json(run).done().await;
    };
    if earlier.status == "completed" || check.state == CheckState::Running {
        return Ok(());
    }
    api.in_repo(repo).call(purpose, Method::PATCH, &format!("check-runs/{}", earlier.id)).json(run).done().await
}

fn check_run(check: &Check) -> Value {
    let annotations: Vec<_> = check.annotations.iter().take(MOST_ANNOTATIONS).map(annotation).collect();
    let output =
        json!({ "title": check.summary.as_str(), "summary": check.details.as_str(), "annotations": annotations });
    let conclusion = match check.state {
        CheckState::Running => return json!({ "name": check.name, "status": "in_progress", "output": output }),
        CheckState::Passed => "success",
        CheckState::Warned => "neutral",
        CheckState::Failed => "failure",
    };
    let button = json!({ "label": "Run again", "description": "Run both gates on this commit", "identifier": RERUN });
    json!({
        "name": check.name,
        "status": "completed",
        "output": output,
        "conclusion": conclusion,
        "actions": [button],
    })
}

fn annotation(Annotation { path, line, level, message }: &Annotation) -> Value {
    let level = match level {
        Level::Note => "notice",
        Level::Warning => "warning",
        Level::Failure => "failure",
    };
    json!({
        "path": path,
        "start_line": line,
        "end_line": line,
        "annotation_level": level,
        "message": message.as_str(),
    })
}
