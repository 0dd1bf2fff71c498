//! Replies that arrive, in all the shapes that servers give them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn fragment(index: Option<u64>, id: &str, name: &str, arguments: &str) -> Value {
    let or_null = |text: &str| if text.is_empty() { Value::Null } else { text.into() };
    let function = json!({ "name": or_null(name), "arguments": arguments });
    delta(json!({ "tool_calls": [{ "index": index, "id": or_null(id), "function": function }] }))
}

fn assemble(chunks: impl IntoIterator<Item = Value>) -> Reply {
    let mut partial = PartialReply::default();
    for chunk in chunks.into_iter().chain([finish("stop")]) {
        chat::take_event(&mut partial, &chunk.to_string()).unwrap();
    }
    partial.finish(&replay::model("p", "m")).unwrap()
}

#[tokio::test]
async fn an_openai_stream_is_read_and_priced_however_it_is_cut() {
    let details = json!({ "cached_tokens": 60, "cache_write_tokens": 10 });
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": details });
    let plain = Answer::events([
        delta(json!({ "role": "assistant", "content": "Voil" })),
        delta(json!({ "content": null, "reasoning": "Hm." })),
        delta(json!({ "content": "à ✓" })),
        fragment(Some(0), "a", "read_file", "{\"path\""),
        fragment(Some(0), "", "", ": \"x\"}"),
        finish("tool_calls"),
        json!({ "choices": [], "usage": usage }),
    ]);
    let text = String::from_utf8(plain.pieces.concat()).unwrap();
    let variants = [
        plain.pieces.clone(),
        text.bytes().map(|byte| vec![byte]).collect(),
        vec![format!("\u{feff}{}", text.replace("\n\n", "\r\n\r\n: busy\r\n\r\n")).into()],
        vec![text.trim_end().into()],
        vec![format!("{text}data: [DONE]\n\ndata: ignored\n\n").into()],
    ];
    for pieces in variants {
        let Metered { result, cost, .. } = ask("openai", Answer { pieces, ..plain.clone() }).await;
        let reply = result.unwrap();
        assert_eq!((reply.text.as_str(), reply.stop), ("Voilà ✓", Stop::Complete));
        assert_eq!(calls(&reply), [("a", "read_file", r#"{"path": "x"}"#)]);
        assert_eq!(reply.usage, Some(Usage { input: 30, cache_read: 60, cache_write: 10, output: 7, reasoning: 0 }));
        assert_eq!(cost, Micros(30 * 2 + 60 + 10 * 4 + 7 * 10));
    }
}

#[tokio::test]
async fn an_anthropic_stream_is_read_and_priced() {
    let start = |index, block| json!({ "type": "content_block_start", "index": index, "content_block": block });
    let more = |index, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let usage = json!({
        "input_tokens": 30,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 10,
        "output_tokens": 1,
    });
    let events = [
        json!({ "type": "message_start", "message": { "usage": usage } }),
        start(0, json!({ "type": "thinking", "thinking": "" })),
        more(0, json!({ "type": "thinking_delta", "thinking": "Hm." })),
        json!({ "type": "ping" }),
        start(1, json!({ "type": "text", "text": "" })),
        more(1, json!({ "type": "text_delta", "text": "Looking." })),
        start(2, json!({ "type": "tool_use", "id": "a", "name": "read_file", "input": {} })),
        more(2, json!({ "type": "input_json_delta", "partial_json": "{\"path\"" })),
        json!({ "type": "something_new" }),
        more(2, json!({ "type": "input_json_delta", "partial_json": ": \"x\"}" })),
        start(3, json!({ "type": "tool_use", "id": "b", "name": "list" })),
        json!({ "type": "message_delta", "delta": {}, "usage": { "output_tokens": 5 } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "tool_use" }, "usage": { "output_tokens": 7 } }),
        json!({ "type": "message_stop" }),
    ];
    let Metered { result, cost, .. } = ask("anthropic", Answer::events(events).then(Then::Repeat(": open\n\n"))).await;
    let reply = result.unwrap();
    assert_eq!(reply.text.as_str(), "Looking.");
    assert_eq!(calls(&reply), [("a", "read_file", r#"{"path": "x"}"#), ("b", "list", "{}")]);
    assert_eq!(cost, Micros(30 * 2 + 60 + 10 * 4 + 7 * 10));
}

#[tokio::test]
async fn plain_json_answers_a_streaming_request() {
    let call = json!({ "function": { "name": "read_file", "arguments": { "path": "x" } } });
    let openai = json!({ "choices": [{ "message": { "content": "Hi", "tool_calls": [call] } }] });
    let call = json!({ "type": "tool_use", "name": "read_file", "input": { "path": "x" } });
    let anthropic = json!({ "content": [{ "type": "text", "text": "Hi" }, call], "stop_reason": "tool_use" });
    for (kind, body) in [("openai", openai), ("anthropic", anthropic)] {
        let reply = ask(kind, Answer::json(200, body)).await.result.unwrap();
        assert_eq!((reply.text.as_str(), calls(&reply)), ("Hi", vec![("", "read_file", r#"{"path":"x"}"#)]));
    }
}

#[tokio::test]
async fn a_reply_that_is_cut_off_says_so() {
    let ended = |reason| json!({ "type": "message_delta", "delta": { "stop_reason": reason } });
    for (kind, events, stop) in [
        ("openai", vec![fragment(Some(0), "a", "run", "{\"comm"), finish("length")], Stop::Length),
        ("openai", vec![delta(json!({ "content": "Hi" })), json!("[DONE]")], Stop::Complete),
        ("anthropic", vec![ended("max_tokens")], Stop::Length),
    ] {
        assert_eq!(ask(kind, Answer::events(events)).await.result.unwrap().stop, stop);
    }
}

#[tokio::test]
async fn a_reply_is_never_cheaper_than_is_known() {
    let counted = |usage| Answer::events([finish("stop"), json!({ "choices": [], "usage": usage })]);
    let uncounted = Answer::events([
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": 5, "output_tokens": 1 } } }),
        json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
    ]);
    for (kind, answer, cost) in [
        ("openai", Answer::events([finish("stop")]).then(Then::Disconnect), RESERVED),
        ("openai", counted(json!({ "prompt_tokens": 0, "completion_tokens": 0 })), RESERVED),
        ("openai", counted(json!({ "prompt_tokens": 5 })), RESERVED),
        ("openai", counted(json!({ "prompt_tokens": 5, "completion_tokens": 1, "total_tokens": 9 })), Micros(50)),
        ("openai", counted(json!({ "prompt_tokens": 5, "completion_tokens": 1, "cost": 9 })), Micros(20)),
        ("openrouter", counted(json!({ "prompt_tokens": 5, "completion_tokens": 1, "cost": 0.01 })), Micros(10_000)),
        ("anthropic", uncounted, RESERVED),
    ] {
        let metered = ask(kind, answer).await;
        assert_eq!((metered.result.is_ok(), metered.cost), (true, cost), "{metered:?}");
    }
}

#[test]
fn fragments_of_two_calls_may_interleave() {
    for second in [0, 1] {
        let reply = assemble([
            fragment(Some(0), "a", "f", "{\"x\""),
            fragment(Some(second), "b", "f", "{\"y\""),
            fragment(Some(0), "a", "", ":1}"),
            fragment(Some(second), "", "", ":2}"),
        ]);
        assert_eq!(calls(&reply), [("a", "f", r#"{"x":1}"#), ("b", "f", r#"{"y":2}"#)]);
    }
}

#[test]
fn a_repeated_id_is_dropped() {
    let reply = assemble([fragment(Some(0), "a", "f", "{}"), fragment(Some(0), "a", "f", "{}")]);
    assert_eq!(calls(&reply), [("a", "f", "{}"), ("", "f", "{}")]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn calls_stay_apart_whatever_the_server_does_with_indexes_and_ids(
        written in prop::collection::vec(("[fg]", "[a}{\"]{0,6}"), 1..4),
        index_step in prop::option::of(0..2u64),
        has_ids: bool,
        repeats_head: bool,
        size in 1..20usize,
    ) {
        let as_arguments = |(name, text)| (name, json!({ "x": text }).to_string());
        let written: Vec<_> = written.into_iter().map(as_arguments).collect();
        let mut chunks = Vec::new();
        for ((name, arguments), number) in written.iter().zip(0..) {
            let id = if has_ids { format!("id{number}") } else { String::new() };
            for (position, piece) in arguments.as_bytes().chunks(size).enumerate() {
                let (id, name) = if position == 0 || repeats_head { (id.as_str(), name.as_str()) } else { ("", "") };
                chunks.push(fragment(index_step.map(|step| step * number), id, name, str::from_utf8(piece).unwrap()));
            }
        }
        let calls = assemble(chunks).calls;
        let read: Vec<_> = calls.iter().map(|call| (call.name.to_string(), call.arguments.to_string())).collect();
        prop_assert_eq!(read, written);
    }
}
