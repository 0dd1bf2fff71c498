//! One provider over HTTP: sends a request, and reads the answer within limits of time and size.

use std::error::Error;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, Url};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use super::draft::{Beat, Draft, items, string};
use super::fault::{Explanation, Fault};
use super::{anthropic, openai};
use crate::config::{ConfigError, Env, Service, ServiceKind};
use crate::domain::chat::{Model, ModelError, Reply, Request};
use crate::domain::failure::Diagnosis;
use crate::domain::money::Micros;

const BOM: &[u8] = "\u{feff}".as_bytes();
const MIB: u64 = 1024 * 1024;
/// A stream wraps each token in a few hundred bytes.
const BYTES_PER_TOKEN: u64 = 1024;
const QUOTED_CHARS: usize = 400;
const LONGEST_RETRY_AFTER: f64 = 3600.0;
const DIAGNOSIS_SECONDS: u64 = 15;

pub struct Client {
    name: String,
    service: Service,
    key: Option<SecretString>,
    /// Made on first use, since loading the system's certificates takes a while.
    http: OnceLock<reqwest::Result<reqwest::Client>>,
}

impl Client {
    pub fn new(name: &str, service: Service, env: Env) -> Result<Self, ConfigError> {
        let key = service.api_key(env)?;
        if let (Some(key), Some(variable)) = (&key, &service.api_key_env)
            && !key.expose_secret().bytes().all(|byte| byte.is_ascii_graphic())
        {
            let problem =
                format!("{variable} holds a space, a line break or a non-ASCII character; copy the key again");
            return Err(ConfigError::new(problem));
        }
        Ok(Self { name: name.into(), service, key, http: OnceLock::new() })
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    /// The reply, and what the provider says that it charged, which is 0 if it does not say.
    pub async fn call(&self, request: Request<'_>) -> Result<(Reply, Micros), ModelError> {
        self.exchange(request).await.map_err(|fault| {
            let Explanation { kind, may_be_billed, problem, remedy } = fault.explain(&self.service);
            let message = format!("{} {remedy}", self.describe(&problem, &fault));
            ModelError {
                kind,
                message: message.into(),
                retry_after_seconds: fault.retry_after_seconds(),
                may_be_billed,
            }
        })
    }

    async fn exchange(&self, request: Request<'_>) -> Result<(Reply, Micros), Fault> {
        let is_anthropic = self.service.kind == ServiceKind::Anthropic;
        let post = if is_anthropic {
            self.request(Method::POST, "messages")?.json(&anthropic::body(request))
        } else {
            self.request(Method::POST, "chat/completions")?.json(&openai::body(request, &self.service))
        };
        let patience = Duration::from_secs(self.service.timeout_seconds);
        let response = timeout(patience, send(post)).await.map_err(|_| Fault::Silent)??;

        let limit = MIB + request.model.max_output_tokens.saturating_mul(BYTES_PER_TOKEN);
        let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let mut draft = Draft::default();
        if content_type.is_some_and(|name| name.to_ascii_lowercase().starts_with("text/event-stream")) {
            let take = if is_anthropic { anthropic::event } else { openai::event };
            match read_events(response, limit, patience, |data| take(&mut draft, data)).await {
                // If the model had finished, only the usage is lost, and the reservation covers that.
                Err(Fault::CutOff | Fault::Silent) if draft.stop.is_some() => {}
                result => result?,
            }
        } else {
            let body = timeout(patience, read_all(response, limit)).await.map_err(|_| Fault::Silent)??;
            let json = serde_json::from_slice(&body)
                .map_err(|error| if error.is_eof() { Fault::CutOff } else { Fault::NotAReply })?;
            let take = if is_anthropic { anthropic::whole } else { openai::whole };
            take(&mut draft, &json)?;
        }
        let (reply, billed) = draft.finish().ok_or(Fault::CutOff)?;
        // Other servers may send a `cost` too, but not always in dollars.
        Ok((reply, if self.service.kind == ServiceKind::OpenRouter { billed } else { Micros(0) }))
    }

    /// Asks for something that is free but takes the key.
    pub async fn diagnose(&self, model: &Model) -> Diagnosis {
        let path = match self.service.kind {
            ServiceKind::Anthropic => "models?limit=1000",
            ServiceKind::OpenAi => "models",
            // Its list of models is public.
            ServiceKind::OpenRouter => "key",
        };
        let ask = async { read_all(send(self.request(Method::GET, path)?).await?, 16 * MIB).await };
        let answer = timeout(Duration::from_secs(DIAGNOSIS_SECONDS), ask).await;
        let subject = self.subject();
        let body =
            match answer.unwrap_or_else(|_| Err(Fault::Unreachable(format!("no answer in {DIAGNOSIS_SECONDS} s")))) {
                Ok(body) => body,
                Err(fault) if fault.is_missing_route() => {
                    return Diagnosis::Good(format!("{subject} answers. It lists no models, so no more was checked."));
                }
                Err(fault) => {
                    let Explanation { problem, remedy, .. } = fault.explain(&self.service);
                    return Diagnosis::Broken { problem: self.describe(&problem, &fault), remedy };
                }
            };
        let Ok(json) = serde_json::from_slice::<Value>(&body) else {
            let problem = format!("{subject} answers, but not with JSON.");
            return Diagnosis::Warning { problem, remedy: "Check its `base_url`, which usually ends in /v1.".into() };
        };
        // A list may give a model only with its date or its tag.
        let listed = items(&json["data"]);
        if !listed.is_empty() && !listed.iter().any(|entry| string(&entry["id"]).starts_with(&model.name)) {
            let problem = format!("{subject} does not list the model {}.", model.name);
            return Diagnosis::Warning { problem, remedy: "Check the model's name.".into() };
        }
        Diagnosis::Good(format!("{subject} answers{}.", if self.key.is_some() { " and accepts the key" } else { "" }))
    }

    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Fault> {
        let base = self.service.base_url.as_str();
        let http =
            self.http.get_or_init(|| connect(base)).as_ref().map_err(|error| Fault::Unreachable(cause(error)))?;
        let key = self.key.as_ref().map(ExposeSecret::expose_secret);
        if self.service.kind == ServiceKind::Anthropic {
            let url = format!("{}/v1/{path}", base.strip_suffix("/v1").unwrap_or(base));
            let request = http.request(method, url).header("anthropic-version", anthropic::VERSION);
            Ok(key.into_iter().fold(request, |request, key| request.header("x-api-key", key)))
        } else {
            Ok(key.into_iter().fold(http.request(method, format!("{base}/{path}")), RequestBuilder::bearer_auth))
        }
    }

    fn subject(&self) -> String {
        format!("The provider `{}` at {}", self.name, self.service.base_url)
    }

    /// One sentence, with the server's own words on one line and without the key.
    fn describe(&self, problem: &str, fault: &Fault) -> String {
        let quotation = match &self.key {
            Some(key) => fault.quotation().replace(key.expose_secret(), "[key]"),
            None => fault.quotation().to_owned(),
        };
        let quotation: String =
            quotation.trim().chars().map(|c| if c.is_control() { ' ' } else { c }).take(QUOTED_CHARS).collect();
        match quotation.as_str() {
            "" => format!("{} {problem}.", self.subject()),
            _ => format!("{} {problem}: \"{quotation}\".", self.subject()),
        }
    }
}

fn connect(base_url: &str) -> reqwest::Result<reqwest::Client> {
    // A redirect would take the key, or at least the prompt, to an address that nobody configured.
    let builder = crate::http::client().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    let is_loopback = Url::parse(base_url).is_ok_and(|url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    });
    if is_loopback { builder.no_proxy() } else { builder }.build()
}

