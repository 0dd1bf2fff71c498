//! What requests to every forge share: retries, paging, and errors that say what was tried and what to do.

use std::time::{Duration, Instant};

use axum::http::{HeaderMap, Method, StatusCode};
use bytes::Bytes;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::pace::Pace;
use super::{ForgeError, Result};
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_plumbing::random;

const TIMEOUT: Duration = Duration::from_secs(30);
/// The longest pauses before the second and the third try of a read.
const PAUSE_MILLIS: [u64; 2] = [400, 2000];
const LOG_TIMEOUT: Duration = Duration::from_secs(300);
const MOST_LOG_BYTES: usize = 500_000_000;
/// Between looks at a merge that the forge is still thinking about.
pub const MERGE_PAUSES: [Duration; 20] = [Duration::from_millis(750); 20];
pub const MOST_PAGES: u32 = 1000;
const MOST_QUOTED: usize = 300;

/// Following a redirect would turn a POST into a GET that looks like a success.
pub fn client() -> reqwest::Result<reqwest::Client> {
    forgecrew_plumbing::http::client().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()
}

/// Sends once, and a read up to three times. A wait that the forge names is left to the caller, who can
/// make it without holding a task.
pub async fn retrying<Sent: Future<Output = Result<Answer>>>(
    method: &Method,
    send: impl Fn() -> Sent,
) -> Result<Answer> {
    for longest in PAUSE_MILLIS.into_iter().filter(|_| method == Method::GET) {
        match send().await {
            Err(ForgeError::Unavailable { retry_after: None, .. }) => {
                tokio::time::sleep(random::jitter(Duration::from_millis(longest))).await;
            }
            outcome => return outcome,
        }
    }
    send().await
}

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

#[derive(Clone)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub async fn to(request: reqwest::RequestBuilder, attempt: &Attempt<'_>) -> Result<Self> {
        let failed = |error: reqwest::Error| match error.is_builder() {
            true => {
                attempt.refused("no request could be made", &format!("Check the token of [forges.{}].", attempt.name))
            }
            false => attempt.unanswered(error),
        };
        let response = request.send().await.map_err(failed)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = forgecrew_plumbing::http::read(reqwest::Body::from(response)).await;
        Ok(Self { status, headers, body: body.map_err(|cause| attempt.unanswered(anyhow::Error::msg(cause)))? })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    /// In seconds, or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?;
        let date = || Some(until(jiff::fmt::rfc2822::parse(value).ok()?.timestamp().as_second()));
        value.parse().ok().map(Duration::from_secs).or_else(date)
    }

    /// The query of the next page. The link's host and path are not used, so no token can be led elsewhere.
    pub fn next_query(&self) -> Option<String> {
        let link = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('>')?.0.split_once('?')?.1.to_owned())
    }

    /// The forge's own words for a failure.
    pub fn complaint(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let parts = ["message", "error", "error_description", "errors"].map(|key| match &body[key] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        parts.join(" ").trim().chars().take(MOST_QUOTED).collect()
    }

    /// The status, with the complaint if there is one.
    pub fn verdict(&self) -> String {
        match self.complaint() {
            complaint if self.status.to_string().contains(&complaint) => self.status.to_string(),
            complaint => format!("{} ({complaint})", self.status),
        }
    }
}

/// Streams a CI log. Gives the answer, with a body only if it is a failure.
pub async fn read_log(request: reqwest::RequestBuilder, attempt: &Attempt<'_>, into: &mut Excerpt) -> Result<Answer> {
    let unanswered = |error: reqwest::Error| attempt.unanswered(error.without_url());
    let mut response = request.timeout(LOG_TIMEOUT).send().await.map_err(unanswered)?;
    let (status, headers, mut read) = (response.status(), response.headers().clone(), 0);
    while let Some(chunk) = response.chunk().await.map_err(unanswered)? {
        read += chunk.len();
        match status.is_success() {
            false => return Ok(Answer { status, headers, body: chunk }),
            true if read > MOST_LOG_BYTES => return Err(attempt.refused("it has more than 500 MB", "")),
            true => into.push(&chunk),
        }
    }
    Ok(Answer { status, headers, body: Bytes::new() })
}

