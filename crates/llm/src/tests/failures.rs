//! Calls that fail: the kind of failure, its cost, and what a person is told.

use super::*;
use forgecrew_domain::chat::ModelErrorKind::{Overflow, Rejected, Unavailable};

const FREE: Micros = Micros(0);

#[track_caller]
fn check(metered: Metered, kind: ModelErrorKind, cost: Micros, says: &str) {
    let error = metered.result.unwrap_err();
    assert_eq!((error.kind, metered.cost), (kind, cost), "{error:?}");
    assert!(error.message.starts_with("The provider `p` at http://127.0.0.1:"), "{error:?}");
    assert!(error.message.contains(says), "{error:?} lacks {says:?}");
    assert!(!error.message.contains(&key()) && error.message.len() < 800, "{error:?}");
}

#[tokio::test]
async fn error_statuses_are_the_same_for_every_dialect() {
    for (status, error, kind, cost, says) in [
        (
            401,
            json!({ "message": format!("Bad key {}", key()) }),
            Rejected,
            FREE,
            "(HTTP 401). Check the key in P_KEY.",
        ),
        (400, json!({ "message": format!("Saw\n{}", key()) }), Rejected, FREE, "\"Saw [key]\""),
        (400, json!({ "message": "x".repeat(9000) }), Rejected, FREE, "refused the request"),
        (402, json!({ "code": 402 }), Rejected, FREE, "Add credit"),
        (403, json!({ "message": "Flagged" }), Rejected, FREE, "Flagged"),
        (404, json!("no model m"), Rejected, FREE, "\"no model m\". Check the model's name"),
        (429, json!({ "type": "insufficient_quota" }), Rejected, FREE, "Add credit"),
        (429, json!({ "type": "rate_limit_error" }), Unavailable, FREE, "limiting the rate"),
        (400, json!({ "code": "context_length_exceeded" }), Overflow, FREE, "`context_tokens`"),
        (400, json!({ "message": "prompt is too long: 9 > 8" }), Overflow, FREE, "9 > 8"),
        (400, json!({ "metadata": { "error_type": "context_length_exceeded" } }), Overflow, FREE, "cannot fit"),
        (429, json!({ "details": { "error_code": "enforced_spend_limit_reached" } }), Rejected, FREE, "Raise the cap"),
        (
            400,
            json!({ "message": "The anthropic-workspace-id header is required." }),
            Rejected,
            FREE,
            "Set ANTHROPIC_WORKSPACE_ID",
        ),
        (401, json!({ "message": "Missing scopes: api.responses.write." }), Rejected, FREE, "lacks a permission"),
        (400, json!({ "code": "content_filter" }), Rejected, FREE, "for reasons of safety"),
        (
            400,
            json!({ "message": "Tools with reasoning_effort are not supported. Use /v1/responses." }),
            Rejected,
            FREE,
            "dialect = \"responses\"",
        ),
        (400, json!({ "message": "m does not support thinking" }), Rejected, FREE, "Set another `effort`"),
        (400, json!({ "message": "Invalid `signature` in `thinking` block" }), Rejected, FREE, "None was sent"),
        (408, json!({}), Unavailable, FREE, "HTTP 408"),
        (529, json!({ "type": "overloaded_error" }), Unavailable, FREE, "overloaded"),
        (504, json!({}), Unavailable, FREE, "HTTP 504"),
        (429, json!({ "message": "Request too large for m on tokens per min" }), Rejected, FREE, "Lower the model's"),
    ] {
        for dialect in ["openai", "anthropic"] {
            check(ask(dialect, Answer::json(status, json!({ "error": error }))).await, kind, cost, says);
        }
    }
}

#[tokio::test]
async fn a_reply_that_goes_wrong_under_a_200_may_be_billed() {
    let word = || delta(json!({ "content": "Hi" }));
    for (dialect, answer, kind, says) in [
        ("openai", Answer::events([word()]), Unavailable, "stopped before"),
        ("openai", Answer::events([word()]).then(Then::Disconnect), Unavailable, "stopped before"),
        ("openai", Answer::events([json!("[DONE]")]), Unavailable, "stopped before"),
        ("openai", Answer::events([word(), json!("{\"choi")]), Unavailable, "cannot be read"),
        ("openrouter", Answer::json(200, json!({ "choices": [] })), Unavailable, "stopped before"),
        ("anthropic", Answer::events([json!({ "type": "message_start" })]), Unavailable, "stopped before"),
        ("anthropic", Answer::json(200, json!({ "choices": [] })), Rejected, "`kind`"),
        ("openai", Answer::new(200, "application/json", " ".repeat(2 << 20)), Rejected, "more than 1124 KiB"),
        ("openai", Answer::new(200, "text/event-stream", "x".repeat(2 << 20)), Rejected, "more than 1124 KiB"),
    ] {
        check(ask(dialect, answer).await, kind, RESERVED, says);
    }
}

