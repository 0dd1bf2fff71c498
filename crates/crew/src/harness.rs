//! The loop that every agent runs in: carry out its tool calls, tell it the news, call the model.

use serde_json::json;

use super::conversation::{Conversation, Note};
use super::templates::render;
use super::{Run, Step, compaction, context, end, folders, meter, results, router, stages};
use crate::agents::AgentTools;
use forgecrew_domain::action::Action;
use forgecrew_domain::arguments::fitted;
use forgecrew_domain::budget::Scope;
use forgecrew_domain::chat::{Picture, ToolSpec};
use forgecrew_domain::environment::in_workspace;
use forgecrew_domain::event::{Agent, Event, ParsedToolCall};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::DiscussionReply;
use forgecrew_domain::gate::review::{Opinion, TestPlan, stated};
use forgecrew_domain::knowledge::LONGEST_QUERY;
use forgecrew_domain::language::Language;
use forgecrew_domain::mcp::McpTool;
use forgecrew_domain::plan::Coverage;
use forgecrew_domain::run::{Ending, Prepared, RunKind};
use forgecrew_domain::text::headline;
use forgecrew_domain::tool::{FileTool, ReviewVerdict, SAVED_OUTPUT_PREFIX, Tool};

/// Replies in a row without a tool call after which the run fails.
const MOST_IDLE_TURNS: u32 = 3;
/// The agent is told when this many of its turns are left, and before that when this part of them is.
const LAST_TURNS: u32 = 4;
const EARLY_WARNING_SHARE: u32 = 5;

pub enum Progress {
    Step(Step),
    /// `report_done` was called. The flow gives that call its result, if the work goes on.
    Done {
        title: Option<String>,
        summary: String,
        replies: Vec<DiscussionReply>,
        tried: Vec<String>,
        template: Option<String>,
    },
    Verdict(Opinion),
    Plan(TestPlan),
    /// What the psychologist or anamnesis hands in.
    Finding(Tool),
    /// Its model gets nowhere.
    Stuck(Ending),
}

impl Progress {
    /// For a flow that has dealt with the calls that end its agent's work.
    pub fn into_step(self, run: &Run) -> Step {
        match self {
            Self::Step(step) => step,
            Self::Stuck(ending) => end(Event::RunEnded(ending)),
            Self::Done { .. } | Self::Verdict(_) | Self::Plan(_) | Self::Finding(_) => {
                end(run.failed(Origin::Infra, "bug", json!({})))
            }
        }
    }
}

pub fn next(run: &Run, prepared: &Prepared, agent: Agent) -> Progress {
    let Some(conversation) = run.conversation(agent) else {
        return Progress::Step(Step::Record(vec![context::start(agent, run, prepared)]));
    };
    match conversation.open_calls.front() {
        Some(call) => carry_out(run, prepared, conversation, call),
        None => next_turn(run, prepared, conversation),
    }
}

