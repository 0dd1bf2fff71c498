//! What the scripted model can answer.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::thinking;
use super::util::PATIENCE;

#[derive(Clone, Default)]
pub struct Reply {
    text: String,
    calls: Vec<(String, String)>,
    cut_off: bool,
    error: Option<StatusCode>,
    hold: Option<Hold>,
}

/// Text with no tool call.
pub fn say(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

pub fn http_error(status: u16, message: &str) -> Reply {
    Reply { error: Some(StatusCode::from_u16(status).unwrap()), ..say(message) }
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    garbled(tool, &arguments.to_string())
}

/// A call whose arguments need not be JSON.
pub fn garbled(tool: &str, arguments: &str) -> Reply {
    Reply { calls: vec![(tool.into(), arguments.into())], ..Reply::default() }
}

pub fn read(path: &str) -> Reply {
    call("read_file", json!({ "path": path }))
}

pub fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": content }))
}

pub fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("edit_file", json!({ "path": path, "old": old, "new": new }))
}

pub fn run(command: &str) -> Reply {
    call("run", json!({ "command": command }))
}

pub fn ask_user(question: &str) -> Reply {
    call("ask_user", json!({ "question": question }))
}

pub fn report_done() -> Reply {
    call("report_done", json!({ "summary": "Make add() add" }))
}

pub fn report_blocked(reason: &str) -> Reply {
    call("report_blocked", json!({ "reason": reason }))
}

/// `approved`, `changes_requested` or `needs_user_decision`.
pub fn verdict(verdict: &str, summary: &str) -> Reply {
    call("submit_verdict", json!({ "verdict": verdict, "summary": summary }))
}

impl Reply {
    /// Both in one reply.
    pub fn and(mut self, other: Self) -> Self {
        self.text += &other.text;
        self.calls.extend(other.calls);
        self
    }

    /// It ends at the output limit.
    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    /// Not sent until the hold is released.
    pub fn held(self, hold: &Hold) -> Self {
        Self { hold: Some(hold.clone()), ..self }
    }

    /// As OpenAI's chat completions stream it, where every reply is billed as 1,000 tokens in and 100 out. To a request
    /// in Anthropic's dialect, it thinks first and counts a token for each three bytes.
    pub(crate) async fn respond(self, turn: usize, anthropics_request: Option<&Value>) -> Response {
        if let Some(hold) = &self.hold {
            hold.reached.cancel();
            hold.released.cancelled().await;
        }
        if let Some(status) = self.error {
            let body = json!({ "error": { "message": self.text } }).to_string();
            return (status, [(CONTENT_TYPE, "application/json")], body).into_response();
        }

        if let Some(request) = anthropics_request {
            let id = |index| {
                format!("toolu_{}_{index}", thinking::signature(request, request["messages"].as_array().unwrap().len()))
            };
            let calls: Vec<_> =
                self.calls.into_iter().enumerate().map(|(index, (name, input))| [id(index), name, input]).collect();
            let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
            let events =
                thinking::stream(request, &self.text, &calls, reason, [request.to_string().len() as u64 / 3, 100]);
            return ([(CONTENT_TYPE, "text/event-stream")], events).into_response();
        }

        let delta = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta }] });
        let mut chunks = vec![delta(json!({ "role": "assistant", "content": self.text }))];
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let id = format!("call_{turn}_{index}");
            let opening = json!({ "index": index, "id": id, "type": "function", "function": { "name": name } });
            let rest = json!({ "index": index, "function": { "arguments": arguments } });
            chunks.extend([opening, rest].map(|piece| delta(json!({ "tool_calls": [piece] }))));
        }
        let reason = match self.calls.as_slice() {
            _ if self.cut_off => "length",
            [] => "stop",
            _ => "tool_calls",
        };
        chunks.push(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }] }));
        chunks.push(json!({ "choices": [], "usage": { "prompt_tokens": 1000, "completion_tokens": 100 } }));
        let events: String = chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect();
        ([(CONTENT_TYPE, "text/event-stream")], events + "data: [DONE]\n\n").into_response()
    }
}

/// Keeps the bot in the middle of a model call, so that a test can act at that moment.
#[derive(Clone, Default)]
pub struct Hold {
    reached: CancellationToken,
    released: CancellationToken,
}

impl Hold {
    pub async fn reached(&self) {
        tokio::time::timeout(PATIENCE, self.reached.cancelled()).await.expect("the held reply was never asked for");
    }

    /// For good: if the reply is asked for again, it is sent at once.
    pub fn release(&self) {
        self.released.cancel();
    }
}
