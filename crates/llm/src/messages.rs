//! Anthropic's Messages dialect, with prompt caching.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::draft::{self, Beat, Draft, DraftCall, append, items, string};
use super::fault::Fault;
use forgecrew_config::{Service, ServiceKind};
use forgecrew_domain::chat::{CacheLife, Message, Model, Picture, Request, Stop};
use forgecrew_domain::effort::Effort;

pub const VERSION: &str = "2023-06-01";
const VERSION_AT_VERTEX: &str = "vertex-2023-10-16";
/// A reply's thinking blocks, with the type alone in the place of each other block.
const BLOCKS: &str = "blocks";

#[derive(Serialize)]
struct Body<'a> {
    /// At Vertex it is in the address.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<&'a str>,
    max_tokens: u64,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
    /// Otherwise nothing of a long argument is sent until all of it has been written.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: Role,
    content: Vec<Block<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Role {
    User,
    Assistant,
}

#[derive(Serialize)]
struct Block<'a> {
    #[serde(flatten)]
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Breakpoint>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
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

/// Everything up to the block that has one is cached.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Breakpoint {
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

pub fn body<'a>(request: Request<'a>, service: &Service, mut options: Map<String, Value>) -> impl Serialize + use<'a> {
    let breakpoint = Some(Breakpoint { ttl: (request.model.cache_life == CacheLife::OneHour).then_some("1h") });
    let is_vertex = service.kind == ServiceKind::Vertex;
    if is_vertex {
        options.entry("anthropic_version").or_insert(VERSION_AT_VERTEX.into());
    }
    match request.model.effort {
        None => {}
        Some(Effort::Off) => {
            options.entry("thinking").or_insert(json!({ "type": "disabled" }));
        }
        Some(effort) => {
            // With a summary, the stream shows that the model is at work.
            options.entry("thinking").or_insert(json!({ "type": "adaptive", "display": "summarized" }));
            draft::set_within(&mut options, "output_config", "effort", json!(effort));
        }
    }
    // An operator's own budget for thinking has to stay below a reply that has been shortened.
    if let Some(tokens) = options.get_mut("thinking").and_then(|thinking| thinking.get_mut("budget_tokens"))
        && tokens.as_u64() >= Some(request.model.max_output_tokens)
    {
        *tokens = (request.model.max_output_tokens / 2).into();
    }
    let mut messages = turns(request.messages, request.model);
    if let Some(first) = messages.first_mut() {
        let source =
            |it: &Picture| json!({ "type": "base64", "media_type": it.media_type, "data": it.base64.as_str() });
        let blocks = request
            .pictures
            .iter()
            .map(|it| Block { content: Content::Image { source: source(it) }, cache_control: None });
        first.content.splice(0..0, blocks);
    }
    // The last turn writes the cache. The one before is where the previous call wrote it, which the
    // API would not look back far enough to find after a turn with many calls.
    for turn in messages.iter_mut().rev().filter(|turn| turn.role == Role::User).take(2) {
        if let Some(block) = turn.content.last_mut() {
            block.cache_control = breakpoint;
        }
    }
    let system = text(request.system).map(|content| Block { content, cache_control: breakpoint });
    // A gateway or a cloud may refuse a field that it does not know.
    let (tools, eager_input_streaming) = (request.on_the_menu(), service.is_vendors_own());
    Body {
        model: (!is_vertex).then_some(&request.model.name),
        max_tokens: request.model.max_output_tokens,
        stream: true,
        options,
        tools: tools
            .map(|tool| Tool {
                name: &tool.name,
                description: &tool.description,
                input_schema: &tool.parameters,
                eager_input_streaming,
            })
            .collect(),
        system: system.into_iter().collect(),
        messages,
    }
}

/// Roles must alternate, so results and the user's text after them share one turn.
fn turns<'a>(messages: &'a [Message], model: &Model) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn> = Vec::with_capacity(messages.len());
    let mut push = |role, content| {
        let block = Block { content, cache_control: None };
        match turns.last_mut() {
            Some(turn) if turn.role == role => turn.content.push(block),
            _ => turns.push(Turn { role, content: vec![block] }),
        }
    };
    for message in messages {
        match message {
            Message::User(said) => push(Role::User, Content::Text { text: or_empty(said) }),
            Message::Assistant { text: said, calls, reasoning } => {
                let mut uses = calls.iter().map(|call| Content::ToolUse {
                    id: &call.id,
                    name: &call.name,
                    input: draft::arguments(call),
                });
                let mut said = text(said);
                for block in items(draft::recall(reasoning, model).get(BLOCKS).unwrap_or(&Value::Null)) {
                    let content = match string(&block["type"]) {
                        "text" => said.take(),
                        "tool_use" => uses.next(),
                        _ => Some(Content::Thought(block.clone())),
                    };
                    content.into_iter().for_each(|content| push(Role::Assistant, content));
                }
                said.into_iter().chain(uses).for_each(|content| push(Role::Assistant, content));
            }
            Message::ToolResult { call, output, is_error } => {
                push(
                    Role::User,
                    Content::ToolResult { tool_use_id: call, content: or_empty(output), is_error: *is_error },
                );
            }
        }
    }
    turns
}

