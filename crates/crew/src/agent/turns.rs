//! The loop that every agent runs in: carry out its tool calls, tell it the news, call the model.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::budget::{Scope, Shortfall};
use forgecrew_domain::chat::{Model, Picture};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::gate::review::{Opinion, TestPlan};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, Prepared};

use super::tools::{self, HypothesisArguments, ProposalArguments, Report, ReportNoChange};
use super::{Conversation, calls, compaction, context, messages, meter, news, router};
use crate::event::{Event, LifecycleEvent};
use crate::step::{Stage, Step, record, record_all, report_a_bug};
use crate::{Render, Run};

/// Replies in a row without a tool call after which the run fails.
const MOST_IDLE_TURNS: u32 = 3;

/// How an agent's work ends. The flow gives the agent's last call its result, if the work goes on.
pub(crate) enum HandIn {
    Report(Report),
    Conclusion(ReportNoChange),
    /// The guide names work that a message asks for.
    Request,
    /// The message that it has read was not for the crew.
    Nothing,
    Verdict(Opinion),
    TestPlan(TestPlan),
    Hypotheses(Vec<HypothesisArguments>),
    Proposal(ProposalArguments),
    /// Its model gets nowhere.
    Stuck(Ending),
}

impl HandIn {
    /// For a flow that has dealt with all that its agent can hand in, but for being stuck.
    pub(crate) fn end_the_run<T>(self, run: &Run) -> Stage<T> {
        match self {
            Self::Stuck(ending) => record(LifecycleEvent::RunEnded(ending)),
            Self::Report(_)
            | Self::Conclusion(_)
            | Self::Request
            | Self::Nothing
            | Self::Verdict(_)
            | Self::TestPlan(_)
            | Self::Hypotheses(_)
            | Self::Proposal(_) => report_a_bug(run),
        }
    }
}

/// Breaks with the agent's next step until it hands something in.
pub(crate) fn let_it_work(run: &Run, prepared: &Prepared, agent: Agent) -> Stage<HandIn> {
    let Some(conversation) = run.conversation(agent) else { return context::start(agent, run, prepared) };
    match conversation.open_calls.front() {
        Some(call) => calls::carry_out(run, prepared, conversation, call),
        None => next_turn(run, prepared, conversation),
    }
}

fn next_turn(run: &Run, prepared: &Prepared, conversation: &Conversation) -> Stage<HandIn> {
    let agent = conversation.agent;
    let budget = prepared.settings.budget;
    let Some(model) = run.model_for_a_call(agent) else { return report_a_bug(run) };
    if let Some(shortfall) = &run.spend.shortfall {
        return record(out_of_budget(run, agent, shortfall));
    }
    if let Some(ending) = why_it_is_stuck(run, prepared, conversation, &model) {
        return Continue(HandIn::Stuck(ending));
    }
    let news = news::for_the_agent(run, prepared, conversation);
    if !news.is_empty() {
        return record_all(news);
    }
    let input_tokens = most_input_tokens(run, conversation);
    if compaction::is_due(conversation, &model) {
        compaction::make_room(run, conversation, model.clone(), input_tokens, budget)?;
        // If only our estimate says that it is too long, the provider gets to decide.
        if conversation.size.overflowed {
            let reason = messages::ContextOverflowed { agent, model: model.to_string() }.render_in(run.locale());
            return Continue(HandIn::Stuck(Ending::Failed { origin: Origin::Model, reason }));
        }
    }
    let call = meter::call_within_the_budget(run, agent, model, input_tokens, budget)?;
    router::route(run, agent, budget)?;
    Break(Step::CallModel(call))
}

fn out_of_budget(run: &Run, agent: Agent, shortfall: &Shortfall) -> Event {
    let left = shortfall.usage.left();
    if run.spec().is_retrospective && shortfall.usage.scope == Scope::Task {
        return run.blocked(Origin::Policy, messages::LearningBudgetSpent { agent, shortfall, left });
    }
    let local = run.start.repo.is_local();
    // A plan that is being built is not paused for a planner, so there is nothing that would go on.
    let is_a_plan_being_built = run.plan().is_some_and(|plan| plan.is_being_built());
    let goes_on = run.spec().holds_the_thread && !is_a_plan_being_built;
    run.blocked(Origin::Policy, messages::BudgetSpent { shortfall, left, local, goes_on })
}

fn why_it_is_stuck(run: &Run, prepared: &Prepared, conversation: &Conversation, model: &Model) -> Option<Ending> {
    let agent = conversation.agent;
    let origin = Origin::Model;
    if conversation.idle_turns >= MOST_IDLE_TURNS {
        let whole_reply = model.price.worst_case(conversation.size.most_tokens(), model.max_output_tokens);
        let reason = messages::CallsNoTool {
            model: model.to_string(),
            cut_off: conversation.unanswered,
            is_short_of_money: meter::left_for(run, agent, prepared.settings.budget) < whole_reply,
        };
        return Some(Ending::Failed { origin, reason: reason.render_in(run.locale()) });
    }
    if conversation.repeats >= 2 * Conversation::REPEATS_TO_WARN {
        let reason = messages::RepeatsItself { agent, model: model.to_string() };
        return Some(Ending::Failed { origin, reason: reason.render_in(run.locale()) });
    }
    let cap = agent.cap(&prepared.settings.limits);
    if conversation.iterations >= cap {
        return Some(Ending::Blocked { origin, reason: messages::OutOfTurns { agent, cap }.render_in(run.locale()) });
    }
    None
}

fn most_input_tokens(run: &Run, conversation: &Conversation) -> u64 {
    let agent = conversation.agent;
    // The provider's last count may have been of fewer tools.
    let mcp_tools: u64 = run.mcp_tools(agent).map(|tool| tool.spec().bytes()).sum();
    let tools_left_out = if run.router().is_some() { tools::bytes_of_all(agent) } else { 0 };
    let pictures = Picture::TOKENS * run.pictures_for(agent).len() as u64;
    conversation.size.most_tokens().saturating_add(mcp_tools + tools_left_out + pictures)
}
