//! How the crew is doing, from the logs alone. A figure that they cannot give is `None`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::run_history::replay;
use forgecrew_crew::event::{AgentEvent, ApprovalEvent, ChangeEvent, LifecycleEvent, ThreadEvent};
use forgecrew_crew::flows::plan::summary::{PlanSummary, Share};
use forgecrew_crew::gating::checks;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::chat::Cause;
use forgecrew_domain::event::{AnswerRefusal, InstallationEvent};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::gate::GateOutcome;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Choice, Ending, RunKind, RunStatus, RunSummary};
use forgecrew_store::{Entry, LogId, Result, Store};

#[derive(Default, Serialize)]
pub(crate) struct Measures {
    pub funnel: Funnel,
    /// The time from a fix's start to its merge.
    pub lead_time_seconds: Option<Spread>,
    pub merges_per_week: Option<f64>,
    pub first_pass: BTreeMap<String, Passes>,
    pub merged: Vec<Merged>,
    /// Those that had any event in the period, as they stand now.
    pub plans: Vec<PlanFigures>,
    /// The runs that were blocked or failed, counted by origin.
    pub failures: BTreeMap<&'static str, u64>,
    pub operations: Operations,
    pub security: Security,
}

/// How far the fixes got that started in the period.
#[derive(Default, Serialize)]
pub(crate) struct Funnel {
    pub started: u64,
    /// Fixes in a repository on disk, whose merges no log sees.
    pub local: u64,
    pub committed: u64,
    pub passed_gates: u64,
    pub published: u64,
    pub merged: u64,
}

#[derive(Serialize)]
pub(crate) struct Spread {
    pub median: i64,
    pub p90: i64,
}

/// Counts one gate's first verdict on each fix.
#[derive(Default, Serialize)]
pub(crate) struct Passes {
    pub passed: u64,
    pub judged: u64,
}

#[derive(Serialize)]
pub(crate) struct Merged {
    pub run: RunId,
    pub repository: String,
    pub pull: u64,
    pub at: Timestamp,
    pub lead_time_seconds: i64,
    pub approvals: usize,
    pub cost_micros: Micros,
}

#[derive(Serialize)]
pub(crate) struct PlanFigures {
    run: RunId,
    name: String,
    status: RunStatus,
    tasks_built: Share,
    rules_tested: Share,
    cost_micros: Micros,
}

/// These figures are the current ones, whatever the period.
#[derive(Default, Serialize)]
pub(crate) struct Operations {
    pub running: u64,
    pub waiting: u64,
    pub blocked: u64,
    pub last_backup: Option<Timestamp>,
}

#[derive(Default, Serialize)]
pub(crate) struct Security {
    pub commands_refused_by_policy: u64,
    pub commands_refused_by_people: u64,
    pub answers_from_too_low_a_role: u64,
    pub bad_signatures: u64,
    pub forge_rate_limits: u64,
    pub model_rate_limits: u64,
}

/// `days` are the first and the last day of the period, in UTC.
pub(crate) async fn measure(
    store: &Store,
    runs: &[RunSummary],
    days: &[String; 2],
    day_count: i64,
) -> Result<Measures> {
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
        if let InstallationEvent::Tallied { bad_signatures, rate_limits } = event
            && is_within(at)
        {
            all.security.bad_signatures += bad_signatures;
            all.security.forge_rate_limits += rate_limits;
        }
    }
    all.merged.sort_by_key(|it| it.at);
    let mut times: Vec<_> = all.merged.iter().map(|it| it.lead_time_seconds).collect();
    times.sort();
    if !times.is_empty() {
        let percentile = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1];
        all.lead_time_seconds = Some(Spread { median: percentile(50), p90: percentile(90) });
    }
    if runs.iter().any(|run| !run.repo.is_local()) {
        all.merges_per_week = Some((times.len() as f64 * 700.0 / day_count as f64).round() / 100.0);
    }
    Ok(all)
}

/// What one run's log says of how far it got.
#[derive(Default)]
struct Milestones {
    has_an_event_in_the_period: bool,
    has_committed: bool,
    has_passed_gates: bool,
    /// Whether each gate passed the first time that it judged.
    first_verdicts: BTreeMap<String, bool>,
    merged_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
}

impl Milestones {
    fn observe(&mut self, run: &Run, Entry { event, at, .. }: &Entry<Event>) {
        self.has_passed_gates |= checks::have_passed(run);
        match event {
            Event::Change(ChangeEvent::Committed { .. }) => self.has_committed = true,
            Event::Change(ChangeEvent::GateFinished(evidence))
                if matches!(evidence.outcome, GateOutcome::Passed | GateOutcome::Warned | GateOutcome::Failed) =>
            {
                self.first_verdicts.entry(evidence.gate.clone()).or_insert(evidence.outcome != GateOutcome::Failed);
            }
            Event::Thread(ThreadEvent::ThreadChanged(thread)) if thread.state == Openness::Merged => {
                self.merged_at.get_or_insert(*at);
            }
            Event::Lifecycle(LifecycleEvent::RunEnded(_)) => self.ended_at = Some(*at),
            _ => {}
        }
    }
}

