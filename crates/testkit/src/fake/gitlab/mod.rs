//! GitLab's REST API, on the Free tier.

mod follow;
pub mod hooks;
pub mod objects;
pub mod pipelines;
mod quick_actions;
mod samples;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::super::host::Number;
use super::server::{Reply, Request};
use super::world::{At, DEVELOPER, DRAFT, Hook, MAINTAINER, Note, Pull, World, now};

const LONGEST_NOTE: usize = 1_000_000;
const NOTES_A_MINUTE: usize = 60;

pub fn answer(world: &mut World, request: &Request) -> Reply {
    let parts: Vec<&str> = request.parts.iter().map(String::as_str).collect();
    let ["api", "v4", path @ ..] = parts.as_slice() else { return not_found() };
    let Some(token) = world.tokens.iter().find(|token| token.text == request.header("private-token")).cloned() else {
        return Reply::error(401, "401 Unauthorized");
    };
    if let Some(until) = world.limited.get(&0).copied().filter(|until| *until > now()) {
        return Reply::error(429, "Retry later").with("retry-after", until - now());
    }
    if request.method != "GET" && token.scopes != "api" {
        return Reply::new(403, json!({ "error": "insufficient_scope", "scope": "api" }));
    }
    let reply = match (request.method.as_str(), path) {
        ("GET", ["user"]) => Reply::new(200, objects::user(world, token.user)),
        ("GET", ["users"]) => {
            let named = world.users.iter().filter(|(_, login)| Some(login.as_str()) == request.asks("username"));
            list(world, request, named.map(|(id, _)| objects::user(world, *id)).collect())
        }
        ("GET", ["users", id]) => match id.parse().ok().filter(|id| world.users.contains_key(id)) {
            Some(id) => {
                let mut profile = objects::user(world, id);
                profile["bot"] = world.quirks.service_accounts.contains(&id).into();
                Reply::new(200, profile)
            }
            None => not_found(),
        },
        ("GET", ["groups", _, "members", "all", _]) if world.quirks.bot_is_in_the_group == Some(true) => {
            Reply::new(200, objects::user(world, world.bot))
        }
        ("GET", ["personal_access_tokens", "self"]) => Reply::new(
            200,
            json!({ "id": 1, "user_id": token.user, "scopes": [token.scopes], "active": true, "expires_at": null }),
        ),
        ("GET", ["projects"]) => {
            let least = request.asks("min_access_level").map_or(1, |level| level.parse().unwrap());
            let own = (0..world.projects.len()).filter(|project| world.level(*project, token.user) >= least);
            list(world, request, own.map(|project| objects::project(world, project)).collect())
        }
        ("POST", ["projects"]) => follow::create_project(world, request, token.user).unwrap_or_else(not_found),
        ("GET", ["namespaces", path]) => follow::namespace(world, path, token.user).unwrap_or_else(not_found),
        (_, ["projects", id, rest @ ..]) => {
            let project = world.projects.iter().position(|it| it.id.to_string() == *id || it.name == *id);
            let project = project.filter(|project| world.level(*project, token.user) > 0);
            project.and_then(|project| in_project(world, request, rest, project, token.user)).unwrap_or_else(not_found)
        }
        _ => not_found(),
    };
    world.violations.extend(samples::differences(request, path, &reply));
    reply
}

fn not_found() -> Reply {
    Reply::error(404, "404 Not Found")
}

fn list(world: &World, request: &Request, all: Vec<Value>) -> Reply {
    match request.page(world, all, "page", 20) {
        (page, Some((number, url))) => {
            Reply::new(200, page).with("x-next-page", number).with("link", format!("<{url}>; rel=\"next\""))
        }
        (page, None) => Reply::new(200, page).with("x-next-page", ""),
    }
}

