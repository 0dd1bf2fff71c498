//! Any bytes as a provider's answer.

use std::time::Duration;

use futures_util::stream;

use crate::dialects::partial_reply::PartialReply;
use crate::{dialects, replay};
use forgecrew_config::Dialect;
use forgecrew_domain::chat::Reply;

/// `form` picks the dialect and the type of content. The answer comes in pieces of that size.
pub async fn reply(form: u8, answer: &[u8], piece: usize) -> Option<Reply> {
    let (_, dialect) = Dialect::ALL[usize::from(form % 4)];
    let content = ["text/event-stream", "application/json"][usize::from(form / 4 % 2)];
    let pieces: Vec<Result<_, std::io::Error>> = answer.chunks(piece).map(|it| Ok(it.to_vec())).collect();
    let response = hyper::Response::builder()
        .header("content-type", content)
        .body(reqwest::Body::wrap_stream(stream::iter(pieces)));
    let mut partial = PartialReply::default();
    dialects::read_reply(dialect, response.ok()?.into(), u64::MAX, Duration::from_secs(60), &mut partial).await.ok()?;
    partial.finish(&replay::model("a", "b"))
}
