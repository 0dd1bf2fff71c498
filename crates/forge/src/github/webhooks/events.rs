//! Turns a delivery into events. It is read into small types of our own, since GitHub keeps adding actions.

use serde::Deserialize;

use crate::github::api::GithubApi;
use crate::github::checks::{RERUN, thread_in};
use crate::github::wire::{
    GithubComment, GithubIssue, GithubLabel, GithubRepo, GithubReview, GithubUser, WithId, account,
};
use crate::{ForgeEvent, ForgeEventKind};
use forgecrew_domain::command::{is_crew_label, is_hold_label};
use forgecrew_domain::ids::{CommitId, Moment, ThreadId};
use forgecrew_domain::run::Head;

/// An App or a repository's webhook has to subscribe to these events.
pub(crate) const THREAD_EVENTS: [&str; 4] = ["issues", "issue_comment", "pull_request", "pull_request_review"];
const QUEUE_EVENT: &str = "merge_group";
/// A new comment on a line comes with a review, but its edit does not.
const LINE_EVENT: &str = "pull_request_review_comment";
/// Without the last three of these events, failing checks and conflicts are found only by polling.
pub(crate) const FURTHER_EVENTS: [&str; 5] = [LINE_EVENT, QUEUE_EVENT, "check_run", "status", "push"];
/// An App gets these events without subscribing.
const APP_EVENTS: [&str; 4] = ["check_run", "check_suite", "installation", "installation_repositories"];

#[derive(Deserialize)]
struct GithubDelivery {
    action: String,
    sender: GithubUser,
    installation: Option<WithId>,
    repository: Option<GithubRepo>,
    issue: Option<GithubIssue>,
    pull_request: Option<GithubIssue>,
    comment: Option<GithubComment>,
    review: Option<GithubReview>,
    changes: Option<GithubChanges>,
    label: Option<GithubLabel>,
    assignee: Option<GithubUser>,
    check_run: Option<RerunTarget>,
    check_suite: Option<RerunTarget>,
    requested_action: Option<RequestedAction>,
    merge_group: Option<MergeGroup>,
    #[serde(alias = "repositories_added")]
    repositories: Option<Vec<GithubRepo>>,
    repositories_removed: Option<Vec<GithubRepo>>,
}

#[derive(Deserialize)]
struct GithubChanges {
    title: Option<EarlierText>,
    body: Option<EarlierText>,
}

#[derive(Deserialize)]
struct EarlierText {
    from: Option<String>,
}

/// A push, a commit status, or a check run.
#[derive(Deserialize)]
struct GithubRepoDelivery {
    sender: Option<GithubUser>,
    repository: GithubRepo,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
    context: Option<String>,
    state: Option<String>,
    action: Option<String>,
    check_run: Option<CheckRunResult>,
}

#[derive(Deserialize)]
struct CheckRunResult {
    head_sha: String,
    name: String,
    conclusion: Option<String>,
}

/// A check run, or a suite of them.
#[derive(Deserialize)]
struct RerunTarget {
    id: u64,
    head_sha: String,
    external_id: Option<String>,
    updated_at: Option<String>,
    /// This list is empty for a fork's branch.
    pull_requests: Vec<PullNumber>,
}

#[derive(Deserialize)]
struct PullNumber {
    number: u64,
}

#[derive(Deserialize)]
struct RequestedAction {
    identifier: String,
}

#[derive(Deserialize)]
struct MergeGroup {
    head_sha: String,
    head_ref: String,
    base_ref: String,
}

/// Says whether a delivery can hold anything for us.
pub(super) fn matters(event: &str, action: &str) -> bool {
    let is_ours =
        THREAD_EVENTS.contains(&event) || APP_EVENTS.contains(&event) || [LINE_EVENT, QUEUE_EVENT].contains(&event);
    let is_mere_news = action == "completed" || (action == "created" && ["check_run", LINE_EVENT].contains(&event));
    is_ours && !is_mere_news
}