fn in_project(world: &mut World, request: &Request, path: &[&str], project: usize, user: u64) -> Option<Reply> {
    let needed = match (request.method.as_str(), path) {
        (_, ["hooks", ..]) | ("POST", ["protected_branches"]) => MAINTAINER,
        ("GET", ["protected_branches"]) if world.quirks.hides_branch_rules => MAINTAINER,
        ("POST", ["statuses", _] | ["merge_requests"]) => DEVELOPER,
        _ => 0,
    };
    if world.level(project, user) < needed {
        return Some(Reply::error(403, "403 Forbidden"));
    }
    if let Some(reply) = follow::route(world, request, path, project, user) {
        return Some(reply);
    }
    if let Some(reply) = pipelines::route(world, request, path, project) {
        return Some(reply);
    }
    let it = &world.projects[project];
    Some(match (request.method.as_str(), path) {
        ("GET", []) => Reply::new(200, objects::project(world, project)),
        ("GET", ["members", "all", id]) => {
            if world.quirks.invited_members.contains(&id.parse().ok()?)
                && world.quirks.bot_is_in_the_group != Some(true)
            {
                return None;
            }
            let mut member = objects::user(world, id.parse().ok()?);
            member["access_level"] = (*it.members.get(&id.parse().ok()?)?).into();
            Reply::new(200, member)
        }
        ("GET", [kind @ ("issues" | "merge_requests")]) => {
            let since =
                request.asks("updated_after").map_or(0, |since| since.parse::<Timestamp>().unwrap().as_second());
            let fits = |(_, topic): &(usize, &super::world::Topic)| {
                topic.pull.is_some() == (*kind == "merge_requests")
                    && topic.updated >= since
                    && request.asks("state").is_none_or(|state| state == "all" || state == objects::state(topic))
                    && request.asks("target_branch").is_none_or(|name| topic.pull.iter().any(|pull| pull.base == name))
                    && request.asks("author_id").is_none_or(|id| id == topic.author.to_string())
                    && request
                        .asks("source_branch")
                        .is_none_or(|name| topic.pull.iter().any(|pull| pull.branch == name))
            };
            list(
                world,
                request,
                it.topics
                    .iter()
                    .enumerate()
                    .rev()
                    .filter(fits)
                    .map(|(topic, _)| objects::topic(world, (project, topic)))
                    .collect(),
            )
        }
        ("POST", [kind @ ("issues" | "merge_requests")]) => {
            let (branch, base) = (request.text("source_branch").to_owned(), request.text("target_branch").to_owned());
            if it
                .topics
                .iter()
                .any(|topic| !topic.closed && topic.pull.iter().any(|pull| pull.branch == branch && pull.base == base))
            {
                return Some(Reply::new(
                    409,
                    json!({ "message": ["Another open merge request already exists for this source branch"] }),
                ));
            }
            let draft = request.text("title").starts_with(DRAFT);
            let pull = match world.head_of(project, &branch) {
                _ if *kind == "issues" => None,
                Some(head) => Some(Pull { branch, base, head, draft, ..Pull::default() }),
                None => return Some(Reply::new(400, json!({ "message": { "source_branch": ["does not exist"] } }))),
            };
            if let Some(pull) = pull.as_ref().filter(|_| world.quirks.runs_merge_request_pipelines) {
                let (commit, source) = (pull.head.clone(), "merge_request_event");
                let pipeline = pipelines::Pipeline { commit, source, listings_until_made: 3, ..Default::default() };
                pipelines::add(world, project, pipeline);
            }
            let (body, actions) = quick_actions::extract(request.text("description"));
            let at = world.open(project, user, request.text("title"), &body, pull);
            quick_actions::run(world, at, user, &actions);
            Reply::new(201, objects::topic(world, at))
        }
        (_, [kind @ ("issues" | "merge_requests"), iid, rest @ ..]) => {
            let at = world.find(project, Number { number: iid.parse().ok()?, is_pull: *kind == "merge_requests" })?;
            in_topic(world, request, rest, at, user)?
        }
        ("POST", ["pipeline"]) if world.quirks.forbids_pipeline_variables => {
            Reply::new(400, json!({ "message": { "base": ["Insufficient permissions to set pipeline variables"] } }))
        }
        ("POST", ["pipeline"]) => {
            let (branch, run) = (request.text("ref"), request.text("variables[][value]"));
            let head =
                world.head_of(project, branch).filter(|_| request.text("variables[][key]") == "FORGECREW_RUN")?;
            world.projects[project].jobs.push((branch.into(), run.into()));
            Reply::new(201, json!({ "id": world.id(), "ref": branch, "sha": head, "status": "created" }))
        }
        ("GET", ["labels"]) => list(world, request, it.labels.iter().map(|name| objects::label(name)).collect()),
        ("POST", ["labels"]) if it.labels.iter().any(|name| name == request.text("name")) => {
            Reply::error(409, "Label already exists")
        }
        ("POST", ["labels"]) => {
            world.projects[project].labels.push(request.text("name").into());
            Reply::new(201, objects::label(request.text("name")))
        }
        ("GET", ["milestones"]) => {
            let all = it.milestones.iter().zip(1..).map(|(title, id)| json!({ "id": id, "title": title }));
            list(world, request, all.collect())
        }
        ("POST", ["milestones"]) => {
            world.projects[project].milestones.push(request.text("title").into());
            Reply::new(201, json!({ "id": world.projects[project].milestones.len(), "title": request.text("title") }))
        }
        ("GET", ["hooks"]) => list(world, request, it.hooks.iter().map(objects::hook).collect()),
        ("POST", ["hooks"]) | ("PUT", ["hooks", _]) => {
            let id = path.get(1).map_or_else(|| world.id(), |id| id.parse().unwrap());
            let is_on = |name: &str| request.body[name] == true || request.body[name] == "true";
            let events =
                hooks::TRIGGERS.iter().filter(|(name, _)| is_on(name)).map(|&(_, event)| event.into()).collect();
            let signs = !request.text("signing_token").is_empty();
            let secret = request.text(if signs { "signing_token" } else { "token" }).into();
            let hook = Hook { id, url: request.text("url").into(), secret, signs, events };
            world.projects[project].hooks.retain(|known| known.id != id);
            world.projects[project].hooks.push(hook.clone());
            Reply::new(if path.len() == 1 { 201 } else { 200 }, objects::hook(&hook))
        }
        _ => return None,
    })
}

