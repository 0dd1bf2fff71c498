//! What requests to every forge share: the client, retries, the span, rate limits and the wording of errors.
//!
//! Each forge has a request builder of its own in its `api` module, since they differ in how they address a repository,
//! renew a token, encode a body and find the next page. The builders have the same methods, with arguments in the same
//! order:
//!
//! - `get(purpose, path)` and `call(purpose, method, path)` start a request. `purpose` completes "could not ...".
//! - `tolerate(statuses)` names the failures that the caller deals with itself.
//! - `send`, `done`, `read`, `read_if_there` and `list` send it.

mod answer;
mod attempt;
pub(crate) mod pictures;
pub(crate) mod rate_limiter;

use std::time::Duration;

use axum::http::{HeaderMap, Method};
use jiff::Timestamp;
use reqwest::Url;

pub(crate) use self::answer::{Answer, read_log};
pub(crate) use self::attempt::Attempt;
use crate::{ForgeError, Result};
use forgecrew_plumbing::{http, random};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The longest pauses before the second and the third try of a read.
const PAUSE_MILLIS: [u64; 2] = [400, 2000];
/// The pauses between asking about a merge that the forge is still working out.
pub(crate) const MERGE_PAUSES: [Duration; 20] = [Duration::from_millis(750); 20];
pub(crate) const MOST_PAGES: u32 = 1000;

/// Makes a client that follows no redirect, since that would turn a POST into a GET that looks like a success.
pub(crate) fn client() -> reqwest::Result<reqwest::Client> {
    http::client().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()
}

/// Sends once, and a read up to three times. A wait that the forge names is left to the caller, who can
/// make it without holding a task.
pub(crate) async fn retrying<Sent: Future<Output = Result<Answer>>>(
    method: &Method,
    send: impl Fn() -> Sent,
) -> Result<Answer> {
    if method != Method::GET {
        return send().await;
    }
    for longest in PAUSE_MILLIS {
        match send().await {
            Err(ForgeError::Unavailable { retry_after: None, .. }) => {
                tokio::time::sleep(random::jitter(Duration::from_millis(longest))).await;
            }
            outcome => return outcome,
        }
    }
    send().await
}

/// Gives the span that covers one HTTP exchange with a forge. `path` must hold no query and no secret.
pub(crate) fn request_span(forge: &str, method: &Method, path: &str) -> tracing::Span {
    tracing::debug_span!("forge_request", forge, %method, path)
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Gives the time from now to that second, and one second more.
pub(crate) fn until(second: i64) -> Duration {
    Duration::from_secs(second.saturating_sub(Timestamp::now().as_second()).max(0).unsigned_abs() + 1)
}

pub(crate) fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or_default()
}

/// Gives the host of an address, or nothing if it is no URL.
pub(crate) fn host(url: &str) -> String {
    Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
}

/// Gives the path of an address without its query, or nothing if it is no URL.
pub(crate) fn path(url: &str) -> String {
    Url::parse(url).map(|url| url.path().to_owned()).unwrap_or_default()
}
