//! Turns a delivery into events.

use axum::http::HeaderMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::wire::{Comment, Issue, User, digest, review};
use crate::{ForgeEvent, ForgeEventKind, Listing, rest};
use forgecrew_domain::ids::{Moment, RepoId, ThreadId};
use forgecrew_domain::people::Account;

#[derive(Deserialize)]
struct Delivery {
    action: String,
    repository: Repository,
    sender: User,
    issue: Option<Issue>,
    pull_request: Option<Issue>,
    comment: Option<Comment>,
    review: Option<Review>,
    changes: Option<Changes>,
}

/// A push, or a commit status.
#[derive(Deserialize)]
struct Tidings {
    repository: Repository,
    sender: User,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
    context: Option<String>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct Changes {
    title: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Repository {
    id: u64,
    full_name: String,
}

impl Repository {
    fn listing(&self) -> Listing {
        Listing { id: RepoId::new(self.id), name: self.full_name.clone() }
    }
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
    Assignees,
    Review,
}

pub fn read(forge: &str, headers: &HeaderMap, body: &[u8]) -> Option<Vec<ForgeEvent>> {
    let event = headers.get("x-gitea-event-type")?.to_str().ok()?;
    let key = rest::header(headers, "x-gitea-delivery").unwrap_or_default();
    let kind = match event {
        "push" | "status" => return Some(vec![in_the_repository(serde_json::from_slice(body).ok()?, key)?]),
        "issues" | "pull_request" | "pull_request_sync" => Kind::Thread,
        "issue_comment" | "pull_request_comment" => Kind::Comment,
        "issue_label" | "pull_request_label" => Kind::Labels,
        "issue_assign" | "pull_request_assign" => Kind::Assignees,
        "pull_request_review_approved" | "pull_request_review_rejected" | "pull_request_review_comment" => Kind::Review,
        _ => return None,
    };
    let delivery: Delivery = serde_json::from_slice(body)
        .inspect_err(|error| tracing::warn!(forge, event, %error, "ignored a signed delivery that could not be read"))
        .ok()?;
    let pushed = pushed(&delivery).filter(|_| matches!(kind, Kind::Thread));
    let stirred = stirred(&delivery, key).filter(|_| matches!(kind, Kind::Thread | Kind::Labels));
    Some(in_a_thread(kind, delivery, key).into_iter().chain(stirred).chain(pushed).collect())
}

fn in_the_repository(it: Tidings, key: &str) -> Option<ForgeEvent> {
    let what = match it.reference {
        Some(reference) => ForgeEventKind::pushed_to(&reference, key),
        None => ForgeEventKind::checked(&it.sha?, &it.context?, &it.state?, key),
    }?;
    Some(ForgeEvent {
        repo: it.repository.listing(),
        thread: ThreadId::NONE,
        sender: it.sender.into(),
        what,
        text: None,
    })
}

/// A delivery does not say which label has changed.
fn stirred(delivery: &Delivery, key: &str) -> Option<ForgeEvent> {
    let (issue, action) = (delivery.issue.as_ref().or(delivery.pull_request.as_ref())?, delivery.action.as_str());
    ["closed", "reopened", "label_updated", "label_cleared"].contains(&action).then(|| ForgeEvent {
        repo: delivery.repository.listing(),
        thread: issue.thread(),
        sender: delivery.sender.clone().into(),
        what: ForgeEventKind::ThreadStateChanged { key: key.into(), closed: action == "closed" },
        text: None,
    })
}

fn pushed(delivery: &Delivery) -> Option<ForgeEvent> {
    let pull = delivery.pull_request.as_ref()?;
    let sender = match delivery.action.as_str() {
        "synchronized" => delivery.sender.clone().into(),
        // Whoever did this may have had no hand in the commit.
        "opened" | "reopened" => pull.author.clone().into(),
        // A draft is marked by words in its title that each server can choose, so any new title may have ended one.
        "edited" if delivery.changes.as_ref()?.title.is_some() => pull.author.clone().into(),
        _ => return None,
    };
    let (repo, what) = (delivery.repository.listing(), ForgeEventKind::Pushed { commit: pull.ready_head()? });
    Some(ForgeEvent { repo, thread: pull.thread(), sender, what, text: Some(pull.text()) })
}

fn in_a_thread(kind: Kind, delivery: Delivery, key: &str) -> Option<ForgeEvent> {
    let issue = delivery.issue.or(delivery.pull_request)?;
    let (thread, text, sender) = (issue.thread(), issue.text(), Account::from(delivery.sender));
    // Neither a change of labels nor a review has a time of its own, but each has just touched its thread.
    let touched = issue.updated_at.as_second();

    let what = match (kind, delivery.action.as_str()) {
        (Kind::Thread, "opened") => ForgeEventKind::Opened { at: Moment::unordered(issue.created_at.as_second()) },
        (Kind::Comment, "created") => {
            ForgeEventKind::Commented(crate::Comment { edited: false, ..delivery.comment?.into() })
        }
        (Kind::Labels, "label_updated") => {
            // They tell two changes within one second apart.
            let mut labels: Vec<u64> = issue.labels.iter().flatten().map(|label| label.id).collect();
            labels.sort_unstable();
            ForgeEventKind::LabelsChanged {
                second: touched,
                key: format!("{touched}/{}", digest(&format!("{labels:?}"))),
            }
        }
        // The delivery does not say who was assigned, and two people can be within one second.
        (Kind::Assignees, "assigned") => {
            ForgeEventKind::LabelsChanged { second: touched, key: format!("{touched}/{key}") }
        }
        (Kind::Review, "reviewed") => {
            let Review { verdict, content } = delivery.review?;
            // The delivery does not name the commit that the reviewer saw, only the head when they submitted.
            let verdict = (!verdict.ends_with("_comment")).then_some(verdict.ends_with("_approved"));
            ForgeEventKind::Reviewed(review(sender.clone(), verdict, issue.head?.sha, content, touched))
        }
        _ => return None,
    };
    Some(ForgeEvent { repo: delivery.repository.listing(), thread, sender, what, text: Some(text) })
}
