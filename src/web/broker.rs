//! The routes that the broker uses. Each takes the token that the two share.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use crate::engine::Engine;
use forgecrew_domain::environment::Segment;
use forgecrew_sandbox::broker::{DECISION_ROUTE, STARTED_ROUTE, Token};
use forgecrew_store::StoreError;

pub(super) fn router(token: Token) -> Router<super::AppState> {
    Router::new()
        .route(&format!("{DECISION_ROUTE}/{{site}}"), get(decision))
        .route(STARTED_ROUTE, post(started))
        .route_layer(from_fn_with_state(token, require_the_token))
}

async fn require_the_token(State(token): State<Token>, request: Request, next: Next) -> Response {
    if !token.admits(request.headers()) {
        return (StatusCode::UNAUTHORIZED, "The token is missing or wrong.\n").into_response();
    }
    next.run(request).await
}

async fn decision(State(engine): State<Arc<Engine>>, Path(sandbox): Path<Segment>) -> impl IntoResponse {
    engine.environments.decision_for_the_broker(&sandbox).await.map(Json).map_err(failed)
}

async fn started(State(engine): State<Arc<Engine>>) -> Result<(), StatusCode> {
    engine.environments.wake_all_runs().await.map_err(failed)
}

fn failed(error: StoreError) -> StatusCode {
    tracing::error!("the broker could not be answered: {error}");
    StatusCode::SERVICE_UNAVAILABLE
}
