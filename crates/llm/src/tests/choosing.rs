//! Choosing a model, and replaying one.

use super::*;

const LOCAL: &str = "[providers.local]
kind = 'openai'
base_url = 'http://127.0.0.1:8000/v1'
[providers.local.models.'org/coder']
input_usd_per_mtok = 0
output_usd_per_mtok = 0
";

#[track_caller]
fn check(toml: &str, variables: &[&str], name: Option<&str>, expected: Result<&str, &str>) {
    match (models(toml, variables).choose(name, &[]), expected) {
        (Ok(model), Ok(expected)) => assert_eq!(model.to_string(), expected),
        (Err(error), Err(expected)) => assert!(error.to_string().contains(expected), "{error}"),
        (outcome, _) => panic!("{outcome:?}"),
    }
}

#[test]
fn the_argument_beats_the_file_and_the_file_beats_a_key() {
    let keys = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"];
    let named = format!("model = 'openai/gpt-5.4-mini'\n{LOCAL}");
    check(&named, &keys, Some("Anthropic/claude-haiku-4-5"), Ok("anthropic/claude-haiku-4-5"));
    check(&named, &keys, None, Ok("openai/gpt-5.4-mini"));
    check(LOCAL, &keys, None, Ok("local/org/coder"));
    check("", &keys, None, Ok("anthropic/claude-sonnet-5-6"));
    check("", &["OPENAI_API_KEY"], None, Ok("openai/gpt-6.2-sol"));
    check("", &["OPENROUTER_API_KEY"], None, Ok("openrouter/anthropic/claude-sonnet-5.6"));
}

#[test]
fn a_model_that_cannot_be_used_is_refused_with_the_remedy() {
    let keys = ["ANTHROPIC_API_KEY"];
    check("", &[], None, Err("set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENROUTER_API_KEY"));
    check("", &keys, Some("openai/gpt-5.4"), Err("OPENAI_API_KEY is not set"));
    check("", &keys, Some("antropic/x"), Err("did you mean `anthropic`?"));
    check("", &keys, Some("sonnet"), Err("write PROVIDER/NAME"));
    check("", &keys, Some("anthropic/claude-haiku-4.5"), Err("did you mean anthropic/claude-haiku-4-5?"));
    check(LOCAL, &[], Some("local/other"), Err("under [providers.local.models.\"other\"]"));
    check(&LOCAL.replace("output_usd_per_mtok = 0", ""), &[], None, Err("(0 for a free model)"));
    check(&format!("{LOCAL}max_output_tokens = 40000"), &[], None, Err("less than `context_tokens` (32768)"));
    check(&format!("{LOCAL}[providers.local.models.second]"), &[], None, Err("no model is chosen"));
    check("[providers.r]\nkind = 'replay'\nfile = 'absent.jsonl'", &[], None, Err("cannot read absent.jsonl"));

    let env = |name: &str| if name.ends_with("_KEY") { Some(format!("{}\n{}", key(), key())) } else { None };
    let two_lines = Models::new(&Config::default(), &env, &StoredKeys::new());
    assert!(two_lines.choose(None, &[]).unwrap_err().to_string().ends_with("copy the key again"));
}

#[test]
fn a_paid_model_gets_its_real_size_or_a_large_one_with_a_warning() {
    for (name, prices, expected) in [
        ("claude-sonnet-5-6", 2, (264_000, 64_000, false)),
        ("claude-haiku-4-5", 2, (200_000, 50_000, false)),
        ("team/GPT-6.2-sol", 2, (264_000, 64_000, false)),
        ("unheard-of", 2, (128_000, 8192, true)),
        ("unheard-of", 0, (32_768, 4096, false)),
    ] {
        let toml = LOCAL.replace("org/coder", name).replace("mtok = 0", &format!("mtok = {prices}"));
        let models = models(&toml, &[]);
        let model = models.choose(None, &[]).unwrap();
        let is_doubted = model.doubt().is_some();
        assert_eq!((model.context_tokens, model.max_output_tokens, is_doubted), expected, "{name}");
    }
}

#[test]
fn a_model_thinks_by_default_only_where_that_is_known_to_work() {
    use forgecrew_domain::effort::Effort::*;
    let gateway = "[providers.openai]\nbase_url = 'http://127.0.0.1:8000/v1'";
    let cold = "providers.anthropic.models.claude-sonnet-4-6.options = { temperature = 0 }";
    for (toml, name, wanted, expected) in [
        ("", "anthropic/claude-sonnet-5-6", None, Some(High)),
        ("", "anthropic/claude-sonnet-5-6", Some(Off), Some(Low)),
        ("", "anthropic/claude-sonnet-4-6", Some(Xhigh), Some(High)),
        ("", "anthropic/claude-haiku-4-5", Some(High), None),
        ("", "openai/gpt-5.4", None, Some(High)),
        ("", "openai/gpt-4.1", None, None),
        ("", "openrouter/anthropic/claude-sonnet-5.6", None, Some(High)),
        (gateway, "openai/gpt-5.4", None, None),
        (cold, "anthropic/claude-sonnet-4-6", None, None),
        (LOCAL, "local/org/coder", None, None),
        (LOCAL, "local/org/coder", Some(Max), Some(Max)),
    ] {
        let models = models(toml, &[]);
        assert_eq!(
            models.with_effort(models.describe(name, &[]).unwrap(), wanted).effort,
            expected,
            "{name} {wanted:?}"
        );
    }
}

