//! How the crew is doing, from the logs alone. A figure that they cannot give is `None`.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use super::hindsight::replay;
use forgecrew_crew::{Run, checks};
use forgecrew_domain::action::Action;
use forgecrew_domain::chat::Cause;
use forgecrew_domain::event::{AnswerRefusal, Event, InstallationEvent};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::gate::GateOutcome;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Choice, Ending, RunKind, RunStatus, RunSummary};
use forgecrew_store::{Entry, LogId, Result, Store};

#[derive(Default, Serialize)]
pub struct Measures {
    pub funnel: Funnel,
    /// From a fix's start to its merge.
    pub lead_time_seconds: Option<Spread>,
    pub merges_per_week: Option<f64>,
    pub first_pass: BTreeMap<String, Passes>,
    pub merged: Vec<Merged>,
    /// By origin.
    pub failures: BTreeMap<&'static str, u64>,
    pub operations: Operations,
    pub security: Security,
}

/// Of the fixes that started in the period.
#[derive(Default, Serialize)]
pub struct Funnel {
    pub started: u64,
    /// Those in a repository on disk, whose merges no log sees.
    pub local: u64,
    pub committed: u64,
    pub passed_gates: u64,
    pub published: u64,
    pub merged: u64,
}

#[derive(Serialize)]
pub struct Spread {
    pub median: i64,
    pub p90: i64,
}

/// Of each fix's first verdict from one gate.
#[derive(Default, Serialize)]
pub struct Passes {
    pub passed: u64,
    pub judged: u64,
}

#[derive(Serialize)]
pub struct Merged {
    pub run: RunId,
    pub repository: String,
    pub pull: u64,
    pub at: Timestamp,
    pub lead_time_seconds: i64,
    pub approvals: usize,
    pub cost_micros: Micros,
}

/// As things stand now, whatever the period.
#[derive(Default, Serialize)]
pub struct Operations {
    pub running: u64,
    pub waiting: u64,
    pub blocked: u64,
    pub last_backup: Option<Timestamp>,
}

#[derive(Default, Serialize)]
pub struct Security {
    pub commands_refused_by_policy: u64,
    pub commands_refused_by_people: u64,
    pub answers_from_too_low_a_role: u64,
    pub bad_signatures: u64,
    pub forge_rate_limits: u64,
    pub model_rate_limits: u64,
}

/// For the days from one to another, in UTC.
pub async fn measure(store: &Store, runs: &[RunSummary], days: &[String; 2], day_count: i64) -> Result<Measures> {
    let is_within = |at: Timestamp| (&days[0]..=&days[1]).contains(&&at.strftime("%F").to_string());
    let failures = ["infra", "model", "code", "policy"].map(|origin| (origin, 0)).into();
    let mut all = Measures { failures, ..Measures::default() };
    all.operations.last_backup = store.last_backup().await?;
    for summary in runs {
        all.operations.running += u64::from(summary.status == RunStatus::Running);
        all.operations.waiting += u64::from(summary.status == RunStatus::Waiting);
        all.operations.blocked += u64::from(summary.status == RunStatus::Blocked);
        if store.last_event_at(&LogId::run(&summary.run)).await?.strftime("%F").to_string() >= days[0] {
            all.add(store, &summary.run, &is_within).await?;
        }
    }
    for Entry { at, event, .. } in store.entries(&LogId::installation(), i64::MAX).await? {
        if let (InstallationEvent::Tallied { bad_signatures, rate_limits }, true) = (event, is_within(at)) {
            all.security.bad_signatures += bad_signatures;
            all.security.forge_rate_limits += rate_limits;
        }
    }
    all.merged.sort_by_key(|it| it.at);
    let mut times: Vec<_> = all.merged.iter().map(|it| it.lead_time_seconds).collect();
    times.sort();
    let rank = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
    all.lead_time_seconds = (!times.is_empty()).then(|| Spread { median: rank(50), p90: rank(90) });
    let sees_merges = runs.iter().any(|run| !run.repo.is_local());
    all.merges_per_week = sees_merges.then(|| (times.len() as f64 * 700.0 / day_count as f64).round() / 100.0);
    Ok(all)
}

