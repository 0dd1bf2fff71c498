//! Answers captured from a real llama.cpp server.

use super::*;

#[tokio::test]
#[ignore = "needs shared"]
async fn every_capture_is_understood() {
    let shared = std::env::var("FORGECREW_TEST_SHARED").expect("FORGECREW_TEST_SHARED is not set");
    let paths = std::fs::read_dir(Path::new(&shared).join("fixtures/llm")).unwrap().map(|entry| entry.unwrap().path());
    let bodies: Vec<_> = paths.filter(|path| path.extension().is_some_and(|ending| ending == "body")).collect();
    assert!(!bodies.is_empty());

    for body in bodies {
        let name = body.file_stem().unwrap().to_str().unwrap();
        let head = std::fs::read_to_string(body.with_extension("headers")).unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        let content_type = head.lines().find_map(|line| line.strip_prefix("Content-Type: ")).unwrap();
        let dialect = if name.starts_with("anthropic") { "anthropic" } else { "openai" };
        let result = ask(dialect, Answer::new(status, content_type, std::fs::read(&body).unwrap())).await.result;

        let summary = result.map_err(|error| error.kind).map(|reply| {
            let usage = reply.usage.unwrap();
            let calls = reply.calls.iter().map(|call| format!("{} {}", call.name, call.arguments.replace(' ', "")));
            let said = reply.text.split(' ').take(2).map(String::from).chain(calls).collect::<String>();
            (said, reply.stop, usage.input + usage.cache_read, usage.output)
        });
        let expected = match name.trim_start_matches(dialect).trim_end_matches("_stream") {
            "_tool" | "_tool_auto" => Ok((r#"read_file {"path":"lib.py"}"#.into(), Stop::Complete, 253, 33)),
            "_tool_truncated" => Ok((r#"read_file {"path":"lib"#.into(), Stop::Length, 253, 22)),
            "_text" => Ok(("Thecapital".into(), Stop::Length, 37, 30)),
            "_named_tool_choice" => Ok(("Toread".into(), Stop::Length, 137, 24)),
            "_overflow" => Err(ModelErrorKind::Overflow),
            "_bad_args_in_history" => Err(ModelErrorKind::Unavailable),
            "embeddings" | "embeddings_disabled" => Err(ModelErrorKind::Rejected),
            _ => panic!("nothing is expected of {name}"),
        };
        assert_eq!(summary, expected, "{name}");
    }
}
