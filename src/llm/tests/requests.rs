//! What goes over the wire.

use super::*;

fn history() -> Vec<Message> {
    let call =
        |id: &str, arguments: &str| ToolCall { id: id.into(), name: "read_file".into(), arguments: arguments.into() };
    vec![
        Message::User("Fix \"it\".".into()),
        Message::Assistant { text: "".into(), calls: vec![call("a", r#"{"path":"x"}"#), call("b", r#"{"path": "li"#)] },
        Message::ToolResult { call: "a".into(), output: "1".into(), is_error: false },
        Message::ToolResult { call: "b".into(), output: "".into(), is_error: true },
        Message::User("Go on.".into()),
        Message::Assistant { text: " ".into(), calls: vec![] },
        Message::User("Use a tool.".into()),
    ]
}

async fn sent(kind: &str, path: &str) -> (String, Value) {
    let server = Server::start(Answer::events([])).await;
    converse(&provider(kind, &format!("{}{path}", server.url), 60), &[&READ_FILE], &history()).await;
    server.request().await
}

#[tokio::test]
async fn an_openai_request_never_holds_broken_arguments() {
    let (head, body) = sent("openai", "/v1/").await;
    assert!(head.starts_with("post /v1/chat/completions "), "{head}");
    assert!(head.contains(&format!("authorization: bearer {}", key())), "{head}");
    let call = |id, arguments| json!({ "type": "function", "id": id, "function": { "name": "read_file", "arguments": arguments } });
    let function = json!({ "name": "read_file", "description": "Does it.", "parameters": { "type": "object" } });
    let expected = json!({
        "model": "m",
        "stream": true,
        "stream_options": { "include_usage": true },
        "max_tokens": 100,
        "tools": [{ "type": "function", "function": function }],
        "messages": [
            { "role": "system", "content": "Be brief." },
            { "role": "user", "content": "Fix \"it\"." },
            { "role": "assistant", "content": null, "tool_calls": [call("a", r#"{"path":"x"}"#), call("b", "{}")] },
            { "role": "tool", "tool_call_id": "a", "content": "1" },
            { "role": "tool", "tool_call_id": "b", "content": "" },
            { "role": "user", "content": "Go on." },
            { "role": "assistant", "content": " " },
            { "role": "user", "content": "Use a tool." },
        ],
    });
    assert_eq!(body, expected);
}

#[tokio::test]
async fn an_anthropic_request_alternates_roles_and_marks_the_cache() {
    let cache = json!({ "type": "ephemeral" });
    let expected = json!({
        "model": "m",
        "stream": true,
        "max_tokens": 100,
        "tools": [{ "name": "read_file", "description": "Does it.", "input_schema": { "type": "object" } }],
        "system": [{ "type": "text", "text": "Be brief.", "cache_control": cache }],
        "messages": [
            { "role": "user", "content": [{ "type": "text", "text": "Fix \"it\".", "cache_control": cache }] },
            { "role": "assistant", "content": [
                { "type": "tool_use", "id": "a", "name": "read_file", "input": { "path": "x" } },
                { "type": "tool_use", "id": "b", "name": "read_file", "input": {} },
            ] },
            { "role": "user", "content": [
                { "type": "tool_result", "tool_use_id": "a", "content": "1", "is_error": false },
                { "type": "tool_result", "tool_use_id": "b", "content": "(empty)", "is_error": true },
                { "type": "text", "text": "Go on." },
                { "type": "text", "text": "Use a tool.", "cache_control": cache },
            ] },
        ],
    });
    for path in ["", "/", "/v1", "/v1/"] {
        let (head, body) = sent("anthropic", path).await;
        assert!(head.starts_with("post /v1/messages "), "{head}");
        assert!(head.contains(&format!("x-api-key: {}", key())) && head.contains("anthropic-version: 2023-06-01"));
        assert_eq!(body, expected);
    }
}

#[test]
fn each_vendor_gets_its_own_options() {
    let body = |kind: ServiceKind| {
        let model = models("", &[kind.key_variable()]).choose(None).unwrap();
        let request = Request { model: &model, agent: "developer", system: "", tools: &[], messages: &[] };
        serde_json::to_value(openai::body(request, &Service::of_vendor(kind))).unwrap()
    };
    let openai = body(ServiceKind::OpenAi);
    assert_eq!([&openai["max_completion_tokens"], &openai["max_tokens"]], [&json!(16_000), &Value::Null]);
    assert_eq!(openai.get("tools"), None);
    let router = body(ServiceKind::OpenRouter);
    assert_eq!(router["max_tokens"], 16_000);
    assert_eq!(router["provider"]["require_parameters"], true);
    assert_eq!(router["cache_control"]["type"], "ephemeral");
}

#[tokio::test]
async fn a_vendors_key_does_not_go_to_another_server() {
    let server = Server::start(Answer::events([])).await;
    let toml = format!("[providers.openai]\nbase_url = '{}'", server.url);
    greet(&models(&toml, &["OPENAI_API_KEY"])).await;
    assert!(!server.request().await.0.contains(&key()));
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::start(Answer::events([finish("stop")])).await;
    let redirect = Answer::new(307, "text/plain", "").header(&format!("location: {}", elsewhere.url));
    let error = ask("anthropic", redirect).await.result.unwrap_err();
    assert!(error.message.contains("Set its `base_url` to the final address"), "{error:?}");
    assert!(!elsewhere.has_more_requests().await);
}

#[tokio::test]
async fn dropping_a_call_hangs_up() {
    let server = Server::start(Answer::events([]).then(Then::Repeat(": busy\n\n"))).await;
    let models = provider("openai", &server.url, 60);
    tokio::select! {
        metered = greet(&models) => panic!("{metered:?}"),
        _ = server.request() => {}
    }
    server.hang_ups.lock().await.recv().await.unwrap();
}

#[tokio::test]
async fn the_doctor_spends_nothing() {
    for (kind, answer, path, expected) in [
        ("openai", Answer::json(200, json!({ "data": [{ "id": "m:latest" }] })), "/models", "Good"),
        ("openai", Answer::json(200, json!({ "data": [{ "id": "other" }] })), "/models", "does not list the model m"),
        ("openai", Answer::new(501, "text/html", "<p>"), "/models", "Good"),
        ("openai", Answer::new(200, "text/html", "<p>"), "/models", "Warning"),
        ("anthropic", Answer::json(401, json!({})), "/v1/models", "Check the key in P_KEY"),
        ("openrouter", Answer::json(200, json!({ "data": {} })), "/key", "accepts the key"),
    ] {
        let server = Server::start(answer).await;
        let diagnoses = provider(kind, &server.url, 60).diagnose().await;
        assert!(format!("{:?}", diagnoses[1]).contains(expected), "{diagnoses:?}");
        assert!(server.request().await.0.starts_with(&format!("get {path}")));
        assert!(!server.has_more_requests().await);
    }
    assert!(matches!(models("", &[]).diagnose().await[..], [Diagnosis::Broken { .. }]));
}
