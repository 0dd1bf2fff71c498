//! The chat completions dialect: OpenAI, OpenRouter and the many servers that imitate them.

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::partial_reply::{EXTRA_CONTENT, PartialCall, PartialReply};
use super::shared::{
    append, arguments_to_send, billed_amount, data_url, earlier_thoughts, function_tool, items, set_within,
    split_off_allowed_tools, string,
};
use crate::client::transport::StreamSignal;
use crate::failure::ProviderFailure;
use forgecrew_config::{Service, ServiceKind};
use forgecrew_domain::chat::{CacheLife, Message, Model, Picture, Request, Stop, ToolCall, Usage};

const REASONING_DETAILS: &str = "reasoning_details";

/// The fields that change with each step come last, so that the provider's cache covers the rest.
#[derive(Serialize)]
struct ChatBody<'a, T> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<T>,
    messages: Vec<ChatTurn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum ChatTurn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: &'a str,
    },
    #[serde(rename = "user")]
    UserWithPictures {
        content: Vec<Value>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ChatToolCall<'a>>,
        #[serde(flatten)]
        reasoning: Map<String, Value>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ChatToolCall<'a> {
    id: &'a str,
    function: FunctionInvocation<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Value,
}

#[derive(Serialize)]
struct FunctionInvocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(crate) fn body<'a>(
    request: Request<'a>,
    service: &Service,
    mut options: Map<String, Value>,
) -> impl Serialize + use<'a> {
    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(ChatTurn::System { content: request.system });
    }
    messages.extend(request.messages.iter().enumerate().map(|(index, message)| match message {
        Message::User(text) if index == 0 && !request.pictures.is_empty() => with_pictures(text, request.pictures),
        _ => turn(message, request.model, service.kind),
    }));
    let (offered, allowed_tools) = split_off_allowed_tools(request, service);
    let tool_choice = allowed_tools.map(|names| {
        let tools: Vec<_> =
            names.iter().map(|name| json!({ "type": "function", "function": { "name": name } })).collect();
        json!({ "type": "allowed_tools", "allowed_tools": { "mode": "auto", "tools": tools } })
    });
    add_options(&mut options, request.model, service);
    ChatBody {
        model: &request.model.name,
        stream: true,
        options,
        tools: offered.allowed_now().map(function_tool).collect(),
        messages,
        tool_choice,
    }
}

fn add_options(options: &mut Map<String, Value>, model: &Model, service: &Service) {
    use ServiceKind::*;
    // OpenAI's newer models refuse the old name, and many other servers ignore the new one.
    let is_openais = matches!(service.kind, Azure | Bedrock)
        || (service.kind == OpenAi && (service.is_vendors_own() || is_named_like_openais(&model.name)));
    let limit_field = if is_openais { "max_completion_tokens" } else { "max_tokens" };
    options.insert(limit_field.into(), model.max_output_tokens.into());
    // These providers send the usage unasked, and do not document the option.
    if !matches!(service.kind, OpenRouter | Together | DeepInfra) {
        options.insert("stream_options".into(), json!({ "include_usage": true }));
    }
    if let Some(effort) = model.effort {
        if service.kind == OpenRouter {
            set_within(options, "reasoning", "effort", json!(effort));
        } else {
            options.entry("reasoning_effort").or_insert(json!(effort));
        }
    }
    if service.kind == OpenRouter {
        // Without this, OpenRouter may route to a host that ignores the tools or the output limit.
        let mut routing = service.routing.clone();
        routing.insert("require_parameters".into(), true.into());
        options.insert("provider".into(), routing.into());
        if model.name.starts_with("anthropic/") {
            options.entry("cache_control").or_insert(match model.cache_life {
                CacheLife::OneHour => json!({ "type": "ephemeral", "ttl": "1h" }),
                CacheLife::FiveMinutes | CacheLife::Fixed => json!({ "type": "ephemeral" }),
            });
        }
    }
}

