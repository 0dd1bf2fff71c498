//! Repairs a tool's arguments where a model has written a value in another type than the schema asks for.

use serde_json::Value;

/// Turns `"2"` into 2, `"false"` into false, and a list that was written as a string into a list.
/// A value that the schema declares as a string stays as it is.
pub fn fit_to_the_schema(value: &mut Value, schema: &Value) {
    let wanted_type = schema["type"].as_str().unwrap_or("string");
    if let Value::String(text) = value
        && wanted_type != "string"
    {
        let text = if wanted_type == "boolean" { text.to_ascii_lowercase() } else { text.clone() };
        if let Ok(meant) = serde_json::from_str::<Value>(&text)
            && (is_of_type(&meant, wanted_type) || meant.is_null())
        {
            *value = meant;
        } else if text.trim().is_empty() {
            *value = Value::Null;
        }
    }
    match value {
        Value::Number(number) if wanted_type == "integer" && number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15) {
                *value = (whole as i64).into();
            }
        }
        // Models write -1 to mean "to the end", which is what leaving the argument out means.
        Value::Number(number) if number.as_i64().is_some_and(|it| it < 0) && schema["minimum"] == 0 => {
            *value = Value::Null
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fit_to_the_schema(item, &schema["items"])),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| fit_to_the_schema(field, &schema["properties"][name]));
        }
        _ => {}
    }
}

/// Applies [`fit_to_the_schema`] to arguments in their written form. Text that is not JSON is returned unchanged.
pub fn fitted(written: &str, schema: &Value) -> String {
    let Ok(mut arguments) = written.parse::<Value>() else { return written.into() };
    let as_written = arguments.clone();
    fit_to_the_schema(&mut arguments, schema);
    if arguments == as_written { written.into() } else { arguments.to_string() }
}

fn is_of_type(value: &Value, name: &str) -> bool {
    matches!(
        (value, name),
        (Value::Number(_), "integer" | "number")
            | (Value::Bool(_), "boolean")
            | (Value::Array(_), "array")
            | (Value::Object(_), "object")
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_taken_in_the_type_that_it_was_meant_to_have_and_text_stays_text() {
        let lines =
            json!({ "type": "array", "items": { "type": "object", "properties": { "line": { "type": "integer" } } } });
        for (schema, written, meant) in [
            (json!({ "type": "integer" }), json!(" 2"), json!(2)),
            (json!({ "type": "integer" }), json!(2.0), json!(2)),
            (json!({ "type": "integer" }), json!(""), json!(null)),
            (json!({ "type": "integer" }), json!("two"), json!("two")),
            (json!({ "type": "integer" }), json!(2.5), json!(2.5)),
            (json!({ "type": "integer", "minimum": 0 }), json!(-1), json!(null)),
            (json!({ "type": "boolean" }), json!("False"), json!(false)),
            (json!({ "type": "boolean" }), json!("0"), json!("0")),
            (json!({ "type": "string" }), json!("2"), json!("2")),
            (json!({}), json!("null"), json!("null")),
            (lines, json!(r#"[{"line": "7", "message": "7"}]"#), json!([{ "line": 7, "message": "7" }])),
        ] {
            let mut value = written.clone();
            fit_to_the_schema(&mut value, &schema);
            assert_eq!(value, meant, "{written}");
        }
    }
}
