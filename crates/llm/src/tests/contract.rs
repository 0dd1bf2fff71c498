//! What every provider has to do. It is worded so that a very weak model can pass.

use super::*;
use forgecrew_domain::catalog::Capability;

const MODEL: &str =
    "input_usd_per_mtok = 2\noutput_usd_per_mtok = 10\ncontext_tokens = 2048\noptions = { temperature = 0 }";

struct Subject<'a> {
    kind: ServiceKind,
    /// With `None`, the provider speaks its kind's own dialect.
    dialect: Option<&'a str>,
    base_url: &'a str,
    name: &'a str,
}

impl Subject<'_> {
    fn models(&self, longest_reply: u64, key: &str) -> Models {
        let Self { kind, dialect, base_url, name } = self;
        let dialect = dialect.map(|name| format!("dialect = '{name}'")).unwrap_or_default();
        let provider = format!("kind = '{}'\nbase_url = '{base_url}'\napi_key_env = 'P_KEY'\n{dialect}", kind.name());
        let toml = format!(
            "[providers.p]\n{provider}\n[providers.p.models.{name}]\n{MODEL}\nmax_output_tokens = {longest_reply}"
        );
        let config = Config::parse(&toml, Path::new("forgecrew.toml")).unwrap();
        let env = |name: &str| if name == "P_KEY" { Some(key.to_owned()) } else { None };
        Models::new(&config, &env, &StoredKeys::new())
    }

    /// Whatever the reply is, it is counted and priced.
    async fn reply(&self, longest: u64, tools: &[&ToolSpec], messages: &[Message]) -> Reply {
        let models = self.models(longest, &key());
        let Metered { result, billed, cost, .. } = converse(&models, tools, messages).await;
        let reply = result.unwrap_or_else(|error| panic!("{:?}: {error:?}", self.kind));
        let usage = reply.usage.unwrap_or_else(|| panic!("{:?} counted nothing", self.kind));
        assert!(usage.input + usage.cache_read > 10 && (1..=longest).contains(&usage.output), "{usage:?}");
        assert_eq!(billed.is_some(), self.kind == ServiceKind::OpenRouter);
        assert_eq!(cost, billed.unwrap_or(models.choose(None, &[]).unwrap().price.of(&usage)));
        reply
    }

    async fn keeps_the_contract(&self) {
        println!("{:?} in {:?}", self.kind, self.dialect);
        let user = |text: &str| Message::User(text.into());
        let answer = self.reply(40, &[], &[user("What is the capital of France?")]).await;
        assert!(answer.text.contains("Paris") && answer.calls.is_empty(), "{answer:?}");
        assert_eq!(self.reply(3, &[], &[user("Count from 1 to 100.")]).await.stop, Stop::Length);

        self.calls_a_tool_and_takes_its_result().await;

        let models = self.models(40, &key());
        // Outside its own dialect, Ollama cannot be told not to cut a prompt.
        if self.kind != ServiceKind::Ollama || self.dialect.is_none() {
            let answer = Message::Assistant { text: "Yes.".into(), calls: vec![], reasoning: None };
            let too_long = converse(&models, &[], &[user("The task."), answer, user(&"one two ".repeat(6000))]).await;
            assert_eq!(
                (too_long.result.map_err(|error| error.cause), too_long.cost),
                (Err(Cause::Overflow), Micros(0))
            );
        }

        assert!(matches!(models.diagnose("p", Some(self.name)).await, Diagnosis::Good(_)));
        match models.offers("p").await {
            Ok(offers) => assert!(offers.keys().any(|it| it.trim_end_matches(":latest") == self.name), "{offers:?}"),
            Err(error) => assert!(matches!(self.kind, ServiceKind::Azure | ServiceKind::Vertex), "{error}"),
        }
    }

    async fn calls_a_tool_and_takes_its_result(&self) {
        let parameters =
            json!({ "type": "object", "properties": { "path": { "type": "string" } }, "required": ["path"] });
        let tool = ToolSpec { name: "read_file".into(), description: "Read a file.".into(), parameters };
        let result =
            |call: &ToolCall| Message::ToolResult { call: call.id.clone(), output: "x = 1".into(), is_error: false };
        let mut messages = Vec::new();
        for path in ["a.py", "b.py"] {
            let call = ToolCall {
                id: path.replace('.', "_"),
                name: "read_file".into(),
                arguments: json!({ "path": path }).to_string().into(),
            };
            let task = Message::User(format!("Read {path}").into());
            let result = result(&call);
            messages.extend([task, Message::Assistant { text: "".into(), calls: vec![call], reasoning: None }, result]);
        }
        messages.push(Message::User("Read lib.py".into()));

        let Reply { text, mut calls, stop, reasoning, .. } = self.reply(100, &[&tool], &messages).await;

        assert_eq!((calls.len(), stop), (1, Stop::Complete), "{text}");
        assert_eq!(
            (calls[0].name.as_str(), serde_json::from_str(&calls[0].arguments).ok()),
            ("read_file", Some(json!({ "path": "lib.py" })))
        );
        calls[0].id += "1";
        let result = result(&calls[0]);
        messages.extend([Message::Assistant { text, calls, reasoning }, result]);
        self.reply(40, &[&tool], &messages).await;
    }
}

