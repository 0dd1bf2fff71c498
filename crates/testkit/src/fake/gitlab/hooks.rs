//! The deliveries that GitLab sends.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::super::world::{At, Change, Check, Delivery, World, now, time};
use super::objects;

/// A hook's setting, and the event that it turns on.
pub const TRIGGERS: [(&str, &str); 7] = [
    ("issues_events", "Issue Hook"),
    ("confidential_issues_events", "Confidential Issue Hook"),
    ("merge_requests_events", "Merge Request Hook"),
    ("note_events", "Note Hook"),
    ("confidential_note_events", "Confidential Note Hook"),
    ("push_events", "Push Hook"),
    ("pipeline_events", "Pipeline Hook"),
];

pub fn headers(Delivery { id, hook, event, .. }: &Delivery, body: &str) -> Vec<(&'static str, String)> {
    let (id, time) = (format!("delivery-{id}"), now());
    let proof = match hook.secret.strip_prefix("whsec_").filter(|_| hook.signs) {
        Some(key) => {
            let mac = Hmac::<Sha256>::new_from_slice(&BASE64_STANDARD.decode(key).unwrap()).unwrap();
            let signature = mac.chain_update(format!("{id}.{time}.{body}")).finalize().into_bytes();
            ("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
        }
        None => ("x-gitlab-token", hook.secret.clone()),
    };
    vec![("x-gitlab-event", event.clone()), ("webhook-id", id), ("webhook-timestamp", time.to_string()), proof]
}

fn date(second: i64) -> String {
    time(second).replace('T', " ").replace('Z', " UTC")
}

pub fn of(world: &World, at: At, by: u64, change: &Change) -> (&'static str, Value) {
    let (it, project) = (world.topic(at), &world.projects[at.0]);
    let kind = if it.pull.is_some() { "merge_request" } else { "issue" };
    let mut subject = json!({
        "id": it.id, "iid": it.number, "title": it.title, "description": it.body, "author_id": it.author,
        "url": objects::page_of(world, at), "created_at": date(it.created), "updated_at": date(it.updated),
        "state": objects::state(it),
    });
    match &it.pull {
        Some(pull) => {
            (subject["target_project_id"], subject["last_commit"]) = (json!(project.id), json!({ "id": pull.head }));
            (subject["draft"], subject["work_in_progress"]) = (json!(pull.draft), json!(pull.draft));
        }
        None => (subject["project_id"], subject["confidential"]) = (json!(project.id), json!(it.confidential)),
    }
    let titled = |labels: &[String]| labels.iter().map(|title| json!({ "title": title })).collect::<Value>();
    let mut payload = json!({ "object_kind": kind, "user": objects::user(world, by), "project": { "id": project.id, "path_with_namespace": project.name } });

    subject["action"] = match change {
        Change::Commented(note) | Change::Edited(note) => {
            payload["object_attributes"] = json!({
                "id": note.id, "note": note.body, "author_id": note.author, "system": false, "internal": note.internal,
                "action": if matches!(change, Change::Edited(_)) { "update" } else { "create" }, "project_id": project.id,
                "url": objects::note_url(world, at, note), "created_at": date(note.created), "updated_at": date(note.updated),
            });
            if world.quirks.hooks_omit_internal {
                payload["object_attributes"].as_object_mut().unwrap().remove("internal");
            }
            // On an edit too, `user` is the note's author.
            (payload["object_kind"], payload["user"], payload[kind]) = ("note".into(), objects::user(world, note.author), subject);
            return (if it.confidential || note.internal { "Confidential Note Hook" } else { "Note Hook" }, payload);
        }
        Change::Opened => "open",
        Change::Reviewed(review) if review.verdict == "REQUEST_CHANGES" => {
            let [previous, current] = ["unreviewed", "requested_changes"].map(|state| json!([{ "id": by, "state": state }]));
            payload["changes"] = json!({ "reviewers": { "previous": previous, "current": current } });
            "update"
        }
        Change::Reviewed(_) => "approved",
        Change::Pushed => {
            subject["oldrev"] = json!(it.pull.as_ref().unwrap().earlier.last());
            "update"
        }
        Change::Described(before) => {
            payload["changes"] = json!({ "description": { "previous": before, "current": it.body } });
            "update"
        }
        Change::Drafted => {
            let draft = it.pull.as_ref().unwrap().draft;
            payload["changes"] = json!({ "draft": { "previous": !draft, "current": draft } });
            "update"
        }
        Change::Toggled if objects::state(it) == "merged" => "merge",
        Change::Toggled if it.closed => "close",
        Change::Toggled => "reopen",
        Change::Marked(mark) => {
            let mut previous: Vec<_> = it.labels.iter().filter(|label| Some(*label) != mark.label.as_ref()).cloned().collect();
            previous.extend(mark.label.clone().filter(|_| !mark.added));
            payload["changes"] = match mark.label {
                Some(_) => json!({ "labels": { "previous": titled(&previous), "current": titled(&it.labels) } }),
                None => json!({ "assignees": { "previous": [], "current": [objects::user(world, world.bot)] } }),
            };
            "update"
        }
    }
    .into();
    (payload["object_attributes"], payload["labels"]) = (subject, titled(&it.labels));
    let event = match it.pull {
        Some(_) => "Merge Request Hook",
        None if it.confidential => "Confidential Issue Hook",
        None => "Issue Hook",
    };
    (event, payload)
}

pub fn push(world: &mut World, project: usize, by: u64, branch: &str) {
    let it = &world.projects[project];
    let payload = json!({
        "object_kind": "push", "ref": format!("refs/heads/{branch}"), "after": world.head_of(project, branch), "user_id": by,
        "project_id": it.id, "project": { "id": it.id, "path_with_namespace": it.name },
    });
    world.deliver(project, "Push Hook", payload);
}

/// Of one job.
pub fn pipeline(world: &mut World, project: usize, by: u64, job: &Check) {
    let it = &world.projects[project];
    let payload = json!({
        "object_kind": "pipeline", "object_attributes": { "id": job.id, "sha": job.commit, "status": objects::status_of(job) },
        "user": objects::user(world, by), "project": { "id": it.id, "path_with_namespace": it.name },
    });
    world.deliver(project, "Pipeline Hook", payload);
}
