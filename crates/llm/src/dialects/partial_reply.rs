//! A reply while it arrives.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::shared::{append, string};
use forgecrew_domain::chat::{Model, Reasoning, Reply, Stop, ToolCall, Usage};
use forgecrew_domain::money::Micros;

/// Gemini's signatures of a reply's calls are kept among its thoughts, under this key.
pub(crate) const EXTRA_CONTENT: &str = "extra_content";

#[derive(Debug, Default)]
pub(crate) struct PartialReply {
    pub text: String,
    pub calls: Vec<PartialCall>,
    /// This is set once the model has finished. Only the usage may still follow.
    pub stop: Option<Stop>,
    pub usage: Option<Usage>,
    /// The reply was cut off by the end of the context, and not by the limit on its output.
    pub has_filled_the_context: bool,
    /// What the provider says that it charged.
    pub billed: Option<Micros>,
    /// The reply's reasoning, under keys that each dialect chooses.
    pub thoughts: Map<String, Value>,
    /// The size of the output that has arrived and is in none of the other fields yet.
    pub streamed_bytes: u64,
}

#[derive(Debug, Default)]
pub(crate) struct PartialCall {
    /// How the stream refers to this call.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// Gemini's signature of the thoughts that led to the call.
    pub extra_content: Value,
}

impl PartialCall {
    /// Reads a call, or a fragment of one, in OpenAI's form.
    pub(crate) fn of_function(json: &Value) -> Self {
        Self {
            // Together's schema makes it a decimal number.
            index: json["index"].as_f64().map(|index| index as u64),
            id: string(&json["id"]).into(),
            name: string(&json["function"]["name"]).into(),
            arguments: match &json["function"]["arguments"] {
                Value::Null => String::new(),
                Value::String(text) => text.clone(),
                object => object.to_string(),
            },
            extra_content: json["extra_content"].clone(),
        }
    }
}

impl PartialReply {
    /// Adds the piece of reasoning that `message` has under `key`, and says if there was one.
    pub(crate) fn add_thought(&mut self, key: &str, message: &Value) -> bool {
        let piece = string(&message[key]);
        if !piece.is_empty() {
            append(self.thoughts.entry(key).or_insert(Value::Null), piece);
        }
        !piece.is_empty()
    }

    /// Gives the size of the output so far. No more tokens than this have arrived.
    pub(crate) fn output_bytes(&self) -> u64 {
        let calls: usize = self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        let thoughts: usize = self.thoughts.values().map(|thought| thought.to_string().len()).sum();
        self.streamed_bytes.max((self.text.len() + calls + thoughts) as u64)
    }

    /// Gives `None` if the model had not finished.
    pub(crate) fn finish(mut self, model: &Model) -> Option<Reply> {
        let stop = self.stop?;
        if self.calls.iter().any(|call| !call.extra_content.is_null()) {
            self.thoughts
                .insert(EXTRA_CONTENT.into(), self.calls.iter().map(|call| call.extra_content.clone()).collect());
        }
        // Reasoning that was cut off has no signature, and would be refused.
        let mut reasoning = None;
        if stop == Stop::Complete && !self.thoughts.is_empty() {
            let json = Value::Object(self.thoughts).to_string().into();
            reasoning = Some(Reasoning { model: model.to_string(), json, bound_to: None });
        }
        let mut ids = HashSet::new();
        let calls = self.calls.into_iter().map(|call| {
            let has_no_arguments = call.arguments.trim().is_empty() && stop == Stop::Complete;
            ToolCall {
                // A repeated id could not be told from the first when the results go back.
                id: if ids.insert(call.id.clone()) { call.id } else { String::new() },
                name: call.name.into(),
                arguments: if has_no_arguments { "{}".into() } else { call.arguments.into() },
            }
        });
        // Every prompt has tokens, so a server that counts none is not counting.
        let usage = self.usage.filter(|usage| usage.input > 0 || usage.cache_read > 0 || usage.cache_write > 0);
        Some(Reply { text: self.text.into(), calls: calls.collect(), stop, usage, reasoning })
    }
}
