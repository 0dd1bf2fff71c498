//! Finding out what has happened from the forge's deliveries.

use async_trait::async_trait;
use axum::http::HeaderMap;

use crate::{ForgeEvent, Result};

#[async_trait]
pub trait Webhooks {
    /// Checks a delivery's signature and reads it, with no IO. Most deliveries hold no event for us.
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature>;
    /// Gives the events of the deliveries that have failed from that second on, oldest first. Gives `None` if the forge
    /// does not show them, so that its repositories have to be polled.
    async fn missed(&self, since: i64) -> Result<Option<Vec<ForgeEvent>>>;
}

#[derive(Debug)]
pub struct BadSignature;