fn carry_out(run: &Run, prepared: &Prepared, conversation: &Conversation, call: &ParsedToolCall) -> Progress {
    let agent = conversation.agent;
    let refuse = |note: &str, facts| Step::Record(vec![results::refusal(agent, note, facts)]);
    let act = |action| match run.denial_of(&action) {
        Some(denial) => refuse("denied", json!(denial)),
        None => Step::Act(action),
    };
    if let Some(offered) = run.mcp_tools(agent).find(|it| it.name() == *call.call.name) {
        let arguments = offered.arguments_for_the_server(&call.call.arguments).into();
        let McpTool { server, tool, allowed, .. } = offered.clone();
        return Progress::Step(match &call.broken {
            _ if call.holds_key => refuse("holds_key", json!({})),
            Some(_) => refuse("no_object", json!({})),
            None if run.outcome_unknown => refuse("mcp_unknown", json!({})),
            None => act(Action::Mcp { agent, server, tool, arguments, allowed }),
        });
    }
    let tool = match understand(run, agent, call) {
        Ok(tool) => tool,
        Err(refusal) => return Progress::Step(Step::Record(vec![*refusal])),
    };
    Progress::Step(match tool {
        Tool::File(FileTool::ReadFile { path, .. } | FileTool::Search { path: Some(path), .. })
            if path.starts_with('/') && path.contains(SAVED_OUTPUT_PREFIX) =>
        {
            refuse("saved_output", json!({}))
        }
        Tool::File(tool) => Step::UseFiles { agent, tool },
        Tool::Recall { query } if query.len() > LONGEST_QUERY => refuse("long_query", json!({ "most": LONGEST_QUERY })),
        Tool::Recall { query } => Step::Recall { agent, query },
        Tool::SubmitHypotheses { .. } | Tool::Propose(_) => return Progress::Finding(tool),
        Tool::Run { .. } if run.outcome_unknown => refuse("outcome_unknown", json!({})),
        Tool::Run { command, timeout_seconds } => {
            let seconds = timeout_seconds.filter(|it| (1..prepared.settings.limits.command_seconds).contains(it));
            act(Action::Command { command: command.into(), seconds })
        }
        Tool::RequestSetup { .. } if prepared.settings.setup.is_empty() => refuse("no_setup", json!({})),
        Tool::RequestSetup { reason } => match &run.setup_outcome {
            Some(outcome) => Step::Record(vec![results::setup(agent, outcome, &prepared.settings)]),
            None => match run.checkpoint.as_ref().unwrap_or(&prepared.base.tree).clone() {
                // The card shows what would get the network.
                tree if run.diffed.as_ref().is_none_or(|(diffed, _)| *diffed != tree) => Step::Diff(tree),
                tree => act(stages::setup_on(prepared, &tree, Some(reason.into()))),
            },
        },
        Tool::AskUser { question }
        | Tool::SubmitVerdict { verdict: ReviewVerdict::NeedsUserDecision, summary: question, .. } => {
            Step::Record(match run.question {
                None => vec![Event::QuestionAsked { agent, question: question.into() }],
                Some(_) => {
                    let output = context::remarks(run, conversation.comments_read, run.model_of(agent));
                    let read = Event::CommentsRead { agent, count: run.remarks.len() };
                    vec![Event::ToolFinished { agent, output, is_error: false }, read]
                }
            })
        }
        Tool::ReportBlocked { reason } => Step::Record(vec![
            Event::ToolFinished { agent, output: render("prompts/notes#reported_blocked", ()), is_error: false },
            run.blocked(Origin::Model, "gave_up", json!({ "agent": agent, "reason": reason })),
        ]),
        Tool::ReportDone { title, summary, replies, tried, template } => {
            return Progress::Done {
                title,
                summary,
                replies: replies.unwrap_or_default(),
                tried: tried.unwrap_or_default(),
                template,
            };
        }
        Tool::SubmitVerdict { verdict, summary, mut findings, no_test_reason, rules } => {
            for finding in findings.iter_mut().flatten() {
                finding.security.get_or_insert(agent == Agent::Auditor);
            }
            let opinion = Opinion::new(verdict == ReviewVerdict::Approved, summary, findings, no_test_reason);
            let (rules, missing) = coverage(run, rules.unwrap_or_default());
            if missing.is_empty() || !opinion.approved || agent != Agent::Reviewer {
                return Progress::Verdict(Opinion { rules, ..opinion });
            }
            refuse("rules_unchecked", json!({ "missing": missing }))
        }
        Tool::Delegate { plan, concerns } => {
            return Progress::Plan(TestPlan { cases: plan.trim().into(), concerns: stated(concerns) });
        }
    })
}

/// What a verdict says of each of the task's rules, and those of which it says nothing.
fn coverage(run: &Run, said: Vec<Coverage>) -> (Vec<Coverage>, Vec<&str>) {
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    let tidy = |text: &Option<String>| stated(text.clone()).map(|text| headline(in_workspace(&text), 200));
    for rule in run.start.assignment.iter().flat_map(|it| &it.rules) {
        match said.iter().find(|it| it.rule.trim().eq_ignore_ascii_case(&rule.id)) {
            Some(it) => found.push(Coverage { rule: rule.id.clone(), path: tidy(&it.path), test: tidy(&it.test) }),
            None => missing.push(rule.id.as_str()),
        }
    }
    (found, missing)
}

/// The tool that a call asks for, or else the result that explains what is wrong with it.
fn understand(
    run: &Run,
    agent: Agent,
    ParsedToolCall { call, broken, holds_key }: &ParsedToolCall,
) -> Result<Tool, Box<Event>> {
    let refusal = |note, facts| Box::new(results::refusal(agent, note, facts));
    let Some(spec) = agent.tools().into_iter().find(|tool| tool.name == *call.name) else {
        let tools: Vec<_> = run.tools(agent).into_iter().map(|tool| tool.name).collect();
        return Err(refusal("unknown_tool", json!({ "name": call.name, "tools": tools })));
    };
    if *holds_key {
        return Err(refusal("holds_key", json!({})));
    }
    Tool::parse(&call.name, &fitted(broken.as_ref().unwrap_or(&call.arguments), &spec.parameters)).map_err(|error| {
        refusal("bad_arguments", json!({ "name": call.name, "error": error.to_string(), "schema": spec.parameters }))
    })
}

