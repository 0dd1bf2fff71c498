//! Turns a delivery into events. It is read into small types of our own, since GitHub keeps adding actions.

use serde::Deserialize;

use super::api::Api;
use super::checks::{RERUN, thread_in};
use super::wire::{Comment, Id, Issue, Label, Repo, Review, User, account};
use crate::{ForgeEvent, ForgeEventKind};
use forgecrew_domain::command::{is_crew_label, is_hold_label};
use forgecrew_domain::ids::{CommitId, Moment, ThreadId};
use forgecrew_domain::run::Head;

/// What an App or a repository's webhook has to subscribe to.
pub const THREAD_EVENTS: [&str; 4] = ["issues", "issue_comment", "pull_request", "pull_request_review"];
const QUEUE_EVENT: &str = "merge_group";
/// Without the last three, failing checks and conflicts are found by polling.
pub const FURTHER_EVENTS: [&str; 4] = [QUEUE_EVENT, "check_run", "status", "push"];
/// What an App gets without asking.
const APP_EVENTS: [&str; 4] = ["check_run", "check_suite", "installation", "installation_repositories"];

#[derive(Deserialize)]
struct Delivery {
    action: String,
    sender: User,
    installation: Option<Id>,
    repository: Option<Repo>,
    issue: Option<Issue>,
    pull_request: Option<Issue>,
    comment: Option<Comment>,
    review: Option<Review>,
    label: Option<Label>,
    assignee: Option<User>,
    check_run: Option<Checks>,
    check_suite: Option<Checks>,
    requested_action: Option<Button>,
    merge_group: Option<Group>,
    #[serde(alias = "repositories_added")]
    repositories: Option<Vec<Repo>>,
    repositories_removed: Option<Vec<Repo>>,
}

/// A push, a commit status, or a check run.
#[derive(Deserialize)]
struct Tidings {
    sender: Option<User>,
    repository: Repo,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
    context: Option<String>,
    state: Option<String>,
    action: Option<String>,
    check_run: Option<Verdict>,
}

#[derive(Deserialize)]
struct Verdict {
    head_sha: String,
    name: String,
    conclusion: Option<String>,
}

/// A check run, or a suite of them.
#[derive(Deserialize)]
struct Checks {
    id: u64,
    head_sha: String,
    external_id: Option<String>,
    updated_at: Option<String>,
    /// Empty for a fork's branch.
    pull_requests: Vec<Number>,
}

#[derive(Deserialize)]
struct Number {
    number: u64,
}

#[derive(Deserialize)]
struct Button {
    identifier: String,
}

#[derive(Deserialize)]
struct Group {
    head_sha: String,
    head_ref: String,
    base_ref: String,
}

/// Whether a delivery can hold anything for us.
pub fn matters(event: &str, action: &str) -> bool {
    let is_ours = THREAD_EVENTS.contains(&event) || APP_EVENTS.contains(&event) || event == QUEUE_EVENT;
    is_ours && !matches!(action, "edited" | "completed") && (event, action) != ("check_run", "created")
}

/// `guid` is the delivery's, and stays the same when it is sent again.
pub fn read(api: &Api, event: &str, guid: &str, body: &[u8]) -> Vec<ForgeEvent> {
    if let Some(event) = in_the_repository(event, guid, body) {
        return vec![event];
    }
    if !matters(event, "") {
        return Vec::new();
    }
    match serde_json::from_slice::<Delivery>(body) {
        Ok(delivery) if event.starts_with("installation") => access(api, guid, delivery),
        Ok(delivery) => {
            let pushed = pushed(event, &delivery);
            in_a_thread(api, event, guid, delivery).into_iter().chain(pushed).collect()
        }
        Err(error) => {
            tracing::warn!(forge = api.name, event, %error, "ignored a signed delivery that could not be read");
            Vec::new()
        }
    }
}

fn in_the_repository(event: &str, guid: &str, body: &[u8]) -> Option<ForgeEvent> {
    let it: Tidings = ["push", "status", "check_run"].contains(&event).then(|| serde_json::from_slice(body).ok())??;
    let what = match (event, it.check_run) {
        ("push", _) => ForgeEventKind::pushed_to(&it.reference?, guid),
        (_, Some(run)) if it.action.as_deref() == Some("completed") => {
            ForgeEventKind::checked(&run.head_sha, &run.name, &run.conclusion?, guid)
        }
        _ => ForgeEventKind::checked(&it.sha?, &it.context?, &it.state?, guid),
    }?;
    Some(ForgeEvent {
        repo: it.repository.listing(),
        thread: ThreadId::NONE,
        sender: account(it.sender),
        what,
        text: None,
    })
}

