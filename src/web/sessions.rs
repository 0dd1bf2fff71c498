//! Signing in to the status page: through a forge, or with the operator's token.

use std::time::Duration;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Form, Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::rights::{self, SealedToken};
use super::status::messages::SignInPage;
use super::{AppState, status};
use forgecrew_plumbing::random;
use forgecrew_store::Visibility;

const PERSON_SESSION_LIFETIME: Duration = Duration::from_secs(3600);
const OPERATOR_SESSION_LIFETIME: Duration = Duration::from_secs(12 * 3600);
const ATTEMPT_LIFETIME: Duration = Duration::from_secs(600);
const SESSION_COOKIE: &str = "forgecrew-session";
const ATTEMPT_COOKIE: &str = "forgecrew-sign-in";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Viewer {
    pub login: String,
    /// The operator has no forge.
    pub forge: Option<String>,
    #[serde(rename = "sight")]
    pub visibility: Visibility,
    token: Option<SealedToken>,
}

impl Viewer {
    fn operator() -> Self {
        Self { login: "operator".into(), forge: None, visibility: Visibility::All, token: None }
    }

    pub(super) fn name(&self) -> String {
        format!("{}@{}", self.login, self.forge.as_deref().unwrap_or_default())
    }
}

pub(super) fn router() -> Router<AppState> {
    Router::new()
        .route("/sign-in", post(sign_in_with_the_token).layer(DefaultBodyLimit::max(8 << 10)))
        .route("/sign-in/{forge}", get(redirect_to_the_forge))
        .route("/sign-in/{forge}/callback", get(finish_signing_in))
        .route("/sign-out", post(sign_out))
}

/// Someone whose forge no longer answers for them has to sign in again.
pub(super) async fn viewer(app: &AppState, headers: &HeaderMap) -> forgecrew_store::Result<Option<Viewer>> {
    let AppState { engine, auth, .. } = app;
    if auth.operator_token.as_ref().is_some_and(|token| token.admits(headers)) {
        return Ok(Some(Viewer::operator()));
    }
    let Some(cookie) = auth.cookie(headers, SESSION_COOKIE) else { return Ok(None) };
    let session_id = auth.session_id(&cookie);
    let Some(viewer) = engine.store.session::<Viewer>(&session_id).await? else { return Ok(None) };
    let Some(forge) = &viewer.forge else { return Ok(Some(viewer)) };
    let Some(sealed) = &viewer.token else { return Ok(None) };
    let Some(application) = auth.applications.get(forge) else { return Ok(None) };
    if !sealed.is_due_for_a_check() {
        return Ok(Some(viewer));
    }
    let Some(token) = sealed.open(&cookie) else { return Ok(None) };
    let Ok(visibility) = rights::readable_repositories(app, forge, application, &token).await else {
        engine.store.end_session(&session_id).await?;
        return Ok(None);
    };
    let viewer = Viewer { visibility, token: SealedToken::seal(&token, &cookie), ..viewer };
    engine.store.update_session(&session_id, &viewer).await?;
    Ok(Some(viewer))
}

pub(super) fn ask_to_sign_in(app: &AppState, uri: &Uri) -> Response {
    if status::is_api(uri) {
        return status::api_error(StatusCode::UNAUTHORIZED, "Sign in, or send the operator's token as a bearer token.");
    }
    sign_in_form(app, StatusCode::UNAUTHORIZED, uri.path_and_query().map_or("/", |it| it.as_str()), None)
}

