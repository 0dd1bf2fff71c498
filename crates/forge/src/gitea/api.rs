//! Requests to Gitea's REST API: its paging, and what its errors mean.

use std::collections::HashSet;

use axum::http::Method;
use reqwest::header::CONTENT_TYPE;
use reqwest::multipart::{Form, Part};
use reqwest::{Client, RequestBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use tracing::Instrument;

use crate::rest::rate_limiter::RateLimiter;
use crate::rest::{Answer, Attempt};
use crate::{ForgeError, Result, rest};
use forgecrew_domain::ci_log::Excerpt;

/// By default, Gitea gives no more entries than this on a page.
const PAGE_SIZE: &str = "50";

pub(super) const SCOPES: &str = "`write:repository`, `write:issue`, `read:user` and `read:organization`";

pub(super) struct GiteaApi {
    /// The `NAME` of `[forges.NAME]`.
    pub name: String,
    /// The address of the front page, with no slash at its end.
    pub url: String,
    pub token: SecretString,
    client: OnceCell<Client>,
    /// Gitea has no rate limit, but a proxy before it may.
    rate_limiter: RateLimiter,
}

impl GiteaApi {
    pub(super) fn new(name: &str, url: &str, token: SecretString) -> Self {
        Self {
            name: name.into(),
            url: url.trim_end_matches('/').into(),
            token,
            client: OnceCell::new(),
            rate_limiter: RateLimiter::new(&[]),
        }
    }

    /// `path` is what follows `/api/v1/`.
    pub(super) fn call(&self, purpose: impl Into<String>, method: Method, path: &str) -> GiteaCall<'_> {
        self.call_outside_the_api(purpose, method, &format!("api/v1/{path}"))
    }

    pub(super) fn get(&self, purpose: impl Into<String>, path: &str) -> GiteaCall<'_> {
        self.call(purpose, Method::GET, path)
    }

    /// Starts a request for a path outside the API.
    pub(super) fn call_outside_the_api(&self, purpose: impl Into<String>, method: Method, path: &str) -> GiteaCall<'_> {
        GiteaCall {
            api: self,
            purpose: purpose.into(),
            method,
            path: path.into(),
            query: Vec::new(),
            body: RequestBody::None,
            tolerated: &[],
            if_forbidden: "Give the bot's account admin rights on the repository.",
            if_missing: "It is gone, or the bot's account may not see it.",
            if_unscoped: None,
        }
    }

    pub(super) fn attempt<'a>(&'a self, purpose: &'a str) -> Attempt<'a> {
        Attempt { kind: "Gitea", name: &self.name, url: &self.url, purpose }
    }
}

/// An entry of a list has an id, by which paging notices that a page brings nothing new.
pub(super) trait Listed: DeserializeOwned {
    fn id(&self) -> i128;
}

#[derive(Clone)]
pub(super) struct GiteaCall<'a> {
    api: &'a GiteaApi,
    purpose: String,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: RequestBody<'a>,
    tolerated: &'static [u16],
    if_forbidden: &'static str,
    if_missing: &'static str,
    if_unscoped: Option<&'static str>,
}

#[derive(Clone)]
enum RequestBody<'a> {
    None,
    Json(Value),
    Attachment { name: &'a str, text: &'a str },
}

impl<'a> GiteaCall<'a> {
    pub(super) fn query(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    pub(super) fn json(self, body: Value) -> Self {
        Self { body: RequestBody::Json(body), ..self }
    }

    pub(super) fn attachment(self, name: &'a str, text: &'a str) -> Self {
        Self { body: RequestBody::Attachment { name, text }, ..self }
    }

    /// Sets the remedy that the error for a 403 names.
    pub(super) fn if_forbidden(self, remedy: &'static str) -> Self {
        Self { if_forbidden: remedy, ..self }
    }

    /// Sets the remedy that the error for a 404 names.
    pub(super) fn if_missing(self, remedy: &'static str) -> Self {
        Self { if_missing: remedy, ..self }
    }

    /// Sets the remedy that the error names where the usual scopes are not enough.
    pub(super) fn if_unscoped(self, remedy: &'static str) -> Self {
        Self { if_unscoped: Some(remedy), ..self }
    }

    /// An answer with one of these statuses is given to the caller, and is no error.
    pub(super) fn tolerate(self, tolerated: &'static [u16]) -> Self {
        Self { tolerated, ..self }
    }

    pub(super) async fn read_log(self, into: &mut Excerpt) -> Result<()> {
        let answer = rest::read_log(self.request().await?, &self.attempt(), into).instrument(self.span()).await?;
        if answer.status.is_success() { Ok(()) } else { Err(self.rejected(&answer)) }
    }

    pub(super) async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.attempt().parse(&self.send().await?)
    }

