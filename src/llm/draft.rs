//! A reply while it arrives, and the little else that the two dialects share.

use std::collections::HashSet;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::domain::chat::{Reply, Stop, ToolCall, Usage};
use crate::domain::money::Micros;

#[derive(Debug, Default)]
pub struct Draft {
    pub text: String,
    pub calls: Vec<DraftCall>,
    /// Set once the model has finished. Only the usage may still follow.
    pub stop: Option<Stop>,
    pub usage: Option<Usage>,
    /// What the provider says that it charged.
    pub billed: Micros,
}

#[derive(Debug, Default)]
pub struct DraftCall {
    /// How the stream refers to this call.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// What one event of a stream meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Beat {
    Progress,
    KeepAlive,
    End,
}

impl Draft {
    /// `None` if the model had not finished.
    pub fn finish(self) -> Option<(Reply, Micros)> {
        let stop = self.stop?;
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
        Some((Reply { text: self.text.into(), calls: calls.collect(), stop, usage }, self.billed))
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
