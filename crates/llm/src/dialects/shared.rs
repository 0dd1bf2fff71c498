//! What several dialects do alike in writing a request and in reading a reply.

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use forgecrew_config::Service;
use forgecrew_domain::chat::{Model, Picture, Reasoning, Request, ToolCall, ToolSpec};
use forgecrew_domain::money::Micros;
use forgecrew_domain::secrets::REDACTED;

/// Gives the string in `value`, or an empty one. Servers write nothing as null, as `""` or by leaving it out.
pub(crate) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Gives the items in `value`, or none if it is no list.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn append(text: &mut Value, piece: &str) {
    match text {
        Value::String(text) => text.push_str(piece),
        _ => *text = piece.into(),
    }
}

/// Gives a past call's arguments, to send back. Anything but a JSON object would make some servers fail this request
/// and every later one.
pub(crate) fn arguments_to_send(call: &ToolCall) -> &RawValue {
    let object = serde_json::from_str::<&RawValue>(&call.arguments).ok().filter(|json| json.get().starts_with('{'));
    object.unwrap_or_else(|| serde_json::from_str("{}").expect("an empty object is JSON"))
}

/// Sets a field of one of a request's objects, unless the operator's options have that very field.
pub(crate) fn set_within(options: &mut Map<String, Value>, object: &str, field: &str, value: Value) {
    if let Value::Object(fields) = options.entry(object).or_insert(Map::new().into()) {
        fields.entry(field).or_insert(value);
    }
}

/// Reasoning goes back only to the model that wrote it. With a secret erased from it, its signature would be refused.
pub(crate) fn can_go_back(reasoning: &Reasoning, model: &Model) -> bool {
    reasoning.model == model.to_string() && !reasoning.json.contains(REDACTED)
}

/// Gives a past reply's `thoughts`, if they can go back.
pub(crate) fn earlier_thoughts(reasoning: &Option<Reasoning>, model: &Model) -> Map<String, Value> {
    let own = reasoning.as_ref().filter(|it| can_go_back(it, model));
    own.and_then(|it| serde_json::from_str(&it.json).ok()).unwrap_or_default()
}

/// Gives what OpenRouter says that it charged. With a key of one's own there, `cost` is only its fee.
pub(crate) fn billed_amount(usage: &Value) -> Option<Micros> {
    let upstream =
        if usage["is_byok"] == true { usage["cost_details"]["upstream_inference_cost"].as_f64()? } else { 0.0 };
    Micros::from_usd(usage["cost"].as_f64()? + upstream)
}

/// Gives a tool in OpenAI's form.
pub(crate) fn function_tool(ToolSpec { name, description, parameters }: &ToolSpec) -> impl Serialize {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "function")]
    struct FunctionTool<'a> {
        function: FunctionSignature<'a>,
    }
    #[derive(Serialize)]
    struct FunctionSignature<'a> {
        name: &'a str,
        description: &'a str,
        parameters: &'a Value,
    }
    FunctionTool { function: FunctionSignature { name, description, parameters } }
}

pub(crate) fn data_url(picture: &Picture) -> String {
    format!("data:{};base64,{}", picture.media_type, picture.base64)
}

/// Gives the request with the tools that are to be sent, and the names that `tool_choice` is to allow, if any.
///
/// Where the provider takes such a list, every request has all the tools, so that its cache outlasts a change of the
/// allowed ones.
pub(crate) fn split_off_allowed_tools<'a>(
    request: Request<'a>,
    service: &Service,
) -> (Request<'a>, Option<&'a [String]>) {
    if !service.takes_allowed_tools() {
        return (request, None);
    }
    (Request { allowed_tools: None, ..request }, request.allowed_tools)
}