/// A gateway passes on a model with a name like `gpt-5.4` or `o3` to OpenAI. `gpt-oss` runs anywhere.
fn is_named_like_openais(name: &str) -> bool {
    let bare = name.rsplit('/').next().unwrap_or_default();
    let rest = bare.strip_prefix("gpt-").or(bare.strip_prefix('o'));
    rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn with_pictures<'a>(text: &str, pictures: &[Picture]) -> ChatTurn<'a> {
    let parts = pictures.iter().map(|it| json!({ "type": "image_url", "image_url": { "url": data_url(it) } }));
    ChatTurn::UserWithPictures { content: [json!({ "type": "text", "text": text })].into_iter().chain(parts).collect() }
}

fn turn<'a>(message: &'a Message, model: &Model, kind: ServiceKind) -> ChatTurn<'a> {
    match message {
        Message::User(text) => ChatTurn::User { content: text },
        Message::Assistant { text, calls, reasoning } => {
            assistant_turn(text, calls, earlier_thoughts(reasoning, model), model, kind)
        }
        Message::ToolResult { call, output, .. } => ChatTurn::Tool { tool_call_id: call, content: output },
    }
}

fn assistant_turn<'a>(
    text: &'a str,
    calls: &'a [ToolCall],
    mut reasoning: Map<String, Value>,
    model: &Model,
    kind: ServiceKind,
) -> ChatTurn<'a> {
    let name = model.name.to_ascii_lowercase();
    let is_gemini = kind == ServiceKind::Gemini || (kind != ServiceKind::OpenRouter && name.contains("gemini"));
    let signatures = match reasoning.remove(EXTRA_CONTENT) {
        Some(signatures) => signatures,
        // Gemini refuses a step with no signature, unless it is marked as another model's.
        None if is_gemini => json!([{ "google": { "thought_signature": "skip_thought_signature_validator" } }]),
        None => Value::Null,
    };
    // DeepSeek refuses a step that lacks the field, even if it had no thoughts there or is another model's.
    if name.contains("deepseek") && reasoning.is_empty() && !calls.is_empty() {
        if kind == ServiceKind::OpenRouter {
            reasoning.insert(REASONING_DETAILS.into(), json!([]));
        } else {
            reasoning.insert("reasoning_content".into(), "".into());
        }
    }
    if reasoning.contains_key(REASONING_DETAILS) {
        reasoning.remove("reasoning");
    }
    let tool_calls = calls.iter().enumerate().map(|(index, call)| ChatToolCall {
        id: &call.id,
        function: FunctionInvocation { name: &call.name, arguments: arguments_to_send(call).get() },
        extra_content: signatures[index].clone(),
    });
    let has_only_calls = text.is_empty() && !calls.is_empty();
    ChatTurn::Assistant {
        content: if has_only_calls { None } else { Some(text) },
        tool_calls: tool_calls.collect(),
        reasoning,
    }
}

/// Takes the data of one event.
pub(crate) fn take_event(partial: &mut PartialReply, data: &str) -> Result<StreamSignal, ProviderFailure> {
    if data.trim() == "[DONE]" {
        // Some servers never give a finish reason.
        if !partial.text.is_empty() || !partial.calls.is_empty() {
            partial.stop.get_or_insert(Stop::Complete);
        }
        return Ok(StreamSignal::End);
    }
    let chunk: Value = serde_json::from_str(data).map_err(|_| ProviderFailure::Garbled)?;
    let delta = &chunk["choices"][0]["delta"];
    for fragment in items(&delta["tool_calls"]) {
        add_fragment(&mut partial.calls, fragment);
    }
    take_all_but_the_calls(partial, &chunk, delta)?;

    // Any field counts, since servers have many names for reasoning.
    let is_filled = |value: &Value| !string(value).is_empty() || !items(value).is_empty();
    let has_news = delta.as_object().into_iter().flatten().any(|(key, value)| key != "role" && is_filled(value));
    Ok(if has_news { StreamSignal::Progress } else { StreamSignal::KeepAlive })
}

/// Takes a reply that was not streamed.
pub(crate) fn take_whole(partial: &mut PartialReply, reply: &Value) -> Result<(), ProviderFailure> {
    let message = &reply["choices"][0]["message"];
    partial.calls = items(&message["tool_calls"]).iter().map(PartialCall::of_function).collect();
    take_all_but_the_calls(partial, reply, message)?;
    if !reply["choices"].is_array() {
        return Err(ProviderFailure::NotAReply);
    }
    if message.is_object() {
        partial.stop.get_or_insert(Stop::Complete);
    }
    Ok(())
}

