//! How the events of the planners' turns change a plan's state.

use std::collections::BTreeSet;

use forgecrew_domain::ids::CommentId;
use forgecrew_domain::plan::{Artifact, PlanDecision, PlannerMessage};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::UserComment;
use forgecrew_domain::text::Text;

use crate::flows::plan::state::PlannerSession;
use crate::flows::plan::{Handoff, PlanState, PlannerQuestion};

impl PlanState {
    pub(super) fn on_messages_checked(&mut self, withdrawn: &[CommentId]) {
        self.messages.unread.retain(|message| message.comment.as_ref().is_none_or(|id| !withdrawn.contains(id)));
        self.messages.must_be_checked = false;
    }

    pub(super) fn on_sent_back(&mut self, agent: Agent, reason: UserComment) {
        self.planners.sent_back = Some(agent);
        self.messages.unread.push(PlannerMessage { agent, user_comment: reason, comment: None });
    }

    /// The messages that a planner reads together answer its open questions together.
    pub(super) fn on_briefed(&mut self, agent: Agent) {
        let read: Vec<_> =
            self.messages.unread.extract_if(.., |message| message.agent == agent).map(|it| it.user_comment).collect();
        self.messages.read.extend(read.iter().cloned());
        let from_the_team: Vec<_> = read.iter().filter(|comment| !comment.is_from_outside()).collect();
        let was_expected = self.has_asked(agent) || self.planners.sent_back == Some(agent);
        let mut answered = Vec::new();
        if !from_the_team.is_empty() {
            let writers =
                Vec::from_iter(BTreeSet::from_iter(from_the_team.iter().map(|comment| comment.from.as_str())));
            let words_of = |comment: &&UserComment| {
                if writers.len() > 1 { format!("{}: {}", comment.from, comment.text) } else { comment.text.to_string() }
            };
            let answer: Text = from_the_team.iter().map(words_of).collect::<Vec<_>>().join("\n\n").into();
            answered.extend(self.open_questions.extract_if(.., |question| question.agent == agent));
            for question in &answered {
                self.decisions.push(PlanDecision {
                    agent,
                    question: question.text.clone(),
                    answer: answer.clone(),
                    by: writers.join(", "),
                });
            }
            self.planners.human_acts += 1;
        }

        let Some(place) = self.planners.sessions.iter().position(|session| session.conversation.agent == agent) else {
            return;
        };
        let mut session = self.planners.sessions.remove(place);
        // Only a person renews an agent's turns, so agents cannot keep each other going.
        if session.human_acts != self.planners.human_acts {
            session.human_acts = self.planners.human_acts;
            session.conversation.begin_anew();
        }
        if !session.is_awake {
            session.is_awake = true;
            session.handed_to = None;
            session.last_said = None;
            session.conversation.idle_turns = 0;
        }
        session.has_delivered = false;
        session.has_a_change_been_refused = false;
        session.owes_reply |= !from_the_team.is_empty() && !was_expected;
        session.taken_as_answered = answered;
        session.briefed_at = self.artifacts.now();
        session.decisions_known = self.decisions.len();
        self.planners.sessions.push(session);
    }

    pub(super) fn keep_the_questions_open(&mut self, agent: Agent) {
        let Some(session) = self.session_mut(agent) else { return };
        for question in std::mem::take(&mut session.taken_as_answered) {
            if let Some(place) = self.decisions.iter().rposition(|it| it.agent == agent && it.question == question.text)
            {
                self.decisions.remove(place);
            }
            self.open_questions.push(question);
        }
        for session in &mut self.planners.sessions {
            session.decisions_known = session.decisions_known.min(self.decisions.len());
        }
        self.deliver_in_public(agent, |_| ());
    }

    pub(super) fn on_filed(&mut self, agent: Agent, version: u32, artifact: Artifact) {
        let is_new = version != self.artifacts.version(artifact.kind());
        self.artifacts.file(artifact, version);
        self.planners.sent_back.take_if(|planner| *planner == agent);
        self.with_session(agent, |session| {
            session.has_delivered = true;
            session.last_refusal = None;
            // People see a new version, which answers whatever they said.
            session.owes_reply &= !is_new;
        });
    }

    pub(super) fn on_handoff(&mut self, handoff: Handoff) {
        let Handoff { from, to, .. } = handoff;
        // An agent at rest has not made this offer itself.
        if self.session(from).is_some_and(|session| session.is_awake) && to != Agent::Appsec {
            self.deliver_in_public(from, |session| session.handed_to = Some(to));
        }
        self.issues.must_be_read |= to == Agent::DevLead && !self.issues.by_item.is_empty();
        self.planners.handoffs.push(handoff);
    }

    pub(super) fn ask(&mut self, agent: Agent, text: Text) {
        self.planners.comments_posted += 1;
        self.open_questions.push(PlannerQuestion { agent, text, number: self.planners.comments_posted });
    }

    /// For something that people get to see, which answers whatever they said.
    pub(super) fn deliver_in_public(&mut self, agent: Agent, update: impl FnOnce(&mut PlannerSession)) {
        self.with_session(agent, |session| {
            session.has_delivered = true;
            session.owes_reply = false;
            update(session);
        });
    }

    pub(super) fn with_session(&mut self, agent: Agent, update: impl FnOnce(&mut PlannerSession)) {
        if let Some(session) = self.session_mut(agent) {
            update(session);
        }
    }
}
