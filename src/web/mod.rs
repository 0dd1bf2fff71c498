//! The HTTP face of `serve`: webhooks, health, metrics, the status page, the broker, runners, profiles, and the set-up page.

mod access;
mod broker;
mod limits;
mod profile;
mod rights;
mod runners;
mod sessions;
mod set_up;
mod status;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRef, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};

pub use self::sessions::Doors;
pub use self::set_up::SetUp;
use crate::engine::Engine;
use forgecrew_crew::templates::render;
use forgecrew_forge::BadSignature;
use forgecrew_sandbox::broker::Token;

/// The most that a forge sends. Anything larger gets 413.
const BODY_LIMIT: usize = 25 << 20;

/// The policy of what `page` makes: its own style, and nothing else.
const PLAIN_PAGE: &str = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'";

type Answer = (StatusCode, &'static str);

#[derive(Clone)]
struct Site {
    engine: Arc<Engine>,
    doors: Arc<Doors>,
}

impl FromRef<Site> for Arc<Engine> {
    fn from_ref(site: &Site) -> Self {
        site.engine.clone()
    }
}

pub fn router(engine: Arc<Engine>, broker: Option<Token>, doors: Doors) -> Router {
    let site = Site { engine, doors: doors.into() };
    routes(broker).route_layer(from_fn_with_state(site.clone(), access::guard)).with_state(site)
}

fn routes(broker: Option<Token>) -> Router<Site> {
    Router::new()
        .route("/webhooks/{name}", post(webhook).layer(DefaultBodyLimit::max(BODY_LIMIT)))
        .route(
            "/setup/{*rest}",
            get(async || (StatusCode::NOT_FOUND, "The set-up is over. `forgecrew doctor` says what is left to do.\n")),
        )
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .merge(status::router())
        .merge(sessions::router())
        .merge(runners::router())
        .merge(profile::router())
        .merge(broker.map(broker::router).unwrap_or_default())
}

async fn webhook(
    State(engine): State<Arc<Engine>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let Some(forge) = engine.forges.get(&name) else {
        return (
            StatusCode::NOT_FOUND,
            "No such forge: the path ends in the NAME of a [forges.NAME] in forgecrew.toml.\n",
        );
    };
    let answer = match forge.receive(&headers, &body) {
        Err(BadSignature) => {
            engine.count_a_bad_signature();
            tracing::warn!(
                forge = name,
                "a webhook had a wrong signature; correct its secret on the forge, or run `forgecrew connect` again"
            );
            (StatusCode::UNAUTHORIZED, "The signature is missing or wrong. Check the webhook's secret.\n")
        }
        Ok(events) if events.is_empty() => (StatusCode::OK, "Ignored.\n"),
        Ok(events) => match engine.accept(&name, &events).await {
            Ok(()) => (StatusCode::ACCEPTED, "Stored.\n"),
            Err(error) => {
                tracing::error!(forge = name, "a webhook could not be stored: {error}");
                (StatusCode::SERVICE_UNAVAILABLE, "This could not be stored. Deliver it again.\n")
            }
        },
    };
    let result = match answer.0 {
        StatusCode::ACCEPTED => "stored",
        StatusCode::OK => "ignored",
        StatusCode::UNAUTHORIZED => "bad_signature",
        _ => "not_stored",
    };
    engine.counters.add("webhooks_total", result);
    answer
}

async fn metrics(State(engine): State<Arc<Engine>>) -> Response {
    match engine.metrics().await {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response(),
        Err(error) => {
            tracing::error!("the metrics cannot be read: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "The database does not answer.\n").into_response()
        }
    }
}

async fn ready(State(Site { engine, doors }): State<Site>) -> Answer {
    const ANSWER_LASTS: Duration = Duration::from_secs(1);
    const PATIENCE: Duration = Duration::from_secs(10);
    // Anyone may ask, so that must not cause a write each time.
    let mut last_write = doors.last_write.lock().await;
    if last_write.is_none_or(|at| at.elapsed() > ANSWER_LASTS) {
        let written = tokio::time::timeout(PATIENCE, engine.store.try_a_write()).await;
        *last_write = matches!(written, Ok(Ok(()))).then(Instant::now);
    }
    match *last_write {
        _ if engine.is_draining() => (StatusCode::SERVICE_UNAVAILABLE, "Stopping.\n"),
        Some(_) => (StatusCode::OK, "ok\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "The database does not answer, or cannot be written.\n"),
    }
}

/// A template under `pages/`, in the frame that all share.
fn page(title: &str, name: &str, facts: serde_json::Value) -> Html<String> {
    let main = render(&format!("pages/{name}"), facts);
    Html(render("pages/frame", serde_json::json!({ "title": title, "main": main })).to_string())
}
