//! The status page and its API. Each page shows the very facts that its route under `/api/v1` gives.

pub(super) mod messages;
mod overview;
mod readable;
mod timeline;
mod waiting;

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use axum::{Extension, Json, Router};
use serde::Serialize;
use serde_json::json;
use tracing::Instrument;

use self::messages::{FailurePage, Frame, NotFoundPage, PageQuery, RunsPage, SignedIn};
use self::overview::Overview;
pub(super) use self::readable::ReadableThreads;
use super::AppState;
use super::sessions::Viewer;
use crate::engine::StepError;
use crate::engine::telemetry::traces::traced;
use forgecrew_crew::Render;
use forgecrew_domain::text::plain;
use forgecrew_plumbing::random;
use forgecrew_store::Filter;

pub(super) const OPENAPI: &str = include_str!("../../../docs/openapi.json");

#[derive(Clone, Copy)]
enum Page {
    Waiting,
    Runs,
    Run,
    Spend,
    Environments,
    Queues,
}

/// Each of these is also served as JSON, under `/api/v1`.
const PAGES_WITH_AN_API: [(&str, Page); 5] = [
    ("/runs", Page::Runs),
    ("/runs/{run}", Page::Run),
    ("/spend", Page::Spend),
    ("/environments", Page::Environments),
    ("/queues", Page::Queues),
];

struct PageRequest {
    viewer: Viewer,
    uri: Uri,
    /// This is empty on all pages but a run's.
    run: String,
    query: PageQuery,
}

pub(super) fn router() -> Router<AppState> {
    let asset = |content_type, text: &'static str| get(async move || ([(header::CONTENT_TYPE, content_type)], text));
    let mut router = Router::new()
        .route("/", handler(Page::Waiting))
        .route("/api/v1/openapi.json", asset("application/json", OPENAPI))
        .route("/assets/status.css", asset("text/css", include_str!("../../../templates/pages/status.css")))
        .route("/assets/live.js", asset("text/javascript", include_str!("../../../templates/pages/live.js")));
    for (path, page) in PAGES_WITH_AN_API {
        router = router.route(path, handler(page)).route(&format!("/api/v1{path}"), handler(page));
    }
    router
}

fn handler(page: Page) -> MethodRouter<AppState> {
    get(
        async move |State(state): State<AppState>,
                    Extension(viewer): Extension<Viewer>,
                    uri: Uri,
                    run: Option<Path<String>>,
                    Query(query): Query<PageQuery>| {
            let request = PageRequest { viewer, uri, run: run.map(|Path(run)| run).unwrap_or_default(), query };
            let trace_id = hex::encode(random::bytes::<16>());
            request.answer(page, &state).instrument(traced(&trace_id)).await
        },
    )
}

impl PageRequest {
    async fn answer(&self, page: Page, state: &AppState) -> Response {
        // PostgreSQL refuses a NUL in text, and no id holds one.
        let ids =
            [Some(&self.run), self.query.repository.as_ref(), self.query.before.as_ref(), self.query.plan.as_ref()];
        if ids.iter().flatten().any(|id| id.contains('\0')) {
            return self.not_found();
        }
        self.load(page, state).await.unwrap_or_else(|error| failure(&self.uri, Some(&self.viewer), &error))
    }

    async fn load(&self, page: Page, state: &AppState) -> Result<Response, StepError> {
        let Self { viewer, query, .. } = self;
        let overview = Overview {
            engine: &state.engine,
            readable_threads: &state.readable_threads,
            visibility: &viewer.visibility,
        };
        let filter = Filter { repo: query.repository.as_deref(), before: query.before.as_deref(), ..Filter::default() };
        Ok(match page {
            Page::Waiting => self.show("waiting", "Waiting", &overview.waiting(filter).await?),
            Page::Runs => {
                let among = match query.plan.as_deref().filter(|plan| !plan.is_empty()) {
                    Some(plan) => overview.plan_and_its_children(plan).await?,
                    None => Vec::new(),
                };
                let list =
                    overview.runs(&Filter { status: query.status, kind: query.kind, among: &among, ..filter }).await?;
                if is_api(&self.uri) {
                    as_json(&list)
                } else {
                    self.show("runs", "Runs", &RunsPage { list: &list, query })
                }
            }
            Page::Run => match overview.run(&self.run, query.after.unwrap_or(0).into()).await? {
                Some(run) => self.show("run", &run.row.title, &run),
                None => self.not_found(),
            },
            Page::Spend => self.show("spend", "Spend", &overview.spend().await?),
            Page::Environments => {
                self.show("environments", "Environments", &overview.environments(query.check.as_deref()).await?)
            }
            Page::Queues => self.show("queues", "Queues", &overview.queues().await?),
        })
    }

    fn show(&self, name: &str, title: &str, content: &impl Render) -> Response {
        if is_api(&self.uri) {
            return as_json(content);
        }
        framed(name, title, Some(&self.viewer), content).into_response()
    }

    /// A run that does not exist and one that the viewer may not see get the same answer.
    fn not_found(&self) -> Response {
        if is_api(&self.uri) {
            return api_error(StatusCode::NOT_FOUND, "There is no such run in the repositories that you can read.");
        }
        (StatusCode::NOT_FOUND, framed("not_found", "Not found", Some(&self.viewer), &NotFoundPage {})).into_response()
    }
}

pub(super) fn is_api(uri: &Uri) -> bool {
    uri.path().starts_with("/api/")
}

fn as_json(content: &impl Serialize) -> Response {
    Json(plain(content)).into_response()
}

pub(super) fn api_error(code: StatusCode, error: &str) -> Response {
    (code, Json(json!({ "error": error }))).into_response()
}

pub(super) fn failure(uri: &Uri, viewer: Option<&Viewer>, error: &dyn std::error::Error) -> Response {
    tracing::error!(path = uri.path(), "a page failed to load: {error}");
    let code = StatusCode::SERVICE_UNAVAILABLE;
    if is_api(uri) {
        return api_error(code, "The database or the forge did not answer. The server's log says why.");
    }
    (code, framed("failed", "Failed to load", viewer, &FailurePage {})).into_response()
}

/// Puts the content under the navigation bar, in which the page called `name` is marked as the current one.
pub(super) fn framed(name: &str, title: &str, viewer: Option<&Viewer>, content: &impl Render) -> Html<String> {
    let viewer = viewer.map(|viewer| SignedIn { login: &viewer.login });
    Html(Frame { page: name, title, viewer, main: content.render() }.render().to_string())
}
