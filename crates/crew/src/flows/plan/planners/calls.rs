//! What the planners' own tools do.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::arguments::fit_to_the_schema;
use forgecrew_domain::event::ParsedToolCall;
use forgecrew_domain::knowledge::NodeKind;
use forgecrew_domain::plan::validation::{ValidationContext, validate};
use forgecrew_domain::plan::{Artifact, Product};
use forgecrew_domain::roles;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::{Text, clip};
use serde_json::Value;

use super::{EmptyLists, filing_tool_of, prune};
use crate::Render;
use crate::agent::context;
use crate::agent::results::{refusal, success};
use crate::agent::tools::{self, HandOver, PlanningTool, Tool, ToolDefinition};
use crate::agent::turns::let_it_work;
use crate::flows::plan::amendments::RuleChange;
use crate::flows::plan::near_duplicates::Compared;
use crate::flows::plan::story::Plan;
use crate::flows::plan::view::DraftStory;
use crate::flows::plan::{PlanEvent, is_a_threat_model, messages};
use crate::step::{Stage, record, record_all, report_a_bug};

/// A comment has to be able to show a call's arguments, and the next planner's context to hold them.
const ARGUMENT_BYTES: usize = 60_000;
const MOST_PROBLEMS: usize = 20;

impl Plan<'_> {
    pub(super) fn carry_out(self, agent: Agent, made: &ParsedToolCall) -> Stage {
        let Some(definition) = self.planning_tool_of(agent, made) else {
            return let_it_work(self.run, self.prepared, agent)?.end_the_run(self.run);
        };
        let arguments = read_arguments(agent, made, definition)?;
        let mut problems = against_the_schema(&arguments, &definition.spec.parameters);
        match definition.parse(arguments) {
            // One refusal names all that is wrong with an artifact.
            Ok(Tool::Planning(PlanningTool::File(artifact))) => self.file(agent, artifact, problems),
            Ok(tool) if problems.is_empty() => self.use_a_tool(agent, tool),
            Ok(_) => refuse(agent, &problems),
            Err(error) => {
                if problems.is_empty() {
                    problems.push(format!("{error}."));
                }
                refuse(agent, &problems)
            }
        }
    }

    /// `None` for a call that is carried out, or refused, as any agent's.
    fn planning_tool_of(self, agent: Agent, made: &ParsedToolCall) -> Option<&'static ToolDefinition> {
        if made.holds_key {
            return None;
        }
        // A planner that gives up ends the plan only if it has something to deliver.
        let gives_up_a_request =
            made.call.name.as_str() == tools::REPORT_BLOCKED && self.pending_artifact(agent).is_none();
        tools::named(agent, &made.call.name).filter(|tool| tool.is_for_planning || gives_up_a_request)
    }

    fn use_a_tool(self, agent: Agent, tool: Tool) -> Stage {
        let say = |text: &str| {
            record_all([PlanEvent::Said { agent, text: text.trim().into() }.into(), success(agent, messages::Replied)])
        };
        match tool {
            Tool::ReportBlocked(arguments) => say(&arguments.reason),
            Tool::Planning(PlanningTool::Reply(text)) => say(&text),
            // What was written before the question would pass for its answer.
            Tool::Planning(PlanningTool::AskThePeople { .. })
                if self.state.messages.unread.iter().any(|it| it.agent == agent) =>
            {
                record(refusal(agent, crate::agent::messages::CommentsCameMeanwhile))
            }
            Tool::Planning(PlanningTool::AskThePeople { is_still_waiting: true, .. })
                if self.state.session(agent).is_some_and(|session| !session.taken_as_answered.is_empty()) =>
            {
                record_all([PlanEvent::QuestionsKeptOpen { agent }.into(), success(agent, messages::StillWaiting)])
            }
            Tool::Planning(PlanningTool::AskThePeople { question, .. }) => record_all([
                PlanEvent::Asked { agent, question: question.trim().into() }.into(),
                success(agent, messages::Asked { waits: !is_a_threat_model(self.run) }),
            ]),
            Tool::Planning(PlanningTool::HandOver(request)) => self.hand_over(agent, &request),
            Tool::Planning(PlanningTool::ReadArtifact(kind)) => {
                let room = context::ARTIFACT.bytes(self.run.model_of(agent));
                record(success(agent, messages::ArtifactRead { artifact: self.shown_to(agent, kind), room }))
            }
            Tool::Planning(PlanningTool::Keep) => self.file_the_last_version_again(agent),
            _ => report_a_bug(self.run),
        }
    }

    fn hand_over(self, agent: Agent, request: &HandOver) -> Stage {
        let choices = roles::of(agent).may_ask;
        let name = request.to.trim();
        let Some((to, _)) = roles::addressee(name).filter(|(to, _)| choices.contains(to)) else {
            return record(refusal(agent, messages::NoSuchColleague { choices, area: roles::area_of(name) }));
        };
        let mut events = self.offer(agent, to, request.note.trim().into());
        events.push(success(agent, messages::HandedOver { to }));
        record_all(events)
    }

    fn file_the_last_version_again(self, agent: Agent) -> Stage {
        let Some((kind, _)) = roles::of(agent).delivers else { return report_a_bug(self.run) };
        let artifacts = &self.state.artifacts;
        if agent == Agent::DevLead && self.state.milestones.tasks_corrected_at > artifacts.filed(kind) {
            return refuse(agent, &[messages::TasksWereCorrected.render().to_string()]);
        }
        match artifacts.get(kind) {
            Some(entry) => self.file(agent, entry.artifact.clone(), Vec::new()),
            None => refuse(agent, &["You have filed nothing yet.".into()]),
        }
    }

    fn file(self, agent: Agent, artifact: Artifact, mut problems: Vec<String>) -> Stage {
        let product = self.prepared.memory.product.clone().unwrap_or_default();
        let changes = self.state.amendment().map(|amendment| amendment.rules).unwrap_or_default();
        match validate(artifact, &self.validation_context(&product, &changes)) {
            Ok(artifact) if problems.is_empty() => {
                let filed = PlanEvent::Filed { agent, version: self.state.artifacts.version_of(&artifact), artifact };
                let output = self.what_is_left_after(agent, filed.clone());
                record_all([
                    filed.into(),
                    crate::agent::AgentEvent::ToolFinished { agent, output, is_error: false }.into(),
                ])
            }
            Ok(_) => refuse(agent, &problems),
            Err(further_problems) => {
                problems.extend(further_problems);
                refuse(agent, &problems)
            }
        }
    }

    fn validation_context<'a>(&'a self, product: &'a Product, changes: &'a [RuleChange]) -> ValidationContext<'a> {
        let plan = self.state;
        ValidationContext {
            artifacts: &plan.artifacts,
            ready: &plan.ready,
            closed: plan.ready.iter().map(|story| story.id.as_str()).filter(|id| plan.issues.is_closed(id)).collect(),
            started: plan.started_jobs(),
            is_new: !self.prepared.settings.has_tests(),
            rules: &self.prepared.settings.plan,
            product,
            approved_rules: plan.approved_rules().unwrap_or_default(),
            changed_rules: changes.iter().map(|change| change.id.as_str()).collect(),
        }
    }

    fn what_is_left_after(self, agent: Agent, filed: PlanEvent) -> Text {
        let mut plan = self.state.clone();
        plan.apply(filed, None);
        let known = &self.prepared.memory.known;
        let filed = messages::Filed {
            tool: filing_tool_of(agent),
            pending: plan.pending_artifact_in(self.run, agent),
            drafts: if agent == Agent::ProductOwner { DraftStory::all_of(&plan) } else { Vec::new() },
            near_duplicates: match agent {
                Agent::Creative => Compared::new(NodeKind::Rule, &plan.artifacts, known).by_words(),
                Agent::ProductOwner => Compared::new(NodeKind::Story, &plan.artifacts, known).by_words(),
                _ => Vec::new(),
            },
            owes_reply: plan.session(agent).is_some_and(|session| session.owes_reply),
        };
        filed.render()
    }
}

