//! Tools of MCP servers, as a run knows them.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::arguments::fit_to_the_schema;
use crate::chat::ToolSpec;
use crate::roles::Agent;
use crate::text::Text;

/// A schema can refer to itself, so only this much of one is looked into.
const MAX_SCHEMA_DEPTH: usize = 3;
const MAX_CHOICES: usize = 32;

/// A tool of an MCP server. It is recorded when the run's settings are read, so a server cannot change a run's prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct McpTool {
    pub server: String,
    /// The server's own name for the tool.
    pub tool: String,
    pub description: Text,
    /// The JSON schema of the tool's arguments.
    pub parameters: Text,
    pub agents: Vec<Agent>,
    /// The operator lets the tool be called without approval.
    pub allowed: bool,
}

impl McpTool {
    /// The name by which a model calls the tool, in the characters and the length that every provider accepts.
    pub fn name(&self) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        format!("{}__{}", self.server, self.tool).chars().map(plain).take(64).collect()
    }

    pub fn spec(&self) -> ToolSpec {
        let mut parameters = self.schema();
        let names = plain_names(&parameters);
        if let Some(properties) = parameters["properties"].as_object_mut() {
            rename(properties, names.iter().map(|(own, plain)| (own, plain)));
        }
        for name in parameters.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten() {
            if let Some((_, plain)) = names.iter().find(|(own, _)| name == own) {
                *name = plain.as_str().into();
            }
        }
        give_each_list_its_items(&mut parameters);
        ToolSpec { name: self.name(), description: self.description.to_string(), parameters }
    }

    /// Translates the arguments that a model wrote into the server's own names and types.
    pub fn arguments_for_the_server(&self, written: &str) -> String {
        let Ok(mut arguments) = serde_json::from_str::<Map<String, Value>>(written) else {
            return written.into();
        };
        let schema = self.schema();
        rename(&mut arguments, plain_names(&schema).iter().map(|(own, plain)| (plain, own)));
        let mut arguments = arguments.into();
        fit_to_the_schema(&mut arguments, &schema);
        arguments.to_string()
    }

    fn schema(&self) -> Value {
        as_one_object(serde_json::from_str(&self.parameters).unwrap_or_default())
    }
}

/// Pairs each argument name that Anthropic refuses, such as `filter[id]`, with a name that it accepts.
fn plain_names(schema: &Value) -> Vec<(String, String)> {
    const MAX_NAME_LENGTH: usize = 64;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    let mut pairs = Vec::new();
    for (index, name) in schema["properties"].as_object().into_iter().flat_map(Map::keys).enumerate() {
        if (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_plain) {
            continue;
        }
        let plain: String = name.chars().map(|c| if is_plain(c) { c } else { '_' }).take(MAX_NAME_LENGTH - 8).collect();
        pairs.push((name.clone(), format!("{plain}.{index}")));
    }
    pairs
}

fn rename<'a>(fields: &mut Map<String, Value>, names: impl Iterator<Item = (&'a String, &'a String)>) {
    for (from, to) in names {
        if let Some(value) = fields.remove(from) {
            fields.insert(to.clone(), value);
        }
    }
}

/// OpenAI and Gemini refuse a list that does not say what it holds.
fn give_each_list_its_items(schema: &mut Value) {
    match schema {
        Value::Array(parts) => parts.iter_mut().for_each(give_each_list_its_items),
        Value::Object(keywords) => {
            keywords.values_mut().for_each(give_each_list_its_items);
            if keywords.get("type").is_some_and(|kind| kind == "array") {
                keywords.entry("items").or_insert(json!({}));
            }
        }
        _ => {}
    }
}

