//! As much of Gitea as a fix needs, answering at once, so that the time measured is ours.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Bytes;
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::project::{Project, SHELL};

pub(crate) const SECRET: &str = "made-up-webhook-secret";
const THEN: &str = "2026-01-01T00:00:00Z";

pub(crate) struct Forge {
    pub url: String,
    /// When each comment got its reaction.
    pub reactions: Arc<Mutex<HashMap<u64, Instant>>>,
}

fn person() -> Value {
    json!({ "id": 2, "login": "dev" })
}

fn issue(number: u64) -> Value {
    let body = "It should add. ".repeat(60);
    json!({ "number": number, "title": "add() subtracts", "body": body, "user": person(), "state": "open", "created_at": THEN, "updated_at": THEN })
}

fn comment(id: u64, user: Value, body: &str) -> Value {
    json!({ "id": id, "user": user, "body": body, "html_url": "http://127.0.0.1/comment", "created_at": THEN })
}

/// The body of an `issue_comment` webhook, of about 10 KB. As in real ones, most of it is addresses that nobody reads.
pub(crate) fn delivery(thread: u64, id: u64, text: &str) -> String {
    let address =
        |field| (format!("field_{field}_url"), json!(format!("http://127.0.0.1/api/v1/repos/team/app/{field}")));
    let mut repository = Value::Object((0..140).map(address).collect());
    (repository["id"], repository["full_name"]) = (1.into(), "team/app".into());
    json!({ "action": "created", "repository": repository, "sender": person(), "issue": issue(thread), "comment": comment(id, person(), text) })
        .to_string()
}

pub(crate) fn signature(body: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(body);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

impl Forge {
    pub(crate) async fn start() -> Self {
        let (project, comments) = (Arc::new(Project::new(SHELL)), Arc::new(AtomicU64::new(1 << 40)));
        let reactions = Arc::<Mutex<HashMap<_, _>>>::default();
        let record = reactions.clone();
        let answer = async move |method: Method, uri: Uri, body: Bytes| {
            let (path, bot) = (Vec::from_iter(uri.path().split('/').skip(3)), json!({ "id": 1, "login": "bot" }));
            let answer = match (method == Method::POST, &path[..]) {
                (is_a_post, ["info", "refs"] | ["git-upload-pack"]) => return git(&project, is_a_post, body).await,
                (_, ["user"]) => bot,
                (_, ["repositories", _]) => json!({
                    "id": 1, "full_name": "team/app", "default_branch": "trunk", "empty": false, "archived": false,
                    "permissions": { "admin": true, "push": true },
                }),
                (_, [.., "permission"]) => json!({ "permission": "write", "user": person() }),
                (_, [.., "issues", number]) => issue(number.parse().unwrap()),
                (true, [.., "comments"]) => comment(comments.fetch_add(1, Ordering::Relaxed), bot, ""),
                (true, [.., "labels"]) => json!([{ "id": 1, "name": "crew:waiting" }]),
                (true, [.., id, "reactions"]) => {
                    json!(record.lock().unwrap().insert(id.parse().unwrap(), Instant::now()).is_none())
                }
                _ => json!([]),
            };
            Json(answer).into_response()
        };
        Self { url: crate::serve(Router::new().fallback(answer)).await, reactions }
    }
}

async fn git(project: &Project, is_a_post: bool, body: Bytes) -> Response {
    let mut git = tokio::process::Command::new("git");
    git.args(["upload-pack", "--stateless-rpc"]).args((!is_a_post).then_some("--advertise-refs")).arg(project.path());
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    git.stdin.take().unwrap().write_all(&body).await.unwrap();
    let (kind, preamble) =
        if is_a_post { ("result", "") } else { ("advertisement", "001e# service=git-upload-pack\n0000") };
    let output = [preamble.as_bytes(), &git.wait_with_output().await.unwrap().stdout].concat();
    ([("content-type", format!("application/x-git-upload-pack-{kind}"))], output).into_response()
}
