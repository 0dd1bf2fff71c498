//! What the route takes, what it refuses, and what it never takes twice.

use axum::http::StatusCode;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::quick_fix;
use crate::support::bot::Bot;
use crate::support::model::Model;
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{PATIENCE, http, serve};
use crate::support::wire::{Delivery, catcher, redeliver};

async fn delivery_of(words: &str, caught: &mut UnboundedReceiver<Delivery>) -> Delivery {
    loop {
        let delivery = tokio::time::timeout(PATIENCE, caught.recv()).await.unwrap().unwrap();
        if String::from_utf8_lossy(&delivery.body).contains(words) {
            return delivery;
        }
    }
}

#[tokio::test]
#[ignore = "needs Gitea and bubblewrap"]
async fn acknowledged_means_stored() {
    let ((tap, held_up), (webhook, mut caught)) = (mpsc::unbounded_channel(), catcher().await);
    let Running { repo, mut bot, .. } = Scenario::new(quick_fix()).tapped(tap).webhook(webhook).start().await;
    let issue = repo.start_fix().await;
    let delivery = delivery_of("/crew fix", &mut caught).await;

    // No write to the forge gets through, so the answer cannot be waiting for the work.
    assert_eq!(delivery.send(&bot.webhook_url()).await.unwrap(), StatusCode::ACCEPTED);
    bot.kill().await;
    drop(held_up);
    bot.serve().await;
    issue.card().await;

    let mut under_another_id = delivery.clone();
    for name in ["x-gitea-delivery", "x-gogs-delivery", "x-github-delivery"] {
        under_another_id.headers.insert(name, "00000000-0000-0000-0000-000000000000".parse().unwrap());
    }
    for again in [delivery, under_another_id] {
        assert!(again.send(&bot.webhook_url()).await.unwrap().is_success());
    }
    tokio::select! {
        () = issue.settle() => {}
        () = redeliver(caught, bot.webhook_url()) => unreachable!(),
    }
    assert_eq!(bot.runs().await.len(), 1);
    assert_eq!(issue.replies().await.len(), 3, "the status, the card and the answer to `settle`");
}

#[tokio::test]
async fn the_route_refuses_the_unsigned_and_the_huge_and_ignores_the_rest() {
    let mut bot = Bot::new(&Model::start([]).await);
    bot.env("TOKEN", "made-up-token");
    bot.env("SECRET", "made-up-secret");
    let nowhere = serve(axum::Router::new()).await;
    bot.configure(&format!(
        "forges.work = {{ kind = 'gitea', url = '{nowhere}', token_env = 'TOKEN', webhook_secret_env = 'SECRET' }}"
    ));
    bot.serve().await;
    let post = async |name: &str, secret: Option<&str>, event: &str, body: Vec<u8>| {
        let mut request = http().post(format!("{}/webhooks/{name}", bot.url()));
        if let Some(secret) = secret {
            let signature = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&body).finalize();
            request = request.header("x-hub-signature-256", format!("sha256={}", hex::encode(signature.into_bytes())));
        }
        let request = request.header("x-gitea-event", event).header("x-gitea-event-type", event);
        request.body(body).send().await.unwrap().status().as_u16()
    };
    let secret = Some("made-up-secret");

    assert_eq!(post("work", None, "issue_comment", b"{}".into()).await, 401);
    assert_eq!(post("work", Some("another"), "issue_comment", b"{}".into()).await, 401);
    assert_eq!(post("other", secret, "issue_comment", b"{}".into()).await, 404);
    assert_eq!(post("work", secret, "push", b"{}".into()).await, 200);
    assert_eq!(post("work", secret, "issue_comment", b"\xff not JSON".into()).await, 200);
    assert_eq!(post("work", secret, "push", vec![b' '; 25 << 20]).await, 200);
    assert_eq!(post("work", secret, "push", vec![b' '; (25 << 20) + 1]).await, 413);
    assert!(http().get(format!("{}/healthz", bot.url())).send().await.unwrap().status().is_success());
}
