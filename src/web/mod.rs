//! The routes of `serve`: webhooks, health, metrics, the status page, the broker, runners, profiles and the set-up.

mod access;
mod auth;
mod broker;
mod limits;
mod messages;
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

pub(crate) use self::auth::Auth;
use self::limits::RateLimiter;
use self::messages::Frame;
pub(crate) use self::set_up::SetUp;
use self::status::ReadableThreads;
use crate::engine::Engine;
use crate::engine::telemetry::metrics::{WebhookResult, scrape};
use forgecrew_crew::Render;
use forgecrew_forge::BadSignature;
use forgecrew_sandbox::broker::Token;

/// The most that a forge sends. Anything larger gets 413.
const BODY_LIMIT: usize = 25 << 20;

/// A page from `plain_page` may use its own style, and nothing else.
const PLAIN_PAGE_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; base-uri 'none'";

type TextResponse = (StatusCode, &'static str);

#[derive(Clone)]
struct AppState {
    engine: Arc<Engine>,
    auth: Arc<Auth>,
    rate_limiter: Arc<RateLimiter>,
    readable_threads: Arc<ReadableThreads>,
    /// When `/readyz` last found that the database can be written.
    last_test_write: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

impl FromRef<AppState> for Arc<Engine> {
    fn from_ref(app: &AppState) -> Self {
        app.engine.clone()
    }
}

pub(crate) fn router(engine: Arc<Engine>, broker: Option<Token>, auth: Auth) -> Router {
    let app = AppState {
        engine,
        auth: auth.into(),
        rate_limiter: Arc::default(),
        readable_threads: Arc::default(),
        last_test_write: Arc::default(),
    };
    routes(broker).route_layer(from_fn_with_state(app.clone(), access::guard)).with_state(app)
}

fn routes(broker: Option<Token>) -> Router<AppState> {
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
) -> TextResponse {
    let Ok(forge) = engine.forges.named(&name) else {
        return (
            StatusCode::NOT_FOUND,
            "No such forge: the path ends in the NAME of a [forges.NAME] in forgecrew.toml.\n",
        );
    };
    let result = match forge.receive(&headers, &body) {
        Err(BadSignature) => {
            engine.metrics.bad_signatures.count_one();
            tracing::warn!(
                forge = name,
                "a webhook had a wrong signature; correct its secret on the forge, or run `forgecrew connect` again"
            );
            WebhookResult::BadSignature
        }
        Ok(events) if events.is_empty() => WebhookResult::Ignored,
        Ok(events) => match engine.intake.accept(&name, &events).await {
            Ok(()) => WebhookResult::Stored,
            Err(error) => {
                tracing::error!(forge = name, "a webhook could not be stored: {error}");
                WebhookResult::NotStored
            }
        },
    };
    engine.metrics.count_webhook(result);
    match result {
        WebhookResult::Stored => (StatusCode::ACCEPTED, "Stored.\n"),
        WebhookResult::Ignored => (StatusCode::OK, "Ignored.\n"),
        WebhookResult::BadSignature => {
            (StatusCode::UNAUTHORIZED, "The signature is missing or wrong. Check the webhook's secret.\n")
        }
        WebhookResult::NotStored => (StatusCode::SERVICE_UNAVAILABLE, "This could not be stored. Deliver it again.\n"),
    }
}

async fn metrics(State(engine): State<Arc<Engine>>) -> Response {
    match scrape(&engine).await {
        Ok(text) => ([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text).into_response(),
        Err(error) => {
            tracing::error!("the metrics cannot be read: {error}");
            (StatusCode::SERVICE_UNAVAILABLE, "The database does not answer.\n").into_response()
        }
    }
}

async fn ready(State(AppState { engine, last_test_write, .. }): State<AppState>) -> TextResponse {
    const ANSWER_LASTS: Duration = Duration::from_secs(1);
    const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
    // Anyone may ask, so that must not cause a write each time.
    let mut last_write = last_test_write.lock().await;
    if last_write.is_none_or(|at| at.elapsed() > ANSWER_LASTS) {
        let written = tokio::time::timeout(WRITE_TIMEOUT, engine.store.try_a_write()).await;
        *last_write = if matches!(written, Ok(Ok(()))) { Some(Instant::now()) } else { None };
    }
    if engine.wakeups.draining.is_cancelled() {
        return (StatusCode::SERVICE_UNAVAILABLE, "Stopping.\n");
    }
    if last_write.is_none() {
        return (StatusCode::SERVICE_UNAVAILABLE, "The database does not answer, or cannot be written.\n");
    }
    (StatusCode::OK, "ok\n")
}

/// Frames a page that is not part of the status page.
fn plain_page(title: &str, content: &impl Render) -> Html<String> {
    Html(Frame { title, main: content.render() }.render().to_string())
}