/// Any status but success is a fault.
async fn send(request: RequestBuilder) -> Result<Response, Fault> {
    let response = request.send().await.map_err(|error| {
        if error.is_connect() || error.is_builder() { Fault::Unreachable(cause(&error)) } else { Fault::CutOff }
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
    let retry_after = retry_after.map(|seconds| seconds.ceil().min(LONGEST_RETRY_AFTER) as u64);
    Err(Fault::status(status.as_u16(), &read_all(response, MIB).await.unwrap_or_default(), retry_after))
}

/// The innermost error, which is the one that says what went wrong.
fn cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

fn chunks(response: Response, limit: u64) -> impl Stream<Item = Result<Bytes, Fault>> {
    let mut total = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|_| Fault::CutOff)?;
        let start = if total == 0 && chunk.starts_with(BOM) { BOM.len() } else { 0 };
        total += chunk.len() as u64;
        if total > limit { Err(Fault::TooLarge { limit }) } else { Ok(chunk.slice(start..)) }
    })
}

async fn read_all(response: Response, limit: u64) -> Result<Vec<u8>, Fault> {
    chunks(response, limit).map_ok(Vec::from).try_concat().await
}

/// Gives each event's data to `take`, until the stream ends or makes no progress for `patience`.
async fn read_events(
    response: Response,
    limit: u64,
    patience: Duration,
    mut take: impl FnMut(&str) -> Result<Beat, Fault>,
) -> Result<(), Fault> {
    // The parser panics if its first character is a BOM, and drops a last event that no blank line follows.
    let blank = || stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let mut events = pin!(blank().chain(chunks(response, limit)).chain(blank()).eventsource());
    let mut deadline = Instant::now() + patience;
    while let Some(event) = timeout_at(deadline, events.next()).await.map_err(|_| Fault::Silent)? {
        let event = event.map_err(|error| match error {
            EventStreamError::Transport(fault) => fault,
            EventStreamError::Utf8(_) | EventStreamError::Parser(_) => Fault::Garbled,
        })?;
        if event.data.trim().is_empty() || event.event == "ping" {
            continue;
        }
        match take(&event.data)? {
            Beat::Progress => deadline = Instant::now() + patience,
            Beat::KeepAlive => {}
            Beat::End => break,
        }
    }
    Ok(())
}