#[test]
fn a_long_prompt_a_region_and_a_lasting_cache_have_their_prices() {
    let usage = |input, cache_write| Usage { input, cache_write, ..Usage::default() };
    let model = |toml, name| models(toml, &[]).describe(name, &[]).unwrap();
    let haiku = model("", "anthropic/claude-haiku-5-5");
    assert_eq!([100_000, 100_002].map(|tokens| haiku.price.of(&usage(tokens, 0)).0), [10_000, 50_001]);
    assert_eq!(haiku.with_a_lasting_cache().price.of(&usage(0, 1000)), Micros(200));
    let in_europe = model("providers.openai.base_url = 'https://eu.api.openai.com/v1'", "openai/gpt-6.2-sol");
    assert_eq!(in_europe.price.of(&usage(1000, 0)), Micros(2200));
}

#[test]
fn options_that_would_break_a_call_or_its_price_are_refused() {
    for (options, says) in
        [("service_tier = 'priority'", "changes what a token costs"), ("reasoning_effort = 'none'", "set `effort`")]
    {
        let toml = format!("providers.openai.models.'gpt-5.4'.options = {{ {options} }}");
        let error = Config::parse(&toml, Path::new("forgecrew.toml")).unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
}

#[test]
fn a_broken_model_still_counts_as_configured() {
    assert!(!models("", &[]).is_configured());
    assert!(models("", &["OPENAI_API_KEY"]).is_configured());
    assert!(models("model = 'openai/gpt-5.4'", &[]).is_configured());
}

#[test]
fn cache_prices_follow_the_input_price_that_applies() {
    let cache = |provider: &str, name: &str, settings: &str| {
        let toml = format!("[providers.p]\n{provider}\n[providers.p.models.{name}]\n{settings}");
        let price = models(&toml, &["ANTHROPIC_API_KEY"]).choose(None, &[]).unwrap().price;
        (price.cache_read.0, price.cache_write.0)
    };
    let priced = "input_usd_per_mtok = 8\noutput_usd_per_mtok = 8";
    let elsewhere = |kind| format!("kind = '{kind}'\nbase_url = 'http://127.0.0.1:8000'");
    assert_eq!(cache("kind = 'anthropic'", "claude-haiku-4-5", "context_tokens = 9000"), (100_000, 1_250_000));
    assert_eq!(cache("kind = 'anthropic'", "claude-haiku-4-5", priced), (800_000, 10_000_000));
    assert_eq!(cache(&elsewhere("anthropic"), "m", priced), (8_000_000, 10_000_000));
    assert_eq!(cache(&elsewhere("openai"), "m", priced), (8_000_000, 8_000_000));
}

#[tokio::test]
async fn a_replay_picks_its_line_from_the_request_alone() {
    static VERDICT: LazyLock<ToolSpec> = LazyLock::new(|| tool("submit_verdict"));
    let jsonl = [
        r#"{"agent": "developer", "text": "first", "calls": [{"name": "read_file", "arguments": {"path": "x"}}]}"#,
        r#"{"agent": "Reviewer", "when": "a - b", "text": "wrong"}"#,
        "",
        r#"{"agent": "reviewer", "when": "a + b", "text": "right"}"#,
        r#"{"agent": "developer", "text": "second"}"#,
    ];
    let models = Models::replay("demo", &format!("\u{feff}{}", jsonl.join("\r\n"))).unwrap();
    let reply = async |tool: &'static ToolSpec, opening: &str, given: usize| {
        let mut messages = vec![Message::User(opening.into()), Message::User("a - b".into())];
        messages.extend(vec![Message::Assistant { text: "".into(), calls: vec![], reasoning: None }; given]);
        let metered = converse(&models, &[tool], &messages).await;
        assert_eq!(metered.cost, Micros(0));
        metered.result
    };
    assert_eq!(reply(&READ_FILE, "", 1).await.unwrap().text.as_str(), "second");
    assert_eq!(calls(&reply(&READ_FILE, "", 0).await.unwrap()), [("replay_0_0", "read_file", r#"{"path":"x"}"#)]);
    assert_eq!(reply(&VERDICT, "+ a + b", 0).await.unwrap().text.as_str(), "right");
    assert_eq!(reply(&VERDICT, "+ a - b", 0).await.unwrap().text.as_str(), "wrong");
    let error = reply(&READ_FILE, "", 2).await.unwrap_err();
    assert_eq!(error.kind, ModelErrorKind::Rejected);
    assert!(error.message.contains("have run out: the developer needs reply 3"), "{error:?}");
}

#[tokio::test]
async fn a_replay_file_lies_beside_the_settings_and_its_mistakes_have_a_line() {
    let folder = tempfile::tempdir().unwrap();
    let load = |jsonl: &str| {
        std::fs::write(folder.path().join("r.jsonl"), jsonl).unwrap();
        let config = Config::parse("[providers.r]\nkind = 'replay'\nfile = 'r.jsonl'", &folder.path().join("f.toml"));
        Models::new(&config.unwrap(), &|_| None, &StoredKeys::new())
    };
    let models = load(r#"{"agent": "developer", "text": "Hi"}"#);
    assert_eq!(models.choose(Some("r/any/name"), &[]).unwrap().name, "any/name");
    assert_eq!(greet(&models).await.result.unwrap().text.as_str(), "Hi");
    for line in [r#"{"agent": "qa"}"#, r#"{"agent": "developer", "call": []}"#, "{"] {
        let error = load(&format!("\n{line}")).choose(None, &[]).unwrap_err().to_string();
        assert!(error.contains("r.jsonl, line 2: "), "{error}");
    }
}