    /// Gives `None` for a tolerated failure.
    pub(super) async fn read_if_there<T: DeserializeOwned>(self) -> Result<Option<T>> {
        self.attempt().parse_if_there(&self.send().await?)
    }

    pub(super) async fn bytes(self) -> Result<bytes::Bytes> {
        Ok(self.send().await?.body)
    }

    pub(super) async fn done(self) -> Result<()> {
        self.send().await.map(drop)
    }

    pub(super) async fn list<T: Listed>(self) -> Result<Vec<T>> {
        self.list_until(|_| false).await
    }

    /// Reads pages until there are `enough` entries or a page brings nothing new. No other sign of
    /// the end holds everywhere: the comments ignore `page`, the timeline's `X-Total-Count` counts
    /// one page, and a server may be set to give short pages.
    pub(super) async fn list_until<T: Listed>(self, enough: impl Fn(&[T]) -> bool) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut seen = HashSet::new();
        for page in 1..=rest::MOST_PAGES {
            let entries: Option<Vec<T>> = self.clone().query("limit", PAGE_SIZE).query("page", page).read().await?;
            let before = all.len();
            all.extend(entries.into_iter().flatten().filter(|entry| seen.insert(entry.id())));
            if all.len() == before || enough(&all) {
                return Ok(all);
            }
        }
        Err(self.attempt().too_many_pages())
    }

    pub(super) async fn send(&self) -> Result<Answer> {
        rest::retrying(&self.method, || self.send_once()).await
    }

    async fn send_once(&self) -> Result<Answer> {
        self.attempt().admit(&self.api.rate_limiter, false)?;
        let answer = Answer::receive(self.request().await?, &self.attempt()).instrument(self.span()).await?;
        if answer.status.is_success() || self.tolerated.contains(&answer.status.as_u16()) {
            Ok(answer)
        } else {
            Err(self.rejected(&answer))
        }
    }

    pub(super) async fn request(&self) -> Result<RequestBuilder> {
        let bad_url = || self.attempt().refused("its address is not a URL", &self.attempt().url_remedy());
        let mut url = Url::parse(&self.api.url).map_err(|_| bad_url())?;
        url.path_segments_mut().map_err(|()| bad_url())?.pop_if_empty().extend(self.path.split('/'));
        let client = self.api.client.get_or_try_init(|| async { rest::client() }).await;
        let client = client.map_err(|error| self.attempt().unanswered(error))?;
        let request =
            client.request(self.method.clone(), url).query(&self.query).bearer_auth(self.api.token.expose_secret());
        Ok(match self.body {
            RequestBody::None => request,
            RequestBody::Json(ref body) => request.header(CONTENT_TYPE, "application/json").body(ascii_json(body)),
            RequestBody::Attachment { name, text } => request
                .query(&[("name", name)])
                .multipart(Form::new().part("attachment", Part::text(text.to_owned()).file_name(name.to_owned()))),
        })
    }

    fn rejected(&self, answer: &Answer) -> ForgeError {
        let attempt = self.attempt();
        let location = answer.header("location").unwrap_or_default();
        match answer.status.as_u16() {
            300..=399 if location.starts_with('/') && location.contains("/api/v1/repos/") => {
                attempt.unavailable("the repository has just moved", "Try again.")
            }
            403 if answer.error_message().contains("scope") => attempt.refused(
                &answer.status_and_message(),
                self.if_unscoped.unwrap_or(&format!("Make a new token with the scopes {SCOPES}.")),
            ),
            403 => attempt.refused(&answer.status_and_message(), self.if_forbidden),
            404 => attempt.missing(&answer.status_and_message(), self.if_missing),
            423 => attempt.refused(&answer.status_and_message(), "Unarchive the repository."),
            _ => attempt.rejected(answer, &self.api.rate_limiter),
        }
    }

    fn span(&self) -> tracing::Span {
        // Knowing an attachment's path can be enough to download it.
        let path = if self.path.starts_with("attachments/") { "(an attachment)" } else { &self.path };
        rest::request_span(&self.api.name, &self.method, path)
    }

    fn attempt(&self) -> Attempt<'_> {
        self.api.attempt(&self.purpose)
    }
}

/// Writes JSON with nothing but ASCII. Gitea's JSON reader garbles a multi-byte character that straddles the end of its
/// buffer, a few thousand bytes into a body. It reads escapes correctly.
fn ascii_json(value: &Value) -> String {
    let mut json = String::new();
    for unit in value.to_string().encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => json.push(byte.into()),
            _ => json.push_str(&format!("\\u{unit:04x}")),
        }
    }
    json
}
