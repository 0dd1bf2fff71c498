//! GitHub's objects, each with all the fields that its description requires.

use serde_json::{Value, json};

use super::super::world::{At, Check, DEVELOPER, Delivery, FileDiff, Hook, Mark, Note, OWNER, World, time};
use super::SLUG;

pub fn merge(mut object: Value, more: Value) -> Value {
    let Value::Object(more) = more else { panic!("{more} is no object") };
    object.as_object_mut().unwrap().extend(more);
    object
}

/// An object with the fields that nobody reads: links, and those that are null, 0 or false.
fn filler(world: &World, id: u64, [links, nulls, zeros, noes]: [&str; 4]) -> Value {
    let names = |names: &str| names.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let links = names(links).into_iter().map(|name| (format!("{name}_url"), json!(format!("{}/{name}", world.url))));
    let plain = [(nulls, Value::Null), (zeros, json!(0)), (noes, json!(false))];
    let plain =
        plain.into_iter().flat_map(|(list, value)| names(list).into_iter().map(move |name| (name, value.clone())));
    let always = json!({ "id": id, "node_id": format!("N_{id}"), "url": world.url, "created_at": time(0), "updated_at": time(0) });
    merge(always, Value::Object(links.chain(plain).collect()))
}

fn without(mut object: Value, names: &[&str]) -> Value {
    object.as_object_mut().unwrap().retain(|name, _| !names.contains(&name.as_str()));
    object
}

pub fn user(world: &World, id: u64) -> Value {
    let Some(login) = world.users.get(&id) else { return Value::Null };
    let links =
        "avatar events followers following gists html organizations received_events repos starred subscriptions";
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    merge(
        without(filler(world, id, [links, "gravatar_id", "", "site_admin"]), &["created_at", "updated_at"]),
        json!({ "login": login, "type": kind }),
    )
}

pub fn profile(world: &World, id: u64) -> Value {
    let (nulls, zeros) =
        ("bio blog company email hireable location name", "followers following public_gists public_repos");
    merge(filler(world, id, ["", nulls, zeros, ""]), user(world, id))
}

fn owner_of(world: &World, project: usize) -> Value {
    let owners = world.projects[project].members.iter().filter(|(_, level)| **level == OWNER).map(|(id, _)| *id);
    user(world, owners.min_by_key(|id| *id == world.bot).unwrap())
}

pub fn repo(world: &World, project: usize, viewer: u64) -> Value {
    let links = "archive assignees blobs branches clone collaborators comments commits compare contents contributors \
        deployments downloads events forks git git_commits git_refs git_tags hooks html issue_comment issue_events issues keys \
        labels languages merges milestones notifications pulls releases ssh stargazers statuses subscribers subscription svn \
        tags teams trees";
    let zeros = "forks forks_count network_count open_issues open_issues_count size stargazers_count subscribers_count \
        watchers watchers_count";
    let noes = "archived disabled fork has_discussions has_downloads has_pages has_projects has_wiki";
    let (it, level) = (&world.projects[project], world.level(project, viewer));
    let own = json!({
        "name": it.name.rsplit('/').next(), "full_name": it.name, "owner": owner_of(world, project), "private": true,
        "default_branch": it.default_branch, "has_issues": true, "pushed_at": time(0),
        "permissions": { "admin": level >= OWNER, "push": level >= DEVELOPER, "pull": level > 0 },
    });
    merge(filler(world, it.id, [links, "description homepage language license mirror_url", zeros, noes]), own)
}

fn page_of(world: &World, at: At) -> String {
    let kind = if world.topic(at).pull.is_some() { "pull" } else { "issues" };
    format!("{}/{}/{kind}/{}", world.url, world.projects[at.0].name, world.topic(at).number)
}

pub fn note_url(world: &World, at: At, note: &Note) -> String {
    format!("{}#issuecomment-{}", page_of(world, at), note.id)
}

fn thread(world: &World, at: At, fillers: [&str; 4]) -> Value {
    let it = world.topic(at);
    let own = json!({
        "number": it.number, "title": it.title, "body": Some(&it.body).filter(|body| !body.is_empty()), "locked": it.locked,
        "user": user(world, it.author), "state": if it.closed { "closed" } else { "open" }, "html_url": page_of(world, at),
        "labels": it.labels.iter().map(|name| label(world, name)).collect::<Value>(), "author_association": "NONE",
        "created_at": time(it.created), "updated_at": time(it.updated), "assignee": null, "milestone": null,
        "closed_at": it.closed_at.map(time),
    });
    merge(filler(world, it.id, fillers), own)
}

pub fn issue(world: &World, at: At) -> Value {
    let mut issue = thread(world, at, ["comments events labels repository", "", "comments", ""]);
    if let Some(pull) = &world.topic(at).pull {
        issue["draft"] = pull.draft.into();
        issue["pull_request"] =
            json!({ "url": world.url, "html_url": world.url, "diff_url": world.url, "patch_url": world.url });
    }
    issue
}

