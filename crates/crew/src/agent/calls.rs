//! What each of an agent's tool calls does.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::environment::in_workspace;
use forgecrew_domain::event::ParsedToolCall;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::gate::review::{Opinion, TestPlan, stated};
use forgecrew_domain::knowledge::LONGEST_QUERY;
use forgecrew_domain::mcp::McpTool;
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::Coverage;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunKind};
use forgecrew_domain::text::headline;
use forgecrew_domain::tool::SAVED_OUTPUT_PREFIX;

use super::results::{refusal, success};
use super::tools::{self, AskUser, Audience, ReviewVerdict, SubmitVerdict, Tool};
use super::turns::HandIn;
use super::{AgentEvent, Conversation, context, messages, results};
use crate::event::{CommandSearchEvent, ThreadEvent};
use crate::run::setup;
use crate::step::{Effect, Stage, Step, perform, record, record_all, report_a_bug};
use crate::{Render, Run, command_search};

pub(super) fn carry_out(
    run: &Run,
    prepared: &Prepared,
    conversation: &Conversation,
    call: &ParsedToolCall,
) -> Stage<HandIn> {
    let agent = conversation.agent;
    if let Some(tool) = run.mcp_tools(agent).find(|tool| tool.name() == *call.call.name) {
        return call_an_mcp_tool(run, agent, tool, call);
    }
    match understand(run, agent, call)? {
        tool if would_end_the_run(run, &tool) && conversation.comments_read < run.comments_for_agents().len() => {
            record(refusal(agent, messages::CommentsCameMeanwhile))
        }
        Tool::File(tool) if tool.path_to_read().is_some_and(is_a_saved_output) => {
            record(refusal(agent, messages::SavedOutputIsNoFile))
        }
        Tool::File(tool) => perform(Effect::UseFiles { agent, tool }),
        Tool::Recall(arguments) if arguments.query.len() > LONGEST_QUERY => {
            record(refusal(agent, messages::QueryTooLong { most: LONGEST_QUERY }))
        }
        Tool::Recall(arguments) => perform(Effect::SearchIndex { agent, query: arguments.query }),
        Tool::RunCommand(_) if run.lifecycle.is_outcome_unknown => {
            record(refusal(agent, messages::CommandOutcomeUnknown))
        }
        Tool::RunCommand(arguments) => {
            let seconds =
                arguments.timeout_seconds.filter(|it| (1..prepared.settings.limits.command_seconds).contains(it));
            let keeps_running = arguments.keep_running == Some(true);
            act(run, agent, Action::Command { command: arguments.command.into(), seconds, keeps_running })
        }
        Tool::LookAt(arguments) => perform(Effect::LookAt { agent, path: arguments.path }),
        Tool::RequestSetup(arguments) => request_setup(run, prepared, agent, arguments.reason),
        Tool::AskUser(arguments) => ask(run, conversation, arguments),
        Tool::ReportNoChange(arguments) => Continue(HandIn::Conclusion(arguments)),
        Tool::StartWork(_) => Continue(HandIn::Request),
        Tool::StayOut => Continue(HandIn::Nothing),
        Tool::TryCommands(arguments) => act(run, agent, command_search::action_of(run, prepared, arguments)),
        Tool::KeepTheCommands(arguments) => {
            record(CommandSearchEvent::CommandsKept { reason: arguments.reason.into() })
        }
        Tool::ReportBlocked(arguments) if agent == Agent::SetupEngineer => {
            command_search::give_up(run, &arguments.reason)
        }
        Tool::ReportBlocked(arguments) => record_all([
            success(agent, messages::ReportedBlocked),
            run.blocked(Origin::Model, messages::GaveUp { agent, reason: &arguments.reason }),
        ]),
        Tool::ReportDone(report) => Continue(HandIn::Report(report)),
        Tool::SubmitVerdict(verdict) if verdict.verdict == ReviewVerdict::NeedsUserDecision => ask(
            run,
            conversation,
            AskUser { question: verdict.summary, to: Some(Audience::Maintainers), still_waiting: None },
        ),
        Tool::SubmitVerdict(verdict) => take_a_verdict(run, agent, verdict),
        Tool::Delegate(arguments) => Continue(HandIn::TestPlan(TestPlan {
            cases: arguments.plan.trim().into(),
            concerns: stated(arguments.concerns),
        })),
        Tool::SubmitHypotheses(arguments) => Continue(HandIn::Hypotheses(arguments.hypotheses)),
        Tool::Propose(proposal) => Continue(HandIn::Proposal(proposal)),
        // A plan carries these out itself.
        Tool::Planning(_) => report_a_bug(run),
    }
}

/// A fix goes on after a verdict, and sees to new comments itself.
fn would_end_the_run(run: &Run, tool: &Tool) -> bool {
    match tool {
        Tool::ReportNoChange(_) | Tool::ReportBlocked(_) => true,
        Tool::SubmitVerdict(_) => run.start.kind == RunKind::Review,
        _ => false,
    }
}

/// Goes on with the tool that a call asks for, or else tells the agent what is wrong with the call.
fn understand(run: &Run, agent: Agent, made: &ParsedToolCall) -> Stage<Tool> {
    let name = &made.call.name;
    let Some(definition) = tools::named(agent, name).filter(|definition| (definition.is_offered)(run)) else {
        let tools = run.tools(agent).into_iter().map(|tool| tool.name).collect();
        return record(refusal(agent, messages::UnknownTool { name, tools }));
    };
    if made.holds_key {
        return record(refusal(agent, messages::CallHoldsAKey));
    }
    match definition.parse_as_meant(made.broken.as_ref().unwrap_or(&made.call.arguments)) {
        Ok(tool) => Continue(tool),
        Err(error) => record(refusal(
            agent,
            messages::BadArguments { name, error: error.to_string(), schema: &definition.spec.parameters },
        )),
    }
}

