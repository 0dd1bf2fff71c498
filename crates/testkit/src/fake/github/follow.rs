//! The endpoints that see a pull request through: replies, the repository's own CI, branches and merges.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::super::super::host::Number;
use super::super::super::util::unique;
use super::super::merging::Obstacle;
use super::super::server::{Reply, Request};
use super::super::world::{At, World};
use super::{list, not_found, objects};

pub(super) fn route(world: &mut World, request: &Request, path: &[&str], project: usize, user: u64) -> Option<Reply> {
    let find =
        |world: &World, number: &str| world.find(project, Number { number: number.parse().ok()?, is_pull: false });
    Some(match (request.method.as_str(), path) {
        ("PATCH", ["issues", number]) if request.body["milestone"].is_u64() => {
            let at = find(world, number)?;
            world.topic_mut(at).milestone = request.body["milestone"].as_u64();
            Reply::new(200, objects::issue(world, at))
        }
        ("PATCH", ["issues", number]) => {
            let at = find(world, number)?;
            if let Some(state) = request.body["state"].as_str() {
                world.set_open(at, user, state == "open");
            }
            if let Some(body) = request.body["body"].as_str() {
                (world.topic_mut(at).title, world.topic_mut(at).body) = (request.text("title").into(), body.into());
            }
            Reply::new(200, objects::issue(world, at))
        }
        ("PATCH", ["pulls", number]) => {
            let at = find(world, number)?;
            world.topic_mut(at).body = request.text("body").into();
            Reply::new(200, objects::pull(world, at))
        }
        ("POST", ["pulls", number, "requested_reviewers"]) => {
            let at = find(world, number)?;
            let id = *world.users.iter().find(|(_, login)| request.body["reviewers"][0] == **login)?.0;
            let reviewers = &mut world.topic_mut(at).pull.as_mut()?.requested_reviewers;
            reviewers.extend((!reviewers.contains(&id)).then_some(id));
            Reply::new(201, objects::pull(world, at))
        }
        ("POST", ["issues"]) => {
            let at = world.open(project, user, request.text("title"), request.text("body"), None);
            Reply::new(201, objects::issue(world, at))
        }
        ("POST", ["issues", number, "dependencies", "blocked_by"]) => {
            let at = find(world, number)?;
            let blocker = world.projects[project].topics.iter().find(|it| request.body["issue_id"] == it.id)?.number;
            world.topic_mut(at).blockers.push(blocker);
            Reply::new(201, objects::issue(world, at))
        }
        ("POST", ["issues", number, "sub_issues"]) => {
            let parent = find(world, number)?;
            let part = world.projects[project].topics.iter_mut().find(|it| request.body["sub_issue_id"] == it.id)?;
            match std::mem::replace(&mut part.parent, number.parse().ok()?) {
                0 => Reply::new(201, objects::issue(world, parent)),
                _ => Reply::error(422, "Validation Failed"),
            }
        }
        ("POST", ["pulls", number, "comments", id, "replies"]) => {
            let at = find(world, number)?;
            let note = world.reply(at, user, id.parse().ok()?, request.text("body"))?;
            Reply::new(201, objects::line_comment(world, at, &note)?)
        }
        ("PUT", ["pulls", _, "merge-async"]) if world.quirks.lacks_merge_async => not_found(),
        // For a bot that may bypass the rules and the queue.
        ("PUT", ["pulls", number, "merge"]) => {
            let at = find(world, number)?;
            if request.text("sha") != world.topic(at).pull.as_ref()?.head {
                return Some(Reply::error(409, "Head branch was modified. Review and try the merge again."));
            }
            let commit = world.merge_with_a_message(
                at,
                user,
                request.text("merge_method") != "merge",
                request.text("commit_message"),
            )?;
            Reply::new(200, json!({ "sha": commit, "merged": true, "message": "Pull Request successfully merged" }))
        }
        ("GET", ["actions", "runs"]) => {
            let jobs = world.projects[project].checks.iter().filter(|it| Some(&*it.commit) == request.asks("head_sha"));
            let runs: BTreeMap<_, _> =
                jobs.filter_map(|job| Some((job.suite, objects::workflow_run(world, project, job)?))).collect();
            list(world, request, runs.into_values().collect(), Some("workflow_runs"))
        }
        ("PUT", ["pulls", number, "merge-async"]) => {
            let at = find(world, number)?;
            merge(world, request, at, user)?
        }
        ("GET", ["pulls", _, "merge-async", uuid]) => {
            Reply::new(200, world.projects[project].merges.get(*uuid)?.clone())
        }
        ("GET", ["commits", commit, "status"]) => statuses(world, request, project, commit),
        ("GET", ["actions", "jobs", id, "logs"]) => {
            world.projects[project].log(id)?;
            Reply::new(302, Value::Null).with("location", format!("{}/job-logs/{id}", world.url))
        }
        ("PUT", ["branches", name @ .., "protection"]) => {
            let name = name.join("/");
            world.head_of(project, &name)?;
            let approvals = request.body["required_pull_request_reviews"]["required_approving_review_count"].as_u64();
            world.projects[project].protected.insert(name, approvals.unwrap_or(0));
            Reply::new(200, json!({ "url": world.url }))
        }
        ("GET", ["rules", "branches", ..]) => Reply::new(200, json!([])),
        ("GET", ["branches", name @ ..]) => Reply::new(200, objects::branch(world, project, &name.join("/"))?),
        _ => return None,
    })
}

