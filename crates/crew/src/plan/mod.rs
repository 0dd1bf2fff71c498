//! The `plan` flow. Its agents take turns in one thread, each at a desk of its own. Which stage it is in follows from
//! the artifacts alone, so a correction to any of them leads through the later stages again.

pub mod children;
mod desk;
pub mod documents;
mod fold;
pub mod near_duplicates;
pub mod notices;
mod schedule;
mod state;
pub mod view;

use std::ops::ControlFlow::{Break, Continue};

pub use self::desk::reminder;
pub use self::state::Planning;
use self::state::{PendingArtifact, Phase};
use super::stages::{self, Stage, record};
use super::state::Denial;
use super::{Run, Step};
use forgecrew_domain::action::Action;
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::plan::{ArtifactKind, MOST_UNREAD_MESSAGES, PlanAction, PlanEvent, THREATS, roles};
use forgecrew_domain::run::{Prepared, RunKind};
use forgecrew_domain::text::Text;

/// A look at the forge, which changes nothing there.
#[derive(Clone, Copy, Debug)]
pub enum PlanQuery {
    /// Find the unread letters whose comments have been deleted.
    CheckMessages,
    /// Find what people have done to the stories' issues.
    ReadStories,
}

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    let flow = Flow { run, prepared, plan: &run.plan };
    stages::step_of(if run.start.kind == RunKind::ThreatModel { flow.study() } else { flow.story() })
}

#[derive(Clone, Copy)]
struct Flow<'a> {
    run: &'a Run,
    prepared: &'a Prepared,
    plan: &'a Planning,
}

impl Flow<'_> {
    fn story(self) -> Stage {
        self.settle_the_card()?;
        self.finish_turns()?;
        self.deliver_letters()?;
        self.call_appsec()?;
        self.keep_the_issues()?;
        self.accept_handoffs()?;
        self.take_a_turn()?;
        match self.plan.phase() {
            Phase::Writing(agent) => self.hand_to(agent),
            Phase::Building => self.build(),
            _ if self.run.open_card().is_some() => Break(Step::Wait),
            _ => Break(self.card().map_or(Step::Wait, Step::Act)),
        }
    }

    fn study(self) -> Stage {
        self.finish_turns()?;
        self.take_a_turn()?;
        if self.duty(Agent::Appsec).is_some() { self.brief(Agent::Appsec) } else { Continue(()) }
    }

    /// What a person has to approve for the plan to go on.
    fn card(self) -> Option<Action> {
        let artifacts = &self.plan.artifacts;
        Some(Action::Plan(match self.plan.phase() {
            Phase::Confirming => PlanAction::Confirm { version: artifacts.version(ArtifactKind::Brief) },
            Phase::Promoting => PlanAction::Promote {
                version: artifacts.version(ArtifactKind::Backlog),
                by_itself: self.prepared.settings.plan.promotes_by_itself,
            },
            Phase::Approving => PlanAction::Execute { at: self.plan.last_change() },
            Phase::Writing(_) | Phase::Building => return None,
        }))
    }

    /// Agents go on talking while a card waits. It counts only as long as what it showed is current.
    fn settle_the_card(self) -> Stage {
        let action = self.card();
        if self.run.open_card().is_some_and(|card| Some(&card.action) != action.as_ref()) {
            return plan([PlanEvent::CardWithdrawn]);
        }
        let Some(action) = action else { return Continue(()) };
        match self.run.denial_of(&action) {
            Some(Denial { by: Some(by), reason }) if !reason.is_empty() => {
                plan([PlanEvent::SentBack { agent: self.plan.phase().agent(), by: by.clone(), reason: reason.clone() }])
            }
            None if self.run.approval_of(&action).is_none() => Continue(()),
            _ => stages::require_action(self.run, action),
        }
    }

    fn deliver_letters(self) -> Stage {
        let unread_messages = &self.plan.unread_messages;
        let Some(agent) = unread_messages.first().map(|message| message.agent) else { return Continue(()) };
        if self.plan.is_unsorted && unread_messages.iter().any(|message| message.comment.is_some()) {
            return Break(Step::QueryForPlan(PlanQuery::CheckMessages));
        }
        match unread_messages.iter().enumerate().filter(|(_, message)| message.agent == agent).nth(MOST_UNREAD_MESSAGES)
        {
            Some((place, message)) => plan([PlanEvent::MessageRefused { place, message: message.clone() }]),
            None => self.brief(agent),
        }
    }

    /// Appsec works in a run of its own, so nothing waits for it.
    fn call_appsec(self) -> Stage {
        let artifacts = &self.plan.artifacts;
        let job = format!("{THREATS}{}", artifacts.version(ArtifactKind::Architecture));
        let is_due = artifacts.architecture().is_some() && self.duty(Agent::Architect).is_none();
        match self.plan.child(&job).map(|study| study.requeued_by.clone().filter(|_| study.news.status.has_ended())) {
            None if is_due => self.act(PlanAction::Start { job }),
            Some(Some(by)) => plan([PlanEvent::ChildResumed { job, by }]),
            _ => Continue(()),
        }
    }

    /// An offer stays open while its agent waits for a person's answer.
    fn accept_handoffs(self) -> Stage {
        match self.plan.handoffs.iter().find(|offer| !self.plan.has_asked(offer.to)) {
            Some(_) if self.plan.must_read_stories => Break(Step::QueryForPlan(PlanQuery::ReadStories)),
            Some(offer) => self.brief(offer.to),
            None => Continue(()),
        }
    }

    /// Nobody is at work, and this agent still has something to deliver.
    fn hand_to(self, agent: Agent) -> Stage {
        let asked = self.plan.desk(agent).and_then(|desk| desk.handed_to);
        if [Some(agent), asked].into_iter().flatten().any(|it| self.plan.has_asked(it)) {
            return Break(Step::Wait);
        }
        let earlier = roles::planners().take_while(|role| role.agent != agent);
        let passers = earlier.filter(|role| role.passes_to.iter().any(|(to, _)| *to == agent)).map(|role| role.agent);
        let from = asked.or(passers.filter(|it| *it != Agent::Infra || self.plan.election().is_some()).last());
        let note = asked.and_then(|it| self.plan.desk(it)?.last_said.clone()).unwrap_or_default();
        from.map_or_else(|| self.brief(agent), |from| plan(self.offer(from, agent, note)))
    }

    /// An agent has at most one open offer.
    fn offer(self, from: Agent, to: Agent, note: Text) -> Vec<PlanEvent> {
        let superseded = self.plan.offer_to(to).map(|_| PlanEvent::HandoffSuperseded { agent: to });
        superseded.into_iter().chain([PlanEvent::HandoffOffered { from, to, note }]).collect()
    }

    fn duty(self, agent: Agent) -> Option<PendingArtifact> {
        if self.run.start.kind == RunKind::ThreatModel { self.plan.unstudied() } else { self.plan.duty(agent) }
    }

    fn act<T>(self, step: PlanAction) -> Stage<T> {
        stages::require_action(self.run, Action::Plan(step))
    }
}

fn plan<T>(events: impl IntoIterator<Item = PlanEvent>) -> Stage<T> {
    record(events.into_iter().map(Event::Plan))
}

fn prompt(name: &str, facts: serde_json::Value) -> Text {
    super::templates::render(&format!("prompts/plan#{name}"), facts)
}

fn refusal(agent: Agent, name: &str, facts: serde_json::Value) -> Event {
    Event::ToolFinished { agent, output: prompt(name, facts), is_error: true }
}