/// `guid` names the delivery, and stays the same when it is sent again.
pub(super) fn read(api: &GithubApi, event: &str, guid: &str, body: &[u8]) -> Vec<ForgeEvent> {
    if let Some(event) = repository_event(event, guid, body) {
        return vec![event];
    }
    if !matters(event, "") {
        return Vec::new();
    }
    match serde_json::from_slice::<GithubDelivery>(body) {
        Ok(delivery) if event.starts_with("installation") => access_events(api, guid, delivery),
        Ok(delivery) => {
            let pushed = pushed(event, &delivery);
            thread_event(api, event, guid, delivery).into_iter().chain(pushed).collect()
        }
        Err(error) => {
            tracing::warn!(forge = api.name, event, %error, "ignored a signed delivery that could not be read");
            Vec::new()
        }
    }
}

fn repository_event(event: &str, guid: &str, body: &[u8]) -> Option<ForgeEvent> {
    if !["push", "status", "check_run"].contains(&event) {
        return None;
    }
    let delivery: GithubRepoDelivery = serde_json::from_slice(body).ok()?;
    let what = if event == "push" {
        ForgeEventKind::pushed_to(&delivery.reference?, guid)?
    } else if let Some(run) = delivery.check_run
        && delivery.action.as_deref() == Some("completed")
    {
        ForgeEventKind::checked(&run.head_sha, &run.name, &run.conclusion?, guid)?
    } else {
        ForgeEventKind::checked(&delivery.sha?, &delivery.context?, &delivery.state?, guid)?
    };
    Some(ForgeEvent {
        repo: delivery.repository.listing(),
        thread: ThreadId::NONE,
        sender: account(delivery.sender),
        what,
        text: None,
    })
}

fn thread_event(api: &GithubApi, event: &str, guid: &str, delivery: GithubDelivery) -> Option<ForgeEvent> {
    let repo = delivery.repository?.listing();
    match (api.app(), delivery.installation) {
        (Some(_), Some(WithId { id })) => api.directory.record_unconfirmed(&repo, Some(id)),
        (Some(_), None) => {}
        (None, _) => api.directory.record_unconfirmed(&repo, None),
    }
    let issue = delivery.issue.or(delivery.pull_request);
    let in_issue = |what| Some((issue.as_ref()?.thread(), what));
    let is_rerun = delivery.requested_action.is_none_or(|button| button.identifier == RERUN);
    let label = delivery.label.as_ref().map(|label| label.name.as_str());
    let may_call_the_bot = delivery.assignee.is_some() || label.is_some_and(is_crew_label);

    let mut sender = account(Some(delivery.sender));
    let (thread, what) = match (event, delivery.action.as_str()) {
        ("issues" | "pull_request", "opened") => {
            in_issue(ForgeEventKind::Opened { at: Moment::unordered(issue.as_ref()?.created_at.as_second()) })?
        }
        ("issues" | "pull_request", "labeled" | "assigned") if may_call_the_bot => {
            in_issue(ForgeEventKind::LabelsChanged {
                second: issue.as_ref()?.updated_at.as_second(),
                key: guid.into(),
            })?
        }
        ("issues" | "pull_request", "labeled" | "unlabeled") if label.is_some_and(is_hold_label) => {
            in_issue(ForgeEventKind::ThreadStateChanged { key: guid.into(), closed: false })?
        }
        ("issues" | "pull_request", action @ ("closed" | "reopened"))
        | ("pull_request_review", action @ "dismissed") => {
            in_issue(ForgeEventKind::ThreadStateChanged { key: guid.into(), closed: action == "closed" })?
        }
        ("issue_comment", "created") => {
            in_issue(ForgeEventKind::Commented(crate::Comment { edited: false, ..delivery.comment?.into() }))?
        }
        ("issue_comment" | LINE_EVENT, "edited") => {
            let comment = crate::Comment::from(delivery.comment?);
            sender = comment.author.clone();
            in_issue(ForgeEventKind::comment_edited(comment)?)?
        }
        ("issues" | "pull_request", "edited") => {
            let GithubChanges { title, body } = delivery.changes?;
            let before = [&title, &body].map(|earlier| Some(earlier.as_ref()?.from.as_deref().unwrap_or_default()));
            let edited = issue.as_ref()?;
            in_issue(ForgeEventKind::description_edited(
                edited.thread(),
                before,
                &edited.text(),
                edited.updated_at.as_second(),
                guid,
            )?)?
        }
        ("pull_request_review", "submitted") => in_issue(ForgeEventKind::Reviewed(delivery.review?.submitted()?))?,
        ("check_run" | "check_suite", "rerequested" | "requested_action") if is_rerun => {
            rerun(event, delivery.check_run.or(delivery.check_suite)?)?
        }
        (QUEUE_EVENT, "checks_requested") => queued(delivery.merge_group?)?,
        _ => return None,
    };
    Some(ForgeEvent { repo, thread, sender, what, text: issue.map(|it| it.text()) })
}