fn next_turn(run: &Run, prepared: &Prepared, conversation: &Conversation) -> Progress {
    let (agent, settings) = (conversation.agent, &prepared.settings);
    let Some(model) = run.model_for_a_call(agent) else {
        return Progress::Step(end(run.failed(Origin::Infra, "bug", json!({}))));
    };
    let (cap, origin) = (agent.cap(&settings.limits), Origin::Model);
    let whole_reply = model.price.worst_case(conversation.most_tokens(), model.max_output_tokens);
    let is_short_of_money = meter::left_for(run, agent, settings.budget) < whole_reply;
    let why = |name| {
        run.reason(
            name,
            json!({ "agent": agent, "model": model.to_string(), "cap": cap, "cut_off": conversation.unanswered, "is_short_of_money": is_short_of_money }),
        )
    };

    if let Some(shortfall) = &run.shortfall {
        let is_its_own = run.start.kind.is_retrospective() && shortfall.usage.scope == Scope::Task;
        let facts = json!({ "agent": agent, "it": shortfall, "left": shortfall.usage.left(), "local": run.start.repo.is_local(), "goes_on": matches!(run.start.kind, RunKind::Fix | RunKind::Plan) });
        return Progress::Step(end(run.blocked(
            Origin::Policy,
            if is_its_own { "learning_budget" } else { "budget" },
            facts,
        )));
    }
    if conversation.idle_turns >= MOST_IDLE_TURNS {
        return Progress::Stuck(Ending::Failed { origin, reason: why("idle") });
    }
    if conversation.repeats >= 2 * Conversation::REPEATS_TO_WARN {
        return Progress::Stuck(Ending::Failed { origin, reason: why("loop") });
    }
    if conversation.iterations >= cap {
        return Progress::Stuck(Ending::Blocked { origin, reason: why("iterations") });
    }
    if let Some(events) = news(run, prepared, conversation) {
        return Progress::Step(Step::Record(events));
    }
    // The provider's last count may have been of fewer tools.
    let others = run.mcp_tools(agent).map(|tool| tool.spec().bytes());
    let left_out = run.router().iter().flat_map(|_| agent.tools()).map(ToolSpec::bytes).sum::<u64>();
    let pictures = Picture::TOKENS * run.pictures_for(agent).len() as u64;
    let tokens = conversation.most_tokens().saturating_add(others.sum::<u64>() + left_out + pictures);
    if compaction::is_due(conversation, &model) {
        match compaction::next(run, conversation, model.clone(), tokens, settings.budget) {
            Some(step) => return Progress::Step(step),
            None if conversation.overflowed => {
                return Progress::Stuck(Ending::Failed { origin, reason: why("overflow") });
            }
            // Only our estimate says that it is too long, so the provider gets to decide.
            None => {}
        }
    }
    let step = meter::call(run, agent, model, tokens, settings.budget);
    let is_covered = matches!(step, Step::CallModel(_));
    Progress::Step(is_covered.then(|| router::next(run, agent, settings.budget)).flatten().unwrap_or(step))
}

/// All that the agent should hear before its next turn, as one message.
fn news(run: &Run, prepared: &Prepared, conversation: &Conversation) -> Option<Vec<Event>> {
    let agent = conversation.agent;
    let note = |name: &str, facts| render(&format!("prompts/notes#{name}"), facts);
    let mut parts = Vec::new();
    if let Some(stop) = conversation.unanswered {
        parts.push(note(
            "no_call",
            json!({ "stop": stop, "agent": agent, "reviews": agent.reviews(), "plans": agent.plans() }),
        ));
    }
    parts.extend(conversation.notes.iter().map(|waiting| match waiting {
        Note::WorkspaceRestored { lost_changes } => note("restored", json!({ "lost_changes": lost_changes })),
        Note::Retried { by } => note("retried", json!({ "by": by })),
        Note::BaseFails => note(
            "base_fails",
            json!({ "baseline": context::baseline(run), "room": context::output_limit(&prepared.settings) / 4 }),
        ),
        Note::LittleBudgetLeft { percent_spent } => note("little_budget_left", json!({ "percent": percent_spent })),
        Note::Repeating => note("repeating", json!({})),
        Note::Language => context::language(run.language().unwrap_or(&Language::english())),
    }));
    parts.extend(folders::news(prepared, conversation, run.model_of(agent)));
    let unread = conversation.comments_read < run.remarks.len();
    if unread {
        let remarks = context::remarks(run, conversation.comments_read, run.model_of(agent));
        parts.extend(Some(remarks).filter(|remarks| !remarks.trim().is_empty()));
    }
    let cap = agent.cap(&prepared.settings.limits);
    let left = cap - conversation.iterations;
    if [LAST_TURNS, LAST_TURNS.max(cap / EARLY_WARNING_SHARE)].contains(&left) && !conversation.was_just_told() {
        parts.push(note("last_turns", json!({ "left": left, "are_the_last": left == LAST_TURNS })));
    }
    let text = parts.iter().map(|part| part.as_str()).collect::<Vec<_>>().join("\n\n").into();
    let told = (!parts.is_empty()).then_some(Event::AgentTold { agent, text });
    let read = unread.then_some(Event::CommentsRead { agent, count: run.remarks.len() });
    Some(told.into_iter().chain(read).collect::<Vec<_>>()).filter(|events| !events.is_empty())
}
