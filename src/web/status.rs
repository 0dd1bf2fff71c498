//! The status page and its API. Each page shows the very facts that its route under `/api/v1` gives.

use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracing::Instrument;

use super::Site;
use super::sessions::Viewer;
use crate::engine::traced;
use forgecrew_crew::templates::render;
use forgecrew_domain::run::RunStatus;
use forgecrew_plumbing::random;
use forgecrew_store::Filter;

pub const OPENAPI: &str = include_str!("../../docs/openapi.json");

#[derive(Clone, Copy)]
enum Page {
    Waiting,
    Runs,
    Run,
    Spend,
    Environments,
    Queues,
}

#[derive(Serialize, Deserialize)]
struct Wishes {
    status: Option<RunStatus>,
    repository: Option<String>,
    before: Option<String>,
    after: Option<u32>,
    check: Option<String>,
}

pub fn router() -> Router<Site> {
    let asset = |kind, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let of = |page| {
        get(
            async move |State(site): State<Site>,
                        Extension(viewer): Extension<Viewer>,
                        uri: Uri,
                        run: Option<Path<String>>,
                        Query(wishes): Query<Wishes>| {
                let shown = show(page, &site, &viewer, &uri, run.map(|it| it.0).unwrap_or_default(), wishes);
                shown.instrument(traced(&hex::encode(random::bytes::<16>()))).await
            },
        )
    };
    let pages = [
        ("/runs", Page::Runs),
        ("/runs/{run}", Page::Run),
        ("/spend", Page::Spend),
        ("/environments", Page::Environments),
        ("/queues", Page::Queues),
    ];
    let router = Router::new()
        .route("/", of(Page::Waiting))
        .route("/api/v1/openapi.json", asset("application/json", OPENAPI))
        .route("/assets/status.css", asset("text/css", include_str!("../../templates/pages/status.css")))
        .route("/assets/live.js", asset("text/javascript", include_str!("../../templates/pages/live.js")));
    pages
        .into_iter()
        .fold(router, |router, (path, page)| router.route(path, of(page)).route(&format!("/api/v1{path}"), of(page)))
}

async fn show(
    which: Page,
    Site { engine, .. }: &Site,
    viewer: &Viewer,
    uri: &Uri,
    run: String,
    wishes: Wishes,
) -> Response {
    if [Some(&run), wishes.repository.as_ref(), wishes.before.as_ref()].iter().flatten().any(|text| text.contains('\0'))
    {
        return not_found(uri, viewer);
    }
    let (sight, repo, before) = (&viewer.sight, wishes.repository.as_deref(), wishes.before.as_deref());
    let runs = async |status| engine.list_runs(sight, &Filter { run: None, status, repo, before }).await.map(Some);
    let (name, title, facts) = match which {
        Page::Waiting => ("waiting", "Waiting", runs(Some(RunStatus::Waiting)).await),
        Page::Runs => ("runs", "Runs", runs(wishes.status).await),
        Page::Run => ("run", "", engine.show_run(sight, &run, wishes.after.unwrap_or(0).into()).await),
        Page::Spend => ("spend", "Spend", engine.show_spend(sight).await.map(Some)),
        Page::Environments => {
            ("environments", "Environments", engine.show_environments(sight, wishes.check.as_deref()).await.map(Some))
        }
        Page::Queues => ("queues", "Queues", engine.show_queues(sight).await.map(Some)),
    };
    match facts {
        Err(error) => failure(uri, Some(viewer), &error),
        Ok(None) => not_found(uri, viewer),
        Ok(Some(facts)) if is_api(uri) => Json(facts).into_response(),
        Ok(Some(mut facts)) => {
            facts["wishes"] = json!(wishes);
            let title = facts["title"].as_str().unwrap_or(title).to_owned();
            page(name, &title, Some(viewer), facts).into_response()
        }
    }
}

pub fn is_api(uri: &Uri) -> bool {
    uri.path().starts_with("/api/")
}

pub fn api_error(code: StatusCode, error: &str) -> Response {
    (code, Json(json!({ "error": error }))).into_response()
}

/// The same for what is not there and for what is someone else's.
fn not_found(uri: &Uri, viewer: &Viewer) -> Response {
    match is_api(uri) {
        true => api_error(StatusCode::NOT_FOUND, "There is no such run in the repositories that you can read."),
        false => (StatusCode::NOT_FOUND, page("not_found", "Not found", Some(viewer), json!({}))).into_response(),
    }
}

pub fn failure(uri: &Uri, viewer: Option<&Viewer>, error: &dyn std::error::Error) -> Response {
    tracing::error!(path = uri.path(), "a page failed to load: {error}");
    match is_api(uri) {
        true => api_error(
            StatusCode::SERVICE_UNAVAILABLE,
            "The database or the forge did not answer. The server's log says why.",
        ),
        false => (StatusCode::SERVICE_UNAVAILABLE, page("failed", "Failed to load", viewer, json!({}))).into_response(),
    }
}

pub fn page(name: &str, title: &str, viewer: Option<&Viewer>, facts: Value) -> Html<String> {
    let viewer = viewer.map(|it| json!({ "login": it.login, "forge": it.forge }));
    let main = render(&format!("pages/status#{name}"), facts);
    Html(render("pages/status", json!({ "page": name, "title": title, "viewer": viewer, "main": main })).to_string())
}
