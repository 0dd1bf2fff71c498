//! The deliveries that GitHub sends.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::super::world::{At, Change, Check, Delivery, World};
use super::objects;

pub const EVENTS: [&str; 10] = [
    "issues",
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "merge_group",
    "check_run",
    "installation",
    "push",
    "status",
];

/// Without it, an App cannot subscribe to the event.
pub fn permission_for(event: &str) -> &'static str {
    match event {
        "issues" | "issue_comment" => "issues",
        "pull_request" | "pull_request_review" | "pull_request_review_comment" => "pull_requests",
        "merge_group" => "merge_queues",
        "check_run" => "checks",
        "status" => "statuses",
        "push" => "contents",
        _ => "unknown",
    }
}

pub fn headers(delivery: &Delivery, body: &str) -> Vec<(&'static str, String)> {
    let mac = Hmac::<Sha256>::new_from_slice(delivery.hook.secret.as_bytes()).unwrap().chain_update(body).finalize();
    vec![
        ("x-github-event", delivery.event.clone()),
        ("x-github-delivery", format!("guid-{}", delivery.id)),
        ("x-hub-signature-256", format!("sha256={}", hex::encode(mac.into_bytes()))),
    ]
}

fn envelope(world: &World, project: usize, by: u64, own: Value) -> Value {
    let mut payload = objects::merge(
        json!({ "sender": objects::user(world, by), "repository": objects::repo(world, project, 0) }),
        own,
    );
    if let Some(installation) = &world.projects[project].installation {
        payload["installation"] = json!({ "id": installation.id });
    }
    payload
}

pub fn of(world: &World, at: At, by: u64, change: &Change) -> (&'static str, Value) {
    let (own_event, thread) = match world.topic(at).pull {
        Some(_) => ("pull_request", json!({ "pull_request": objects::pull(world, at) })),
        None => ("issues", json!({ "issue": objects::issue(world, at) })),
    };
    let comment = |action, note| json!({ "action": action, "issue": objects::issue(world, at), "comment": objects::comment(world, at, note) });
    let plain = |action: &str| (own_event, objects::merge(thread.clone(), json!({ "action": action })));
    let (event, own) = match change {
        Change::Opened => plain("opened"),
        Change::Pushed => plain("synchronize"),
        Change::Drafted if world.topic(at).pull.as_ref().unwrap().draft => plain("converted_to_draft"),
        Change::Drafted => plain("ready_for_review"),
        Change::Toggled => plain(if world.topic(at).closed { "closed" } else { "reopened" }),
        Change::Commented(note) => ("issue_comment", comment("created", note)),
        Change::Edited(note) => ("issue_comment", comment("edited", note)),
        Change::Described(before) => (
            own_event,
            objects::merge(thread, json!({ "action": "edited", "changes": { "body": { "from": before } } })),
        ),
        Change::Marked(mark) => {
            let event = objects::event(world, mark);
            let which = if mark.label.is_some() { "label" } else { "assignee" };
            (own_event, objects::merge(thread, json!({ "action": event["event"], which: event[which] })))
        }
        Change::Reviewed(note) => {
            let mut review = objects::review(world, at, note);
            review["state"] = review["state"].as_str().unwrap().to_lowercase().into();
            ("pull_request_review", objects::merge(thread, json!({ "action": "submitted", "review": review })))
        }
    };
    (event, envelope(world, at.0, by, own))
}

pub fn installation(world: &mut World, project: usize, by: u64, action: &str) {
    let it = &world.projects[project];
    let repositories = json!([{ "id": it.id, "full_name": it.name }]);
    let payload = json!({ "action": action, "sender": objects::user(world, by), "installation": objects::installation(world, project), "repositories": repositories });
    world.deliver(project, "installation", payload);
}

pub fn push(world: &mut World, project: usize, by: u64, branch: &str) {
    let own = json!({ "ref": format!("refs/heads/{branch}"), "after": world.head_of(project, branch) });
    world.deliver(project, "push", envelope(world, project, by, own));
}

/// The repository's own CI reports.
pub fn checked(world: &mut World, project: usize, by: u64, check: &Check) {
    let action = if check.state == "pending" { "created" } else { "completed" };
    let (event, own) = match check.is_run {
        true => ("check_run", json!({ "action": action, "check_run": objects::check_run(world, project, check) })),
        false => ("status", objects::merge(objects::status(world, check), json!({ "sha": check.commit }))),
    };
    world.deliver(project, event, envelope(world, project, by, own));
}

/// Someone presses the first button of a check run.
pub fn press(world: &mut World, project: usize, by: u64, check: &Check) {
    let button = json!({ "identifier": check.sent["actions"][0]["identifier"].as_str().expect("it has no button") });
    let own = json!({ "action": "requested_action", "check_run": objects::check_run(world, project, check), "requested_action": button });
    world.deliver(project, "check_run", envelope(world, project, by, own));
}

/// Someone puts a pull request in the merge queue, which has made `commit` for it.
pub fn enqueue(world: &mut World, at: At, by: u64, commit: &str) {
    let head_ref = format!("refs/heads/gh-readonly-queue/trunk/pr-{}-{commit}", world.topic(at).number);
    world.git(at.0, &["update-ref", &head_ref, commit]).unwrap();
    let group = json!({ "head_sha": commit, "head_ref": head_ref, "base_ref": "refs/heads/trunk", "base_sha": world.head_of(at.0, "trunk") });
    world.deliver(
        at.0,
        "merge_group",
        envelope(world, at.0, by, json!({ "action": "checks_requested", "merge_group": group })),
    );
}
