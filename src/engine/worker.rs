//! The loop of a lease's holder: ask `next`, commit the intent, perform the step, record its result.

use std::time::Duration;

use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::budgets::Cover;
use super::journal::{Journal, Observer};
use super::sites::Sites;
use super::tasks::Task;
use super::{Engine, rules_of};
use forgecrew_crew::{ReminderState, Run, Step};
use forgecrew_domain::action::Action;
use forgecrew_domain::event::{Event};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::policy::{self, Decision};
use forgecrew_domain::run::Input;
use forgecrew_store::{Lease, Release, Result, StoreError};

/// How soon a step notices a `stop` that another process stored.
const POLL: Duration = Duration::from_millis(500);

/// How long a run may go on spending after its thread was locked, moved or deleted.
const BETWEEN_LOOKS_AT_THE_THREAD: Duration = Duration::from_secs(30);

/// Which steps a worker takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Any,
    /// It leaves the run to another worker once that needs a model or a sandbox.
    Light,
}

impl Engine {
    /// Takes a run forward until it waits, pauses or ends, or until `shutdown`.
    pub async fn work(&self, lease: Lease, observer: Observer<'_>, shutdown: &CancellationToken) -> Result<Run> {
        self.work_in(Lane::Any, lease, observer, shutdown).await
    }

    pub(super) async fn work_in(
        &self,
        lane: Lane,
        lease: Lease,
        observer: Observer<'_>,
        shutdown: &CancellationToken,
    ) -> Result<Run> {
        let mut sites = self.parked.take(&lease);
        let mut journal = Journal::open(self, lease, observer).await?;
        let worked = match self.drive(lane, &mut journal, &mut sites, shutdown).await {
            Ok(release) => {
                self.parked.put(&journal.lease, sites);
                journal.commit(release).await
            }
            // The sites' names may be the next holder's by now.
            Err(error @ StoreError::LeaseLost) => Err(error),
            Err(error) => {
                sites.close().await;
                Err(error)
            }
        };
        if let (Err(StoreError::LeaseLost), Some(item)) = (&worked, journal.last_issue.take()) {
            self.tidy_up_after_an_issue(&journal.run, item).await?;
        }
        worked.map(|()| journal.run)
    }