impl Measures {
    async fn add(&mut self, store: &Store, id: &RunId, is_within: &impl Fn(Timestamp) -> bool) -> Result<()> {
        let mut milestones = Milestones::default();
        let visit = |run: &Run, entry: &Entry<Event>| {
            milestones.observe(run, entry);
            if is_within(entry.at) {
                milestones.has_an_event_in_the_period = true;
                self.security.count(run, &entry.event);
            }
        };
        let Some((run, started_at)) = replay(store, id, visit).await? else { return Ok(()) };
        if let Some(Ending::Blocked { origin, .. } | Ending::Failed { origin, .. }) = &run.lifecycle.ending
            && milestones.ended_at.is_some_and(is_within)
        {
            let origin = match origin {
                Origin::Infra => "infra",
                Origin::Model => "model",
                Origin::Code => "code",
                Origin::Policy => "policy",
            };
            *self.failures.entry(origin).or_default() += 1;
        }
        if let Some(plan) = run.plan()
            && run.start.kind == RunKind::Plan
            && milestones.has_an_event_in_the_period
        {
            let PlanSummary { name, tasks, rules_tested, cost_micros, .. } = PlanSummary::of(&run, plan);
            let (name, status) = (name.to_string(), run.status());
            self.plans.push(PlanFigures {
                run: id.clone(),
                name,
                status,
                tasks_built: tasks,
                rules_tested,
                cost_micros,
            });
        }
        // A person's pull request is theirs, whatever the crew has pushed to it.
        if run.start.kind != RunKind::Fix || run.fix().is_some_and(|fix| fix.pull_request.is_theirs) {
            return Ok(());
        }
        if is_within(started_at) {
            // A task's commit is published with its epic, which is counted.
            if !run.joins_a_stack() {
                self.funnel.count(&run, &milestones);
            }
            for (gate, has_passed) in milestones.first_verdicts {
                let passes = self.first_pass.entry(gate).or_default();
                passes.passed += u64::from(has_passed);
                passes.judged += 1;
            }
        }
        if let Some(published) = run.published()
            && let Some(at) = milestones.merged_at
            && is_within(at)
        {
            let name = run.prepared.as_ref().map(|prepared| prepared.name.clone()).filter(|name| !name.is_empty());
            let mut cost_micros = run.spend.spent;
            for stacked in run.stack().iter().flat_map(|stack| &stack.commits) {
                cost_micros = cost_micros + store.run(&stacked.run).await?.map_or(Micros(0), |summary| summary.cost);
            }
            self.merged.push(Merged {
                run: id.clone(),
                repository: name.unwrap_or(run.start.repo.to_string()),
                pull: published.pull,
                at,
                lead_time_seconds: at.as_second() - started_at.as_second(),
                approvals: run.approvals.given.len(),
                cost_micros,
            });
        }
        Ok(())
    }
}

impl Funnel {
    fn count(&mut self, run: &Run, milestones: &Milestones) {
        let is_published = run.published().is_some();
        self.started += 1;
        self.local += u64::from(run.start.repo.is_local());
        self.committed += u64::from(milestones.has_committed);
        self.passed_gates += u64::from(milestones.has_passed_gates);
        self.published += u64::from(is_published);
        self.merged += u64::from(is_published && milestones.merged_at.is_some());
    }
}

impl Security {
    fn count(&mut self, run: &Run, event: &Event) {
        let is_for_a_command =
            run.approvals.card.as_ref().is_some_and(|card| matches!(card.action, Action::Command { .. }));
        let counter = match event {
            Event::Approval(ApprovalEvent::ActionDenied { action: Action::Command { .. }, .. }) => {
                &mut self.commands_refused_by_policy
            }
            Event::Approval(ApprovalEvent::ActionAnswered { answer, .. })
                if matches!(answer.choice, Choice::Deny { .. }) && is_for_a_command =>
            {
                &mut self.commands_refused_by_people
            }
            Event::Approval(ApprovalEvent::AnswerRefused { why: AnswerRefusal::RoleTooLow, .. }) => {
                &mut self.answers_from_too_low_a_role
            }
            Event::Agent(AgentEvent::ModelFailed { error, .. }) if error.cause == Cause::RateLimited => {
                &mut self.model_rate_limits
            }
            Event::Agent(AgentEvent::Routed { cause: Some(Cause::RateLimited), .. }) => &mut self.model_rate_limits,
            _ => return,
        };
        *counter += 1;
    }
}