fn act<T>(run: &Run, agent: Agent, action: Action) -> Stage<T> {
    match run.approvals.denial_of(&action) {
        Some(denial) => record(refusal(agent, messages::CallDenied(denial))),
        None => Break(Step::Act(action)),
    }
}

fn is_a_saved_output(path: &str) -> bool {
    path.starts_with('/') && path.contains(SAVED_OUTPUT_PREFIX)
}

fn call_an_mcp_tool<T>(run: &Run, agent: Agent, tool: &McpTool, call: &ParsedToolCall) -> Stage<T> {
    if call.holds_key {
        return record(refusal(agent, messages::CallHoldsAKey));
    }
    if call.broken.is_some() {
        return record(refusal(agent, messages::ArgumentsAreNoObject));
    }
    if run.lifecycle.is_outcome_unknown {
        return record(refusal(agent, messages::McpOutcomeUnknown));
    }
    let arguments = tool.arguments_for_the_server(&call.call.arguments).into();
    let McpTool { server, tool, allowed, .. } = tool.clone();
    act(run, agent, Action::Mcp { agent, server, tool, arguments, allowed })
}

fn request_setup<T>(run: &Run, prepared: &Prepared, agent: Agent, reason: String) -> Stage<T> {
    if prepared.settings.setup.is_empty() {
        return record(refusal(agent, messages::NoSetup));
    }
    if let Some(outcome) = &run.sandbox.setup_outcome {
        return record(results::setup(agent, outcome, &prepared.settings));
    }
    let tree = run.checkpoint().unwrap_or(&prepared.base.tree);
    // The card shows what would get the network.
    if run.change().and_then(|change| change.diffed.as_ref()).is_none_or(|(diffed, _)| diffed != tree) {
        return perform(Effect::Diff(tree.clone()));
    }
    act(run, agent, setup::action_on(prepared, tree, Some(reason.into())))
}

/// The call stays open while the question waits. Its result is the comments that have come since.
fn ask<T>(run: &Run, conversation: &Conversation, arguments: AskUser) -> Stage<T> {
    let agent = conversation.agent;
    if run.thread.question.is_none() {
        return record(open_a_question(run, agent, arguments));
    }
    let mut output = context::comments(run, &run.thread.comments[conversation.comments_read..], run.model_of(agent));
    if agent.develops() && !run.start.repo.is_local() {
        output = format!("{}\n\n{}", output.trim_end(), messages::MayBeNoAnswer.render()).into();
    }
    record_all([
        AgentEvent::ToolFinished { agent, output, is_error: false }.into(),
        AgentEvent::CommentsRead { agent, count: run.thread.comments.len() }.into(),
    ])
}

fn open_a_question(run: &Run, agent: Agent, AskUser { question, to, still_waiting }: AskUser) -> ThreadEvent {
    if still_waiting == Some(true) && run.thread.last_question.as_ref().is_some_and(|last| last.agent == agent) {
        return ThreadEvent::QuestionKeptOpen;
    }
    let is_in_the_reporters_thread = run.reply_thread() == run.start.thread && run.start.assignment.is_none();
    // A reporter with write access can answer any question, and is only called where it is meant for them.
    let is_meant = to.map_or(run.start.task.author.role < Role::Developer, |to| to == Audience::Reporter);
    let is_for_the_reporter = is_meant && is_in_the_reporters_thread && !run.start.repo.is_local();
    ThreadEvent::QuestionAsked { agent, question: question.into(), is_for_the_reporter }
}

fn take_a_verdict(run: &Run, agent: Agent, submitted: SubmitVerdict) -> Stage<HandIn> {
    let SubmitVerdict { verdict, summary, mut findings, no_test_reason, rules } = submitted;
    for finding in findings.iter_mut().flatten() {
        finding.security.get_or_insert(agent == Agent::Auditor);
    }
    let opinion = Opinion::new(verdict == ReviewVerdict::Approved, summary, findings, no_test_reason);
    let (rules, missing) = coverage(run, &rules.unwrap_or_default());
    if agent == Agent::Reviewer && opinion.approved && !missing.is_empty() {
        return record(refusal(agent, messages::RulesUnchecked { missing }));
    }
    Continue(HandIn::Verdict(Opinion { rules, ..opinion }))
}

/// What a verdict says of each of the task's rules, and the rules of which it says nothing.
fn coverage<'a>(run: &'a Run, said: &[Coverage]) -> (Vec<Coverage>, Vec<&'a str>) {
    let tidied = |text: &Option<String>| stated(text.clone()).map(|text| headline(in_workspace(&text), 200));
    let mut found = Vec::new();
    let mut missing = Vec::new();
    for rule in run.start.assignment.iter().flat_map(|assignment| &assignment.rules) {
        match said.iter().find(|it| it.rule.trim().eq_ignore_ascii_case(&rule.id)) {
            Some(it) => found.push(Coverage {
                rule: rule.id.clone(),
                path: tidied(&it.path),
                test: tidied(&it.test),
                partly: it.partly.filter(|partly| *partly),
            }),
            None => missing.push(rule.id.as_str()),
        }
    }
    (found, missing)
}
