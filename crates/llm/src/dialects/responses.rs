//! OpenAI's Responses dialect. Nothing is stored at the provider: the reasoning comes encrypted, and goes back with
//! each call.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::partial_reply::{PartialCall, PartialReply};
use super::shared::{
    arguments_to_send, billed_amount, data_url, earlier_thoughts, items, set_within, split_off_allowed_tools, string,
};
use crate::client::transport::StreamSignal;
use crate::failure::ProviderFailure;
use forgecrew_config::Service;
use forgecrew_domain::chat::{Message, Model, Picture, Request, Stop, ToolCall, ToolSpec, Usage};

/// Under this key, a reply's thoughts hold its reasoning and its messages in their order, with the type alone in the
/// place of each call.
const ITEMS: &str = "items";

/// The fields that change with each step come last, so that the provider's cache covers the rest.
#[derive(Serialize)]
struct ResponsesBody<'a> {
    model: &'a str,
    stream: bool,
    max_output_tokens: u64,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
}

pub(super) fn body<'a>(
    request: Request<'a>,
    service: &Service,
    mut options: Map<String, Value>,
) -> impl Serialize + use<'a> {
    let model = request.model;
    options.entry("store").or_insert(false.into());
    options.entry("prompt_cache_key").or_insert_with(|| cache_key(request).into());
    // No summary is asked for, since OpenAI refuses that to an organisation that it has not verified.
    if let Some(effort) = model.effort {
        set_within(&mut options, "reasoning", "effort", json!(effort));
    }
    if model.thinks() {
        options.entry("include").or_insert(json!(["reasoning.encrypted_content"]));
    }
    let (offered, allowed_tools) = split_off_allowed_tools(request, service);
    let tool_choice = allowed_tools.map(|names| {
        let tools: Vec<_> = names.iter().map(|name| json!({ "type": "function", "name": name })).collect();
        json!({ "type": "allowed_tools", "mode": "auto", "tools": tools })
    });
    let input = request
        .messages
        .iter()
        .enumerate()
        .flat_map(|(index, message)| input_items(message, model, if index == 0 { request.pictures } else { &[] }));
    ResponsesBody {
        model: &model.name,
        stream: true,
        max_output_tokens: model.max_output_tokens,
        options,
        tools: offered.allowed_now().map(tool).collect(),
        instructions: request.system,
        input: input.collect(),
        tool_choice,
    }
}

