//! The endpoints under `/repos/OWNER/NAME`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::super::super::host::Number;
use super::super::server::{Reply, Request};
use super::super::world::{At, Check, DEVELOPER, Hook, MAINTAINER, OWNER, Pull, Token, VIEWER, World, time};
use super::{follow, list, may, not_found, objects};

const LONGEST_BODY: usize = 65_536;

pub(super) fn answer(world: &mut World, request: &Request, path: &[&str], project: usize, token: &Token) -> Reply {
    let name = match path {
        ["issues" | "labels" | "milestones", ..] => "issues",
        ["branches", .., "protection"] => "administration",
        ["branches" | "git", ..] | ["pulls", _, "merge" | "merge-async"] => "contents",
        ["pulls", ..] => "pull_requests",
        ["check-runs", ..] | [.., "check-runs"] => "checks",
        ["statuses", ..] | ["commits", _, "status"] => "statuses",
        ["actions", ..] => "actions",
        ["hooks", ..] => "repository_hooks",
        _ => "metadata",
    };
    let permission = format!("{name}={}", if request.method == "GET" { "read" } else { "write" });
    if !may(world, token, project, &permission) {
        return Reply::error(403, "Resource not accessible by integration")
            .with("x-accepted-github-permissions", permission);
    }
    if request.text("body").chars().count() > LONGEST_BODY {
        return invalid("Body is too long (maximum is 65536 characters)");
    }
    follow::route(world, request, path, project, token.user)
        .or_else(|| route(world, request, path, project, token.user))
        .unwrap_or_else(not_found)
}

fn invalid(message: &str) -> Reply {
    Reply::new(422, json!({ "message": "Validation Failed", "errors": [{ "code": "custom", "message": message }] }))
}

