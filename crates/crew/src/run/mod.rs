//! The state of a run: what its events add up to. The parts here are those that all kinds of run share.

mod approvals;
pub mod inbox;
mod lifecycle;
pub mod messages;
pub mod notices;
pub(crate) mod outage;
pub mod preparation;
mod sandbox;
pub(crate) mod setup;
mod spend;
pub(crate) mod stall;
mod thread;
pub mod view;
pub mod waiting;

use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::language::Language;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, Overrides, Prepared, RunStart, RunStatus, RunSummary};
use forgecrew_domain::settings::Limits;

pub use self::approvals::{Approval, ApprovalEvent, Approvals, Card, Denial};
pub(crate) use self::lifecycle::InFlight;
pub use self::lifecycle::{Lifecycle, LifecycleEvent, Outage};
pub use self::sandbox::{CompletedSetup, SandboxEvent, SandboxState, Stall};
pub use self::spend::{Spend, SpendEvent};
pub use self::thread::{Pictures, Question, ReceivedComment, ReminderState, Thread, ThreadEvent};
use crate::agent::{Conversation, Note};
use crate::command_search::CommandSearch;
use crate::flows::learn::signals::Signals;
use crate::flows::{Flow, FlowSpec, FlowState};
use crate::{Event, Locale, Render};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: RunStart,
    pub overrides: Overrides,
    /// What was last read from the repository.
    pub prepared: Option<Prepared>,
    pub confidential: bool,
    pub signals: Signals,
    pub lifecycle: Lifecycle,
    pub thread: Thread,
    pub approvals: Approvals,
    pub spend: Spend,
    pub sandbox: SandboxState,
    pub command_search: CommandSearch,
    pub flow: FlowState,
}

impl Run {
    pub fn new(start: RunStart) -> Self {
        Self {
            overrides: start.overrides.clone(),
            prepared: None,
            confidential: start.task.confidential,
            signals: Signals::default(),
            lifecycle: Lifecycle::default(),
            thread: Thread::default(),
            approvals: Approvals::default(),
            spend: Spend::default(),
            sandbox: SandboxState::default(),
            command_search: CommandSearch::default(),
            flow: FlowState::new(&start),
            start,
        }
    }

    /// `None` if the events do not begin with a run's start.
    pub fn fold(events: impl IntoIterator<Item = Event>) -> Option<Self> {
        let mut events = events.into_iter();
        let Event::Lifecycle(LifecycleEvent::RunStarted(start)) = events.next()? else { return None };
        let mut run = Self::new(*start);
        for event in events {
            run.apply(event);
        }
        Some(run)
    }

    /// Nothing is decided or rendered here, so a log folds to the same state after an upgrade.
    pub fn apply(&mut self, event: impl Into<Event>) {
        let event = event.into();
        let language_before = self.language().cloned();
        self.signals = Signals::after(self, &event);
        self.flow.as_flow_mut().observe(&event, &self.approvals);
        event.apply_to(self);
        if self.language() != language_before.as_ref() {
            self.for_each_conversation(|conversation| conversation.note_once(Note::Language));
        }
    }

