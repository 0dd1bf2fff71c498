//! Reads what every agent on a thread is told besides its task: from the forge, and from the logs of the
//! thread's other runs.

use forgecrew_crew::Run;
use forgecrew_crew::agent::context::diff_room;
use forgecrew_crew::gating::findings;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::closing::issues_closed_by;
use forgecrew_domain::follow::FailedCheck;
use forgecrew_domain::ids::ThreadId;
use forgecrew_domain::outgoing::visible;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Ending, RunKind, UserComment};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::{Text, clip, headline};
use forgecrew_domain::thread_context::{ClosedIssue, EarlierAnswer, ThreadContext, WaitingMerge, WorkInTheThread};
use forgecrew_forge::{CiCheck, CiState, Forge};
use forgecrew_git::RepoError;
use forgecrew_plumbing::blocking;
use forgecrew_store::Address;

use crate::engine::repositories::forges::is_readable_by_members;
use crate::engine::repositories::pull_requests::{PullEnds, head_of, name_of_check, own_checks};
use crate::engine::runtime::logs::{load_known, runs_in};
use crate::engine::steps::fix::round_reading;
use crate::engine::{Engine, StepError};

const MOST_ISSUES: usize = 3;
/// Of reviews, of threads on lines and of earlier answers, the newest are kept.
const MOST_OF_EACH: usize = 10;
const CHECK_SUMMARY_CHARS: usize = 300;
const FOLDERS_OF_A_GUIDE: [&str; 4] = ["", ".github/", ".gitea/", "docs/"];

pub(super) async fn read(
    engine: &Engine,
    run: &Run,
    settings: &Settings,
    files: &[String],
) -> Result<ThreadContext, StepError> {
    let mut context = ThreadContext { contributing: guide_for_contributors(files), ..ThreadContext::default() };
    if run.start.repo.is_local() || run.spec().is_retrospective || run.start.kind == RunKind::ThreatModel {
        return Ok(context);
    }
    if run.start.kind == RunKind::Listen {
        let repo = &run.start.repo;
        context.state = Some(engine.forges.of(repo)?.thread(&repo.id, run.start.thread).await?.state);
    }
    let others = other_runs(engine, run).await?;
    context.answers = newest(others.iter().filter_map(answer_of).collect());
    let holder = others.iter().rfind(|other| other.spec().holds_the_thread);
    if let Some(holder) = holder
        && run.spec().only_reads
        && !run.spec().holds_the_thread
    {
        context.work = Some(work_of(holder));
        if let Some(candidate) = holder.candidate().filter(|it| run.pull().is_none() || !holder.has_made(&it.commit)) {
            context.diff = diff_of(&candidate.files, settings);
        }
    }
    let pull_in_question = run.pull().or(context.work.as_ref().and_then(|work| work.pull));
    if let Some(pull) = pull_in_question
        && run.spec().only_reads
    {
        let there =
            runs_in(&engine.store, &Address { repo: run.start.repo.clone(), thread: ThreadId::Pull(pull) }).await?;
        if let Some(merge) = there.chores_under_way().next_back() {
            let merge = load_known(&engine.store, &merge.run).await?;
            context.merge = Some(WaitingMerge { card: merge.approvals.open_card().map(|card| card.id.to_string()) });
        }
    }
    if let Some(pull) = run.pull() {
        context.findings = findings::standing_in(&Vec::from_iter(others.iter().chain([run])));
        read_the_pull_request(engine, run, settings, pull, &mut context).await?;
    }
    Ok(context)
}

fn guide_for_contributors(files: &[String]) -> Option<String> {
    let is_in = |folder: &str, path: &str| {
        let name = path.strip_prefix(folder).unwrap_or_default().to_ascii_lowercase();
        ["contributing", "contributing.md", "contributing.rst", "contributing.txt"].contains(&name.as_str())
    };
    FOLDERS_OF_A_GUIDE.iter().find_map(|folder| files.iter().find(|path| is_in(folder, path))).cloned()
}

/// Oldest first. What a confidential run knows stays with those that are confidential too.
async fn other_runs(engine: &Engine, run: &Run) -> Result<Vec<Run>, StepError> {
    let repo = &run.start.repo;
    let mut others = Vec::new();
    for summary in engine.store.runs_in(&Address { repo: repo.clone(), thread: run.subject() }).await? {
        let is_of_interest =
            matches!(summary.kind, RunKind::Fix | RunKind::Plan | RunKind::Review | RunKind::Ask | RunKind::Listen);
        if summary.run == run.start.run || !is_of_interest {
            continue;
        }
        // Its issue may have been made confidential since it last asked.
        let is_from_here = summary.thread == run.subject();
        if is_from_here || is_readable_by_members(&engine.repositories.forges, repo, Some(summary.thread)).await? {
            let other = load_known(&engine.store, &summary.run).await?;
            if run.confidential || !other.confidential {
                others.push(other);
            }
        }
    }
    Ok(others)
}

