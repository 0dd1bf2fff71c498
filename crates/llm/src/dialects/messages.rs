//! Anthropic's Messages dialect, with prompt caching.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::partial_reply::{PartialCall, PartialReply};
use super::shared::{append, arguments_to_send, earlier_thoughts, items, set_within, string};
use crate::client::transport::StreamSignal;
use crate::failure::ProviderFailure;
use forgecrew_config::{Service, ServiceKind};
use forgecrew_domain::chat::{CacheLife, Message, Model, Picture, Request, Stop, ToolCall};
use forgecrew_domain::effort::Effort;

pub(crate) const VERSION: &str = "2023-06-01";
const VERSION_AT_VERTEX: &str = "vertex-2023-10-16";
/// Under this key, a reply's thoughts hold its thinking blocks, with the type alone in the place of each other block.
const BLOCKS: &str = "blocks";

#[derive(Serialize)]
struct MessagesBody<'a> {
    /// At Vertex the model is named in the address.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    max_tokens: u64,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<MessagesTool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<ContentBlock<'a>>,
    messages: Vec<MessagesTurn<'a>>,
}

#[derive(Serialize)]
struct MessagesTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
    /// Without this, nothing of a long argument is sent until all of it has been written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct MessagesTurn<'a> {
    role: TurnRole,
    content: Vec<ContentBlock<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum TurnRole {
    User,
    Assistant,
}

#[derive(Serialize)]
struct ContentBlock<'a> {
    #[serde(flatten)]
    content: BlockContent<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<CacheBreakpoint>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum BlockContent<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Value,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: &'a str,
        is_error: bool,
    },
    #[serde(untagged)]
    Thought(Value),
}

/// Everything up to a block that has a breakpoint is cached.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct CacheBreakpoint {
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

pub(crate) fn body<'a>(
    request: Request<'a>,
    service: &Service,
    mut options: Map<String, Value>,
) -> impl Serialize + use<'a> {
    let ttl = if request.model.cache_life == CacheLife::OneHour { Some("1h") } else { None };
    let breakpoint = Some(CacheBreakpoint { ttl });
    let is_vertex = service.kind == ServiceKind::Vertex;
    if is_vertex {
        options.entry("anthropic_version").or_insert(VERSION_AT_VERTEX.into());
    }
    add_thinking_options(&mut options, request.model);
    let mut messages = turns(request.messages, request.model);
    if let Some(first) = messages.first_mut() {
        let source =
            |it: &Picture| json!({ "type": "base64", "media_type": it.media_type, "data": it.base64.as_str() });
        let blocks = request
            .pictures
            .iter()
            .map(|it| ContentBlock { content: BlockContent::Image { source: source(it) }, cache_control: None });
        first.content.splice(0..0, blocks);
    }
    // The last turn writes the cache. The one before is where the previous call wrote it, which the
    // API would not look back far enough to find after a turn with many calls.
    for turn in messages.iter_mut().rev().filter(|turn| turn.role == TurnRole::User).take(2) {
        if let Some(block) = turn.content.last_mut() {
            block.cache_control = breakpoint;
        }
    }
    let system = text_block(request.system).map(|content| ContentBlock { content, cache_control: breakpoint });
    // A gateway or a cloud may refuse a field that it does not know.
    let eager_input_streaming = service.is_vendors_own();
    let tools = request.allowed_now().map(|tool| MessagesTool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
        eager_input_streaming,
    });
    MessagesBody {
        model: if is_vertex { None } else { Some(&request.model.name) },
        max_tokens: request.model.max_output_tokens,
        stream: true,
        options,
        tools: tools.collect(),
        system: system.into_iter().collect(),
        messages,
    }
}