    async fn drive(
        &self,
        lane: Lane,
        journal: &mut Journal<'_>,
        sites: &mut Sites,
        shutdown: &CancellationToken,
    ) -> Result<Release> {
        if journal.lease.is_orphaned() && journal.run.ending.is_none() {
            // Stored at once, or a fault that strikes before the next commit would never be counted.
            journal.record(Event::Interrupted { crashed: true })?;
            journal.commit(Release::Keep).await?;
        }
        let mut has_worked = false;
        // A new run's thread has just been read.
        let mut last_look = (journal.run.replies == 0).then(Instant::now);
        while !shutdown.is_cancelled() && !self.is_draining() {
            if journal.read_mail().await? {
                self.close(&journal.lease, sites).await?;
            }
            if let Some(event) = sites.finished_base_tests(&journal.run).await {
                journal.record(event)?;
            }
            let step = forgecrew_crew::next(&journal.run);
            has_worked |= journal.run.ending.is_none();
            if matches!(step, Step::Wait | Step::Finish) && self.look_if_asked(journal, shutdown).await? {
                continue;
            }
            if lane == Lane::Light && (step.needs_sandbox() || matches!(step, Step::Provision)) {
                break;
            }
            let is_sandboxed = step.needs_sandbox() && journal.run.environment().is_some();
            let task = match step {
                _ if is_sandboxed && !sites.is_seated() => Task::Provision,
                Step::Provision => Task::Provision,
                Step::Record(events) => {
                    events.into_iter().try_for_each(|event| journal.record(event))?;
                    continue;
                }
                Step::Pause { seconds } => {
                    journal.record(Event::Paused { seconds })?;
                    return Ok(Release::For(Duration::from_secs(seconds)));
                }
                Step::Wait => match journal.patience().await? {
                    Some(Duration::ZERO) => {
                        journal.record(if journal.run.patience == ReminderState::Fresh {
                            Event::Recalled
                        } else {
                            Event::Parked
                        })?;
                        continue;
                    }
                    left => {
                        if !journal.run.is_mid_turn() || journal.run.patience == ReminderState::Parked {
                            self.clear(journal, sites, true, shutdown).await?;
                        }
                        return Ok(left.map_or(Release::UntilMail, Release::For));
                    }
                },
                Step::Finish => {
                    if has_worked || journal.lease.is_orphaned() {
                        self.clear(journal, sites, has_worked, shutdown).await?;
                    }
                    return Ok(Release::UntilMail);
                }
                Step::Gather => Task::Gather,
                Step::Prepare => Task::Prepare,
                Step::Commit { title, summary } => Task::Commit { title, summary },
                Step::Inspect => Task::Inspect,
                Step::Scan(gate) => Task::Scan(gate),
                Step::CheckDependencies => Task::CheckDependencies,
                Step::Probe(gate) => Task::Probe(gate),
                Step::Diff(tree) => Task::Diff(tree),
                Step::Recall { agent, query } => Task::Recall { agent, query },
                Step::Seed => Task::Seed,
                Step::Trace => Task::Trace,
                Step::QueryForPlan(errand) => Task::QueryForPlan(errand),
                Step::CallModel(_)
                    if journal.run.needs_its_thread()
                        && last_look.is_none_or(|last| last.elapsed() >= BETWEEN_LOOKS_AT_THE_THREAD) =>
                {
                    last_look = Some(Instant::now());
                    Task::LookAtTheThread
                }
                Step::CallModel(mut call) => match self.reserve(journal, &mut call).await? {
                    Cover::Covered(_) => Task::CallModel(call),
                    Cover::Short(_) => continue,
                    Cover::Crowded => {
                        shutdown.run_until_cancelled(tokio::time::sleep(POLL / 2)).await;
                        continue;
                    }
                },
                Step::UseFiles { agent, .. } if sites.of(agent, &journal.run).is_none() => Task::OpenSite(agent),
                Step::UseFiles { agent, tool } => Task::UseFiles { agent, tool },
                Step::Act(action) => match self.decide(journal, sites, action).await? {
                    Some(task) => task,
                    None => continue,
                },
            };

            let is_a_call = matches!(task, Task::CallModel(_));
            if !is_a_call {
                journal.commit(Release::Keep).await?;
            }
            if let Task::Act { permit, .. } = &task
                && let Action::Plan(PlanAction::WriteIssue { item }) = permit.action()
            {
                journal.last_issue = Some(item.clone());
            }
            let may_stop = !matches!(&task, Task::Act { permit, .. } if permit.action().is_final());
            let may_vacate = is_sandboxed && !is_a_call;
            let cuts_short = |input: &Input| match input {
                Input::Stop { .. } | Input::Supersede { .. } => may_stop,
                Input::Thread(it) => may_stop && it.state != Openness::Open && it.thread == journal.run.subject(),
                Input::ReleaseSandboxes => may_vacate,
                _ => false,
            };
            let performed = tokio::select! {
                biased;
                performed = self.perform(&journal.run, sites, task) => Some(performed),
                watched = self.watch(&journal.lease, cuts_short, shutdown) => watched.map(|()| None)?,
            };
            match performed {
                Some(Ok(outcome)) => {
                    outcome.packs.into_iter().for_each(|pack| journal.keep(pack));
                    outcome.events.into_iter().try_for_each(|event| journal.record(event))?;
                }
                unfinished => {
                    // What the step left in a workspace is unknown, so the last checkpoint takes its place.
                    self.close(&journal.lease, sites).await?;
                    let error = unfinished.and_then(|performed| performed.err());
                    journal.record(error.map_or(Event::Interrupted { crashed: false }, |error| error.into_event()))?;
                }
            }
        }
        Ok(Release::For(Duration::ZERO))
    }