fn in_a_thread(api: &Api, event: &str, guid: &str, delivery: Delivery) -> Option<ForgeEvent> {
    let repo = delivery.repository?.listing();
    match (api.app(), delivery.installation) {
        (Some(_), Some(Id { id })) => api.directory.hear(&repo, Some(id)),
        (Some(_), None) => {}
        (None, _) => api.directory.hear(&repo, None),
    }
    let issue = delivery.issue.or(delivery.pull_request);
    let in_issue = |what| Some((issue.as_ref()?.thread(), what));
    let is_rerun = delivery.requested_action.is_none_or(|button| button.identifier == RERUN);

    let (thread, what) = match (event, delivery.action.as_str()) {
        ("issues" | "pull_request", "opened") => {
            in_issue(ForgeEventKind::Opened { at: Moment::unordered(issue.as_ref()?.created_at.as_second()) })?
        }
        ("issues" | "pull_request", "labeled" | "assigned")
            if delivery.assignee.is_some()
                || delivery.label.as_ref().is_some_and(|label| is_crew_label(&label.name)) =>
        {
            in_issue(ForgeEventKind::LabelsChanged {
                second: issue.as_ref()?.updated_at.as_second(),
                key: guid.into(),
            })?
        }
        ("issues" | "pull_request", "labeled" | "unlabeled")
            if delivery.label.as_ref().is_some_and(|it| is_hold_label(&it.name)) =>
        {
            in_issue(ForgeEventKind::ThreadStateChanged { key: guid.into(), closed: false })?
        }
        ("issues" | "pull_request", action @ ("closed" | "reopened"))
        | ("pull_request_review", action @ "dismissed") => {
            in_issue(ForgeEventKind::ThreadStateChanged { key: guid.into(), closed: action == "closed" })?
        }
        ("issue_comment", "created") => {
            in_issue(ForgeEventKind::Commented(crate::Comment { edited: false, ..delivery.comment?.into() }))?
        }
        ("pull_request_review", "submitted") => in_issue(ForgeEventKind::Reviewed(delivery.review?.submitted()?))?,
        ("check_run" | "check_suite", "rerequested" | "requested_action") if is_rerun => {
            let checks = delivery.check_run.or(delivery.check_suite)?;
            let named = checks.external_id.as_deref().and_then(thread_in);
            let thread = named.or(checks.pull_requests.first().map(|pull| ThreadId::Pull(pull.number)))?;
            // A check run is answered by a new one, while a suite stays and can be asked again.
            let key = format!("{event}/{}/{}", checks.id, checks.updated_at.unwrap_or_default());
            (thread, ForgeEventKind::RerunAsked { commit: CommitId::new(checks.head_sha), key })
        }
        (QUEUE_EVENT, "checks_requested") => {
            let Group { head_sha, head_ref, base_ref } = delivery.merge_group?;
            let number = head_ref.rsplit_once("/pr-")?.1.split('-').next()?.parse().ok()?;
            let base = base_ref.strip_prefix("refs/heads/")?.to_owned();
            (
                ThreadId::Pull(number),
                ForgeEventKind::Queued(Head {
                    commit: CommitId::new(head_sha),
                    reference: head_ref,
                    base,
                    branch: None,
                }),
            )
        }
        _ => return None,
    };
    Some(ForgeEvent { repo, thread, sender: account(Some(delivery.sender)), what, text: issue.map(|it| it.text()) })
}

fn pushed(event: &str, delivery: &Delivery) -> Option<ForgeEvent> {
    let pull = delivery.pull_request.as_ref().filter(|_| event == "pull_request")?;
    let sender = match delivery.action.as_str() {
        "synchronize" => Some(&delivery.sender),
        // Whoever did this may have had no hand in the commit.
        "opened" | "reopened" | "ready_for_review" => pull.user.as_ref(),
        _ => return None,
    };
    Some(ForgeEvent {
        repo: delivery.repository.as_ref()?.listing(),
        thread: pull.thread(),
        sender: account(sender.cloned()),
        what: ForgeEventKind::Pushed { commit: pull.ready_head()? },
        text: Some(pull.text()),
    })
}

fn access(api: &Api, guid: &str, delivery: Delivery) -> Vec<ForgeEvent> {
    let Some((app, Id { id: installation })) = api.app().zip(delivery.installation) else { return Vec::new() };
    // Whatever has changed, tokens from before do not show it.
    app.tokens.forget_where(|scope| scope.installation == installation);
    let listed = |repos: Option<Vec<Repo>>| repos.iter().flatten().map(Repo::listing).collect::<Vec<_>>();
    let (named, removed) = (listed(delivery.repositories), listed(delivery.repositories_removed));
    let (granted, mut lost) = match delivery.action.as_str() {
        "created" | "unsuspend" | "added" | "removed" => (named, removed),
        "deleted" | "suspend" => (Vec::new(), [named, api.directory.of(installation)].concat()),
        _ => return Vec::new(),
    };
    lost.sort_by(|one, other| one.id.cmp(&other.id));
    lost.dedup_by(|one, other| one.id == other.id);
    granted.iter().for_each(|repo| api.directory.hear(repo, Some(installation)));
    lost.iter().for_each(|repo| api.directory.remove(&repo.id));

    let event = |granted, repo| ForgeEvent {
        repo,
        thread: ThreadId::NONE,
        sender: account(Some(delivery.sender.clone())),
        what: ForgeEventKind::Access { granted, key: guid.into() },
        text: None,
    };
    granted.into_iter().map(|repo| event(true, repo)).chain(lost.into_iter().map(|repo| event(false, repo))).collect()
}
