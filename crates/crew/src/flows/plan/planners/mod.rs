//! A planner's turns: when it works, and what it is told.

mod calls;

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::plan::ArtifactKind;
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Ending;
use forgecrew_domain::text::{Text, plain};
use serde_json::{Value, json};

use super::messages::{self, ChangedIssue, ShownArtifact};
use super::state::{PlanStage, PlannerSession};
use super::story::Plan;
use super::{PlanEvent, is_a_threat_model, view};
use crate::agent::turns::{HandIn, let_it_work};
use crate::agent::{AgentEvent, context};
use crate::event::LifecycleEvent;
use crate::step::{Stage, Step, record, record_all};
use crate::{Event, Render, Run};

impl Plan<'_> {
    /// Every call has its result before its agent hears anything else.
    pub(super) fn finish_turns(self) -> Stage {
        for session in self.state.planners.sessions.iter().filter(|session| session.is_awake) {
            let agent = session.conversation.agent;
            if let Some(call) = session.conversation.open_calls.front() {
                return self.carry_out(agent, call);
            }
            let is_free = self.pending_artifact(agent).is_none();
            let waits = session.handed_to.is_some() || (self.state.has_asked(agent) && !is_a_threat_model(self.run));
            if session.has_delivered && !session.owes_reply && (is_free || waits) {
                return record(PlanEvent::Rested { agent });
            }
            if let Some(text) = session.conversation.plain_reply()
                && !session.has_delivered
            {
                // Whoever has work to deliver, and writes a question in place of it, needs the answer.
                let is_a_question =
                    !is_free && !session.owes_reply && !is_a_threat_model(self.run) && text.contains('?');
                if is_a_question && self.state.messages.unread.iter().all(|message| message.agent != agent) {
                    return record(PlanEvent::Asked { agent, question: text.clone() });
                }
                if !is_a_threat_model(self.run) || session.owes_reply || is_free {
                    return record(PlanEvent::Said { agent, text: text.clone() });
                }
            }
        }
        Continue(())
    }

    pub(super) fn take_a_turn(self) -> Stage {
        let Some(session) = self.state.awake() else { return Continue(()) };
        let agent = session.conversation.agent;
        if !self.artifacts_new_to(session).is_empty() {
            return self.brief(agent);
        }
        let (origin, why) = match let_it_work(self.run, self.prepared, agent) {
            Continue(HandIn::Stuck(Ending::Blocked { origin, reason } | Ending::Failed { origin, reason })) => {
                (origin, reason)
            }
            Continue(other) => return other.end_the_run(self.run),
            // A planner that is out of money does not end the tasks, which have budgets of their own.
            Break(Step::Record(events)) if self.state.stage() == PlanStage::Building => match &events[..] {
                [Event::Lifecycle(LifecycleEvent::RunEnded(Ending::Blocked { origin, reason }))] => {
                    (*origin, reason.clone())
                }
                _ => return record_all(events),
            },
            Break(step) => return Break(step),
        };
        match self.pending_artifact(agent) {
            // An answer or a request that comes to nothing does not end the plan.
            None => {
                record(PlanEvent::Said { agent, text: messages::GaveNoAnswer { why }.render_in(self.run.locale()) })
            }
            Some(pending) => record(self.run.blocked(
                origin,
                messages::Undelivered { why, agent, pending, refusal: session.last_refusal.as_ref() },
            )),
        }
    }

    /// Wakes a planner, if need be, and tells it all that is new to it in one message.
    pub(super) fn brief<T>(self, agent: Agent) -> Stage<T> {
        let state = self.state;
        let Some(session) = state.session(agent) else { return context::start(agent, self.run, self.prepared) };
        let offer = state.offer_to(agent);
        let briefing = messages::Briefing {
            agent,
            tool: filing_tool_of(agent),
            is_woken: !session.is_awake,
            offer,
            product: self.product_new_to(session),
            files: if state.approved.is_some() && !session.is_awake { Some(&self.prepared.map) } else { None },
            has_a_change_been_refused: session.has_a_change_been_refused,
            earlier_words: if session.is_awake { &[] } else { state.words_behind_a_change() },
            amendment: if session.is_awake { None } else { state.amendment() },
            artifacts: self.artifacts_new_to(session),
            issues: self.issues_that_people_changed(),
            decisions: &state.decisions[session.decisions_known..],
            jobs: view::jobs(self.run, state),
            messages: state
                .messages
                .unread
                .iter()
                .filter(|message| message.agent == agent)
                .map(|it| &it.user_comment)
                .collect(),
            is_answer: state.has_asked(agent),
            pending: self.pending_artifact(agent),
            room: context::ARTIFACT.bytes(self.run.model_of(agent)),
        };
        let mut events = vec![AgentEvent::AgentTold { agent, text: briefing.render() }.into()];
        if offer.is_some() {
            events.push(PlanEvent::HandoffAccepted { agent }.into());
        }
        events.push(PlanEvent::Briefed { agent }.into());
        record_all(events)
    }

    /// What earlier plans have built, for a planner that has not been told anything yet.
    fn product_new_to(self, session: &PlannerSession) -> Option<messages::InheritedProduct> {
        if session.conversation.messages.len() != 1 {
            return None;
        }
        let product = self.prepared.memory.product.as_ref()?;
        let mut content = plain(product);
        let fields = content.as_object_mut()?;
        fields.remove("highest_rule_number");
        if matches!(session.conversation.agent, Agent::Creative | Agent::ProductOwner | Agent::UxDesigner) {
            fields.retain(|name, _| {
                !["architecture", "summaries", "election", "threats", "rfcs"].contains(&name.as_str())
            });
        }
        // Its stories were another plan's.
        fields.get_mut("architecture").and_then(Value::as_object_mut).map(|design| design.remove("stories"));
        prune(&mut content, EmptyLists::Drop);
        Some(messages::InheritedProduct {
            json: content.to_string(),
            is_built: !product.briefs.is_empty(),
            first_rule: product.highest_rule_number + 1,
        })
    }

    fn issues_that_people_changed(&self) -> Vec<ChangedIssue<'_>> {
        let mut changed = Vec::new();
        for story in &self.state.ready {
            let edit = self.state.issues.of(&story.id).and_then(|issue| issue.edit.as_ref());
            let is_closed = self.state.issues.is_closed(&story.id);
            if edit.is_some() || is_closed {
                changed.push(ChangedIssue { id: &story.id, edit, is_closed });
            }
        }
        changed
    }

    fn artifacts_new_to(self, session: &PlannerSession) -> Vec<ShownArtifact> {
        let role = roles::of(session.conversation.agent);
        let mut kinds = role.is_shown.to_vec();
        // Its own artifact is news to it when another run wrote that, as with appsec.
        if session.briefed_at == 0 && !session.is_awake {
            kinds.extend(role.delivers.map(|(kind, _)| kind));
        }
        let changed_at = |kind| {
            if sees_only_ready_stories(role.agent, kind) {
                self.state.milestones.stories_promoted_at
            } else {
                self.state.artifacts.changed(kind)
            }
        };
        let new = kinds.into_iter().filter(|kind| changed_at(*kind) > session.briefed_at);
        new.filter_map(|kind| self.shown_to(role.agent, kind)).collect()
    }

    /// In the form in which it is filed, so that a planner can correct its own.
    fn shown_to(self, agent: Agent, kind: ArtifactKind) -> Option<ShownArtifact> {
        let entry = self.state.artifacts.get(kind)?;
        let mut content = if sees_only_ready_stories(agent, kind) {
            json!({ "stories": plain(&self.state.ready) })
        } else {
            plain(&entry.artifact)
        };
        content.as_object_mut()?.remove("kind");
        prune(&mut content, EmptyLists::Drop);
        Some(ShownArtifact { name: kind, version: entry.version, json: content.to_string() })
    }
}