pub fn pull(world: &World, at: At) -> Value {
    let it = world.topic(at).pull.as_ref().unwrap();
    let side = |name: &str, sha| json!({ "label": name, "ref": name, "sha": sha, "repo": repo(world, at.0, 0), "user": owner_of(world, at.0) });
    let links = "comments commits html issue review_comment review_comments self statuses".split(' ');
    let own = json!({
        "head": side(&it.branch, it.head.clone()), "base": side(&it.base, world.head_of(at.0, &it.base).unwrap()),
        "merged": it.merged, "draft": it.draft, "mergeable_state": if world.needs_an_update(at) { "behind" } else { "unknown" },
        "_links": Value::Object(links.map(|name| (name.into(), json!({ "href": world.url }))).collect()),
    });
    let fillers = [
        "comments commits diff issue patch review_comment review_comments statuses",
        "auto_merge merge_commit_sha mergeable merged_at merged_by",
        "additions changed_files comments commits deletions review_comments",
        "maintainer_can_modify",
    ];
    let mut pull = merge(thread(world, at, fillers), own);
    pull["head"]["repo"]["id"] = (world.projects[at.0].id + u64::from(it.from_a_fork)).into();
    if let Some(bottom) = &it.stack {
        pull["stack"] = json!({ "base": { "ref": bottom, "sha": world.head_of(at.0, bottom) } });
    }
    pull["merged_at"] = json!(world.topic(at).closed_at.filter(|_| it.merged).map(time));
    pull
}

pub fn comment(world: &World, at: At, note: &Note) -> Value {
    let own = json!({
        "body": note.body, "user": user(world, note.author), "html_url": note_url(world, at, note),
        "created_at": time(note.created), "updated_at": time(note.updated),
    });
    merge(filler(world, note.id, ["issue", "", "", ""]), own)
}

pub fn line_comment(world: &World, at: At, note: &Note) -> Option<Value> {
    let ((path, line), head) = (note.place.as_ref()?, &world.topic(at).pull.as_ref()?.head);
    let link = json!({ "href": world.url });
    let own = json!({
        "path": path, "line": line, "commit_id": head, "original_commit_id": head, "diff_hunk": "", "author_association": "NONE",
        "pull_request_review_id": null, "pull_request_url": world.url, "_links": { "self": link, "html": link, "pull_request": link },
    });
    let mut written = merge(without(comment(world, at, note), &["issue_url"]), own);
    if let Some(first) = note.reply_to {
        written["in_reply_to_id"] = first.into();
    }
    Some(written)
}

pub fn file(world: &World, file: &FileDiff) -> Value {
    let plain = filler(world, 0, ["blob contents raw", "sha", "additions changes deletions", ""]);
    let own = json!({ "filename": file.path, "status": "changed", "patch": file.patch });
    merge(without(plain, &["id", "node_id", "url", "created_at", "updated_at"]), own)
}

pub fn review(world: &World, at: At, review: &Note) -> Value {
    let state = match review.verdict.as_str() {
        "APPROVE" => "APPROVED",
        "REQUEST_CHANGES" => "CHANGES_REQUESTED",
        "COMMENT" => "COMMENTED",
        _ => "PENDING",
    };
    let link = json!({ "href": world.url });
    let own = json!({
        "body": review.body, "user": user(world, review.author), "state": state, "submitted_at": time(review.created),
        "commit_id": world.topic(at).pull.as_ref().unwrap().head, "author_association": "NONE",
        "_links": { "html": link, "pull_request": link },
    });
    merge(filler(world, review.id, ["html pull_request", "", "", ""]), own)
}

pub fn event(world: &World, mark: &Mark) -> Value {
    let (by, undo) = (user(world, mark.by), if mark.added { "" } else { "un" });
    let own = match &mark.label {
        Some(name) => {
            json!({ "event": format!("{undo}labeled"), "actor": by, "label": { "name": name, "color": "ededed" } })
        }
        None => {
            json!({ "event": format!("{undo}assigned"), "actor": user(world, world.bot), "assignee": user(world, world.bot), "assigner": by })
        }
    };
    let plain = filler(world, mark.id, ["", "commit_id commit_url performed_via_github_app", "", ""]);
    merge(merge(plain, own), json!({ "created_at": time(mark.at) }))
}

pub fn milestone(world: &World, number: u64, title: &str) -> Value {
    merge(
        filler(
            world,
            900 + number,
            ["html labels", "description creator closed_at due_on", "open_issues closed_issues", ""],
        ),
        json!({ "number": number, "title": title, "state": "open" }),
    )
}

pub fn label(world: &World, name: &str) -> Value {
    merge(
        filler(world, 1, ["", "archived_at archived_by", "", "default"]),
        json!({ "name": name, "color": "ededed", "description": "" }),
    )
}

pub fn reaction(world: &World, by: u64, content: &str) -> Value {
    merge(filler(world, 1, ["", "", "", ""]), json!({ "user": user(world, by), "content": content }))
}

