//! Answers that a real Gitea cannot be made to give on demand, from a server that plays one.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::gitea::api::GiteaApi;
use crate::tests::{gitea, outgoing};
use crate::{Admin, ForgeError, People, Repositories, Threads};
use forgecrew_domain::ids::{RepoId, ThreadId};
use forgecrew_testkit::util::{serve, unique};

/// Gives the kind of error, its message, and how many requests were made.
async fn fail(method: Method, status: u16, header: (&'static str, &'static str)) -> (&'static str, String, usize) {
    let requests = Arc::new(AtomicUsize::new(0));
    let token = unique();
    let body = json!({ "message": if status == 401 { &token } else { "no" } }).to_string();
    let count = requests.clone();
    let answer = async move || {
        count.fetch_add(1, Ordering::SeqCst);
        (StatusCode::from_u16(status).unwrap(), [header], body)
    };
    let api = GiteaApi::new("work", &serve(Router::new().fallback(answer)).await, token.as_str().into());
    let error = api.call("do it", method, "anything").read::<u64>().await.unwrap_err();
    let kind = match error {
        ForgeError::Unavailable { retry_after: None, .. } => "unavailable",
        ForgeError::Unavailable { retry_after, .. } if retry_after == Some(Duration::from_secs(7)) => "wait 7 s",
        ForgeError::Unavailable { .. } => "wait",
        ForgeError::NotFound(_) => "not found",
        ForgeError::Refused(_) => "refused",
    };
    let message = error.to_string();
    assert!(message.starts_with("Could not do it on Gitea `work`: ") && !message.contains(&token), "{message}");
    (kind, message, requests.load(Ordering::SeqCst))
}

#[tokio::test]
async fn only_reads_are_retried_and_errors_name_their_remedy() {
    let plain = ("server", "test");
    for (method, status, header, kind, remedy, requests) in [
        (Method::GET, 503, plain, "unavailable", "Gitea's log", 3),
        (Method::POST, 503, plain, "unavailable", "Gitea's log", 1),
        (Method::PATCH, 500, plain, "unavailable", "Gitea's log", 1),
        (Method::GET, 429, ("retry-after", "7"), "wait 7 s", "rate limit", 1),
        (Method::GET, 401, plain, "refused", "`token_env` of [forges.work]", 1),
        (Method::GET, 403, plain, "refused", "admin rights", 1),
        (Method::GET, 404, plain, "not found", "may not see it", 1),
        (Method::POST, 423, plain, "refused", "Unarchive", 1),
        (Method::POST, 301, ("location", "/api/v1/repos/new/name"), "unavailable", "has just moved", 1),
        (Method::POST, 302, ("location", "/login"), "refused", "`url` of [forges.work]", 1),
        (Method::GET, 200, plain, "refused", "not Gitea's", 1),
    ] {
        let found = fail(method.clone(), status, header).await;
        assert!((found.0, found.2) == (kind, requests) && found.1.contains(remedy), "{method} {status}: {found:?}");
    }
}

/// A Gitea under `/git` that gives two entries a page, and has attachments turned off.
async fn restricted(request: Request) -> impl IntoResponse {
    let comment = |id| json!({ "id": id, "body": "", "html_url": "", "created_at": "2026-01-01T00:00:00Z" });
    let answer = match request.uri().path() {
        "/git/api/v1/settings/attachment" => json!({ "enabled": false }),
        "/git/api/v1/repositories/1" => json!({
            "id": 1, "full_name": "team/app", "default_branch": "trunk", "empty": false, "archived": false,
            "permissions": { "admin": true, "push": true }, "clone_url": "https://public.example.test/team/app.git",
        }),
        "/git/api/v1/repos/team/app/issues/1/comments" => {
            let page: usize = request.uri().query().unwrap().split_once("page=").unwrap().1.parse().unwrap();
            (1..=5).skip((page - 1) * 2).take(2).map(comment).collect::<Value>()
        }
        _ => return Err(StatusCode::NOT_FOUND),
    };
    Ok(answer.to_string())
}

#[tokio::test]
async fn a_server_may_have_a_sub_path_short_pages_and_no_attachments() {
    let url = serve(Router::new().fallback(restricted)).await;
    let forge = gitea(&format!("{url}/git/"), "token");
    let repo = RepoId::new(1);
    let thread = ThreadId::Issue(1);
    assert_eq!(forge.remote(&repo).await.unwrap().url, format!("{url}/git/team/app.git"));
    let comments = forge.comments(&repo, thread).await.unwrap();
    assert_eq!(comments.iter().map(|comment| comment.at.order).collect::<Vec<_>>(), [1, 2, 3, 4, 5]);
    assert_eq!(forge.attach(&repo, thread, "rest.md", &outgoing("text")).await.unwrap(), None);

    let at_the_wrong_path = format!("{:?}", gitea(&url, "token").diagnose().await);
    assert!(at_the_wrong_path.contains("There is no Gitea at"), "{at_the_wrong_path}");
}

#[tokio::test]
async fn a_server_that_hangs_up_is_unavailable() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let error = gitea(&url, "token").bot(&RepoId::new(1)).await.unwrap_err();
    assert!(matches!(&error, ForgeError::Unavailable { message, .. } if message.contains(&url)), "{error:?}");
}
