//! One provider: its key, and a call in its dialect.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::timeout;

use super::draft::Draft;
use super::fault::{Explanation, Fault};
use super::key_command::KeyCommand;
use super::transport::{MIB, PATIENCE_WITH_THINKING, read_events, read_json, read_lines, send};
use super::{binding, chat, messages, ollama, responses};
use forgecrew_config::{ConfigError, Dialect, Env, KeyHeader, Service, ServiceKind};
use forgecrew_domain::chat::{Cause, Message, Model, ModelError, Reply, Request, Stop, Usage};
use forgecrew_domain::money::Micros;

/// A stream wraps each token in a few hundred bytes.
const BYTES_PER_TOKEN: u64 = 1024;
const QUOTED_CHARS: usize = 400;

/// A key in the database. It goes only to the address for which it was saved.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredKey {
    pub key: String,
    pub base_url: String,
}

pub struct Client {
    name: String,
    pub service: Service,
    key: Option<SecretString>,
    pub key_command: Option<KeyCommand>,
    /// What to do if the key is refused.
    key_remedy: String,
    headers: HeaderMap,
    /// Made on first use, since loading the system's certificates takes a while.
    http: OnceLock<reqwest::Result<reqwest::Client>>,
}

/// How a call ended.
pub struct Exchange {
    pub result: Result<Reply, ModelError>,
    pub usage: Option<Usage>,
    /// What the provider says that it charged.
    pub billed: Option<Micros>,
    /// Set where the provider has ended the call with an error: no more tokens than this had arrived.
    pub output_before_the_error: Option<u64>,
}

