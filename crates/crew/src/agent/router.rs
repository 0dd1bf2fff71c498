//! A cheap model that narrows an agent's tools for one step.
//! It can only take tools away, and never those that end the work.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::budget::reserve;
use forgecrew_domain::chat::{Message, Reply, Stop};
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::Text;

use super::{AgentEvent, CallPurpose, ModelCall, compaction, messages, tools};
use crate::step::{Stage, Step, record};
use crate::{Render, Run};

pub const NAME: &str = "router";
/// Each routing reserves a whole reply, which is only a list of names.
pub const MOST_OUTPUT_TOKENS: u64 = 1024;
const RECENT_MESSAGES: usize = 12;
/// What a provider adds to a request, in tokens.
const FRAMING: u64 = 256;

/// Goes on once the agent's next step has been routed, and where there is no router.
pub(super) fn route(run: &Run, agent: Agent, budget: Micros) -> Stage {
    let Some(model) = run.router() else { return Continue(()) };
    // Each change of its tools would cost such a model all its reasoning.
    let would_lose_reasoning = run.model_of(agent).is_some_and(|model| model.binds_reasoning && model.thinks());
    if would_lose_reasoning || run.conversation(agent).is_none_or(|it| it.routing.is_some()) {
        return Continue(());
    }
    let bytes: usize = prompt(run, agent).iter().map(|text| text.len()).sum();
    match reserve(model, bytes as u64 + FRAMING, run.spend.spent, budget) {
        Ok(reservation) => Break(Step::CallModel(ModelCall {
            agent,
            purpose: CallPurpose::Routing,
            model: model.clone(),
            reservation,
        })),
        Err(_) => record(skipped(agent)),
    }
}

pub(super) fn skipped(agent: Agent) -> AgentEvent {
    AgentEvent::Routed { agent, allowed_tools: None, cause: None, usage: None, cost_micros: Micros(0) }
}

/// The system prompt and the one message.
pub fn prompt(run: &Run, agent: Agent) -> [Text; 2] {
    let all = run.conversation(agent).map_or(&[][..], |it| &it.messages);
    let last = all.last().map(|message| match message {
        Message::User(text) | Message::Assistant { text, .. } | Message::ToolResult { output: text, .. } => text,
    });
    let choices = run.tools(agent).into_iter().filter(|tool| !ends_the_turn(agent, &tool.name));
    let calls = compaction::describe_calls_in(&all[all.len().saturating_sub(RECENT_MESSAGES)..]);
    [
        messages::RouterSystem { agent, tools: choices.map(|tool| (tool.name, tool.description)).collect() }.render(),
        messages::RouterTask { title: &run.start.task.title, calls, last }.render(),
    ]
}

/// `None` unless the reply is a list of the agent's tools and nothing else, which leaves it some to work with and
/// leaves some out.
pub fn allowed_tools(run: &Run, agent: Agent, reply: &Reply) -> Option<Vec<String>> {
    if reply.stop != Stop::Complete {
        return None;
    }
    let answer = reply.text.rsplit("</think>").next()?;
    let words = answer
        .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        .filter(|word| word.contains(char::is_alphabetic));
    let all: Vec<_> = run.tools(agent).into_iter().map(|tool| tool.name).collect();
    let named: Vec<_> =
        words.map(|word| all.iter().find(|name| name.eq_ignore_ascii_case(word))).collect::<Option<_>>()?;
    let allowed: Vec<_> =
        all.iter().filter(|name| named.contains(name) || ends_the_turn(agent, name)).cloned().collect();
    if named.iter().all(|name| ends_the_turn(agent, name)) || allowed.len() == all.len() {
        return None;
    }
    Some(allowed)
}

fn ends_the_turn(agent: Agent, name: &str) -> bool {
    tools::named(agent, name).is_some_and(|tool| tool.ends_turn)
}
