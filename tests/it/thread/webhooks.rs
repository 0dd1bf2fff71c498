//! What the route takes, what it refuses, and what it never takes twice.

use axum::http::StatusCode;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::quick_fix;
use crate::support::bot::Bot;
use crate::support::host::Kind;
use crate::support::model::Model;
use crate::support::samples::{Sample, samples};
use crate::support::scenario::{Running, Scenario};
use crate::support::util::{PATIENCE, http, serve, until};
use crate::support::wire::{Delivery, catcher, redeliver};

on_each_forge!(acknowledged_means_stored);
on_one_forge!(a_head_is_stored_once_it_is_ready, the_bots_own_review_commands_nothing);

const SECRET: &str = "made-up-secret";

async fn delivery_of(words: &str, caught: &mut UnboundedReceiver<Delivery>) -> Delivery {
    loop {
        let delivery = tokio::time::timeout(PATIENCE, caught.recv()).await.unwrap().unwrap();
        if String::from_utf8_lossy(&delivery.body).contains(words) {
            return delivery;
        }
    }
}

async fn acknowledged_means_stored(kind: Kind) {
    let ((tap, held_up), (webhook, mut caught)) = (mpsc::unbounded_channel(), catcher().await);
    let Running { repo, mut bot, .. } = Scenario::new(kind, quick_fix()).tapped(tap).webhook(webhook).start().await;
    let issue = repo.start_fix().await;
    let delivery = delivery_of("/crew fix", &mut caught).await;

    // No write to the forge gets through, so the answer cannot be waiting for the work.
    assert_eq!(delivery.send(&bot.webhook_url()).await.unwrap(), StatusCode::ACCEPTED);
    bot.kill().await;
    drop(held_up);
    bot.serve().await;
    issue.card().await;

    let mut under_another_id = delivery.clone();
    for name in ["x-gitea-delivery", "x-gogs-delivery", "x-github-delivery", "webhook-id"] {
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

async fn a_head_is_stored_once_it_is_ready(kind: Kind) {
    let Running { repo, bot, .. } = &Scenario::new(kind, []).start().await;
    let is_stored = |head: &str| bot.has_stored(&format!("pushed/{head}"));
    let stored = async |head: &str| until(head, async || is_stored(head).then_some(()).ok_or(String::new())).await;
    let (thread, first) = repo.propose("theirs", &[("new.txt", "1")]).await;
    let (pull, author) = (thread.id.number, &repo.developer);
    stored(&first).await;
    stored(&repo.push_to(&repo.maintainer, pull, &[("new.txt", "2")]).await).await;

    repo.set_draft(author, pull, true).await;
    let head = repo.push_to(author, pull, &[("new.txt", "3")]).await;
    thread.settle().await;
    repo.set_open(author, pull, false).await;
    repo.set_draft(author, pull, false).await;
    thread.settle().await;
    assert!(!is_stored(&head));

    repo.set_open(author, pull, true).await;
    stored(&head).await;
}

async fn the_bots_own_review_commands_nothing(kind: Kind) {
    let Running { repo, bot, .. } = &Scenario::new(kind, []).start().await;
    let (thread, _) = repo.propose("theirs", &[("new.txt", "1")]).await;
    let (pull, command) = (thread.id.number, "/crew ask why?");

    repo.comment_on_line(&repo.bot, pull, "new.txt", 1, command).await;
    repo.review(&repo.bot, thread.id, command).await;

    thread.settle().await;
    assert_eq!(repo.line_comments(pull).await, [("new.txt".into(), 1, command.into())]);
    assert!(repo.bots_reviews(pull).await.last().unwrap().ends_with(command));
    assert!(bot.runs().await.is_empty());
}

/// `serve` with a forge of each kind, each named after its kind. No forge is there.
async fn serving_nothing() -> Bot {
    let (mut bot, nowhere) = (Bot::new(&Model::start([]).await), serve(axum::Router::new()).await);
    bot.env("TOKEN", "made-up-token");
    bot.env("SECRET", SECRET);
    for kind in ["gitea", "github", "gitlab"] {
        bot.configure(&format!("forges.{kind} = {{ kind = '{kind}', url = '{nowhere}', token_env = 'TOKEN', webhook_secret_env = 'SECRET' }}"));
    }
    bot.serve().await;
    bot
}

/// With the headers of every forge.
async fn post(bot: &Bot, forge: &str, secret: Option<&str>, event: &str, body: Vec<u8>) -> u16 {
    let mut request = http().post(format!("{}/webhooks/{forge}", bot.url()));
    if let Some(secret) = secret {
        let signature = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(&body).finalize();
        request = request.header("x-hub-signature-256", format!("sha256={}", hex::encode(signature.into_bytes())));
        request = request.header("x-gitlab-token", secret);
    }
    let request = ["x-gitea-event-type", "x-github-event", "x-gitlab-event"]
        .iter()
        .fold(request, |it, name| it.header(*name, event));
    request.body(body).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn the_route_refuses_the_unsigned_and_the_huge_and_ignores_the_rest() {
    let (bot, secret) = (serving_nothing().await, Some(SECRET));
    for (forge, event) in [("gitea", "issue_comment"), ("github", "issue_comment"), ("gitlab", "Note Hook")] {
        assert_eq!(post(&bot, forge, None, event, b"{}".into()).await, 401);
        assert_eq!(post(&bot, forge, Some("another"), event, b"{}".into()).await, 401);
        assert_eq!(post(&bot, forge, secret, "yet to be invented", b"{}".into()).await, 200);
        assert_eq!(post(&bot, forge, secret, event, b"\xff not JSON".into()).await, 200);
    }
    assert_eq!(post(&bot, "other", secret, "push", b"{}".into()).await, 404);
    assert_eq!(post(&bot, "gitlab", secret, "push", vec![b' '; 25 << 20]).await, 200);
    assert_eq!(post(&bot, "gitlab", secret, "push", vec![b' '; (25 << 20) + 1]).await, 413);
    assert!(http().get(format!("{}/healthz", bot.url())).send().await.unwrap().status().is_success());
}

#[tokio::test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
async fn every_sample_delivery_is_accepted_when_signed_and_not_stored_when_not() {
    let bot = serving_nothing().await;
    for (secret, statuses) in [(Some("another"), &[401][..]), (Some(SECRET), &[200, 202])] {
        assert!(!bot.has_stored("Hello world"));
        for forge in ["github", "gitlab"] {
            for Sample { name, event, body } in samples(forge) {
                let status = post(&bot, forge, secret, &event, body).await;
                assert!(statuses.contains(&status), "{name}: {status}");
            }
        }
    }
    assert!(bot.has_stored("Hello world") && !bot.log().contains("panicked"));
}
