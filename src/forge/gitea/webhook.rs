//! Turns a delivery into an event.

use axum::http::HeaderMap;
use serde::Deserialize;

use super::wire::{Comment, Issue, User, digest, review};
use crate::domain::ids::{Moment, RepoId};
use crate::domain::people::Account;
use crate::forge::{self, ForgeEvent, Happening, Listing};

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
    full_name: String,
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
    let (thread, text, sender) = (issue.thread(), issue.text(), Account::from(delivery.sender));
    // Neither a change of labels nor a review has a time of its own, but each has just touched its thread.
    let touched = issue.updated_at.as_second();

    let what = match (kind, delivery.action.as_str()) {
        (Kind::Thread, "opened") => Happening::Opened { at: Moment::unordered(issue.created_at.as_second()) },
        (Kind::Comment, "created") => {
            Happening::Commented(forge::Comment { edited: false, ..delivery.comment?.into() })
        }
        (Kind::Labels, "label_updated") => {
            // They tell two changes within one second apart.
            let mut labels: Vec<u64> = issue.labels.iter().flatten().map(|label| label.id).collect();
            labels.sort_unstable();
            Happening::LabelsChanged { second: touched, key: format!("{touched}/{}", digest(&format!("{labels:?}"))) }
        }
        (Kind::Review, "reviewed") => {
            let Review { verdict, content } = delivery.review?;
            // The delivery does not name the commit that the reviewer saw, only the head when they submitted.
            let (approved, head) = (verdict == "pull_request_review_approved", issue.head?.sha);
            Happening::Reviewed(review(sender.clone(), approved, head, content, touched))
        }
        _ => return None,
    };
    let repo = Listing { id: RepoId::new(delivery.repository.id), name: delivery.repository.full_name };
    Some(ForgeEvent { repo, thread, sender, what, text: Some(text) })
}
