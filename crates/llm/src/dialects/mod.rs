//! The forms that requests and replies take. Each dialect writes a `body`, and reads a reply into a [`PartialReply`].

pub(crate) mod chat;
pub(crate) mod messages;
mod ollama;
pub(crate) mod partial_reply;
pub(crate) mod reasoning_binding;
mod responses;
pub(crate) mod shared;

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response};
use serde_json::{Map, Value};

use self::partial_reply::PartialReply;
use crate::client::transport::{read_events, read_json, read_lines};
use crate::failure::ProviderFailure;
use forgecrew_config::{Dialect, Service};
use forgecrew_domain::chat::Request;

/// Adds the body of a call, in the provider's dialect. `options` are the operator's own for the model.
pub(crate) fn with_body(
    post: RequestBuilder,
    request: Request,
    service: &Service,
    options: Map<String, Value>,
) -> RequestBuilder {
    match service.dialect() {
        Dialect::Chat => post.json(&chat::body(request, service, options)),
        Dialect::Responses => post.json(&responses::body(request, service, options)),
        Dialect::Messages => post.json(&messages::body(request, service, options)),
        Dialect::Ollama => post.json(&ollama::body(request, options)),
    }
}

/// Reads a reply of at most `limit` bytes, in any of the forms that the dialect has.
pub(crate) async fn read_reply(
    dialect: Dialect,
    response: Response,
    limit: u64,
    idle_timeout: Duration,
    partial: &mut PartialReply,
) -> Result<(), ProviderFailure> {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    if content_type.starts_with("text/html") {
        return Err(ProviderFailure::WebPage);
    }
    if content_type.starts_with("text/event-stream") {
        return read_event_stream(dialect, response, limit, idle_timeout, partial).await;
    }
    let take_whole = match dialect {
        Dialect::Ollama => {
            return read_lines(response, limit, idle_timeout, |line| ollama::take_line(partial, line)).await;
        }
        Dialect::Messages => messages::take_whole,
        Dialect::Responses => responses::take_whole,
        Dialect::Chat => chat::take_whole,
    };
    take_whole(partial, &read_json(response, limit, idle_timeout).await?)
}

async fn read_event_stream(
    dialect: Dialect,
    response: Response,
    limit: u64,
    idle_timeout: Duration,
    partial: &mut PartialReply,
) -> Result<(), ProviderFailure> {
    let take_event = match dialect {
        Dialect::Messages => messages::take_event,
        Dialect::Responses => responses::take_event,
        Dialect::Chat | Dialect::Ollama => chat::take_event,
    };
    let mut is_empty = true;
    let take = |data: &str| {
        is_empty = false;
        take_event(partial, data)
    };
    match read_events(response, limit, idle_timeout, take).await {
        Ok(()) if is_empty => Err(ProviderFailure::Empty),
        // If the model had finished, only the usage is lost, and the reservation covers that.
        Err(ProviderFailure::CutOff | ProviderFailure::Silent) if partial.stop.is_some() => Ok(()),
        result => result,
    }
}