impl Client {
    /// A key in the environment beats a stored one.
    pub fn new(
        name: &str,
        service: Service,
        env: Env,
        stored: Option<&Result<StoredKey, String>>,
    ) -> Result<Self, ConfigError> {
        let save = format!("`forgecrew credentials set {name}`");
        let variable = service.api_key_env.as_deref().unwrap_or_default();
        let key_command = service.api_key_command.clone().map(KeyCommand::new);
        let (key, key_remedy) = match (service.api_key(env), stored) {
            _ if key_command.is_some() => {
                (None, "Check what its `api_key_command` prints, and whether it needs an `api_key_header`.".into())
            }
            (Ok(Some(key)), _) if !key.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) => {
                let problem =
                    format!("{variable} holds a space, a line break or a non-ASCII character; copy the key again");
                return Err(ConfigError::new(problem));
            }
            (Ok(Some(key)), _) => (Some(key), format!("Check the key in {variable}.")),
            (_, Some(Err(locked))) => return Err(ConfigError::new(locked)),
            (_, Some(Ok(stored))) if stored.base_url != service.base_url => {
                return Err(ConfigError::new(format!(
                    "the stored key of `{name}` is for another `base_url`; save it again with {save}"
                )));
            }
            (_, Some(Ok(stored))) => (Some(stored.key.as_str().into()), format!("Save the right key with {save}.")),
            (none, None) => {
                (none?, format!("Set its `api_key_env` to the name of a variable that holds the key, or use {save}."))
            }
        };
        let (name, headers) = (name.into(), service.headers(env)?);
        Ok(Self { name, headers, service, key, key_command, key_remedy, http: OnceLock::new() })
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some() || self.key_command.is_some()
    }

    pub async fn call(&self, request: Request<'_>) -> Exchange {
        let bound = request.model.binds_reasoning.then(|| binding::without_unbound_reasoning(request));
        let request =
            Request { messages: bound.as_ref().map_or(request.messages, |(messages, _)| messages), ..request };
        let mut draft = Draft::default();
        let exchange = timeout(Duration::from_secs(self.service.call_seconds), self.exchange(request, &mut draft));
        let ended = exchange.await.unwrap_or(Err(Fault::TooLong));

        // Other servers may send a `cost` too, but not always in dollars.
        let billed = draft.billed.filter(|_| self.service.kind == ServiceKind::OpenRouter);
        let failed = |fault: &Fault| Exchange {
            result: Err(self.error(fault)),
            usage: None,
            billed: None,
            output_before_the_error: None,
        };
        if let Err(fault) = ended {
            let mut exchange = failed(&fault);
            if fault.is_reported_within_a_reply() {
                (exchange.usage, exchange.output_before_the_error) = (draft.usage, Some(draft.output_bytes()));
            }
            let has_reasoning =
                request.messages.iter().any(|it| matches!(it, Message::Assistant { reasoning: Some(_), .. }));
            if let Err(error) = &mut exchange.result
                && error.cause == Cause::StaleReasoning
                && !has_reasoning
            {
                let message = format!("{} None was sent. Choose another model.", self.explain(&fault).problem).into();
                *error = ModelError { kind: Cause::Other.kind(), cause: Cause::Other, message, ..error.clone() };
            }
            return exchange;
        }
        // In this dialect, llama.cpp and Ollama call a reply complete that they have cut off.
        let is_at_its_limit = draft.usage.is_some_and(|usage| usage.output >= request.model.max_output_tokens);
        if self.service.dialect() == Dialect::Responses && is_at_its_limit && draft.stop == Some(Stop::Complete) {
            draft.stop = Some(Stop::Length);
        }
        if draft.has_filled_the_context {
            return Exchange { usage: draft.usage, billed, ..failed(&Fault::ContextFull) };
        }
        let Some(mut reply) = draft.finish(request.model) else { return failed(&Fault::CutOff) };
        if reply.stop == Stop::Refused {
            return Exchange { usage: reply.usage, billed, ..failed(&Fault::Refused(reply.text.to_string())) };
        }
        if let Some(reasoning) = &mut reply.reasoning {
            reasoning.bound_to = bound.map(|(_, digest)| digest);
        }
        Exchange { usage: reply.usage, result: Ok(reply), billed, output_before_the_error: None }
    }

    async fn exchange(&self, request: Request<'_>, draft: &mut Draft) -> Result<(), Fault> {
        let dialect = self.service.dialect();
        // In this dialect a model may think in silence, with nothing to say that it does.
        let may_be_silent = dialect == Dialect::Chat && request.model.thinks();
        let patience = self.patience() * if may_be_silent { PATIENCE_WITH_THINKING } else { 1 };
        let response = self.send_within(patience, self.call_request(request)?).await?;
        let limit = MIB + request.model.max_output_tokens.saturating_mul(BYTES_PER_TOKEN);
        read(dialect, response, limit, patience, draft).await
    }

    /// All but the key.
    pub(crate) fn call_request(&self, request: Request<'_>) -> Result<RequestBuilder, Fault> {
        let service = &self.service;
        let options = service.models.get(&request.model.name).map(|it| it.options.clone()).unwrap_or_default();
        let post = self.request_to(Method::POST, self.address_for_calls(request.model), service.dialect())?;
        Ok(match service.dialect() {
            Dialect::Chat => post.json(&chat::body(request, service, options)),
            Dialect::Responses => post.json(&responses::body(request, service, options)),
            Dialect::Messages => post.json(&messages::body(request, service, options)),
            Dialect::Ollama => post.json(&ollama::body(request, options)),
        })
    }

    fn address_for_calls(&self, model: &Model) -> String {
        let (base, root) = (&self.service.base_url, self.root());
        let openais = |path: &str| match self.service.kind {
            ServiceKind::Anthropic | ServiceKind::Ollama => format!("{root}/v1/{path}"),
            ServiceKind::Vertex => format!("{base}/endpoints/openapi/{path}"),
            _ => format!("{base}/{path}"),
        };
        match self.service.dialect() {
            Dialect::Chat => openais("chat/completions"),
            Dialect::Responses => openais("responses"),
            Dialect::Messages if self.service.kind == ServiceKind::Vertex => {
                format!("{base}/publishers/anthropic/models/{}:streamRawPredict", model.name)
            }
            Dialect::Messages => format!("{root}/v1/messages"),
            Dialect::Ollama => format!("{root}/api/chat"),
        }
    }

    /// The `base_url` without the part that people may or may not write.
    fn root(&self) -> &str {
        let base = self.service.base_url.as_str();
        let is_ollama = self.service.kind == ServiceKind::Ollama || self.service.dialect() == Dialect::Ollama;
        base.strip_suffix("/v1").or(base.strip_suffix("/api").filter(|_| is_ollama)).unwrap_or(base)
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.service.timeout_seconds)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        self.send_within(self.patience(), request).await
    }

    /// A command's key may have expired early, so one that is refused is renewed once. A refusal costs nothing.
    async fn send_within(&self, patience: Duration, request: RequestBuilder) -> Result<Response, Fault> {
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
            timeout(patience, send(request.headers(self.headers.clone()))).await.map_err(|_| Fault::Silent)?
        };
        let again = self.key_command.as_ref().and_then(|command| Some((command, request.try_clone()?)));
        match (attempt(request).await, again) {
            (Err(fault), Some((command, request))) if fault.is_about_the_key() => {
                command.forget();
                attempt(request).await
            }
            (outcome, _) => outcome,
        }
    }

    /// A GET, or with a body a POST, that is answered with JSON.
    pub async fn ask(&self, path: &str, body: Option<Value>) -> Result<Value, Fault> {
        let request = match body {
            Some(body) => self.request(Method::POST, path)?.json(&body),
            None => self.request(Method::GET, path)?,
        };
        let answer = read_json(self.send(request).await?, 64 * MIB, self.patience()).await?;
        if answer["error"].is_null() { Ok(answer) } else { Err(Fault::within_reply(&answer)) }
    }

    /// For all but calls: lists and embeddings go by the kind of provider, whatever its dialect.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Fault> {
        let (address, dialect) = match self.service.kind {
            ServiceKind::Anthropic => (format!("{}/v1/{path}", self.root()), Dialect::Messages),
            ServiceKind::Ollama => (format!("{}/api/{path}", self.root()), Dialect::Ollama),
            _ => (format!("{}/{path}", self.service.base_url), Dialect::Chat),
        };
        self.request_to(method, address, dialect)
    }

    fn request_to(&self, method: Method, address: String, dialect: Dialect) -> Result<RequestBuilder, Fault> {
        let http = self.http.get_or_init(|| forgecrew_plumbing::http::client_for(&self.service.base_url)).as_ref();
        let request = http
            .map_err(|error| Fault::Unreachable(forgecrew_plumbing::http::root_cause(error)))?
            .request(method, address);
        Ok(if dialect == Dialect::Messages { request.header("anthropic-version", messages::VERSION) } else { request })
    }

    pub fn subject(&self) -> String {
        format!("The provider `{}` at {}", self.name, self.service.base_url)
    }

    pub fn error(&self, fault: &Fault) -> ModelError {
        let Explanation { cause, may_be_billed, problem, remedy } = self.explain(fault);
        let (message, retry_after_seconds) = (format!("{problem} {remedy}").into(), fault.retry_after_seconds());
        ModelError { kind: cause.kind(), cause, message, retry_after_seconds, may_be_billed }
    }

    /// Its problem is one sentence, with the server's own words on one line and without the key.
    pub fn explain(&self, fault: &Fault) -> Explanation {
        let explanation = fault.explain(&self.service, self.has_key(), &self.key_remedy);
        let quotation = match (&self.key, &self.key_command) {
            (Some(key), _) => fault.quotation().replace(key.expose_secret(), "[key]"),
            (None, Some(command)) => command.scrubber.known(fault.quotation()).into_owned(),
            (None, None) => fault.quotation().to_owned(),
        };
        let quotation: String =
            quotation.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(QUOTED_CHARS).collect();
        let problem = match quotation.as_str() {
            "" => format!("{} {}.", self.subject(), explanation.problem),
            _ => format!("{} {}: \"{quotation}\".", self.subject(), explanation.problem),
        };
        Explanation { problem, ..explanation }
    }
}

