//! A person's own profile. The page's secret stays in their browser, and they claim the page by posting its digest.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;

use super::messages::ProfilePage;
use crate::engine::Engine;
use crate::knowledge;
use forgecrew_domain::ids::short_hash;
use forgecrew_plumbing::random;
use forgecrew_store::{Store, StoreError};

pub(super) fn router() -> Router<super::AppState> {
    let begin = async || Redirect::to(&format!("profile/{}", random::id(32)));
    Router::new().route("/profile", get(begin)).route("/profile/{secret}", get(show))
}

async fn show(State(engine): State<Arc<Engine>>, Path(secret): Path<String>) -> Response {
    let private = [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CONTENT_SECURITY_POLICY, super::PLAIN_PAGE_POLICY),
    ];
    match load(&engine.store, short_hash(secret, 10)).await {
        Ok(profile) => (private, super::plain_page("Your profile", &profile)).into_response(),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "The database does not answer.\n").into_response(),
    }
}

async fn load(store: &Store, code: String) -> Result<ProfilePage, StoreError> {
    let Some((forge, login, since)) = store.profile_on(&code).await? else {
        return Ok(ProfilePage { code, ..ProfilePage::default() });
    };
    let skills = knowledge::skills(store, &forge, &login, since).await?;
    Ok(ProfilePage { code, login: Some(login), since: Some(since), skills })
}
