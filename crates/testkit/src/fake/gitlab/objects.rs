//! GitLab's objects, as its API gives them.

use serde_json::{Value, json};

use super::super::merging::Obstacle;
use super::super::world::{At, Check, Hook, Mark, Note, Topic, World, time};
use super::hooks::TRIGGERS;

/// What a deleted account wrote goes to this one.
const GHOST: u64 = 1;

fn date(second: i64) -> String {
    time(second).replace('Z', ".250Z")
}

pub fn user(world: &World, id: u64) -> Value {
    let (id, login) = world.users.get(&id).map_or((GHOST, "ghost"), |login| (id, login));
    json!({ "id": id, "username": login, "name": login })
}

pub fn project(world: &World, project: usize) -> Value {
    let it = &world.projects[project];
    json!({
        "id": it.id, "path_with_namespace": it.name, "web_url": format!("{}/{}", world.url, it.name), "archived": false,
        "default_branch": it.default_branch, "empty_repo": world.head_of(project, &it.default_branch).is_none(),
        "merge_trains_enabled": it.has_merge_queue,
        "namespace": {
            "id": 1, "kind": if world.quirks.bot_is_in_the_group.is_some() { "group" } else { "user" },
            "full_path": it.name.rsplit_once('/').map(|(namespace, _)| namespace),
        },
    })
}

pub fn page_of(world: &World, at: At) -> String {
    let kind = if world.topic(at).pull.is_some() { "merge_requests" } else { "issues" };
    format!("{}/{}/-/{kind}/{}", world.url, world.projects[at.0].name, world.topic(at).number)
}

pub fn note_url(world: &World, at: At, note: &Note) -> String {
    format!("{}#note_{}", page_of(world, at), note.id)
}

pub fn state(topic: &Topic) -> &'static str {
    match &topic.pull {
        Some(pull) if pull.merged => "merged",
        _ if topic.closed => "closed",
        _ => "opened",
    }
}

pub fn status_of(check: &Check) -> &str {
    match check.state.as_str() {
        "pending" => "running",
        "failure" => "failed",
        state => state,
    }
}

pub fn topic(world: &World, at: At) -> Value {
    let (it, project) = (world.topic(at), world.projects[at.0].id);
    let mut topic = json!({
        "id": it.id, "iid": it.number, "project_id": project, "title": it.title, "labels": it.labels,
        "description": Some(&it.body).filter(|body| !body.is_empty()), "author": user(world, it.author),
        "state": state(it), "web_url": page_of(world, at), "discussion_locked": it.locked,
        "created_at": date(it.created), "updated_at": date(it.updated),
        "closed_at": it.closed_at.filter(|_| state(it) == "closed").map(date),
    });
    match &it.pull {
        None => topic["confidential"] = it.confidential.into(),
        Some(pull) => {
            (topic["source_branch"], topic["target_branch"], topic["sha"]) =
                (json!(pull.branch), json!(pull.base), json!(pull.head));
            topic["merged_at"] = json!(it.closed_at.filter(|_| pull.merged).map(date));
            topic["detailed_merge_status"] = json!(match world.obstacle(at) {
                Some(Obstacle::Closed) => "not_open",
                Some(Obstacle::Draft) => "draft_status",
                Some(Obstacle::Unapproved) => "not_approved",
                Some(Obstacle::Conflict) => "conflict",
                None if world.needs_an_update(at) => "need_rebase",
                None => "mergeable",
            });
            (topic["draft"], topic["work_in_progress"]) = (json!(pull.draft), json!(pull.draft));
            (topic["source_project_id"], topic["target_project_id"]) =
                (json!(project + u64::from(pull.from_a_fork)), json!(project));
        }
    }
    topic
}

pub fn note(world: &World, at: At, note: &Note) -> Value {
    let mut written = json!({
        "id": note.id, "body": note.body, "author": user(world, note.author), "system": note.system, "internal": note.internal,
        "created_at": date(note.created), "updated_at": date(note.updated), "noteable_id": world.topic(at).id,
        "noteable_type": if world.topic(at).pull.is_some() { "MergeRequest" } else { "Issue" },
    });
    if let Some((path, line)) = &note.place {
        written["type"] = "DiffNote".into();
        written["resolved"] = world.quirks.resolved_threads.contains(&note.reply_to.unwrap_or(note.id)).into();
        written["position"] = json!({ "position_type": "text", "new_path": path, "new_line": line });
    }
    written
}

/// Newest first.
pub fn versions(world: &World, at: At) -> Option<Vec<Value>> {
    let pull = world.topic(at).pull.as_ref()?;
    let version = |head: &String| {
        let (base, start) = (world.merge_base(at, head), world.head_of(at.0, &pull.base));
        json!({ "head_commit_sha": head, "base_commit_sha": base, "start_commit_sha": start })
    };
    let heads =
        pull.earlier.iter().chain([&pull.head]).filter(|head| !world.quirks.heads_without_a_diff.contains(*head));
    Some(heads.rev().map(version).collect())
}

pub fn discussion(world: &World, at: At, notes: &[&Note]) -> Value {
    let written: Value = notes.iter().map(|it| note(world, at, it)).collect();
    let is_alone = notes.len() == 1 && notes[0].place.is_none();
    json!({ "id": format!("{:040x}", notes[0].id), "individual_note": is_alone, "notes": written })
}

pub fn label(name: &str) -> Value {
    json!({ "id": 1, "name": name, "color": "#6699cc" })
}

pub fn label_event(world: &World, mark: &Mark) -> Option<Value> {
    let action = if mark.added { "add" } else { "remove" };
    Some(
        json!({ "id": mark.id, "user": user(world, mark.by), "created_at": date(mark.at), "label": label(mark.label.as_ref()?), "action": action }),
    )
}

pub fn hook(hook: &Hook) -> Value {
    let mut written =
        json!({ "id": hook.id, "url": hook.url, "alert_status": "executable", "signing_token_present": hook.signs });
    for (name, event) in TRIGGERS {
        written[name] = hook.events.iter().any(|it| it == event).into();
    }
    written
}
