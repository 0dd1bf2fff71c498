//! One planning agent's turns: what it is told, and what its own tools do.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::{Value, json};

use super::state::{Phase, PlannerSession};
use super::{Flow, near_duplicates, plan, prompt, refusal};
use crate::agents::AgentTools;
use crate::harness::{self, Progress};
use crate::stages::{Stage, record};
use crate::{Run, Step, context};
use forgecrew_domain::arguments::fit_to_the_schema;
use forgecrew_domain::chat::{Message, Stop};
use forgecrew_domain::event::{Agent, Event, ParsedToolCall};
use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::plan::validation::{ValidationContext, validate};
use forgecrew_domain::plan::{Artifact, ArtifactKind, PlanEvent, roles};
use forgecrew_domain::run::{Ending, RunKind};
use forgecrew_domain::text::{Text, clip, plain};

/// So that a comment can show it, and the next agent's context can hold it.
const ARGUMENT_BYTES: usize = 60_000;
const MOST_PROBLEMS: usize = 20;

impl Flow<'_> {
    /// Every call has its result before its agent hears anything else.
    pub(super) fn finish_turns(self) -> Stage {
        for desk in self.plan.desks.iter().filter(|desk| desk.is_awake) {
            let (talk, agent) = (&desk.conversation, desk.conversation.agent);
            if let Some(call) = talk.open_calls.front() {
                return self.carry_out(agent, call);
            }
            let is_free = self.duty(agent).is_none();
            let waits =
                desk.handed_to.is_some() || (self.plan.has_asked(agent) && self.run.start.kind == RunKind::Plan);
            if desk.is_through && !desk.owes_reply && (is_free || waits) {
                return plan([PlanEvent::Rested { agent }]);
            }
            // A plain reply is an answer, where one is due or nothing else is.
            if let (Some(Stop::Complete), Some(Message::Assistant { text, .. })) =
                (talk.unanswered, talk.messages.last())
                && (desk.owes_reply || is_free)
                && text.chars().any(char::is_alphanumeric)
            {
                return plan([PlanEvent::Said { agent, text: text.clone() }]);
            }
        }
        Continue(())
    }

    pub(super) fn take_a_turn(self) -> Stage {
        let Some(desk) = self.plan.desks.iter().rfind(|desk| desk.is_awake) else { return Continue(()) };
        let agent = desk.conversation.agent;
        if !self.news_for(desk).is_empty() {
            return self.brief(agent);
        }
        let (origin, why) = match harness::next(self.run, self.prepared, agent) {
            Progress::Stuck(Ending::Blocked { origin, reason } | Ending::Failed { origin, reason }) => (origin, reason),
            // The tasks have budgets of their own.
            Progress::Step(Step::Record(events)) if self.plan.phase() == Phase::Building => match &events[..] {
                [Event::RunEnded(Ending::Blocked { origin, reason })] => (*origin, reason.clone()),
                _ => return record(events),
            },
            progress => return Break(progress.into_step(self.run)),
        };
        match self.duty(agent) {
            // An answer or a request that comes to nothing does not end the plan.
            None => plan([PlanEvent::Said { agent, text: self.run.reason("gave_no_answer", json!({ "why": why })) }]),
            Some(duty) => {
                let facts = json!({ "why": why, "agent": agent, "duty": duty, "refusal": desk.last_refusal });
                record([Event::RunEnded(Ending::Blocked { origin, reason: self.run.reason("undelivered", facts) })])
            }
        }
    }

    /// Wakes an agent, if need be, and tells it all that is new to it in one message.
    pub(super) fn brief<T>(self, agent: Agent) -> Stage<T> {
        let Some(desk) = self.plan.desk(agent) else { return record([context::start(agent, self.run, self.prepared)]) };
        let unread_messages: Vec<_> =
            self.plan.unread_messages.iter().filter(|it| it.agent == agent).map(|it| &it.user_comment).collect();
        let issues = self.plan.ready.iter().filter_map(|story| {
            let (edit, is_closed) = (&self.plan.issues.get(&story.id)?.edit, self.plan.is_closed(&story.id));
            (edit.is_some() || is_closed).then(|| json!({ "id": story.id, "edit": edit, "is_closed": is_closed }))
        });
        let offer = self.plan.offer_to(agent);
        let facts = json!({
            "agent": agent,
            "tool": roles::of(agent).delivers.map(|(_, tool)| tool),
            "is_woken": !desk.is_awake,
            "offer": offer,
            "artifacts": self.news_for(desk),
            "issues": issues.collect::<Vec<_>>(),
            "decisions": self.plan.decisions[desk.decisions_known..],
            "jobs": if self.plan.approved.is_some() { super::view::jobs(self.run) } else { Vec::new() },
            "letters": unread_messages,
            "is_answer": self.plan.has_asked(agent),
            "duty": self.duty(agent),
            "room": context::ARTIFACT.bytes(self.run.model_of(agent)),
        });
        let events =
            offer.map(|_| PlanEvent::HandoffAccepted { agent }).into_iter().chain([PlanEvent::Briefed { agent }]);
        record([Event::AgentTold { agent, text: prompt("briefing", facts) }].into_iter().chain(events.map(Event::Plan)))
    }

    /// Its own artifact is among them when another run wrote it, as with appsec.
    fn news_for(self, desk: &PlannerSession) -> Vec<Value> {
        let (role, artifacts) = (roles::of(desk.conversation.agent), &self.plan.artifacts);
        let own = role.delivers.map(|(kind, _)| kind).filter(|_| desk.briefed_at == 0 && !desk.is_awake);
        let changed = |kind| match self.sees_only_ready_stories(role.agent, kind) {
            true => self.plan.promoted_at,
            false => artifacts.changed(kind),
        };
        let new = role.is_shown.iter().copied().chain(own).filter(|kind| changed(*kind) > desk.briefed_at);
        new.filter_map(|kind| self.shown(role.agent, kind)).collect()
    }

    fn sees_only_ready_stories(self, agent: Agent, kind: ArtifactKind) -> bool {
        kind == ArtifactKind::Backlog && matches!(agent, Agent::Architect | Agent::DevLead | Agent::Appsec)
    }

    /// In the form in which it is filed, so that an agent can correct its own.
    fn shown(self, agent: Agent, kind: ArtifactKind) -> Option<Value> {
        let entry = self.plan.artifacts.get(kind)?;
        let mut content = match self.sees_only_ready_stories(agent, kind) {
            true => json!({ "stories": plain(&self.plan.ready) }),
            false => plain(&entry.artifact),
        };
        content.as_object_mut()?.remove("kind");
        prune(&mut content, true);
        Some(json!({ "name": kind, "version": entry.version, "json": content.to_string() }))
    }

    fn carry_out(self, agent: Agent, made: &ParsedToolCall) -> Stage {
        let (name, role) = (made.call.name.as_str(), roles::of(agent));
        let ends_the_plan = name == "report_blocked" && self.duty(agent).is_some();
        let is_ours = !["read_file", "search", "recall"].contains(&name) && !ends_the_plan && !made.holds_key;
        let Some(spec) = agent.tools().into_iter().find(|tool| is_ours && tool.name == name) else {
            return Break(harness::next(self.run, self.prepared, agent).into_step(self.run));
        };
        let refuse = |problems: Vec<String>| {
            let shown = &problems[..problems.len().min(MOST_PROBLEMS)];
            record([refusal(agent, "refused", json!({ "problems": shown, "more": problems.len() - shown.len() }))])
        };
        let written = made.broken.as_ref().unwrap_or(&made.call.arguments);
        let mut arguments = match written.parse::<Value>() {
            _ if written.len() > ARGUMENT_BYTES => {
                return refuse(vec![format!("A call has at most {ARGUMENT_BYTES} bytes. Be briefer.")]);
            }
            Ok(arguments) => arguments,
            Err(error) => return refuse(vec![format!("The arguments are not JSON: {error}.")]),
        };
        fit_to_the_schema(&mut arguments, &spec.parameters);
        prune(&mut arguments, false);
        let mut problems = against_the_schema(&arguments, &spec.parameters);

        let kind = role.delivers.map(|(kind, _)| kind).unwrap_or(ArtifactKind::Brief);
        let text = |key: &str| Text::from(arguments[key].as_str().unwrap_or_default().trim());
        let done = |events: Vec<PlanEvent>, note: &str, facts| {
            let result = Event::ToolFinished { agent, output: prompt(note, facts), is_error: false };
            record(events.into_iter().map(Event::Plan).chain([result]))
        };
        let artifact = match name {
            _ if role.delivers.is_some_and(|(_, tool)| tool == name) => {
                let parsed = Artifact::parse(kind, arguments.clone()).map_err(|error| format!("{error}."));
                parsed.inspect_err(|error| problems.extend(problems.is_empty().then(|| error.clone()))).ok()
            }
            _ if !problems.is_empty() => None,
            "keep" if agent == Agent::DevLead && self.plan.tasks_corrected_at > self.plan.artifacts.filed(kind) => {
                return refuse(vec![prompt("tasks_corrected", json!({})).to_string()]);
            }
            "keep" => match self.plan.artifacts.get(kind) {
                Some(entry) => Some(entry.artifact.clone()),
                None => return refuse(vec!["You have filed nothing yet.".into()]),
            },
            "reply" => return done(vec![PlanEvent::Said { agent, text: text("text") }], "replied", json!({})),
            "report_blocked" => {
                return done(vec![PlanEvent::Said { agent, text: text("reason") }], "replied", json!({}));
            }
            "ask_user" => {
                let facts = json!({ "waits": self.run.start.kind == RunKind::Plan });
                return done(vec![PlanEvent::Asked { agent, question: text("question") }], "asked", facts);
            }
            "hand_over" => match roles::addressee(&text("to")).filter(|(to, _)| role.may_ask.contains(to)) {
                Some((to, _)) => return done(self.offer(agent, to, text("note")), "handed_over", json!({ "to": to })),
                None => {
                    return record([refusal(
                        agent,
                        "no_such_colleague",
                        json!({ "choices": role.may_ask, "area": roles::area_of(&text("to")) }),
                    )]);
                }
            },
            _ => {
                let found = serde_json::from_value(arguments["name"].clone()).ok().and_then(|it| self.shown(agent, it));
                let room = context::ARTIFACT.bytes(self.run.model_of(agent));
                return done(Vec::new(), "artifact", json!({ "it": found, "room": room }));
            }
        };
        match artifact.map(|artifact| validate(artifact, &self.ground())) {
            Some(Ok(artifact)) if problems.is_empty() => {
                let filed = PlanEvent::Filed { agent, version: self.plan.artifacts.version_of(&artifact), artifact };
                let facts = self.after_filing(agent, filed.clone());
                done(vec![filed], "filed", facts)
            }
            vetted => refuse([problems, vetted.and_then(Result::err).unwrap_or_default()].concat()),
        }
    }

    fn ground(&self) -> ValidationContext<'_> {
        let plan = self.plan;
        ValidationContext {
            artifacts: &plan.artifacts,
            ready: &plan.ready,
            closed: plan.ready.iter().map(|story| story.id.as_str()).filter(|id| plan.is_closed(id)).collect(),
            started: plan.started(),
            is_new: !self.prepared.settings.has_tests(),
            rules: &self.prepared.settings.plan,
        }
    }

    /// What is left to do once this is filed.
    fn after_filing(self, agent: Agent, filed: PlanEvent) -> Value {
        let mut plan = self.plan.clone();
        plan.apply(filed, None);
        let stories =
            plan.artifacts.backlog().filter(|_| agent == Agent::ProductOwner).into_iter().flat_map(|it| it.live());
        let drafts = stories.filter(|it| !it.lacks().is_empty()).map(|it| json!({ "id": it.id, "lacks": it.lacks() }));
        let kind = [(Agent::Creative, NodeKind::Rule), (Agent::ProductOwner, NodeKind::Story)]
            .into_iter()
            .find(|it| it.0 == agent);
        json!({
            "twins": kind.map_or_else(Vec::new, |(_, kind)| near_duplicates::of(kind, &plan.artifacts, &self.prepared.memory.known)),
            "agent": agent,
            "tool": roles::of(agent).delivers.map(|(_, tool)| tool),
            "duty": Flow { plan: &plan, ..self }.duty(agent),
            "drafts": drafts.collect::<Vec<_>>(),
            "owes_reply": plan.desk(agent).is_some_and(|desk| desk.owes_reply),
        })
    }
}

