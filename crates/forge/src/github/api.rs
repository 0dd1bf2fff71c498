//! Requests to GitHub's REST API, through octocrab. Its own retries, token cache and models are not used:
//! they repeat writes, cannot be shared, and refuse answers that lack fields we never read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::{self, Method, StatusCode};
use octocrab::Octocrab;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::check_runs::Refusals;
use super::directory::Directory;
use super::etags::EtagCache;
use super::site::Site;
use super::tokens::{Scope, Tokens};
use crate::pace::{Pace, WriteLimits};
use crate::rest::{self, Answer, Attempt};
use crate::{ForgeError, Result};
use forgecrew_config::{ConfigError, Credentials};
use forgecrew_domain::ids::RepoId;

/// GitHub's limits on creating content.
const WRITE_LIMITS: WriteLimits = &[(80, 60), (500, 3600)];
pub const PAGE_SIZE: usize = 100;

pub struct Api {
    pub name: String,
    pub site: Site,
    pub login: Login,
    pub directory: Directory,
    pub check_run_refusals: Refusals,
    client: Octocrab,
    /// A client puts its own root before any other.
    graphql: Octocrab,
    etags: EtagCache,
    /// By installation.
    paces: Mutex<HashMap<Option<u64>, Arc<Pace>>>,
}

pub enum Login {
    /// Before the App exists.
    Nobody,
    Token(SecretString),
    App(Box<App>),
}

pub struct App {
    pub id: u64,
    /// Signs each request as the App itself.
    client: Octocrab,
    pub tokens: Tokens,
}

/// In whose name a request goes.
#[derive(Clone)]
pub enum Who {
    /// The App, or the plain token's user.
    Ourselves,
    Installation(Scope),
    /// Whoever may work in that repository. The path then follows `/repos/OWNER/NAME`.
    InRepo(RepoId),
    /// The same, for a path outside the repository.
    BesideRepo(RepoId),
}

impl Api {
    pub fn new(name: &str, url: &str, credentials: Option<Credentials>) -> std::result::Result<Self, ConfigError> {
        let site = Site::new(url);
        let unusable =
            |error: &dyn std::fmt::Display| ConfigError::new(format!("[forges.{name}] cannot be used: {error}"));
        let http = rest::client().map_err(|error| unusable(&error))?;
        let builder = |root: &str| Octocrab::builder().base_uri(root).map_err(|_| unusable(&"its `url` is not valid"));
        let build = |builder: octocrab::OctocrabBuilder<_, _, _, _>| {
            builder.build_with_reqwest(http.clone()).map_err(|_| unusable(&"no client could be made for it"))
        };
        let login = match credentials {
            None => Login::Nobody,
            Some(Credentials::Token(token)) => Login::Token(token),
            Some(Credentials::App { id, key }) => {
                let not_a_key =
                    "`private_key_file` must hold the App's private key, the .pem file that GitHub gave you";
                // A public key is read without complaint, and fails only at signing.
                if !key.expose_secret().contains("PRIVATE KEY") {
                    return Err(unusable(&not_a_key));
                }
                let signing = builder(&site.api)?.app_from_rsa_pem(id.into(), key.expose_secret());
                let client = build(signing.map_err(|_| unusable(&not_a_key))?)?;
                Login::App(Box::new(App { id, client, tokens: Tokens::default() }))
            }
        };
        let (client, graphql) = (build(builder(&site.api)?)?, build(builder(site.graphql_root())?)?);
        Ok(Self {
            name: name.into(),
            site,
            login,
            client,
            graphql,
            directory: Directory::default(),
            check_run_refusals: Refusals::default(),
            etags: EtagCache::default(),
            paces: Mutex::default(),
        })
    }

    pub fn app(&self) -> Option<&App> {
        if let Login::App(app) = &self.login { Some(app) } else { None }
    }

