//! Begins a run's log, and folds the logs of runs and repositories into what they say.

use forgecrew_crew::commands::thread_runs::ThreadRuns;
use forgecrew_crew::event::LifecycleEvent;
use forgecrew_crew::run::notices;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::breaker::Breaker;
use forgecrew_domain::event::{RepoEvent, SavedRule, saved_rules};
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::learning::{Hypothesis, Lesson, lessons};
use forgecrew_domain::run::{RunKind, RunStart};
use forgecrew_domain::write::Write;
use forgecrew_plumbing::random;
use forgecrew_store::{Address, LogId, Store, StoreError, Tx};
use jiff::Timestamp;
use serde_json::Value;

/// Only the hypotheses of this many of the newest `reflect` runs count as open.
const RECENT_REFLECTIONS: i64 = 10;

/// A run that is yet to be stored, with its first events and what they write on the forge.
pub(crate) struct NewRun {
    pub run: Run,
    pub events: Vec<Event>,
    pub writes: Vec<Write>,
}

impl NewRun {
    pub(crate) fn new(start: RunStart, further_events: Vec<Event>) -> Self {
        let started = Event::from(LifecycleEvent::RunStarted(Box::new(start.clone())));
        let mut run = Run::new(start);
        for event in &further_events {
            run.apply(event.clone());
        }
        let writes = notices::after(&run, &started, false);
        Self { run, events: [started].into_iter().chain(further_events).collect(), writes }
    }

    pub(crate) async fn store(self, tx: &mut Tx<'_>) -> Result<Run, StoreError> {
        let start = &self.run.start;
        tx.create_run(&self.run.summary(), &notices::outline(&self.run), &self.events).await?;
        tx.write(&Address { repo: start.repo.clone(), thread: start.thread }, &self.writes).await?;
        Ok(self.run)
    }
}

pub(crate) fn new_run_id() -> RunId {
    RunId::new(random::id(8))
}

/// `None` if there is no such run.
pub(crate) async fn load(store: &Store, run: &RunId) -> Result<Option<Run>, StoreError> {
    Ok(Run::fold(store.events(&LogId::run(run)).await?))
}

pub(crate) async fn load_known(store: &Store, run: &RunId) -> Result<Run, StoreError> {
    load(store, run).await?.ok_or_else(|| StoreError::Damaged(format!("run {run} has no log")))
}

pub(crate) async fn runs_in(store: &Store, address: &Address) -> Result<ThreadRuns, StoreError> {
    Ok(ThreadRuns::new(address.thread, store.runs_in(address).await?))
}

pub(crate) async fn start_time_of(store: &Store, run: &RunId) -> Result<Timestamp, StoreError> {
    let first = store.entries::<Value>(&LogId::run(run), 1).await?.pop();
    first.map(|entry| entry.at).ok_or_else(|| StoreError::Damaged(format!("run {run} has no log")))
}

/// The rules that `approve always` has saved for a repository.
pub(crate) async fn rules_of(store: &Store, repo: &RepoKey) -> Result<Vec<SavedRule>, StoreError> {
    Ok(saved_rules(store.events(&LogId::repo(repo)).await?))
}

pub(crate) async fn breaker_of(store: &Store, repo: &RepoKey) -> Result<Breaker, StoreError> {
    Ok(Breaker::fold(&store.events::<RepoEvent>(&LogId::repo(repo)).await?))
}

pub(crate) async fn lessons_of(store: &Store, repo: &RepoKey) -> Result<Vec<Lesson>, StoreError> {
    Ok(lessons(store.events(&LogId::repo(repo)).await?))
}

/// The recent hypotheses that nobody has accepted or dismissed.
pub(crate) async fn open_hypotheses(store: &Store, repo: &RepoKey) -> Result<Vec<Hypothesis>, StoreError> {
    let mut open = Vec::new();
    for summary in store.latest_runs(&repo.forge, Some(&repo.id), [RunKind::Reflect; 2], RECENT_REFLECTIONS).await? {
        open.extend_from_slice(load_known(store, &summary.run).await?.hypotheses().unwrap_or_default());
    }
    for event in store.events(&LogId::repo(repo)).await? {
        if let RepoEvent::LessonAccepted(Lesson { id, .. }) | RepoEvent::HypothesisDismissed { id, .. } = event {
            open.retain(|hypothesis| hypothesis.id != id);
        }
    }
    Ok(open)
}

/// The hypothesis of this id, and the event that accepts or dismisses it.
pub(crate) async fn judge_hypothesis(
    store: &Store,
    repo: &RepoKey,
    id: &str,
    accepts: bool,
    by: &str,
) -> Result<Option<(Hypothesis, RepoEvent)>, StoreError> {
    let run = RunId::new(id.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default());
    let Some(run) = load(store, &run).await?.filter(|run| run.start.repo == *repo) else { return Ok(None) };
    let Some(hypothesis) = run.hypotheses().unwrap_or_default().iter().find(|hypothesis| hypothesis.id == id) else {
        return Ok(None);
    };
    let event = if accepts {
        RepoEvent::LessonAccepted(Lesson {
            id: id.into(),
            agent: hypothesis.agent,
            advice: hypothesis.advice.clone(),
            by: by.into(),
        })
    } else {
        RepoEvent::HypothesisDismissed { id: id.into(), by: by.into() }
    };
    Ok(Some((hypothesis.clone(), event)))
}
