//! Requests to Gitea's REST API: time-outs, retries, paging, and errors that name their remedy.

use std::collections::HashSet;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use reqwest::multipart::{Form, Part};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::forge::{ForgeError, Result};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The pauses before the second and the third try of a read.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];
/// The most that Gitea gives by default.
const PAGE_SIZE: &str = "50";
const MAX_QUOTED_CHARS: usize = 300;

pub const SCOPES: &str = "`write:repository`, `write:issue`, `read:user` and `read:organization`";

pub struct Api {
    /// The `NAME` of `[forges.NAME]`.
    pub name: String,
    /// With no slash at its end.
    pub url: String,
    pub token: SecretString,
    client: OnceCell<Client>,
}

impl Api {
    pub fn new(name: &str, url: &str, token: SecretString) -> Self {
        Self { name: name.into(), url: url.trim_end_matches('/').into(), token, client: OnceCell::new() }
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
        }
    }

    async fn client(&self) -> reqwest::Result<&Client> {
        // Following a redirect would turn a POST into a GET that looks like a success.
        let build = || async { crate::http::client().timeout(TIMEOUT).redirect(redirect::Policy::none()).build() };
        self.client.get_or_try_init(build).await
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

    pub async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.parse(&self.send().await?.1)
    }

    /// `None` if the answer has one of these statuses.
    pub async fn read_unless<T: DeserializeOwned>(self, expected: &'static [StatusCode]) -> Result<Option<T>> {
        let call = Self { expected, ..self };
        let (status, body) = call.send().await?;
        status.is_success().then(|| call.parse(&body)).transpose()
    }

    pub async fn bytes(self) -> Result<bytes::Bytes> {
        Ok(self.send().await?.1)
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
        for page in 1_u32.. {
            let entries: Option<Vec<T>> = self.clone().query("limit", PAGE_SIZE).query("page", page).read().await?;
            let before = all.len();
            all.extend(entries.into_iter().flatten().filter(|entry| seen.insert(entry.id())));
            if all.len() == before || enough(&all) {
                break;
            }
        }
        Ok(all)
    }

    async fn send(&self) -> Result<(StatusCode, bytes::Bytes)> {
        let pauses: &[Duration] = if self.method == Method::GET { &PAUSES } else { &[] };
        for &pause in pauses {
            match self.send_once().await {
                // A wait that the server names is left to the caller, who can do it without holding a task.
                Err(ForgeError::Unavailable { retry_after: None, .. }) => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
        }
        self.send_once().await
    }

    async fn send_once(&self) -> Result<(StatusCode, bytes::Bytes)> {
        let response = self.request().await?.send().await.map_err(|error| self.unanswered(error))?;
        let status = response.status();
        if !status.is_success() && !self.expected.contains(&status) {
            return Err(self.rejected(response).await);
        }
        Ok((status, response.bytes().await.map_err(|error| self.unanswered(error))?))
    }

    async fn request(&self) -> Result<RequestBuilder> {
        let bad_url = || ForgeError::Refused(self.message("its address is not a URL", &self.check_url()));
        let mut url = Url::parse(&self.api.url).map_err(|_| bad_url())?;
        url.path_segments_mut().map_err(|()| bad_url())?.pop_if_empty().extend(self.path.split('/'));
        let client = self.api.client().await.map_err(|error| self.unanswered(error))?;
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

    fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T> {
        serde_json::from_slice(body).map_err(|error| {
            ForgeError::Refused(self.message(&format!("the answer is not Gitea's ({error})"), &self.check_url()))
        })
    }

    fn unanswered(&self, error: reqwest::Error) -> ForgeError {
        let is_ours = error.is_builder();
        let cause = anyhow::Error::new(error).root_cause().to_string();
        if is_ours {
            let remedy = format!("Check the `url` and the token of [forges.{}].", self.api.name);
            return ForgeError::Refused(self.message(&format!("no request could be made ({cause})"), &remedy));
        }
        let remedy = format!("Check that Gitea is running. {}", self.check_url());
        ForgeError::Unavailable { message: self.message(&format!("no answer ({cause})"), &remedy), retry_after: None }
    }

    async fn rejected(&self, response: Response) -> ForgeError {
        #[derive(Deserialize)]
        struct Complaint {
            message: String,
        }

        let status = response.status();
        let header = |name| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let retry_after = header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
        let location = header(LOCATION).unwrap_or_default();
        let said = response.json::<Complaint>().await.map(|complaint| complaint.message).unwrap_or_default();
        let said: String = said.chars().take(MAX_QUOTED_CHARS).collect();
        let answer = if said.is_empty() { status.to_string() } else { format!("{status} ({said})") };
        let refused = |cause: &str, remedy: &str| ForgeError::Refused(self.message(cause, remedy));
        let unavailable =
            |cause: &str, remedy: &str| ForgeError::Unavailable { message: self.message(cause, remedy), retry_after };

        match status.as_u16() {
            300..=399 if location.starts_with('/') && location.contains("/api/v1/repos/") => {
                unavailable("the repository has just moved", "Try again.")
            }
            300..=399 => refused(&format!("{status}, to {location}"), &self.check_url()),
            // What Gitea said is left out, since it can quote the token.
            401 => refused(
                "the token is not accepted",
                &format!("Put a valid one in the variable that `token_env` of [forges.{}] names.", self.api.name),
            ),
            403 if said.contains("scope") => refused(&answer, &format!("Make a new token with the scopes {SCOPES}.")),
            403 => refused(&answer, self.if_forbidden),
            404 => ForgeError::NotFound(self.message(&answer, self.if_missing)),
            423 => refused(&answer, "Unarchive the repository."),
            408 | 429 | 500.. => unavailable(&answer, "If this goes on, look at Gitea's log."),
            _ => refused(&answer, ""),
        }
    }

    fn check_url(&self) -> String {
        format!(
            "`url` of [forges.{}] must be the address of Gitea's front page; it is {}.",
            self.api.name, self.api.url
        )
    }

    fn message(&self, cause: &str, remedy: &str) -> String {
        format!("Could not {} on Gitea `{}`: {cause}. {remedy}", self.purpose, self.api.name).trim_end().into()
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
