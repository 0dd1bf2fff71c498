//! HTTP to a provider: sends a request, and reads the answer within limits of time and size.

use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tokio::time::{Instant, timeout, timeout_at};

use crate::failure::ProviderFailure;
use forgecrew_plumbing::http::root_cause;

pub(crate) const MIB: u64 = 1024 * 1024;
/// While it thinks, a model may be silent for this many times the usual time.
pub(crate) const IDLE_FACTOR_WHILE_THINKING: u32 = 6;
const BOM: &[u8] = "\u{feff}".as_bytes();
const LONGEST_RETRY_AFTER: f64 = 3600.0;

/// What one event of a stream meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StreamSignal {
    Progress,
    KeepAlive,
    /// The model has begun to think, and may send nothing for long.
    Thinking,
    End,
}

/// Sends a request. Any status but success is a failure.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response, ProviderFailure> {
    let response = request.send().await.map_err(|error| {
        if error.is_connect() || error.is_builder() {
            ProviderFailure::Unreachable(root_cause(&error))
        } else {
            ProviderFailure::CutOff
        }
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
    let retry_after = retry_after.map(|seconds| seconds.ceil().min(LONGEST_RETRY_AFTER) as u64);
    let is_final = response.headers().get("x-should-retry").is_some_and(|value| value == "false");
    Err(ProviderFailure::status(
        status.as_u16(),
        &read_all(response, MIB).await.unwrap_or_default(),
        retry_after,
        is_final,
    ))
}

fn chunks(response: Response, limit: u64) -> impl Stream<Item = Result<Bytes, ProviderFailure>> {
    let mut total = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|_| ProviderFailure::CutOff)?;
        let start = if total == 0 && chunk.starts_with(BOM) { BOM.len() } else { 0 };
        total += chunk.len() as u64;
        if total > limit { Err(ProviderFailure::TooLarge { limit }) } else { Ok(chunk.slice(start..)) }
    })
}

async fn read_all(response: Response, limit: u64) -> Result<Vec<u8>, ProviderFailure> {
    chunks(response, limit).map_ok(Vec::from).try_concat().await
}

/// Gives each event's data to `take`, until the stream ends or makes no progress for `idle_timeout`.
pub(crate) async fn read_events(
    response: Response,
    limit: u64,
    idle_timeout: Duration,
    mut take: impl FnMut(&str) -> Result<StreamSignal, ProviderFailure>,
) -> Result<(), ProviderFailure> {
    // The parser panics if its first character is a BOM, and drops a last event that no blank line follows.
    let blank = || stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let mut events = pin!(blank().chain(chunks(response, limit)).chain(blank()).eventsource());
    let mut deadline = Instant::now() + idle_timeout;
    while let Some(event) = timeout_at(deadline, events.next()).await.map_err(|_| ProviderFailure::Silent)? {
        let event = event.map_err(|error| match error {
            EventStreamError::Transport(failure) => failure,
            EventStreamError::Utf8(_) | EventStreamError::Parser(_) => ProviderFailure::Garbled,
        })?;
        if event.data.trim().is_empty() || (event.event == "ping" && !event.data.trim_start().starts_with('{')) {
            continue;
        }
        match take(&event.data)? {
            StreamSignal::Progress => deadline = Instant::now() + idle_timeout,
            StreamSignal::Thinking => deadline = Instant::now() + IDLE_FACTOR_WHILE_THINKING * idle_timeout,
            StreamSignal::KeepAlive => {}
            StreamSignal::End => break,
        }
    }
    Ok(())
}

pub(crate) async fn read_json(
    response: Response,
    limit: u64,
    idle_timeout: Duration,
) -> Result<Value, ProviderFailure> {
    let body = timeout(idle_timeout, read_all(response, limit)).await.map_err(|_| ProviderFailure::Silent)??;
    if body.is_empty() {
        return Err(ProviderFailure::Empty);
    }
    serde_json::from_slice(&body)
        .map_err(|error| if error.is_eof() { ProviderFailure::CutOff } else { ProviderFailure::NotAReply })
}

/// Gives each line of a stream of JSON Lines to `take`, until the stream ends or makes no progress for `idle_timeout`.
pub(crate) async fn read_lines(
    response: Response,
    limit: u64,
    idle_timeout: Duration,
    mut take: impl FnMut(&Value) -> Result<StreamSignal, ProviderFailure>,
) -> Result<(), ProviderFailure> {
    let mut chunks = pin!(chunks(response, limit));
    let mut line = Vec::new();
    let mut deadline = Instant::now() + idle_timeout;
    loop {
        let chunk = timeout_at(deadline, chunks.next()).await.map_err(|_| ProviderFailure::Silent)?.transpose()?;
        for piece in chunk.as_deref().unwrap_or(b"\n").split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece);
            if !piece.ends_with(b"\n") || line.trim_ascii().is_empty() {
                continue;
            }
            let unread = if chunk.is_some() { ProviderFailure::Garbled } else { ProviderFailure::CutOff };
            match take(&serde_json::from_slice(&std::mem::take(&mut line)).map_err(|_| unread)?)? {
                StreamSignal::Progress | StreamSignal::Thinking => deadline = Instant::now() + idle_timeout,
                StreamSignal::KeepAlive => {}
                StreamSignal::End => return Ok(()),
            }
        }
        if chunk.is_none() {
            return Ok(());
        }
    }
}
