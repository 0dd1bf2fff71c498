//! What the logs of earlier runs give the psychologist, anamnesis and a person's profile.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use jiff::Timestamp;
use serde_json::json;

use forgecrew_crew::Run;
use forgecrew_crew::learning::signals;
use forgecrew_crew::templates::render;
use forgecrew_domain::action::Action;
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{RepoKey, RunId, ThreadId};
use forgecrew_domain::learning::{Observation, RepoHistory, RunDigest, Signal, skill_of};
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::run::{Ending, RunKind, RunStatus};
use forgecrew_domain::text::{Text, clip, single_spaced};
use forgecrew_store::{Entry, LogId, Result, Store, StoreError};

/// How far back anamnesis looks, and a profile.
const RECENT_RUNS: i64 = 50;
const PROFILED_RUNS: i64 = 500;
const LINE_BYTES: usize = 600;

/// Shows `see` each event after the first, with the run as it stood before it. A damaged log is passed over.
pub async fn replay(
    store: &Store,
    run: &RunId,
    mut see: impl FnMut(&Run, &Entry<Event>),
) -> Result<Option<(Run, Timestamp)>> {
    let mut log = match store.entries::<Event>(&LogId::run(run), i64::MAX).await {
        Err(error @ StoreError::Damaged(_)) => {
            tracing::warn!(%run, "it is left out: {error}");
            return Ok(None);
        }
        log => log?.into_iter(),
    };
    let Some((mut run, at)) = log.next().and_then(|first| Some((Run::fold([first.event])?, first.at))) else {
        return Ok(None);
    };
    for entry in log {
        see(&run, &entry);
        run.apply(entry.event);
    }
    Ok(Some((run, at)))
}

/// No text can then pass for the next item of a list.
fn one_line(text: &str) -> Text {
    single_spaced(&clip(text, LINE_BYTES)).into()
}

/// The events fit in `room` bytes, or in twice that for a deep look.
pub async fn case(store: &Store, id: &RunId, deep_from: Micros, room: usize) -> Result<Option<RunDigest>> {
    let (mut lines, mut agents) = (Vec::new(), Vec::<Agent>::new());
    let replayed = replay(store, id, |run, Entry { seq, event, .. }| {
        if let Event::AgentStarted { agent, .. } = event {
            agents.extend((!agents.contains(agent)).then_some(*agent));
        }
        let sign = signals::of(run, event).filter(|(sign, _)| *sign != Signal::Approval);
        // The lower its rank, the longer an event keeps its place.
        let rank = match event {
            _ if sign.is_some() => 0,
            // It only passes the one before on.
            Event::ToolFinished { .. }
                if lines.last().is_some_and(|(rank, last, _)| (*rank, last + 1) == (0, *seq)) =>
            {
                return;
            }
            Event::GateFinished(it) if it.blocks => 1,
            Event::ToolFinished { is_error: true, .. }
            | Event::Committed { .. }
            | Event::QuestionAsked { .. }
            | Event::CommentReceived(_)
            | Event::ActionDenied { .. }
            | Event::Reviewed(_)
            | Event::RunEnded(_) => 1,
            Event::ModelReplied { .. } | Event::ToolFinished { .. } | Event::Compacted { .. } => 2,
            _ => return,
        };
        lines.push((rank, *seq, one_line(&render("prompts/learning#event", json!({ "event": event, "sign": sign })))));
    });
    let Some((run, _)) = replayed.await? else { return Ok(None) };
    let (cost, task) = (run.spent, &run.start.task);
    let is_deep = cost >= deep_from;
    let mut events = Vec::new();
    if lines.iter().any(|(rank, ..)| *rank == 0) && !agents.is_empty() {
        let title = if task.body.starts_with(task.title.trim_end_matches('…')) { "" } else { &task.title };
        lines.push((0, 1, one_line(&format!("the task: {title}\n{}\n{}", task.request, task.body))));
        lines.sort_by_key(|(rank, seq, _)| (*rank, *seq != 1, -seq));
        let shown = lines.into_iter().filter(|(rank, ..)| is_deep || *rank < 2).map(|(_, seq, line)| (seq, line));
        events = fitting(shown, |(_, line)| line.len(), if is_deep { 2 * room } else { room });
        events.sort_by_key(|(seq, _)| *seq);
    }
    Ok(Some(RunDigest { run: id.clone(), cost, is_deep, agents, events }))
}