fn sees_only_ready_stories(agent: Agent, kind: ArtifactKind) -> bool {
    kind == ArtifactKind::Backlog && matches!(agent, Agent::Architect | Agent::DevLead | Agent::Appsec)
}

fn filing_tool_of(agent: Agent) -> Option<&'static str> {
    roles::of(agent).delivers.map(|(_, tool)| tool)
}

/// What a planner must not forget when its older turns are removed. Empty for any other agent.
pub(crate) fn reminder(run: &Run, agent: Agent) -> Text {
    let Some(plan) = run.plan() else { return Text::default() };
    messages::Reminder {
        tool: filing_tool_of(agent),
        pending: plan.pending_artifact_in(run, agent),
        decisions: &plan.decisions,
    }
    .render()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EmptyLists {
    Keep,
    Drop,
}

/// Removes what a model has filled with `null` or nothing, where it would leave it out. A file may be empty.
fn prune(value: &mut Value, empty_lists: EmptyLists) {
    let is_void = |value: &Value| match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty() && empty_lists == EmptyLists::Drop,
        _ => false,
    };
    match value {
        Value::Object(file) if file.contains_key("path") && file.contains_key("text") => {}
        Value::Object(fields) => {
            fields.retain(|_, field| !is_void(field));
            fields.values_mut().for_each(|field| prune(field, empty_lists));
        }
        Value::Array(items) => {
            items.retain(|item| !is_void(item));
            items.iter_mut().for_each(|item| prune(item, empty_lists));
        }
        _ => {}
    }
}