fn add_thinking_options(options: &mut Map<String, Value>, model: &Model) {
    match model.effort {
        None => {}
        Some(Effort::Off) => {
            options.entry("thinking").or_insert(json!({ "type": "disabled" }));
        }
        Some(effort) => {
            // With a summary, the stream shows that the model is at work.
            options.entry("thinking").or_insert(json!({ "type": "adaptive", "display": "summarized" }));
            set_within(options, "output_config", "effort", json!(effort));
        }
    }
    // An operator's own budget for thinking has to stay below a reply that has been shortened.
    if let Some(tokens) = options.get_mut("thinking").and_then(|thinking| thinking.get_mut("budget_tokens"))
        && tokens.as_u64() >= Some(model.max_output_tokens)
    {
        *tokens = (model.max_output_tokens / 2).into();
    }
}

/// Roles must alternate, so results and the user's text after them share one turn.
fn turns<'a>(messages: &'a [Message], model: &Model) -> Vec<MessagesTurn<'a>> {
    let mut turns: Vec<MessagesTurn> = Vec::with_capacity(messages.len());
    let mut push = |role, content| {
        let block = ContentBlock { content, cache_control: None };
        match turns.last_mut() {
            Some(turn) if turn.role == role => turn.content.push(block),
            _ => turns.push(MessagesTurn { role, content: vec![block] }),
        }
    };
    for message in messages {
        match message {
            Message::User(text) => push(TurnRole::User, BlockContent::Text { text: or_empty(text) }),
            Message::Assistant { text, calls, reasoning } => {
                for content in assistant_content(text, calls, &earlier_thoughts(reasoning, model)) {
                    push(TurnRole::Assistant, content);
                }
            }
            Message::ToolResult { call, output, is_error } => {
                push(
                    TurnRole::User,
                    BlockContent::ToolResult { tool_use_id: call, content: or_empty(output), is_error: *is_error },
                );
            }
        }
    }
    turns
}

/// Puts a past reply's text and calls back between its thinking blocks, in the order in which they came.
fn assistant_content<'a>(text: &'a str, calls: &'a [ToolCall], thoughts: &Map<String, Value>) -> Vec<BlockContent<'a>> {
    let mut text = text_block(text);
    let mut tool_uses = calls.iter().map(|call| BlockContent::ToolUse {
        id: &call.id,
        name: &call.name,
        input: arguments_to_send(call),
    });
    let mut content = Vec::new();
    for block in items(thoughts.get(BLOCKS).unwrap_or(&Value::Null)) {
        match string(&block["type"]) {
            "text" => content.extend(text.take()),
            "tool_use" => content.extend(tool_uses.next()),
            _ => content.push(BlockContent::Thought(block.clone())),
        }
    }
    content.extend(text);
    content.extend(tool_uses);
    content
}

/// The API refuses blank text, so it is left out where it can be.
fn text_block(text: &str) -> Option<BlockContent<'_>> {
    if text.trim().is_empty() { None } else { Some(BlockContent::Text { text }) }
}

