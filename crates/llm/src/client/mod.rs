//! One provider: its key, and a call in its dialect.

mod embedding;
mod key_command;
pub(crate) mod listing;
pub(crate) mod transport;

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;

use self::key_command::KeyCommand;
use self::transport::{IDLE_FACTOR_WHILE_THINKING, MIB, read_json, send};
use crate::dialects;
use crate::dialects::partial_reply::PartialReply;
use crate::dialects::{messages, reasoning_binding};
use crate::failure::{Explanation, ProviderFailure};
use forgecrew_config::{ConfigError, Dialect, Env, KeyHeader, Service, ServiceKind};
use forgecrew_domain::chat::{Cause, Message, Model, ModelError, Reply, Request, Stop, Usage};
use forgecrew_domain::money::Micros;
use forgecrew_plumbing::http::{client_for, root_cause};

/// A stream wraps each token in a few hundred bytes.
const BYTES_PER_TOKEN: u64 = 1024;
const QUOTED_CHARS: usize = 400;

/// A key in the database. It goes only to the address for which it was saved.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredKey {
    pub key: String,
    pub base_url: String,
}

pub(crate) struct ProviderClient {
    name: String,
    pub service: Service,
    key: Option<SecretString>,
    pub key_command: Option<KeyCommand>,
    /// The remedy that an error names if the key is refused.
    key_remedy: String,
    headers: HeaderMap,
    /// The client is made on first use, since loading the system's certificates takes a while.
    http: OnceLock<reqwest::Result<reqwest::Client>>,
}

/// How a call ended.
pub(crate) struct CallOutcome {
    pub result: Result<Reply, ModelError>,
    pub usage: Option<Usage>,
    /// What the provider says that it charged.
    pub billed: Option<Micros>,
    /// This is set where the provider has ended the call with an error. No more tokens than this had arrived.
    pub output_before_the_error: Option<u64>,
}

impl ProviderClient {
    /// A command beats a key in the environment, and that beats a stored one.
    pub(crate) fn new(
        name: &str,
        service: Service,
        env: Env,
        stored: Option<&Result<StoredKey, String>>,
    ) -> Result<Self, ConfigError> {
        let key_command = service.api_key_command.clone().map(KeyCommand::new);
        let (key, key_remedy) = if key_command.is_some() {
            (None, "Check what its `api_key_command` prints, and whether it needs an `api_key_header`.".into())
        } else {
            fixed_key(name, &service, env, stored)?
        };
        let headers = service.headers(env)?;
        Ok(Self { name: name.into(), headers, service, key, key_command, key_remedy, http: OnceLock::new() })
    }

    pub(crate) fn has_key(&self) -> bool {
        self.key.is_some() || self.key_command.is_some()
    }

    pub(crate) async fn call(&self, request: Request<'_>) -> CallOutcome {
        if !request.model.binds_reasoning {
            return self.call_as_given(request).await;
        }
        let (messages, digest) = reasoning_binding::without_unbound_reasoning(request);
        let mut outcome = self.call_as_given(Request { messages: &messages, ..request }).await;
        if let Ok(Reply { reasoning: Some(reasoning), .. }) = &mut outcome.result {
            reasoning.bound_to = Some(digest);
        }
        outcome
    }

    async fn call_as_given(&self, request: Request<'_>) -> CallOutcome {
        let mut partial = PartialReply::default();
        let exchange = timeout(Duration::from_secs(self.service.call_seconds), self.exchange(request, &mut partial));
        match exchange.await.unwrap_or(Err(ProviderFailure::TooLong)) {
            Ok(()) => self.outcome_of_a_reply(request.model, partial),
            Err(failure) => self.outcome_of_a_failure(request, &partial, &failure),
        }
    }

    fn outcome_of_a_reply(&self, model: &Model, mut partial: PartialReply) -> CallOutcome {
        // Other servers may send a `cost` too, but not always in dollars.
        let billed = if self.service.kind == ServiceKind::OpenRouter { partial.billed } else { None };
        // In the Responses dialect, llama.cpp and Ollama call a reply complete that they have cut off.
        let is_at_its_limit = partial.usage.is_some_and(|usage| usage.output >= model.max_output_tokens);
        if self.service.dialect() == Dialect::Responses && is_at_its_limit && partial.stop == Some(Stop::Complete) {
            partial.stop = Some(Stop::Length);
        }
        if partial.has_filled_the_context {
            return CallOutcome { usage: partial.usage, billed, ..self.failed(&ProviderFailure::ContextFull) };
        }
        let Some(reply) = partial.finish(model) else { return self.failed(&ProviderFailure::CutOff) };
        if reply.stop == Stop::Refused {
            return CallOutcome {
                usage: reply.usage,
                billed,
                ..self.failed(&ProviderFailure::Refused(reply.text.to_string()))
            };
        }
        CallOutcome { usage: reply.usage, result: Ok(reply), billed, output_before_the_error: None }
    }