/// Anthropic and OpenAI refuse a whole request if one tool's schema is anything but an object with properties. The
/// result may allow more than the schema did, which the server then refuses in its own words.
fn as_one_object(mut schema: Map<String, Value>) -> Value {
    let whole = Value::Object(schema.clone());
    let mut properties = Map::new();
    let mut required = Vec::new();
    gather_properties(&whole, &whole, true, MAX_SCHEMA_DEPTH, &mut properties, &mut required);
    for keyword in ["oneOf", "anyOf", "allOf", "not", "enum", "const", "$ref", "required"] {
        schema.remove(keyword);
    }
    schema.extend([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema.into()
}

/// Adds the properties of the schema `part` and of the schemas that it is made of. A property that belongs to only one
/// of several alternatives is never required.
fn gather_properties(
    whole: &Value,
    part: &Value,
    always_applies: bool,
    depth: usize,
    properties: &mut Map<String, Value>,
    required: &mut Vec<Value>,
) {
    for (name, schema) in part["properties"].as_object().into_iter().flatten() {
        match properties.get_mut(name) {
            None => {
                properties.insert(name.clone(), schema.clone());
            }
            Some(known) if known != schema => *known = json!({ "anyOf": [known.take(), schema] }),
            Some(_) => {}
        }
    }
    for name in part["required"].as_array().into_iter().flatten() {
        if always_applies && !required.contains(name) {
            required.push(name.clone());
        }
    }
    let Some(depth) = depth.checked_sub(1) else { return };
    let parts = |keyword: &str| part[keyword].as_array().into_iter().flatten().take(MAX_CHOICES);
    let referred = part["$ref"].as_str().and_then(|place| whole.pointer(place.strip_prefix('#')?));
    for inner in parts("allOf").chain(referred) {
        gather_properties(whole, inner, always_applies, depth, properties, required);
    }
    for inner in parts("oneOf").chain(parts("anyOf")) {
        gather_properties(whole, inner, false, depth, properties, required);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_schema_becomes_one_object_with_all_the_properties_that_it_allows() {
        let text = json!({ "type": "string" });
        let with = |name: &str, schema: Value| json!({ "properties": { name: schema }, "required": [name] });
        let plain = json!({ "type": "object", "properties": { "a": text }, "required": ["a"] });
        for (schema, properties, required) in [
            (plain, json!({ "a": text }), json!(["a"])),
            (json!({}), json!({}), json!(null)),
            (json!({ "$ref": "#" }), json!({}), json!(null)),
            (
                json!({ "oneOf": [with("a", text.clone()), with("b", text.clone())] }),
                json!({ "a": text, "b": text }),
                json!(null),
            ),
            (
                json!({ "anyOf": [with("a", json!({ "const": 1 })), with("a", json!({ "const": 2 }))] }),
                json!({ "a": { "anyOf": [{ "const": 1 }, { "const": 2 }] } }),
                json!(null),
            ),
            (
                json!({ "allOf": [{ "$ref": "#/$defs/A" }], "$defs": { "A": with("a", text.clone()) } }),
                json!({ "a": text }),
                json!(["a"]),
            ),
        ] {
            let mut made = as_one_object(schema.as_object().unwrap().clone());
            made.as_object_mut().unwrap().retain(|key, value| key != "$defs" && !(key == "type" && value == "object"));
            assert_eq!((made["properties"].take(), made["required"].take()), (properties, required), "{schema}");
            assert_eq!(made, json!({ "properties": null, "required": null }), "{schema}");
        }
    }

    #[test]
    fn an_argument_has_a_plain_name_for_the_model_and_its_own_for_the_server() {
        let schema = json!({ "properties": { "filter[id]": { "type": "array" } }, "required": ["filter[id]"] });
        let tool = McpTool {
            server: String::new(),
            tool: String::new(),
            description: Text::default(),
            parameters: schema.to_string().into(),
            agents: Vec::new(),
            allowed: true,
        };
        let properties = json!({ "filter_id_.0": { "type": "array", "items": {} } });
        assert_eq!(
            tool.spec().parameters,
            json!({ "type": "object", "properties": properties, "required": ["filter_id_.0"] })
        );
        assert_eq!(tool.arguments_for_the_server(r#"{"filter_id_.0": "[1]"}"#), r#"{"filter[id]":[1]}"#);
    }
}
