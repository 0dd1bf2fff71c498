//! Turns a delivery into events.

use gitlab::hooktypes::HookDate;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::history::review;
use crate::{Comment, ForgeEvent, ForgeEventKind, Listing, ThreadText};
use forgecrew_domain::command::{is_crew_label, is_hold_label};
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::people::Account;

const EVENTS: [&str; 5] =
    ["Issue Hook", "Confidential Issue Hook", "Merge Request Hook", "Note Hook", "Confidential Note Hook"];

#[derive(Deserialize)]
struct Delivery {
    object_kind: String,
    user: User,
    /// An epic has none.
    project: Option<Project>,
    object_attributes: Attributes,
    issue: Option<Attributes>,
    merge_request: Option<Attributes>,
    labels: Option<Vec<Label>>,
    assignees: Option<Vec<IgnoredAny>>,
    changes: Option<Changes>,
}

#[derive(Deserialize)]
struct User {
    /// Older servers leave it out.
    id: Option<u64>,
    username: String,
}

#[derive(Deserialize)]
struct Project {
    id: Option<u64>,
    path_with_namespace: String,
}

/// Of an issue, a merge request or a note.
#[derive(Deserialize)]
struct Attributes {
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
    last_commit: Option<Commit>,
    /// The head before, if this update is a push.
    oldrev: Option<String>,
    state: Option<String>,
    /// Older servers call it `work_in_progress`.
    draft: Option<bool>,
    work_in_progress: Option<bool>,
}

#[derive(Deserialize)]
struct Commit {
    id: String,
}

#[derive(Deserialize, PartialEq)]
struct Label {
    title: String,
}

#[derive(Deserialize)]
struct Changes {
    labels: Option<Change<Label>>,
    assignees: Option<Change<IgnoredAny>>,
    draft: Option<IgnoredAny>,
    /// Servers differ in its form, and older ones leave out the reviewers' states.
    reviewers: Option<serde_json::Value>,
}

/// A push, or a pipeline.
#[derive(Deserialize)]
struct Tidings {
    project: Project,
    project_id: Option<u64>,
    #[serde(rename = "ref")]
    reference: Option<String>,
    object_attributes: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    sha: String,
    status: String,
}

#[derive(Deserialize)]
struct Change<T> {
    previous: Option<Vec<T>>,
    current: Option<Vec<T>>,
}

/// `key` is the delivery's own id.
pub fn read(forge: &str, event: &str, key: &str, body: &[u8]) -> Vec<ForgeEvent> {
    if ["Push Hook", "Pipeline Hook"].contains(&event) {
        return Vec::from_iter(serde_json::from_slice(body).ok().and_then(|it| in_the_project(it, key)));
    }
    if !EVENTS.contains(&event) {
        return Vec::new();
    }
    let delivery = serde_json::from_slice(body)
        .inspect_err(|error| tracing::warn!(forge, event, %error, "ignored a signed delivery that could not be read"));
    let Ok(delivery) = delivery else { return Vec::new() };
    if event == "Confidential Note Hook" && !may_be_on_a_confidential_issue(&delivery) {
        // So it is the note that is internal, which older servers do not say in any other way.
        return Vec::new();
    }
    events(&delivery, key).unwrap_or_default()
}

fn may_be_on_a_confidential_issue(delivery: &Delivery) -> bool {
    delivery.issue.as_ref().is_some_and(|issue| issue.confidential != Some(false))
}

fn in_the_project(it: Tidings, key: &str) -> Option<ForgeEvent> {
    let what = match it.object_attributes {
        Some(Pipeline { sha, status }) => ForgeEventKind::checked(&sha, "", &status, key),
        None => ForgeEventKind::pushed_to(&it.reference?, key),
    }?;
    let repo = Listing { id: RepoId::new(it.project.id.or(it.project_id)?), name: it.project.path_with_namespace };
    Some(ForgeEvent { repo, thread: ThreadId::NONE, sender: super::wire::account(None), what, text: None })
}

/// Whether this update is the sender's review that asks for changes.
fn wants_changes(delivery: &Delivery, sender: u64) -> Option<bool> {
    let change = delivery.changes.as_ref()?.reviewers.as_ref()?;
    let wanted = |name, place| {
        let reviewers = change.get(name).or(change.get(place)).and_then(|list| list.as_array());
        reviewers.into_iter().flatten().any(|it| it["id"] == sender && it["state"] == "requested_changes")
    };
    Some(wanted("current", 1) && !wanted("previous", 0))
}

fn changes_the_hold(delivery: &Delivery) -> Option<bool> {
    let Change { previous, current } = delivery.changes.as_ref()?.labels.as_ref()?;
    let holds = |labels: &Option<Vec<Label>>| labels.iter().flatten().any(|label| is_hold_label(&label.title));
    Some(holds(previous) != holds(current))
}

