//! Turns whatever a model sent into a turn that can be acted on and sent back.

use serde_json::{Map, Value};

use super::tools;
use forgecrew_domain::chat::{Reply, Stop, ToolCall};
use forgecrew_domain::event::{ParsedToolCall, Turn};
use forgecrew_domain::roles::Agent;

/// `number` is unique to this reply within its run.
pub fn read(agent: Agent, number: u32, reply: Reply) -> Turn {
    let Reply { text, mut calls, stop, reasoning, .. } = reply;
    if stop != Stop::Complete {
        // The last call may be cut off, and the others may depend on it.
        calls.clear();
    } else if calls.is_empty() {
        calls.extend(written_as_text(agent, &text));
    }
    let mut read: Vec<ParsedToolCall> = Vec::new();
    for (index, mut call) in calls.into_iter().enumerate() {
        let usable = (1..=64).contains(&call.id.len()) && call.id.chars().all(is_name_character);
        if !usable || read.iter().any(|earlier| earlier.call.id == call.id) {
            call.id = format!("call_{number}_{index}");
        }
        let name: String = call.name.chars().filter(|c| is_name_character(*c)).take(64).collect();
        call.name = if name.is_empty() { "unnamed".into() } else { name.into() };
        // Some servers refuse every later request if the history holds arguments that are not JSON.
        let broken = match serde_json::from_str::<Map<String, Value>>(&call.arguments) {
            Ok(_) => None,
            Err(_) => Some(std::mem::replace(&mut call.arguments, "{}".into())).filter(|was| !was.trim().is_empty()),
        };
        read.push(ParsedToolCall { call, broken, holds_key: false });
    }
    // Providers refuse an empty message.
    let text = if text.trim().is_empty() && read.is_empty() { "…".into() } else { text };
    Turn { text, calls: read, stop, reasoning }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// Finds a call that the model wrote out as JSON. It must be the only one, and end the message:
/// a model that goes on after it is talking about a call, not making one.
fn written_as_text(agent: Agent, text: &str) -> Option<ToolCall> {
    let text = text.trim_end().trim_end_matches("</tool_call>").trim_end().trim_end_matches("```");
    let call: Map<String, Value> = serde_json::from_str(&text[text.find('{')?..]).ok()?;
    let name = call.get("name").or_else(|| call.get("tool"))?.as_str()?;
    let arguments = match call.get("arguments").or_else(|| call.get("parameters"))? {
        Value::String(encoded) => encoded.clone(),
        arguments => arguments.to_string(),
    };
    tools::named(agent, name)?;
    Some(ToolCall { id: String::new(), name: name.into(), arguments: arguments.into() })
}
