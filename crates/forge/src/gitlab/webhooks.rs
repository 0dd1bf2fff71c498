//! GitLab's webhooks, and how a delivery becomes events.

use async_trait::async_trait;
use axum::http::HeaderMap;
use gitlab::hooktypes::HookDate;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Gitlab;
use super::system_notes::review;
use super::wire::account;
use crate::{
    BadSignature, Comment, ForgeEvent, ForgeEventKind, Listing, Result, ThreadText, Webhooks, rest, signature,
};
use forgecrew_domain::command::{is_crew_label, is_hold_label};
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::people::Account;

const EVENTS: [&str; 5] =
    ["Issue Hook", "Confidential Issue Hook", "Merge Request Hook", "Note Hook", "Confidential Note Hook"];

#[derive(Deserialize)]
struct GitlabDelivery {
    object_kind: String,
    user: DeliveredUser,
    /// An epic has no project.
    project: Option<DeliveredProject>,
    object_attributes: ObjectAttributes,
    issue: Option<ObjectAttributes>,
    merge_request: Option<ObjectAttributes>,
    labels: Option<Vec<DeliveredLabel>>,
    assignees: Option<Vec<IgnoredAny>>,
    changes: Option<GitlabChanges>,
}

#[derive(Deserialize)]
struct DeliveredUser {
    /// Older servers leave the id out.
    id: Option<u64>,
    username: String,
}

#[derive(Deserialize)]
struct DeliveredProject {
    id: Option<u64>,
    path_with_namespace: String,
}

/// The fields of an issue, a merge request or a note.
#[derive(Deserialize)]
struct ObjectAttributes {
    id: u64,
    iid: Option<u64>,
    action: Option<String>,
    author_id: Option<u64>,
    project_id: Option<u64>,
    target_project_id: Option<u64>,
    title: Option<String>,
    description: Option<String>,
    note: Option<String>,
    url: Option<String>,
    created_at: HookDate,
    updated_at: HookDate,
    system: Option<bool>,
    internal: Option<bool>,
    confidential: Option<bool>,
    last_commit: Option<LastCommit>,
    /// The earlier head, if this update is a push.
    oldrev: Option<String>,
    state: Option<String>,
    /// Older servers call this field `work_in_progress`.
    draft: Option<bool>,
    work_in_progress: Option<bool>,
}

#[derive(Deserialize)]
struct LastCommit {
    id: String,
}

#[derive(Deserialize, PartialEq)]
struct DeliveredLabel {
    title: String,
}

#[derive(Deserialize)]
struct GitlabChanges {
    labels: Option<ListChange<DeliveredLabel>>,
    assignees: Option<ListChange<IgnoredAny>>,
    draft: Option<IgnoredAny>,
    title: Option<TextChange>,
    description: Option<TextChange>,
    /// Servers differ in the form of this field, and older ones leave out the reviewers' states.
    reviewers: Option<serde_json::Value>,
}

#[derive(Deserialize)]
struct TextChange {
    previous: Option<String>,
}

/// A push, or a pipeline.
#[derive(Deserialize)]
struct GitlabProjectDelivery {
    project: DeliveredProject,
    project_id: Option<u64>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    object_attributes: Option<DeliveredPipeline>,
}

#[derive(Deserialize)]
struct DeliveredPipeline {
    sha: String,
    status: String,
}

#[derive(Deserialize)]
struct ListChange<T> {
    previous: Option<Vec<T>>,
    current: Option<Vec<T>>,
}

#[async_trait]
impl Webhooks for Gitlab {
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        signature::gitlab(self.webhook_secret.as_ref(), headers, body, Timestamp::now().as_second())?;
        let event = rest::header(headers, "x-gitlab-event").unwrap_or_default();
        let id_headers = ["webhook-id", "idempotency-key", "x-gitlab-webhook-uuid"];
        let id = id_headers.iter().find_map(|name| rest::header(headers, name)).unwrap_or_default();
        Ok(read_delivery(&self.api.name, event, id, body))
    }

    /// Only a Maintainer can read a webhook's deliveries, and the bot need not be one.
    async fn missed(&self, _since: i64) -> Result<Option<Vec<ForgeEvent>>> {
        Ok(None)
    }
}