fn read_arguments(agent: Agent, made: &ParsedToolCall, definition: &ToolDefinition) -> Stage<Value> {
    let written = made.broken.as_ref().unwrap_or(&made.call.arguments);
    if written.len() > ARGUMENT_BYTES {
        return refuse(agent, &[format!("A call has at most {ARGUMENT_BYTES} bytes. Be briefer.")]);
    }
    let mut arguments = match written.parse::<Value>() {
        Ok(arguments) => arguments,
        Err(error) => return refuse(agent, &[format!("The arguments are not JSON: {error}.")]),
    };
    fit_to_the_schema(&mut arguments, &definition.spec.parameters);
    prune(&mut arguments, EmptyLists::Keep);
    Continue(arguments)
}

fn refuse<T>(agent: Agent, problems: &[String]) -> Stage<T> {
    let shown = &problems[..problems.len().min(MOST_PROBLEMS)];
    record(refusal(agent, messages::CallRefused { problems: shown, more: problems.len() - shown.len() }))
}

fn against_the_schema(arguments: &Value, schema: &Value) -> Vec<String> {
    let mut compiler = boon::Compiler::new();
    let mut schemas = boon::Schemas::new();
    compiler.add_resource("tool:/", schema.clone()).expect("it is the only one");
    let index = compiler.compile("tool:/", &mut schemas).expect("the tools' schemas are valid");
    schemas.validate(arguments, index).err().map_or_else(Vec::new, |error| innermost_causes(&error))
}

fn innermost_causes(error: &boon::ValidationError) -> Vec<String> {
    if error.causes.is_empty() {
        let sentence = format!("{error}.").replace("at '': ", "").replace("at '/", "At '");
        return vec![clip(&sentence, 300).into_owned()];
    }
    error.causes.iter().flat_map(innermost_causes).collect()
}
