//! A pull request's heads, as webhooks tell of them and as polling finds them.

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::timeout;

use super::poll_repository;
use forgecrew_domain::ids::RepoId;
use forgecrew_forge::testing::{SECRET, forge_of, new_pull};
use forgecrew_forge::{ForgeEvent, ForgeEventKind, Listing};
use forgecrew_testkit::host::{Kind, Person};
use forgecrew_testkit::project::SHELL;
use forgecrew_testkit::repo::Repo;
use forgecrew_testkit::util::{PATIENCE, serve, until};
use forgecrew_testkit::wire::{Delivery, catcher};

// What the forges call each change.
const OPENED: &[&str] = &["opened", "open"];
const PUSHED: &[&str] = &["synchronize", "synchronized", "update"];
const DRAFTED: &[&str] = &["converted_to_draft", "ready_for_review", "edited", "update"];
const CLOSED: &[&str] = &["closed", "close"];
const REOPENED: &[&str] = &["reopened", "reopen"];

/// The key and the sender of each.
fn pushes(events: Vec<ForgeEvent>) -> Vec<(String, String)> {
    let pushes = events.into_iter().filter(|event| matches!(event.what, ForgeEventKind::Pushed { .. }));
    pushes.map(|event| (event.key(), event.sender.login)).collect()
}

async fn each_ready_head_has_one_key_however_it_is_found(kind: Kind) {
    let repo = Repo::new(kind, SHELL).await;
    let (url, mut caught) = catcher().await;
    let forge = forge_of(&repo, repo.url(), Some(SECRET)).await;
    let listing = Listing { id: RepoId::new(repo.id()), name: repo.name().await };
    match kind {
        Kind::Gitea => drop(forge.admin().unwrap().connect(&listing.name, Some(&url)).await.unwrap()),
        _ => repo.add_webhook(&url, SECRET).await,
    }
    let mut told = async |actions: &[&str], head: &str| loop {
        let Delivery { headers, body } = timeout(PATIENCE, caught.recv()).await.unwrap().unwrap();
        let json: Value = serde_json::from_slice(&body).unwrap();
        let action = json["action"].as_str().or(json["object_attributes"]["action"].as_str());
        if action.is_some_and(|action| actions.contains(&action)) && json.to_string().contains(head) {
            return pushes(forge.receive(&headers, &body).unwrap());
        }
    };
    let polled = async || pushes(poll_repository(&*forge, &listing, 0).await.unwrap());
    let push =
        |pull, head: &str, by: &Person| vec![(format!("{}/pull/{pull}/pushed/{head}", listing.id), by.login.clone())];
    let author = &repo.developer;
    let other = &repo.maintainer;

    let (thread, head) = repo.propose("theirs", &[("new.txt", "1")]).await;
    let pull = thread.id.number;
    assert_eq!([told(OPENED, &head).await, polled().await], [push(pull, &head, author), push(pull, &head, author)]);

    let head = repo.push_to(other, pull, &[("new.txt", "2")]).await;
    assert_eq!([told(PUSHED, &head).await, polled().await], [push(pull, &head, other), push(pull, &head, author)]);

    repo.set_draft(author, pull, true).await;
    assert_eq!(told(DRAFTED, &head).await, []);
    let head = repo.push_to(author, pull, &[("new.txt", "3")]).await;
    assert_eq!([told(PUSHED, &head).await, polled().await], [[], []]);
    repo.set_draft(author, pull, false).await;
    assert_eq!([told(DRAFTED, &head).await, polled().await], [push(pull, &head, author), push(pull, &head, author)]);

    for by in [author, other] {
        repo.set_open(by, pull, false).await;
        assert_eq!([told(CLOSED, &head).await, polled().await], [[], []]);
        repo.set_open(by, pull, true).await;
        let is_left_to_polling = kind == Kind::Gitlab && by.id != author.id;
        assert_eq!(
            told(REOPENED, &head).await,
            if is_left_to_polling { Vec::new() } else { push(pull, &head, author) }
        );
        assert_eq!(polled().await, push(pull, &head, author));
    }
    assert_eq!(poll_repository(&*forge, &listing, Timestamp::now().as_second() + 60).await.unwrap(), []);

    repo.set_open(author, pull, false).await;
    repo.push("ours", &[("ours.txt", "1")]).await;
    let pull = forge.open_pull(&listing.id, &new_pull("ours", "trunk")).await.unwrap().number;
    let head = repo.push_to(other, pull, &[("ours.txt", "2")]).await;
    assert_eq!([told(PUSHED, &head).await, polled().await], [push(pull, &head, other), push(pull, &head, &repo.bot)]);
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn on_gitea() {
    each_ready_head_has_one_key_however_it_is_found(Kind::Gitea).await;
}

#[tokio::test]
async fn on_github() {
    each_ready_head_has_one_key_however_it_is_found(Kind::Github).await;
}

#[tokio::test]
async fn on_gitlab() {
    each_ready_head_has_one_key_however_it_is_found(Kind::Gitlab).await;
}

#[tokio::test]
async fn an_app_finds_a_push_among_its_failed_deliveries() {
    let repo = Repo::new(Kind::Github, SHELL).await;
    let (thread, _) = repo.propose("theirs", &[("new.txt", "1")]).await;
    repo.add_webhook(&serve(axum::Router::new()).await, SECRET).await;
    let head = repo.push_to(&repo.maintainer, thread.id.number, &[("new.txt", "2")]).await;
    let is_tried = || repo.fake().world().deliveries.iter().all(|delivery| delivery.status.is_some());
    until("the delivery to fail", async || is_tried().then_some(()).ok_or(String::new())).await;

    let missed = forge_of(&repo, repo.url(), Some(SECRET)).await.missed(0).await.unwrap().unwrap();

    assert_eq!(pushes(missed), [(format!("{}/pull/1/pushed/{head}", repo.id()), repo.maintainer.login.clone())]);
}
