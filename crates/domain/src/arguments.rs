//! Takes a tool's arguments as a model meant them, where it has written a value in another type than the schema has.

use serde_json::Value;

/// Turns `"2"` into 2, `"false"` into false and a list that was written as text into a list. What is text by the schema stays text.
pub fn fit_to_the_schema(value: &mut Value, schema: &Value) {
    let wanted = schema["type"].as_str().unwrap_or("string");
    if let Value::String(text) = value
        && wanted != "string"
    {
        let text = if wanted == "boolean" { text.to_ascii_lowercase() } else { text.clone() };
        match serde_json::from_str(&text) {
            Ok(meant) if is_of_type(&meant, wanted) || meant == Value::Null => *value = meant,
            _ if text.trim().is_empty() => *value = Value::Null,
            _ => {}
        }
    }
    match value {
        Value::Number(number) if wanted == "integer" && number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15) {
                *value = (whole as i64).into();
            }
        }
        // As -1 is written for "to the end".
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

/// The same for arguments as they were written. Those that are no JSON stay as they are.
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
