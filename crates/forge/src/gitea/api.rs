//! Requests to Gitea's REST API: its paging, and what its errors mean.

use std::collections::HashSet;

use reqwest::header::CONTENT_TYPE;
use reqwest::multipart::{Form, Part};
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::pace::Pace;
use crate::rest::{self, Answer, Attempt};
use crate::{ForgeError, Result};
use forgecrew_domain::ci_log::Excerpt;

/// The most that Gitea gives by default.
const PAGE_SIZE: &str = "50";

pub const SCOPES: &str = "`write:repository`, `write:issue`, `read:user` and `read:organization`";

pub struct Api {
    /// The `NAME` of `[forges.NAME]`.
    pub name: String,
    /// With no slash at its end.
    pub url: String,
    pub token: SecretString,
    client: OnceCell<Client>,
    /// Gitea has no rate limit, but a proxy before it may.
    pace: Pace,
}

impl Api {
    pub fn new(name: &str, url: &str, token: SecretString) -> Self {
        Self {
            name: name.into(),
            url: url.trim_end_matches('/').into(),
            token,
            client: OnceCell::new(),
            pace: Pace::new(&[]),
        }
    }

    /// `purpose` completes "could not ...", and `path` is what follows `/api/v1/`.
    pub fn call<'a>(&'a self, purpose: &'a str, method: Method, path: &str) -> Call<'a> {
        self.call_site(purpose, method, &format!("api/v1/{path}"))
    }

    pub fn get<'a>(&'a self, purpose: &'a str, path: &str) -> Call<'a> {
        self.call(purpose, Method::GET, path)
    }

    pub fn post<'a>(&'a self, purpose: &'a str, path: &str, body: Value) -> Call<'a> {
        self.call(purpose, Method::POST, path).json(body)
    }

    /// For a path outside the API.
    pub fn call_site<'a>(&'a self, purpose: &'a str, method: Method, path: &str) -> Call<'a> {
        Call {
            api: self,
            purpose,
            method,
            path: path.into(),
            query: Vec::new(),
            body: Body::None,
            expected: &[],
            if_forbidden: "Give the bot's account admin rights on the repository.",
            if_missing: "It is gone, or the bot's account may not see it.",
            if_unscoped: None,
        }
    }

    pub fn attempt<'a>(&'a self, purpose: &'a str) -> Attempt<'a> {
        Attempt { kind: "Gitea", name: &self.name, url: &self.url, purpose }
    }
}

/// An entry of a list.
pub trait Listed: DeserializeOwned {
    fn id(&self) -> i128;
}

#[derive(Clone)]
pub struct Call<'a> {
    api: &'a Api,
    purpose: &'a str,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Body<'a>,
    expected: &'static [StatusCode],
    if_forbidden: &'static str,
    if_missing: &'static str,
    if_unscoped: Option<&'static str>,
}

#[derive(Clone)]
enum Body<'a> {
    None,
    Json(Value),
    Attachment { name: &'a str, text: &'a str },
}

impl<'a> Call<'a> {
    pub fn query(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    pub fn json(self, body: Value) -> Self {
        Self { body: Body::Json(body), ..self }
    }

    pub fn attachment(self, name: &'a str, text: &'a str) -> Self {
        Self { body: Body::Attachment { name, text }, ..self }
    }

    /// The remedy to name on a 403.
    pub fn if_forbidden(self, remedy: &'static str) -> Self {
        Self { if_forbidden: remedy, ..self }
    }

    /// The remedy to name on a 404.
    pub fn if_missing(self, remedy: &'static str) -> Self {
        Self { if_missing: remedy, ..self }
    }

    /// The remedy to name where the usual scopes are not enough.
    pub fn if_unscoped(self, remedy: &'static str) -> Self {
        Self { if_unscoped: Some(remedy), ..self }
    }

    /// These statuses are no failure.
    pub async fn answer(self, expected: &'static [StatusCode]) -> Result<Answer> {
        Self { expected, ..self }.send().await
    }

    pub async fn log(self, into: &mut Excerpt) -> Result<()> {
        let answer = rest::read_log(self.request().await?, &self.attempt(), into).await?;
        answer.status.is_success().then_some(()).ok_or_else(|| self.rejected(&answer))
    }

    pub async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.attempt().parse(&self.send().await?)
    }

