//! Makes room in a long conversation by replacing its oldest turns with a digest, which holds the agent's own summary.
//! The cut always falls before one of the model's turns, so a tool call is never parted from its result.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::chat::{Message, Model, Reply, ToolCall};
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::text::{Text, headline, single_spaced};
use serde_json::Value;

use super::context::{self, BYTES_PER_TOKEN, DIGEST};
use super::conversation::bytes_of;
use super::{AgentEvent, CallPurpose, Conversation, ModelCall, messages, meter};
use crate::flows::{fix, plan};
use crate::step::{Stage, Step, record};
use crate::{Render, Run};

/// Stands in a request in place of the agent's name, so that no recorded reply of an agent is taken for a summary.
pub const NAME: &str = "summary";
/// This leaves the model room to think first.
const SUMMARYS_OUTPUT_TOKENS: u64 = 16_000;
/// Generous, since a summary is full of paths and names.
const BYTES_PER_WORD: usize = 12;

pub(super) fn is_due(conversation: &Conversation, model: &Model) -> bool {
    conversation.size.overflowed || conversation.size.likely_tokens() > context::window(model) / 10 * 9
}

/// First the agent is asked what it has learned, and then its older turns go. Goes on if only the newest turn is left.
pub(super) fn make_room(
    run: &Run,
    conversation: &Conversation,
    model: Model,
    input_tokens: u64,
    budget: Micros,
) -> Stage {
    let agent = conversation.agent;
    let Some(cut) = first_message_to_keep(conversation, &model) else { return Continue(()) };
    if conversation.size.was_asked_for_a_summary {
        return record(AgentEvent::Compacted {
            agent,
            dropped: cut - 1,
            digest: digest(run, conversation, &model, cut),
        });
    }
    let tokens = input_tokens.saturating_add(bytes_of(&request_for_a_summary(conversation, &model, cut)));
    let model = model.with_a_reply_of_at_most(SUMMARYS_OUTPUT_TOKENS);
    match ModelCall::within(meter::left_for(run, agent, budget), agent, CallPurpose::Summary, model, tokens) {
        Ok(call) => Break(Step::CallModel(call)),
        Err(_) => record(no_summary(agent)),
    }
}

pub(super) fn no_summary(agent: Agent) -> AgentEvent {
    AgentEvent::Summarised { agent, summary: None, usage: None, cost_micros: Micros(0) }
}

/// The conversation as it stands, which the provider has cached.
/// If that did not fit, it is only the part that is to go.
pub fn messages_for_a_summary(run: &Run, agent: Agent) -> Option<Vec<Message>> {
    let conversation = run.conversation(agent)?;
    let model = run.model_of(agent)?;
    let cut = first_message_to_keep(conversation, model)?;
    let end = if conversation.size.overflowed { cut } else { conversation.messages.len() };
    Some(
        conversation.messages[..end].iter().cloned().chain([request_for_a_summary(conversation, model, cut)]).collect(),
    )
}

fn request_for_a_summary(conversation: &Conversation, model: &Model, cut: usize) -> Message {
    let turns_kept = conversation.messages[cut..].iter().filter(|message| matches!(message, Message::Assistant { .. }));
    let request = messages::SummaryRequest {
        words: DIGEST.bytes(model) / BYTES_PER_WORD,
        kept: if conversation.size.overflowed { 0 } else { turns_kept.count() },
        has_notes: conversation.size.summary.is_some(),
    };
    Message::User(request.render())
}

/// A reply that goes on with the work is no summary.
pub fn summary_in(reply: Reply) -> Option<Text> {
    if reply.calls.is_empty() && !reply.text.trim().is_empty() { Some(reply.text) } else { None }
}

fn first_message_to_keep(conversation: &Conversation, model: &Model) -> Option<usize> {
    let messages = &conversation.messages;
    let is_turn = |index: &usize| matches!(messages[*index], Message::Assistant { .. });
    let first_turn = (0..messages.len()).find(is_turn)?;
    // Keeping little makes compactions rare, and each one empties the provider's cache.
    let held: u64 = messages[first_turn..].iter().map(bytes_of).sum();
    let room = (held / 2).min(context::window(model).saturating_mul(BYTES_PER_TOKEN) / 4);
    let mut kept = 0;
    let mut cut = None;
    for index in (first_turn + 1..messages.len()).rev() {
        kept += bytes_of(&messages[index]);
        if is_turn(&index) {
            if cut.is_some() && kept > room {
                break;
            }
            cut = Some(index);
        }
    }
    cut
}

fn digest(run: &Run, conversation: &Conversation, model: &Model, cut: usize) -> Text {
    let agent = conversation.agent;
    messages::Digest {
        develops: agent.develops(),
        reminder: plan::reminder(run, agent),
        language: run.language().map(context::language),
        summary: conversation.size.summary.as_ref(),
        calls: describe_calls_in(&conversation.messages[1..cut]),
        comments: context::comments(run, run.comments_for_agents(), Some(model)),
        round: fix::rounds::briefing(run, agent),
        rejection: run.rejections_of_the_round().last(),
        room: DIGEST.bytes(model),
    }
    .render()
}

pub(super) fn describe_calls_in(messages: &[Message]) -> Vec<String> {
    let calls = messages.iter().flat_map(|message| match message {
        Message::Assistant { calls, .. } => calls.as_slice(),
        Message::User(_) | Message::ToolResult { .. } => &[],
    });
    calls.map(describe).collect()
}

/// A call in one line: the tool, and what it was aimed at.
pub fn describe(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let target = ["command", "pattern", "path", "verdict", "name", "to"].iter().find_map(|key| arguments[key].as_str());
    format!("{} {}", call.name, headline(&single_spaced(target.unwrap_or_default()), 100)).trim_end().to_owned()
}
