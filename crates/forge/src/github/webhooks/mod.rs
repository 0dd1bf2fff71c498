//! GitHub's webhooks.

mod events;
pub(super) mod failed_deliveries;

use async_trait::async_trait;
use axum::http::HeaderMap;

pub(super) use self::events::{FURTHER_EVENTS, THREAD_EVENTS};
use super::Github;
use crate::{BadSignature, ForgeEvent, Result, Webhooks, rest, signature};

#[async_trait]
impl Webhooks for Github {
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        signature::hub(self.webhook_secret.as_ref(), headers, body)?;
        let event = rest::header(headers, "x-github-event").unwrap_or_default();
        let guid = rest::header(headers, "x-github-delivery").unwrap_or_default();
        Ok(events::read(&self.api, event, guid, body))
    }

    /// Only an App can read its deliveries.
    async fn missed(&self, since: i64) -> Result<Option<Vec<ForgeEvent>>> {
        if self.api.app().is_none() || self.webhook_secret.is_none() {
            return Ok(None);
        }
        failed_deliveries::events_since(&self.api, since).await.map(Some)
    }
}