impl Measures {
    async fn add(&mut self, store: &Store, id: &RunId, is_within: &impl Fn(Timestamp) -> bool) -> Result<()> {
        let (mut verdicts, mut gates) = (Vec::new(), HashSet::new());
        let (mut committed, mut passed, mut merged, mut ended) = (false, false, None, None);
        let see = |run: &Run, Entry { event, at, .. }: &Entry<Event>| {
            passed |= checks::have_passed(run);
            match event {
                Event::Committed { .. } => committed = true,
                Event::GateFinished(it)
                    if matches!(it.outcome, GateOutcome::Passed | GateOutcome::Warned | GateOutcome::Failed) =>
                {
                    verdicts.extend(
                        gates.insert(it.gate.clone()).then(|| (it.gate.clone(), it.outcome != GateOutcome::Failed)),
                    );
                }
                Event::ThreadChanged(it) if it.state == Openness::Merged => merged = merged.or(Some(*at)),
                Event::RunEnded(_) => ended = Some(*at),
                _ if is_within(*at) => self.security.count(run, event),
                _ => {}
            }
        };
        let Some((run, started)) = replay(store, id, see).await? else { return Ok(()) };
        if let Some(Ending::Blocked { origin, .. } | Ending::Failed { origin, .. }) =
            run.ending.as_ref().filter(|_| ended.is_some_and(is_within))
        {
            let origin = match origin {
                Origin::Infra => "infra",
                Origin::Model => "model",
                Origin::Code => "code",
                Origin::Policy => "policy",
            };
            *self.failures.entry(origin).or_default() += 1;
        }
        // A person's pull request is theirs, whatever the crew has pushed to it.
        if run.start.kind != RunKind::Fix || run.follow.is_theirs {
            return Ok(());
        }
        let merge = run.published.as_ref().zip(merged);
        if is_within(started) {
            let it = &mut self.funnel;
            let steps = [true, run.start.repo.is_local(), committed, passed, run.published.is_some(), merge.is_some()];
            let counts = [
                &mut it.started,
                &mut it.local,
                &mut it.committed,
                &mut it.passed_gates,
                &mut it.published,
                &mut it.merged,
            ];
            counts.into_iter().zip(steps).for_each(|(count, is_reached)| *count += u64::from(is_reached));
            for (gate, has_passed) in verdicts {
                let it = self.first_pass.entry(gate).or_default();
                (it.passed, it.judged) = (it.passed + u64::from(has_passed), it.judged + 1);
            }
        }
        self.merged.extend(merge.filter(|(_, at)| is_within(*at)).map(|(published, at)| {
            Merged {
                run: id.clone(),
                repository: run
                    .prepared
                    .as_ref()
                    .map(|it| it.name.clone())
                    .filter(|it| !it.is_empty())
                    .unwrap_or(run.start.repo.to_string()),
                pull: published.pull,
                at,
                lead_time_seconds: at.as_second() - started.as_second(),
                approvals: run.approvals.len(),
                cost_micros: run.spent,
            }
        }));
        Ok(())
    }
}

impl Security {
    fn count(&mut self, run: &Run, event: &Event) {
        let is_for_a_command = || run.card.as_ref().is_some_and(|card| matches!(card.action, Action::Command { .. }));
        *match event {
            Event::ActionDenied { action: Action::Command { .. }, .. } => &mut self.commands_refused_by_policy,
            Event::ActionAnswered { answer, .. }
                if matches!(answer.choice, Choice::Deny { .. }) && is_for_a_command() =>
            {
                &mut self.commands_refused_by_people
            }
            Event::AnswerRefused { why: AnswerRefusal::RoleTooLow, .. } => &mut self.answers_from_too_low_a_role,
            Event::ModelFailed { error, .. } if error.cause == Cause::RateLimited => &mut self.model_rate_limits,
            Event::Routed { cause: Some(Cause::RateLimited), .. } => &mut self.model_rate_limits,
            _ => return,
        } += 1;
    }
}
