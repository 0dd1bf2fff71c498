//! Pipelines, and the commit statuses that join them.

use serde_json::{Value, json};

use super::super::server::{Reply, Request};
use super::super::world::{Check, World};
use super::{list, objects};

#[derive(Clone, Default)]
pub struct Pipeline {
    pub id: u64,
    pub commit: String,
    /// Such as `push`, `merge_request_event`, `parent_pipeline` or `external`.
    pub source: &'static str,
    pub yaml_errors: Option<&'static str>,
    /// For a child: its parent, and the job there that started it.
    pub parent: Option<(u64, &'static str)>,
    /// It exists only once the project's pipelines have been listed so many more times.
    pub listings_until_made: u32,
}

pub fn add(world: &mut World, project: usize, pipeline: Pipeline) -> u64 {
    let id = world.id();
    world.projects[project].pipelines.push(Pipeline { id, ..pipeline });
    id
}

/// Newest first, and without the children.
fn existing(world: &World, project: usize) -> impl Iterator<Item = &Pipeline> {
    world.projects[project].pipelines.iter().rev().filter(|it| it.listings_until_made == 0 && it.parent.is_none())
}

pub fn route(world: &mut World, request: &Request, path: &[&str], project: usize) -> Option<Reply> {
    let it = &world.projects[project];
    Some(match (request.method.as_str(), path) {
        ("GET", ["pipelines"]) => {
            let fits = |it: &&Pipeline| request.asks("sha").is_none_or(|commit| commit == it.commit);
            let all = existing(world, project).filter(fits).map(|it| object(world, project, it)).collect();
            for pipeline in &mut world.projects[project].pipelines {
                pipeline.listings_until_made = pipeline.listings_until_made.saturating_sub(1);
            }
            list(world, request, all)
        }
        ("GET", ["pipelines", id, rest @ ..]) => {
            let pipeline = it.pipelines.iter().find(|it| it.id.to_string() == *id)?;
            match rest {
                [] => {
                    let mut whole = object(world, project, pipeline);
                    whole["yaml_errors"] = json!(pipeline.yaml_errors);
                    Reply::new(200, whole)
                }
                ["jobs"] => {
                    let jobs = it.checks.iter().filter(|check| check.suite == pipeline.id);
                    let job = |it: &Check| json!({ "id": it.id, "name": it.name, "status": objects::status_of(it) });
                    list(world, request, jobs.map(job).collect())
                }
                ["bridges"] => {
                    let bridge = |child: &Pipeline| {
                        let (_, name) = child.parent.filter(|(parent, _)| *parent == pipeline.id)?;
                        Some(json!({ "name": name, "downstream_pipeline": object(world, project, child) }))
                    };
                    list(world, request, it.pipelines.iter().filter_map(bridge).collect())
                }
                _ => return None,
            }
        }
        ("GET", ["repository", "commits", commit, "statuses"]) => {
            let is_a_childs = |check: &Check| it.pipelines.iter().any(|it| it.id == check.suite && it.parent.is_some());
            let own = it.last_checks(commit, false).into_iter().filter(|check| !is_a_childs(check));
            list(world, request, own.map(status).collect())
        }
        ("POST", ["statuses", commit]) => set_status(world, request, project, commit)?,
        _ => return None,
    })
}

/// Its state follows from its jobs alone, once it has any.
fn object(world: &World, project: usize, pipeline: &Pipeline) -> Value {
    let it = &world.projects[project];
    let jobs: Vec<_> =
        it.last_checks(&pipeline.commit, false).into_iter().filter(|it| it.suite == pipeline.id).collect();
    let any = |state: &str| jobs.iter().any(|job| job.state == state);
    let state = match () {
        () if jobs.is_empty() && pipeline.yaml_errors.is_some() => "failed",
        () if jobs.is_empty() || any("pending") => "running",
        () if any("failure") => "failed",
        () => "success",
    };
    let reference = if pipeline.source == "merge_request_event" { "refs/merge-requests/1/head" } else { "a-branch" };
    json!({
        "id": pipeline.id, "project_id": it.id, "sha": pipeline.commit, "ref": reference, "source": pipeline.source, "status": state,
    })
}

fn status(check: &Check) -> Value {
    json!({
        "id": check.id, "sha": check.commit, "name": check.name, "status": objects::status_of(check),
        "description": check.sent["description"], "allow_failure": false, "pipeline_id": check.suite,
    })
}

/// It joins the pipeline that is named, or the commit's newest, or a new external one.
fn set_status(world: &mut World, request: &Request, project: usize, commit: &str) -> Option<Reply> {
    let named = request.text("pipeline_id");
    let fits = |it: &&Pipeline| it.commit == commit && (named.is_empty() || named == it.id.to_string());
    let joined = existing(world, project).find(fits).map(|pipeline| pipeline.id);
    let branches = world.git(project, &["branch", "--contains", commit])?;
    if joined.is_none() && !named.is_empty() {
        return Some(Reply::error(404, "404 Pipeline for pipeline_id, sha and ref Not Found"));
    }
    if joined.is_none() && branches.is_empty() && request.text("ref").is_empty() {
        return Some(Reply::error(404, "404 References for commit Not Found"));
    }
    let name = request.text("name");
    let state = match request.text("state") {
        "pending" | "running" => "pending",
        "success" => "success",
        "failed" => "failure",
        _ => return Some(Reply::new(400, json!({ "error": "state does not have a valid value" }))),
    };
    let external = Pipeline { commit: commit.into(), source: "external", ..Pipeline::default() };
    let suite = joined.unwrap_or_else(|| add(world, project, external));
    let last = world.projects[project].checks.iter().rfind(|check| check.suite == suite && check.name == name);
    if state == "pending" && last.is_some_and(|last| last.state == state) {
        return Some(Reply::error(400, "Cannot transition status via :run from :running"));
    }
    let (id, sent) = (world.id(), request.body.clone());
    let check =
        Check { id, commit: commit.into(), name: name.into(), state: state.into(), sent, suite, ..Check::default() };
    world.projects[project].checks.push(check.clone());
    Some(Reply::new(201, status(&check)))
}
