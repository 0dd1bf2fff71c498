//! What goes over the wire.

use super::*;

fn history() -> Vec<Message> {
    let call =
        |id: &str, arguments: &str| ToolCall { id: id.into(), name: "read_file".into(), arguments: arguments.into() };
    vec![
        Message::User("Fix \"it\".".into()),
        Message::Assistant {
            text: "".into(),
            calls: vec![call("a", r#"{"path":"x"}"#), call("b", r#"{"path": "li"#)],
            reasoning: None,
        },
        Message::ToolResult { call: "a".into(), output: "1".into(), is_error: false },
        Message::ToolResult { call: "b".into(), output: "".into(), is_error: true },
        Message::User("Go on.".into()),
        Message::Assistant { text: " ".into(), calls: vec![], reasoning: None },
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
    let call = |id, arguments| {
        json!({
            "type": "function",
            "id": id,
            "function": { "name": "read_file", "arguments": arguments },
        })
    };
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

#[tokio::test]
async fn a_responses_request_stores_nothing_and_keeps_optional_arguments_optional() {
    let (head, mut body) = sent("responses", "/v1").await;
    assert!(head.starts_with("post /v1/responses "), "{head}");
    assert!(body["prompt_cache_key"].take().is_string());
    let call =
        |id, arguments| json!({ "type": "function_call", "call_id": id, "name": "read_file", "arguments": arguments });
    let result = |id, output| json!({ "type": "function_call_output", "call_id": id, "output": output });
    let expected = json!({
        "model": "m",
        "stream": true,
        "store": false,
        "max_output_tokens": 100,
        "prompt_cache_key": null,
        "tools": [{
            "type": "function",
            "name": "read_file",
            "description": "Does it.",
            "parameters": { "type": "object" },
            "strict": false,
        }],
        "instructions": "Be brief.",
        "input": [
            { "role": "user", "content": "Fix \"it\"." },
            call("a", r#"{"path":"x"}"#),
            call("b", "{}"),
            result("a", "1"),
            result("b", ""),
            { "role": "user", "content": "Go on." },
            { "type": "message", "role": "assistant", "content": " " },
            { "role": "user", "content": "Use a tool." },
        ],
    });
    assert_eq!(body, expected);
}

#[test]
fn each_address_gets_its_dialect_and_each_dialect_its_words_for_thinking() {
    let at = |kind, address: &str| format!("providers.{kind}.base_url = '{address}'");
    let high = json!("high");
    let most = json!(64_000);
    for (toml, name, address, fields) in [
        (
            String::new(),
            "anthropic/claude-sonnet-5-6",
            "https://api.anthropic.com/v1/messages",
            vec![
                ("/output_config/effort", &high),
                ("/thinking/type", &json!("adaptive")),
                ("/tools/0/eager_input_streaming", &json!(true)),
            ],
        ),
        (
            String::new(),
            "openai/gpt-6.2-sol",
            "https://api.openai.com/v1/responses",
            vec![("/reasoning/effort", &high), ("/max_output_tokens", &most)],
        ),
        (
            at("openai", "https://eu.api.openai.com/v1"),
            "openai/gpt-5.4",
            "https://eu.api.openai.com/v1/responses",
            vec![],
        ),
        (
            at("azure", "https://a.openai.azure.com/openai/v1"),
            "azure/gpt-5.4",
            "https://a.openai.azure.com/openai/v1/responses",
            vec![("/reasoning/effort", &high)],
        ),
        (
            at("openai", "http://127.0.0.1:9/v1"),
            "openai/gpt-5.4",
            "http://127.0.0.1:9/v1/chat/completions",
            vec![("/max_completion_tokens", &most)],
        ),
        (
            "providers.openai.dialect = 'chat'".into(),
            "openai/gpt-5.4",
            "https://api.openai.com/v1/chat/completions",
            vec![],
        ),
        (
            String::new(),
            "openrouter/anthropic/claude-sonnet-5.6",
            "https://openrouter.ai/api/v1/chat/completions",
            vec![
                ("/reasoning/effort", &high),
                ("/max_tokens", &most),
                ("/provider/require_parameters", &json!(true)),
                ("/cache_control/type", &json!("ephemeral")),
            ],
        ),
        (
            at("bedrock", "http://127.0.0.1:9/anthropic") + "\nproviders.bedrock.dialect = 'messages'",
            "bedrock/anthropic.claude-sonnet-5-5",
            "http://127.0.0.1:9/anthropic/v1/messages",
            vec![("/output_config/effort", &high)],
        ),
    ] {
        let models = models(&toml, &ServiceKind::all().filter_map(ServiceKind::key_variable).collect::<Vec<_>>());
        let model = &models.choose(Some(name), &[]).unwrap();
        let tools = &[tool("run")];
        let (url, body) = unsent(
            &models,
            Request { model, agent: "", system: "", tools, allowed_tools: None, messages: &[], pictures: &[] },
        );
        assert_eq!(url, address);
        for (place, expected) in fields {
            assert_eq!(body.pointer(place), Some(expected), "{name}: {body}");
        }
    }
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
async fn a_diagnosis_spends_nothing() {
    for (kind, answer, path, expected) in [
        ("openai", Answer::json(200, json!({ "data": [{ "id": "m:latest" }] })), "/models", "Good"),
        ("openai", Answer::json(200, json!({ "data": [{ "id": "other" }] })), "/models", "does not list the model m"),
        ("openai", Answer::new(501, "text/html", "<p>"), "/models", "Good"),
        ("openai", Answer::new(200, "text/html", "<p>"), "/models", "Warning"),
        ("anthropic", Answer::json(401, json!({})), "/v1/models", "Check the key in P_KEY"),
        ("openrouter", Answer::json(200, json!({ "data": {} })), "/key", "accepts the key"),
    ] {
        let server = Server::start(answer).await;
        let diagnosis = provider(kind, &server.url, 60).diagnose("p", Some("m")).await;
        assert!(format!("{diagnosis:?}").contains(expected), "{diagnosis:?}");
        assert!(server.request().await.0.starts_with(&format!("get {path}")));
        assert!(!server.has_more_requests().await);
    }
    assert!(matches!(models("", &[]).diagnose("openai", None).await, Diagnosis::Broken { .. }));
}

#[tokio::test]
async fn a_gateway_gets_its_headers_and_openrouter_its_routing() {
    let server = Server::start(Answer::events([])).await;
    let settings =
        "headers = { X-Team = 'tools' }\nheaders_env = { Authorization = 'P_KEY' }\nrouting = { sort = 'price' }";
    greet(&provider_with("openrouter", &server.url, settings, "options = { reasoning = { effort = 'low' } }")).await;

    let (head, body) = server.request().await;
    let credentials: Vec<_> = head.lines().filter_map(|line| line.strip_prefix("authorization: ")).collect();
    assert!(head.contains("x-team: tools") && credentials == [key()], "{head}");
    assert_eq!(body["provider"], json!({ "sort": "price", "require_parameters": true }));
    assert_eq!(body["reasoning"]["effort"], "low");
}

#[tokio::test]
async fn allowed_tools_change_the_tools_sent_only_where_tool_choice_cannot_say_it() {
    for (kind, settings, tools, allowed) in [
        ("openai", "allowed_tools = true", 2, json!("run")),
        ("openai", "", 1, Value::Null),
        ("anthropic", "", 1, Value::Null),
        ("ollama", "", 1, Value::Null),
    ] {
        let server = Server::start(Answer::events([])).await;
        let models = provider_with(kind, &server.url, settings, "");
        let model = &models.choose(None, &[]).unwrap();
        let allowed_tools = ["run".to_owned()];
        let request = Request {
            model,
            agent: "",
            system: "",
            tools: &[tool("read_file"), tool("run")],
            allowed_tools: Some(&allowed_tools),
            messages: &history(),
            pictures: &[],
        };
        models.call(reserve(model, 0, Micros(0), Micros(u64::MAX)).unwrap(), request).await;

        let body = server.request().await.1;
        assert_eq!(body["tools"].as_array().unwrap().len(), tools);
        assert_eq!(body["tool_choice"]["allowed_tools"]["tools"][0]["function"]["name"], allowed);
    }
}

#[tokio::test]
async fn reasoning_goes_back_only_to_its_own_model_and_only_unchanged() {
    for (author, thought, expected) in
        [("p/m", "Hm.", json!("Hm.")), ("p/other", "Hm.", Value::Null), ("p/m", "[redacted]", Value::Null)]
    {
        let server = Server::start(Answer::events([])).await;
        let reasoning = Some(forgecrew_domain::chat::Reasoning {
            model: author.into(),
            json: json!({ "reasoning_content": thought }).to_string().into(),
            bound_to: None,
        });
        converse(
            &provider("openai", &server.url, 60),
            &[],
            &[Message::Assistant { text: "Hi".into(), calls: vec![], reasoning }],
        )
        .await;
        assert_eq!(server.request().await.1["messages"][1]["reasoning_content"], expected);
    }
}

#[tokio::test]
async fn pictures_go_with_the_first_message_in_each_dialect() {
    let picture =
        forgecrew_domain::chat::Picture { name: "a.png".into(), media_type: "image/png".into(), base64: "AAAA".into() };
    let source = json!({ "type": "base64", "media_type": "image/png", "data": "AAAA" });
    for (kind, place, expected) in [
        ("openai", "/messages/0/content/1/image_url/url", json!("data:image/png;base64,AAAA")),
        ("anthropic", "/messages/0/content/0", json!({ "type": "image", "source": source })),
        ("responses", "/input/0/content/1/image_url", json!("data:image/png;base64,AAAA")),
        ("ollama", "/messages/0/images", json!(["AAAA"])),
    ] {
        let server = Server::start(Answer::events([])).await;
        let models = provider(kind, &server.url, 60);
        let model = &models.choose(None, &[]).unwrap();
        let pictures = std::slice::from_ref(&picture);
        let request =
            Request { model, agent: "", system: "", tools: &[], allowed_tools: None, messages: &history(), pictures };
        models.call(reserve(model, 0, Micros(0), Micros(u64::MAX)).unwrap(), request).await;

        let body = server.request().await.1;
        assert_eq!((body.pointer(place), body.to_string().matches("AAAA").count()), (Some(&expected), 1), "{body}");
    }
}

#[test]
fn an_operators_options_are_joined_with_the_effort_and_kept_within_the_reply() {
    for (kind, options, place, expected) in [
        ("responses", "reasoning = { summary = 'auto' }", "/reasoning", json!({ "summary": "auto", "effort": "max" })),
        ("anthropic", "thinking = { type = 'enabled', budget_tokens = 100 }", "/thinking/budget_tokens", json!(50)),
    ] {
        let models = provider_with(kind, "http://127.0.0.1:9", "", &format!("options = {{ {options} }}"));
        let model = &models.with_effort(models.choose(None, &[]).unwrap(), Some(forgecrew_domain::effort::Effort::Max));
        let (_, body) = unsent(
            &models,
            Request { model, agent: "", system: "", tools: &[], allowed_tools: None, messages: &[], pictures: &[] },
        );
        assert_eq!(body.pointer(place), Some(&expected));
    }
}