    pub fn spec(&self) -> &'static FlowSpec {
        FlowSpec::of(self.start.kind)
    }

    pub(crate) fn flow(&self) -> &dyn Flow {
        self.flow.as_flow()
    }

    pub fn status(&self) -> RunStatus {
        match &self.lifecycle.ending {
            Some(Ending::Done { .. }) => RunStatus::Done,
            Some(Ending::Blocked { .. }) => RunStatus::Blocked,
            Some(Ending::Failed { .. }) => RunStatus::Failed,
            None if self.is_held() => RunStatus::Waiting,
            None if self.flow().waits_for_people(self) => RunStatus::Waiting,
            None => RunStatus::Running,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.lifecycle.ending.is_some()
    }

    /// A fix that has found no change to be needed can be told otherwise.
    pub fn can_be_retried(&self) -> bool {
        matches!(self.status(), RunStatus::Blocked | RunStatus::Failed) || self.conclusion().is_some()
    }

    pub fn summary(&self) -> RunSummary {
        let branch = match self.published() {
            Some(published) => Some(published.branch.clone()),
            None => self.plan().and_then(|plan| plan.approved.as_ref()?.trunk.clone()),
        };
        RunSummary {
            run: self.start.run.clone(),
            kind: self.start.kind,
            repo: self.start.repo.clone(),
            thread: self.start.thread,
            status: self.status(),
            cost: self.spend.spent,
            branch,
            pull: self.published().map(|published| published.pull),
            watched: self.watched().cloned(),
        }
    }

    /// Whether a card, a question or a hold is open.
    pub fn is_waiting(&self) -> bool {
        if self.approvals.open_card().is_some() || self.thread.open_question().is_some() {
            return true;
        }
        let has_a_planner_asked = self.plan().is_some_and(|plan| plan.question().is_some());
        !self.has_ended() && (self.is_held() || has_a_planner_asked)
    }

    /// What was read from the repository, unless it has to be read again.
    pub fn current(&self) -> Option<&Prepared> {
        if self.lifecycle.must_prepare_again { None } else { self.prepared.as_ref() }
    }

    pub fn limits(&self) -> Limits {
        self.prepared.as_ref().map_or_else(Limits::default, |prepared| prepared.settings.limits.clone())
    }

    /// The plan that it is part of, or else the run itself.
    pub fn root(&self) -> &RunId {
        self.start.assignment.as_ref().map_or(&self.start.run, |assignment| &assignment.plan)
    }

    pub fn language(&self) -> Option<&Language> {
        let of_the_repository = self.prepared.as_ref().map_or(&self.start.language, |it| &it.settings.language);
        self.overrides.language.as_ref().or(of_the_repository.as_ref())
    }

    pub fn locale(&self) -> Locale {
        Locale::of(self.language())
    }

    /// The end of a run that needs something from a person.
    pub fn blocked(&self, origin: Origin, reason: impl Render) -> Event {
        LifecycleEvent::RunEnded(Ending::Blocked { origin, reason: reason.render_in(self.locale()) }).into()
    }

    /// The end of a run in which something broke.
    pub fn failed(&self, origin: Origin, reason: impl Render) -> Event {
        LifecycleEvent::RunEnded(Ending::Failed { origin, reason: reason.render_in(self.locale()) }).into()
    }

    /// All agents that may work in it. The first does the main work.
    pub fn agents(&self) -> Vec<Agent> {
        self.flow().agents(self)
    }

    pub fn conversation(&self, agent: Agent) -> Option<&Conversation> {
        if agent.reviews() {
            return self.candidate()?.panel.reviewer(agent);
        }
        if agent == Agent::SetupEngineer {
            return self.command_search.engineer.as_ref();
        }
        self.flow().conversations().into_iter().find(|conversation| conversation.agent == agent)
    }

    /// The conversation of the one agent that does the run's work. A plan and a review have none.
    pub fn lead(&self) -> Option<&Conversation> {
        self.flow().conversations().into_iter().find(|conversation| !conversation.agent.plans())
    }

    /// The conversation whose turn it is.
    pub fn active(&self) -> Option<&Conversation> {
        let reviewer = self.candidate().and_then(|candidate| candidate.panel.reviewers.last());
        self.command_search.engineer.as_ref().or(reviewer).or_else(|| self.lead())
    }

    pub(crate) fn with_conversation(&mut self, agent: Agent, change: impl FnOnce(&mut Conversation)) {
        let mut change = Some(change);
        self.for_each_conversation(|conversation| {
            if let Some(change) = change.take_if(|_| conversation.agent == agent) {
                change(conversation);
            }
        });
    }

    pub(crate) fn with_lead(&mut self, change: impl FnOnce(&mut Conversation)) {
        if let Some(agent) = self.lead().map(|lead| lead.agent) {
            self.with_conversation(agent, change);
        }
    }

    pub(crate) fn for_each_conversation(&mut self, mut change: impl FnMut(&mut Conversation)) {
        self.flow.as_flow_mut().conversations_mut().into_iter().for_each(&mut change);
        self.command_search.engineer.iter_mut().for_each(&mut change);
        self.with_candidate(|candidate| candidate.panel.reviewers.iter_mut().for_each(change));
    }

    /// The step in flight gave its result.
    pub(crate) fn step_ended(&mut self) {
        self.lifecycle.in_flight = None;
        self.lifecycle.outage = None;
        self.lifecycle.deaths = 0;
    }

    /// The action in flight gave its result, which uses up its approval.
    pub(crate) fn action_ended(&mut self) {
        self.step_ended();
        self.approvals.forget_the_ruling();
    }
}