fn sign_in_form(app: &AppState, code: StatusCode, next: &str, problem: Option<&str>) -> Response {
    let forges = app.auth.applications.keys().map(String::as_str).collect();
    let page = SignInPage { forges, has_token: app.auth.operator_token.is_some(), next, problem };
    (code, status::framed("sign_in", "Sign in", None, &page)).into_response()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SignInFields {
    token: String,
    next: String,
    code: String,
    state: String,
}

async fn sign_in_with_the_token(
    State(app): State<AppState>,
    Form(SignInFields { token, next, .. }): Form<SignInFields>,
) -> Response {
    let is_the_operator = app.auth.operator_token.as_ref().is_some_and(|ours| ours.is(token.trim().as_bytes()));
    if !is_the_operator {
        return sign_in_form(&app, StatusCode::UNAUTHORIZED, &next, Some("That is not the operator's token."));
    }
    begin_session(&app, &random::id(32), &Viewer::operator(), OPERATOR_SESSION_LIFETIME, &next).await
}

/// The attempt is kept in the browser alone, so any replica can finish it.
async fn redirect_to_the_forge(
    State(app): State<AppState>,
    Path(forge): Path<String>,
    Query(SignInFields { next, .. }): Query<SignInFields>,
) -> Response {
    let Some(application) = app.auth.applications.get(&forge) else {
        return sign_in_form(&app, StatusCode::NOT_FOUND, &next, Some("Nobody can sign in through that forge."));
    };
    let verifier = random::id(32) + &random::id(32);
    let attempt = format!("{verifier}.{}", BASE64_URL_SAFE_NO_PAD.encode(own_page(&next)));
    let redirect = Redirect::to(&application.authorize(&oauth_state(&forge, &verifier), &verifier));
    (app.auth.set_cookie(ATTEMPT_COOKIE, &attempt, ATTEMPT_LIFETIME), redirect).into_response()
}

async fn finish_signing_in(
    State(app): State<AppState>,
    Path(forge): Path<String>,
    Query(SignInFields { code, state, .. }): Query<SignInFields>,
    headers: HeaderMap,
) -> Response {
    let attempt = app.auth.cookie(&headers, ATTEMPT_COOKIE).unwrap_or_default();
    let attempt = attempt.split_once('.');
    let attempt = attempt.filter(|(verifier, _)| oauth_state(&forge, verifier) == state && !code.is_empty());
    let (Some(application), Some((verifier, next))) = (app.auth.applications.get(&forge), attempt) else {
        let problem = "That sign-in was declined, took too long, or began in another browser. Try again.";
        return sign_in_form(&app, StatusCode::BAD_REQUEST, "/", Some(problem));
    };
    let next = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).unwrap_or_default()).unwrap_or_default();
    let signed_in = async {
        let (login, token) = application.identify(&code, verifier).await?;
        rights::readable_repositories(&app, &forge, application, &token)
            .await
            .map(|visibility| (login, token, visibility))
    };
    match signed_in.await {
        Ok((login, token, visibility)) => {
            let cookie = random::id(32);
            let viewer = Viewer { login, visibility, forge: Some(forge), token: SealedToken::seal(&token, &cookie) };
            begin_session(&app, &cookie, &viewer, PERSON_SESSION_LIFETIME, &next).await
        }
        Err(cause) => sign_in_form(
            &app,
            StatusCode::BAD_GATEWAY,
            &next,
            Some(&format!("The forge did not sign you in: {cause}.")),
        ),
    }
}

async fn begin_session(app: &AppState, cookie: &str, viewer: &Viewer, lifetime: Duration, next: &str) -> Response {
    let AppState { engine, auth, .. } = app;
    if let Err(error) = engine.store.begin_session(&auth.session_id(cookie), viewer, lifetime).await {
        return status::failure(&Uri::default(), None, &error);
    }
    tracing::info!(login = viewer.login, forge = viewer.forge, "signed in to the status page");
    let session = auth.set_cookie(SESSION_COOKIE, cookie, lifetime);
    (session, auth.clear_cookie(ATTEMPT_COOKIE), Redirect::to(own_page(next))).into_response()
}

async fn sign_out(State(AppState { engine, auth, .. }): State<AppState>, headers: HeaderMap) -> Response {
    let cookie = auth.cookie(&headers, SESSION_COOKIE).unwrap_or_default();
    match engine.store.end_session(&auth.session_id(&cookie)).await {
        Ok(()) => (auth.clear_cookie(SESSION_COOKIE), Redirect::to("/")).into_response(),
        Err(error) => status::failure(&Uri::default(), None, &error),
    }
}

/// OAuth's `state` ties the answer to this browser and to that forge.
fn oauth_state(forge: &str, verifier: &str) -> String {
    hex::encode(Sha256::digest(format!("{forge} {verifier}")))
}

/// A link must not be able to send someone elsewhere once they have signed in.
fn own_page(next: &str) -> &str {
    let is_plain = next.len() <= 500 && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}