fn in_topic(world: &mut World, request: &Request, path: &[&str], at: At, user: u64) -> Option<Reply> {
    let topic = world.topic(at).clone();
    let is_note = |path: &str| path.ends_with("/notes") || path.ends_with("/discussions");
    let recent_notes =
        world.requests.iter().filter(|it| it.method == "POST" && is_note(&it.path) && it.at > now() - 60).count();
    Some(match (request.method.as_str(), path) {
        ("GET", []) => Reply::new(200, objects::topic(world, at)),
        ("PUT", []) => {
            if let Some(title) = request.body["title"].as_str() {
                world.topic_mut(at).title = title.into();
                if topic.pull.as_ref().is_some_and(|pull| pull.draft != title.starts_with(DRAFT)) {
                    world.set_draft(at, user, title.starts_with(DRAFT));
                }
            }
            if let Some(description) = request.body["description"].as_str() {
                let (body, actions) = quick_actions::extract(description);
                world.topic_mut(at).body = body;
                quick_actions::run(world, at, user, &actions);
            }
            if let Ok(id) = request.text("milestone_id").parse() {
                world.topic_mut(at).milestone = Some(id);
            }
            if let Ok(id) = request.text("reviewer_ids[]").parse() {
                world.topic_mut(at).pull.as_mut()?.requested_reviewers = vec![id];
            }
            if let Some(event) = request.body["state_event"].as_str() {
                world.set_open(at, user, event == "reopen");
            }
            for (field, added) in [("add_labels", true), ("remove_labels", false)] {
                for label in request.text(field).split_terminator(',') {
                    world.mark(at, user, Some(label), added);
                }
            }
            Reply::new(200, objects::topic(world, at))
        }
        ("POST", ["links"]) if request.text("target_project_id") == world.projects[at.0].id.to_string() => {
            let part =
                world.find(at.0, Number { number: request.text("target_issue_iid").parse().ok()?, is_pull: false })?;
            let ends =
                json!({ "source_issue": objects::topic(world, at), "target_issue": objects::topic(world, part) });
            if request.text("link_type") == "is_blocked_by" {
                let blocker = world.topic(part).number;
                world.topic_mut(at).blockers.push(blocker);
                return Some(Reply::new(201, ends));
            }
            match std::mem::replace(&mut world.topic_mut(part).parent, topic.number) {
                0 => Reply::new(201, ends),
                _ => Reply::error(409, "Issue(s) already assigned"),
            }
        }
        ("GET", ["discussions"]) => {
            // People answer each other in threads, which puts their notes out of order.
            let mut threads: Vec<Vec<&Note>> = Vec::new();
            for note in &topic.notes {
                match threads.iter_mut().find(|thread| {
                    let is_plain = |note: &Note| note.author != world.bot && !note.system && note.place.is_none();
                    note.reply_to == Some(thread[0].id)
                        || (thread[0].author == note.author && is_plain(note) && is_plain(thread[0]))
                }) {
                    Some(thread) => thread.push(note),
                    None => threads.push(vec![note]),
                }
            }
            list(world, request, threads.iter().map(|notes| objects::discussion(world, at, notes)).collect())
        }
        ("GET", ["resource_label_events"]) => {
            list(world, request, topic.marks.iter().filter_map(|mark| objects::label_event(world, mark)).collect())
        }
        (_, ["notes" | "discussions", ..]) if request.text("body").chars().count() > LONGEST_NOTE => {
            Reply::new(400, json!({ "message": { "note": ["is too long (maximum is 1000000 characters)"] } }))
        }
        ("POST", ["notes" | "discussions"]) if recent_notes >= NOTES_A_MINUTE => {
            world.violations.push(format!("more than {NOTES_A_MINUTE} notes in a minute"));
            Reply::error(429, "This endpoint has been requested too many times.").with("retry-after", 60)
        }
        ("POST", ["notes"]) | ("PUT", ["notes", _]) => {
            let (body, actions) = quick_actions::extract(request.text("body"));
            quick_actions::run(world, at, user, &actions);
            let (status, note) = match path.get(1) {
                _ if body.trim().is_empty() => {
                    return Some(Reply::new(202, json!({ "commands_changes": {}, "summary": actions })));
                }
                Some(id) => (200, world.edit_note(at, user, id.parse().ok()?, &body)?),
                None => (201, world.comment(at, user, &body)),
            };
            Reply::new(status, objects::note(world, at, &note))
        }
        ("GET", ["versions"]) => list(world, request, objects::versions(world, at)?),
        ("POST", ["discussions"]) => discuss_a_line(world, request, at, user)?,
        ("GET", ["notes", id, "award_emoji"]) => {
            let thumbs = world.note_mut(at, id.parse().ok()?)?.thumbs.clone();
            let award =
                |by| json!({ "id": 1, "name": "thumbsup", "user": objects::user(world, by), "awardable_type": "Note" });
            list(world, request, thumbs.into_iter().map(award).collect())
        }
        ("POST", ["notes", id, "award_emoji"]) => {
            let (reactions, name) =
                (&mut world.note_mut(at, id.parse().ok()?)?.reactions, request.text("name").to_owned());
            if reactions.contains(&name) {
                return Some(Reply::error(404, "404 Award Emoji Name has already been taken Not Found"));
            }
            reactions.push(name.clone());
            Reply::new(
                201,
                json!({ "id": 1, "name": name, "user": objects::user(world, user), "awardable_type": "Note" }),
            )
        }
        _ => return None,
    })
}

/// With no `old_line`, only an added line can be meant.
fn discuss_a_line(world: &mut World, request: &Request, at: At, user: u64) -> Option<Reply> {
    let position = |key: &str| request.text(&format!("position[{key}]"));
    let is_named = |version: &Value| {
        ["base", "start", "head"]
            .iter()
            .all(|end| version[format!("{end}_commit_sha")] == position(&format!("{end}_sha")))
    };
    if position("position_type") != "text" || !objects::versions(world, at)?.iter().any(is_named) {
        return Some(Reply::error(500, "500 Internal Server Error"));
    }
    let (path, line) = (position("new_path"), position("new_line").parse().ok()?);
    let files = world.diff(at, position("head_sha"))?;
    if !files.iter().any(|it| it.path == path && it.from == position("old_path") && it.lines.get(&line) == Some(&true))
    {
        return Some(Reply::error(400, r#"400 Bad request - Note {:line_code=>["must be a valid line code"]}"#));
    }
    let (body, actions) = quick_actions::extract(request.text("body"));
    quick_actions::run(world, at, user, &actions);
    let note = world.comment_on_line(at, user, (path, line), &body);
    Some(Reply::new(201, objects::discussion(world, at, &[&note])))
}
