//! GitHub never sends a failed delivery again, but it lets an App read them for three days.

use axum::http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::{Api, Who};
use super::webhook;
use crate::{ForgeEvent, Result};

#[derive(Deserialize)]
struct Item {
    id: u64,
    guid: String,
    delivered_at: Timestamp,
    status_code: u16,
    event: String,
    action: Option<String>,
}

impl Item {
    fn has_failed(&self) -> bool {
        !(200..300).contains(&self.status_code)
    }
}

#[derive(Deserialize)]
struct Delivery {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    payload: Option<Box<RawValue>>,
}

/// They are read, and not redelivered, so this works even while GitHub cannot reach us.
pub async fn failed(api: &Api, since: i64) -> Result<Vec<ForgeEvent>> {
    const PURPOSE: &str = "read the App's failed deliveries";
    let is_old = |item: &Item| item.delivered_at.as_second() < since;
    // GitHub's filter for failures would leave out those that were answered with a redirect.
    let listing = api.call(Who::Ourselves, Method::GET, "app/hook/deliveries", PURPOSE);
    let newest_first = listing.pages(|page: Vec<Item>| page, is_old).await?;

    let mut events = Vec::new();
    for item in newest_first.into_iter().rev().filter(|item| !is_old(item) && item.has_failed()) {
        if webhook::matters(&item.event, item.action.as_deref().unwrap_or_default()) {
            let call = api.call(Who::Ourselves, Method::GET, &format!("app/hook/deliveries/{}", item.id), PURPOSE);
            let payload = call.expect(&[404]).read_if_there::<Delivery>().await?.and_then(|it| it.request.payload);
            events.extend(
                payload.iter().flat_map(|body| webhook::read(api, &item.event, &item.guid, body.get().as_bytes())),
            );
        }
    }
    Ok(events)
}

pub async fn status_if_the_last_failed(api: &Api) -> Result<Option<u16>> {
    let listing = api.call(Who::Ourselves, Method::GET, "app/hook/deliveries", "read the App's last delivery");
    let newest: Option<Vec<Item>> = listing.query("per_page", 1).expect(&[404]).read_if_there().await?;
    Ok(newest.into_iter().flatten().find(Item::has_failed).map(|item| item.status_code))
}