/// An answer on a line is read with its thread.
fn answer_of(run: &Run) -> Option<EarlierAnswer> {
    let Some(Ending::Done { answer: Some(answer) }) = &run.lifecycle.ending else { return None };
    let question = match &run.start.message {
        Some(message) if message.anchor.is_some() => return None,
        Some(message) => &message.text,
        None => &run.start.task.request,
    };
    Some(EarlierAnswer {
        question: UserComment::new(&run.start.requester.login, question.clone()),
        answer: answer.clone(),
    })
}

fn work_of(run: &Run) -> WorkInTheThread {
    let account = match &run.lifecycle.ending {
        Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) => Some(reason.clone()),
        Some(Ending::Done { .. }) | None => run.candidate().map(|candidate| candidate.summary.clone()),
    };
    WorkInTheThread {
        kind: run.start.kind,
        status: run.status(),
        card: run.approvals.open_card().map(|card| card.id.to_string()),
        is_held: run.is_held(),
        pull: run.watched().and(run.pull()),
        account,
    }
}

async fn read_the_pull_request(
    engine: &Engine,
    run: &Run,
    settings: &Settings,
    pull: u64,
    context: &mut ThreadContext,
) -> Result<(), StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let thread = forge.thread(&repo.id, ThreadId::Pull(pull)).await?;
    // A fix that has opened the pull request has its issue as its task.
    if run.start.thread == ThreadId::Pull(pull) {
        context.issues = closed_issues(engine, run, &run.start.task.body).await?;
    }
    context.reviews = reviews_of_committers(forge, run, pull).await?;
    // Once it is over, its branches may be gone.
    if !thread.is_open() {
        return Ok(());
    }

    let ends = PullEnds::fetch(&engine.repositories, repo, head_of(&thread)?).await?;
    context.discussions = newest(round_reading::discussions(forge, run, pull, &ends).await?);
    let mut checks = own_checks(forge, &repo.id, &ends.head.commit).await?;
    checks.retain(|check| check.state == CiState::Failed);
    let without_its_log = |check: &CiCheck| FailedCheck {
        name: name_of_check(check),
        summary: headline(&engine.scrubber.all(&check.summary), CHECK_SUMMARY_CHARS).into(),
        log: Text::default(),
        trouble: None,
    };
    context.failures = newest(checks.iter().map(without_its_log).collect());

    if run.spec().only_reads && context.diff.is_empty() {
        let PullEnds { mirror, head, span, .. } = ends;
        let changes = blocking(move || mirror.changes(&mirror.tree_of(&span.base)?, &mirror.tree_of(&head.commit)?));
        context.diff = match changes.await {
            Err(error @ RepoError::ChangeTooLarge { .. }) => error.to_string().into(),
            files => diff_of(&files?, settings),
        };
    }
    Ok(())
}

/// Anyone can name any issue in a pull request, so one that fewer people can read is left out.
async fn closed_issues(engine: &Engine, run: &Run, description: &str) -> Result<Vec<ClosedIssue>, StepError> {
    let repo = &run.start.repo;
    let mut issues = Vec::new();
    for number in issues_closed_by(description).into_iter().take(MOST_ISSUES) {
        let id = ThreadId::Issue(number);
        if is_readable_by_members(&engine.repositories.forges, repo, Some(id)).await? {
            let issue = engine.forges.of(repo)?.thread(&repo.id, id).await?;
            issues.push(ClosedIssue {
                number,
                author: issue.author.login,
                title: visible(&issue.title),
                body: visible(&issue.body),
            });
        }
    }
    Ok(issues)
}

async fn reviews_of_committers(forge: &dyn Forge, run: &Run, pull: u64) -> Result<Vec<UserComment>, StepError> {
    let repo = &run.start.repo.id;
    let bot = forge.bot(repo).await?;
    let mut reviews = forge.reviews(repo, pull).await?;
    reviews.retain(|review| review.author.id != bot.id && !review.body.trim().is_empty());
    let mut summaries = Vec::new();
    for review in newest(reviews) {
        if !forge.is_bot(&review.author).await? && forge.role(repo, &review.author).await? >= Role::Developer {
            summaries.push(UserComment::new(review.author.login, visible(&review.body)));
        }
    }
    Ok(summaries)
}

fn diff_of(files: &[FileChange], settings: &Settings) -> Text {
    let whole: String = files.iter().map(|file| file.patch.as_str()).collect();
    clip(&whole, diff_room(settings)).as_ref().into()
}

fn newest<T>(mut all: Vec<T>) -> Vec<T> {
    all.split_off(all.len().saturating_sub(MOST_OF_EACH))
}