#[tokio::test]
async fn an_error_within_a_reply_costs_only_what_was_done_before_it() {
    let word = || delta(json!({ "content": "Hi" }));
    let late = json!({ "error": { "code": 502, "message": "Host down" }, "choices": [{ "finish_reason": "error" }] });
    let overloaded = || json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    let start =
        || json!({ "type": "message_start", "message": { "usage": { "input_tokens": 50, "output_tokens": 1 } } });
    let text = json!({ "type": "content_block_delta", "delta": { "text": "Hello" } });
    let failed =
        json!({ "type": "response.failed", "response": { "error": { "code": "server_error", "message": "Oops" } } });
    for (kind, answer, cost, says) in [
        ("anthropic", Answer::events([overloaded()]), 0, "Overloaded"),
        ("anthropic", Answer::events([start(), overloaded()]), 0, "Overloaded"),
        ("anthropic", Answer::events([start(), text, overloaded()]), 50 * 2 + 5 * 10, "Overloaded"),
        ("openrouter", Answer::json(200, late.clone()), 0, "Host down"),
        ("openrouter", Answer::events([word(), late]), 1000 * 4 + 2 * 10, "Host down"),
        ("openai", Answer::events([word(), finish("error")]), 1000 * 4 + 2 * 10, "failing"),
        ("responses", Answer::events([failed]), 0, "Oops"),
    ] {
        check(ask(kind, answer).await, Unavailable, Micros(cost), says);
    }
}

#[tokio::test]
async fn what_no_model_has_written_costs_nothing_and_a_full_context_what_was_counted() {
    let usage = json!({ "input_tokens": 50, "output_tokens": 3 });
    let full =
        json!({ "type": "message_delta", "delta": { "stop_reason": "model_context_window_exceeded" }, "usage": usage });
    for (answer, kind, cost, says) in [
        (Answer::new(200, "application/json", ""), Unavailable, FREE, "an empty reply"),
        (Answer::events([]), Unavailable, FREE, "an empty reply"),
        (Answer::new(200, "text/html", "<html>"), Rejected, FREE, "a web page. Check its `base_url`"),
        (Answer::events([full]), Overflow, Micros(130), "`context_tokens`"),
    ] {
        check(ask("anthropic", answer).await, kind, cost, says);
    }
}

#[tokio::test]
async fn a_refusal_for_safety_is_named_with_its_reason_and_costs_what_was_counted() {
    let details = json!({ "type": "refusal", "category": "cyber", "explanation": "It may be an exploit." });
    let usage = json!({ "input_tokens": 50, "output_tokens": 3 });
    let anthropics = json!({
        "type": "message_delta",
        "delta": { "stop_reason": "refusal", "stop_details": details },
        "usage": usage,
    });
    let message = json!({ "type": "message", "content": [{ "type": "refusal", "refusal": "No." }] });
    let openais = json!({ "type": "response.completed", "response": { "output": [message], "usage": usage } });
    for (kind, events, cost, says) in [
        ("anthropic", vec![anthropics], Micros(130), "safety: \"cyber: It may be an exploit.\". Harmless work"),
        ("responses", vec![openais], Micros(130), "safety: \"No.\""),
        ("openai", vec![delta(json!({ "refusal": "No." })), finish("stop")], RESERVED, "safety: \"No.\""),
        ("openai", vec![finish("content_filter")], RESERVED, "safety. Harmless work"),
    ] {
        check(ask(kind, Answer::events(events)).await, Rejected, cost, says);
    }
}

#[tokio::test]
async fn a_server_that_says_not_to_try_again_is_believed() {
    let answer = Answer::json(500, json!({})).header("x-should-retry: false");
    check(ask("anthropic", answer).await, Rejected, FREE, "another try would too");
}

#[tokio::test]
async fn a_model_that_thinks_is_not_taken_for_silent() {
    let reasoning = json!({ "type": "response.output_item.added", "item": { "type": "reasoning" } });
    let thinks = |(kind, answer): (&'static str, Answer)| async move {
        let server = Server::start(answer).await;
        let models = provider_with(kind, &server.url, "timeout_seconds = 1\ncall_seconds = 3", "");
        check(greet(&models).await, Rejected, RESERVED, "had not finished its reply after 3 s");
    };
    tokio::join!(
        thinks(("anthropic", Answer::events([]).then(Then::Repeat("event: ping\ndata: {\"type\":\"ping\"}\n\n")))),
        thinks(("responses", Answer::events([reasoning]).then(Then::Repeat(": busy\n\n")))),
    );
}