fn fitting<T>(all: impl Iterator<Item = T>, bytes: impl Fn(&T) -> usize, mut room: usize) -> Vec<T> {
    all.take_while(|it| room.checked_sub(bytes(it) + 30).map(|left| room = left).is_some()).collect()
}

/// With the ids of the clues that anamnesis has seen before. Those on which a proposal rested are used up, and left out.
pub async fn repo_history(
    store: &Store,
    repo: &RepoKey,
    own: &RunId,
    room: usize,
) -> Result<(RepoHistory, HashSet<String>)> {
    let (mut earlier, mut seen, mut is_older) = (Vec::new(), HashSet::new(), false);
    for summary in store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Learn; 2], i64::MAX).await? {
        is_older |= summary.run == *own;
        let Some((run, _)) = replay(store, &summary.run, |_, _| ()).await?.filter(|_| summary.run != *own) else {
            continue;
        };
        match (run.status(), &run.proposal) {
            // It is about to see the same clues.
            (RunStatus::Running, None) if is_older => return Ok(Default::default()),
            _ if run.replies == 0 || matches!(run.ending, Some(Ending::Failed { origin: Origin::Infra, .. })) => {}
            (_, proposal) => {
                earlier.extend(proposal.clone());
                seen.extend(
                    run.prepared
                        .into_iter()
                        .flat_map(|it| it.memory.repo_history)
                        .flat_map(|it| it.observations)
                        .map(|it| it.id),
                );
            }
        }
    }
    let used: HashSet<_> =
        earlier.iter_mut().flat_map(|it| std::mem::take(&mut it.observations)).map(|it| it.id).collect();
    let mut all = Vec::new();
    for summary in store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Fix, RunKind::Plan], RECENT_RUNS).await? {
        let mut observations = Vec::new();
        let replayed = replay(store, &summary.run, |run, entry| observations.extend(observation(run, entry))).await?;
        if replayed.is_some_and(|(run, _)| !run.confidential) {
            all.extend(observations.into_iter().rev().filter(|it| !used.contains(&it.id)));
        }
    }
    let mut observations = fitting(all.into_iter(), |it| it.text.len() + it.about.len(), room);
    observations.reverse();
    Ok((RepoHistory { observations, earlier }, seen))
}

fn observation(run: &Run, entry: &Entry<Event>) -> Option<Observation> {
    let ((sign, text), start) = (signals::of(run, &entry.event)?, &run.start);
    let number = match run.reply_thread() {
        _ if start.repo.is_local() => None,
        ThreadId::Issue(number) => Some(format!("#{number}")),
        ThreadId::Pull(number) => Some(format!("{}{number}", start.markup.pull_sign())),
    };
    let is_a_plans =
        run.card.as_ref().is_some_and(|card| matches!(card.action, Action::Plan(PlanAction::Execute { .. })));
    let parallelism =
        run.plan.artifacts.execution().filter(|_| is_a_plans && sign == Signal::Approval).map(|it| it.parallelism);
    let change = run.candidate.as_ref().map(|it| {
        let files: Vec<_> = it.files.iter().take(5).map(|file| file.path.as_str()).collect();
        format!("{} ({})", it.title, files.join(", "))
    });
    Some(Observation {
        about: one_line(&change.unwrap_or_default()),
        id: format!("{}:{}", start.run, entry.seq),
        run: start.run.clone(),
        number,
        sign,
        text: one_line(&text),
        parallelism,
    })
}

/// In how many fixes a person has decided on a change of each skill since then, the most first.
pub async fn skills(store: &Store, forge: &str, login: &str, since: Timestamp) -> Result<Vec<(&'static str, usize)>> {
    let mut counts = BTreeMap::new();
    for summary in store.latest_runs(forge, None, [RunKind::Fix; 2], PROFILED_RUNS).await? {
        let mut skills = BTreeSet::new();
        let see = |run: &Run, Entry { event, at, .. }: &Entry<Event>| {
            let by = match event {
                Event::ActionAnswered { answer, .. } => Some(answer.by.login.as_str()),
                Event::FollowUpRequested(wish) => wish.asker(),
                _ => None,
            };
            let change = run.candidate.iter().filter(|_| by == Some(login) && *at >= since);
            skills.extend(change.flat_map(|it| &it.files).filter_map(|file| skill_of(&file.path)));
        };
        replay(store, &summary.run, see).await?;
        skills.into_iter().for_each(|skill| *counts.entry(skill).or_default() += 1);
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    Ok(counts)
}
