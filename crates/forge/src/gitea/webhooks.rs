//! Gitea's webhooks, and how a delivery becomes events.

use async_trait::async_trait;
use axum::http::HeaderMap;
use serde::Deserialize;

use super::Gitea;
use super::wire::{GiteaComment, GiteaIssue, GiteaUser, ReviewVerdict, digest, review};
use crate::{BadSignature, ForgeEvent, ForgeEventKind, Listing, Result, Webhooks, rest, signature};
use forgecrew_domain::ids::{Moment, RepoId, ThreadId};
use forgecrew_domain::people::Account;

#[derive(Deserialize)]
struct GiteaDelivery {
    action: String,
    repository: DeliveredRepo,
    sender: GiteaUser,
    issue: Option<GiteaIssue>,
    pull_request: Option<GiteaIssue>,
    comment: Option<GiteaComment>,
    review: Option<DeliveredReview>,
    changes: Option<GiteaChanges>,
}

/// A push, or a commit status.
#[derive(Deserialize)]
struct GiteaRepoDelivery {
    repository: DeliveredRepo,
    sender: GiteaUser,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
    context: Option<String>,
    state: Option<String>,
}

#[derive(Deserialize)]
struct GiteaChanges {
    title: Option<EarlierText>,
    body: Option<EarlierText>,
}

#[derive(Deserialize)]
struct EarlierText {
    from: String,
}

#[derive(Deserialize)]
struct DeliveredRepo {
    id: u64,
    full_name: String,
}

impl DeliveredRepo {
    fn listing(&self) -> Listing {
        Listing { id: RepoId::new(self.id), name: self.full_name.clone() }
    }
}

#[derive(Deserialize)]
struct DeliveredReview {
    #[serde(rename = "type")]
    verdict: String,
    content: String,
}

enum DeliveryKind {
    ThreadChanged,
    Commented,
    LabelsChanged,
    AssigneesChanged,
    Reviewed,
}

#[async_trait]
impl Webhooks for Gitea {
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        signature::hub(self.webhook_secret.as_ref(), headers, body)?;
        Ok(read_delivery(&self.api.name, headers, body).unwrap_or_default())
    }

    /// Gitea's API does not show deliveries.
    async fn missed(&self, _since: i64) -> Result<Option<Vec<ForgeEvent>>> {
        Ok(None)
    }
}

fn read_delivery(forge: &str, headers: &HeaderMap, body: &[u8]) -> Option<Vec<ForgeEvent>> {
    let event = headers.get("x-gitea-event-type")?.to_str().ok()?;
    let key = rest::header(headers, "x-gitea-delivery").unwrap_or_default();
    let kind = match event {
        "push" | "status" => return Some(vec![repository_event(serde_json::from_slice(body).ok()?, key)?]),
        "issues" | "pull_request" | "pull_request_sync" => DeliveryKind::ThreadChanged,
        "issue_comment" | "pull_request_comment" => DeliveryKind::Commented,
        "issue_label" | "pull_request_label" => DeliveryKind::LabelsChanged,
        "issue_assign" | "pull_request_assign" => DeliveryKind::AssigneesChanged,
        "pull_request_review_approved" | "pull_request_review_rejected" | "pull_request_review_comment" => {
            DeliveryKind::Reviewed
        }
        _ => return None,
    };
    let delivery: GiteaDelivery = serde_json::from_slice(body)
        .inspect_err(|error| tracing::warn!(forge, event, %error, "ignored a signed delivery that could not be read"))
        .ok()?;
    let further_events = match kind {
        DeliveryKind::ThreadChanged => [state_change(&delivery, key), pushed(&delivery)],
        DeliveryKind::LabelsChanged => [state_change(&delivery, key), None],
        DeliveryKind::Reviewed => [lines_touched(&delivery, key), None],
        DeliveryKind::Commented | DeliveryKind::AssigneesChanged => [None, None],
    };
    Some(thread_event(kind, delivery, key).into_iter().chain(further_events.into_iter().flatten()).collect())
}

fn repository_event(delivery: GiteaRepoDelivery, key: &str) -> Option<ForgeEvent> {
    let what = match delivery.reference {
        Some(reference) => ForgeEventKind::pushed_to(&reference, key),
        None => ForgeEventKind::checked(&delivery.sha?, &delivery.context?, &delivery.state?, key),
    }?;
    Some(ForgeEvent {
        repo: delivery.repository.listing(),
        thread: ThreadId::NONE,
        sender: delivery.sender.into(),
        what,
        text: None,
    })
}

