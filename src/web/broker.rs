//! The routes that the broker uses. Each takes the token that the two share.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};

use crate::engine::Engine;
use forgecrew_domain::environment::Segment;
use forgecrew_sandbox::broker::{DECISION_ROUTE, STARTED_ROUTE, Token};
use forgecrew_store::StoreError;

pub fn router(token: Token) -> Router<super::Site> {
    type It = State<Arc<Engine>>;
    let admit = async |State(token): State<Token>, request: Request, next: Next| match token.admits(request.headers()) {
        true => next.run(request).await,
        false => (StatusCode::UNAUTHORIZED, "The token is missing or wrong.\n").into_response(),
    };
    let decision =
        async |State(engine): It, Path(site): Path<Segment>| engine.decision(&site).await.map(Json).map_err(failed);
    Router::new()
        .route(&format!("{DECISION_ROUTE}/{{site}}"), get(decision))
        .route(STARTED_ROUTE, post(async |State(engine): It| engine.wake_all().await.map_err(failed)))
        .route_layer(from_fn_with_state(token, admit))
}

fn failed(error: StoreError) -> StatusCode {
    tracing::error!("the broker could not be answered: {error}");
    StatusCode::SERVICE_UNAVAILABLE
}
