//! Deliveries that GitHub and GitLab really sent, whole and with holes in them.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::*;
use forgecrew_testkit::fake::github::app::KEY;
use forgecrew_testkit::samples::{Sample, samples};

fn offline(kind: ForgeKind) -> Arc<dyn Forge> {
    let credentials = match kind {
        ForgeKind::Github => Credentials::App { id: 1, key: KEY.pem.as_str().into() },
        _ => Credentials::Token("unused".into()),
    };
    let name = "work".into();
    let url = "http://127.0.0.1:1".into();
    open(kind, Connection { name, url, credentials, webhook_secret: Some(SECRET.into()) }).unwrap()
}

fn deliver(forge: &dyn Forge, event: &str, body: &[u8]) -> Vec<ForgeEvent> {
    let signature = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update(body).finalize();
    let signature = format!("sha256={}", hex::encode(signature.into_bytes()));
    let headers = [
        ("x-hub-signature-256", &*signature),
        ("x-gitlab-token", SECRET),
        ("x-github-event", event),
        ("x-gitlab-event", event),
    ];
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    forge.receive(&headers, body).unwrap()
}

/// Describes each event in a line. Each sample is also delivered with our label in place of every other, since no
/// sample has it.
fn events_of(kind: ForgeKind, folder: &str) -> String {
    let mut lines = Vec::new();
    for Sample { name, event, body } in samples(folder) {
        let describe = |body: &[u8]| {
            let events = deliver(&*offline(kind), &event, body);
            events
                .iter()
                .map(|event| format!("{} ({}) {}", event.repo.name, event.repo.id, describe(event)))
                .collect::<Vec<_>>()
        };
        let plain = describe(&body);
        let mut labelled = serde_json::from_slice::<Value>(&body).unwrap();
        for pointer in ["/label/name", "/labels/0/title", "/changes/labels/current/0/title"] {
            labelled.pointer_mut(pointer).into_iter().for_each(|name| *name = "crew".into());
        }
        let labelled = describe(labelled.to_string().as_bytes()).into_iter().filter(|line| !plain.contains(line));
        lines.extend(plain.iter().map(|line| format!("{name}: {line}")));
        lines.extend(labelled.map(|line| format!("{name}, with our label: {line}")));
    }
    lines.join("\n")
}

#[tokio::test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
async fn githubs_become_the_right_events() {
    insta::assert_snapshot!(events_of(ForgeKind::Github, "github"));
}

#[tokio::test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
async fn gitlabs_become_the_right_events() {
    insta::assert_snapshot!(events_of(ForgeKind::Gitlab, "gitlab"));
}

#[tokio::test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
async fn a_missing_null_or_odd_field_never_turns_an_event_into_another() {
    for (kind, folder) in [(ForgeKind::Github, "github"), (ForgeKind::Gitlab, "gitlab")] {
        let forge = offline(kind);
        let kinds = |event: &str, body: &[u8]| {
            deliver(&*forge, event, body).iter().map(|it| std::mem::discriminant(&it.what)).collect::<Vec<_>>()
        };
        for Sample { name, event, body } in samples(folder) {
            let whole = kinds(&event, &body);
            let mut body = serde_json::from_slice::<Value>(&body).unwrap();
            if whole.is_empty() {
                continue;
            }
            // Links are most of a sample, and are never read.
            prune(&mut body);
            for (parent, field) in fields(&body) {
                for hole in [None, Some(Value::Null), Some(json!(-1))] {
                    let mut holed = body.clone();
                    let object = holed.pointer_mut(&parent).unwrap().as_object_mut().unwrap();
                    match hole {
                        Some(value) => object.insert(field.clone(), value),
                        None => object.remove(&field),
                    };
                    let found = kinds(&event, holed.to_string().as_bytes());
                    assert!(found.iter().all(|kind| whole.contains(kind)), "{name} without {parent}/{field}");
                }
            }
        }
    }
}

fn prune(value: &mut Value) {
    if let Some(object) = value.as_object_mut() {
        object.retain(|name, _| {
            name == "html_url"
                || !(name.ends_with("_url") || ["repo", "_links", "source", "target"].contains(&name.as_str()))
        });
        object.values_mut().for_each(prune);
    }
}

/// Lists the fields of the top two levels, each with the pointer to its object.
fn fields(body: &Value) -> Vec<(String, String)> {
    let names =
        |value: &Value| value.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    let inner = |top: String| names(&body[&top]).into_iter().map(move |name| (format!("/{top}"), name));
    names(body).into_iter().map(|top| (String::new(), top)).chain(names(body).into_iter().flat_map(inner)).collect()
}