fn events(delivery: &Delivery, key: &str) -> Option<Vec<ForgeEvent>> {
    let it = &delivery.object_attributes;
    let (subject, is_pull) = match (delivery.object_kind.as_str(), &delivery.merge_request) {
        ("issue" | "work_item", _) => (it, false),
        ("merge_request", _) => (it, true),
        ("note", Some(merge_request)) => (merge_request, true),
        ("note", None) => (delivery.issue.as_ref()?, false),
        _ => return None,
    };
    let is_note = delivery.object_kind == "note";
    let action = it.action.as_deref().unwrap_or_default();
    let id = delivery.user.id.or(it.author_id.filter(|_| is_note || action == "open"))?;
    let sender = Account { id: AccountId::new(id), login: delivery.user.username.clone() };
    let [created, updated] = [&it.created_at, &it.updated_at].map(|date| date.as_ref().timestamp());

    let mut happenings = Vec::new();
    match action {
        // Before 16.11 a note has no action, and its edits are not sent.
        "create" | "" if is_note => happenings.extend(comment(it, &sender, created).map(ForgeEventKind::Commented)),
        _ if is_note => {}
        "open" => happenings.push(ForgeEventKind::Opened { at: Moment::unordered(created) }),
        "approval" | "approved" | "update" if action != "update" || wants_changes(delivery, id) == Some(true) => {
            let (approved, commit) = (action != "update", CommitId::new(&it.last_commit.as_ref()?.id));
            happenings.push(ForgeEventKind::Reviewed(review(
                sender.clone(),
                approved,
                commit,
                Moment::unordered(updated),
            )));
        }
        "close" | "merge" | "reopen" | "unapproval" | "unapproved" | "update"
            if action != "update" || changes_the_hold(delivery) == Some(true) =>
        {
            happenings.push(ForgeEventKind::ThreadStateChanged {
                key: format!("{updated}/{key}"),
                closed: matches!(action, "close" | "merge"),
            });
        }
        _ => {}
    }
    if !is_note && calls_the_bot(delivery, action) {
        happenings.push(ForgeEventKind::LabelsChanged { second: updated, key: format!("{updated}/{key}") });
    }
    if is_pull && !is_note {
        happenings.extend(pushed(delivery, action, id));
    }

    let project = delivery.project.as_ref()?;
    let project_id = project.id.or(it.target_project_id).or(it.project_id)?;
    let repo = Listing { id: RepoId::new(project_id), name: project.path_with_namespace.clone() };
    let thread = if is_pull { ThreadId::Pull(subject.iid?) } else { ThreadId::Issue(subject.iid?) };
    let [title, body] = [&subject.title, &subject.description].map(|text| text.as_deref().unwrap_or_default().into());
    let text = Some(ThreadText { title, body });
    let event = |what| ForgeEvent { repo: repo.clone(), thread, sender: sender.clone(), what, text: text.clone() };
    Some(happenings.into_iter().map(event).collect())
}

/// An internal note is passed over: whatever the bot made of it would be posted where more people can read.
fn comment(note: &Attributes, author: &Account, second: i64) -> Option<Comment> {
    let is_plain = ![note.system, note.internal, note.confidential].contains(&Some(true));
    Some(Comment {
        id: CommentId::new(note.id),
        author: author.clone(),
        body: note.note.as_deref().filter(|_| is_plain)?.into(),
        url: note.url.clone().unwrap_or_default(),
        at: Moment { second, order: note.id },
        edited: false,
    })
}

/// Whoever reopens a merge request or marks it ready may have had no hand in the commit, and the delivery has no
/// name for the author. So unless they are the author, the event is left for catching up to find.
fn pushed(delivery: &Delivery, action: &str, sender: u64) -> Option<ForgeEventKind> {
    let it = &delivery.object_attributes;
    let is_the_authors = it.author_id == Some(sender);
    let is_news = match action {
        "open" => true,
        "update" if it.oldrev.is_some() => true,
        "update" => is_the_authors && delivery.changes.as_ref().is_some_and(|changes| changes.draft.is_some()),
        "reopen" => is_the_authors,
        _ => false,
    };
    let is_ready = it.state.as_deref() == Some("opened") && it.draft.or(it.work_in_progress) != Some(true);
    let head = it.last_commit.as_ref().filter(|_| is_news && is_ready)?;
    Some(ForgeEventKind::Pushed { commit: CommitId::new(&head.id) })
}

/// Whether one of our labels was added, or anyone assigned.
fn calls_the_bot(delivery: &Delivery, action: &str) -> bool {
    let ours = |label: &&Label| is_crew_label(&label.title);
    if action == "open" {
        return delivery.labels.iter().flatten().any(|label| ours(&label))
            || delivery.assignees.iter().flatten().count() > 0;
    }
    let Some(Changes { labels, assignees, .. }) = &delivery.changes else { return false };
    let adds = |Change { previous, current }: &Change<Label>| {
        current.iter().flatten().filter(ours).any(|label| !previous.iter().flatten().any(|was| was == label))
    };
    labels.as_ref().is_some_and(adds) || assignees.iter().any(|change| change.current.iter().flatten().count() > 0)
}
