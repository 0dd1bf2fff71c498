//! GitHub's REST API, at the paths of an Enterprise Server: who may ask, and how often.

pub mod app;
mod follow;
mod graphql;
pub mod hooks;
pub mod objects;
mod repos;
mod spec;

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::server::{Reply, Request};
use super::world::{DEVELOPER, OWNER, Token, World, now};

pub const SLUG: &str = "crew";
/// So many writes in so many seconds.
const CONTENT_LIMITS: [(usize, i64); 2] = [(80, 60), (500, 3600)];

/// Also gives the installation that asked, or 0.
pub fn answer(world: &mut World, request: &Request) -> (u64, Reply) {
    let parts: Vec<&str> = request.parts.iter().map(String::as_str).collect();
    let path = match parts.as_slice() {
        ["api", "v3", path @ ..] => path,
        ["api", "graphql"] if request.method == "POST" => return (0, graphql::answer(world, request)),
        ["job-logs", id] => return (0, follow::log(world, request, id)),
        _ => return (0, app::site(world, request, &parts)),
    };
    let bearer = request.header("authorization").trim_start_matches("Bearer ");
    let token = world.tokens.iter().find(|token| token.text == bearer).cloned();
    let account =
        token.as_ref().and_then(|token| token.installation.as_ref()).map_or(0, |installation| installation.id);
    let lag = world.quirks.lag(bearer, "api").unwrap_or(0);
    let mut reply = match (path, token) {
        _ if request.header("user-agent").is_empty() => Reply::error(403, "A User-Agent header is required"),
        (["app" | "app-manifests", ..], _) => app::answer(world, request, path, bearer),
        (_, None) => Reply::error(401, "Bad credentials"),
        (_, Some(_)) if lag != 0 => Reply::error(lag, "The token is not known yet"),
        (_, Some(token)) => limit(world, request, account).unwrap_or_else(|| with_token(world, request, path, &token)),
    };
    if reply.status >= 300 {
        reply.body["documentation_url"] = "https://docs.github.com/rest".into();
    }
    world.violations.extend(spec::differences(request, path, &reply));
    (account, unless_unchanged(world, request, reply))
}

/// An ETag covers the body and the token. A 304 has no `Link`, and does not count against the hourly limit.
fn unless_unchanged(world: &World, request: &Request, reply: Reply) -> Reply {
    if request.method != "GET" || reply.status != 200 {
        return reply;
    }
    let mut hasher = DefaultHasher::new();
    // An App signs each of its own requests anew, even within one second.
    let signature = if request.path.starts_with("/api/v3/app") { world.requests.len() } else { 0 };
    (world.quirks.etag_salt, request.header("authorization"), signature, reply.body.to_string()).hash(&mut hasher);
    let etag = format!("W/\"{:x}\"", hasher.finish());
    let reply = if request.header("if-none-match") == etag { Reply::new(304, Value::Null) } else { reply };
    reply.with("etag", etag)
}

fn limit(world: &mut World, request: &Request, account: u64) -> Option<Reply> {
    let limited = |seconds| Reply::error(403, "You have exceeded a secondary rate limit.").with("retry-after", seconds);
    if let Some(until) = world.limited.get(&account).copied().filter(|until| *until > now()) {
        return Some(limited(until - now()));
    }
    if request.method != "GET" && world.quirks.hasty_writes > 0 {
        world.quirks.hasty_writes -= 1;
        let errors = json!([{ "code": "custom", "message": "was submitted too quickly" }]);
        return Some(Reply::new(422, json!({ "message": "Validation Failed", "errors": errors })));
    }
    let writes =
        world.requests.iter().filter(|it| it.account == account && it.method != "GET" && it.path.contains("/repos/"));
    let is_over =
        |&(count, seconds): &(usize, i64)| writes.clone().filter(|it| it.at > now() - seconds).count() >= count;
    let (count, seconds) = CONTENT_LIMITS.into_iter().find(is_over).filter(|_| request.method != "GET")?;
    world.violations.push(format!("more than {count} writes in {seconds} s"));
    Some(limited(seconds))
}

