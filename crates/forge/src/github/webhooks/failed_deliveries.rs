//! GitHub never sends a failed delivery again, but it lets an App read them for three days.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::events;
use crate::github::api::GithubApi;
use crate::{ForgeEvent, Result};

#[derive(Deserialize)]
struct DeliverySummary {
    id: u64,
    guid: String,
    delivered_at: Timestamp,
    status_code: u16,
    event: String,
    action: Option<String>,
}

impl DeliverySummary {
    fn has_failed(&self) -> bool {
        !(200..300).contains(&self.status_code)
    }
}

#[derive(Deserialize)]
struct StoredDelivery {
    request: DeliveredRequest,
}

#[derive(Deserialize)]
struct DeliveredRequest {
    payload: Option<Box<RawValue>>,
}

/// Failed deliveries are read and not sent again, so this works even while GitHub cannot reach us.
pub(crate) async fn events_since(api: &GithubApi, since: i64) -> Result<Vec<ForgeEvent>> {
    const PURPOSE: &str = "read the App's failed deliveries";
    let is_old = |summary: &DeliverySummary| summary.delivered_at.as_second() < since;
    // GitHub's filter for failures would leave out those that were answered with a redirect.
    let listing = api.ourselves().get(PURPOSE, "app/hook/deliveries");
    let newest_first = listing.pages(|page: Vec<DeliverySummary>| page, is_old).await?;

    let mut missed = Vec::new();
    for summary in newest_first.into_iter().rev().filter(|summary| !is_old(summary) && summary.has_failed()) {
        if !events::matters(&summary.event, summary.action.as_deref().unwrap_or_default()) {
            continue;
        }
        let call = api.ourselves().get(PURPOSE, &format!("app/hook/deliveries/{}", summary.id));
        let delivery: Option<StoredDelivery> = call.tolerate(&[404]).read_if_there().await?;
        if let Some(payload) = delivery.and_then(|delivery| delivery.request.payload) {
            missed.extend(events::read(api, &summary.event, &summary.guid, payload.get().as_bytes()));
        }
    }
    Ok(missed)
}

pub(crate) async fn status_if_the_last_failed(api: &GithubApi) -> Result<Option<u16>> {
    let listing = api.ourselves().get("read the App's last delivery", "app/hook/deliveries");
    let newest: Option<Vec<DeliverySummary>> = listing.query("per_page", 1).tolerate(&[404]).read_if_there().await?;
    Ok(newest.into_iter().flatten().find(DeliverySummary::has_failed).map(|summary| summary.status_code))
}
