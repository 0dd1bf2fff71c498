//! The chat completions dialect: OpenAI, OpenRouter and the many servers that imitate them.

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::draft::{self, Beat, Draft, DraftCall, items, string};
use super::fault::Fault;
use crate::config::{Service, ServiceKind};
use crate::domain::chat::{Message, Request, Stop, ToolCall, Usage};
use crate::domain::money::Micros;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    stream: bool,
    #[serde(flatten)]
    options: Value,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Signature<'a>,
}

#[derive(Serialize)]
struct Signature<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

pub fn body<'a>(request: Request<'a>, service: &Service) -> impl Serialize + use<'a> {
    let system = (!request.system.is_empty()).then_some(Turn::System { content: request.system });
    let tools = request.tools.iter().map(|tool| Tool {
        function: Signature { name: &tool.name, description: &tool.description, parameters: &tool.parameters },
    });
    Body {
        model: &request.model.name,
        messages: system.into_iter().chain(request.messages.iter().map(turn)).collect(),
        tools: tools.collect(),
        stream: true,
        options: options(request, service),
    }
}

fn options(request: Request, service: &Service) -> Value {
    let most = request.model.max_output_tokens;
    if service.kind == ServiceKind::OpenRouter {
        // Otherwise it may route to a host that ignores the tools or the output limit.
        let mut options = json!({ "max_tokens": most, "provider": { "require_parameters": true } });
        if request.model.name.starts_with("anthropic/") {
            options["cache_control"] = json!({ "type": "ephemeral" });
        }
        return options;
    }
    // OpenAI's newer models refuse the old name, and many other servers ignore the new one.
    let limit = if service.is_vendors_own() { "max_completion_tokens" } else { "max_tokens" };
    json!({ limit: most, "stream_options": { "include_usage": true } })
}

fn turn(message: &Message) -> Turn<'_> {
    match message {
        Message::User(text) => Turn::User { content: text },
        Message::Assistant { text, calls } => Turn::Assistant {
            content: (!text.is_empty() || calls.is_empty()).then_some(text),
            tool_calls: calls.iter().map(call).collect(),
        },
        Message::ToolResult { call, output, .. } => Turn::Tool { tool_call_id: call, content: output },
    }
}

fn call(call: &ToolCall) -> Call<'_> {
    Call { id: &call.id, function: Invocation { name: &call.name, arguments: draft::arguments(call).get() } }
}

/// Takes the data of one event.
pub fn event(draft: &mut Draft, data: &str) -> Result<Beat, Fault> {
    if data.trim() == "[DONE]" {
        // Some servers never give a finish reason.
        if !draft.text.is_empty() || !draft.calls.is_empty() {
            draft.stop.get_or_insert(Stop::Complete);
        }
        return Ok(Beat::End);
    }
    let chunk: Value = serde_json::from_str(data).map_err(|_| Fault::Garbled)?;
    let delta = &chunk["choices"][0]["delta"];
    for fragment in items(&delta["tool_calls"]) {
        add_fragment(&mut draft.calls, fragment);
    }
    absorb(draft, &chunk, delta)?;

    // Any field counts, since servers have many names for reasoning.
    let is_filled = |value: &Value| !string(value).is_empty() || !items(value).is_empty();
    let has_news = delta.as_object().into_iter().flatten().any(|(key, value)| key != "role" && is_filled(value));
    Ok(if has_news { Beat::Progress } else { Beat::KeepAlive })
}

/// Takes a reply that was not streamed.
pub fn whole(draft: &mut Draft, reply: &Value) -> Result<(), Fault> {
    let message = &reply["choices"][0]["message"];
    draft.calls = items(&message["tool_calls"]).iter().map(fragment).collect();
    absorb(draft, reply, message)?;
    if !reply["choices"].is_array() {
        return Err(Fault::NotAReply);
    }
    if message.is_object() {
        draft.stop.get_or_insert(Stop::Complete);
    }
    Ok(())
}

/// Takes what chunks and whole replies have in common: all but the tool calls.
fn absorb(draft: &mut Draft, chunk: &Value, message: &Value) -> Result<(), Fault> {
    let choice = &chunk["choices"][0];
    if let Some(failed) = [chunk, choice].into_iter().find(|part| !part["error"].is_null()) {
        return Err(Fault::within_reply(failed));
    }
    draft.text += string(&message["content"]);
    draft.text.extend(items(&message["content"]).iter().map(|part| string(&part["text"])));
    let refusal = string(&message["refusal"]);
    if !refusal.is_empty() {
        draft.text += refusal;
        draft.stop = Some(Stop::Refused);
    }
    match string(&choice["finish_reason"]) {
        "" => {}
        "error" => return Err(Fault::within_reply(&Value::Null)),
        "length" => draft.stop = Some(Stop::Length),
        "content_filter" => draft.stop = Some(Stop::Refused),
        _ => draft.stop = draft.stop.or(Some(Stop::Complete)),
    }
    draft.usage = usage(&chunk["usage"]).or(draft.usage);
    draft.billed = chunk["usage"]["cost"].as_f64().and_then(Micros::from_usd).unwrap_or(draft.billed);
    Ok(())
}

/// Here the cached tokens are a part of the prompt's count.
fn usage(usage: &Value) -> Option<Usage> {
    let (prompt, output) = (usage["prompt_tokens"].as_u64()?, usage["completion_tokens"].as_u64()?);
    let detail = |name| usage["prompt_tokens_details"][name].as_u64().unwrap_or(0);
    let cache_read = detail("cached_tokens").min(prompt);
    let cache_write = detail("cache_write_tokens").min(prompt - cache_read);
    // Some servers count reasoning only in the total.
    let output = output.max(usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(prompt));
    Some(Usage { input: prompt - cache_read - cache_write, cache_read, cache_write, output })
}

fn fragment(json: &Value) -> DraftCall {
    DraftCall {
        index: json["index"].as_u64(),
        id: string(&json["id"]).into(),
        name: string(&json["function"]["name"]).into(),
        arguments: match &json["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            object => object.to_string(),
        },
    }
}

fn add_fragment(calls: &mut Vec<DraftCall>, json: &Value) {
    let new = fragment(json);
    let same_index = |call: &DraftCall| new.index.is_none() || call.index == new.index;
    let by_id = calls.iter().rposition(|call| same_index(call) && !new.id.is_empty() && call.id == new.id);
    let open = by_id.or_else(|| calls.iter().rposition(same_index)).map(|position| &mut calls[position]);
    match open.filter(|open| !starts_another(open, &new)) {
        None => calls.push(new),
        Some(open) => {
            open.arguments += &new.arguments;
            if open.id.is_empty() {
                open.id = new.id;
            }
            if open.name.is_empty() {
                open.name = new.name;
            }
        }
    }
}

/// The index cannot tell: some servers leave it out or always send 0, and some repeat the id and
/// the name in every fragment.
fn starts_another(open: &DraftCall, new: &DraftCall) -> bool {
    if new.name.is_empty() || open.name.is_empty() {
        return false;
    }
    let is_whole =
        || open.arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&open.arguments).is_ok();
    let has_other_id = !new.id.is_empty() && new.id != open.id;
    new.name != open.name || has_other_id || ((new.id.is_empty() || !new.arguments.is_empty()) && is_whole())
}
