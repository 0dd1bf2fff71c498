//! The HTTP side of a made-up forge: requests in, webhooks out, and real git.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Bytes, to_bytes};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use super::super::host::Kind;
use super::super::util::http;
use super::world::{DEVELOPER, Logged, World, now};
use super::{github, gitlab};

pub(super) type Shared = Arc<Mutex<World>>;

pub struct Request {
    pub method: String,
    /// As it was sent.
    pub path: String,
    /// Its parts, decoded.
    pub parts: Vec<String>,
    pub query: HashMap<String, String>,
    pub headers: HeaderMap,
    /// A JSON body, or a form as an object.
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn asks(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    pub fn text(&self, field: &str) -> &str {
        self.body[field].as_str().unwrap_or_default()
    }

    /// The entries of the page that is asked for, and the next page's number and address if there is one.
    pub fn page(
        &self,
        world: &World,
        all: Vec<Value>,
        key: &str,
        usual: usize,
    ) -> (Vec<Value>, Option<(usize, String)>) {
        let number = |name, default| self.asks(name).map_or(default, |text| text.parse().unwrap());
        let (page, size) = (number(key, 1), number("per_page", usual).min(world.largest_page));
        let mut next = reqwest::Url::parse(&format!("{}{}", world.url, self.path)).unwrap();
        let others = self.query.iter().filter(|(name, _)| *name != key);
        next.query_pairs_mut().extend_pairs(others).append_pair(key, &(page + 1).to_string());
        let next = (all.len() > page * size).then(|| (page + 1, next.into()));
        (all.into_iter().skip((page - 1) * size).take(size).collect(), next)
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// `Null` for none.
    pub body: Value,
    /// Plain text, which is sent in place of `body`.
    pub raw: Option<Arc<str>>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Value>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), raw: None }
    }

    pub fn raw(text: Arc<str>) -> Self {
        Self { raw: Some(text), ..Self::new(200, Value::Null) }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({ "message": message }))
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

fn pairs(encoded: &str) -> HashMap<String, String> {
    reqwest::Url::parse(&format!("x:/?{encoded}")).unwrap().query_pairs().into_owned().collect()
}

pub(super) async fn answer(world: Shared, request: axum::extract::Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
    let (path, query) = (head.uri.path(), head.uri.query().unwrap_or_default());
    let parts = path.split('/').skip(1).map(|part| percent_decode_str(part).decode_utf8_lossy().into()).collect();
    let (method, headers) = (head.method.to_string(), head.headers);
    let mut request = Request { method, path: path.into(), parts, query: pairs(query), headers, body: Value::Null };
    if path.contains(".git/") {
        return git(&world, &request, query, body).await;
    }
    request.body = match request.header("content-type") {
        "application/x-www-form-urlencoded" => json!(pairs(str::from_utf8(&body).unwrap())),
        _ => serde_json::from_slice(&body).unwrap_or_default(),
    };

    let mut world = world.lock().unwrap();
    if let Some(content) = upload(&world, &request) {
        if world.quirks.uploads_are_in_object_storage && request.path.starts_with("/api/") {
            let location = format!("{}/storage/user/1/files/{}?token=signed", world.url, request.parts[5]);
            return (StatusCode::FOUND, [("location", location)]).into_response();
        }
        return content.into_response();
    }
    let (account, reply) = match world.kind {
        _ if request.method == "GET" && world.flaky_reads > 0 => {
            world.flaky_reads -= 1;
            (0, Reply::new(502, Value::Null))
        }
        Kind::Gitlab => (0, gitlab::answer(&mut world, &request)),
        _ => github::answer(&mut world, &request),
    };
    let Request { method, path, .. } = request;
    world.requests.push(Logged { method, path, status: reply.status, account, at: now() });
    drop(world);
    if let Some(text) = reply.raw {
        return text.to_string().into_response();
    }
    let mut headers: HeaderMap =
        reply.headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    headers.insert("content-type", "application/json".parse().unwrap());
    let body = if reply.body.is_null() { String::new() } else { reply.body.to_string() };
    (StatusCode::from_u16(reply.status).unwrap(), headers, body).into_response()
}

