//! The loop of a lease's holder: ask `next`, commit the intent, perform the step, record its result.

use std::time::Duration;

use forgecrew_crew::agent::ModelCall;
use forgecrew_crew::event::{ApprovalEvent, Event, FixEvent, LifecycleEvent};
use forgecrew_crew::is_to_be_given_up;
use forgecrew_crew::{Effect, Run, Step};
use forgecrew_domain::action::Action;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::policy;
use forgecrew_domain::policy::Decision;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Input;
use forgecrew_store::{Lease, Release, StoreError};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::budgets::{CONTENTION_PAUSE, ReserveOutcome};
use super::journal::{Journal, Observer};
use super::logs::rules_of;
use super::reserving::reserve_call;
use crate::engine::sandboxes::workspaces::RunWorkspaces;
use crate::engine::steps::fix::poll::poll_pull_request;
use crate::engine::steps::thread_check::are_words_on_their_way;
use crate::engine::steps::{self, Work};
use crate::engine::{Engine, StepError};

/// How soon a step notices a `stop` that another process stored.
const MAIL_POLL: Duration = Duration::from_millis(500);
/// Between two looks at whether the guide has read what was said before a push.
const PAUSE_FOR_WORDS: Duration = Duration::from_secs(1);
/// How long a run may go on spending after its thread was locked, moved or deleted.
const BETWEEN_CHECKS_OF_THE_THREAD: Duration = Duration::from_secs(30);

/// Which steps a worker takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lane {
    Any,
    /// The worker leaves the run to another once that needs a model or a sandbox.
    Light,
}

/// Takes a run forward until it waits, pauses or ends, or until `shutdown`.
pub(crate) async fn work(
    engine: &Engine,
    lane: Lane,
    lease: Lease,
    observer: Observer<'_>,
    shutdown: &CancellationToken,
) -> Result<Run, StoreError> {
    let span = tracing::debug_span!("run", id = %lease.run());
    let workspaces = engine.environments.parked.take(&lease);
    let journal = Journal::open(engine, lease, observer).await?;
    // A new run's thread has just been read.
    let thread_checked_at = if journal.run.spend.replies == 0 { Some(Instant::now()) } else { None };
    let worker = Worker {
        engine,
        lane,
        shutdown,
        journal,
        workspaces,
        has_worked: false,
        thread_checked_at,
        last_issue_written: None,
    };
    worker.work_and_give_back().instrument(span).await
}

struct Worker<'a> {
    engine: &'a Engine,
    lane: Lane,
    shutdown: &'a CancellationToken,
    journal: Journal<'a>,
    workspaces: RunWorkspaces,
    /// The run has been under way at some time during this lease.
    has_worked: bool,
    thread_checked_at: Option<Instant>,
    /// The item of a plan's backlog whose issue this worker last set out to write.
    last_issue_written: Option<String>,
}

/// What the worker makes of a step.
enum Next {
    Do(Box<Work>),
    AskAgain,
    GiveBack(Release),
}

impl From<Work> for Next {
    fn from(work: Work) -> Self {
        Self::Do(Box::new(work))
    }
}