fn statuses(world: &World, request: &Request, project: usize, commit: &str) -> Reply {
    let last = world.projects[project].last_checks(commit, false);
    let any = |state: &str| last.iter().any(|check| check.state == state);
    let state = match () {
        () if any("failure") => "failure",
        () if any("pending") || last.is_empty() => "pending",
        () => "success",
    };
    let all = last.iter().map(|check| objects::status(world, check)).collect();
    let mut reply = list(world, request, all, Some("statuses"));
    let repository = objects::repo(world, project, 0);
    let own =
        json!({ "state": state, "sha": commit, "repository": repository, "commit_url": world.url, "url": world.url });
    reply.body = objects::merge(reply.body.take(), own);
    reply
}

/// The outcome is settled at once, and told to whoever asks again.
fn merge(world: &mut World, request: &Request, at: At, user: u64) -> Option<Reply> {
    if request.body["bypass_rules"] == true {
        world.violations.push("a merge asked to bypass the rules".into());
    }
    let head = world.topic(at).pull.as_ref()?.head.clone();
    let sha = request.body["sha"].as_str().unwrap_or(&head);
    let method = request.body["merge_method"].as_str().unwrap_or("default");
    let plain = |status: &str, message: &str| json!({ "status": status, "details": { "message": message } });
    let outcome = match world.obstacle(at) {
        _ if sha != head => plain("failed", "Head branch was modified. Review and try the merge again."),
        Some(Obstacle::Closed) => plain("failed", "Pull request is closed."),
        Some(Obstacle::Draft) => plain("failed", "Pull request is still a draft."),
        Some(Obstacle::Unapproved) => plain("failed", "More approving reviews are required."),
        Some(Obstacle::Conflict) => plain("failed", "Pull request has merge conflicts."),
        None if world.projects[at.0].has_merge_queue => {
            return Some(Reply::new(200, plain("enqueued", "Pull request is in the merge queue.")));
        }
        None => {
            let commit = world.merge_with_a_message(
                at,
                user,
                matches!(method, "squash" | "rebase"),
                request.text("commit_message"),
            )?;
            json!({ "status": "merged", "details": { "message": "Pull request was merged.", "sha": commit } })
        }
    };
    let uuid = unique();
    let details = json!({
        "message": "Merge request is in progress.", "uuid": uuid, "merge_method": method, "merge_action": "default",
        "expected_head_sha": sha,
    });
    world.projects[at.0].merges.insert(uuid, outcome);
    Some(Reply::new(202, json!({ "status": "pending", "details": details })))
}

/// The signed address of a job's log, which stands for another host.
pub(super) fn log(world: &mut World, request: &Request, id: &str) -> Reply {
    if !request.header("authorization").is_empty() {
        world.violations.push("a token was sent to the address of a log".into());
    }
    world.projects.iter().find_map(|project| project.log(id)).map_or_else(not_found, Reply::raw)
}