#[tokio::test]
async fn keep_alives_are_not_progress() {
    let stalls = [
        ("openrouter", "text/event-stream", ": OPENROUTER PROCESSING\n\n"),
        (
            "openai",
            "text/event-stream",
            "data: {\"choices\":[{\"delta\":{\"role\":\"assistant\",\"content\":\"\"}}]}\n\n",
        ),
        ("openai", "application/json", "\n"),
    ];
    let stall = |(dialect, content_type, beat)| async move {
        let server = Server::start(Answer::new(200, content_type, "").then(Then::Repeat(beat))).await;
        check(greet(&provider(dialect, &server.url, 1)).await, Unavailable, RESERVED, "sent nothing new for 1 s");
    };
    let mute = async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        check(greet(&provider("openai", &url, 1)).await, Unavailable, RESERVED, "`timeout_seconds`");
    };
    tokio::join!(futures_util::future::join_all(stalls.map(stall)), mute);
}

#[test]
fn reasoning_is_progress() {
    let thought = delta(json!({ "reasoning_content": "Hm." })).to_string();
    assert_eq!(
        chat::take_event(&mut PartialReply::default(), &thought).unwrap(),
        client::transport::StreamSignal::Progress
    );
}

#[tokio::test]
async fn a_server_that_is_down_costs_nothing() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let models = provider("openai", &format!("http://{}", socket.local_addr().unwrap()), 60);
    check(greet(&models).await, Unavailable, FREE, "cannot be reached (Connection refused");
    assert!(matches!(models.diagnose("p", None).await, Diagnosis::Broken { .. }));
}

#[tokio::test]
async fn a_rate_limit_is_passed_on_and_not_retried() {
    let server = Server::start(Answer::new(429, "text/html", "<html>").header("retry-after: 7")).await;
    let error = greet(&provider("openai", &server.url, 60)).await.result.unwrap_err();
    assert_eq!(error.retry_after_seconds, Some(7));
    server.request().await;
    assert!(!server.has_more_requests().await);
}

#[tokio::test]
async fn each_way_to_fail_has_its_name() {
    let (error, word) =
        (|status, kind| Answer::json(status, json!({ "error": { "type": kind } })), delta(json!({ "content": "Hi" })));
    let lines = |text: &str| Answer::new(200, "application/x-ndjson", text);
    let endless = Answer::events([]).then(Then::Repeat("data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"));
    let cases = [
        (
            "openai",
            Answer::events([word.clone()]).then(Then::Repeat(": busy\n\n")),
            Cause::Stalled,
            Unavailable,
            RESERVED,
        ),
        ("openai", Answer::events([word.clone()]), Cause::CutOff, Unavailable, RESERVED),
        ("openai", Answer::events([word, json!("<html>")]), Cause::Garbled, Unavailable, RESERVED),
        ("openai", endless, Cause::Endless, Rejected, RESERVED),
        ("openai", error(429, "rate_limit_error"), Cause::RateLimited, Unavailable, FREE),
        ("openai", error(429, "insufficient_quota"), Cause::NoQuota, Rejected, FREE),
        ("anthropic", error(529, "overloaded_error"), Cause::Overloaded, Unavailable, FREE),
        ("ollama", lines("").then(Then::Repeat("{\"message\":{}}\n")), Cause::Stalled, Unavailable, RESERVED),
        ("ollama", lines("{\"message\":{\"content\":\"Hi\"}}\n{\"mess"), Cause::CutOff, Unavailable, RESERVED),
        ("ollama", lines("no\n"), Cause::Garbled, Unavailable, RESERVED),
        ("ollama", lines("{\"error\":\"the runner died\"}\n"), Cause::Overloaded, Unavailable, FREE),
    ];
    type FailingAnswer = (&'static str, Answer, Cause, ModelErrorKind, Micros);
    let fails = |(kind, answer, cause, outcome, cost): FailingAnswer| async move {
        let server = Server::start(answer).await;
        let limit = match cause {
            Cause::Stalled => "timeout_seconds = 1",
            Cause::Endless => "call_seconds = 1",
            _ => "",
        };
        let metered = greet(&provider_with(kind, &server.url, limit, "")).await;
        let error = metered.result.unwrap_err();
        assert_eq!((error.cause, error.kind, metered.cost), (cause, outcome, cost), "{error:?}");
    };
    futures_util::future::join_all(cases.map(fails)).await;
}

#[tokio::test]
async fn embeddings_are_one_for_each_input_or_none() {
    let entry = |index: u64, vector: Value| json!({ "index": index, "embedding": vector });
    for (data, expected) in [
        (json!([entry(1, json!([2])), entry(0, json!([1]))]), Some(vec![vec![1.0], vec![2.0]])),
        (json!([entry(0, json!([1]))]), None),
        (json!([entry(0, json!([1])), entry(0, json!([2]))]), None),
        (json!([entry(0, json!([1])), entry(1, json!([2, 3]))]), None),
        (json!([entry(0, json!([1])), entry(1, json!([null]))]), None),
        (json!([entry(0, json!([])), entry(1, json!([]))]), None),
    ] {
        let server = Server::start(Answer::json(200, json!({ "data": data }))).await;
        assert_eq!(embed(&provider("openai", &server.url, 60)).await.result.ok(), expected, "{data}");
    }
}
