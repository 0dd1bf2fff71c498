//! A fake of each vendor, from its documented requests and replies. It refuses what the vendor is said to refuse.

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

use super::*;
use forgecrew_config::ServiceKind::*;
use forgecrew_testkit::thinking;

const CONTEXT_BYTES: usize = 20_000;
const AT_VERTEX: &str = "/publishers/anthropic/models/m:streamRawPredict";

/// Serves the model `m`, and gives the `base_url`.
pub(super) async fn start(kind: ServiceKind) -> String {
    let prefix = match kind {
        Anthropic | OpenAi | Nvidia | Together | Bitdeer | Vultr => "/v1",
        OpenRouter => "/api/v1",
        Ollama => "/api",
        Azure | Bedrock => "/openai/v1",
        Gemini => "/v1beta/openai",
        DeepInfra => "/v1/openai",
        Vertex => "/v1/projects/p/locations/global",
    };
    let answer = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        let (header, value) = match kind {
            Anthropic => ("x-api-key", key()),
            Azure => ("api-key", key()),
            _ => ("authorization", format!("Bearer {}", key())),
        };
        let has = |header: &str, value: &str| headers.get(header).is_some_and(|given| given == value);
        // Anthropic's own SDK sends its key as a bearer token.
        if !(has(header, &value) || (kind == Anthropic && has("authorization", &format!("Bearer {value}")))) {
            return wrong_key(kind);
        }
        let request: Value = serde_json::from_slice(&body).unwrap_or_default();
        match (kind, uri.path().strip_prefix(prefix).unwrap_or_default()) {
            (Anthropic, "/messages") | (Ollama, "/chat") | (_, "/chat/completions" | "/responses" | AT_VERTEX)
                if body.len() > CONTEXT_BYTES =>
            {
                overflow(kind, &request)
            }
            (Anthropic, "/messages") if headers.contains_key("anthropic-version") => messages(&request),
            (Vertex, AT_VERTEX) if request["model"].is_null() && request["anthropic_version"].is_string() => {
                messages(&request)
            }
            (Vertex, _) => refusal(404, "not found"),
            (OpenAi | Azure, "/responses") => responses(&request),
            (Ollama, "/chat") => chat(&request),
            (Ollama, "/tags") => whole(200, json!({ "models": [{ "name": "m:latest", "model": "m:latest" }] })),
            (Ollama, "/show") => {
                let info = json!({ "general.architecture": "llama", "llama.context_length": 8192 });
                whole(200, json!({ "model_info": info, "capabilities": ["completion", "tools"] }))
            }
            (Ollama, "/embed") => whole(200, json!({ "embeddings": [[0.5, 1], [1, 0.5]], "prompt_eval_count": 6 })),
            (_, "/models") => whole(200, list(kind)),
            (Anthropic | Ollama, _) => refusal(404, "not found"),
            (OpenRouter, "/key") => whole(200, json!({ "data": { "limit": null } })),
            (_, "/chat/completions") => completions(kind, &request),
            (Nvidia, "/embeddings") if request["input_type"].is_null() => {
                refusal(400, "'input_type' parameter is required")
            }
            (_, "/embeddings") if kind != Bedrock => {
                let data = json!([{ "index": 0, "embedding": [0.5, 1] }, { "index": 1, "embedding": [1, 0.5] }]);
                whole(200, json!({ "data": data, "usage": { "prompt_tokens": 6 } }))
            }
            _ => refusal(404, "not found"),
        }
    };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}{prefix}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    url
}

fn whole(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("content-type", "application/json")], body.to_string()).into_response()
}

fn refusal(status: u16, message: &str) -> Response {
    whole(status, json!({ "error": { "message": message } }))
}

fn stream(events: Vec<Value>) -> Response {
    ([("content-type", "text/event-stream")], Answer::events(events).pieces.concat()).into_response()
}

