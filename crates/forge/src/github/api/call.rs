//! One request to GitHub: building it, sending it with the right token, paging, and what its failures mean.

use std::time::Duration;

use axum::http::{self, Method, StatusCode};
use octocrab::Octocrab;
use reqwest::Url;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::Instrument;

use super::tokens::TokenScope;
use super::{Caller, GithubApi, GithubAuth, Identity, PAGE_SIZE, permission_remedy};
use crate::rest::rate_limiter::RateLimiter;
use crate::rest::{Answer, Attempt};
use crate::{ForgeError, Result, rest};

#[derive(Clone)]
pub(crate) struct GithubCall<'a> {
    api: &'a GithubApi,
    who: Identity,
    method: Method,
    path: Vec<String>,
    purpose: String,
    query: Vec<(&'static str, String)>,
    /// The whole query of a later page, as a `Link` header gave it.
    page: Option<String>,
    body: Option<Value>,
    /// The index of a part of the path that must not be logged.
    secret_part: Option<usize>,
    tolerated: &'static [u16],
    accept: &'static str,
}

impl<'a> Caller<'a> {
    pub(crate) fn get(self, purpose: impl Into<String>, path: &str) -> GithubCall<'a> {
        self.call(purpose, Method::GET, path)
    }

    pub(crate) fn call(self, purpose: impl Into<String>, method: Method, path: &str) -> GithubCall<'a> {
        GithubCall {
            api: self.api,
            who: self.who,
            method,
            path: path.split('/').filter(|part| !part.is_empty()).map(Into::into).collect(),
            purpose: purpose.into(),
            query: Vec::new(),
            page: None,
            body: None,
            secret_part: None,
            tolerated: &[],
            accept: "application/vnd.github+json",
        }
    }
}

