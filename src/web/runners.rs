//! The routes that runners use. Each takes the runner's key.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};

use crate::engine::{Engine, Turned};
use forgecrew_plumbing::http::bearer;
use forgecrew_sandbox::runner::{Hello, Holdings, MOST_REPLY_BYTES, Poll, Welcome, Work};

/// Of all but a reply, which is read only from a paired runner.
const BODY_LIMIT: usize = 64 << 10;

type It = State<Arc<Engine>>;

pub fn router() -> Router<super::Site> {
    Router::new()
        .route("/runners/hello", post(hello))
        .route("/runners/poll", post(poll))
        .route("/runners/holdings", post(holdings))
        .route("/runners/goodbye", post(goodbye))
        .route("/runners/calls/{id}", get(request).post(reply))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
}

impl IntoResponse for Turned {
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

async fn hello(State(engine): It, headers: HeaderMap, Json(hello): Json<Hello>) -> Result<Json<Welcome>, Turned> {
    engine.greet_runner(bearer(&headers), &hello).await.map(Json)
}

async fn poll(State(engine): It, headers: HeaderMap, Json(poll): Json<Poll>) -> Result<Json<Work>, Turned> {
    engine.poll_for_runner(bearer(&headers), poll).await.map(Json)
}

async fn holdings(State(engine): It, headers: HeaderMap) -> Result<Json<Holdings>, Turned> {
    Ok(Json(engine.holdings_of(&engine.identify_runner(bearer(&headers)).await?).await?))
}

async fn goodbye(State(engine): It, headers: HeaderMap, Json(last): Json<Poll>) -> Result<(), Turned> {
    Ok(engine.part_with_runner(&engine.identify_runner(bearer(&headers)).await?, &last.session).await?)
}

async fn request(State(engine): It, Path(id): Path<i64>, headers: HeaderMap) -> Result<Vec<u8>, Turned> {
    let runner = engine.identify_runner(bearer(&headers)).await?;
    engine.store.request(&runner, id).await?.ok_or_else(|| Turned::Refused("That has been called off.".into()))
}

async fn reply(State(engine): It, Path(id): Path<i64>, headers: HeaderMap, body: Body) -> Result<(), Turned> {
    let runner = engine.identify_runner(bearer(&headers)).await?;
    let reply = to_bytes(body, MOST_REPLY_BYTES)
        .await
        .map_err(|_| Turned::Refused("The reply is too large, or broke off.".into()))?;
    Ok(engine.take_reply(&runner, id, reply.into()).await?)
}
