//! Requests to GitLab's REST API. The `gitlab` crate describes the endpoints, and our own client sends
//! them: the crate's has no time-out, and makes a request when it is built.

use std::borrow::Cow;

use axum::http::Method;
use gitlab::api::endpoint_prelude::Endpoint;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Client, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::wire::GitlabBranch;
use crate::rest::rate_limiter::RateLimiter;
use crate::rest::{Answer, Attempt};
use crate::{ForgeError, Result, rest};
use forgecrew_config::ConfigError;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::ids::RepoId;

/// GitLab.com allows this many new notes.
const NOTES_A_MINUTE: usize = 60;

pub(super) struct GitlabApi {
    pub name: String,
    pub url: String,
    pub token: SecretString,
    client: Client,
    rate_limiter: RateLimiter,
}

/// An endpoint for which the `gitlab` crate has no builder.
struct PlainGet(String);

impl Endpoint for PlainGet {
    fn method(&self) -> Method {
        Method::GET
    }

    fn endpoint(&self) -> Cow<'static, str> {
        self.0.clone().into()
    }
}

impl GitlabApi {
    pub(super) fn new(name: &str, url: &str, token: SecretString) -> std::result::Result<Self, ConfigError> {
        let client =
            rest::client().map_err(|error| ConfigError::new(format!("[forges.{name}] cannot be used: {error}")))?;
        let url = url.trim_end_matches("/api/v4").into();
        Ok(Self { name: name.into(), url, token, client, rate_limiter: RateLimiter::new(&[(NOTES_A_MINUTE, 60)]) })
    }

    /// Starts a request to an endpoint that one of the `gitlab` crate's builders has `built`.
    pub(super) fn endpoint(
        &self,
        purpose: impl Into<String>,
        built: std::result::Result<impl Endpoint, impl ToString>,
    ) -> Result<GitlabCall<'_>> {
        let purpose = purpose.into();
        let unfit = |cause: String| self.attempt(&purpose).refused(&cause, "");
        let endpoint = built.map_err(|error| unfit(error.to_string()))?;
        let url = Url::parse(&format!("{}/api/v4/{}", self.url, endpoint.endpoint()));
        let mut url = url.map_err(|error| unfit(error.to_string()))?;
        endpoint.parameters().add_to_url(&mut url);
        let body = endpoint.body().map_err(|error| unfit(error.to_string()))?;
        Ok(GitlabCall { api: self, method: endpoint.method(), url, body, purpose, tolerated: &[] })
    }

    pub(super) fn get(&self, purpose: impl Into<String>, path: &str) -> Result<GitlabCall<'_>> {
        self.endpoint(purpose, Ok::<_, String>(PlainGet(path.into())))
    }

    /// Starts a write for which the `gitlab` crate has no builder. Its body is a form, which `field` fills.
    pub(super) fn call(&self, purpose: impl Into<String>, method: Method, path: &str) -> Result<GitlabCall<'_>> {
        let body = Some(("application/x-www-form-urlencoded", Vec::new()));
        Ok(GitlabCall { method, body, ..self.get(purpose, path)? })
    }

    pub(super) async fn branch(&self, purpose: &str, repo: &RepoId, name: &str) -> Result<Option<GitlabBranch>> {
        let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
        self.get(purpose, &format!("projects/{repo}/repository/branches/{name}"))?
            .tolerate(&[404])
            .read_if_there()
            .await
    }

    pub(super) fn attempt<'a>(&'a self, purpose: &'a str) -> Attempt<'a> {
        Attempt { kind: "GitLab", name: &self.name, url: &self.url, purpose }
    }
}

pub(super) struct GitlabCall<'a> {
    api: &'a GitlabApi,
    purpose: String,
    method: Method,
    url: Url,
    body: Option<(&'static str, Vec<u8>)>,
    tolerated: &'static [u16],
}