    /// `purpose` completes "could not ...".
    pub fn call(&self, who: Who, method: Method, path: &str, purpose: impl Into<String>) -> Call<'_> {
        let path = path.split('/').filter(|part| !part.is_empty()).map(Into::into).collect();
        let (purpose, query) = (purpose.into(), Vec::new());
        Call {
            api: self,
            who,
            method,
            path,
            purpose,
            query,
            page: None,
            body: None,
            expected: &[],
            accept: "application/vnd.github+json",
        }
    }

    pub fn get(&self, repo: &RepoId, path: &str, purpose: impl Into<String>) -> Call<'_> {
        self.call(Who::InRepo(repo.clone()), Method::GET, path, purpose)
    }

    pub fn write(&self, repo: &RepoId, method: Method, path: &str, purpose: impl Into<String>) -> Call<'_> {
        self.call(Who::InRepo(repo.clone()), method, path, purpose)
    }

    /// Gives the answer's `data`.
    pub async fn graphql<T: DeserializeOwned>(
        &self,
        repo: &RepoId,
        purpose: &str,
        query: &str,
        variables: Value,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            data: T,
        }

        let call = self.call(Who::BesideRepo(repo.clone()), Method::POST, "graphql", purpose);
        let call = call.json(json!({ "query": query, "variables": variables }));
        let answer = call.send().await?;
        // GraphQL fails within a 200.
        let complaint = answer.complaint();
        if complaint.contains("rate limit") {
            return Err(self.attempt(purpose).unavailable(&complaint, ""));
        }
        if !complaint.is_empty() {
            return Err(self.attempt(purpose).refused(&complaint, ""));
        }
        Ok(call.parse::<Envelope<T>>(&answer)?.data)
    }

    pub fn attempt<'a>(&'a self, purpose: &'a str) -> Attempt<'a> {
        Attempt { kind: "GitHub", name: &self.name, url: &self.site.web, purpose }
    }

    fn pace(&self, scope: Option<&Scope>) -> Arc<Pace> {
        let mut paces = self.paces.lock().unwrap_or_else(PoisonError::into_inner);
        paces.entry(scope.map(|scope| scope.installation)).or_insert_with(|| Arc::new(Pace::new(WRITE_LIMITS))).clone()
    }
}

#[derive(Clone)]
pub struct Call<'a> {
    api: &'a Api,
    who: Who,
    method: Method,
    path: Vec<String>,
    purpose: String,
    query: Vec<(&'static str, String)>,
    /// The whole query, as a `Link` header gave it.
    page: Option<String>,
    body: Option<Value>,
    expected: &'static [u16],
    accept: &'static str,
}

