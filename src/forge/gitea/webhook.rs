//! Verifies a delivery and turns it into an event.

use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::wire::{Comment, Issue, User};
use crate::domain::ids::{CommitId, Moment, RepoId, ThreadId};
use crate::forge::{BadSignature, ForgeEvent, Happening, ThreadText};

pub fn verify(secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<(), BadSignature> {
    // Anyone could sign with an empty secret.
    if secret.is_empty() {
        return Err(BadSignature);
    }
    let signature = headers
        .get("x-hub-signature-256")
        .and_then(|value| value.as_bytes().strip_prefix(b"sha256="))
        .and_then(|digits| hex::decode(digits).ok())
        .ok_or(BadSignature)?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).map_err(|_| BadSignature)?;
    // Compares in constant time.
    mac.chain_update(body).verify_slice(&signature).map_err(|_| BadSignature)
}

#[derive(Deserialize)]
struct Delivery {
    action: String,
    repository: Repository,
    sender: User,
    issue: Option<Issue>,
    pull_request: Option<Issue>,
    comment: Option<Comment>,
    review: Option<Review>,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
}

#[derive(Deserialize)]
struct Review {
    #[serde(rename = "type")]
    verdict: String,
    content: String,
}

enum Kind {
    Thread,
    Comment,
    Labels,
    Review,
}

pub fn read(forge: &str, headers: &HeaderMap, body: &[u8]) -> Option<ForgeEvent> {
    let event = headers.get("x-gitea-event-type")?.to_str().ok()?;
    let kind = match event {
        "issues" | "pull_request" => Kind::Thread,
        "issue_comment" | "pull_request_comment" => Kind::Comment,
        "issue_label" | "pull_request_label" => Kind::Labels,
        "pull_request_review_approved" | "pull_request_review_rejected" | "pull_request_review_comment" => Kind::Review,
        _ => return None,
    };
    let delivery: Delivery = serde_json::from_slice(body)
        .inspect_err(|error| tracing::warn!(forge, event, %error, "ignored a signed delivery that could not be read"))
        .ok()?;

    let issue = delivery.issue.or(delivery.pull_request)?;
    let is_pull = issue.pull_request.is_some() || issue.head.is_some();
    let thread = if is_pull { ThreadId::Pull(issue.number) } else { ThreadId::Issue(issue.number) };
    let sender = delivery.sender.id;
    // Neither a change of labels nor a review has a time of its own, but each has just touched its thread.
    let touched = issue.updated_at.as_second();

    let text = Some(ThreadText { title: issue.title.into(), body: issue.body.as_str().into() });

    let (identity, what) = match (kind, delivery.action.as_str()) {
        (Kind::Thread, "opened") => {
            let at = Moment { second: issue.created_at.as_second(), order: 0 };
            // The first labels get a delivery of their own, and would count twice if they were named here.
            ("opened".to_owned(), Happening::Opened { body: issue.body.into(), labels: Vec::new(), at })
        }
        (Kind::Comment, "created") => {
            let comment = delivery.comment?;
            (format!("comment/{}", comment.id), Happening::Commented(comment.into()))
        }
        (Kind::Labels, "label_updated") => {
            // They tell two changes within one second apart.
            let mut labels: Vec<u64> = issue.labels.iter().flatten().map(|label| label.id).collect();
            labels.sort_unstable();
            let labels = digest(&format!("{labels:?}"));
            (format!("labels/{sender}/{touched}/{labels}"), Happening::LabelsChanged { second: touched })
        }
        (Kind::Review, "reviewed") => {
            let Review { verdict, content } = delivery.review?;
            // The delivery does not name the commit that the reviewer saw, only the head when they submitted.
            let head = issue.head?.sha;
            let identity = format!("review/{sender}/{touched}/{}", digest(&format!("{verdict} {head} {content}")));
            let review = Happening::Reviewed {
                approved: verdict == "pull_request_review_approved",
                commit: (!head.is_empty()).then(|| CommitId::new(head)),
                body: content.into(),
                // With no id to order it by, a review loses a tie with a card of the same second.
                at: Moment { second: touched, order: 0 },
            };
            (identity, review)
        }
        _ => return None,
    };
    let repo = RepoId::new(delivery.repository.id);
    let key = format!("{forge}:{repo}/{thread}/{identity}");
    Some(ForgeEvent { key, repo, thread, sender: delivery.sender.into(), what, text })
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}