/// Takes a reply in any of the forms that this dialect has.
pub(crate) async fn read(
    dialect: Dialect,
    response: Response,
    limit: u64,
    patience: Duration,
    draft: &mut Draft,
) -> Result<(), Fault> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let is = |name| content_type.is_some_and(|it| it.to_ascii_lowercase().starts_with(name));
    if is("text/html") {
        Err(Fault::WebPage)
    } else if is("text/event-stream") {
        let take = match dialect {
            Dialect::Messages => messages::event,
            Dialect::Responses => responses::event,
            Dialect::Chat | Dialect::Ollama => chat::event,
        };
        let mut is_empty = true;
        let take_and_note = |data: &str| {
            is_empty = false;
            take(draft, data)
        };
        match read_events(response, limit, patience, take_and_note).await {
            Ok(()) if is_empty => Err(Fault::Empty),
            // If the model had finished, only the usage is lost, and the reservation covers that.
            Err(Fault::CutOff | Fault::Silent) if draft.stop.is_some() => Ok(()),
            result => result,
        }
    } else if dialect == Dialect::Ollama {
        read_lines(response, limit, patience, |line| ollama::line(draft, line)).await
    } else {
        let take = match dialect {
            Dialect::Messages => messages::whole,
            Dialect::Responses => responses::whole,
            Dialect::Chat | Dialect::Ollama => chat::whole,
        };
        take(draft, &read_json(response, limit, patience).await?)
    }
}