fn rerun(event: &str, checks: RerunTarget) -> Option<(ThreadId, ForgeEventKind)> {
    let named = checks.external_id.as_deref().and_then(thread_in);
    let thread = named.or(checks.pull_requests.first().map(|pull| ThreadId::Pull(pull.number)))?;
    // A check run is answered by a new one, while a suite stays and can be asked again.
    let key = format!("{event}/{}/{}", checks.id, checks.updated_at.unwrap_or_default());
    Some((thread, ForgeEventKind::RerunAsked { commit: CommitId::new(checks.head_sha), key }))
}

/// A merge queue's branch names its pull request, as in `gh-readonly-queue/main/pr-12-SHA`.
fn queued(MergeGroup { head_sha, head_ref, base_ref }: MergeGroup) -> Option<(ThreadId, ForgeEventKind)> {
    let number = head_ref.rsplit_once("/pr-")?.1.split('-').next()?.parse().ok()?;
    let base = base_ref.strip_prefix("refs/heads/")?.to_owned();
    let head = Head { commit: CommitId::new(head_sha), reference: head_ref, base, branch: None };
    Some((ThreadId::Pull(number), ForgeEventKind::Queued(head)))
}

fn pushed(event: &str, delivery: &GithubDelivery) -> Option<ForgeEvent> {
    if event != "pull_request" {
        return None;
    }
    let pull = delivery.pull_request.as_ref()?;
    let sender = match delivery.action.as_str() {
        "synchronize" => Some(&delivery.sender),
        // Whoever did this may have had no hand in the commit, so the author counts as the sender.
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

fn access_events(api: &GithubApi, guid: &str, delivery: GithubDelivery) -> Vec<ForgeEvent> {
    let Some((app, WithId { id: installation })) = api.app().zip(delivery.installation) else { return Vec::new() };
    // Tokens that were minted before the change do not show it.
    app.tokens.forget_where(|scope| scope.installation == installation);
    let listed = |repos: Option<Vec<GithubRepo>>| repos.iter().flatten().map(GithubRepo::listing).collect::<Vec<_>>();
    let named = listed(delivery.repositories);
    let removed = listed(delivery.repositories_removed);
    let (granted, mut lost) = match delivery.action.as_str() {
        "created" | "unsuspend" | "added" | "removed" => (named, removed),
        "deleted" | "suspend" => (Vec::new(), [named, api.directory.repos_of(installation)].concat()),
        _ => return Vec::new(),
    };
    lost.sort_by(|one, other| one.id.cmp(&other.id));
    lost.dedup_by(|one, other| one.id == other.id);
    for repo in &granted {
        api.directory.record_unconfirmed(repo, Some(installation));
    }
    for repo in &lost {
        api.directory.remove(&repo.id);
    }

    let event = |granted, repo| ForgeEvent {
        repo,
        thread: ThreadId::NONE,
        sender: account(Some(delivery.sender.clone())),
        what: ForgeEventKind::Access { granted, key: guid.into() },
        text: None,
    };
    granted.into_iter().map(|repo| event(true, repo)).chain(lost.into_iter().map(|repo| event(false, repo))).collect()
}
