//! The vendors' own Python SDKs judge what the product sends by default, and what the fakes answer.

use super::*;
use forgecrew_crew::agent::tools;
use forgecrew_domain::chat::Picture;
use forgecrew_domain::roles::Agent;

#[tokio::test]
#[ignore = "needs the vendors' SDKs"]
async fn slow_the_vendors_sdks_take_each_default_request_and_read_each_fakes_stream() {
    let mut cases = Vec::new();
    for (sdk, kind, faked_as, settings) in [
        ("messages", ServiceKind::Anthropic, "anthropic", ""),
        ("responses", ServiceKind::OpenAi, "responses", ""),
        ("chat", ServiceKind::OpenAi, "openai", "model = 'openai/gpt-5.4'\nproviders.openai.dialect = 'chat'"),
    ] {
        let base_url = vendors::start(kind).await;
        let Reply { text, calls, mut reasoning, .. } = greet(&provider(faked_as, &base_url, 60)).await.result.unwrap();

        let defaults = models(settings, &[kind.key_variable().unwrap()]);
        let usual = defaults.choose(None, &[]).unwrap();
        reasoning.iter_mut().for_each(|it| it.model = usual.to_string());
        let result = Message::ToolResult { call: calls[0].id.clone(), output: "x = 1".into(), is_error: false };
        let messages = &[Message::User("Fix it.".into()), Message::Assistant { text, calls, reasoning }, result];
        let pictures = &[Picture { name: "a.png".into(), media_type: "image/png".into(), base64: "AAAA".into() }];
        let agents = [Agent::Developer, Agent::QaLead, Agent::Architect];
        let tools: Vec<_> = agents.into_iter().flat_map(tools::of).map(|tool| tool.spec.clone()).collect();
        let allowed_tools = ["run".to_owned()];
        let least = defaults.with_least_effort(usual.clone());
        let variants = [(usual.clone(), None), (usual.with_a_lasting_cache(), Some(&allowed_tools[..])), (least, None)];
        let requests = variants.iter().map(|(model, allowed_tools)| {
            unsent(
                &defaults,
                Request {
                    model,
                    agent: "",
                    system: "Be brief.",
                    tools: &tools,
                    allowed_tools: *allowed_tools,
                    messages,
                    pictures,
                },
            )
            .1
        });
        cases.push(json!({ "sdk": sdk, "requests": requests.collect::<Vec<_>>(), "base_url": base_url, "key": key() }));
    }

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!(cases).to_string()).unwrap();
    let mut python = tokio::process::Command::new(contract::address("FORGECREW_TEST_SDK_PYTHON"));
    python.env_clear().arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/sdks/check.py")).arg(file.path());
    let output = python.output().await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    println!("{said}");
    assert!(output.status.success() && said.matches("is read").count() == cases.len());
}