fn or_empty(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

/// Takes the data of one event.
pub(crate) fn take_event(partial: &mut PartialReply, data: &str) -> Result<StreamSignal, ProviderFailure> {
    let event: Value = serde_json::from_str(data).map_err(|_| ProviderFailure::Garbled)?;
    let index = event["index"].as_u64();
    match string(&event["type"]) {
        "message_start" => take_usage(partial, &event["message"]["usage"]),
        "content_block_start" => {
            start_block(partial, index, &event["content_block"]);
            if event["content_block"]["type"] == "thinking" {
                return Ok(StreamSignal::Thinking);
            }
        }
        "content_block_delta" => {
            partial.text += string(&event["delta"]["text"]);
            let open = partial.thoughts.get_mut(BLOCKS).and_then(|blocks| blocks.as_array_mut()?.last_mut());
            if let Some(block) = open.filter(|block| block["type"] == "thinking") {
                for key in ["thinking", "signature"] {
                    append(&mut block[key], string(&event["delta"][key]));
                }
            }
            if let Some(call) = partial.calls.iter_mut().rfind(|call| call.index == index) {
                call.arguments += string(&event["delta"]["partial_json"]);
            }
        }
        "message_delta" => {
            partial.stop = event["delta"]["stop_reason"].as_str().map(stop).or(partial.stop);
            explain_the_stop(partial, &event["delta"]);
            take_final_usage(partial, &event["usage"]);
        }
        // Pings are sent while the model is at work, and are all that arrives while it writes a long argument.
        "ping" => {}
        "message_stop" => return Ok(StreamSignal::End),
        _ => {
            if !event["error"].is_null() {
                return Err(ProviderFailure::within_reply(&event));
            }
            return Ok(StreamSignal::KeepAlive);
        }
    }
    Ok(StreamSignal::Progress)
}

/// Takes a reply that was not streamed.
pub(crate) fn take_whole(partial: &mut PartialReply, reply: &Value) -> Result<(), ProviderFailure> {
    if !reply["error"].is_null() {
        return Err(ProviderFailure::within_reply(reply));
    }
    if !reply["content"].is_array() {
        return Err(ProviderFailure::NotAReply);
    }
    for block in items(&reply["content"]) {
        start_block(partial, None, block);
    }
    partial.stop = Some(stop(string(&reply["stop_reason"])));
    explain_the_stop(partial, reply);
    take_final_usage(partial, &reply["usage"]);
    Ok(())
}

fn start_block(partial: &mut PartialReply, index: Option<u64>, block: &Value) {
    let kind = string(&block["type"]);
    if kind == "thinking" || kind == "redacted_thinking" {
        if !partial.thoughts.contains_key(BLOCKS) {
            partial.thoughts.insert(BLOCKS.into(), placeholders_for_what_has_come(partial));
        }
        if let Some(Value::Array(blocks)) = partial.thoughts.get_mut(BLOCKS) {
            blocks.push(block.clone());
        }
    } else if let Some(Value::Array(blocks)) = partial.thoughts.get_mut(BLOCKS) {
        blocks.push(json!({ "type": if kind == "tool_use" { kind } else { "text" } }));
    }
    match kind {
        "text" => partial.text += string(&block["text"]),
        "tool_use" => {
            // In a stream the input starts as `{}` or not at all, and then arrives in pieces.
            let has_input = block["input"].as_object().is_some_and(|input| !input.is_empty());
            let arguments = if has_input { block["input"].to_string() } else { String::new() };
            partial.calls.push(PartialCall {
                index,
                id: string(&block["id"]).into(),
                name: string(&block["name"]).into(),
                arguments,
                ..PartialCall::default()
            });
        }
        _ => {}
    }
}

/// Stands in for the blocks that came before a reply's first thinking block.
fn placeholders_for_what_has_come(partial: &PartialReply) -> Value {
    let mut blocks = Vec::new();
    if !partial.text.is_empty() {
        blocks.push(json!({ "type": "text" }));
    }
    blocks.extend(partial.calls.iter().map(|_| json!({ "type": "tool_use" })));
    blocks.into()
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::Length,
        "refusal" => Stop::Refused,
        _ => Stop::Complete,
    }
}

fn explain_the_stop(partial: &mut PartialReply, ending: &Value) {
    partial.has_filled_the_context = ending["stop_reason"] == "model_context_window_exceeded";
    if partial.stop == Some(Stop::Refused) {
        let reasons: Vec<_> =
            ["category", "explanation"].iter().filter_map(|key| ending["stop_details"][key].as_str()).collect();
        partial.text = reasons.join(": ");
    }
}

/// The counts do not overlap, and each is a total so far.
fn take_usage(partial: &mut PartialReply, counts: &Value) {
    let usage = partial.usage.get_or_insert_default();
    let fields = [
        (&mut usage.input, "input_tokens"),
        (&mut usage.cache_read, "cache_read_input_tokens"),
        (&mut usage.cache_write, "cache_creation_input_tokens"),
        (&mut usage.output, "output_tokens"),
    ];
    for (total, name) in fields {
        *total = counts[name].as_u64().unwrap_or(*total);
    }
    usage.reasoning = counts["output_tokens_details"]["thinking_tokens"].as_u64().unwrap_or(0).min(usage.output);
}

/// Without a final count of the output, the count at the start would make the call look cheap.
fn take_final_usage(partial: &mut PartialReply, counts: &Value) {
    if counts["output_tokens"].is_u64() { take_usage(partial, counts) } else { partial.usage = None }
}