fn wrong_key(kind: ServiceKind) -> Response {
    match kind {
        Anthropic => whole(
            401,
            json!({ "type": "error", "error": { "type": "authentication_error", "message": "invalid x-api-key" } }),
        ),
        Gemini => whole(
            400,
            json!([{
                "error": { "code": 400, "message": "Please pass a valid API key", "status": "INVALID_ARGUMENT" },
            }]),
        ),
        Nvidia => whole(403, json!({ "status": 403, "title": "Forbidden", "detail": "Authorization failed" })),
        Ollama => whole(401, json!({ "error": "unauthorized" })),
        _ => refusal(401, "Incorrect API key provided"),
    }
}

fn overflow(kind: ServiceKind, request: &Value) -> Response {
    match kind {
        Anthropic | Vertex => refusal(400, "prompt is too long: 9000 tokens > 8192 maximum"),
        OpenAi | Azure => whole(400, json!({ "error": { "code": "context_length_exceeded" } })),
        OpenRouter => {
            whole(200, json!({ "error": { "code": 400, "metadata": { "error_type": "context_length_exceeded" } } }))
        }
        Ollama if request["truncate"] == false => {
            whole(400, json!({ "error": "the input length exceeds the context length" }))
        }
        Ollama => chat(request),
        Gemini => whole(
            400,
            json!([{
                "error": {
                    "message": "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
                },
            }]),
        ),
        Bedrock => refusal(400, "Input is too long for requested model."),
        _ => refusal(400, "This model's maximum context length is 8192 tokens."),
    }
}

/// The vendors that list prices have $2 in and $10 out for a million tokens.
fn list(kind: ServiceKind) -> Value {
    let entry = match kind {
        Anthropic => json!({ "id": "m", "max_input_tokens": 8192, "max_tokens": 1024 }),
        OpenRouter => json!({
            "id": "m",
            "context_length": 8192,
            "pricing": { "prompt": "0.000002", "completion": "0.00001" },
            "supported_parameters": ["tools"],
        }),
        Together => {
            return json!([{
                "id": "m",
                "type": "chat",
                "context_length": 8192,
                "pricing": { "input": 2, "output": 10 },
            }]);
        }
        DeepInfra => {
            json!({
                "id": "m",
                "metadata": { "context_length": 8192, "pricing": { "input_tokens": 2, "output_tokens": 10 } },
            })
        }
        Vultr => {
            let side = |prices: Value| {
                json!([{
                    "type": "text",
                    "pricing": prices,
                    "supported_inputs": { "max_context_length": { "value": 8192 } },
                }])
            };
            let price = |kind, usd| json!({ "type": kind, "cost_usd": usd });
            json!({
                "id": "m",
                "input_modalities": side(json!([price("prompt", "0.000001"), price("prompt", "0.000002")])),
                "output_modalities": side(json!([price("completion", "0.00001")])),
            })
        }
        Gemini => json!({ "id": "models/m" }),
        _ => json!({ "id": "m" }),
    };
    json!({ "data": [entry], "has_more": false })
}

enum Move<'a> {
    /// The model runs into the limit on its output.
    Count,
    Call,
    /// The model has the result of this turn's call.
    Conclude(&'a Value),
    Say,
}

fn next_move(request: &Value) -> Move<'_> {
    let messages = request["messages"].as_array().or(request["input"].as_array()).unwrap();
    let last = messages.last().unwrap();
    let last = last["content"].as_array().and_then(|blocks| blocks.last()).unwrap_or(last).to_string();
    if last.contains("Count") {
        Move::Count
    } else if ["tool_call_id", "tool_result", "function_call_output"].iter().any(|sign| last.contains(sign)) {
        Move::Conclude(&messages[messages.len() - 2])
    } else if request["tools"][0].is_object() {
        Move::Call
    } else {
        Move::Say
    }
}

