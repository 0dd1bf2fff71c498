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

use super::draft::Beat;
use super::fault::Fault;
use forgecrew_plumbing::http::root_cause;

pub const MIB: u64 = 1024 * 1024;
/// How many times the usual silence a model may keep while it thinks.
pub const PATIENCE_WITH_THINKING: u32 = 6;
const BOM: &[u8] = "\u{feff}".as_bytes();
const LONGEST_RETRY_AFTER: f64 = 3600.0;

/// Any status but success is a fault.
pub async fn send(request: RequestBuilder) -> Result<Response, Fault> {
    let response = request.send().await.map_err(|error| {
        if error.is_connect() || error.is_builder() { Fault::Unreachable(root_cause(&error)) } else { Fault::CutOff }
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<f64>().ok());
    let retry_after = retry_after.map(|seconds| seconds.ceil().min(LONGEST_RETRY_AFTER) as u64);
    let is_final = response.headers().get("x-should-retry").is_some_and(|value| value == "false");
    Err(Fault::status(status.as_u16(), &read_all(response, MIB).await.unwrap_or_default(), retry_after, is_final))
}

fn chunks(response: Response, limit: u64) -> impl Stream<Item = Result<Bytes, Fault>> {
    let mut total = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|_| Fault::CutOff)?;
        let start = if total == 0 && chunk.starts_with(BOM) { BOM.len() } else { 0 };
        total += chunk.len() as u64;
        if total > limit { Err(Fault::TooLarge { limit }) } else { Ok(chunk.slice(start..)) }
    })
}

async fn read_all(response: Response, limit: u64) -> Result<Vec<u8>, Fault> {
    chunks(response, limit).map_ok(Vec::from).try_concat().await
}

/// Gives each event's data to `take`, until the stream ends or makes no progress for `patience`.
pub async fn read_events(
    response: Response,
    limit: u64,
    patience: Duration,
    mut take: impl FnMut(&str) -> Result<Beat, Fault>,
) -> Result<(), Fault> {
    // The parser panics if its first character is a BOM, and drops a last event that no blank line follows.
    let blank = || stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
    let mut events = pin!(blank().chain(chunks(response, limit)).chain(blank()).eventsource());
    let mut deadline = Instant::now() + patience;
    while let Some(event) = timeout_at(deadline, events.next()).await.map_err(|_| Fault::Silent)? {
        let event = event.map_err(|error| match error {
            EventStreamError::Transport(fault) => fault,
            EventStreamError::Utf8(_) | EventStreamError::Parser(_) => Fault::Garbled,
        })?;
        if event.data.trim().is_empty() || (event.event == "ping" && !event.data.trim_start().starts_with('{')) {
            continue;
        }
        match take(&event.data)? {
            Beat::Progress => deadline = Instant::now() + patience,
            Beat::Thinking => deadline = Instant::now() + PATIENCE_WITH_THINKING * patience,
            Beat::KeepAlive => {}
            Beat::End => break,
        }
    }
    Ok(())
}

pub async fn read_json(response: Response, limit: u64, patience: Duration) -> Result<Value, Fault> {
    let body = timeout(patience, read_all(response, limit)).await.map_err(|_| Fault::Silent)??;
    if body.is_empty() {
        return Err(Fault::Empty);
    }
    serde_json::from_slice(&body).map_err(|error| if error.is_eof() { Fault::CutOff } else { Fault::NotAReply })
}

/// The same as `read_events`, for a stream of JSON Lines.
pub async fn read_lines(
    response: Response,
    limit: u64,
    patience: Duration,
    mut take: impl FnMut(&Value) -> Result<Beat, Fault>,
) -> Result<(), Fault> {
    let mut chunks = pin!(chunks(response, limit));
    let (mut line, mut deadline) = (Vec::new(), Instant::now() + patience);
    loop {
        let chunk = timeout_at(deadline, chunks.next()).await.map_err(|_| Fault::Silent)?.transpose()?;
        for piece in chunk.as_deref().unwrap_or(b"\n").split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece);
            if !piece.ends_with(b"\n") || line.trim_ascii().is_empty() {
                continue;
            }
            let unread = if chunk.is_some() { Fault::Garbled } else { Fault::CutOff };
            match take(&serde_json::from_slice(&std::mem::take(&mut line)).map_err(|_| unread)?)? {
                Beat::Progress | Beat::Thinking => deadline = Instant::now() + patience,
                Beat::KeepAlive => {}
                Beat::End => return Ok(()),
            }
        }
        if chunk.is_none() {
            return Ok(());
        }
    }
}
