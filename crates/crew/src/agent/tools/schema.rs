//! Makes a tool's description and schema from the type of its arguments.

use forgecrew_domain::chat::ToolSpec;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// The type's doc comment is the description.
pub(super) fn spec_of<Arguments: JsonSchema>(name: &str) -> ToolSpec {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema =
        settings.with_transform(RecursiveTransform(simplify)).into_generator().into_root_schema_for::<Arguments>();
    let description = schema.remove("description").and_then(|it| it.as_str().map(str::to_owned)).unwrap_or_default();
    // Some providers refuse an object that lacks these.
    schema.ensure_object().entry("properties").or_insert(json!({}));
    schema.ensure_object().entry("required").or_insert(json!([]));
    ToolSpec { name: name.into(), description, parameters: schema.into() }
}

/// Leaves only what every provider takes, and what is worth its tokens.
fn simplify(schema: &mut Schema) {
    let is_unsigned =
        schema.remove("format").is_some_and(|format| format.as_str().is_some_and(|it| it.starts_with("uint")));
    if is_unsigned && schema.get("minimum") == Some(&json!(0)) {
        schema.remove("minimum");
    }
    schema.remove("title");
    schema.remove("default");
    // An optional argument is left out, and not `null`.
    if let Some(Value::Array(types)) = schema.get("type").cloned()
        && let Some(own_type) = types.into_iter().find(|it| it != "null")
    {
        schema.insert("type".into(), own_type);
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}
