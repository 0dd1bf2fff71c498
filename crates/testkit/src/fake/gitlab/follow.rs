//! The endpoints that see a merge request through: replies, the project's own CI, branches and merges.

use serde_json::{Value, json};

use super::super::super::host::Number;
use super::super::server::{Reply, Request};
use super::super::world::{At, DEVELOPER, MAINTAINER, World};
use super::{list, objects, quick_actions};

pub(super) fn route(world: &mut World, request: &Request, path: &[&str], project: usize, user: u64) -> Option<Reply> {
    let find = |world: &World, iid: &str| world.find(project, Number { number: iid.parse().ok()?, is_pull: true });
    let it = &world.projects[project];
    Some(match (request.method.as_str(), path) {
        ("POST", ["merge_requests", iid, "discussions", id, "notes"]) => {
            let (at, (body, actions)) = (find(world, iid)?, quick_actions::extract(request.text("body")));
            quick_actions::run(world, at, user, &actions);
            let note = world.reply(at, user, u64::from_str_radix(id, 16).ok()?, &body)?;
            Reply::new(201, objects::note(world, at, &note))
        }
        ("PUT", ["merge_requests", iid, "discussions", id]) if request.text("resolved") == "true" => {
            let (at, first) = (find(world, iid)?, u64::from_str_radix(id, 16).ok()?);
            let note = world.note_mut(at, first)?.clone();
            world.quirks.resolved_threads.insert(first);
            Reply::new(200, objects::discussion(world, at, &[&note]))
        }
        ("DELETE", ["repository", "branches", name]) => {
            world.head_of(project, name)?;
            world.git(project, &["update-ref", "-d", &format!("refs/heads/{name}")])?;
            Reply::new(204, Value::Null)
        }
        ("PUT", ["merge_requests", iid, "merge"]) => {
            let at = find(world, iid)?;
            if let Some(refusal) = refusal(world, request, at, user) {
                return Some(refusal);
            }
            let squash = request.body["squash"] == "true" || request.body["squash"] == true;
            let (_title, body) = request.text("squash_commit_message").split_once("\n\n").unwrap_or_default();
            world.merge_with_a_message(at, user, squash, body)?;
            Reply::new(200, objects::topic(world, at))
        }
        ("POST", ["merge_trains", "merge_requests", iid]) if it.has_merge_queue => {
            let at = find(world, iid)?;
            let car = json!({ "id": 1, "merge_request": objects::topic(world, at), "status": "idle" });
            refusal(world, request, at, user).unwrap_or_else(|| Reply::new(201, json!([car])))
        }
        ("GET", ["jobs", id, "trace"]) => Reply::raw(it.log(id)?),
        ("GET", ["repository", "branches", name]) => {
            let (commit, protected) =
                (json!({ "id": world.head_of(project, name)? }), it.protected.contains_key(*name));
            Reply::new(200, json!({ "name": name, "protected": protected, "commit": commit }))
        }
        ("GET", ["protected_branches"]) => list(world, request, it.protected.keys().map(|name| rule(name)).collect()),
        ("POST", ["protected_branches"]) if it.protected.contains_key(request.text("name")) => {
            Reply::error(409, "Protected branch already exists")
        }
        ("POST", ["protected_branches"]) => {
            world.projects[project].protected.insert(request.text("name").into(), 0);
            Reply::new(201, rule(request.text("name")))
        }
        _ => return None,
    })
}

fn refusal(world: &World, request: &Request, at: At, user: u64) -> Option<Reply> {
    let pull = world.topic(at).pull.as_ref()?;
    let needed = if world.projects[at.0].protected.contains_key(&pull.base) { MAINTAINER } else { DEVELOPER };
    if world.level(at.0, user) < needed {
        return Some(Reply::error(401, "401 Unauthorized"));
    }
    if world.obstacle(at).is_some() {
        return Some(Reply::error(405, "405 Method Not Allowed"));
    }
    let is_stale = request.body["sha"].as_str().is_some_and(|sha| sha != pull.head);
    is_stale.then(|| Reply::error(409, &format!("SHA does not match HEAD of source branch: {}", pull.head)))
}

fn rule(name: &str) -> Value {
    let levels = json!([{ "access_level": MAINTAINER, "user_id": null, "group_id": null }]);
    json!({ "id": 1, "name": name, "merge_access_levels": levels })
}

/// The user's own, and those above their projects. An id is a place in this list.
fn namespaces(world: &World, user: u64) -> Vec<String> {
    let names = world.projects.iter().filter(|it| it.members.contains_key(&user)).map(|it| it.name.as_str());
    let groups = names.flat_map(|name| name.match_indices('/').map(move |(end, _)| name[..end].to_owned()));
    world.users.get(&user).cloned().into_iter().chain(groups).collect()
}

pub(super) fn namespace(world: &World, path: &str, user: u64) -> Option<Reply> {
    let id = namespaces(world, user).iter().position(|it| it == path)?;
    Some(Reply::new(200, json!({ "id": id, "full_path": path })))
}

pub(super) fn create_project(world: &mut World, request: &Request, user: u64) -> Option<Reply> {
    let id: usize = request.text("namespace_id").parse().ok()?;
    let name = format!("{}/{}", namespaces(world, user).get(id)?, request.text("path"));
    Some(match world.create_project(name, user) {
        Some(project) => Reply::new(201, objects::project(world, project)),
        None => Reply::new(400, json!({ "message": { "path": ["has already been taken"] } })),
    })
}