/// A delivery does not say which label has changed, so any change may have been of `crew:hold`.
fn state_change(delivery: &GiteaDelivery, key: &str) -> Option<ForgeEvent> {
    let issue = delivery.issue.as_ref().or(delivery.pull_request.as_ref())?;
    let action = delivery.action.as_str();
    if !["closed", "reopened", "label_updated", "label_cleared"].contains(&action) {
        return None;
    }
    Some(ForgeEvent {
        repo: delivery.repository.listing(),
        thread: issue.thread(),
        sender: delivery.sender.clone().into(),
        what: ForgeEventKind::ThreadStateChanged { key: key.into(), closed: action == "closed" },
        text: None,
    })
}

/// A review with the words of an earlier one has that one's key, so this is what has the forge asked for
/// it and for its lines.
fn lines_touched(delivery: &GiteaDelivery, key: &str) -> Option<ForgeEvent> {
    let pull = delivery.pull_request.as_ref()?;
    Some(ForgeEvent {
        repo: delivery.repository.listing(),
        thread: pull.thread(),
        sender: delivery.sender.clone().into(),
        what: ForgeEventKind::LinesTouched { key: key.into() },
        text: Some(pull.text()),
    })
}

fn pushed(delivery: &GiteaDelivery) -> Option<ForgeEvent> {
    let pull = delivery.pull_request.as_ref()?;
    let sender = match delivery.action.as_str() {
        "synchronized" => delivery.sender.clone().into(),
        // Whoever did this may have had no hand in the commit, so the author counts as the sender.
        "opened" | "reopened" => pull.author.clone().into(),
        // A draft is marked by words in its title that each server can choose, so any new title may have ended one.
        "edited" if delivery.changes.as_ref()?.title.is_some() => pull.author.clone().into(),
        _ => return None,
    };
    let repo = delivery.repository.listing();
    let what = ForgeEventKind::Pushed { commit: pull.ready_head()? };
    Some(ForgeEvent { repo, thread: pull.thread(), sender, what, text: Some(pull.text()) })
}

fn thread_event(kind: DeliveryKind, delivery: GiteaDelivery, key: &str) -> Option<ForgeEvent> {
    let issue = delivery.issue.or(delivery.pull_request)?;
    let thread = issue.thread();
    let text = issue.text();
    let mut sender = Account::from(delivery.sender);
    // Neither a change of labels nor a review has a time of its own, but each has just touched its thread.
    let updated = issue.updated_at.as_second();

    let what = match (kind, delivery.action.as_str()) {
        (DeliveryKind::ThreadChanged, "opened") => {
            ForgeEventKind::Opened { at: Moment::unordered(issue.created_at.as_second()) }
        }
        (DeliveryKind::Commented, "created") => {
            ForgeEventKind::Commented(crate::Comment { edited: false, ..delivery.comment?.into() })
        }
        (DeliveryKind::Commented, "edited") => {
            let comment = crate::Comment::from(delivery.comment?);
            sender = comment.author.clone();
            ForgeEventKind::comment_edited(comment)?
        }
        (DeliveryKind::ThreadChanged, "edited") => {
            let GiteaChanges { title, body } = delivery.changes?;
            let before = [&title, &body].map(|earlier| earlier.as_ref().map(|text| text.from.as_str()));
            ForgeEventKind::description_edited(thread, before, &text, updated, key)?
        }
        (DeliveryKind::LabelsChanged, "label_updated") => {
            // The labels' ids tell two changes within one second apart.
            let mut labels: Vec<u64> = issue.labels.iter().flatten().map(|label| label.id).collect();
            labels.sort_unstable();
            ForgeEventKind::LabelsChanged {
                second: updated,
                key: format!("{updated}/{}", digest(&format!("{labels:?}"))),
            }
        }
        // The delivery does not say who was assigned, and two people can be within one second.
        (DeliveryKind::AssigneesChanged, "assigned") => {
            ForgeEventKind::LabelsChanged { second: updated, key: format!("{updated}/{key}") }
        }
        (DeliveryKind::Reviewed, "reviewed") => {
            let DeliveredReview { verdict, content } = delivery.review?;
            let verdict = if verdict.ends_with("_comment") {
                ReviewVerdict::OnlyComments
            } else if verdict.ends_with("_approved") {
                ReviewVerdict::Approves
            } else {
                ReviewVerdict::WantsChanges
            };
            // The delivery does not name the commit that the reviewer saw, only the head when they submitted.

            ForgeEventKind::Reviewed(review(sender.clone(), verdict, issue.head?.sha, content, updated))
        }
        _ => return None,
    };
    Some(ForgeEvent { repo: delivery.repository.listing(), thread, sender, what, text: Some(text) })
}