fn with_token(world: &mut World, request: &Request, path: &[&str], token: &Token) -> Reply {
    let seen = (0..world.projects.len()).filter(|project| sees(world, token, *project));
    let repos: Vec<Value> = seen.map(|project| objects::repo(world, project, token.user)).collect();
    let is_app = token.installation.is_some();
    let reply = match (request.method.as_str(), path) {
        (_, ["user", ..]) if is_app => Reply::error(403, "Resource not accessible by integration"),
        ("GET", ["user"]) => Reply::new(200, objects::profile(world, token.user)),
        ("GET", ["user", "repos"]) => list(world, request, repos, None),
        ("POST", ["user", "repos"]) => {
            let name = format!("{}/{}", world.users[&token.user], request.text("name"));
            match world.create_project(name, token.user) {
                Some(project) => Reply::new(201, objects::repo(world, project, token.user)),
                None => Reply::error(422, "Repository creation failed."),
            }
        }
        ("GET", ["users", login]) => match world.users.iter().find(|(_, known)| known == login) {
            Some((id, _)) => Reply::new(200, objects::profile(world, *id)),
            None => not_found(),
        },
        ("GET", ["installation", "repositories"]) if is_app => list(world, request, repos, Some("repositories")),
        (method, ["repos", owner, name, rest @ ..]) => {
            let name = format!("{owner}/{name}");
            let moved = world.projects.iter().find(|project| project.old_names.contains(&name));
            match (world.projects.iter().position(|project| project.name == name), moved) {
                (Some(project), _) if sees(world, token, project) => {
                    repos::answer(world, request, rest, project, token)
                }
                (None, Some(project)) => {
                    let location = format!("{}/api/v3/repositories/{}/{}", world.url, project.id, rest.join("/"));
                    Reply::error(if method == "GET" { 301 } else { 307 }, "Moved Permanently")
                        .with("location", location)
                }
                _ => not_found(),
            }
        }
        _ => not_found(),
    };
    if is_app { reply } else { reply.with("x-oauth-scopes", &token.scopes) }
}

fn sees(world: &World, token: &Token, project: usize) -> bool {
    let it = &world.projects[project];
    match &token.installation {
        Some(own) => {
            it.installation.as_ref().is_some_and(|its| its.id == own.id) && token.only_for.is_none_or(|id| id == it.id)
        }
        None => world.level(project, token.user) > 0,
    }
}

/// `permission` is written as in `X-Accepted-GitHub-Permissions`.
pub fn may(world: &World, token: &Token, project: usize, permission: &str) -> bool {
    let (name, level) = permission.split_once('=').unwrap();
    let has_scope = |scope| token.scopes.split(", ").any(|known| known == scope);
    sees(world, token, project)
        && match &token.installation {
            Some(installation) => installation.permissions.get(name).is_some_and(|has| has == "write" || has == level),
            None => match name {
                "checks" => false,
                "workflows" => has_scope("workflow"),
                "repository_hooks" | "administration" => world.level(project, token.user) >= OWNER,
                _ => has_scope("repo") && (level == "read" || world.level(project, token.user) >= DEVELOPER),
            },
        }
}

fn not_found() -> Reply {
    Reply::error(404, "Not Found")
}

/// A page, as an array or under `key`.
fn list(world: &World, request: &Request, all: Vec<Value>, key: Option<&str>) -> Reply {
    let total = all.len();
    let (page, next) =
        request.page(world, all, if request.path.ends_with("/deliveries") { "cursor" } else { "page" }, 30);
    let reply = Reply::new(200, key.map_or_else(|| json!(page), |key| json!({ "total_count": total, key: page })));
    match next {
        Some((_, url)) => reply.with("link", format!("<{url}>; rel=\"next\"")),
        None => reply,
    }
}