impl Worker<'_> {
    async fn work_and_give_back(mut self) -> Result<Run, StoreError> {
        let result = match self.take_steps().await {
            Ok(release) => {
                self.engine.environments.parked.put(&self.journal.lease, self.workspaces);
                self.journal.commit(release).await
            }
            // The workspaces' names may be the next holder's by now.
            Err(StoreError::LeaseLost) => Err(StoreError::LeaseLost),
            Err(error) => {
                self.workspaces.close().await;
                Err(error)
            }
        };
        if let (Err(StoreError::LeaseLost), Some(item)) = (&result, self.last_issue_written) {
            self.engine.outbox.dedupe_an_issue_later(&self.journal.run, item).await?;
        }
        result.map(|()| self.journal.run)
    }

    async fn take_steps(&mut self) -> Result<Release, StoreError> {
        if self.journal.lease.is_orphaned() && !self.journal.run.has_ended() {
            // Stored at once, or a fault that strikes before the next commit would never be counted.
            self.journal.record(LifecycleEvent::Interrupted { crashed: true })?;
            self.journal.commit(Release::Keep).await?;
        }
        while !self.shutdown.is_cancelled() && !self.engine.wakeups.draining.is_cancelled() {
            // It may be its mail that the workers have died of, and people have to learn that it has failed.
            if !is_to_be_given_up(&self.journal.run) && self.journal.read_mail().await? {
                self.close_workspaces().await?;
            }
            let base_tests = self.workspaces.finished_base_tests(&self.journal.run).await;
            self.journal.record_all(base_tests)?;

            let step = forgecrew_crew::next(&self.journal.run);
            self.has_worked |= !self.journal.run.has_ended();
            let is_sandboxed = step.needs_sandbox() && self.journal.run.environment().is_some();
            match self.consider(step, is_sandboxed).await? {
                Next::Do(work) => self.perform(*work, is_sandboxed).await?,
                Next::AskAgain => {}
                Next::GiveBack(release) => return Ok(release),
            }
        }
        Ok(Release::For(Duration::ZERO))
    }

    async fn consider(&mut self, step: Step, is_sandboxed: bool) -> Result<Next, StoreError> {
        if matches!(step, Step::Wait | Step::Finish) && self.poll_the_pull_request_if_wanted().await? {
            return Ok(Next::AskAgain);
        }
        if self.lane == Lane::Light && (step.needs_sandbox() || matches!(step, Step::Perform(Effect::Provision))) {
            return Ok(Next::GiveBack(Release::For(Duration::ZERO)));
        }
        if is_sandboxed && !self.workspaces.is_placed() {
            return Ok(Work::Effect(Effect::Provision).into());
        }
        match step {
            Step::Record(events) if self.is_about_to_conclude(&events) => {
                let instead = self.unless_all_words_are_heard().await?;
                if instead.is_none() {
                    self.journal.record_all(events)?;
                }
                Ok(instead.unwrap_or(Next::AskAgain))
            }
            Step::Record(events) => {
                self.journal.record_all(events)?;
                Ok(Next::AskAgain)
            }
            Step::Pause { seconds } => {
                self.journal.record(LifecycleEvent::Paused { seconds })?;
                Ok(Next::GiveBack(Release::For(Duration::from_secs(seconds))))
            }
            Step::Wait => self.wait().await,
            Step::Finish => {
                if self.has_worked || self.journal.lease.is_orphaned() {
                    self.clear_workspaces(self.has_worked).await?;
                }
                Ok(Next::GiveBack(Release::UntilMail))
            }
            Step::CallModel(call) => self.reserve(call).await,
            Step::Act(action @ Action::Publish { .. }) if self.is_about_to_push(&action) => {
                match self.unless_all_words_are_heard().await? {
                    Some(instead) => Ok(instead),
                    None => self.decide(action).await,
                }
            }
            Step::Act(action) => self.decide(action).await,
            Step::Perform(Effect::UseFiles { agent, .. } | Effect::LookAt { agent, .. })
                if self.workspaces.of(agent, &self.journal.run).is_none() =>
            {
                Ok(Work::OpenWorkspace(agent).into())
            }
            Step::Perform(effect) => Ok(Work::Effect(effect).into()),
        }
    }

    fn is_about_to_push(&self, action: &Action) -> bool {
        let run = &self.journal.run;
        let is_allowed = |context| matches!(policy::decide(action, &context), Decision::Allow { .. });
        run.needs_its_thread() && run.policy_context(run.approval_of(action)).is_some_and(is_allowed)
    }

    fn is_about_to_conclude(&self, events: &[Event]) -> bool {
        let is_a_conclusion = |event: &Event| matches!(event, Event::Fix(FixEvent::Concluded { .. }));
        self.journal.run.needs_its_thread() && events.iter().any(is_a_conclusion)
    }

    /// Neither a push nor an answer to a reporter can be taken back, so what has been said up to now is heard first.
    /// Gives what to do instead, until then.
    async fn unless_all_words_are_heard(&mut self) -> Result<Option<Next>, StoreError> {
        let looking = are_words_on_their_way(self.engine, &self.journal.run);
        match under_the_lease(self.engine, &self.journal.lease, self.shutdown, |_| false, looking).await? {
            Some(Ok(false)) if !self.journal.has_unread_mail().await? => return Ok(None),
            Some(Ok(true)) => return Ok(Some(Next::GiveBack(Release::For(PAUSE_FOR_WORDS)))),
            Some(Err(error)) => self.journal.record(error.into_event())?,
            Some(Ok(false)) | None => {}
        }
        Ok(Some(Next::AskAgain))
    }

    async fn wait(&mut self) -> Result<Next, StoreError> {
        let time_left = self.journal.time_until_a_reminder().await?;
        if time_left == Some(Duration::ZERO) {
            self.journal.record(self.journal.run.after_a_silence())?;
            return Ok(Next::AskAgain);
        }
        if !self.journal.run.keeps_its_sandbox_while_it_waits() {
            self.clear_workspaces(true).await?;
        }
        Ok(Next::GiveBack(time_left.map_or(Release::UntilMail, Release::For)))
    }

    async fn reserve(&mut self, mut call: ModelCall) -> Result<Next, StoreError> {
        let is_a_check_due =
            self.thread_checked_at.is_none_or(|checked| checked.elapsed() >= BETWEEN_CHECKS_OF_THE_THREAD);
        if is_a_check_due && self.journal.run.needs_its_thread() {
            self.thread_checked_at = Some(Instant::now());
            return Ok(Work::CheckTheThread.into());
        }
        match reserve_call(self.engine, &mut self.journal, &mut call).await? {
            ReserveOutcome::Covered(_) => Ok(Work::CallModel(call).into()),
            ReserveOutcome::Short(_) => Ok(Next::AskAgain),
            ReserveOutcome::Contended => {
                self.shutdown.run_until_cancelled(tokio::time::sleep(CONTENTION_PAUSE)).await;
                Ok(Next::AskAgain)
            }
        }
    }

    /// Puts an action to the policy and records the decision, once the settings and the workspace in
    /// which it is judged are there.
    async fn decide(&mut self, action: Action) -> Result<Next, StoreError> {
        let run = &self.journal.run;
        let agent = match action {
            Action::Mcp { agent, .. } => agent,
            _ => run.active().map_or(Agent::Developer, |conversation| conversation.agent),
        };
        let Some(mut context) = run.policy_context(run.approval_of(&action)) else {
            return Ok(Work::Effect(Effect::Prepare).into());
        };
        let mut saved = Vec::new();
        let mut links_out = Vec::new();
        if matches!(action, Action::Command { .. }) {
            let Some(workspace) = self.workspaces.of(agent, run) else { return Ok(Work::OpenWorkspace(agent).into()) };
            context.workspace = workspace.path();
            saved.extend(rules_of(&self.engine.store, &run.start.repo).await?.into_iter().map(|saved| saved.rule));
            if !context.sandboxed && !context.autopilot {
                match workspace.workspace().links_out().await {
                    Ok(links) => links_out = links,
                    Err(error) => {
                        self.journal.record(StepError::from(error).into_event())?;
                        return Ok(Next::AskAgain);
                    }
                }
            }
        }
        let (event, next) =
            match policy::decide(&action, &policy::Context { saved: &saved, links_out: &links_out, ..context }) {
                Decision::Allow { permit, reason } => {
                    (ApprovalEvent::ActionAllowed { action, reason: reason.into() }, Work::Act { agent, permit }.into())
                }
                Decision::Ask(ask) => {
                    (ApprovalEvent::ActionAsked { id: run.next_action_id(), action, ask }, Next::AskAgain)
                }
                Decision::Deny { reason } => {
                    (ApprovalEvent::ActionDenied { action, reason: reason.into() }, Next::AskAgain)
                }
            };
        self.journal.record(event)?;
        Ok(next)
    }

    async fn perform(&mut self, work: Work, is_sandboxed: bool) -> Result<(), StoreError> {
        // The reservation has committed a call's intent.
        let is_a_call = matches!(work, Work::CallModel(_));
        if !is_a_call {
            self.journal.commit(Release::Keep).await?;
        }
        if let Some(Action::Plan(PlanAction::WriteIssue { item })) = work.action() {
            self.last_issue_written = Some(item.clone());
        }
        let can_be_stopped = !work.action().is_some_and(Action::is_final);
        let uses_a_sandbox = is_sandboxed && !is_a_call;
        let run = &self.journal.run;
        let cuts_it_short = |input: &Input| {
            (can_be_stopped && run.is_ended_by(input)) || (uses_a_sandbox && *input == Input::ReleaseSandboxes)
        };

        let span = tracing::debug_span!("step", kind = work.name());
        let performing = Box::pin(steps::perform(self.engine, run, &mut self.workspaces, work)).instrument(span);
        let failure =
            match under_the_lease(self.engine, &self.journal.lease, self.shutdown, cuts_it_short, performing).await? {
                Some(Ok(outcome)) => return self.journal.record_outcome(outcome),
                Some(Err(error)) => error.into_event(),
                None => LifecycleEvent::Interrupted { crashed: false }.into(),
            };
        // What the step left in a workspace is unknown, so the last checkpoint takes its place.
        self.close_workspaces().await?;
        self.journal.record(failure)
    }

    /// Says whether it has polled. A poll that fails is left to the next one, which is never far off.
    async fn poll_the_pull_request_if_wanted(&mut self) -> Result<bool, StoreError> {
        let (Some(cause), Some(pull)) =
            (self.journal.poll_wanted.take(), self.journal.run.watched().and(self.journal.run.pull()))
        else {
            return Ok(false);
        };
        self.journal.commit(Release::Keep).await?;
        let polling = poll_pull_request(self.engine, &self.journal.run, pull, cause);
        match under_the_lease(self.engine, &self.journal.lease, self.shutdown, |_| false, polling).await? {
            Some(Ok(events)) => self.journal.record_all(events)?,
            Some(Err(error)) => {
                tracing::warn!(run = %self.journal.run.start.run, "cannot look at its pull request: {error}")
            }
            None => {}
        }
        self.journal.poll_wanted = None;
        Ok(true)
    }

    async fn clear_workspaces(&mut self, has_new_work: bool) -> Result<(), StoreError> {
        self.journal.commit(Release::Keep).await?;
        let run = &self.journal.run;
        let clearing = self.workspaces.clear(self.engine, run, has_new_work && run.has_ended());
        under_the_lease(self.engine, &self.journal.lease, self.shutdown, |_| false, clearing).await.map(drop)
    }

    /// On a runner this can take longer than a lease lasts.
    async fn close_workspaces(&mut self) -> Result<(), StoreError> {
        let never = CancellationToken::new();
        under_the_lease(self.engine, &self.journal.lease, &never, |_| false, self.workspaces.close()).await.map(drop)
    }
}

/// Keeps the lease alive while `work` goes on. `None` if mail or a shutdown has cut it short.
async fn under_the_lease<T>(
    engine: &Engine,
    lease: &Lease,
    shutdown: &CancellationToken,
    cuts_it_short: impl Fn(&Input) -> bool,
    work: impl Future<Output = T>,
) -> Result<Option<T>, StoreError> {
    let store = &engine.store;
    let watch_the_inbox = async {
        let mut mail_arrived = engine.wakeups.mail_arrived.subscribe();
        let mut renewed_at = Instant::now();
        let pause = MAIL_POLL.min(store.renewal_interval());
        while shutdown.run_until_cancelled(timeout(pause, mail_arrived.changed())).await.is_some() {
            if renewed_at.elapsed() >= store.renewal_interval() {
                store.renew(lease).await?;
                renewed_at = Instant::now();
            }
            if store.inbox(lease.run()).await?.iter().any(|mail| cuts_it_short(&mail.input)) {
                break;
            }
        }
        Ok(None)
    };
    tokio::select! {
        biased;
        result = work => Ok(Some(result)),
        cut_short = watch_the_inbox => cut_short,
    }
}