pub fn check_run(world: &World, project: usize, check: &Check) -> Value {
    let is_its = |pull: &&super::super::world::Pull| pull.head == check.commit && !pull.from_a_fork;
    let pulls = world.projects[project].topics.iter().filter_map(|topic| {
        let pull = topic.pull.as_ref().filter(is_its)?;
        let side = |name| json!({ "ref": name, "sha": pull.head, "repo": { "id": 1, "url": world.url, "name": "app" } });
        Some(json!({ "id": topic.id, "number": topic.number, "url": world.url, "head": side(&pull.branch), "base": side(&pull.base) }))
    });
    let is_over = check.state != "pending";
    let own = json!({
        "app": check.log.as_ref().map(|_| actions(world, project)),
        "check_suite": { "id": check.suite },
        "name": check.name, "head_sha": check.commit, "external_id": check.sent["external_id"], "pull_requests": pulls.collect::<Value>(),
        "status": if is_over { "completed" } else { "in_progress" }, "conclusion": is_over.then_some(&check.state),
        "output": { "title": null, "summary": null, "text": null, "annotations_count": 0, "annotations_url": world.url },
    });
    merge(
        without(
            filler(world, check.id, ["details html", "app check_suite completed_at started_at", "", ""]),
            &["updated_at"],
        ),
        own,
    )
}

/// The one that this job is part of.
pub fn workflow_run(world: &World, project: usize, job: &Check) -> Option<Value> {
    let (workflow, event) = job.workflow?;
    let links = "artifacts cancel check_suite html jobs logs rerun workflow";
    let own = json!({
        "workflow_id": workflow, "event": event, "check_suite_id": job.suite, "head_sha": job.commit, "display_title": "",
        "path": "", "pull_requests": [], "repository": repo(world, project, 0), "head_repository": repo(world, project, 0),
    });
    Some(merge(filler(world, job.suite, [links, "conclusion head_branch head_commit status", "run_number", ""]), own))
}

/// The App whose check runs are jobs.
fn actions(world: &World, project: usize) -> Value {
    let own = json!({
        "slug": "github-actions", "name": "GitHub Actions", "owner": owner_of(world, project), "permissions": {}, "events": [],
    });
    merge(filler(world, 1, ["external html", "description", "", ""]), own)
}

pub fn branch(world: &World, project: usize, name: &str) -> Option<Value> {
    let (sha, url) = (world.head_of(project, name)?, &world.url);
    let inner = json!({
        "url": url, "author": null, "committer": null, "message": "", "comment_count": 0, "tree": { "sha": sha, "url": url },
    });
    let own = json!({ "sha": sha, "commit": inner, "parents": [] });
    Some(json!({
        "name": name, "commit": merge(filler(world, 1, ["comments html", "author committer", "", ""]), own),
        "protected": world.projects[project].protected.contains_key(name), "protection": {}, "protection_url": url,
        "_links": { "html": url, "self": url },
    }))
}

pub fn status(world: &World, check: &Check) -> Value {
    let own = json!({ "state": check.state, "context": check.name, "description": check.sent["description"] });
    merge(filler(world, check.id, ["", "avatar_url creator target_url", "", ""]), own)
}

pub fn hook(world: &World, hook: &Hook) -> Value {
    let own = json!({
        "type": "Repository", "name": "web", "active": true, "events": hook.events, "config": { "url": hook.url },
        "last_response": { "code": null, "status": null, "message": null },
    });
    merge(filler(world, hook.id, ["ping test", "", "", ""]), own)
}

pub fn app(world: &World) -> Value {
    let it = world.app.as_ref().unwrap();
    let owner = match world.quirks.app_belongs_to_an_enterprise {
        true => merge(filler(world, 1, ["avatar html", "", "", ""]), json!({ "name": "Acme", "slug": "acme" })),
        false => user(world, it.owner),
    };
    let own = json!({
        "slug": SLUG, "name": SLUG, "owner": owner, "html_url": format!("{}/github-apps/{SLUG}", world.url),
        "permissions": it.permissions, "events": it.hook.as_ref().map_or(&[][..], |hook| &hook.events),
    });
    merge(filler(world, it.id, ["external", "description", "", ""]), own)
}

pub fn installation(world: &World, project: usize) -> Value {
    let it = world.projects[project].installation.as_ref().unwrap();
    let own = json!({
        "app_id": world.app.as_ref().unwrap().id, "app_slug": SLUG, "account": owner_of(world, project), "target_type": "User",
        "repository_selection": "selected", "permissions": it.permissions, "events": [],
    });
    merge(
        filler(
            world,
            it.id,
            ["access_tokens html repositories", "single_file_name suspended_at suspended_by", "target_id", ""],
        ),
        own,
    )
}

pub fn delivery(it: &Delivery) -> Value {
    json!({
        "id": it.id, "guid": format!("guid-{}", it.id), "delivered_at": time(it.at), "redelivery": false, "duration": 0.1,
        "status": if matches!(it.status, Some(200..300)) { "OK" } else { "failed" }, "status_code": it.status, "event": it.event,
        "action": it.payload["action"], "installation_id": it.payload["installation"]["id"], "repository_id": it.payload["repository"]["id"],
    })
}