impl Call<'_> {
    /// Adds one part to the path, whatever characters it has.
    pub fn part(mut self, part: &str) -> Self {
        self.path.push(part.into());
        self
    }

    pub fn query(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    pub fn json(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    /// Has texts come as HTML too.
    pub fn rendered(self) -> Self {
        Self { accept: "application/vnd.github.full+json", ..self }
    }

    /// These statuses are no failure.
    pub fn expect(self, expected: &'static [u16]) -> Self {
        Self { expected, ..self }
    }

    pub async fn done(self) -> Result<()> {
        self.send().await.map(drop)
    }

    pub async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.parse(&self.send().await?)
    }

    /// `None` for an expected failure.
    pub async fn read_if_there<T: DeserializeOwned>(self) -> Result<Option<T>> {
        let answer = self.send().await?;
        answer.status.is_success().then(|| self.parse(&answer)).transpose()
    }

    pub async fn list<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.pages(|page: Vec<T>| page, |_| false).await
    }

    /// Reads pages to the end, or until an entry `is_last`.
    pub async fn pages<Page: DeserializeOwned, T>(
        self,
        entries: impl Fn(Page) -> Vec<T>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        Ok(self.pages_if_there(entries, is_last).await?.unwrap_or_default())
    }

    /// `None` for an expected failure.
    pub async fn pages_if_there<Page: DeserializeOwned, T>(
        self,
        entries: impl Fn(Page) -> Vec<T>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<Option<Vec<T>>> {
        let (mut call, mut all) = (self.query("per_page", PAGE_SIZE), Vec::new());
        for _ in 0..rest::MOST_PAGES {
            let answer = call.send().await?;
            if !answer.status.is_success() {
                return Ok(None);
            }
            all.extend(entries(call.parse(&answer)?));
            let next = answer.next_query();
            if next.is_none() || next == call.page || all.last().is_some_and(&is_last) {
                return Ok(Some(all));
            }
            call.page = next;
        }
        Err(call.api.attempt(&call.purpose).endless())
    }

    pub fn parse<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        self.api.attempt(&self.purpose).parse(answer)
    }

    pub async fn send(&self) -> Result<Answer> {
        rest::retrying(&self.method, || self.send_to_its_place()).await
    }

    /// After a 401 or a redirect, nothing was done, so even a write is sent again: with a new token, or to the new name.
    async fn send_to_its_place(&self) -> Result<Answer> {
        let (api, attempt) = (self.api, self.api.attempt(&self.purpose));
        let mut is_first_try = true;
        loop {
            let (scope, prefix) = match &self.who {
                Who::Ourselves => (None, String::new()),
                Who::Installation(scope) => (Some(scope.clone()), String::new()),
                Who::BesideRepo(repo) => (api.locate(repo).await?.scope, String::new()),
                Who::InRepo(repo) => api.locate(repo).await.map(|at| (at.scope, format!("repos/{}", at.name)))?,
            };
            let pace = api.pace(scope.as_ref());
            attempt.admit(&pace, self.method != Method::GET && matches!(self.who, Who::InRepo(_)))?;
            let answer = self.exchange_once_the_token_is_known(scope.as_ref(), &prefix).await?;
            if answer.status.is_success() || (self.expected.contains(&answer.status.as_u16()) && !is_limited(&answer)) {
                return Ok(answer);
            }
            match (&self.who, &scope, api.app()) {
                (_, Some(scope), Some(app)) if is_first_try && answer.status == StatusCode::UNAUTHORIZED => {
                    app.tokens.forget(scope);
                }
                (Who::InRepo(repo), ..) if is_first_try && answer.status.is_redirection() => api.directory.doubt(repo),
                _ => return Err(self.rejected(&answer, &attempt, &pace)),
            }
            is_first_try = false;
        }
    }

    async fn exchange_once_the_token_is_known(&self, scope: Option<&Scope>, prefix: &str) -> Result<Answer> {
        let api = self.api;
        let minted = match (&api.login, scope) {
            (Login::Nobody, _) => return self.exchange(&api.client, None, prefix).await,
            (Login::Token(token), _) => return self.exchange(&api.client, Some(token), prefix).await,
            (Login::App(app), None) => return self.exchange(&app.client, None, prefix).await,
            (Login::App(app), Some(scope)) => app.tokens.get(api, scope).await?,
        };
        loop {
            let answer = self.exchange(&api.client, Some(&minted.token), prefix).await?;
            if is_limited(&answer) || !minted.wait_if_lagging(answer.status).await {
                return Ok(answer);
            }
        }
    }

    async fn exchange(&self, client: &Octocrab, token: Option<&SecretString>, prefix: &str) -> Result<Answer> {
        let (api, attempt) = (self.api, self.api.attempt(&self.purpose));
        let unusable = || attempt.refused("no request could be made", "Check the forge's `url` and its credentials.");
        let (client, root) =
            if self.path == ["graphql"] { (&api.graphql, api.site.graphql_root()) } else { (client, &*api.site.api) };
        let mut url = Url::parse(root).map_err(|_| unusable())?;
        let parts = prefix.split_terminator('/').chain(self.path.iter().map(String::as_str));
        url.path_segments_mut().map_err(|()| unusable())?.pop_if_empty().extend(parts);
        if self.page.is_some() || self.query.is_empty() {
            url.set_query(self.page.as_deref());
        } else {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        let mut request = http::Request::builder().method(&self.method).uri(url.as_str());
        request = request.header("accept", self.accept);
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {}", token.expose_secret()));
        }
        let cache_key = self.cache_key(&url, token.is_some());
        let earlier = cache_key.as_ref().and_then(|key| api.etags.get(key));
        if let Some(etag) = earlier.as_ref().and_then(|earlier| earlier.header("etag")) {
            request = request.header("if-none-match", etag);
        }
        let request = client.build_request(request, self.body.as_ref()).map_err(|_| unusable())?;
        let (head, body) = client.execute(request).await.map_err(|error| attempt.unanswered(error))?.into_parts();
        let body = forgecrew_plumbing::http::read(body)
            .await
            .map_err(|cause| attempt.unanswered(anyhow::Error::msg(cause)))?;
        let answer = match earlier {
            Some(mut earlier) if head.status == StatusCode::NOT_MODIFIED => {
                earlier.headers.extend(head.headers);
                earlier
            }
            _ => Answer { status: head.status, headers: head.headers, body },
        };
        if let Some(key) = cache_key {
            api.etags.keep(key, &answer);
        }
        Ok(answer)
    }

    /// `None` unless it is a read with a token. An ETag holds for one token, and the App signs each of its own requests anew.
    fn cache_key(&self, url: &Url, has_a_token: bool) -> Option<String> {
        if self.method != Method::GET || !has_a_token {
            return None;
        }
        // This is read for the token's scopes, which are in a header that the ETag does not cover.
        if self.path == ["user"] {
            return None;
        }
        // Each installation gets another list of repositories at the same address.
        let installation = match &self.who {
            Who::Installation(Scope { installation, repo: None }) => *installation,
            _ => 0,
        };
        Some(format!("{installation} {} {url}", self.accept))
    }

    fn rejected(&self, answer: &Answer, attempt: &Attempt, pace: &Pace) -> ForgeError {
        let is_spent = answer.header("x-ratelimit-remaining") == Some("0");
        let reset = answer.header("x-ratelimit-reset").filter(|_| is_spent).and_then(|second| second.parse().ok());
        let wait = answer.retry_after().or(reset.map(rest::until));
        let is_app = self.api.app().is_some();
        match answer.status.as_u16() {
            403 | 429 if wait.is_some() || answer.complaint().contains("rate limit") => attempt.back_off(pace, wait),
            422 if is_limited(answer) => attempt.back_off(pace, wait),
            401 if is_app => attempt.refused(
                &format!("the App's key is not accepted ({})", answer.complaint()),
                "Check that the App still exists, its `app_id` and `private_key_file`, and this machine's clock.",
            ),
            // A renamed repository has been followed by now.
            301 if self.path.len() == 2 && self.path[0] == "issues" => {
                attempt.missing(&answer.verdict(), "It has been moved to another repository.")
            }
            404 if self.path == ["app"] => {
                attempt.refused(&answer.verdict(), &format!("Check `app_id`. {}", attempt.check_url()))
            }
            404 if self.path == ["user"] => attempt.refused(&answer.verdict(), &attempt.check_url()),
            403 => {
                let remedy = match answer.header("x-accepted-github-permissions") {
                    Some(needed) if is_app => grant(needed),
                    Some(needed) => format!("Give the token the permission `{needed}`."),
                    None => "Check that the bot has write access there, and is not suspended.".into(),
                };
                attempt.refused(&answer.verdict(), &remedy)
            }
            _ => attempt.rejected(answer, pace),
        }
    }
}

/// GitHub also limits with statuses that otherwise mean a final refusal.
fn is_limited(answer: &Answer) -> bool {
    match answer.status.as_u16() {
        403 => answer.complaint().contains("rate limit"),
        422 => answer.complaint().contains("submitted too quickly"),
        _ => false,
    }
}

/// The remedy for a permission that the App lacks.
pub fn grant(permission: &str) -> String {
    format!("Give the App the permission `{permission}` in its settings, and accept that on its installation.")
}
