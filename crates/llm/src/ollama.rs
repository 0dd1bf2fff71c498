//! Ollama's own dialect, the only one in which its context can be set and kept from being cut.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::draft::{self, Beat, Draft, DraftCall, items, string};
use super::fault::Fault;
use forgecrew_domain::chat::{Message, Request, Stop, ToolCall, Usage};
use forgecrew_domain::effort::Effort;

/// A model's other options go into the request's `options`.
const TOP_LEVEL: [&str; 2] = ["think", "keep_alive"];

/// What changes with each step comes last.
#[derive(Serialize)]
struct Body {
    #[serde(flatten)]
    fixed: Value,
    messages: Vec<Value>,
}

pub fn body(request: Request, options: Map<String, Value>) -> impl Serialize + use<> {
    let model = request.model;
    let mut fixed = json!({
        "model": model.name,
        "tools": request.on_the_menu().map(draft::function).collect::<Vec<_>>(),
        "truncate": false,
        "shift": false,
        "options": { "num_ctx": model.context_tokens, "num_predict": model.max_output_tokens },
    });
    if let Some(effort) = model.effort {
        fixed["think"] = if effort == Effort::Off { false.into() } else { json!(effort.min(Effort::High)) };
    }
    for (key, value) in options {
        let place = if TOP_LEVEL.contains(&key.as_str()) { &mut fixed } else { &mut fixed["options"] };
        place[key] = value;
    }
    let mut messages =
        Vec::from_iter((!request.system.is_empty()).then(|| json!({ "role": "system", "content": request.system })));
    let mut open: &[ToolCall] = &[];
    messages.extend(request.messages.iter().map(|message| match message {
        Message::User(text) => json!({ "role": "user", "content": text.as_str() }),
        Message::Assistant { text, calls, reasoning } => {
            open = calls;
            let call = |call: &ToolCall| json!({ "id": call.id, "function": { "name": call.name.as_str(), "arguments": draft::arguments(call) } });
            let mut turn = json!({ "role": "assistant", "content": text.as_str(), "tool_calls": calls.iter().map(call).collect::<Vec<_>>() });
            if let Some(thinking) = draft::recall(reasoning, model).remove("thinking") {
                turn["thinking"] = thinking;
            }
            turn
        }
        Message::ToolResult { call, output, .. } => {
            let name = open.iter().find(|it| it.id == *call).map(|it| it.name.as_str());
            json!({ "role": "tool", "content": output.as_str(), "tool_name": name, "tool_call_id": call })
        }
    }));
    if let Some(first) = messages.iter_mut().find(|it| it["role"] == "user").filter(|_| !request.pictures.is_empty()) {
        first["images"] = request.pictures.iter().map(|it| it.base64.as_str()).collect();
    }
    Body { fixed, messages }
}

/// Takes one line of the stream.
pub fn line(draft: &mut Draft, line: &Value) -> Result<Beat, Fault> {
    if !line["error"].is_null() {
        return Err(Fault::within_reply(line));
    }
    let message = &line["message"];
    let (text, calls) = (string(&message["content"]), items(&message["tool_calls"]));
    draft.text += text;
    let has_thought = draft.think("thinking", message);
    draft.calls.extend(calls.iter().map(DraftCall::of_function));
    if line["done"] != true {
        return Ok(if has_thought || !text.is_empty() || !calls.is_empty() { Beat::Progress } else { Beat::KeepAlive });
    }
    draft.stop = Some(if line["done_reason"] == "length" { Stop::Length } else { Stop::Complete });
    let count = |name| line[name].as_u64().unwrap_or(0);
    let (prompt, output) = (count("prompt_eval_count"), count("eval_count"));
    let cache_read = count("prompt_eval_cached_count").min(prompt);
    draft.usage = Some(Usage { input: prompt - cache_read, cache_read, output, ..Usage::default() });
    Ok(Beat::End)
}
