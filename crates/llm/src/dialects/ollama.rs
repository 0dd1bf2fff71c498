//! Ollama's own dialect, the only one in which its context can be set and kept from being cut.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::partial_reply::{PartialCall, PartialReply};
use super::shared::{arguments_to_send, earlier_thoughts, function_tool, items, string};
use crate::client::transport::StreamSignal;
use crate::failure::ProviderFailure;
use forgecrew_domain::chat::{Message, Request, Stop, ToolCall, Usage};
use forgecrew_domain::effort::Effort;

/// These options go at the top of a request. A model's other options go into its `options`.
const TOP_LEVEL: [&str; 2] = ["think", "keep_alive"];

/// The messages come last, since they change with each step.
#[derive(Serialize)]
struct OllamaBody {
    #[serde(flatten)]
    fixed: Value,
    messages: Vec<Value>,
}

pub(super) fn body(request: Request, options: Map<String, Value>) -> impl Serialize + use<> {
    let model = request.model;
    let mut fixed = json!({
        "model": model.name,
        "tools": request.allowed_now().map(function_tool).collect::<Vec<_>>(),
        "truncate": false,
        "shift": false,
        "options": { "num_ctx": model.context_tokens, "num_predict": model.max_output_tokens },
    });
    if let Some(effort) = model.effort {
        fixed["think"] = if effort == Effort::Off { false.into() } else { json!(effort.min(Effort::High)) };
    }
    for (key, value) in options {
        let target = if TOP_LEVEL.contains(&key.as_str()) { &mut fixed } else { &mut fixed["options"] };
        target[key] = value;
    }
    OllamaBody { fixed, messages: messages(request) }
}

fn messages(request: Request) -> Vec<Value> {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(json!({ "role": "system", "content": request.system }));
    }
    let mut last_calls: &[ToolCall] = &[];
    for message in request.messages {
        messages.push(match message {
            Message::User(text) => json!({ "role": "user", "content": text.as_str() }),
            Message::Assistant { text, calls, reasoning } => {
                last_calls = calls;
                let tool_calls: Vec<_> = calls.iter().map(tool_call).collect();
                let mut turn = json!({ "role": "assistant", "content": text.as_str(), "tool_calls": tool_calls });
                if let Some(thinking) = earlier_thoughts(reasoning, request.model).remove("thinking") {
                    turn["thinking"] = thinking;
                }
                turn
            }
            Message::ToolResult { call, output, .. } => {
                let name = last_calls.iter().find(|it| it.id == *call).map(|it| it.name.as_str());
                json!({ "role": "tool", "content": output.as_str(), "tool_name": name, "tool_call_id": call })
            }
        });
    }
    if !request.pictures.is_empty()
        && let Some(first) = messages.iter_mut().find(|message| message["role"] == "user")
    {
        first["images"] = request.pictures.iter().map(|picture| picture.base64.as_str()).collect();
    }
    messages
}

fn tool_call(call: &ToolCall) -> Value {
    json!({ "id": call.id, "function": { "name": call.name.as_str(), "arguments": arguments_to_send(call) } })
}

/// Takes one line of the stream.
pub(super) fn take_line(partial: &mut PartialReply, line: &Value) -> Result<StreamSignal, ProviderFailure> {
    if !line["error"].is_null() {
        return Err(ProviderFailure::within_reply(line));
    }
    let message = &line["message"];
    let text = string(&message["content"]);
    let calls = items(&message["tool_calls"]);
    partial.text += text;
    let has_thought = partial.add_thought("thinking", message);
    partial.calls.extend(calls.iter().map(PartialCall::of_function));
    if line["done"] != true {
        let has_news = has_thought || !text.is_empty() || !calls.is_empty();
        return Ok(if has_news { StreamSignal::Progress } else { StreamSignal::KeepAlive });
    }
    partial.stop = Some(if line["done_reason"] == "length" { Stop::Length } else { Stop::Complete });
    let count = |name| line[name].as_u64().unwrap_or(0);
    let prompt = count("prompt_eval_count");
    let output = count("eval_count");
    let cache_read = count("prompt_eval_cached_count").min(prompt);
    partial.usage = Some(Usage { input: prompt - cache_read, cache_read, output, ..Usage::default() });
    Ok(StreamSignal::End)
}
