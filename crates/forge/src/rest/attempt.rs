//! Errors that say what was tried on which forge, and what to do about it.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::rate_limiter::RateLimiter;
use super::{Answer, MOST_PAGES};
use crate::{ForgeError, Result};
use forgecrew_plumbing::http;

/// What is being tried on which forge. It words the errors of a request.
pub(crate) struct Attempt<'a> {
    /// The kind of forge, such as `GitLab`.
    pub kind: &'static str,
    pub name: &'a str,
    pub url: &'a str,
    /// The purpose completes the sentence "could not ...".
    pub purpose: &'a str,
}

impl Attempt<'_> {
    pub(crate) fn parse<T: DeserializeOwned>(&self, answer: &Answer) -> Result<T> {
        serde_json::from_slice(&answer.body)
            .map_err(|error| self.refused(&format!("the answer is not {}'s ({error})", self.kind), &self.url_remedy()))
    }

    /// Gives `None` for a failure, which the caller has chosen to tolerate.
    pub(crate) fn parse_if_there<T: DeserializeOwned>(&self, answer: &Answer) -> Result<Option<T>> {
        if answer.status.is_success() { self.parse(answer).map(Some) } else { Ok(None) }
    }

    pub(crate) fn admit(&self, rate_limiter: &RateLimiter, counts_as_a_write: bool) -> Result<()> {
        rate_limiter.admit(counts_as_a_write, Instant::now()).map_err(|wait| self.rate_limited(wait))
    }

    pub(crate) fn back_off(&self, rate_limiter: &RateLimiter, named_wait: Option<Duration>) -> ForgeError {
        self.rate_limited(rate_limiter.back_off(named_wait, Instant::now()))
    }

    /// Gives the error for a failure on any forge, once the caller has dealt with those that are particular to its own.
    pub(crate) fn rejected(&self, answer: &Answer, rate_limiter: &RateLimiter) -> ForgeError {
        match answer.status.as_u16() {
            300..=399 => {
                let cause = format!("{}, to {}", answer.status, answer.header("location").unwrap_or_default());
                self.refused(&cause, &self.url_remedy())
            }
            // What the forge said is left out, since it can quote the token.
            401 => {
                let remedy = format!(
                    "It may have expired or been revoked. Put a valid one in the variable that `token_env` of \
                     [forges.{}] names.",
                    self.name
                );
                self.refused("the token is not accepted", &remedy)
            }
            404 | 410 => self.missing(&answer.status_and_message(), "It is gone, or the bot may not see it."),
            429 => self.back_off(rate_limiter, answer.retry_after()),
            408 | 500.. => {
                let remedy = format!("If this goes on, look at {}'s log or status.", self.kind);
                let message = self.message(&answer.status_and_message(), &remedy);
                ForgeError::Unavailable { message, retry_after: answer.retry_after() }
            }
            _ => self.refused(&answer.status_and_message(), ""),
        }
    }

    pub(crate) fn unanswered(&self, error: impl Into<anyhow::Error>) -> ForgeError {
        let remedy = format!("Check that {} can be reached. {}", self.kind, self.url_remedy());
        self.unavailable(&format!("no answer ({})", http::root_cause(error.into().as_ref())), &remedy)
    }

    pub(crate) fn unavailable(&self, cause: &str, remedy: &str) -> ForgeError {
        ForgeError::Unavailable { message: self.message(cause, remedy), retry_after: None }
    }

    pub(crate) fn refused(&self, cause: &str, remedy: &str) -> ForgeError {
        ForgeError::Refused(self.message(cause, remedy))
    }

    pub(crate) fn too_many_pages(&self) -> ForgeError {
        self.refused(&format!("the list has more than {MOST_PAGES} pages"), "Check any proxy before the forge.")
    }

    pub(crate) fn missing(&self, cause: &str, remedy: &str) -> ForgeError {
        ForgeError::NotFound(self.message(cause, remedy))
    }

    pub(crate) fn url_remedy(&self) -> String {
        format!(
            "`url` of [forges.{}] must be the address of {}'s front page; it is {}.",
            self.name, self.kind, self.url
        )
    }

    fn rate_limited(&self, wait: Duration) -> ForgeError {
        let seconds = wait.as_secs_f64().ceil() as u64;
        let message = self.message("its rate limit is reached", &format!("It lifts in {seconds} s."));
        ForgeError::Unavailable { message, retry_after: Some(Duration::from_secs(seconds)) }
    }

    fn message(&self, cause: &str, remedy: &str) -> String {
        format!("Could not {} on {} `{}`: {cause}. {remedy}", self.purpose, self.kind, self.name).trim_end().into()
    }
}