impl GithubCall<'_> {
    /// Adds one part to the path, whatever characters it has.
    pub(crate) fn part(mut self, part: &str) -> Self {
        self.path.push(part.into());
        self
    }

    /// Adds a part to the path that is kept out of the log.
    pub(crate) fn secret_part(mut self, part: &str) -> Self {
        self.secret_part = Some(self.path.len());
        self.part(part)
    }

    pub(crate) fn query(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.push((key, value.to_string()));
        self
    }

    pub(crate) fn json(self, body: Value) -> Self {
        Self { body: Some(body), ..self }
    }

    /// Asks for texts as HTML too.
    pub(crate) fn rendered(self) -> Self {
        Self { accept: "application/vnd.github.full+json", ..self }
    }

    /// An answer with one of these statuses is given to the caller, and is no error.
    pub(crate) fn tolerate(self, tolerated: &'static [u16]) -> Self {
        Self { tolerated, ..self }
    }

    pub(crate) async fn done(self) -> Result<()> {
        self.send().await.map(drop)
    }

    pub(crate) async fn read<T: DeserializeOwned>(self) -> Result<T> {
        self.parse(&self.send().await?)
    }

    /// Gives `None` for a tolerated failure.
    pub(crate) async fn read_if_there<T: DeserializeOwned>(self) -> Result<Option<T>> {
        self.api.attempt(&self.purpose).parse_if_there(&self.send().await?)
    }

    pub(crate) async fn list<T: DeserializeOwned>(self) -> Result<Vec<T>> {
        self.pages(|page: Vec<T>| page, |_| false).await
    }

    /// Reads pages to the end, or until an entry `is_last`.
    pub(crate) async fn pages<Page: DeserializeOwned, T>(
        self,
        entries: impl Fn(Page) -> Vec<T>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        Ok(self.pages_if_there(entries, is_last).await?.unwrap_or_default())
    }

    /// Reads pages as `pages` does, but gives `None` for a tolerated failure.
    pub(crate) async fn pages_if_there<Page: DeserializeOwned, T>(
        self,
        entries: impl Fn(Page) -> Vec<T>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<Option<Vec<T>>> {
        let mut call = self.query("per_page", PAGE_SIZE);
        let mut all = Vec::new();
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
        Err(call.api.attempt(&call.purpose).too_many_pages())
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        self.api.attempt(&self.purpose).parse(answer)
    }

    pub(crate) async fn send(&self) -> Result<Answer> {
        rest::retrying(&self.method, || self.send_following_changes()).await
    }

    /// After a 401 or a redirect, nothing was done, so even a write is sent again: with a new token, or to the new
    /// name.
    async fn send_following_changes(&self) -> Result<Answer> {
        let api = self.api;
        let attempt = self.api.attempt(&self.purpose);
        let mut is_first_try = true;
        loop {
            let (scope, prefix) = match &self.who {
                Identity::Ourselves => (None, String::new()),
                Identity::Installation(scope) => (Some(scope.clone()), String::new()),
                Identity::BesideRepo(repo) => (api.locate(repo).await?.scope, String::new()),
                Identity::InRepo(repo) => {
                    let location = api.locate(repo).await?;
                    (location.scope, format!("repos/{}", location.name))
                }
            };
            let rate_limiter = api.rate_limiter(scope.as_ref());
            attempt.admit(&rate_limiter, self.method != Method::GET && matches!(self.who, Identity::InRepo(_)))?;
            let answer = self.exchange_once_the_token_is_known(scope.as_ref(), &prefix).await?;
            let is_tolerated = self.tolerated.contains(&answer.status.as_u16()) && !is_rate_limited(&answer);
            if answer.status.is_success() || is_tolerated {
                return Ok(answer);
            }
            match (&self.who, &scope, api.app()) {
                (_, Some(scope), Some(app)) if is_first_try && answer.status == StatusCode::UNAUTHORIZED => {
                    app.tokens.forget(scope);
                }
                (Identity::InRepo(repo), ..) if is_first_try && answer.status.is_redirection() => {
                    api.directory.mark_unconfirmed(repo)
                }
                _ => return Err(self.rejected(&answer, &attempt, &rate_limiter)),
            }
            is_first_try = false;
        }
    }

    async fn exchange_once_the_token_is_known(&self, scope: Option<&TokenScope>, prefix: &str) -> Result<Answer> {
        let api = self.api;
        let minted = match (&api.auth, scope) {
            (GithubAuth::Nobody, _) => return self.exchange(&api.client, None, prefix).await,
            (GithubAuth::Token(token), _) => return self.exchange(&api.client, Some(token), prefix).await,
            (GithubAuth::App(app), None) => return self.exchange(&app.client, None, prefix).await,
            (GithubAuth::App(app), Some(scope)) => app.tokens.get(api, scope).await?,
        };
        loop {
            let answer = self.exchange(&api.client, Some(&minted.token), prefix).await?;
            if is_rate_limited(&answer) || !minted.wait_if_lagging(answer.status).await {
                return Ok(answer);
            }
        }
    }

    async fn exchange(&self, client: &Octocrab, token: Option<&SecretString>, prefix: &str) -> Result<Answer> {
        let api = self.api;
        let attempt = self.api.attempt(&self.purpose);
        let unusable = || attempt.refused("no request could be made", "Check the forge's `url` and its credentials.");
        let client = if self.is_graphql() { &api.graphql } else { client };
        let url = self.url(prefix).ok_or_else(unusable)?;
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
        let span = rest::request_span(&api.name, &self.method, &self.path_for_the_log(prefix));
        let execute = async {
            let (head, body) = client.execute(request).await.map_err(|error| attempt.unanswered(error))?.into_parts();
            let body = forgecrew_plumbing::http::read(body).await;
            let body = body.map_err(|cause| attempt.unanswered(anyhow::Error::msg(cause)))?;
            Ok::<_, ForgeError>(Answer { status: head.status, headers: head.headers, body })
        };
        let mut answer = execute.instrument(span).await?;
        if let Some(mut earlier) = earlier
            && answer.status == StatusCode::NOT_MODIFIED
        {
            earlier.headers.extend(answer.headers);
            answer = earlier;
        }
        if let Some(key) = cache_key {
            api.etags.keep(key, &answer);
        }
        Ok(answer)
    }

    fn is_graphql(&self) -> bool {
        self.path == ["graphql"]
    }

    /// `prefix` is the part of the path that names the repository, if the request is in one.
    fn url(&self, prefix: &str) -> Option<Url> {
        let root = if self.is_graphql() { self.api.urls.graphql_root() } else { &self.api.urls.api };
        let mut url = Url::parse(root).ok()?;
        let parts = prefix.split_terminator('/').chain(self.path.iter().map(String::as_str));
        url.path_segments_mut().ok()?.pop_if_empty().extend(parts);
        if self.page.is_some() || self.query.is_empty() {
            url.set_query(self.page.as_deref());
        } else {
            url.query_pairs_mut().extend_pairs(&self.query);
        }
        Some(url)
    }

    fn path_for_the_log(&self, prefix: &str) -> String {
        let mut parts: Vec<&str> = prefix.split_terminator('/').collect();
        for (index, part) in self.path.iter().enumerate() {
            parts.push(if self.secret_part == Some(index) { "(secret)" } else { part });
        }
        parts.join("/")
    }

    /// Gives `None` unless the request is a read with a token. An ETag holds for one token, and the App signs each of
    /// its own requests anew.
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
            Identity::Installation(TokenScope { installation, repo: None }) => *installation,
            _ => 0,
        };
        Some(format!("{installation} {} {url}", self.accept))
    }

    fn rejected(&self, answer: &Answer, attempt: &Attempt, rate_limiter: &RateLimiter) -> ForgeError {
        let wait = answer.retry_after().or_else(|| time_until_the_limit_resets(answer));
        let is_app = self.api.app().is_some();
        match answer.status.as_u16() {
            403 | 429 if wait.is_some() || answer.error_message().contains("rate limit") => {
                attempt.back_off(rate_limiter, wait)
            }
            422 if is_rate_limited(answer) => attempt.back_off(rate_limiter, wait),
            401 if is_app => attempt.refused(
                &format!("the App's key is not accepted ({})", answer.error_message()),
                "Check that the App still exists, its `app_id` and `private_key_file`, and this machine's clock.",
            ),
            // A renamed repository has been followed by now.
            301 if self.path.len() == 2 && self.path[0] == "issues" => {
                attempt.missing(&answer.status_and_message(), "It has been moved to another repository.")
            }
            404 if self.path == ["app"] => {
                attempt.refused(&answer.status_and_message(), &format!("Check `app_id`. {}", attempt.url_remedy()))
            }
            404 if self.path == ["user"] => attempt.refused(&answer.status_and_message(), &attempt.url_remedy()),
            403 => {
                let remedy = match answer.header("x-accepted-github-permissions") {
                    Some(needed) if is_app => permission_remedy(needed),
                    Some(needed) => format!("Give the token the permission `{needed}`."),
                    None => "Check that the bot has write access there, and is not suspended.".into(),
                };
                attempt.refused(&answer.status_and_message(), &remedy)
            }
            _ => attempt.rejected(answer, rate_limiter),
        }
    }
}

/// GitHub also limits with statuses that otherwise mean a final refusal.
fn is_rate_limited(answer: &Answer) -> bool {
    match answer.status.as_u16() {
        403 => answer.error_message().contains("rate limit"),
        422 => answer.error_message().contains("submitted too quickly"),
        _ => false,
    }
}

/// Gives `None` while requests are left. Every answer names the time of the reset, whether or not the limit is reached.
fn time_until_the_limit_resets(answer: &Answer) -> Option<Duration> {
    if answer.header("x-ratelimit-remaining") != Some("0") {
        return None;
    }
    answer.header("x-ratelimit-reset")?.parse().ok().map(rest::until)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_path_in_the_log_has_no_query_and_no_secret() {
        let api = GithubApi::new("work", "http://127.0.0.1:1", None).unwrap();
        let call = api.ourselves().get("test", "app-manifests").secret_part("code").part("conversions").query("a", 1);

        assert_eq!(call.path_for_the_log(""), "app-manifests/(secret)/conversions");
        assert_eq!(api.ourselves().get("test", "pulls/1").path_for_the_log("repos/team/app"), "repos/team/app/pulls/1");
    }
}
