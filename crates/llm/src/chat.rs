//! The chat completions dialect: OpenAI, OpenRouter and the many servers that imitate them.

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::draft::{self, Beat, Draft, DraftCall, EXTRA_CONTENT, append, items, string};
use super::fault::Fault;
use forgecrew_config::{Service, ServiceKind};
use forgecrew_domain::chat::{CacheLife, Message, Model, Picture, Request, Stop, Usage};

const DETAILS: &str = "reasoning_details";

/// What changes with each step comes last.
#[derive(Serialize)]
struct Body<'a, T> {
    model: &'a str,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<T>,
    messages: Vec<Turn<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_choice: Option<Value>,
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
    #[serde(rename = "user")]
    Pictured {
        content: Vec<Value>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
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
struct Call<'a> {
    id: &'a str,
    function: Invocation<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Value,
}

#[derive(Serialize)]
struct Invocation<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn body<'a>(request: Request<'a>, service: &Service, mut options: Map<String, Value>) -> impl Serialize + use<'a> {
    let system = (!request.system.is_empty()).then_some(Turn::System { content: request.system });
    let turns = request.messages.iter().enumerate().map(|(place, message)| match message {
        Message::User(text) if place == 0 && !request.pictures.is_empty() => pictured(text, request.pictures),
        _ => turn(message, request.model, service.kind),
    });
    // With the same tools in each request, the provider's cache outlasts a change of menu.
    let allowed = request.allowed_tools.filter(|_| service.takes_allowed_tools()).map(|allowed_tools| {
        let tools: Vec<_> =
            allowed_tools.iter().map(|name| json!({ "type": "function", "function": { "name": name } })).collect();
        json!({ "type": "allowed_tools", "allowed_tools": { "mode": "auto", "tools": tools } })
    });
    let offered = Request { allowed_tools: request.allowed_tools.filter(|_| allowed.is_none()), ..request };
    add_options(&mut options, request.model, service);
    Body {
        model: &request.model.name,
        stream: true,
        options,
        tools: offered.on_the_menu().map(draft::function).collect(),
        messages: system.into_iter().chain(turns).collect(),
        tool_choice: allowed,
    }
}

fn add_options(options: &mut Map<String, Value>, model: &Model, service: &Service) {
    use ServiceKind::*;
    // OpenAI's newer models refuse the old name, and many other servers ignore the new one.
    let is_openais = matches!(service.kind, Azure | Bedrock)
        || (service.kind == OpenAi && (service.is_vendors_own() || is_named_like_openais(&model.name)));
    options
        .insert(if is_openais { "max_completion_tokens" } else { "max_tokens" }.into(), model.max_output_tokens.into());
    // These send the usage unasked, and do not document the option.
    if !matches!(service.kind, OpenRouter | Together | DeepInfra) {
        options.insert("stream_options".into(), json!({ "include_usage": true }));
    }
    if let Some(effort) = model.effort {
        if service.kind == OpenRouter {
            draft::set_within(options, "reasoning", "effort", json!(effort));
        } else {
            options.entry("reasoning_effort").or_insert(json!(effort));
        }
    }
    if service.kind == OpenRouter {
        // Otherwise it may route to a host that ignores the tools or the output limit.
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

/// As `gpt-5.4` and `o3` are, which a gateway passes on to OpenAI. `gpt-oss` runs anywhere.
fn is_named_like_openais(name: &str) -> bool {
    let bare = name.rsplit('/').next().unwrap_or_default();
    let rest = bare.strip_prefix("gpt-").or(bare.strip_prefix('o'));
    rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn pictured<'a>(text: &str, pictures: &[Picture]) -> Turn<'a> {
    let url = |it: &Picture| format!("data:{};base64,{}", it.media_type, it.base64);
    let parts = pictures.iter().map(|it| json!({ "type": "image_url", "image_url": { "url": url(it) } }));
    Turn::Pictured { content: [json!({ "type": "text", "text": text })].into_iter().chain(parts).collect() }
}

fn turn<'a>(message: &'a Message, model: &Model, kind: ServiceKind) -> Turn<'a> {
    match message {
        Message::User(text) => Turn::User { content: text },
        Message::Assistant { text, calls, reasoning } => {
            let mut reasoning = draft::recall(reasoning, model);
            // Gemini refuses a step with no signature, unless it is marked as another model's.
            let unsigned = || json!([{ "google": { "thought_signature": "skip_thought_signature_validator" } }]);
            let name = model.name.to_ascii_lowercase();
            let is_gemini = kind == ServiceKind::Gemini || (kind != ServiceKind::OpenRouter && name.contains("gemini"));
            let extras = reasoning.remove(EXTRA_CONTENT).or(is_gemini.then(unsigned)).unwrap_or_default();
            // DeepSeek refuses a step that lacks the field, even if it had no thoughts there or is another model's.
            if name.contains("deepseek") && reasoning.is_empty() && !calls.is_empty() {
                match kind {
                    ServiceKind::OpenRouter => reasoning.insert(DETAILS.into(), json!([])),
                    _ => reasoning.insert("reasoning_content".into(), "".into()),
                };
            }
            if reasoning.contains_key(DETAILS) {
                reasoning.remove("reasoning");
            }
            let tool_calls = calls.iter().enumerate().map(|(place, call)| Call {
                id: &call.id,
                function: Invocation { name: &call.name, arguments: draft::arguments(call).get() },
                extra_content: extras[place].clone(),
            });
            Turn::Assistant {
                content: (!text.is_empty() || calls.is_empty()).then_some(text),
                tool_calls: tool_calls.collect(),
                reasoning,
            }
        }
        Message::ToolResult { call, output, .. } => Turn::Tool { tool_call_id: call, content: output },
    }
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
    draft.calls = items(&message["tool_calls"]).iter().map(DraftCall::of_function).collect();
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
    draft.think("reasoning", message);
    draft.think("reasoning_content", message);
    for detail in items(&message[DETAILS]) {
        add_detail(draft.thoughts.entry(DETAILS).or_insert(json!([])), detail);
    }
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
    draft.billed = draft::billed(&chunk["usage"]).or(draft.billed);
    Ok(())
}

/// Here the cached tokens are a part of the prompt's count.
fn usage(usage: &Value) -> Option<Usage> {
    let (prompt, output) = (usage["prompt_tokens"].as_u64()?, usage["completion_tokens"].as_u64()?);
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

fn add_fragment(calls: &mut Vec<DraftCall>, json: &Value) {
    let new = DraftCall::of_function(json);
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
            if !new.extra_content.is_null() {
                open.extra_content = new.extra_content;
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