/// Gives one key for all the calls of a conversation, which sends them to the machine that has their cache.
fn cache_key(request: Request) -> String {
    let mut hasher = DefaultHasher::new();
    request.system.hash(&mut hasher);
    if let Some(Message::User(task)) = request.messages.first() {
        task.as_str().hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

/// Unless `strict` is turned off, every optional argument becomes a required one.
fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({ "type": "function", "name": name, "description": description, "parameters": parameters, "strict": false })
}

fn input_items(message: &Message, model: &Model, pictures: &[Picture]) -> Vec<Value> {
    match message {
        Message::User(text) if pictures.is_empty() => vec![json!({ "role": "user", "content": text.as_str() })],
        Message::User(text) => {
            let images =
                pictures.iter().map(|it| json!({ "type": "input_image", "image_url": data_url(it), "detail": "auto" }));
            let content: Vec<_> =
                [json!({ "type": "input_text", "text": text.as_str() })].into_iter().chain(images).collect();
            vec![json!({ "role": "user", "content": content })]
        }
        Message::ToolResult { call, output, .. } => {
            vec![json!({ "type": "function_call_output", "call_id": call, "output": output.as_str() })]
        }
        Message::Assistant { text, calls, reasoning } => {
            let thoughts = earlier_thoughts(reasoning, model);
            let mut calls = calls.iter().map(function_call);
            let remembered = thoughts.get(ITEMS).map_or(&[][..], items).iter();
            let mut all: Vec<_> = remembered
                .filter_map(|item| if item["type"] == "function_call" { calls.next() } else { Some(item.clone()) })
                .collect();
            if !text.is_empty() && all.iter().all(|item| item["type"] != "message") {
                all.push(assistants_message(text));
            }
            all.extend(calls);
            all
        }
    }
}

fn assistants_message(text: &str) -> Value {
    json!({ "type": "message", "role": "assistant", "content": text })
}

fn function_call(call: &ToolCall) -> Value {
    let arguments = arguments_to_send(call).get();
    json!({ "type": "function_call", "call_id": call.id, "name": call.name.as_str(), "arguments": arguments })
}

/// Takes the data of one event.
pub(super) fn take_event(partial: &mut PartialReply, data: &str) -> Result<StreamSignal, ProviderFailure> {
    if data.trim() == "[DONE]" {
        return Ok(StreamSignal::End);
    }
    let event: Value = serde_json::from_str(data).map_err(|_| ProviderFailure::Garbled)?;
    partial.streamed_bytes += string(&event["delta"]).len() as u64;
    Ok(match string(&event["type"]) {
        "response.output_item.added" if event["item"]["type"] == "reasoning" => StreamSignal::Thinking,
        // Only here is an item's encrypted reasoning whole.
        "response.output_item.done" => {
            take_item(partial, &event["item"]);
            StreamSignal::Progress
        }
        "response.completed" | "response.incomplete" | "response.failed" => {
            take_whole(partial, &event["response"])?;
            StreamSignal::End
        }
        kind if kind == "error" || !event["error"].is_null() => return Err(ProviderFailure::within_reply(&event)),
        kind if kind.starts_with("response.") => StreamSignal::Progress,
        _ => StreamSignal::KeepAlive,
    })
}

/// Takes a reply that was not streamed, or the one with which a stream ends.
pub(super) fn take_whole(partial: &mut PartialReply, reply: &Value) -> Result<(), ProviderFailure> {
    partial.usage = usage(&reply["usage"]);
    partial.billed = billed_amount(&reply["usage"]);
    if !reply["error"].is_null() || reply["status"] == "failed" {
        return Err(ProviderFailure::within_reply(reply));
    }
    if !partial.thoughts.contains_key(ITEMS) {
        let output = reply["output"].as_array().ok_or(ProviderFailure::NotAReply)?;
        for item in output {
            take_item(partial, item);
        }
    }
    partial.stop.get_or_insert(stop(reply));
    if let Some(Value::Array(remembered)) = partial.thoughts.get_mut(ITEMS) {
        // Reasoning that nothing follows is refused.
        while remembered.pop_if(|item| item["type"] == "reasoning").is_some() {}
        if remembered.iter().all(|item| item["type"] != "reasoning" && item["phase"].is_null()) {
            partial.thoughts.clear();
        }
    }
    Ok(())
}

fn stop(reply: &Value) -> Stop {
    if reply["incomplete_details"]["reason"] == "content_filter" {
        Stop::Refused
    } else if reply["status"] == "incomplete" {
        Stop::Length
    } else {
        Stop::Complete
    }
}

fn take_item(partial: &mut PartialReply, item: &Value) {
    let remembered = match string(&item["type"]) {
        // With nothing but its id, the provider would look for it among what it has stored.
        "reasoning" if string(&item["encrypted_content"]).is_empty() && items(&item["content"]).is_empty() => return,
        "reasoning" => {
            let fields = ["type", "id", "summary", "content", "encrypted_content"].into_iter();
            fields.filter(|key| !item[key].is_null()).map(|key| (key, item[key].clone())).collect()
        }
        "message" => {
            let parts = items(&item["content"]);
            if parts.iter().any(|part| part["type"] == "refusal") {
                partial.stop = Some(Stop::Refused);
            }
            let text: String =
                parts.iter().flat_map(|part| [string(&part["text"]), string(&part["refusal"])]).collect();
            if text.is_empty() {
                return;
            }
            if !partial.text.is_empty() {
                partial.text += "\n\n";
            }
            partial.text += &text;
            let mut message = assistants_message(&text);
            if item["phase"].is_string() {
                message["phase"] = item["phase"].clone();
            }
            message
        }
        "function_call" => {
            let [id, name, arguments] = ["call_id", "name", "arguments"].map(|key| string(&item[key]).to_owned());
            partial.calls.push(PartialCall { id, name, arguments, ..PartialCall::default() });
            json!({ "type": "function_call" })
        }
        _ => return,
    };
    if let Value::Array(all) = partial.thoughts.entry(ITEMS).or_insert(json!([])) {
        all.push(remembered);
    }
}

/// In this dialect the cached tokens are a part of the input's count.
fn usage(usage: &Value) -> Option<Usage> {
    let prompt = usage["input_tokens"].as_u64()?;
    let output = usage["output_tokens"].as_u64()?;
    let detail = |name| usage["input_tokens_details"][name].as_u64().unwrap_or(0);
    let cache_read = detail("cached_tokens").min(prompt);
    let cache_write = detail("cache_write_tokens").min(prompt - cache_read);
    let reasoning = usage["output_tokens_details"]["reasoning_tokens"].as_u64().unwrap_or(0).min(output);
    Some(Usage { input: prompt - cache_read - cache_write, cache_read, cache_write, output, reasoning })
}
