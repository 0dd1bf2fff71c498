//! A model that takes a fixed time, and notes when each request arrives.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use serde_json::{Value, json};

pub(crate) struct Model {
    pub url: String,
    arrivals: Arc<Mutex<Vec<Instant>>>,
}

/// The same call over and over would be stopped as a loop.
pub(crate) fn true_command(number: usize) -> (&'static str, Value) {
    ("run", json!({ "command": format!("true {number}") }))
}

pub(crate) fn search(number: usize) -> (&'static str, Value) {
    ("search", json!({ "pattern": format!("add|{number}") }))
}

pub(crate) fn give_up() -> (&'static str, Value) {
    ("report_blocked", json!({ "reason": "Enough." }))
}

impl Model {
    /// `call` is told how many requests came before, and gives a tool's name and its arguments.
    pub(crate) async fn start(
        latency: Duration,
        call: impl Fn(usize) -> (&'static str, Value) + Clone + Send + Sync + 'static,
    ) -> Self {
        let arrivals = Arc::<Mutex<Vec<_>>>::default();
        let record = arrivals.clone();
        let answer = async move |_request: Bytes| {
            let number = {
                let mut arrivals = record.lock().unwrap();
                arrivals.push(Instant::now());
                arrivals.len() - 1
            };
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            let (name, arguments) = call(number);
            let call = json!({ "id": format!("c{number}"), "type": "function", "function": { "name": name, "arguments": arguments.to_string() } });
            let choice = json!({ "index": 0, "message": { "role": "assistant", "content": "", "tool_calls": [call] }, "finish_reason": "tool_calls" });
            let usage = json!({ "prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010 });
            axum::Json(
                json!({ "id": "r", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice], "usage": usage }),
            )
        };
        Self { url: crate::serve(axum::Router::new().fallback(answer)).await + "/v1", arrivals }
    }

    pub(crate) fn arrivals(&self) -> Vec<Instant> {
        self.arrivals.lock().unwrap().clone()
    }
}
