//! A cheap model that narrows an agent's tools for one step. It can only take tools away, and never those that end the work.

use serde_json::json;

use super::templates::render;
use super::{CallPurpose, ModelCall, Run, Step, compaction};
use forgecrew_domain::budget::reserve;
use forgecrew_domain::chat::{Message, Reply, Stop};
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::money::Micros;
use forgecrew_domain::plan::roles;
use forgecrew_domain::text::Text;

pub const NAME: &str = "router";
const TERMINAL_TOOLS: [&str; 9] = [
    "submit_hypotheses",
    "propose_instruction",
    "propose_parallelism",
    "report_done",
    "report_blocked",
    "ask_user",
    "submit_verdict",
    "delegate",
    "reply",
];
/// Each routing reserves a whole reply, which is only a list of names.
pub const MOST_OUTPUT_TOKENS: u64 = 1024;
const RECENT_MESSAGES: usize = 12;
/// What a provider adds to a request, in tokens.
const FRAMING: u64 = 256;

/// `None` once the agent's next step has been routed, and where there is no router.
pub(crate) fn next(run: &Run, agent: Agent, budget: Micros) -> Option<Step> {
    // Each change of its tools would cost such a model all its reasoning.
    if run.model_of(agent).is_some_and(|model| model.binds_reasoning && model.thinks()) {
        return None;
    }
    let model = run.router().filter(|_| run.conversation(agent).is_some_and(|it| !it.is_routed))?;
    let bytes: usize = prompt(run, agent).iter().map(|text| text.len()).sum();
    Some(match reserve(model, bytes as u64 + FRAMING, run.spent, budget) {
        Ok(reservation) => {
            Step::CallModel(ModelCall { agent, purpose: CallPurpose::Routing, model: model.clone(), reservation })
        }
        Err(_) => Step::Record(vec![skipped(agent)]),
    })
}

pub fn skipped(agent: Agent) -> Event {
    Event::Routed { agent, allowed_tools: None, cause: None, usage: None, cost_micros: Micros(0) }
}

/// The system prompt and the one message.
pub fn prompt(run: &Run, agent: Agent) -> [Text; 2] {
    let messages = run.conversation(agent).map_or(&[][..], |it| &it.messages);
    let recent = messages.iter().rev().take(RECENT_MESSAGES).rev().flat_map(|message| match message {
        Message::Assistant { calls, .. } => calls.as_slice(),
        _ => &[],
    });
    let last = messages.last().map(|message| match message {
        Message::User(text) | Message::Assistant { text, .. } | Message::ToolResult { output: text, .. } => text,
    });
    let facts = json!({
        "agent": agent,
        "tools": run.tools(agent).iter().filter(|it| !is_a_way_out(agent, &it.name)).map(|it| [&it.name, &it.description]).collect::<Vec<_>>(),
        "title": run.start.task.title,
        "calls": recent.map(compaction::describe).collect::<Vec<_>>(),
        "last": last,
    });
    ["system", "task"].map(|part| render(&format!("prompts/router#{part}"), &facts))
}

/// `None` unless the reply is a list of the agent's tools and nothing else, which leaves it some to work with and leaves some out.
pub fn allowed_tools(run: &Run, agent: Agent, reply: &Reply) -> Option<Vec<String>> {
    let answer = reply.text.rsplit("</think>").next().filter(|_| reply.stop == Stop::Complete)?;
    let words = answer
        .split(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
        .filter(|word| word.contains(char::is_alphabetic));
    let all: Vec<_> = run.tools(agent).into_iter().map(|tool| tool.name).collect();
    let named: Vec<_> =
        words.map(|word| all.iter().find(|name| name.eq_ignore_ascii_case(word))).collect::<Option<_>>()?;
    let allowed_tools: Vec<_> =
        all.iter().filter(|name| named.contains(name) || is_a_way_out(agent, name)).cloned().collect();
    (named.iter().any(|name| !is_a_way_out(agent, name)) && allowed_tools.len() < all.len()).then_some(allowed_tools)
}

fn is_a_way_out(agent: Agent, name: &str) -> bool {
    TERMINAL_TOOLS.contains(&name) || roles::of(agent).delivers.is_some_and(|(_, tool)| tool == name)
}
