//! A forge's answer to a request, and what its headers and its body say.

use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use serde_json::Value;

use super::{Attempt, header, until};
use crate::Result;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_plumbing::http;

const LOG_TIMEOUT: Duration = Duration::from_secs(300);
const MOST_LOG_BYTES: usize = 500_000_000;
const MOST_QUOTED: usize = 300;

#[derive(Clone)]
pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub(crate) async fn receive(request: reqwest::RequestBuilder, attempt: &Attempt<'_>) -> Result<Self> {
        let failed = |error: reqwest::Error| {
            if error.is_builder() {
                attempt.refused("no request could be made", &format!("Check the token of [forges.{}].", attempt.name))
            } else {
                attempt.unanswered(error)
            }
        };
        let response = request.send().await.map_err(failed)?;
        let status = response.status();
        let headers = response.headers().clone();
        let body = http::read(reqwest::Body::from(response)).await;
        Ok(Self { status, headers, body: body.map_err(|cause| attempt.unanswered(anyhow::Error::msg(cause)))? })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    /// Reads `Retry-After`, which is in seconds or a date.
    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?;
        let date = || Some(until(jiff::fmt::rfc2822::parse(value).ok()?.timestamp().as_second()));
        value.parse().ok().map(Duration::from_secs).or_else(date)
    }

    /// Gives the query of the next page. The link's host and path are not used, so no token can be led elsewhere.
    pub(crate) fn next_query(&self) -> Option<String> {
        let link = self.header("link")?.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('>')?.0.split_once('?')?.1.to_owned())
    }

    /// Gives the forge's own words for a failure.
    pub(crate) fn error_message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let parts = ["message", "error", "error_description", "errors"].map(|key| match &body[key] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        });
        parts.join(" ").trim().chars().take(MOST_QUOTED).collect()
    }

    /// Gives the status, with the forge's own words if they add to it.
    pub(crate) fn status_and_message(&self) -> String {
        let status = self.status.to_string();
        let message = self.error_message();
        if status.contains(&message) { status } else { format!("{status} ({message})") }
    }
}

/// Streams a CI log into an excerpt. The answer has a body only if it is a failure.
pub(crate) async fn read_log(
    request: reqwest::RequestBuilder,
    attempt: &Attempt<'_>,
    into: &mut Excerpt,
) -> Result<Answer> {
    let unanswered = |error: reqwest::Error| attempt.unanswered(error.without_url());
    let mut response = request.timeout(LOG_TIMEOUT).send().await.map_err(unanswered)?;
    let status = response.status();
    let headers = response.headers().clone();
    let mut read = 0;
    while let Some(chunk) = response.chunk().await.map_err(unanswered)? {
        read += chunk.len();
        if !status.is_success() {
            return Ok(Answer { status, headers, body: chunk });
        }
        if read > MOST_LOG_BYTES {
            return Err(attempt.refused("it has more than 500 MB", ""));
        }
        into.push(&chunk);
    }
    Ok(Answer { status, headers, body: Bytes::new() })
}
