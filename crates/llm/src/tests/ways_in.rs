//! Gateways that the environment names, and keys that a command prints.

use super::*;

fn in_environment(toml: &str, variables: &[(&str, &str)]) -> Models {
    let config = Config::parse(toml, Path::new("forgecrew.toml")).unwrap();
    let env = |name: &str| variables.iter().find(|(it, _)| *it == name).map(|(_, value)| value.to_string());
    Models::new(&config, &env, &StoredKeys::new())
}

#[tokio::test]
async fn the_environment_is_obeyed_as_the_vendors_sdks_obey_it() {
    for (address, others, path, headers) in [
        (
            "ANTHROPIC_BASE_URL",
            [("ANTHROPIC_API_KEY", "made-up-1"), ("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")],
            "post /team/v1/messages ",
            ["x-api-key: made-up-1", "anthropic-workspace-id: wrkspc_1"],
        ),
        (
            "ANTHROPIC_BASE_URL",
            [("ANTHROPIC_AUTH_TOKEN", "made-up-2"), ("ANTHROPIC_API_KEY", "")],
            "post /team/v1/messages ",
            ["authorization: bearer made-up-2", "anthropic-version"],
        ),
        (
            "OPENAI_BASE_URL",
            [("OPENAI_API_KEY", "made-up-3"), ("OPENAI_PROJECT_ID", "proj_1")],
            "post /team/chat/completions ",
            ["authorization: bearer made-up-3", "openai-project: proj_1"],
        ),
    ] {
        let server = Server::start(Answer::events([])).await;
        let url = format!("{}/team/", server.url);
        let models = in_environment("", &[(address, &url), others[0], others[1]]);
        // Nothing may go to the vendor, should this be broken.
        assert!(models.services().all(|(_, service)| service.base_url.starts_with(&server.url)));

        greet(&models).await;

        let (head, _) = server.request().await;
        assert!(head.starts_with(path) && headers.iter().all(|header| head.contains(header)), "{head}");
    }
}

#[test]
fn the_file_beats_the_environment_and_an_address_that_cannot_be_used_stops_the_call() {
    let variables = [("OPENAI_API_KEY", "made-up"), ("OPENAI_BASE_URL", "gateway.test/v1")];
    let error = in_environment("", &variables).choose(None, &[]).unwrap_err().to_string();
    assert!(error.starts_with("OPENAI_BASE_URL must be an address"), "{error}");
    let models = in_environment("providers.openai.base_url = 'http://127.0.0.1:9'", &variables);
    assert_eq!(models.service("openai").unwrap().1.base_url, "http://127.0.0.1:9");
}

fn with_a_command(kind: &str, base_url: &str, command: &str) -> Models {
    let model = "input_usd_per_mtok = 1\noutput_usd_per_mtok = 1";
    let toml = format!(
        "[providers.p]\nkind = '{kind}'\nbase_url = '{base_url}'\napi_key_command = {command}\n\
         [providers.p.models.m]\n{model}"
    );
    in_environment(&toml, &[])
}

#[tokio::test]
async fn a_commands_key_is_kept_and_is_renewed_when_it_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let runs = folder.path().join("runs");
    let command = format!("'if [ -e {0} ]; then echo {1}; else echo expired; fi; echo >>{0}'", runs.display(), key());
    let models = with_a_command("vertex", &vendors::start(ServiceKind::Vertex).await, &command);

    greet(&models).await.result.unwrap();
    greet(&models).await.result.unwrap();

    assert_eq!(std::fs::read_to_string(runs).unwrap().lines().count(), 2);
}

#[tokio::test]
async fn a_commands_key_is_a_bearer_token_unless_a_header_is_named_and_is_in_no_message() {
    for (kind, more, header) in [
        ("azure", "", "authorization: bearer "),
        ("anthropic", "", "authorization: bearer "),
        ("azure", "\napi_key_header = 'API-Key'", "api-key: "),
    ] {
        let server = Server::start(Answer::json(400, json!({ "error": { "message": key() } }))).await;
        let refused = greet(&with_a_command(kind, &server.url, &format!("['echo', '{}']{more}", key()))).await;
        assert!(server.request().await.0.contains(&format!("\n{header}{}", key())));
        assert!(refused.result.unwrap_err().message.contains("\"[redacted]\""));
    }
}

#[tokio::test]
async fn a_command_that_gives_no_key_is_named_and_nothing_is_sent() {
    let server = Server::start(Answer::events([])).await;
    for (command, says) in [
        ("'echo Please sign in. >&2; exit 3'", "exit status: 3: Please sign in."),
        ("['true']", "it printed nothing"),
        ("['echo', 'Token:', 'abc']", "more than one word"),
        ("['no-such-program']", "`no-such-program` cannot be started"),
    ] {
        let Metered { result, cost, .. } = greet(&with_a_command("bedrock", &server.url, command)).await;
        let message = result.unwrap_err().message;
        assert!(message.contains(says) && message.contains("`api_key_command`") && cost == Micros(0), "{message}");
    }
    assert!(!server.has_more_requests().await);
}