    /// `None` if the answer has one of these statuses.
    pub async fn read_unless<T: DeserializeOwned>(self, expected: &'static [StatusCode]) -> Result<Option<T>> {
        let call = Self { expected, ..self };
        let answer = call.send().await?;
        answer.status.is_success().then(|| call.attempt().parse(&answer)).transpose()
    }

    pub async fn bytes(self) -> Result<bytes::Bytes> {
        Ok(self.send().await?.body)
    }

    pub async fn done(self) -> Result<()> {
        self.send().await.map(drop)
    }

    pub async fn list<T: Listed>(self) -> Result<Vec<T>> {
        self.list_until(|_| false).await
    }

    /// Reads pages until there are `enough` entries or a page brings nothing new. No other sign of
    /// the end holds everywhere: the comments ignore `page`, the timeline's `X-Total-Count` counts
    /// one page, and a server may be set to give short pages.
    pub async fn list_until<T: Listed>(self, enough: impl Fn(&[T]) -> bool) -> Result<Vec<T>> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        for page in 1..=rest::MOST_PAGES {
            let entries: Option<Vec<T>> = self.clone().query("limit", PAGE_SIZE).query("page", page).read().await?;
            let before = all.len();
            all.extend(entries.into_iter().flatten().filter(|entry| seen.insert(entry.id())));
            if all.len() == before || enough(&all) {
                return Ok(all);
            }
        }
        Err(self.attempt().endless())
    }

    async fn send(&self) -> Result<Answer> {
        rest::retrying(&self.method, || self.send_once()).await
    }

    async fn send_once(&self) -> Result<Answer> {
        self.attempt().admit(&self.api.pace, false)?;
        let answer = Answer::to(self.request().await?, &self.attempt()).await?;
        if answer.status.is_success() || self.expected.contains(&answer.status) {
            Ok(answer)
        } else {
            Err(self.rejected(&answer))
        }
    }

    pub async fn request(&self) -> Result<RequestBuilder> {
        let bad_url = || self.attempt().refused("its address is not a URL", &self.attempt().check_url());
        let mut url = Url::parse(&self.api.url).map_err(|_| bad_url())?;
        url.path_segments_mut().map_err(|()| bad_url())?.pop_if_empty().extend(self.path.split('/'));
        let client = self.api.client.get_or_try_init(|| async { rest::client() }).await;
        let client = client.map_err(|error| self.attempt().unanswered(error))?;
        let request =
            client.request(self.method.clone(), url).query(&self.query).bearer_auth(self.api.token.expose_secret());
        Ok(match self.body {
            Body::None => request,
            Body::Json(ref body) => request.header(CONTENT_TYPE, "application/json").body(ascii_json(body)),
            Body::Attachment { name, text } => request
                .query(&[("name", name)])
                .multipart(Form::new().part("attachment", Part::text(text.to_owned()).file_name(name.to_owned()))),
        })
    }

    fn rejected(&self, answer: &Answer) -> ForgeError {
        let (attempt, location) = (self.attempt(), answer.header("location").unwrap_or_default());
        match answer.status.as_u16() {
            300..=399 if location.starts_with('/') && location.contains("/api/v1/repos/") => {
                attempt.unavailable("the repository has just moved", "Try again.")
            }
            403 if answer.complaint().contains("scope") => attempt.refused(
                &answer.verdict(),
                self.if_unscoped.unwrap_or(&format!("Make a new token with the scopes {SCOPES}.")),
            ),
            403 => attempt.refused(&answer.verdict(), self.if_forbidden),
            404 => attempt.missing(&answer.verdict(), self.if_missing),
            423 => attempt.refused(&answer.verdict(), "Unarchive the repository."),
            _ => attempt.rejected(answer, &self.api.pace),
        }
    }

    fn attempt(&self) -> Attempt<'_> {
        self.api.attempt(self.purpose)
    }
}

/// Gitea's JSON reader garbles a multi-byte character that straddles the end of its buffer, a few
/// thousand bytes into a body. It reads escapes correctly.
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
