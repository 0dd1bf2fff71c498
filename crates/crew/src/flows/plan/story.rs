//! A plan from an idea to the approval of its execution.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::plan::{Artifact, ArtifactKind, Election, MOST_UNREAD_MESSAGES, PlanAction, THREATS};
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::Text;

use super::state::PlanStage;
use super::{PendingArtifact, PlanEvent, PlanQuery, PlanState, messages};
use crate::run::Denial;
use crate::step::{Effect, Stage, Step, perform, record, record_all, require_action};
use crate::{Event, Render, Run};

#[derive(Clone, Copy)]
pub(super) struct Plan<'a> {
    pub run: &'a Run,
    pub prepared: &'a Prepared,
    pub state: &'a PlanState,
}

impl Plan<'_> {
    pub(super) fn story(self) -> Stage {
        self.settle_the_card()?;
        self.finish_turns()?;
        self.skip_what_nobody_has_to_decide()?;
        self.deliver_messages()?;
        self.call_appsec()?;
        self.keep_the_issues()?;
        self.accept_handoffs()?;
        self.take_a_turn()?;
        match self.state.stage() {
            PlanStage::Writing(agent) => self.hand_to(agent),
            PlanStage::Building if self.state.delivers_by_epic() => self.build_by_epic(),
            PlanStage::Building => self.build_by_task(),
            PlanStage::Confirming | PlanStage::Promoting | PlanStage::Approving => match self.action_to_approve() {
                Some(action) if self.run.approvals.open_card().is_none() => {
                    self.compare_by_meaning()?;
                    Break(Step::Act(action))
                }
                _ => Break(Step::Wait),
            },
        }
    }

    /// The story of appsec's own run.
    pub(super) fn model_the_threats(self) -> Stage {
        self.finish_turns()?;
        self.take_a_turn()?;
        if self.pending_artifact(Agent::Appsec).is_some() { self.brief(Agent::Appsec) } else { Continue(()) }
    }

    /// The card that is to come warns of near duplicates.
    fn compare_by_meaning(self) -> Stage {
        let (kind, artifact) = match self.state.stage() {
            PlanStage::Confirming => (NodeKind::Rule, ArtifactKind::Brief),
            PlanStage::Promoting => (NodeKind::Story, ArtifactKind::Backlog),
            _ => return Continue(()),
        };
        let changed_at = self.state.artifacts.changed(artifact);
        let is_done = self.state.comparison.as_ref().is_some_and(|last| last.kind == kind && last.at >= changed_at);
        if is_done || !self.prepared.settings.plan.compares_by_meaning {
            return Continue(());
        }
        perform(Effect::QueryForPlan(PlanQuery::CompareByMeaning(kind)))
    }

    fn skip_what_nobody_has_to_decide(self) -> Stage {
        let state = self.state;
        match state.stage() {
            // A change to an approved plan has one card, which shows all of it.
            PlanStage::Confirming if state.approved.is_some() => record(PlanEvent::Confirmed),
            PlanStage::Promoting if state.approved.is_some() => record(PlanEvent::Promoted),
            PlanStage::Writing(Agent::Infra) if state.session(Agent::Infra).is_none() => self.elect_the_only_image(),
            _ => Continue(()),
        }
    }

    fn elect_the_only_image(self) -> Stage {
        let artifacts = &self.state.artifacts;
        let Some([only]) = artifacts.architecture().map(|design| design.images.as_slice()) else { return Continue(()) };
        let is_new = !self.prepared.settings.has_tests();
        let artifact = Artifact::Election(Election {
            image: only.image.clone(),
            why: only.why.clone(),
            pull_request: if is_new { Some(messages::UsualInfrastructure.render_in(self.run.locale())) } else { None },
        });
        record(PlanEvent::Filed { agent: Agent::Infra, version: artifacts.version_of(&artifact), artifact })
    }

    /// What a person has to approve for the plan to go on.
    fn action_to_approve(self) -> Option<Action> {
        let artifacts = &self.state.artifacts;
        Some(Action::Plan(match self.state.stage() {
            PlanStage::Confirming | PlanStage::Promoting if self.state.approved.is_some() => return None,
            PlanStage::Confirming => PlanAction::Confirm { version: artifacts.version(ArtifactKind::Brief) },
            PlanStage::Promoting => PlanAction::Promote {
                version: artifacts.version(ArtifactKind::Backlog),
                by_itself: self.prepared.settings.plan.promotes_by_itself,
            },
            PlanStage::Approving => PlanAction::Execute { at: self.state.last_change() },
            PlanStage::Writing(_) | PlanStage::Building => return None,
        }))
    }

    /// Agents go on talking while a card waits. It counts only as long as what it showed is current.
    fn settle_the_card(self) -> Stage {
        let action = self.action_to_approve();
        if self.run.approvals.open_card().is_some_and(|card| Some(&card.action) != action.as_ref()) {
            return record(PlanEvent::CardWithdrawn);
        }
        let Some(action) = action else { return Continue(()) };
        match self.run.approvals.denial_of(&action) {
            Some(Denial { by: Some(by), reason }) if !reason.is_empty() => record(PlanEvent::SentBack {
                agent: self.state.stage().agent(),
                by: by.clone(),
                reason: reason.clone(),
            }),
            Some(Denial { by: Some(by), .. }) if self.state.approved.is_some() => {
                record(PlanEvent::ChangeRefused { by: by.clone() })
            }
            None if self.run.approval_of(&action).is_none() => Continue(()),
            _ => require_action(self.run, action),
        }
    }

    fn deliver_messages(self) -> Stage {
        let unread = &self.state.messages.unread;
        let Some(agent) = unread.first().map(|message| message.agent) else { return Continue(()) };
        if self.state.messages.must_be_checked && unread.iter().any(|message| message.comment.is_some()) {
            return perform(Effect::QueryForPlan(PlanQuery::CheckMessages));
        }
        match unread.iter().enumerate().filter(|(_, message)| message.agent == agent).nth(MOST_UNREAD_MESSAGES) {
            Some((place, message)) => record(PlanEvent::MessageRefused { place, message: message.clone() }),
            None => self.brief(agent),
        }
    }

    /// Appsec works in a run of its own, so nothing waits for it.
    fn call_appsec(self) -> Stage {
        let artifacts = &self.state.artifacts;
        let job = format!("{THREATS}{}", artifacts.version(ArtifactKind::Architecture));
        let Some(child) = self.state.child(&job) else {
            let is_due = artifacts.architecture().is_some() && self.pending_artifact(Agent::Architect).is_none();
            return if is_due { self.act(PlanAction::Start { job }) } else { Continue(()) };
        };
        match &child.requeued_by {
            Some(by) if child.news.status.has_ended() => record(PlanEvent::ChildResumed { job, by: by.clone() }),
            _ => Continue(()),
        }
    }

    /// An offer stays open while its agent waits for a person's answer.
    fn accept_handoffs(self) -> Stage {
        let Some(offer) = self.state.planners.handoffs.iter().find(|offer| !self.state.has_asked(offer.to)) else {
            return Continue(());
        };
        if self.state.issues.must_be_read {
            return perform(Effect::QueryForPlan(PlanQuery::ReadStories));
        }
        self.brief(offer.to)
    }

    /// Nobody is at work, and this agent still has something to deliver.
    fn hand_to(self, agent: Agent) -> Stage {
        let state = self.state;
        let colleague_it_asked = state.session(agent).and_then(|session| session.handed_to);
        if state.has_asked(agent) || colleague_it_asked.is_some_and(|colleague| state.has_asked(colleague)) {
            return Break(Step::Wait);
        }
        if let Some(colleague) = colleague_it_asked {
            let note = state.session(colleague).and_then(|session| session.last_said.clone()).unwrap_or_default();
            return record_all(self.offer(colleague, agent, note));
        }
        let earlier = roles::planners().take_while(|role| role.agent != agent);
        let passing_to_it =
            earlier.filter(|role| role.passes_to.iter().any(|(to, _)| *to == agent)).map(|role| role.agent);
        match passing_to_it.filter(|from| state.session(*from).is_some()).last() {
            Some(from) => record_all(self.offer(from, agent, Text::default())),
            None => self.brief(agent),
        }
    }

    /// An agent has at most one open offer.
    pub(super) fn offer(self, from: Agent, to: Agent, note: Text) -> Vec<Event> {
        let mut events = Vec::new();
        if self.state.offer_to(to).is_some() {
            events.push(PlanEvent::HandoffSuperseded { agent: to }.into());
        }
        events.push(PlanEvent::HandoffOffered { from, to, note }.into());
        events
    }

    pub(super) fn pending_artifact(self, agent: Agent) -> Option<PendingArtifact> {
        self.state.pending_artifact_in(self.run, agent)
    }

    pub(super) fn act<T>(self, action: PlanAction) -> Stage<T> {
        require_action(self.run, Action::Plan(action))
    }
}
