//! Holds each request and each reply against GitHub's OpenAPI description.

use std::sync::{LazyLock, Mutex};

use boon::{Compiler, Draft, Schemas};
use serde_json::{Value, json};

use super::super::server::{Reply, Request};

/// Any endpoint can answer so, and few descriptions say it.
const EVERYWHERE: [u16; 7] = [301, 307, 401, 403, 404, 422, 429];

static SPEC: LazyLock<Option<Value>> = LazyLock::new(|| {
    let file = format!("{}/fixtures/github/openapi.json", std::env::var("FORGECREW_TEST_SHARED").ok()?);
    // Unlike `from_str`, `parse` is compiled with serde_json, and so is optimised.
    let mut spec: Value = std::fs::read_to_string(file).unwrap().parse().unwrap();
    // The description has an installation's account be a user and an enterprise at once. It is one of them.
    let account = spec["components"]["schemas"]["installation"]["properties"]["account"].as_object_mut().unwrap();
    let kinds = account.remove("allOf").unwrap();
    account.insert("anyOf".into(), kinds);
    Some(spec)
});

/// By their JSON text.
static COMPILED: LazyLock<Mutex<(Schemas, std::collections::HashMap<String, boon::SchemaIndex>)>> =
    LazyLock::new(Mutex::default);

/// Nothing, if there is no description to go by.
pub(super) fn differences(request: &Request, path: &[&str], reply: &Reply) -> Vec<String> {
    let Some(spec) = SPEC.as_ref() else { return Vec::new() };
    let found = match operation(spec, &request.method, path) {
        Some(operation) => compare(spec, operation, request, reply),
        None => vec!["there is no such endpoint".into()],
    };
    found.into_iter().map(|difference| format!("{} {}: {difference:.1500}", request.method, request.path)).collect()
}

/// Of several templates that fit, the one with the fewest parameters.
fn operation<'a>(spec: &'a Value, method: &str, path: &[&str]) -> Option<&'a Value> {
    let fits = |template: &str| {
        let parts: Vec<_> = template.split('/').skip(1).collect();
        // A reference's name has slashes of its own.
        (parts.len() == path.len() || (template.ends_with("/git/refs/{ref}") && parts.len() < path.len()))
            && parts.iter().zip(path).all(|(part, given)| part.starts_with('{') || part == given)
    };
    let templates = spec["paths"].as_object()?.iter().filter(|(template, _)| fits(template));
    templates.min_by_key(|(template, _)| template.matches('{').count())?.1.get(method.to_lowercase())
}

fn compare(spec: &Value, operation: &Value, request: &Request, reply: &Reply) -> Vec<String> {
    let schema_of =
        |part: &Value| resolve(spec, part)["content"]["application/json"].get("schema").map(|it| inline(spec, it));
    let mut found = Vec::new();
    for (name, text) in &request.query {
        let mut parameters = operation["parameters"].as_array().into_iter().flatten().map(|it| resolve(spec, it));
        let Some(parameter) = parameters.find(|it| it["name"] == **name && it["in"] == "query") else {
            found.push(format!("there is no parameter {name}"));
            continue;
        };
        let is_text = parameter["schema"]["type"] == "string";
        let value = if is_text { json!(text) } else { serde_json::from_str(text).unwrap_or_default() };
        found.extend(validate(&inline(spec, &parameter["schema"]), &value));
    }

    match schema_of(&operation["requestBody"]) {
        Some(schema) if !request.body.is_null() => {
            found.extend(validate(&schema, &request.body));
            let variants = ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
            let is_known =
                |name: &&String| variants.clone().chain([&schema]).any(|it| it["properties"].get(name).is_some());
            let unknown = request.body.as_object().unwrap().keys().filter(|name| !is_known(name));
            found.extend(unknown.map(|name| format!("there is no field {name}")));
        }
        None if !request.body.is_null() => found.push("it takes no body".into()),
        _ if operation["requestBody"]["required"] == true => found.push("it needs a body".into()),
        _ => {}
    }

    let schema = match operation["responses"].get(reply.status.to_string()) {
        Some(response) => schema_of(response),
        None if EVERYWHERE.contains(&reply.status) => Some(inline(spec, &spec["components"]["schemas"]["basic-error"])),
        None => return [found, vec![format!("it never answers {}", reply.status)]].concat(),
    };
    found.extend(schema.and_then(|schema| validate(&schema, &reply.body)).map(|error| format!("the reply {error}")));
    found
}

fn resolve<'a>(spec: &'a Value, part: &'a Value) -> &'a Value {
    part["$ref"].as_str().map_or(part, |pointer| resolve(spec, spec.pointer(&pointer[1..]).unwrap()))
}

/// Turns OpenAPI's schema into a JSON schema that stands alone.
fn inline(spec: &Value, schema: &Value) -> Value {
    let mut converted = json!({});
    for (key, value) in resolve(spec, schema).as_object().into_iter().flatten() {
        converted[key] = match (key.as_str(), value) {
            ("description" | "example" | "examples" | "title", _) => continue,
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, it)| (name.clone(), inline(spec, it))).collect()
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(variants)) => {
                variants.iter().map(|it| inline(spec, it)).collect()
            }
            ("items" | "additionalProperties", Value::Object(_)) => inline(spec, value),
            ("required", Value::Array(names)) if names.is_empty() => continue,
            // Some lists of names have one twice.
            ("required", Value::Array(names)) => {
                json!(names.iter().filter_map(Value::as_str).collect::<std::collections::BTreeSet<_>>())
            }
            _ => value.clone(),
        };
    }
    if converted["nullable"] == true { json!({ "anyOf": [converted, { "type": "null" }] }) } else { converted }
}

fn validate(schema: &Value, value: &Value) -> Option<String> {
    let (schemas, known) = &mut *COMPILED.lock().unwrap();
    let place = format!("urn:schema:{}", known.len());
    let index = *known.entry(schema.to_string()).or_insert_with(|| {
        let mut compiler = Compiler::new();
        compiler.set_default_draft(Draft::V4);
        compiler.add_resource(&place, schema.clone()).unwrap();
        compiler.compile(&place, schemas).unwrap()
    });
    schemas.validate(value, index).err().map(|error| format!("{error:#}"))
}

#[test]
#[ignore = "needs FORGECREW_TEST_SHARED"]
fn the_description_catches_wrong_requests_and_wrong_replies() {
    let count = |method: &str, path: &str, query: &[(&str, &str)], body, reply| {
        let query = query.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let request = Request {
            method: method.into(),
            path: path.into(),
            parts: Vec::new(),
            query,
            headers: Default::default(),
            body,
        };
        differences(&request, &path.split('/').collect::<Vec<_>>(), &reply).len()
    };
    let (comments, none) = ("repos/a/b/issues/1/comments", || Reply::new(200, json!([])));
    assert_eq!(count("GET", comments, &[("per_page", "100")], Value::Null, none()), 0);
    assert_eq!(count("GET", comments, &[("per_page", "many"), ("limit", "1")], Value::Null, none()), 2);
    assert_eq!(count("GET", comments, &[], Value::Null, Reply::new(200, json!([{ "id": 1 }]))), 1);
    assert_eq!(count("POST", comments, &[], json!({ "text": "hi" }), none()), 3);
    assert_eq!(count("GET", "repositories/1", &[], Value::Null, none()), 1);
}