/// The API refuses blank text, so it is left out where it can be.
fn text(text: &str) -> Option<Content<'_>> {
    (!text.trim().is_empty()).then_some(Content::Text { text })
}

fn or_empty(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

/// Takes the data of one event.
pub fn event(draft: &mut Draft, data: &str) -> Result<Beat, Fault> {
    let event: Value = serde_json::from_str(data).map_err(|_| Fault::Garbled)?;
    let index = event["index"].as_u64();
    match string(&event["type"]) {
        "message_start" => count(draft, &event["message"]["usage"]),
        "content_block_start" => {
            start_block(draft, index, &event["content_block"]);
            if event["content_block"]["type"] == "thinking" {
                return Ok(Beat::Thinking);
            }
        }
        "content_block_delta" => {
            draft.text += string(&event["delta"]["text"]);
            let open = draft.thoughts.get_mut(BLOCKS).and_then(|blocks| blocks.as_array_mut()?.last_mut());
            if let Some(block) = open.filter(|block| block["type"] == "thinking") {
                for key in ["thinking", "signature"] {
                    append(&mut block[key], string(&event["delta"][key]));
                }
            }
            if let Some(call) = draft.calls.iter_mut().rfind(|call| call.index == index) {
                call.arguments += string(&event["delta"]["partial_json"]);
            }
        }
        "message_delta" => {
            draft.stop = event["delta"]["stop_reason"].as_str().map(stop).or(draft.stop);
            explain_the_stop(draft, &event["delta"]);
            count_at_end(draft, &event["usage"]);
        }
        // They are sent while the model is at work, and all that is heard of it while it writes a long argument.
        "ping" => {}
        "message_stop" => return Ok(Beat::End),
        _ if !event["error"].is_null() => return Err(Fault::within_reply(&event)),
        _ => return Ok(Beat::KeepAlive),
    }
    Ok(Beat::Progress)
}

/// Takes a reply that was not streamed.
pub fn whole(draft: &mut Draft, reply: &Value) -> Result<(), Fault> {
    if !reply["error"].is_null() {
        return Err(Fault::within_reply(reply));
    }
    if !reply["content"].is_array() {
        return Err(Fault::NotAReply);
    }
    items(&reply["content"]).iter().for_each(|block| start_block(draft, None, block));
    draft.stop = Some(stop(string(&reply["stop_reason"])));
    explain_the_stop(draft, reply);
    count_at_end(draft, &reply["usage"]);
    Ok(())
}

fn start_block(draft: &mut Draft, index: Option<u64>, block: &Value) {
    let kind = string(&block["type"]);
    if kind == "thinking" || kind == "redacted_thinking" {
        let earlier =
            (!draft.text.is_empty()).then_some("text").into_iter().chain(draft.calls.iter().map(|_| "tool_use"));
        let blocks =
            draft.thoughts.entry(BLOCKS).or_insert_with(|| earlier.map(|kind| json!({ "type": kind })).collect());
        blocks.as_array_mut().into_iter().for_each(|blocks| blocks.push(block.clone()));
    } else if let Some(Value::Array(blocks)) = draft.thoughts.get_mut(BLOCKS) {
        blocks.push(json!({ "type": if kind == "tool_use" { kind } else { "text" } }));
    }
    match kind {
        "text" => draft.text += string(&block["text"]),
        "tool_use" => {
            // In a stream the input starts as `{}` or not at all, and then arrives in pieces.
            let input = block["input"].as_object().filter(|input| !input.is_empty());
            let arguments = input.map(|_| block["input"].to_string()).unwrap_or_default();
            draft.calls.push(DraftCall {
                index,
                id: string(&block["id"]).into(),
                name: string(&block["name"]).into(),
                arguments,
                ..DraftCall::default()
            });
        }
        _ => {}
    }
}

fn stop(reason: &str) -> Stop {
    match reason {
        "max_tokens" | "model_context_window_exceeded" => Stop::Length,
        "refusal" => Stop::Refused,
        _ => Stop::Complete,
    }
}

fn explain_the_stop(draft: &mut Draft, ending: &Value) {
    draft.has_filled_the_context = ending["stop_reason"] == "model_context_window_exceeded";
    if draft.stop == Some(Stop::Refused) {
        let said: Vec<_> =
            ["category", "explanation"].iter().filter_map(|key| ending["stop_details"][key].as_str()).collect();
        draft.text = said.join(": ");
    }
}

/// The counts do not overlap, and each is a total so far.
fn count(draft: &mut Draft, counts: &Value) {
    let usage = draft.usage.get_or_insert_default();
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
fn count_at_end(draft: &mut Draft, counts: &Value) {
    if counts["output_tokens"].is_u64() { count(draft, counts) } else { draft.usage = None }
}