/// GitLab gives it to a token, and GitHub to whoever has the signed address.
fn upload(world: &World, request: &Request) -> Option<Vec<u8>> {
    let secret = match request.parts.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["api", "v4", "projects", _, "uploads", secret, _] if !request.header("private-token").is_empty() => secret,
        ["storage", "user", _, "files", secret]
            if request.asks("token") == Some("signed")
                && request.header("authorization").is_empty()
                && request.header("private-token").is_empty() =>
        {
            secret
        }
        _ => return None,
    };
    world.projects.iter().find_map(|project| project.uploads.get(secret).cloned())
}

/// Through `git http-backend`, once the token has been checked.
async fn git(world: &Shared, request: &Request, query: &str, body: Bytes) -> Response {
    let (name, rest) = request.path[1..].split_once(".git/").unwrap();
    let mut backend = tokio::process::Command::new("git");
    let pushing = {
        let mut world = world.lock().unwrap();
        if let Some(status) = world.quirks.lag(request.header("authorization"), "git") {
            return StatusCode::from_u16(status).unwrap().into_response();
        }
        let login =
            BASE64_STANDARD.decode(request.header("authorization").trim_start_matches("Basic ")).unwrap_or_default();
        let login = String::from_utf8(login).unwrap();
        let Some(token) = world.tokens.iter().find(|token| login.ends_with(&format!(":{}", token.text))) else {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response();
        };
        let named = |names: fn(&super::world::Project) -> &[String]| {
            world.projects.iter().position(|it| names(it).iter().any(|it| it == name))
        };
        let Some(project) = named(|it| std::slice::from_ref(&it.name)).or(named(|it| &it.old_names)) else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let (may_push, may_change_workflows) = match world.kind {
            Kind::Gitlab => (world.level(project, token.user) >= DEVELOPER, true),
            _ => (
                github::may(&world, token, project, "contents=write"),
                github::may(&world, token, project, "workflows=write"),
            ),
        };
        if !may_push {
            return StatusCode::FORBIDDEN.into_response();
        }
        backend.arg("http-backend").env_clear().env("PATH", std::env::var("PATH").unwrap());
        backend
            .env("PATH_TRANSLATED", world.git_dir(project).join(rest))
            .env("GIT_HTTP_EXPORT_ALL", "1")
            .env("REMOTE_USER", "bot");
        backend
            .env("REQUEST_METHOD", &request.method)
            .env("QUERY_STRING", query)
            .env("CONTENT_TYPE", request.header("content-type"));
        backend.env("GUARD_WORKFLOWS", if may_change_workflows { "" } else { "1" });
        (rest == "git-receive-pack").then(|| (project, token.user, world.branches(project)))
    };
    let mut backend = backend.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut input = backend.stdin.take().unwrap();
    let world = world.clone();
    // A task of its own, since a push counts even if its sender hangs up.
    let served = tokio::spawn(async move {
        let (_, output) = tokio::join!(async move { input.write_all(&body).await }, backend.wait_with_output());
        if let Some((project, by, before)) = pushing {
            world.lock().unwrap().follow_branches(project, by, &before);
        }
        output.unwrap().stdout
    });
    let output = served.await.unwrap();
    let (head, body) = output.split_at(output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    let headers = str::from_utf8(head).unwrap().lines().filter_map(|line| line.split_once(": "));
    let headers: HeaderMap =
        headers.map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap())).collect();
    let status = headers.get("status").map_or(200, |status| status.to_str().unwrap()[..3].parse().unwrap());
    (StatusCode::from_u16(status).unwrap(), headers, body.to_vec()).into_response()
}

/// Tries each delivery once, in order.
pub(super) async fn deliver(world: Shared) {
    let client = http();
    for index in 0.. {
        let (kind, delivery) = loop {
            let next = world.lock().ok().and_then(|world| Some((world.kind, world.deliveries.get(index)?.clone())));
            match next {
                Some(next) => break next,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        };
        let body = delivery.payload.to_string();
        let headers = if kind == Kind::Gitlab {
            gitlab::hooks::headers(&delivery, &body)
        } else {
            github::hooks::headers(&delivery, &body)
        };
        let request = headers
            .into_iter()
            .fold(client.post(&delivery.hook.url), |request, (name, value)| request.header(name, value));
        let status = request.body(body).send().await.map_or(0, |answer| answer.status().as_u16());
        world.lock().unwrap().deliveries[index].status = Some(status);
    }
}
