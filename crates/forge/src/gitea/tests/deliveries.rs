//! Webhooks: made up, captured, and live.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use sha2::Sha256;

use crate::gitea::Gitea;
use crate::tests::{BRANCH, SECRET, account, describe, gitea, new_pull, on_gitea};
use crate::{ForgeEvent, ForgeEventKind, PullRequests, Reviews, Threads, Webhooks};
use forgecrew_domain::ids::ThreadId;
use forgecrew_testkit::host::{Host, Number};
use forgecrew_testkit::util::{required, serve, until};

fn offline() -> Gitea {
    gitea("http://127.0.0.1:1", "unused")
}

fn headers(event: &str, signature: &str) -> HeaderMap {
    let pairs = [("x-gitea-event-type", event), ("x-hub-signature-256", signature)];
    pairs.into_iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn sign(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

fn deliver(event: &str, body: &Value) -> Option<ForgeEvent> {
    let body = body.to_string();
    offline().receive(&headers(event, &sign(SECRET, body.as_bytes())), body.as_bytes()).unwrap().into_iter().next()
}

/// A delivery with the fields of every kind, of which those at the JSON pointers are changed.
fn delivery(action: &str, changes: &[(&str, Value)]) -> Value {
    let user = json!({ "id": 2, "login": "developer" });
    let time = "2026-01-01T01:00:00+01:00";
    let mut body = json!({
        "action": action,
        "repository": { "id": 9, "full_name": "team/app" },
        "sender": user,
        "pull_request": {
            "number": 4, "title": "", "body": "", "user": user, "state": "open", "html_url": "", "labels": null,
            "created_at": time, "updated_at": time, "head": { "label": "fix", "sha": "c0ffee", "repo_id": 9 },
        },
        "comment": { "id": 5, "user": user, "original_author": "", "body": "hi", "html_url": "", "created_at": time },
        "review": { "type": "pull_request_review_approved", "content": "" },
    });
    for (pointer, value) in changes {
        *body.pointer_mut(pointer).unwrap() = value.clone();
    }
    body
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_delivery_is_refused_unless_it_is_signed_anew(at: prop::sample::Index, flip in 1..=u8::MAX) {
        let mut body = delivery("created", &[]).to_string().into_bytes();
        let signature = sign(SECRET, &body);
        *at.get_mut(&mut body) ^= flip;
        prop_assert!(offline().receive(&headers("issue_comment", &signature), &body).is_err());
        prop_assert!(offline().receive(&headers("issue_comment", &sign(SECRET, &body)), &body).is_ok());
    }
}

#[test]
fn what_we_do_not_act_on_is_ignored() {
    assert!(deliver("issue_comment", &delivery("created", &[])).is_some());
    for (event, body) in [
        ("issue_comment", delivery("edited", &[("/comment/body", json!("Working.\n<!-- forgecrew:status:r1 -->"))])),
        ("issue_comment", delivery("deleted", &[])),
        ("issue_comment", delivery("created", &[("/comment", Value::Null)])),
        ("issue_comment", json!([])),
        ("issues", delivery("edited", &[("/pull_request/head", Value::Null)])),
        ("pull_request", delivery("edited", &[])),
        ("pull_request_sync", delivery("synchronized", &[("/pull_request/state", json!("closed"))])),
        ("issues", delivery("opened", &[("/repository/id", json!("nine"))])),
        ("yet_to_be_invented", delivery("created", &[])),
    ] {
        assert_eq!(deliver(event, &body), None, "{event} {body}");
    }
}

#[test]
fn a_thread_that_loses_its_labels_or_is_reopened_is_looked_at() {
    for (event, action) in [("issue_label", "label_cleared"), ("issues", "reopened")] {
        let found = deliver(event, &delivery(action, &[("/pull_request/head", Value::Null)])).unwrap();
        assert_eq!(describe(&found), "issue/4: developer stirred", "{action}");
    }
}

#[test]
fn a_key_is_equal_exactly_for_the_same_event() {
    let check = |(event, action): (&str, &str), pointer: &str, value: Value, same: bool| {
        let key = |changes: &[_]| deliver(event, &delivery(action, changes)).unwrap().key();
        assert_eq!(key(&[]) == key(&[(pointer, value)]), same, "{event} {pointer}");
    };
    let opened = ("pull_request", "opened");
    let comment = ("pull_request_comment", "created");
    let labels = ("pull_request_label", "label_updated");
    let review = ("pull_request_review_approved", "reviewed");
    let later = || json!("2026-01-01T00:00:01Z");
    for kind in [opened, comment, labels, review] {
        check(kind, "/sender/login", json!("renamed"), true);
        check(kind, "/repository/id", json!(10), false);
        check(kind, "/pull_request/number", json!(5), false);
    }
    check(opened, "/pull_request/updated_at", later(), true);
    check(comment, "/pull_request/updated_at", later(), true);
    check(comment, "/comment/id", json!(6), false);
    check(labels, "/pull_request/updated_at", later(), false);
    check(labels, "/pull_request/labels", json!([{ "id": 1, "name": "crew" }]), false);
    check(labels, "/sender/id", json!(3), false);
    check(review, "/pull_request/updated_at", later(), true);
    check(review, "/pull_request/head/sha", json!("decade"), false);
    check(review, "/review/content", json!("/crew fix"), false);
    check(review, "/sender/id", json!(3), false);
}

#[test]
fn a_comment_with_no_account_behind_it_is_nobodys() {
    for change in [("/comment/user", Value::Null), ("/comment/original_author", json!("elsewhere"))] {
        let event = deliver("pull_request_comment", &delivery("created", &[change])).unwrap();
        assert_eq!(describe(&event), r#"pull/4: developer commented "hi" as Ghost"#);
    }
}

#[test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
fn captured_deliveries_verify_and_become_the_right_events() {
    let folder = Path::new(&required("FORGECREW_TEST_SHARED")).join("fixtures/gitea");
    let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<String> = names.filter_map(|name| Some(name.strip_suffix(".body.json")?.to_owned())).collect();
    names.sort();
    assert_eq!(names.len(), 25);

    let read = |name: &String| {
        let file = |kind| fs::read(folder.join(format!("{name}.{kind}.json"))).unwrap();
        let headers: HashMap<String, String> = serde_json::from_slice(&file("headers")).unwrap();
        let events = offline().receive(&HeaderMap::try_from(&headers).unwrap(), &file("body")).expect(name);
        assert!(events.iter().all(|event| event.repo.id.as_str() == "1"));
        events.iter().map(|event| format!("{name:.2} {}", describe(event))).collect::<Vec<_>>()
    };
    insta::assert_snapshot!(names.iter().flat_map(read).collect::<Vec<_>>().join("\n"), @r#"
    00 issue/1: alice opened "@bot help"
    01 issue/1: outsider commented "@bot /fix" as outsider
    02 issue/1: outsider edited a comment to "@bot /fix now"
    03 issue/1: bot changed labels
    03 issue/1: bot stirred
    04 issue/1: bot changed labels
    04 issue/1: bot stirred
    05 issue/1: bot changed labels
    05 issue/1: bot stirred
    06 issue/1: alice changed labels
    08 issue/0: bot moved a branch
    09 pull/2: bot opened "Fixes #1"
    09 pull/2: bot pushed 53bbbe1
    10 pull/2: bob commented "/review" as bob
    11 pull/2: bob changed labels
    11 pull/2: bob stirred
    13 pull/2: bob reviewed 53bbbe1 "note"
    13 pull/2: bob touched lines
    14 pull/2: bob reviewed 53bbbe1 "no"
    14 pull/2: bob touched lines
    15 issue/0: bot moved a branch
    16 pull/2: bot pushed ff93487
    17 pull/2: bob approved ff93487 "ok"
    17 pull/2: bob touched lines
    18 issue/0: bot checked ff93487
    19 issue/0: bot checked ff93487
    20 pull/2: bot closed
    21 issue/1: bot closed
    22 issue/0: bot moved a branch
    24 issue/1: alice commented "retry?" as alice
    "#);
}

#[tokio::test]
#[ignore = "needs Gitea"]
async fn live_deliveries_agree_with_the_api() {
    let (repo, forge, id, _) = on_gitea().await;
    let events = Arc::<Mutex<Vec<ForgeEvent>>>::default();
    let inbox = events.clone();
    let receive = async move |headers: HeaderMap, body: Bytes| {
        // These only say where to look, so the API has nothing to agree with.
        let is_hint = |event: &ForgeEvent| {
            matches!(event.what, ForgeEventKind::ThreadStateChanged { .. } | ForgeEventKind::BranchMoved { .. })
        };
        inbox.lock().unwrap().extend(offline().receive(&headers, &body).unwrap().into_iter().filter(|it| !is_hint(it)));
    };
    let url = serve(axum::Router::new().fallback(receive)).await;
    // With two webhooks, each event comes twice, under two delivery ids.
    repo.add_webhook(&url, SECRET).await;
    repo.add_webhook(&url, SECRET).await;

    let label = repo.owner.post("/labels", json!({ "name": "crew", "color": "#cccccc" })).await;
    repo.developer.post("/issues", json!({ "title": "Labelled from the start", "labels": [label["id"]] })).await;
    let head = repo.push(BRANCH, &[("new.txt", "new")]).await;
    let pull = Number { number: forge.open_pull(&id, &new_pull(BRANCH, "trunk")).await.unwrap().number, is_pull: true };
    let [.., developer, viewer] = &repo.people();
    repo.comment(viewer, pull, "/crew status").await;
    repo.label(developer, pull, "crew:approve", true).await;
    repo.review(developer, pull, "/crew ask why?").await;

    let events = until("seven events, twice each", async || {
        let events = events.lock().unwrap().clone();
        // Gitea can report the branch's first push late, as one more to the pull request.
        let others = events.iter().filter(|event| !matches!(event.what, ForgeEventKind::Pushed { .. })).count();
        if others >= 12 { Ok(events) } else { Err(format!("{events:#?}")) }
    })
    .await;
    let mut seen = HashSet::new();
    let mut facts = Vec::new();
    for event in events.iter().filter(|event| seen.insert(event.key())) {
        assert_eq!(event.repo.id, id);
        match &event.what {
            ForgeEventKind::Opened { .. } => facts.push(format!("{} opened", event.thread)),
            ForgeEventKind::Commented(comment) => {
                assert_eq!(forge.comments(&id, ThreadId::Pull(3)).await.unwrap(), std::slice::from_ref(comment));
                facts.push(format!("{} got {}", event.thread, comment.body));
            }
            ForgeEventKind::LabelsChanged { second, .. } => {
                let added = forge.labels_added(&id, event.thread, second - 2).await.unwrap();
                facts.extend(added.iter().map(|added| format!("{} labelled {}", event.thread, added.label)));
            }
            ForgeEventKind::Reviewed(review) => {
                assert_eq!(
                    (review.commit.as_ref().unwrap().as_str(), &review.author),
                    (&*head, &account(&repo.developer))
                );
                assert_eq!(forge.reviews(&id, 3).await.unwrap()[0].key, review.key);
                facts.push(format!("{} reviewed: {}, {}", event.thread, review.approved, review.body));
            }
            ForgeEventKind::Pushed { commit } => {
                assert_eq!(commit.as_str(), head);
                facts.push(format!("{} pushed", event.thread));
            }
            ForgeEventKind::LinesTouched { .. } => assert_eq!(event.thread, ThreadId::Pull(3)),
            other => panic!("{other:?}"),
        }
    }
    facts.sort();
    insta::assert_snapshot!(facts.join("\n"), @r"
    issue/2 labelled crew
    issue/2 opened
    pull/3 got /crew status
    pull/3 labelled crew:approve
    pull/3 opened
    pull/3 pushed
    pull/3 reviewed: true, /crew ask why?
    ");
}