/// Takes what chunks and whole replies have in common: all but the tool calls.
fn take_all_but_the_calls(partial: &mut PartialReply, chunk: &Value, message: &Value) -> Result<(), ProviderFailure> {
    let choice = &chunk["choices"][0];
    if let Some(failed) = [chunk, choice].into_iter().find(|part| !part["error"].is_null()) {
        return Err(ProviderFailure::within_reply(failed));
    }
    partial.text += string(&message["content"]);
    partial.text.extend(items(&message["content"]).iter().map(|part| string(&part["text"])));
    partial.add_thought("reasoning", message);
    partial.add_thought("reasoning_content", message);
    for detail in items(&message[REASONING_DETAILS]) {
        add_detail(partial.thoughts.entry(REASONING_DETAILS).or_insert(json!([])), detail);
    }
    let refusal = string(&message["refusal"]);
    if !refusal.is_empty() {
        partial.text += refusal;
        partial.stop = Some(Stop::Refused);
    }
    match string(&choice["finish_reason"]) {
        "" => {}
        "error" => return Err(ProviderFailure::within_reply(&Value::Null)),
        "length" => partial.stop = Some(Stop::Length),
        "content_filter" => partial.stop = Some(Stop::Refused),
        _ => partial.stop = partial.stop.or(Some(Stop::Complete)),
    }
    partial.usage = usage(&chunk["usage"]).or(partial.usage);
    partial.billed = billed_amount(&chunk["usage"]).or(partial.billed);
    Ok(())
}

/// In this dialect the cached tokens are a part of the prompt's count.
fn usage(usage: &Value) -> Option<Usage> {
    let prompt = usage["prompt_tokens"].as_u64()?;
    let output = usage["completion_tokens"].as_u64()?;
    let detail = |name| usage["prompt_tokens_details"][name].as_u64().unwrap_or(0);
    let cache_read = detail("cached_tokens").min(prompt);
    let cache_write = detail("cache_write_tokens").min(prompt - cache_read);
    // Some servers count reasoning only in the total.
    let unlisted = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(prompt.saturating_add(output));
    let output = output + unlisted;
    let reasoning =
        usage["completion_tokens_details"]["reasoning_tokens"].as_u64().unwrap_or(0).max(unlisted).min(output);
    Some(Usage { input: prompt - cache_read - cache_write, cache_read, cache_write, output, reasoning })
}

/// OpenRouter's text comes in fragments, the last of which has the signature of the whole.
fn add_detail(details: &mut Value, new: &Value) {
    let Value::Array(all) = details else { return };
    let field = match string(&new["type"]) {
        "reasoning.text" => "text",
        "reasoning.summary" => "summary",
        _ => return all.push(new.clone()),
    };
    let Some(open) = all.last_mut().filter(|it| it["type"] == new["type"] && it["index"] == new["index"]) else {
        return all.push(new.clone());
    };
    append(&mut open[field], string(&new[field]));
    for (key, value) in new.as_object().into_iter().flatten().filter(|(key, _)| *key != field) {
        if open[key].is_null() || open[key] == "" {
            open[key] = value.clone();
        }
    }
}

fn add_fragment(calls: &mut Vec<PartialCall>, json: &Value) {
    let new = PartialCall::of_function(json);
    let same_index = |call: &PartialCall| new.index.is_none() || call.index == new.index;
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
            if !new.extra_content.is_null() {
                open.extra_content = new.extra_content;
            }
        }
    }
}

/// Says whether a fragment starts another call. Its index cannot tell: some servers leave it out or always send 0, and
/// some repeat the id and the name in every fragment.
fn starts_another(open: &PartialCall, new: &PartialCall) -> bool {
    if new.name.is_empty() || open.name.is_empty() {
        return false;
    }
    let is_whole =
        || open.arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&open.arguments).is_ok();
    let has_other_id = !new.id.is_empty() && new.id != open.id;
    new.name != open.name || has_other_id || ((new.id.is_empty() || !new.arguments.is_empty()) && is_whole())
}