/// The time from now to that second, and one more.
pub fn until(second: i64) -> Duration {
    Duration::from_secs(second.saturating_sub(Timestamp::now().as_second()).max(0).unsigned_abs() + 1)
}

pub fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

/// What is being tried where, for the messages.
pub struct Attempt<'a> {
    /// Such as `GitLab`.
    pub kind: &'static str,
    pub name: &'a str,
    pub url: &'a str,
    /// Completes "could not ...".
    pub purpose: &'a str,
}

impl Attempt<'_> {
    pub fn parse<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        serde_json::from_slice(&answer.body)
            .map_err(|error| self.refused(&format!("the answer is not {}'s ({error})", self.kind), &self.check_url()))
    }

    pub fn admit(&self, pace: &Pace, writes: bool) -> Result<()> {
        pace.admit(writes, Instant::now()).map_err(|wait| self.limited(wait))
    }

    pub fn back_off(&self, pace: &Pace, named: Option<Duration>) -> ForgeError {
        self.limited(pace.back_off(named, Instant::now()))
    }

    /// What a failure means on any forge, once the caller has dealt with those that are particular to its own.
    pub fn rejected(&self, answer: &Answer, pace: &Pace) -> ForgeError {
        match answer.status.as_u16() {
            300..=399 => {
                let cause = format!("{}, to {}", answer.status, answer.header("location").unwrap_or_default());
                self.refused(&cause, &self.check_url())
            }
            // What the forge said is left out, since it can quote the token.
            401 => self.refused(
                "the token is not accepted",
                &format!(
                    "It may have expired or been revoked. Put a valid one in the variable that `token_env` of [forges.{}] names.",
                    self.name
                ),
            ),
            404 | 410 => self.missing(&answer.verdict(), "It is gone, or the bot may not see it."),
            429 => self.back_off(pace, answer.retry_after()),
            408 | 500.. => ForgeError::Unavailable {
                message: self.message(&answer.verdict(), &format!("If this goes on, look at {}'s log or status.", self.kind)),
                retry_after: answer.retry_after(),
            },
            _ => self.refused(&answer.verdict(), ""),
        }
    }

    pub fn unanswered(&self, error: impl Into<anyhow::Error>) -> ForgeError {
        let remedy = format!("Check that {} can be reached. {}", self.kind, self.check_url());
        self.unavailable(
            &format!("no answer ({})", forgecrew_plumbing::http::root_cause(error.into().as_ref())),
            &remedy,
        )
    }

    pub fn unavailable(&self, cause: &str, remedy: &str) -> ForgeError {
        ForgeError::Unavailable { message: self.message(cause, remedy), retry_after: None }
    }

    pub fn refused(&self, cause: &str, remedy: &str) -> ForgeError {
        ForgeError::Refused(self.message(cause, remedy))
    }

    pub fn endless(&self) -> ForgeError {
        self.refused(&format!("the list has more than {MOST_PAGES} pages"), "Check any proxy before the forge.")
    }

    pub fn missing(&self, cause: &str, remedy: &str) -> ForgeError {
        ForgeError::NotFound(self.message(cause, remedy))
    }

    pub fn check_url(&self) -> String {
        format!(
            "`url` of [forges.{}] must be the address of {}'s front page; it is {}.",
            self.name, self.kind, self.url
        )
    }

    fn limited(&self, wait: Duration) -> ForgeError {
        let seconds = wait.as_secs_f64().ceil() as u64;
        let message = self.message("its rate limit is reached", &format!("It lifts in {seconds} s."));
        ForgeError::Unavailable { message, retry_after: Some(Duration::from_secs(seconds)) }
    }

    fn message(&self, cause: &str, remedy: &str) -> String {
        format!("Could not {} on {} `{}`: {cause}. {remedy}", self.purpose, self.kind, self.name).trim_end().into()
    }
}

/// The host of a forge's address, for e-mail addresses.
pub fn host(url: &str) -> String {
    reqwest::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
}