    /// Puts an action to the policy and records the decision. There is a task only if it is allowed,
    /// or if the workspace in which it would be judged has yet to be made.
    async fn decide(&self, journal: &mut Journal<'_>, sites: &Sites, action: Action) -> Result<Option<Task>> {
        let run = &journal.run;
        let agent = match action {
            Action::Mcp { agent, .. } => agent,
            _ => run.active().map_or(Agent::Developer, |conversation| conversation.agent),
        };
        let Some(mut context) = run.policy_context(run.approval_of(&action)) else { return Ok(Some(Task::Prepare)) };
        let (mut saved, mut links_out) = (Vec::new(), Vec::new());
        if matches!(action, Action::Command { .. }) {
            let Some(site) = sites.of(agent, run) else { return Ok(Some(Task::OpenSite(agent))) };
            context.workspace = site.path();
            saved.extend(rules_of(&self.store, &run.start.repo).await?.into_iter().map(|saved| saved.rule));
            if !context.sandboxed && !context.autopilot {
                match site.workspace().links_out().await {
                    Ok(links) => links_out = links,
                    Err(error) => return journal.record(super::StepError::from(error).into_event()).map(|()| None),
                }
            }
        }
        let (event, task) =
            match policy::decide(&action, &policy::Context { saved: &saved, links_out: &links_out, ..context }) {
                Decision::Allow { permit, reason } => {
                    (Event::ActionAllowed { action, reason: reason.into() }, Some(Task::Act { agent, permit }))
                }
                Decision::Ask(ask) => (Event::ActionAsked { id: run.next_action_id(), action, ask }, None),
                Decision::Deny { reason } => (Event::ActionDenied { action, reason: reason.into() }, None),
            };
        journal.record(event)?;
        Ok(task)
    }

    /// Whether it has looked. A look that fails is left to the next one, which is never far off.
    async fn look_if_asked(&self, journal: &mut Journal<'_>, shutdown: &CancellationToken) -> Result<bool> {
        let Some(routine) = journal.look.take().filter(|_| journal.run.watched().is_some()) else { return Ok(false) };
        journal.commit(Release::Keep).await?;
        let looked = tokio::select! {
            biased;
            looked = self.look(&journal.run, routine) => looked,
            watched = self.watch(&journal.lease, |_| false, shutdown) => watched.map(|()| Ok(Vec::new()))?,
        };
        match looked {
            Ok(events) => events.into_iter().try_for_each(|event| journal.record(event))?,
            Err(error) => tracing::warn!(run = %journal.run.start.run, "cannot look at its pull request: {error}"),
        }
        journal.look = None;
        Ok(true)
    }

    async fn clear(
        &self,
        journal: &mut Journal<'_>,
        sites: &mut Sites,
        is_new: bool,
        shutdown: &CancellationToken,
    ) -> Result<()> {
        journal.commit(Release::Keep).await?;
        tokio::select! {
            biased;
            () = self.clear_sites(&journal.run, sites, is_new && journal.run.ending.is_some()) => Ok(()),
            watched = self.watch(&journal.lease, |_| false, shutdown) => watched,
        }
    }

    /// On a runner this can take longer than a lease lasts.
    async fn close(&self, lease: &Lease, sites: &mut Sites) -> Result<()> {
        let never = CancellationToken::new();
        tokio::select! {
            biased;
            () = sites.close() => Ok(()),
            watched = self.watch(lease, |_| false, &never) => watched,
        }
    }

    /// Keeps the lease alive during a step, and returns when the step has to be cut short.
    async fn watch(
        &self,
        lease: &Lease,
        cuts_short: impl Fn(&Input) -> bool,
        shutdown: &CancellationToken,
    ) -> Result<()> {
        let (mut bell, mut renewed) = (self.mail.subscribe(), Instant::now());
        let poll = POLL.min(self.store.renewal_interval());
        while shutdown.run_until_cancelled(timeout(poll, bell.changed())).await.is_some() {
            if renewed.elapsed() >= self.store.renewal_interval() {
                self.store.renew(lease).await?;
                renewed = Instant::now();
            }
            if self.store.inbox(lease.run()).await?.iter().any(|mail| cuts_short(&mail.input)) {
                break;
            }
        }
        Ok(())
    }
}
