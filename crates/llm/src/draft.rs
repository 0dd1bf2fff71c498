//! A reply while it arrives, and the little else that the dialects share.

use std::collections::HashSet;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use forgecrew_domain::chat::{Model, Reasoning, Reply, Stop, ToolCall, ToolSpec, Usage};
use forgecrew_domain::money::Micros;
use forgecrew_domain::secrets::REDACTED;

pub const EXTRA_CONTENT: &str = "extra_content";

#[derive(Debug, Default)]
pub struct Draft {
    pub text: String,
    pub calls: Vec<DraftCall>,
    /// Set once the model has finished. Only the usage may still follow.
    pub stop: Option<Stop>,
    pub usage: Option<Usage>,
    /// It was cut off by the end of the context, and not by the limit on its output.
    pub has_filled_the_context: bool,
    /// What the provider says that it charged.
    pub billed: Option<Micros>,
    /// Its reasoning, under keys that each dialect chooses.
    pub thoughts: Map<String, Value>,
    /// Of output that has arrived, and is in none of the other fields yet.
    pub streamed_bytes: u64,
}

#[derive(Debug, Default)]
pub struct DraftCall {
    /// How the stream refers to this call.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    /// Gemini's signature of the thoughts that led to it.
    pub extra_content: Value,
}

impl DraftCall {
    /// From a call, or a fragment of one, in OpenAI's form.
    pub fn of_function(json: &Value) -> Self {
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

/// What one event of a stream meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beat {
    Progress,
    KeepAlive,
    /// The model has begun to think, of which nothing may be heard for long.
    Thinking,
    End,
}

impl Draft {
    /// Adds the piece of reasoning that `message` has under `key`, and says if there was one.
    pub fn think(&mut self, key: &str, message: &Value) -> bool {
        let piece = string(&message[key]);
        if !piece.is_empty() {
            append(self.thoughts.entry(key).or_insert(Value::Null), piece);
        }
        !piece.is_empty()
    }

    /// No more tokens than this have arrived.
    pub fn output_bytes(&self) -> u64 {
        let calls: usize = self.calls.iter().map(|call| call.name.len() + call.arguments.len()).sum();
        let thoughts: usize = self.thoughts.values().map(|thought| thought.to_string().len()).sum();
        self.streamed_bytes.max((self.text.len() + calls + thoughts) as u64)
    }

    /// `None` if the model had not finished.
    pub fn finish(mut self, model: &Model) -> Option<Reply> {
        let stop = self.stop?;
        if self.calls.iter().any(|call| !call.extra_content.is_null()) {
            self.thoughts
                .insert(EXTRA_CONTENT.into(), self.calls.iter().map(|call| call.extra_content.clone()).collect());
        }
        // Reasoning that was cut off has no signature, and would be refused.
        let reasoning = (stop == Stop::Complete && !self.thoughts.is_empty()).then(|| Reasoning {
            model: model.to_string(),
            json: Value::Object(self.thoughts).to_string().into(),
            bound_to: None,
        });
        let mut ids = HashSet::new();
        let calls = self.calls.into_iter().map(|call| {
            let takes_none = call.arguments.trim().is_empty() && stop == Stop::Complete;
            ToolCall {
                // A repeated id could not be told from the first when the results go back.
                id: if ids.insert(call.id.clone()) { call.id } else { String::new() },
                name: call.name.into(),
                arguments: if takes_none { "{}".into() } else { call.arguments.into() },
            }
        });
        // Every prompt has tokens, so a server that counts none is not counting.
        let usage = self.usage.filter(|usage| usage.input > 0 || usage.cache_read > 0 || usage.cache_write > 0);
        Some(Reply { text: self.text.into(), calls: calls.collect(), stop, usage, reasoning })
    }
}

/// The string in `value`. Servers write nothing as null, as `""` or by leaving it out.
pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items in `value`, if it is a list.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A past call's arguments, to send back. Anything but a JSON object would make some servers fail
/// this request and every later one.
pub fn arguments(call: &ToolCall) -> &RawValue {
    let object = serde_json::from_str::<&RawValue>(&call.arguments).ok().filter(|json| json.get().starts_with('{'));
    object.unwrap_or_else(|| serde_json::from_str("{}").expect("an empty object is JSON"))
}

/// Sets a field of one of a request's objects, unless the operator's options have that very field.
pub fn set_within(options: &mut Map<String, Value>, object: &str, field: &str, value: Value) {
    if let Value::Object(fields) = options.entry(object).or_insert(Map::new().into()) {
        fields.entry(field).or_insert(value);
    }
}

pub fn append(text: &mut Value, piece: &str) {
    match text {
        Value::String(text) => text.push_str(piece),
        _ => *text = piece.into(),
    }
}

/// It goes only to the model whose own it is. With a secret erased from it, its signature would be refused.
pub fn can_go_back(reasoning: &Reasoning, model: &Model) -> bool {
    reasoning.model == model.to_string() && !reasoning.json.contains(REDACTED)
}

/// A past reply's `thoughts`, if they can go back.
pub fn recall(reasoning: &Option<Reasoning>, model: &Model) -> Map<String, Value> {
    let own = reasoning.as_ref().filter(|it| can_go_back(it, model));
    own.and_then(|it| serde_json::from_str(&it.json).ok()).unwrap_or_default()
}

/// What OpenRouter says that it charged. With a key of one's own there, `cost` is only its fee.
pub fn billed(usage: &Value) -> Option<Micros> {
    let upstream =
        if usage["is_byok"] == true { usage["cost_details"]["upstream_inference_cost"].as_f64()? } else { 0.0 };
    Micros::from_usd(usage["cost"].as_f64()? + upstream)
}

/// A tool in OpenAI's form.
pub fn function(ToolSpec { name, description, parameters }: &ToolSpec) -> impl serde::Serialize {
    #[derive(serde::Serialize)]
    #[serde(tag = "type", rename = "function")]
    struct Tool<'a> {
        function: Signature<'a>,
    }
    #[derive(serde::Serialize)]
    struct Signature<'a> {
        name: &'a str,
        description: &'a str,
        parameters: &'a Value,
    }
    Tool { function: Signature { name, description, parameters } }
}