fn route(world: &mut World, request: &Request, path: &[&str], project: usize, user: u64) -> Option<Reply> {
    let all = (0..world.projects[project].topics.len()).rev().map(|topic| (project, topic));
    let is_listed = |at: &At| request.asks("state") == Some("all") || !world.topic(*at).closed;
    Some(match (request.method.as_str(), path) {
        ("GET", []) => Reply::new(200, objects::repo(world, project, user)),
        ("GET", ["collaborators", login, "permission"]) => {
            let id = *world.users.iter().find(|(_, known)| known == login)?.0;
            let (permission, role) = match world.level(project, id) {
                OWNER => ("admin", "admin"),
                MAINTAINER => ("write", "maintain"),
                DEVELOPER => ("write", "write"),
                VIEWER => ("read", "triage"),
                _ => ("none", ""),
            };
            let user = objects::merge(objects::user(world, id), json!({ "role_name": role }));
            Reply::new(200, json!({ "permission": permission, "role_name": role, "user": user }))
        }
        ("GET", ["issues"]) => {
            let since = request.asks("since").map_or(0, |since| since.parse::<Timestamp>().unwrap().as_second());
            let changed = all.filter(is_listed).filter(|at| world.topic(*at).updated >= since);
            list(world, request, changed.map(|at| objects::issue(world, at)).collect(), None)
        }
        (method, ["issues", "comments", id, rest @ ..]) => {
            let id = id.parse().ok()?;
            let at = all.into_iter().find(|at| world.topic(*at).notes.iter().any(|note| note.id == id))?;
            match (method, rest) {
                ("PATCH", []) => {
                    let note = world.edit_note(at, user, id, request.text("body"))?;
                    Reply::new(200, objects::comment(world, at, &note))
                }
                ("GET", ["reactions"]) => {
                    let thumbs = world.note_mut(at, id)?.thumbs.clone();
                    list(
                        world,
                        request,
                        thumbs.into_iter().map(|by| objects::reaction(world, by, "+1")).collect(),
                        None,
                    )
                }
                ("POST", ["reactions"]) => {
                    let (reactions, content) =
                        (&mut world.note_mut(at, id)?.reactions, request.text("content").to_owned());
                    let is_new = !reactions.contains(&content);
                    reactions.extend(is_new.then(|| content.clone()));
                    Reply::new(if is_new { 201 } else { 200 }, objects::reaction(world, user, &content))
                }
                _ => return None,
            }
        }
        (_, [kind @ ("issues" | "pulls"), number, rest @ ..]) => {
            let at = world.find(project, Number { number: number.parse().ok()?, is_pull: false })?;
            in_topic(world, request, kind, rest, at, user)?
        }
        ("GET", ["pulls"]) => {
            let owner = world.projects[project].name.split('/').next()?;
            let is_from = |pull: &Pull| {
                request.asks("head").is_none_or(|head| !pull.from_a_fork && head == format!("{owner}:{}", pull.branch))
                    && request.asks("base").is_none_or(|base| base == pull.base)
            };
            let pulls = all.filter(is_listed).filter(|at| world.topic(*at).pull.as_ref().is_some_and(is_from));
            list(world, request, pulls.map(|at| objects::pull(world, at)).collect(), None)
        }
        ("POST", ["pulls"]) => {
            let (branch, base) = (request.text("head").to_owned(), request.text("base").to_owned());
            let Some(head) = world.head_of(project, &base).and(world.head_of(project, &branch)) else {
                return Some(invalid("There is no such branch"));
            };
            if all
                .filter(is_listed)
                .any(|at| world.topic(at).pull.iter().any(|pull| pull.branch == branch && pull.base == base))
            {
                return Some(invalid("A pull request already exists"));
            }
            let at = world.open(
                project,
                user,
                request.text("title"),
                request.text("body"),
                Some(Pull { branch, base, head, draft: request.body["draft"] == true, ..Pull::default() }),
            );
            Reply::new(201, objects::pull(world, at))
        }
        ("POST", ["actions", "workflows", file, "dispatches"]) => {
            let run = request.body["inputs"]["run"].as_str()?.into();
            world.git(project, &["cat-file", "-e", &format!("{}:.github/workflows/{file}", request.text("ref"))])?;
            world.projects[project].jobs.push((file.to_string(), run));
            Reply::new(204, Value::Null)
        }
        ("POST", ["git", "commits"]) => {
            let parents = request.body["parents"].as_array()?.iter().flat_map(|it| ["-p", it.as_str().unwrap()]);
            let arguments: Vec<_> = ["commit-tree", request.text("tree"), "-m", request.text("message")]
                .into_iter()
                .chain(parents)
                .collect();
            let (sha, url) = (world.git(project, &arguments)?, &world.url);
            let (signs, who) = (
                world.app.is_some() && request.body["author"].is_null(),
                json!({ "name": "Forge", "email": "forge@example.test", "date": time(0) }),
            );
            let verification = json!({ "verified": signs, "reason": if signs { "valid" } else { "unsigned" }, "signature": null, "payload": null, "verified_at": null });
            Reply::new(
                201,
                json!({
                    "sha": sha, "node_id": "N", "url": url, "html_url": url, "author": who, "committer": who, "message": request.text("message"),
                    "tree": { "sha": request.text("tree"), "url": url }, "parents": [], "verification": verification,
                }),
            )
        }
        (method, ["git", reference @ ..]) => {
            let (reference, sha) = (reference.join("/"), request.text("sha"));
            if world.git(project, &["show-ref", "--verify", &reference]).is_none() {
                return Some(invalid("Reference does not exist"));
            }
            if method == "DELETE" {
                return world.git(project, &["update-ref", "-d", &reference]).map(|_| Reply::new(204, Value::Null));
            }
            world.git(project, &["update-ref", &reference, sha])?;
            Reply::new(
                200,
                json!({ "ref": reference, "node_id": "N", "url": world.url, "object": { "type": "commit", "sha": sha, "url": world.url } }),
            )
        }
        ("GET", ["labels"]) => list(
            world,
            request,
            world.projects[project].labels.iter().map(|it| objects::label(world, it)).collect(),
            None,
        ),
        ("POST", ["labels"]) if world.projects[project].labels.iter().any(|it| it == request.text("name")) => {
            invalid("already_exists")
        }
        ("POST", ["labels"]) => {
            world.projects[project].labels.push(request.text("name").into());
            Reply::new(201, objects::label(world, request.text("name")))
        }
        ("GET", ["milestones"]) => {
            let all = world.projects[project].milestones.iter().zip(1..);
            list(world, request, all.map(|(title, number)| objects::milestone(world, number, title)).collect(), None)
        }
        ("POST", ["milestones"]) => {
            world.projects[project].milestones.push(request.text("title").into());
            let number = world.projects[project].milestones.len() as u64;
            Reply::new(201, objects::milestone(world, number, request.text("title")))
        }
        ("GET", ["hooks"]) => list(
            world,
            request,
            world.projects[project].hooks.iter().map(|it| objects::hook(world, it)).collect(),
            None,
        ),
        ("POST", ["hooks"]) | ("PATCH", ["hooks", _]) => {
            let id = path.get(1).map_or_else(|| world.id(), |id| id.parse().unwrap());
            let [url, secret] = ["url", "secret"].map(|key| request.body["config"][key].as_str().unwrap().to_owned());
            let hook = Hook {
                id,
                url,
                secret,
                signs: false,
                events: serde_json::from_value(request.body["events"].clone()).unwrap(),
            };
            world.projects[project].hooks.retain(|known| known.id != id);
            world.projects[project].hooks.push(hook.clone());
            Reply::new(if path.len() == 1 { 201 } else { 200 }, objects::hook(world, &hook))
        }
        _ => checks(world, request, path, project)?,
    })
}