    fn outcome_of_a_failure(&self, request: Request, partial: &PartialReply, failure: &ProviderFailure) -> CallOutcome {
        let mut outcome = self.failed(failure);
        if failure.is_reported_within_a_reply() {
            outcome.usage = partial.usage;
            outcome.output_before_the_error = Some(partial.output_bytes());
        }
        // The call would be made again without its reasoning, which cannot help if it had none.
        let has_reasoning =
            request.messages.iter().any(|it| matches!(it, Message::Assistant { reasoning: Some(_), .. }));
        if let Err(error) = &mut outcome.result
            && error.cause == Cause::StaleReasoning
            && !has_reasoning
        {
            error.kind = Cause::Other.kind();
            error.cause = Cause::Other;
            error.message = format!("{} None was sent. Choose another model.", self.explain(failure).problem).into();
        }
        outcome
    }

    fn failed(&self, failure: &ProviderFailure) -> CallOutcome {
        CallOutcome { result: Err(self.error(failure)), usage: None, billed: None, output_before_the_error: None }
    }

    async fn exchange(&self, request: Request<'_>, partial: &mut PartialReply) -> Result<(), ProviderFailure> {
        let dialect = self.service.dialect();
        // In the chat dialect a model may think in silence, with nothing to say that it does.
        let may_be_silent = dialect == Dialect::Chat && request.model.thinks();
        let idle_timeout = self.idle_timeout() * if may_be_silent { IDLE_FACTOR_WHILE_THINKING } else { 1 };
        let response = self.send_within(idle_timeout, self.call_request(request)?).await?;
        let limit = MIB + request.model.max_output_tokens.saturating_mul(BYTES_PER_TOKEN);
        dialects::read_reply(dialect, response, limit, idle_timeout, partial).await
    }

    /// Builds the whole request for a call, but for the key.
    pub(crate) fn call_request(&self, request: Request<'_>) -> Result<RequestBuilder, ProviderFailure> {
        let service = &self.service;
        let options = service.models.get(&request.model.name).map(|it| it.options.clone()).unwrap_or_default();
        let post = self.request_to(Method::POST, self.address_for_calls(request.model), service.dialect())?;
        Ok(dialects::with_body(post, request, service, options))
    }

    fn address_for_calls(&self, model: &Model) -> String {
        let base = &self.service.base_url;
        let root = self.root();
        let as_at_openai = |path: &str| match self.service.kind {
            ServiceKind::Anthropic | ServiceKind::Ollama => format!("{root}/v1/{path}"),
            ServiceKind::Vertex => format!("{base}/endpoints/openapi/{path}"),
            _ => format!("{base}/{path}"),
        };
        match self.service.dialect() {
            Dialect::Chat => as_at_openai("chat/completions"),
            Dialect::Responses => as_at_openai("responses"),
            Dialect::Messages if self.service.kind == ServiceKind::Vertex => {
                format!("{base}/publishers/anthropic/models/{}:streamRawPredict", model.name)
            }
            Dialect::Messages => format!("{root}/v1/messages"),
            Dialect::Ollama => format!("{root}/api/chat"),
        }
    }

    /// Gives the `base_url` without the ending that people may or may not write.
    fn root(&self) -> &str {
        let base = self.service.base_url.as_str();
        let is_ollama = self.service.kind == ServiceKind::Ollama || self.service.dialect() == Dialect::Ollama;
        if is_ollama && let Some(root) = base.strip_suffix("/api") {
            return root;
        }
        base.strip_suffix("/v1").unwrap_or(base)
    }

    pub(crate) fn idle_timeout(&self) -> Duration {
        Duration::from_secs(self.service.timeout_seconds)
    }

    pub(crate) async fn send(&self, request: RequestBuilder) -> Result<Response, ProviderFailure> {
        self.send_within(self.idle_timeout(), request).await
    }

    /// A command's key may have expired early, so one that is refused is renewed once. A refusal costs nothing.
    async fn send_within(&self, idle_timeout: Duration, request: RequestBuilder) -> Result<Response, ProviderFailure> {
        let attempt = async |request: RequestBuilder| {
            let key = match &self.key_command {
                Some(command) => Some(command.key().await?),
                None => self.key.clone(),
            };
            let request = match (key.as_ref().map(ExposeSecret::expose_secret), self.service.key_header()) {
                (None, _) => request,
                (Some(key), KeyHeader::Named(header)) => request.header(header, key),
                (Some(key), KeyHeader::Bearer) => request.bearer_auth(key),
            };
            timeout(idle_timeout, send(request.headers(self.headers.clone())))
                .await
                .map_err(|_| ProviderFailure::Silent)?
        };
        let again = self.key_command.as_ref().and_then(|command| Some((command, request.try_clone()?)));
        match (attempt(request).await, again) {
            (Err(failure), Some((command, request))) if failure.is_about_the_key() => {
                command.forget();
                attempt(request).await
            }
            (outcome, _) => outcome,
        }
    }