#[tokio::test]
async fn each_vendors_fake_keeps_the_contract() {
    let in_responses = [ServiceKind::OpenAi, ServiceKind::Azure].map(|kind| (kind, Some("responses")));
    for (kind, dialect) in ServiceKind::all().map(|kind| (kind, None)).chain(in_responses) {
        let subject = Subject { kind, dialect, base_url: &vendors::start(kind).await, name: "m" };
        subject.keeps_the_contract().await;

        let refused = greet(&subject.models(40, "another-key")).await;
        assert_eq!((refused.result.map_err(|error| error.cause), refused.cost), (Err(Cause::BadKey), Micros(0)));
        let vectors = embed(&subject.models(40, &key())).await.result.map_err(|error| error.kind);
        let has_none = matches!(kind, ServiceKind::Anthropic | ServiceKind::Bedrock | ServiceKind::Vertex);
        assert_eq!(
            vectors,
            if has_none { Err(ModelErrorKind::Rejected) } else { Ok(vec![vec![0.5, 1.0], vec![1.0, 0.5]]) }
        );
    }
}

#[tokio::test]
async fn listed_prices_are_read_in_each_vendors_unit() {
    use ServiceKind::*;
    for kind in [OpenRouter, Together, DeepInfra, Vultr] {
        let offers = provider(kind.name(), &vendors::start(kind).await, 60).offers("p").await.unwrap();
        let figures = offers["m"].figures;
        assert_eq!((figures.input, figures.output), (Some(Micros(2_000_000)), Some(Micros(10_000_000))), "{kind:?}");
        assert_eq!(
            (figures.context_tokens, offers["m"].claims == [Capability::Tools]),
            (Some(8192), kind == OpenRouter)
        );
    }
}

pub(super) fn address(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("this test needs {variable}; see .ci/full"))
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn slow_llama_cpp_keeps_the_contract_in_three_dialects() {
    let base_url = &format!("{}/v1", address("FORGECREW_TEST_LLAMA_URL"));
    for (kind, dialect) in
        [(ServiceKind::OpenAi, None), (ServiceKind::OpenAi, Some("responses")), (ServiceKind::Anthropic, None)]
    {
        let subject = Subject { kind, dialect, base_url, name: "smol" };
        subject.keeps_the_contract().await;
        assert_eq!(embed(&subject.models(40, &key())).await.result.unwrap_err().kind, ModelErrorKind::Rejected);
    }
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn slow_ollama_keeps_the_contract() {
    let subject = Subject {
        kind: ServiceKind::Ollama,
        dialect: None,
        base_url: &address("FORGECREW_TEST_OLLAMA_URL"),
        name: "smol",
    };
    subject.keeps_the_contract().await;
    Subject { dialect: Some("responses"), ..subject }.keeps_the_contract().await;
    let models = subject.models(40, &key());
    let offer = &models.offers("p").await.unwrap()["smol:latest"];
    assert_eq!((offer.figures.context_tokens, &offer.claims[..]), (Some(8192), &[Capability::Tools][..]));
    assert_eq!(embed(&models).await.result.unwrap().iter().map(Vec::len).collect::<Vec<_>>(), [576, 576]);
}