fn in_topic(world: &mut World, request: &Request, kind: &str, path: &[&str], at: At, user: u64) -> Option<Reply> {
    let topic = world.topic(at).clone();
    let labels = |world: &World| {
        Reply::new(200, world.topic(at).labels.iter().map(|it| objects::label(world, it)).collect::<Value>())
    };
    Some(match (request.method.as_str(), kind, path) {
        ("GET", "issues", []) if request.header("accept").contains(".full") => {
            let image = regex::Regex::new(r"!\[.*?\]\((.*?)\)").unwrap();
            let html = image.replace_all(&topic.body, r#"<img alt="" src="$1?a=b&amp;token=signed">"#);
            let html = html.replace("/user-attachments/assets/", "/storage/user/1/files/");
            Reply::new(200, objects::merge(objects::issue(world, at), json!({ "body_html": html })))
        }
        ("GET", "issues", []) => Reply::new(200, objects::issue(world, at)),
        ("GET", "issues", ["comments"]) => {
            let notes = topic.notes.iter().filter(|it| it.place.is_none());
            list(world, request, notes.map(|it| objects::comment(world, at, it)).collect(), None)
        }
        ("GET", "issues", ["events"]) if world.quirks.late_events > 0 => {
            world.quirks.late_events -= 1;
            list(world, request, Vec::new(), None)
        }
        ("GET", "issues", ["events"]) => {
            list(world, request, topic.marks.iter().map(|it| objects::event(world, it)).collect(), None)
        }
        ("POST", "issues", ["comments"]) => {
            let note = world.comment(at, user, request.text("body"));
            Reply::new(201, objects::comment(world, at, &note))
        }
        ("POST", "issues", ["labels"]) => {
            for label in request.body["labels"].as_array()? {
                world.mark(at, user, label.as_str(), true);
            }
            labels(world)
        }
        ("DELETE", "issues", ["labels", name]) => world.mark(at, user, Some(name), false).then(|| labels(world))?,
        ("GET", "pulls", []) => Reply::new(200, topic.pull.map(|_| objects::pull(world, at))?),
        ("GET", "pulls", ["reviews"]) => {
            list(world, request, topic.reviews.iter().map(|it| objects::review(world, at, it)).collect(), None)
        }
        ("POST", "pulls", ["reviews"]) => review(world, request, at, user)?,
        ("GET", "pulls", ["comments"]) => list(
            world,
            request,
            topic.notes.iter().filter_map(|it| objects::line_comment(world, at, it)).collect(),
            None,
        ),
        ("GET", "pulls", ["files"]) => {
            let files = world.diff(at, &topic.pull?.head)?;
            list(world, request, files.iter().map(|it| objects::file(world, it)).collect(), None)
        }
        _ => return None,
    })
}

/// All of it is taken, or nothing.
fn review(world: &mut World, request: &Request, at: At, user: u64) -> Option<Reply> {
    let refuse = |why: &str| Some(Reply::new(422, json!({ "message": "Unprocessable Entity", "errors": [why] })));
    let head = &world.topic(at).pull.as_ref()?.head;
    let Some(files) = world.diff(at, request.body["commit_id"].as_str().unwrap_or(head)) else {
        return refuse("The commitOID is not part of the pull request");
    };
    if request.text("body").is_empty() && request.text("event") != "APPROVE" {
        return refuse("Body can't be blank");
    }
    let mut comments = Vec::new();
    for it in request.body["comments"].as_array().into_iter().flatten() {
        let (path, line) = (it["path"].as_str()?, it["line"].as_u64()?);
        if it["side"] == "LEFT" || !files.iter().any(|file| file.path == path && file.lines.contains_key(&line)) {
            return refuse("Pull request review thread line must be part of the diff");
        }
        comments.push(((path, line), it["body"].as_str()?));
    }
    for (place, body) in comments {
        world.comment_on_line(at, user, place, body);
    }
    let review = world.review(at, user, request.text("event"), request.text("body"));
    Some(Reply::new(200, objects::review(world, at, &review)))
}

fn checks(world: &mut World, request: &Request, path: &[&str], project: usize) -> Option<Reply> {
    let output = &request.body["output"];
    let state = match request.text("conclusion") {
        "" => "pending",
        conclusion => conclusion,
    };
    Some(match (request.method.as_str(), path) {
        _ if output["annotations"].as_array().is_some_and(|all| all.len() > 50) => {
            invalid("No more than 50 items are allowed")
        }
        _ if output["summary"].as_str().is_some_and(|text| text.len() > 65_535) => invalid("The summary is too long"),
        _ if request.text("description").chars().count() > 140 => invalid("The description is too long"),
        ("GET", ["commits", commit, "check-runs"]) => {
            let it = &world.projects[project];
            let runs: Vec<&Check> = match request.asks("filter") {
                Some("all") => it.checks.iter().rev().filter(|check| check.is_run && check.commit == *commit).collect(),
                _ => it.last_checks(commit, true),
            };
            let is_named = |check: &&Check| request.asks("check_name").is_none_or(|name| name == check.name);
            let runs = runs.into_iter().filter(is_named).map(|check| objects::check_run(world, project, check));
            list(world, request, runs.collect(), Some("check_runs"))
        }
        ("POST", ["check-runs"] | ["statuses", _]) => {
            let (commit, name, state) = match path.get(1) {
                Some(commit) => (*commit, request.text("context"), request.text("state")),
                None => (request.text("head_sha"), request.text("name"), state),
            };
            if world.git(project, &["cat-file", "-e", commit]).is_none() {
                return Some(invalid("No commit found for SHA"));
            }
            let check = Check {
                id: world.id(),
                commit: commit.into(),
                name: name.into(),
                state: state.into(),
                sent: request.body.clone(),
                is_run: path.len() == 1,
                ..Check::default()
            };
            world.projects[project].checks.push(check.clone());
            Reply::new(
                201,
                if path.len() == 1 {
                    objects::check_run(world, project, &check)
                } else {
                    objects::status(world, &check)
                },
            )
        }
        ("PATCH", ["check-runs", id]) => {
            let check = world.projects[project].checks.iter_mut().find(|check| check.id.to_string() == *id)?;
            let annotations =
                [&check.sent["output"], output].into_iter().filter_map(|it| it["annotations"].as_array()).flatten();
            let annotations: Value = annotations.cloned().collect();
            (check.state, check.sent) = (state.into(), objects::merge(check.sent.take(), request.body.clone()));
            check.sent["output"]["annotations"] = annotations;
            let check = check.clone();
            Reply::new(200, objects::check_run(world, project, &check))
        }
        _ => return None,
    })
}