/// `key` is the delivery's own id.
fn read_delivery(forge: &str, event: &str, key: &str, body: &[u8]) -> Vec<ForgeEvent> {
    if ["Push Hook", "Pipeline Hook"].contains(&event) {
        let delivery = serde_json::from_slice(body).ok();
        return delivery.and_then(|delivery| project_event(delivery, key)).into_iter().collect();
    }
    if !EVENTS.contains(&event) {
        return Vec::new();
    }
    let delivery = serde_json::from_slice(body)
        .inspect_err(|error| tracing::warn!(forge, event, %error, "ignored a signed delivery that could not be read"));
    let Ok(delivery) = delivery else { return Vec::new() };
    if event == "Confidential Note Hook" && !may_be_on_a_confidential_issue(&delivery) {
        // With no confidential issue, it is the note that is internal. Older servers do not say that in any other way.
        return Vec::new();
    }
    thread_events(&delivery, key).unwrap_or_default()
}

fn may_be_on_a_confidential_issue(delivery: &GitlabDelivery) -> bool {
    delivery.issue.as_ref().is_some_and(|issue| issue.confidential != Some(false))
}

fn project_event(delivery: GitlabProjectDelivery, key: &str) -> Option<ForgeEvent> {
    let what = match delivery.object_attributes {
        Some(DeliveredPipeline { sha, status }) => ForgeEventKind::checked(&sha, "", &status, key)?,
        None => ForgeEventKind::pushed_to(&delivery.reference?, key)?,
    };
    let id = RepoId::new(delivery.project.id.or(delivery.project_id)?);
    let repo = Listing { id, name: delivery.project.path_with_namespace };
    Some(ForgeEvent { repo, thread: ThreadId::NONE, sender: account(None), what, text: None })
}

/// Says whether this update is the sender's review that asks for changes.
fn wants_changes(delivery: &GitlabDelivery, sender: u64) -> Option<bool> {
    let change = delivery.changes.as_ref()?.reviewers.as_ref()?;
    let wanted = |name, index| {
        let reviewers = change.get(name).or(change.get(index)).and_then(|list| list.as_array());
        reviewers
            .into_iter()
            .flatten()
            .any(|reviewer| reviewer["id"] == sender && reviewer["state"] == "requested_changes")
    };
    Some(wanted("current", 1) && !wanted("previous", 0))
}

fn changes_the_hold(delivery: &GitlabDelivery) -> Option<bool> {
    let ListChange { previous, current } = delivery.changes.as_ref()?.labels.as_ref()?;
    let holds = |labels: &Option<Vec<DeliveredLabel>>| labels.iter().flatten().any(|label| is_hold_label(&label.title));
    Some(holds(previous) != holds(current))
}

fn thread_events(delivery: &GitlabDelivery, key: &str) -> Option<Vec<ForgeEvent>> {
    let attributes = &delivery.object_attributes;
    let (subject, is_pull) = match (delivery.object_kind.as_str(), &delivery.merge_request) {
        ("issue" | "work_item", _) => (attributes, false),
        ("merge_request", _) => (attributes, true),
        ("note", Some(merge_request)) => (merge_request, true),
        ("note", None) => (delivery.issue.as_ref()?, false),
        _ => return None,
    };
    let is_note = delivery.object_kind == "note";
    let action = attributes.action.as_deref().unwrap_or_default();
    let is_new = is_note || action == "open";
    let sender_id = if is_new { delivery.user.id.or(attributes.author_id)? } else { delivery.user.id? };
    let sender = Account { id: AccountId::new(sender_id), login: delivery.user.username.clone() };
    let thread = if is_pull { ThreadId::Pull(subject.iid?) } else { ThreadId::Issue(subject.iid?) };
    let [title, body] = [&subject.title, &subject.description].map(|text| text.as_deref().unwrap_or_default().into());
    let text = ThreadText { title, body };

    let mut kinds = Vec::new();
    if is_note {
        // Before 16.11 a note has no action, and its edits are not sent.
        if matches!(action, "create" | "") {
            kinds.extend(comment(attributes, &sender).map(ForgeEventKind::Commented));
        } else if action == "update" && attributes.author_id.is_none_or(|author| author == sender_id) {
            kinds.extend(comment(attributes, &sender).and_then(ForgeEventKind::comment_edited));
        }
    } else {
        kinds = thread_changes(delivery, thread, &text, &sender, sender_id, key)?;
        if is_pull {
            kinds.extend(pushed(delivery, action, sender_id));
        }
    }

    let project = delivery.project.as_ref()?;
    let project_id = project.id.or(attributes.target_project_id).or(attributes.project_id)?;
    let repo = Listing { id: RepoId::new(project_id), name: project.path_with_namespace.clone() };
    let event =
        |what| ForgeEvent { repo: repo.clone(), thread, sender: sender.clone(), what, text: Some(text.clone()) };
    Some(kinds.into_iter().map(event).collect())
}

