//! Who can read a repository, by the answers that GitHub and GitLab document. Gitea's are tested on a real one.

use axum::http::{StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::{Connection, Reading, open};
use forgecrew_config::{Credentials, ForgeKind};
use forgecrew_domain::checkout::Readers;

/// The server gives each of `answers` for the paths that end in its key.
async fn readers(kind: ForgeKind, answers: Value, reading: Reading) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new().fallback(async move |uri: Uri| {
        let found = answers.as_object().unwrap().iter().find(|(end, _)| uri.path().ends_with(*end));
        found.map(|(_, answer)| Json(answer.clone())).ok_or(StatusCode::NOT_FOUND)
    });
    tokio::spawn(async { axum::serve(listener, router).await });
    let credentials = Credentials::Token("made-up".into());
    let forge = open(kind, Connection { name: "work".into(), url, credentials, webhook_secret: None }).unwrap();
    match forge.readers("team/lib", reading).await.unwrap() {
        None => "unseen".into(),
        Some((_, Readers::Everyone)) => "everyone".into(),
        Some((_, Readers::Only(names))) => Vec::from_iter(names).join(", "),
    }
}

#[tokio::test]
async fn on_github_they_are_the_collaborators_of_what_is_not_public() {
    for (name, visibility, expected) in [
        ("Team/Lib", "public", "everyone"),
        ("team/lib", "private", "account 1, account 2"),
        ("team/lib", "internal", "account 1, account 2, the enterprise of 9"),
        ("team/other", "private", "unseen"),
    ] {
        let repo = json!({
            "id": 7, "full_name": name, "private": visibility != "public", "visibility": visibility,
            "owner": { "id": 9 }, "permissions": { "admin": false, "push": true },
        });
        let answers = json!({ "/user/repos": [repo], name: repo, "/collaborators": [{ "id": 1 }, { "id": 2 }] });
        assert_eq!(readers(ForgeKind::Github, answers, Reading::Code).await, expected);
    }
}

#[tokio::test]
async fn on_gitlab_a_guest_reads_threads_and_no_code() {
    for (visibility, code, reading, expected) in [
        ("public", "enabled", Reading::Code, "everyone"),
        ("public", "private", Reading::Threads, "everyone"),
        ("public", "private", Reading::Code, "account 2"),
        ("internal", "enabled", Reading::Code, "account 2, all who have signed in"),
        ("private", "enabled", Reading::Code, "account 2"),
        ("private", "enabled", Reading::Threads, "account 1, account 2"),
    ] {
        let answers = json!({
            "/team%2Flib": { "id": 7, "visibility": visibility, "repository_access_level": code },
            "/7/members/all": [{ "id": 1, "access_level": 10 }, { "id": 2, "access_level": 20 }],
        });
        assert_eq!(readers(ForgeKind::Gitlab, answers, reading).await, expected, "{visibility} {code} {reading:?}");
    }
    assert_eq!(readers(ForgeKind::Gitlab, json!({}), Reading::Code).await, "unseen");
}
