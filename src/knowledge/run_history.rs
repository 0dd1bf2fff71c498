//! What the logs of earlier runs give the psychologist, anamnesis and a person's profile.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;

use super::messages::EventLine;
use forgecrew_crew::event::{AgentEvent, ApprovalEvent, ChangeEvent, FixEvent, LifecycleEvent, ThreadEvent};
use forgecrew_crew::flows::learn::signals;
use forgecrew_crew::{Event, Render, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{RepoKey, RunId, ThreadId};
use forgecrew_domain::learning::{Observation, RepoHistory, RunDigest, Signal, skill_of};
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, RunKind, RunStatus};
use forgecrew_domain::text::{Text, clip, single_spaced};
use forgecrew_store::{Entry, LogId, Result, Store, StoreError};

/// Anamnesis reads this many runs.
const RECENT_RUNS: i64 = 50;
/// A person's profile is made from this many runs.
const PROFILED_RUNS: i64 = 500;
const LINE_BYTES: usize = 600;
/// A prompt spends about this much on the id and the punctuation of each item.
const ITEM_OVERHEAD_BYTES: usize = 30;
/// The task is in a log's first event.
const TASK_SEQ: i64 = 1;

/// Calls `visit` for each event after the first, with the run as it stood before that event.
/// Gives the run and the time of its start, or `None` if its log is damaged.
pub(super) async fn replay(
    store: &Store,
    run: &RunId,
    mut visit: impl FnMut(&Run, &Entry<Event>),
) -> Result<Option<(Run, Timestamp)>> {
    let mut log = match store.entries::<Event>(&LogId::run(run), i64::MAX).await {
        Err(error @ StoreError::Damaged(_)) => {
            tracing::warn!(%run, "it is left out: {error}");
            return Ok(None);
        }
        log => log?.into_iter(),
    };
    let Some(first) = log.next() else { return Ok(None) };
    let Some(mut run) = Run::fold([first.event]) else { return Ok(None) };
    for entry in log {
        visit(&run, &entry);
        run.apply(entry.event);
    }
    Ok(Some((run, first.at)))
}

/// Without line breaks, no text can pass for the next item of a list.
fn one_line(text: &str) -> Text {
    single_spaced(&clip(text, LINE_BYTES)).into()
}

/// When room is short, the later kinds are dropped first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Importance {
    Setback,
    Milestone,
    Detail,
}

struct DigestLine {
    importance: Importance,
    seq: i64,
    text: Text,
}

/// `None` for an event that a digest leaves out. Setbacks are told by their signal, and not here.
fn importance_of(event: &Event) -> Option<Importance> {
    match event {
        Event::Change(ChangeEvent::GateFinished(evidence)) if evidence.blocks => Some(Importance::Milestone),
        Event::Agent(AgentEvent::ToolFinished { is_error: true, .. })
        | Event::Change(ChangeEvent::Committed { .. } | ChangeEvent::Reviewed(_))
        | Event::Thread(ThreadEvent::QuestionAsked { .. } | ThreadEvent::CommentReceived(_))
        | Event::Approval(ApprovalEvent::ActionDenied { .. })
        | Event::Lifecycle(LifecycleEvent::RunEnded(_)) => Some(Importance::Milestone),
        Event::Agent(
            AgentEvent::ModelReplied { .. } | AgentEvent::ToolFinished { .. } | AgentEvent::Compacted { .. },
        ) => Some(Importance::Detail),
        _ => None,
    }
}

fn digest_line(run: &Run, entry: &Entry<Event>, previous: Option<&DigestLine>) -> Option<DigestLine> {
    let Entry { seq, event, .. } = entry;
    let signal = signals::of(run, event).filter(|(signal, _)| *signal != Signal::Approval);
    let follows_a_setback = previous.is_some_and(|line| line.importance == Importance::Setback && line.seq + 1 == *seq);
    let importance = if signal.is_some() {
        Importance::Setback
    } else if follows_a_setback && matches!(event, Event::Agent(AgentEvent::ToolFinished { .. })) {
        // This result only tells the agent of the setback.
        return None;
    } else {
        importance_of(event)?
    };
    Some(DigestLine { importance, seq: *seq, text: one_line(&EventLine { event, signal }.render()) })
}

/// The events fit in `room` bytes, or in twice that for a run that cost `deep_from` or more.
/// A run without a setback gives no events.
pub(crate) async fn run_digest(store: &Store, id: &RunId, deep_from: Micros, room: usize) -> Result<Option<RunDigest>> {
    let mut lines = Vec::new();
    let mut agents = Vec::<Agent>::new();
    let replayed = replay(store, id, |run, entry| {
        if let Event::Agent(AgentEvent::AgentStarted { agent, .. }) = &entry.event
            && !agents.contains(agent)
        {
            agents.push(*agent);
        }
        lines.extend(digest_line(run, entry, lines.last()));
    });
    let Some((run, _)) = replayed.await? else { return Ok(None) };
    let cost = run.spend.spent;
    let is_deep = cost >= deep_from;
    let mut events = Vec::new();
    if lines.iter().any(|line| line.importance == Importance::Setback) && !agents.is_empty() {
        lines.push(task_line(&run));
        lines.retain(|line| is_deep || line.importance != Importance::Detail);
        lines.sort_by_key(|line| (line.importance, line.seq != TASK_SEQ, Reverse(line.seq)));
        keep_what_fits(&mut lines, |line| line.text.len(), if is_deep { 2 * room } else { room });
        lines.sort_by_key(|line| line.seq);
        events = lines.into_iter().map(|line| (line.seq, line.text)).collect();
    }
    Ok(Some(RunDigest { run: id.clone(), cost, is_deep, agents, events }))
}