/// Reads a delivery about an issue or a merge request itself. Gives `None` for a review that names no commit.
fn thread_changes(
    delivery: &GitlabDelivery,
    thread: ThreadId,
    text: &ThreadText,
    sender: &Account,
    sender_id: u64,
    key: &str,
) -> Option<Vec<ForgeEventKind>> {
    let attributes = &delivery.object_attributes;
    let action = attributes.action.as_deref().unwrap_or_default();
    let updated = attributes.updated_at.as_ref().timestamp();
    let key = format!("{updated}/{key}");

    let approves = matches!(action, "approval" | "approved");
    let asks_for_changes = action == "update" && wants_changes(delivery, sender_id) == Some(true);
    let closed = matches!(action, "close" | "merge");
    let changes_the_state = closed
        || matches!(action, "reopen" | "unapproval" | "unapproved")
        || (action == "update" && changes_the_hold(delivery) == Some(true));

    let mut kinds = Vec::new();
    if action == "open" {
        kinds.push(ForgeEventKind::Opened { at: Moment::unordered(attributes.created_at.as_ref().timestamp()) });
    } else if approves || asks_for_changes {
        let commit = CommitId::new(&attributes.last_commit.as_ref()?.id);
        kinds.push(ForgeEventKind::Reviewed(review(sender.clone(), approves, commit, Moment::unordered(updated))));
    } else if changes_the_state {
        kinds.push(ForgeEventKind::ThreadStateChanged { key: key.clone(), closed });
    }
    if let Some(changes) = delivery.changes.as_ref()
        && action == "update"
    {
        let before = [&changes.title, &changes.description]
            .map(|change| Some(change.as_ref()?.previous.as_deref().unwrap_or_default()));
        kinds.extend(ForgeEventKind::description_edited(thread, before, text, updated, &key));
    }
    if calls_the_bot(delivery, action) {
        kinds.push(ForgeEventKind::LabelsChanged { second: updated, key });
    }
    Some(kinds)
}

/// An internal note is passed over: whatever the bot made of it would be posted where more people can read.
fn comment(note: &ObjectAttributes, author: &Account) -> Option<Comment> {
    if [note.system, note.internal, note.confidential].contains(&Some(true)) {
        return None;
    }
    Some(Comment {
        id: CommentId::new(note.id),
        author: author.clone(),
        body: note.note.as_deref()?.into(),
        url: note.url.clone().unwrap_or_default(),
        at: Moment { second: note.created_at.as_ref().timestamp(), order: note.id },
        edited: false,
        updated: note.updated_at.as_ref().timestamp(),
    })
}

/// Whoever reopens a merge request or marks it ready may have had no hand in the commit, and the delivery has no
/// name for the author. So unless they are the author, the event is left for catching up to find.
fn pushed(delivery: &GitlabDelivery, action: &str, sender: u64) -> Option<ForgeEventKind> {
    let attributes = &delivery.object_attributes;
    let is_the_authors = attributes.author_id == Some(sender);
    let is_news = match action {
        "open" => true,
        "update" if attributes.oldrev.is_some() => true,
        "update" => is_the_authors && delivery.changes.as_ref().is_some_and(|changes| changes.draft.is_some()),
        "reopen" => is_the_authors,
        _ => false,
    };
    let is_ready =
        attributes.state.as_deref() == Some("opened") && attributes.draft.or(attributes.work_in_progress) != Some(true);
    if !is_news || !is_ready {
        return None;
    }
    Some(ForgeEventKind::Pushed { commit: CommitId::new(&attributes.last_commit.as_ref()?.id) })
}

/// Says whether one of our labels was added, or anyone assigned.
fn calls_the_bot(delivery: &GitlabDelivery, action: &str) -> bool {
    let ours = |label: &&DeliveredLabel| is_crew_label(&label.title);
    if action == "open" {
        return delivery.labels.iter().flatten().any(|label| ours(&label))
            || delivery.assignees.iter().flatten().count() > 0;
    }
    let Some(GitlabChanges { labels, assignees, .. }) = &delivery.changes else { return false };
    let adds = |ListChange { previous, current }: &ListChange<DeliveredLabel>| {
        current.iter().flatten().filter(ours).any(|label| !previous.iter().flatten().any(|was| was == label))
    };
    labels.as_ref().is_some_and(adds) || assignees.iter().any(|change| change.current.iter().flatten().count() > 0)
}
