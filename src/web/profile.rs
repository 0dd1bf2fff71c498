//! A person's own profile. The page's secret stays in their browser, and they vouch for it by posting its digest.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use serde_json::json;

use crate::engine::Engine;
use crate::knowledge;
use forgecrew_domain::ids::short_hash;
use forgecrew_plumbing::random;

pub fn router() -> Router<super::Site> {
    let begin = async || Redirect::to(&format!("profile/{}", random::id(32)));
    Router::new().route("/profile", get(begin)).route("/profile/{secret}", get(show))
}

async fn show(State(engine): State<Arc<Engine>>, Path(secret): Path<String>) -> Response {
    let code = short_hash(secret, 10);
    let facts = async {
        let Some((forge, login, since)) = engine.store.profile_on(&code).await? else {
            return forgecrew_store::Result::Ok(json!({ "code": code, "login": null }));
        };
        Ok(
            json!({ "skills": knowledge::skills(&engine.store, &forge, &login, since).await?, "login": login, "since": since }),
        )
    };
    let private = [
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CONTENT_SECURITY_POLICY, super::PLAIN_PAGE),
    ];
    match facts.await {
        Ok(facts) => (private, super::page("Your profile", "profile", facts)).into_response(),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "The database does not answer.\n").into_response(),
    }
}