    /// Sends a GET, or with a body a POST, and reads the answer as JSON.
    pub(crate) async fn request_json(&self, path: &str, body: Option<Value>) -> Result<Value, ProviderFailure> {
        let request = match body {
            Some(body) => self.request(Method::POST, path)?.json(&body),
            None => self.request(Method::GET, path)?,
        };
        let answer = read_json(self.send(request).await?, 64 * MIB, self.idle_timeout()).await?;
        if answer["error"].is_null() { Ok(answer) } else { Err(ProviderFailure::within_reply(&answer)) }
    }

    /// Builds a request that is no call. Lists and embeddings go by the kind of provider, whatever its dialect.
    pub(crate) fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, ProviderFailure> {
        let (address, dialect) = match self.service.kind {
            ServiceKind::Anthropic => (format!("{}/v1/{path}", self.root()), Dialect::Messages),
            ServiceKind::Ollama => (format!("{}/api/{path}", self.root()), Dialect::Ollama),
            _ => (format!("{}/{path}", self.service.base_url), Dialect::Chat),
        };
        self.request_to(method, address, dialect)
    }

    fn request_to(&self, method: Method, address: String, dialect: Dialect) -> Result<RequestBuilder, ProviderFailure> {
        let client = self.http.get_or_init(|| client_for(&self.service.base_url)).as_ref();
        let request = client.map_err(|error| ProviderFailure::Unreachable(root_cause(error)))?.request(method, address);
        if dialect == Dialect::Messages {
            return Ok(request.header("anthropic-version", messages::VERSION));
        }
        Ok(request)
    }

    pub(crate) fn subject(&self) -> String {
        format!("The provider `{}` at {}", self.name, self.service.base_url)
    }

    pub(crate) fn error(&self, failure: &ProviderFailure) -> ModelError {
        let Explanation { cause, may_be_billed, problem, remedy } = self.explain(failure);
        let message = format!("{problem} {remedy}").into();
        let retry_after_seconds = failure.retry_after_seconds();
        ModelError { kind: cause.kind(), cause, message, retry_after_seconds, may_be_billed }
    }

    /// The explanation's problem is one sentence, with the server's own words on one line and without the key.
    pub(crate) fn explain(&self, failure: &ProviderFailure) -> Explanation {
        let explanation = failure.explain(&self.service, self.has_key(), &self.key_remedy);
        let quotation = match (&self.key, &self.key_command) {
            (Some(key), _) => failure.quotation().replace(key.expose_secret(), "[key]"),
            (None, Some(command)) => command.scrubber.known(failure.quotation()).into_owned(),
            (None, None) => failure.quotation().to_owned(),
        };
        let quotation: String =
            quotation.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(QUOTED_CHARS).collect();
        let problem = if quotation.is_empty() {
            format!("{} {}.", self.subject(), explanation.problem)
        } else {
            format!("{} {}: \"{quotation}\".", self.subject(), explanation.problem)
        };
        Explanation { problem, ..explanation }
    }
}

/// Gives the key from the environment or else the stored one, and the remedy to name if it is refused.
fn fixed_key(
    name: &str,
    service: &Service,
    env: Env,
    stored: Option<&Result<StoredKey, String>>,
) -> Result<(Option<SecretString>, String), ConfigError> {
    let variable = service.api_key_env.as_deref().unwrap_or_default();
    let from_the_environment = service.api_key(env);
    if let Ok(Some(key)) = from_the_environment {
        if !key.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) {
            let problem =
                format!("{variable} holds a space, a line break or a non-ASCII character; copy the key again");
            return Err(ConfigError::new(problem));
        }
        return Ok((Some(key), format!("Check the key in {variable}.")));
    }

    let save = format!("`forgecrew credentials set {name}`");
    let Some(stored) = stored else {
        let remedy = format!("Set its `api_key_env` to the name of a variable that holds the key, or use {save}.");
        return Ok((from_the_environment?, remedy));
    };
    let stored = stored.as_ref().map_err(ConfigError::new)?;
    if stored.base_url != service.base_url {
        let problem = format!("the stored key of `{name}` is for another `base_url`; save it again with {save}");
        return Err(ConfigError::new(problem));
    }
    Ok((Some(stored.key.as_str().into()), format!("Save the right key with {save}.")))
}