impl GitlabCall<'_> {
    /// An answer with one of these statuses is given to the caller, and is no error.
    pub(super) fn tolerate(self, tolerated: &'static [u16]) -> Self {
        Self { tolerated, ..self }
    }

    /// Adds a field to the form, such as one that the `gitlab` crate does not know.
    pub(super) fn field(mut self, key: &str, value: &str) -> Self {
        let value = utf8_percent_encode(value, NON_ALPHANUMERIC);
        if let Some((_, form)) = &mut self.body {
            form.extend(format!("&{key}={value}").bytes());
        }
        self
    }

    pub(super) async fn done(self) -> Result<()> {
        self.send().await.map(drop)
    }

    pub(super) async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.attempt().parse(&self.send().await?)
    }

    /// Gives `None` for a tolerated failure.
    pub(super) async fn read_if_there<T: DeserializeOwned>(self) -> Result<Option<T>> {
        self.attempt().parse_if_there(&self.send().await?)
    }

    /// Reads all pages. GitLab.com leaves some paging headers out of long lists, so either of two will do.
    pub(super) async fn list<T: DeserializeOwned>(mut self) -> Result<Vec<T>> {
        self.url.query_pairs_mut().append_pair("per_page", "100");
        let first_query = self.url.query().unwrap_or_default().to_owned();
        let mut all = Vec::new();
        for _ in 0..rest::MOST_PAGES {
            let answer = self.send().await?;
            if !answer.status.is_success() {
                return Ok(all);
            }
            all.extend(self.attempt().parse::<Vec<T>>(&answer)?);
            let numbered = answer
                .header("x-next-page")
                .filter(|page| !page.is_empty())
                .map(|page| format!("{first_query}&page={page}"));
            match numbered.or_else(|| answer.next_query()).filter(|next| self.url.query() != Some(next)) {
                Some(next) => self.url.set_query(Some(&next)),
                None => return Ok(all),
            }
        }
        Err(self.attempt().too_many_pages())
    }

    /// Gives a plain `GET` of this address, for a caller that streams the answer.
    pub(super) fn request(&self) -> reqwest::RequestBuilder {
        self.api.client.get(self.url.clone()).header("private-token", self.api.token.expose_secret())
    }

    pub(super) async fn read_log(self, into: &mut Excerpt) -> Result<()> {
        let answer = rest::read_log(self.request(), &self.attempt(), into).instrument(self.span()).await?;
        self.fail_unless_tolerated(answer).map(drop)
    }

    pub(super) async fn send(&self) -> Result<Answer> {
        rest::retrying(&self.method, || self.send_once()).await
    }

    async fn send_once(&self) -> Result<Answer> {
        let GitlabApi { client, token, rate_limiter, .. } = self.api;
        let is_note = ["/notes", "/discussions"].iter().any(|end| self.url.path().ends_with(end));
        self.attempt().admit(rate_limiter, self.method == Method::POST && is_note)?;
        let mut request =
            client.request(self.method.clone(), self.url.clone()).header("private-token", token.expose_secret());
        if let Some((kind, body)) = &self.body {
            request = request.header("content-type", *kind).body(body.clone());
        }
        self.fail_unless_tolerated(Answer::receive(request, &self.attempt()).instrument(self.span()).await?)
    }

    fn fail_unless_tolerated(&self, answer: Answer) -> Result<Answer> {
        if answer.status.is_success() || self.tolerated.contains(&answer.status.as_u16()) {
            return Ok(answer);
        }
        Err(self.rejected(&answer))
    }

    pub(super) fn rejected(&self, answer: &Answer) -> ForgeError {
        let attempt = self.attempt();
        match answer.status.as_u16() {
            403 if answer.error_message().contains("insufficient_scope") => {
                attempt.refused(&answer.status_and_message(), "Make a new token with the scope `api`.")
            }
            400 if answer.error_message().contains("permissions to set pipeline variables") => attempt.refused(
                &answer.status_and_message(),
                "Under Settings > CI/CD > Variables, set the minimum role to use pipeline variables to the bot's.",
            ),
            403 => attempt.refused(
                &answer.status_and_message(),
                "Give the bot's account at least the Developer role in the project.",
            ),
            404 if !self.url.path().contains("/projects/") => {
                attempt.refused(&answer.status_and_message(), &attempt.url_remedy())
            }
            409 => attempt.unavailable(&answer.status_and_message(), "Something else was changing it."),
            _ => attempt.rejected(answer, &self.api.rate_limiter),
        }
    }

    fn span(&self) -> tracing::Span {
        rest::request_span(&self.api.name, &self.method, self.url.path())
    }

    fn attempt(&self) -> Attempt<'_> {
        self.api.attempt(&self.purpose)
    }
}