fn task_line(run: &Run) -> DigestLine {
    let task = &run.start.task;
    let title = if task.body.starts_with(task.title.trim_end_matches('…')) { "" } else { &task.title };
    let text = one_line(&format!("the task: {title}\n{}\n{}", task.request, task.body));
    DigestLine { importance: Importance::Setback, seq: TASK_SEQ, text }
}

/// Drops the first item that does not fit in `room` bytes, and all after it.
fn keep_what_fits<T>(items: &mut Vec<T>, bytes_of: impl Fn(&T) -> usize, room: usize) {
    let mut used = 0;
    let first_too_many = items.iter().position(|item| {
        used += bytes_of(item) + ITEM_OVERHEAD_BYTES;
        used > room
    });
    items.truncate(first_too_many.unwrap_or(items.len()));
}

/// Also gives the ids of the observations that anamnesis has seen before.
/// An observation on which a proposal rested is used up, and left out.
pub(crate) async fn repo_history(
    store: &Store,
    repo: &RepoKey,
    own: &RunId,
    room: usize,
) -> Result<(RepoHistory, HashSet<String>)> {
    let mut earlier = Vec::new();
    let mut seen = HashSet::new();
    let mut is_older = false;
    for summary in store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Learn; 2], i64::MAX).await? {
        if summary.run == *own {
            is_older = true;
            continue;
        }
        let Some((run, _)) = replay(store, &summary.run, |_, _| ()).await? else { continue };
        if is_older && run.status() == RunStatus::Running && run.proposal().is_none() {
            // That run is about to see the same observations.
            return Ok(Default::default());
        }
        let was_cut_short = matches!(run.lifecycle.ending, Some(Ending::Failed { origin: Origin::Infra, .. }));
        if run.spend.replies == 0 || was_cut_short {
            continue;
        }
        earlier.extend(run.proposal().cloned());
        if let Some(history) = run.prepared.and_then(|prepared| prepared.memory.repo_history) {
            seen.extend(history.observations.into_iter().map(|observation| observation.id));
        }
    }
    let used = earlier.iter_mut().flat_map(|proposal| std::mem::take(&mut proposal.observations));
    let used: HashSet<_> = used.map(|observation| observation.id).collect();

    let mut observations = recent_observations(store, repo).await?;
    observations.retain(|observation| !used.contains(&observation.id));
    keep_what_fits(&mut observations, |observation| observation.text.len() + observation.about.len(), room);
    observations.reverse();
    Ok((RepoHistory { observations, earlier }, seen))
}

/// The newest come first. Confidential runs give none.
async fn recent_observations(store: &Store, repo: &RepoKey) -> Result<Vec<Observation>> {
    let mut all = Vec::new();
    for summary in store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Fix, RunKind::Plan], RECENT_RUNS).await? {
        let mut observations = Vec::new();
        let replayed = replay(store, &summary.run, |run, entry| observations.extend(observation(run, entry))).await?;
        if replayed.is_some_and(|(run, _)| !run.confidential) {
            all.extend(observations.into_iter().rev());
        }
    }
    Ok(all)
}

fn observation(run: &Run, entry: &Entry<Event>) -> Option<Observation> {
    let (signal, text) = signals::of(run, &entry.event)?;
    let change = run.candidate().map(|candidate| {
        let files: Vec<_> = candidate.files.iter().take(5).map(|file| file.path.as_str()).collect();
        format!("{} ({})", candidate.title, files.join(", "))
    });
    let card = run.approvals.card.as_ref();
    let approves_a_plan = signal == Signal::Approval
        && card.is_some_and(|card| matches!(card.action, Action::Plan(PlanAction::Execute { .. })));
    let approved_execution =
        if approves_a_plan { run.plan().and_then(|plan| plan.artifacts.execution()) } else { None };
    Some(Observation {
        about: one_line(&change.unwrap_or_default()),
        id: format!("{}:{}", run.start.run, entry.seq),
        run: run.start.run.clone(),
        number: thread_reference(run),
        signal,
        text: one_line(&text),
        parallelism: approved_execution.map(|execution| execution.parallelism),
    })
}

/// The run's thread as its forge links it, such as `#12` or `!3`.
fn thread_reference(run: &Run) -> Option<String> {
    if run.start.repo.is_local() {
        return None;
    }
    Some(match run.reply_thread() {
        ThreadId::Issue(number) => format!("#{number}"),
        ThreadId::Pull(number) => format!("{}{number}", run.start.markup.pull_sign()),
    })
}

/// Counts, for each skill, the fixes in which a person has decided on a change that needs it.
/// The highest count is first.
pub(crate) async fn skills(
    store: &Store,
    forge: &str,
    login: &str,
    since: Timestamp,
) -> Result<Vec<(&'static str, usize)>> {
    let mut counts = BTreeMap::new();
    for summary in store.latest_runs(forge, None, [RunKind::Fix; 2], PROFILED_RUNS).await? {
        let mut skills = BTreeSet::new();
        let visit = |run: &Run, Entry { event, at, .. }: &Entry<Event>| {
            let decider = match event {
                Event::Approval(ApprovalEvent::ActionAnswered { answer, .. }) => Some(answer.by.login.as_str()),
                Event::Fix(FixEvent::FollowUpRequested(reason)) => reason.asker(),
                _ => None,
            };
            if decider == Some(login)
                && *at >= since
                && let Some(candidate) = run.candidate()
            {
                skills.extend(candidate.files.iter().filter_map(|file| skill_of(&file.path)));
            }
        };
        replay(store, &summary.run, visit).await?;
        for skill in skills {
            *counts.entry(skill).or_default() += 1;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| Reverse(*count));
    Ok(counts)
}
