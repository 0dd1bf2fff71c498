//! No thinking block is sent that the vendor would refuse, and all others are.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use forgecrew_domain::chat::Picture;
use forgecrew_testkit::thinking;

/// What can happen between two turns.
#[derive(Clone, Copy, Debug)]
enum Change {
    Nothing,
    Compaction,
    OtherTools,
    PictureDropped,
    SecretErased,
    TurnOfAnotherModel,
}

async fn converse_through(changes: &[Change]) {
    let models = provider("anthropic", &vendors::start(ServiceKind::Anthropic).await, 60);
    let model = &models.choose(None, &[]).unwrap();
    let tools = &[tool("read_file"), tool("run")];
    let mut pictures = vec![Picture { name: "a.png".into(), media_type: "image/png".into(), base64: "AAAA".into() }];
    let mut messages = vec![Message::User("The key is 1234.".into())];
    let mut allowed_tools = None;
    for (number, change) in changes.iter().enumerate() {
        match change {
            Change::Nothing | Change::TurnOfAnotherModel => {}
            Change::Compaction if messages.len() > 4 => {
                messages.splice(1..messages.len() - 3, [Message::User(format!("Digest {number}").into())]);
            }
            Change::Compaction => {}
            Change::OtherTools => {
                allowed_tools = if allowed_tools.is_none() { Some(vec!["read_file".to_owned()]) } else { None };
            }
            Change::PictureDropped => pictures.clear(),
            Change::SecretErased => messages[0] = Message::User("The key is [redacted].".into()),
        }
        let request = Request {
            model,
            agent: "",
            system: "Be brief.",
            tools,
            allowed_tools: allowed_tools.as_deref(),
            messages: &messages,
            pictures: &pictures,
        };
        if matches!(changes[number.saturating_sub(1)..=number], [Change::Nothing, Change::Nothing]) {
            let (kept, _) = reasoning_binding::without_unbound_reasoning(request);
            let body = unsent(&models, Request { messages: &kept, ..request }).1;
            let last_turn = body["messages"].as_array().unwrap().len() - 2;
            assert_eq!(
                thinking::blocks(&body).pop().map(|(place, _)| place),
                Some(last_turn),
                "it has lost its thoughts"
            );
        }
        let metered = models.call(reserve(model, 0, Micros(0), Micros(u64::MAX)).unwrap(), request).await;
        let Reply { text, calls, mut reasoning, .. } = metered.result.unwrap();
        if let (Change::TurnOfAnotherModel, Some(reasoning)) = (change, &mut reasoning) {
            reasoning.model = "p/other".into();
        }
        let result = Message::ToolResult { call: calls[0].id.clone(), output: "1".into(), is_error: false };
        messages.extend([Message::Assistant { text, calls, reasoning }, result, Message::User("Go on.".into())]);
    }
}

#[test]
fn whatever_changes_a_conversation_no_request_is_refused() {
    use Change::*;
    let change = prop::sample::select(
        &[Nothing, Nothing, Nothing, Compaction, OtherTools, PictureDropped, SecretErased, TurnOfAnotherModel][..],
    );
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let config =
        ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    proptest!(config, |(changes in prop::collection::vec(change, 8))| runtime.block_on(converse_through(&changes)));
}

#[tokio::test]
async fn reasoning_that_is_refused_all_the_same_is_named_as_the_cause() {
    let models = provider("responses", &vendors::start(ServiceKind::OpenAi).await, 60);
    let Reply { text, calls, mut reasoning, .. } = greet(&models).await.result.unwrap();
    reasoning.iter_mut().for_each(|it| it.json = it.json.replace("d2hvbGU=", "b3RoZXI=").into());

    let refused =
        converse(&models, &[], &[Message::Assistant { text, calls, reasoning }, Message::User("Go on.".into())]).await;

    assert_eq!((refused.result.unwrap_err().kind, refused.cost), (ModelErrorKind::StaleReasoning, Micros(0)));
}