fn completions(kind: ServiceKind, request: &Value) -> Response {
    let Some(limit) =
        request[if matches!(kind, Azure | Bedrock) { "max_completion_tokens" } else { "max_tokens" }].as_u64()
    else {
        return refusal(400, "Unsupported parameter");
    };
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let detail =
        |text, signature| json!([{ "type": "reasoning.text", "index": 0, "text": text, "signature": signature }]);
    let (thoughts, place, thought) = match kind {
        OpenRouter => {
            let pieces = [detail("Let me ", ""), detail("look.", "c2ln")].map(|it| json!({ "reasoning_details": it }));
            (pieces.into(), "/reasoning_details", detail("Let me look.", "c2ln"))
        }
        Gemini => (vec![], "/tool_calls/0/extra_content", signature.clone()),
        Together => (vec![json!({ "reasoning": "Hm." })], "/reasoning", json!("Hm.")),
        Nvidia | DeepInfra | Bitdeer => {
            (vec![json!({ "reasoning_content": "Hm." })], "/reasoning_content", json!("Hm."))
        }
        _ => (vec![], "/role", json!("assistant")),
    };
    let mut call = json!({
        "index": 0,
        "id": "call_1",
        "type": "function",
        "function": { "name": "read_file", "arguments": "{\"path\":" },
    });
    let mut rest = json!({ "index": 0, "function": { "arguments": "\"lib.py\"}" } });
    if kind == Gemini {
        call["index"] = Value::Null;
        rest["index"] = Value::Null;
        call["extra_content"] = signature;
    }
    let (deltas, reason, output) = match next_move(request) {
        Move::Count => (vec![json!({ "content": "1 2" })], "length", limit),
        Move::Call => {
            ([thoughts, [call, rest].map(|it| json!({ "tool_calls": [it] })).into()].concat(), "tool_calls", 9)
        }
        Move::Conclude(turn) if turn.pointer(place) != Some(&thought) => {
            return refusal(400, "the reasoning was changed");
        }
        Move::Conclude(_) | Move::Say => (vec![json!({ "content": "Paris." })], "stop", 9),
    };
    let mut usage = json!({
        "prompt_tokens": 30,
        "completion_tokens": output,
        "total_tokens": 30 + output,
        "prompt_tokens_details": { "cached_tokens": 20 },
    });
    if kind == OpenRouter {
        usage["cost"] = 0.000_123.into();
    }
    let counts =
        matches!(kind, OpenRouter | Together | DeepInfra) || request["stream_options"]["include_usage"] == true;
    let usage = if counts { Some(json!({ "choices": [], "usage": usage })) } else { None };
    let opening = json!({ "role": "assistant" });
    let chunks =
        [opening].into_iter().chain(deltas).map(delta).chain([finish(reason)]).chain(usage).map(|mut chunk| {
            chunk["choices"].as_array_mut().unwrap().iter_mut().for_each(|choice| choice["index"] = 0.into());
            chunk["id"] = "chatcmpl-1".into();
            chunk["object"] = "chat.completion.chunk".into();
            chunk["created"] = 1.into();
            chunk["model"] = "m".into();
            chunk
        });
    stream(chunks.chain([json!("[DONE]")]).collect())
}

fn messages(request: &Value) -> Response {
    if let Some(refusal) = thinking::refusal(request) {
        return whole(400, refusal);
    }
    let call = ["toolu_1", "read_file", r#"{"path":"lib.py"}"#].map(String::from);
    let (text, calls, reason, output) = match next_move(request) {
        Move::Count => ("1 2", vec![], "max_tokens", request["max_tokens"].as_u64().unwrap()),
        Move::Call => ("", vec![call], "tool_use", 9),
        // The thinking may be left out, but not in part.
        Move::Conclude(turn) if turn["content"][0]["type"] == "thinking" && turn["content"][1]["data"].is_null() => {
            return refusal(400, "`thinking` blocks cannot be modified");
        }
        Move::Conclude(_) | Move::Say => ("Paris.", vec![], "end_turn", 9),
    };
    ([("content-type", "text/event-stream")], thinking::stream(request, text, &calls, reason, [10, output]))
        .into_response()
}

fn responses(request: &Value) -> Response {
    let input = request["input"].as_array().unwrap();
    // A tool that does not say otherwise is strict, and then has no optional argument.
    if request["store"] != false
        || request["tools"].as_array().into_iter().flatten().any(|tool| tool["strict"] != false)
    {
        return refusal(400, "this fake stores nothing, and takes no strict tool");
    }
    for (place, _) in input.iter().enumerate().filter(|(_, item)| item["type"] == "reasoning") {
        if input[place]["encrypted_content"] != "d2hvbGU=" {
            return whole(
                400,
                json!({ "error": { "code": "invalid_encrypted_content", "message": "It could not be verified." } }),
            );
        }
        if input.get(place + 1).is_none_or(|next| next["role"] == "user") {
            return refusal(400, "Item 'rs_1' of type 'reasoning' was provided without its required following item.");
        }
    }
    let thought = json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "d2hvbGU=" });
    let message = |text: &str, phase: &str| {
        let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
        json!({
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "status": "completed",
            "phase": phase,
            "content": content,
        })
    };
    let call = json!({
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": "read_file",
        "arguments": r#"{"path":"lib.py"}"#,
    });
    let (output, tokens) = match next_move(request) {
        Move::Count => (vec![message("1 2", "final_answer")], request["max_output_tokens"].as_u64().unwrap()),
        Move::Call => (vec![thought, message("Reading.", "commentary"), call], 9),
        Move::Conclude(_)
            if input[input.len() - 3]["phase"] != "commentary" || input[input.len() - 4]["id"] != "rs_1" =>
        {
            return refusal(400, "the turn has lost its reasoning or its phase");
        }
        Move::Conclude(_) | Move::Say => (vec![thought, message("Paris.", "final_answer")], 9),
    };

    responses_stream(request, output, tokens)
}

