//! The routes that runners use. Each takes the runner's key.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use crate::engine::Engine;
use crate::engine::runners::RunnerRejection;
use forgecrew_plumbing::http::bearer;
use forgecrew_sandbox::runner::{Hello, Holdings, MOST_REPLY_BYTES, Poll, Welcome, Work};

/// A reply may be larger, because it is read only from a paired runner.
const BODY_LIMIT: usize = 64 << 10;

type EngineState = State<Arc<Engine>>;

pub(super) fn router() -> Router<super::AppState> {
    Router::new()
        .route("/runners/hello", post(hello))
        .route("/runners/poll", post(poll))
        .route("/runners/holdings", post(holdings))
        .route("/runners/goodbye", post(goodbye))
        .route("/runners/calls/{id}", get(request).post(reply))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
}

impl IntoResponse for RunnerRejection {
    fn into_response(self) -> Response {
        match self {
            Self::CutOff => {
                (StatusCode::GONE, "The server has revoked this runner's key, or does not know it.").into_response()
            }
            Self::Refused(why) => (StatusCode::CONFLICT, why).into_response(),
            Self::Busy(why) => {
                tracing::warn!("a runner has to try again: {why}");
                StatusCode::SERVICE_UNAVAILABLE.into_response()
            }
        }
    }
}

async fn hello(
    State(engine): EngineState,
    headers: HeaderMap,
    Json(hello): Json<Hello>,
) -> Result<Json<Welcome>, RunnerRejection> {
    engine.runners.greet(bearer(&headers), &hello).await.map(Json)
}

async fn poll(
    State(engine): EngineState,
    headers: HeaderMap,
    Json(poll): Json<Poll>,
) -> Result<Json<Work>, RunnerRejection> {
    engine.runners.answer_a_poll(bearer(&headers), poll).await.map(Json)
}

async fn holdings(State(engine): EngineState, headers: HeaderMap) -> Result<Json<Holdings>, RunnerRejection> {
    let runner = engine.runners.identify(bearer(&headers)).await?;
    Ok(Json(engine.runners.holdings_of(&runner).await?))
}

async fn goodbye(
    State(engine): EngineState,
    headers: HeaderMap,
    Json(last): Json<Poll>,
) -> Result<(), RunnerRejection> {
    let runner = engine.runners.identify(bearer(&headers)).await?;
    Ok(engine.runners.end_session(&runner, &last.session).await?)
}

async fn request(
    State(engine): EngineState,
    Path(id): Path<i64>,
    headers: HeaderMap,
) -> Result<Vec<u8>, RunnerRejection> {
    let runner = engine.runners.identify(bearer(&headers)).await?;
    engine.store.request(&runner, id).await?.ok_or_else(|| RunnerRejection::Refused("That has been called off.".into()))
}

async fn reply(
    State(engine): EngineState,
    Path(id): Path<i64>,
    headers: HeaderMap,
    body: Body,
) -> Result<(), RunnerRejection> {
    let runner = engine.runners.identify(bearer(&headers)).await?;
    let reply = to_bytes(body, MOST_REPLY_BYTES)
        .await
        .map_err(|_| RunnerRejection::Refused("The reply is too large, or broke off.".into()))?;
    Ok(engine.runners.take_reply(&runner, id, reply.into()).await?)
}
