//! Makes room in a long conversation by replacing its oldest turns with a digest, which holds the agent's own summary.
//! The cut always falls before one of the model's turns, so a tool call is never parted from its result.

use serde_json::{Value, json};

use super::context::{self, BYTES_PER_TOKEN, DIGEST};
use super::conversation::{Conversation, size};
use super::templates::render;
use super::{CallPurpose, ModelCall, Run, Step, meter};
use forgecrew_domain::chat::{Message, Model, Reply, ToolCall};
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::money::Micros;
use forgecrew_domain::text::{Text, headline, single_spaced};

/// Recorded replies have none under this name, so none of theirs is taken for a summary.
pub const NAME: &str = "summary";
/// With room to think first.
const SUMMARYS_OUTPUT_TOKENS: u64 = 16_000;
/// Generous, since a summary is full of paths and names.
const BYTES_PER_WORD: usize = 12;

pub(crate) fn is_due(conversation: &Conversation, model: &Model) -> bool {
    conversation.overflowed || conversation.likely_tokens() > context::window(model) / 10 * 9
}

/// First the agent is asked what it has learned, and then its older turns go. `None` if only the newest turn is left.
pub(crate) fn next(
    run: &Run,
    conversation: &Conversation,
    model: Model,
    input_tokens: u64,
    budget: Micros,
) -> Option<Step> {
    let (agent, cut) = (conversation.agent, cut(conversation, &model)?);
    if conversation.was_asked_for_a_summary {
        return Some(Step::Record(vec![compacted(run, conversation, &model, cut)]));
    }
    let tokens = input_tokens.saturating_add(size(&request_for_a_summary(conversation, &model, cut)));
    let (left, model) = (meter::left_for(run, agent, budget), model.with_a_reply_of_at_most(SUMMARYS_OUTPUT_TOKENS));
    Some(match ModelCall::within(left, agent, CallPurpose::Summary, model, tokens) {
        Ok(call) => Step::CallModel(call),
        Err(_) => Step::Record(vec![no_summary(agent)]),
    })
}

pub fn no_summary(agent: Agent) -> Event {
    Event::Summarised { agent, summary: None, usage: None, cost_micros: Micros(0) }
}

/// The conversation as it stands, which the provider has cached. If that did not fit, it is only the part that is to go.
pub fn messages_for_a_summary(run: &Run, agent: Agent) -> Option<Vec<Message>> {
    let (conversation, model) = (run.conversation(agent)?, run.model_of(agent)?);
    let cut = cut(conversation, model)?;
    let end = if conversation.overflowed { cut } else { conversation.messages.len() };
    Some(
        conversation.messages[..end].iter().cloned().chain([request_for_a_summary(conversation, model, cut)]).collect(),
    )
}

fn request_for_a_summary(conversation: &Conversation, model: &Model, cut: usize) -> Message {
    let kept = conversation.messages[cut..].iter().filter(|message| matches!(message, Message::Assistant { .. }));
    let facts = json!({
        "words": DIGEST.bytes(model) / BYTES_PER_WORD,
        "kept": if conversation.overflowed { 0 } else { kept.count() },
        "has_notes": conversation.summary.is_some(),
    });
    Message::User(render("prompts/notes#summarise", facts))
}

/// A reply that goes on with the work is none.
pub fn summary_in(reply: Reply) -> Option<Text> {
    Some(reply.text).filter(|text| reply.calls.is_empty() && !text.trim().is_empty())
}

/// The place of the first message that stays.
fn cut(conversation: &Conversation, model: &Model) -> Option<usize> {
    let messages = &conversation.messages;
    let is_turn = |index: &usize| matches!(messages[*index], Message::Assistant { .. });
    let first_turn = (0..messages.len()).find(is_turn)?;

    // Keeping little makes compactions rare, and each one empties the provider's cache.
    let held: u64 = messages[first_turn..].iter().map(size).sum();
    let room = (held / 2).min(context::window(model).saturating_mul(BYTES_PER_TOKEN) / 4);
    let (mut kept, mut cut) = (0, None);
    for index in (first_turn + 1..messages.len()).rev() {
        kept += size(&messages[index]);
        if is_turn(&index) {
            if cut.is_some() && kept > room {
                break;
            }
            cut = Some(index);
        }
    }
    cut
}

fn compacted(run: &Run, conversation: &Conversation, model: &Model, cut: usize) -> Event {
    let calls: Vec<_> = conversation.messages[1..cut]
        .iter()
        .flat_map(|message| match message {
            Message::Assistant { calls, .. } => calls.as_slice(),
            Message::User(_) | Message::ToolResult { .. } => &[],
        })
        .map(describe)
        .collect();
    let digest = render(
        "prompts/notes#digest",
        json!({
            "develops": conversation.agent.develops(),
            "reminder": super::plan::reminder(run, conversation.agent),
            "language": run.language().map(context::language),
            "summary": conversation.summary,
            "calls": calls,
            "remarks": context::remarks(run, 0, model),
            "round": context::round(run, conversation.agent),
            "rejection": run.rejections[run.follow.old_rejections..].last(),
            "room": DIGEST.bytes(model),
        }),
    );
    Event::Compacted { agent: conversation.agent, dropped: cut - 1, digest }
}

/// A call in one line: the tool, and what it was aimed at.
pub fn describe(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let target = ["command", "pattern", "path", "verdict", "name", "to"].iter().find_map(|key| arguments[key].as_str());
    format!("{} {}", call.name, headline(&single_spaced(target.unwrap_or_default()), 100)).trim_end().to_owned()
}