fn responses_stream(request: &Value, output: Vec<Value>, tokens: u64) -> Response {
    let mut response = json!({
        "id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "in_progress", "output": [],
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
    });
    let mut events = vec![json!({ "type": "response.created", "response": response })];
    for (index, item) in output.iter().enumerate() {
        let mut begun = item.clone();
        let (field, empty) = match item["type"].as_str().unwrap() {
            "reasoning" => ("encrypted_content", json!("cGFydA==")),
            "message" => ("content", json!([])),
            _ => ("arguments", json!("")),
        };
        begun[field] = empty;
        events.push(json!({ "type": "response.output_item.added", "output_index": index, "item": begun }));
        if field == "arguments" {
            let kind = "response.function_call_arguments.delta";
            events.push(json!({ "type": kind, "output_index": index, "item_id": "fc_1", "delta": item[field] }));
        }
        events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": item }));
    }
    let status = if matches!(next_move(request), Move::Count) { "incomplete" } else { "completed" };
    response["status"] = status.into();
    response["output"] = output.into();
    response["incomplete_details"] =
        if status == "incomplete" { json!({ "reason": "max_output_tokens" }) } else { Value::Null };
    response["usage"] = json!({
        "input_tokens": 30, "input_tokens_details": { "cached_tokens": 20, "cache_write_tokens": 4 },
        "output_tokens": tokens, "output_tokens_details": { "reasoning_tokens": 2 }, "total_tokens": 30 + tokens,
    });
    events.push(json!({ "type": format!("response.{status}"), "response": response }));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    ([("content-type", "text/event-stream")], thinking::named_events(&events)).into_response()
}

fn chat(request: &Value) -> Response {
    let call = json!({ "function": { "name": "read_file", "arguments": { "path": "lib.py" } } });
    let (messages, reason, output) = match next_move(request) {
        Move::Count => (vec![json!({ "content": "1 2" })], "length", request["options"]["num_predict"].clone()),
        Move::Call => (vec![json!({ "thinking": "Hm." }), json!({ "tool_calls": [call] })], "stop", json!(9)),
        Move::Conclude(turn)
            if turn["thinking"] != "Hm." || !turn["tool_calls"][0]["function"]["arguments"].is_object() =>
        {
            return refusal(400, "the turn was changed");
        }
        Move::Conclude(_) | Move::Say => (vec![json!({ "content": "Paris." })], "stop", json!(9)),
    };
    let end = json!({ "done": true, "done_reason": reason, "prompt_eval_count": 30, "eval_count": output });
    let lines = messages.into_iter().map(|message| json!({ "message": message, "done": false })).chain([end]);
    ([("content-type", "application/x-ndjson")], lines.map(|line| format!("{line}\n")).collect::<String>())
        .into_response()
}
