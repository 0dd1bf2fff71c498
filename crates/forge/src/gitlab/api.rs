//! Requests to GitLab's REST API. The `gitlab` crate describes the endpoints, and our own client sends
//! them: the crate's has no time-out, and makes a request when it is built.

use std::borrow::Cow;

use gitlab::api::endpoint_prelude::{Endpoint, Method};
use reqwest::{Client, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;

use super::wire;
use crate::pace::Pace;
use crate::rest::{self, Answer, Attempt};
use crate::{ForgeError, Result};
use forgecrew_config::ConfigError;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::ids::RepoId;

/// GitLab.com's limit on new notes.
const NOTES_A_MINUTE: usize = 60;

pub struct Api {
    pub name: String,
    pub url: String,
    pub token: SecretString,
    client: Client,
    pace: Pace,
}

/// A `GET` that the crate lacks.
pub struct Get(pub String);

impl Endpoint for Get {
    fn method(&self) -> Method {
        Method::GET
    }

    fn endpoint(&self) -> Cow<'static, str> {
        self.0.clone().into()
    }
}

impl Api {
    pub fn new(name: &str, url: &str, token: SecretString) -> std::result::Result<Self, ConfigError> {
        let client =
            rest::client().map_err(|error| ConfigError::new(format!("[forges.{name}] cannot be used: {error}")))?;
        let url = url.trim_end_matches("/api/v4").into();
        Ok(Self { name: name.into(), url, token, client, pace: Pace::new(&[(NOTES_A_MINUTE, 60)]) })
    }

    /// `purpose` completes "could not ...", and `built` is what one of the crate's builders gave.
    pub fn call(
        &self,
        purpose: impl Into<String>,
        built: std::result::Result<impl Endpoint, impl ToString>,
    ) -> Result<Call<'_>> {
        let purpose = purpose.into();
        let unfit = |cause: String| self.attempt(&purpose).refused(&cause, "");
        let endpoint = built.map_err(|error| unfit(error.to_string()))?;
        let url = Url::parse(&format!("{}/api/v4/{}", self.url, endpoint.endpoint()));
        let mut url = url.map_err(|error| unfit(error.to_string()))?;
        endpoint.parameters().add_to_url(&mut url);
        let body = endpoint.body().map_err(|error| unfit(error.to_string()))?;
        Ok(Call { api: self, method: endpoint.method(), url, body, purpose, expected: &[] })
    }

    pub fn get(&self, purpose: impl Into<String>, path: String) -> Result<Call<'_>> {
        self.call(purpose, Ok::<_, String>(Get(path)))
    }

    /// A write that the crate lacks, with a form that `field` fills.
    pub fn form(&self, purpose: impl Into<String>, method: Method, path: String) -> Result<Call<'_>> {
        Ok(Call { method, body: Some(("application/x-www-form-urlencoded", Vec::new())), ..self.get(purpose, path)? })
    }

    pub async fn branch(&self, purpose: &str, repo: &RepoId, name: &str) -> Result<Option<wire::Branch>> {
        let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
        self.get(purpose, format!("projects/{repo}/repository/branches/{name}"))?.read_if_there().await
    }

    pub fn attempt<'a>(&'a self, purpose: &'a str) -> Attempt<'a> {
        Attempt { kind: "GitLab", name: &self.name, url: &self.url, purpose }
    }
}

pub struct Call<'a> {
    api: &'a Api,
    purpose: String,
    method: Method,
    url: Url,
    body: Option<(&'static str, Vec<u8>)>,
    expected: &'static [u16],
}

impl Call<'_> {
    /// These statuses are no failure.
    pub fn expect(self, expected: &'static [u16]) -> Self {
        Self { expected, ..self }
    }

    /// Adds a field that the crate does not know to a form.
    pub fn field(mut self, key: &str, value: &str) -> Self {
        let value = percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC);
        self.body.iter_mut().for_each(|(_, form)| form.extend(format!("&{key}={value}").bytes()));
        self
    }

    pub async fn done(self) -> Result<()> {
        self.send().await.map(drop)
    }

    pub async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.attempt().parse(&self.send().await?)
    }

    /// `None` for a 404.
    pub async fn read_if_there<T: DeserializeOwned>(self) -> Result<Option<T>> {
        let call = self.expect(&[404]);
        let answer = call.send().await?;
        answer.status.is_success().then(|| call.attempt().parse(&answer)).transpose()
    }

    /// GitLab.com leaves some paging headers out of long lists, so either of two will do.
    pub async fn list<T: DeserializeOwned>(mut self) -> Result<Vec<T>> {
        self.url.query_pairs_mut().append_pair("per_page", "100");
        let (first, mut all) = (self.url.query().unwrap_or_default().to_owned(), Vec::new());
        for _ in 0..rest::MOST_PAGES {
            let answer = self.send().await?;
            if !answer.status.is_success() {
                return Ok(all);
            }
            all.extend(self.attempt().parse::<Vec<T>>(&answer)?);
            let numbered =
                answer.header("x-next-page").filter(|page| !page.is_empty()).map(|page| format!("{first}&page={page}"));
            match numbered.or_else(|| answer.next_query()).filter(|next| self.url.query() != Some(next)) {
                Some(next) => self.url.set_query(Some(&next)),
                None => return Ok(all),
            }
        }
        Err(self.attempt().endless())
    }

    /// For a `GET` whose answer is streamed.
    pub fn request(&self) -> reqwest::RequestBuilder {
        self.api.client.get(self.url.clone()).header("private-token", self.api.token.expose_secret())
    }

    pub async fn log(self, into: &mut Excerpt) -> Result<()> {
        self.judge(rest::read_log(self.request(), &self.attempt(), into).await?).map(drop)
    }

    pub async fn send(&self) -> Result<Answer> {
        rest::retrying(&self.method, || self.send_once()).await
    }

    async fn send_once(&self) -> Result<Answer> {
        let Api { client, token, pace, .. } = self.api;
        let is_note = ["/notes", "/discussions"].iter().any(|end| self.url.path().ends_with(end));
        self.attempt().admit(pace, self.method == Method::POST && is_note)?;
        let mut request =
            client.request(self.method.clone(), self.url.clone()).header("private-token", token.expose_secret());
        if let Some((kind, body)) = &self.body {
            request = request.header("content-type", *kind).body(body.clone());
        }
        self.judge(Answer::to(request, &self.attempt()).await?)
    }

    fn judge(&self, answer: Answer) -> Result<Answer> {
        if answer.status.is_success() || self.expected.contains(&answer.status.as_u16()) {
            return Ok(answer);
        }
        Err(self.rejected(&answer))
    }

    pub fn rejected(&self, answer: &Answer) -> ForgeError {
        let attempt = self.attempt();
        match answer.status.as_u16() {
            403 if answer.complaint().contains("insufficient_scope") => {
                attempt.refused(&answer.verdict(), "Make a new token with the scope `api`.")
            }
            400 if answer.complaint().contains("permissions to set pipeline variables") => attempt.refused(
                &answer.verdict(),
                "Under Settings > CI/CD > Variables, set the minimum role to use pipeline variables to the bot's.",
            ),
            403 => {
                attempt.refused(&answer.verdict(), "Give the bot's account at least the Developer role in the project.")
            }
            404 if !self.url.path().contains("/projects/") => attempt.refused(&answer.verdict(), &attempt.check_url()),
            409 => attempt.unavailable(&answer.verdict(), "Something else was changing it."),
            _ => attempt.rejected(answer, &self.api.pace),
        }
    }

    fn attempt(&self) -> Attempt<'_> {
        self.api.attempt(&self.purpose)
    }
}