/// What a planning agent must not forget when its older turns are removed. Empty for any other.
pub fn reminder(run: &Run, agent: Agent) -> Text {
    let Some((_, tool)) = roles::of(agent).delivers else { return Text::default() };
    let duty = if run.start.kind == RunKind::ThreatModel { run.plan.unstudied() } else { run.plan.duty(agent) };
    prompt("reminder", json!({ "agent": agent, "tool": tool, "duty": duty, "decisions": run.plan.decisions }))
}

/// Models fill what they would leave out with `null` or nothing. A file may be empty.
fn prune(value: &mut Value, lists_too: bool) {
    let is_void = |value: &Value| {
        value.is_null()
            || value.as_str().is_some_and(|text| text.trim().is_empty())
            || (lists_too && value.as_array().is_some_and(Vec::is_empty))
    };
    match value {
        Value::Object(fields) if fields.contains_key("path") && fields.contains_key("text") => {}
        Value::Object(fields) => {
            fields.retain(|_, field| !is_void(field));
            fields.values_mut().for_each(|field| prune(field, lists_too));
        }
        Value::Array(items) => {
            items.retain(|item| !is_void(item));
            items.iter_mut().for_each(|item| prune(item, lists_too));
        }
        _ => {}
    }
}

fn against_the_schema(arguments: &Value, schema: &Value) -> Vec<String> {
    fn leaves(error: &boon::ValidationError) -> Vec<String> {
        match error.causes.as_slice() {
            [] => vec![clip(&format!("{error}.").replace("at '': ", "").replace("at '/", "At '"), 300).into_owned()],
            causes => causes.iter().flat_map(leaves).collect(),
        }
    }
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("tool:/", schema.clone()).expect("it is the only one");
    let index = compiler.compile("tool:/", &mut schemas).expect("the tools' schemas are valid");
    schemas.validate(arguments, index).err().map_or_else(Vec::new, |error| leaves(&error))
}
