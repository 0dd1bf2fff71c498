//! Anthropic's stream of a reply, and its rule that binds each thinking block to all that came before it.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

/// For a block in the message at `place`. Where the cache's breakpoints are does not count.
pub fn signature(request: &Value, place: usize) -> String {
    let mut before = json!([request["system"], request["tools"], request["messages"].as_array().unwrap()[..place]]);
    remove_breakpoints(&mut before);
    let mut hasher = DefaultHasher::new();
    before.to_string().hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

fn remove_breakpoints(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_breakpoints),
        Value::Object(fields) => {
            fields.retain(|name, _| name != "cache_control");
            fields.values_mut().for_each(remove_breakpoints);
        }
        _ => {}
    }
}

/// The places of the messages that have a thinking block, each with its signature.
pub fn blocks(request: &Value) -> Vec<(usize, &str)> {
    let messages = request["messages"].as_array().unwrap().iter().enumerate();
    let blocks = messages
        .flat_map(|(place, it)| it["content"].as_array().into_iter().flatten().map(move |block| (place, block)));
    blocks.filter_map(|(place, block)| Some((place, block["signature"].as_str()?))).collect()
}

/// The body of the 400 with which a request is refused.
/// Each signature covers the blocks before it, so the last tells of all.
pub fn refusal(request: &Value) -> Option<Value> {
    let (place, _) = blocks(request).pop().filter(|(place, given)| *given != signature(request, *place))?;
    let message = format!(
        "messages.{place}.content.0: Invalid `signature` in `thinking` block. It is bound to a different conversation."
    );
    Some(json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } }))
}

/// A reply that thinks first. Each call is an id, a name and arguments.
pub fn stream(request: &Value, text: &str, calls: &[[String; 3]], stop_reason: &str, usage: [u64; 2]) -> String {
    let signature = signature(request, request["messages"].as_array().unwrap().len());
    let thoughts = vec![
        json!({ "type": "thinking_delta", "thinking": "Let me " }),
        json!({ "type": "thinking_delta", "thinking": "look." }),
        json!({ "type": "signature_delta", "signature": signature }),
    ];
    let mut blocks = vec![
        (json!({ "type": "thinking", "thinking": "", "signature": "" }), thoughts),
        (json!({ "type": "redacted_thinking", "data": "c2VjcmV0" }), Vec::new()),
    ];
    if !text.is_empty() {
        blocks.push((json!({ "type": "text", "text": "" }), vec![json!({ "type": "text_delta", "text": text })]));
    }
    for [id, name, arguments] in calls {
        let input = json!({ "type": "input_json_delta", "partial_json": arguments });
        blocks.push((json!({ "type": "tool_use", "id": id, "name": name, "input": {} }), vec![input]));
    }
    let [input_tokens, output_tokens] = usage;
    let usage = json!({ "input_tokens": input_tokens, "cache_read_input_tokens": 20, "output_tokens": 1 });
    let message =
        json!({ "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage });
    let mut events = vec![json!({ "type": "message_start", "message": message }), json!({ "type": "ping" })];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({ "type": "content_block_start", "index": index, "content_block": block }));
        events.extend(deltas.iter().map(|it| json!({ "type": "content_block_delta", "index": index, "delta": it })));
        events.push(json!({ "type": "content_block_stop", "index": index }));
    }
    let usage = json!({ "output_tokens": output_tokens, "output_tokens_details": { "thinking_tokens": 2 } });
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }));
    events.push(json!({ "type": "message_stop" }));
    named_events(&events)
}

/// Each under the name of its type.
pub fn named_events(events: &[Value]) -> String {
    events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())).collect()
}
