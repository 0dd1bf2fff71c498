//! A gate's verdict on GitHub: a check run for an App, and a commit status for a plain token.

use axum::http::Method;
use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use crate::{Annotation, Check, Result};
use forgecrew_domain::check::{CheckState, Level};
use forgecrew_domain::ids::{RepoId, ThreadId};

/// The identifier of our button.
pub const RERUN: &str = "rerun";
/// What one request takes. A second would append, so that trying it again would double them.
const MOST_ANNOTATIONS: usize = 50;

/// The pull request that a check run's `external_id` names. A fork's check runs name none themselves.
pub fn thread_in(external_id: &str) -> Option<ThreadId> {
    external_id.strip_prefix("pull/")?.split(':').next()?.parse().ok().map(ThreadId::Pull)
}

pub async fn set(api: &Api, repo: &RepoId, check: &Check) -> Result<()> {
    let purpose = format!("set the check `{}`", check.name);
    let Some(app) = api.app() else {
        return api
            .write(repo, Method::POST, &format!("statuses/{}", check.commit), purpose)
            .json(check.as_status("success"))
            .done()
            .await;
    };

    #[derive(Deserialize)]
    struct Page {
        check_runs: Vec<CheckRun>,
    }
    #[derive(Deserialize)]
    struct CheckRun {
        id: u64,
        external_id: Option<String>,
        status: String,
    }

    let external_id = format!("{}:{}", check.thread, check.key);
    let is_this = |run: &CheckRun| run.external_id.as_ref() == Some(&external_id);
    let listing = api.get(repo, &format!("commits/{}/check-runs", check.commit), &purpose);
    let listing = listing.query("check_name", &check.name).query("app_id", app.id).query("filter", "all");
    let earlier = listing.pages(|page: Page| page.check_runs, is_this).await?.into_iter().find(is_this);

    let annotations: Vec<_> = check.annotations.iter().take(MOST_ANNOTATIONS).map(annotation).collect();
    let output =
        json!({ "title": check.summary.as_str(), "summary": check.details.as_str(), "annotations": annotations });
    let mut run = json!({ "name": check.name, "status": "in_progress", "output": output });
    if check.state != CheckState::Running {
        run["status"] = "completed".into();
        run["conclusion"] = match check.state {
            CheckState::Passed => "success",
            CheckState::Warned => "neutral",
            CheckState::Running | CheckState::Failed => "failure",
        }
        .into();
        run["actions"] =
            json!([{ "label": "Run again", "description": "Run both gates on this commit", "identifier": RERUN }]);
    }
    match earlier {
        Some(earlier) if earlier.status == "completed" || check.state == CheckState::Running => Ok(()),
        Some(CheckRun { id, .. }) => {
            api.write(repo, Method::PATCH, &format!("check-runs/{id}"), purpose).json(run).done().await
        }
        None => {
            (run["head_sha"], run["external_id"]) = (check.commit.as_str().into(), external_id.into());
            api.write(repo, Method::POST, "check-runs", purpose).json(run).done().await
        }
    }
}

fn annotation(Annotation { path, line, level, message }: &Annotation) -> serde_json::Value {
    let level = match level {
        Level::Note => "notice",
        Level::Warning => "warning",
        Level::Failure => "failure",
    };
    json!({ "path": path, "start_line": line, "end_line": line, "annotation_level": level, "message": message.as_str() })
}
