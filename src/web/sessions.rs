//! Signing in to the status page: through a forge, or with the operator's token.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::extract::{DefaultBodyLimit, Form, Path, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::limits::Limits;
use super::rights::{self, SealedToken};
use super::{Site, status};
use forgecrew_config::{Config, Env, METRICS_TOKEN, OPERATOR_TOKEN};
use forgecrew_forge::sign_in::Application;
use forgecrew_plumbing::random;
use forgecrew_sandbox::broker::Token;
use forgecrew_store::Visibility;

const PERSON_LASTS: Duration = Duration::from_secs(3600);
const OPERATOR_LASTS: Duration = Duration::from_secs(12 * 3600);
const ATTEMPT_LASTS: Duration = Duration::from_secs(600);
const SESSION: &str = "forgecrew-session";
const ATTEMPT: &str = "forgecrew-sign-in";

/// The ways in.
pub struct Doors {
    operator: Option<Token>,
    metrics: Option<Token>,
    applications: BTreeMap<String, Application>,
    is_https: bool,
    pub(super) limits: Limits,
    /// When `/readyz` last found that the database can be written.
    pub(super) last_write: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Viewer {
    pub login: String,
    /// `None` for the operator.
    pub forge: Option<String>,
    pub sight: Visibility,
    token: Option<SealedToken>,
}

impl Viewer {
    fn operator() -> Self {
        Self { login: "operator".into(), forge: None, sight: Visibility::All, token: None }
    }

    pub fn name(&self) -> String {
        format!("{}@{}", self.login, self.forge.as_deref().unwrap_or_default())
    }
}

impl Doors {
    pub fn new(config: &Config, env: Env) -> Result<Self> {
        let token = |name| {
            let given = env(name).filter(|token| !token.trim().is_empty());
            let weak =
                |_| anyhow!("{name} needs at least 32 random letters and digits. Make it with `openssl rand -hex 32`.");
            given.map(|token| Token::new(token.trim().into()).map_err(weak)).transpose()
        };
        let mut applications = BTreeMap::new();
        for (name, forge) in &config.forges {
            let Some((id, secret)) = forge.oauth(env)? else { continue };
            let url = config.public_url.as_ref().with_context(|| {
                format!("Signing in through [forges.{name}] needs `public_url`, where people reach this server. Add it at the top of forgecrew.toml.")
            })?;
            let callback = format!("{url}/sign-in/{name}/callback");
            applications.insert(name.clone(), Application { forge: forge.clone(), id, secret, callback });
        }
        let is_https = config.public_url.as_ref().is_some_and(|url| url.starts_with("https:"));
        Ok(Self {
            operator: token(OPERATOR_TOKEN)?,
            metrics: token(METRICS_TOKEN)?,
            applications,
            is_https,
            limits: Limits::default(),
            last_write: Default::default(),
        })
    }

    /// Once they have a token, loopback needs it too: a proxy on this machine may not say that it is one.
    pub(super) fn admits_to_metrics(&self, headers: &HeaderMap, is_loopback: bool) -> bool {
        (is_loopback && self.metrics.is_none())
            || self.metrics.iter().chain(&self.operator).any(|token| token.admits(headers))
    }

    /// With the prefix, no neighbouring host and no plain connection can set it.
    fn cookie_name(&self, name: &str) -> String {
        format!("{}{name}", if self.is_https { "__Host-" } else { "" })
    }

    fn set_cookie(&self, name: &str, value: &str, lasts: Duration) -> (header::HeaderName, String) {
        let (name, secure) = (self.cookie_name(name), if self.is_https { "; Secure" } else { "" });
        (
            header::SET_COOKIE,
            format!("{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lasts.as_secs()),
        )
    }

    fn cookie<'a>(&self, headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
        let lines = headers.get_all(header::COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(it, _)| *it == self.cookie_name(name)).map(|(_, value)| value)
    }

    /// The operator's token is in it, so a new one ends every session.
    fn session_id(&self, cookie: &str) -> String {
        hex::encode(
            Sha256::new()
                .chain_update(self.operator.as_ref().map(Token::digest).unwrap_or_default())
                .chain_update(cookie)
                .finalize(),
        )
    }
}

pub fn router() -> Router<Site> {
    Router::new()
        .route("/sign-in", post(with_the_token).layer(DefaultBodyLimit::max(8 << 10)))
        .route("/sign-in/{forge}", get(go_to_the_forge))
        .route("/sign-in/{forge}/callback", get(come_back))
        .route("/sign-out", post(sign_out))
}

/// Someone whose forge no longer answers for them has to sign in again.
pub async fn viewer(site: &Site, headers: &HeaderMap) -> forgecrew_store::Result<Option<Viewer>> {
    let Site { engine, doors } = site;
    if doors.operator.as_ref().is_some_and(|token| token.admits(headers)) {
        return Ok(Some(Viewer::operator()));
    }
    let Some(cookie) = doors.cookie(headers, SESSION) else { return Ok(None) };
    let Some(viewer) = engine.store.session::<Viewer>(&doors.session_id(cookie)).await? else { return Ok(None) };
    let Some(forge) = &viewer.forge else { return Ok(Some(viewer)) };
    let Some((sealed, application)) = viewer.token.as_ref().zip(doors.applications.get(forge)) else { return Ok(None) };
    if !sealed.is_due() {
        return Ok(Some(viewer));
    }
    let Some(token) = sealed.open(cookie) else { return Ok(None) };
    let Ok(sight) = rights::ask_the_forge(site, forge, application, &token).await else {
        return engine.store.end_session(&doors.session_id(cookie)).await.map(|()| None);
    };
    let viewer = Viewer { sight, token: SealedToken::just_used(&token, cookie), ..viewer };
    engine.store.update_session(&doors.session_id(cookie), &viewer).await?;
    Ok(Some(viewer))
}

/// For someone who has not signed in.
pub fn ask(site: &Site, uri: &Uri) -> Response {
    match status::is_api(uri) {
        true => status::api_error(StatusCode::UNAUTHORIZED, "Sign in, or send the operator's token as a bearer token."),
        false => form(site, StatusCode::UNAUTHORIZED, uri.path_and_query().map_or("/", |it| it.as_str()), None),
    }
}

fn form(Site { doors, .. }: &Site, code: StatusCode, next: &str, problem: Option<String>) -> Response {
    let forges: Vec<_> = doors.applications.keys().collect();
    let facts = json!({ "forges": forges, "has_token": doors.operator.is_some(), "next": next, "problem": problem });
    (code, status::page("sign_in", "Sign in", None, facts)).into_response()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    token: String,
    next: String,
    code: String,
    state: String,
}

async fn with_the_token(State(site): State<Site>, Form(Fields { token, next, .. }): Form<Fields>) -> Response {
    match site.doors.operator.as_ref().is_some_and(|ours| ours.is(token.trim().as_bytes())) {
        true => begin(&site, &random::id(32), &Viewer::operator(), OPERATOR_LASTS, &next).await,
        false => form(&site, StatusCode::UNAUTHORIZED, &next, Some("That is not the operator's token.".into())),
    }
}

/// The attempt is kept in the browser alone, so any replica can finish it.
async fn go_to_the_forge(
    State(site): State<Site>,
    Path(forge): Path<String>,
    Query(Fields { next, .. }): Query<Fields>,
) -> Response {
    let Some(application) = site.doors.applications.get(&forge) else {
        return form(&site, StatusCode::NOT_FOUND, &next, Some("Nobody can sign in through that forge.".into()));
    };
    let verifier = random::id(32) + &random::id(32);
    let attempt = format!("{verifier}.{}", BASE64_URL_SAFE_NO_PAD.encode(own_page(&next)));
    let there = Redirect::to(&application.authorize(&state_of(&forge, &verifier), &verifier));
    ([site.doors.set_cookie(ATTEMPT, &attempt, ATTEMPT_LASTS)], there).into_response()
}

async fn come_back(
    State(site): State<Site>,
    Path(forge): Path<String>,
    Query(Fields { code, state, .. }): Query<Fields>,
    headers: HeaderMap,
) -> Response {
    let attempt = site.doors.cookie(&headers, ATTEMPT).and_then(|it| it.split_once('.'));
    let attempt = attempt.filter(|(verifier, _)| state_of(&forge, verifier) == state && !code.is_empty());
    let (Some(application), Some((verifier, next))) = (site.doors.applications.get(&forge), attempt) else {
        let problem = "That sign-in was declined, took too long, or began in another browser. Try again.";
        return form(&site, StatusCode::BAD_REQUEST, "/", Some(problem.into()));
    };
    let next = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(next).unwrap_or_default()).unwrap_or_default();
    let signed_in = async {
        let (login, token) = application.identify(&code, verifier).await?;
        rights::ask_the_forge(&site, &forge, application, &token).await.map(|sight| (login, token, sight))
    };
    match signed_in.await {
        Ok((login, token, sight)) => {
            let cookie = random::id(32);
            let viewer = Viewer { login, sight, forge: Some(forge), token: SealedToken::just_used(&token, &cookie) };
            begin(&site, &cookie, &viewer, PERSON_LASTS, &next).await
        }
        Err(cause) => {
            form(&site, StatusCode::BAD_GATEWAY, &next, Some(format!("The forge did not sign you in: {cause}.")))
        }
    }
}

async fn begin(Site { engine, doors }: &Site, cookie: &str, viewer: &Viewer, lasts: Duration, next: &str) -> Response {
    if let Err(error) = engine.store.begin_session(&doors.session_id(cookie), viewer, lasts).await {
        return status::failure(&Uri::default(), None, &error);
    }
    tracing::info!(login = viewer.login, forge = viewer.forge, "signed in to the status page");
    let cookies = [doors.set_cookie(SESSION, cookie, lasts), doors.set_cookie(ATTEMPT, "", Duration::ZERO)];
    (AppendHeaders(cookies), Redirect::to(own_page(next))).into_response()
}

async fn sign_out(State(Site { engine, doors }): State<Site>, headers: HeaderMap) -> Response {
    match engine.store.end_session(&doors.session_id(doors.cookie(&headers, SESSION).unwrap_or_default())).await {
        Ok(()) => ([doors.set_cookie(SESSION, "", Duration::ZERO)], Redirect::to("/")).into_response(),
        Err(error) => status::failure(&Uri::default(), None, &error),
    }
}

/// It ties the answer to this browser and to that forge.
fn state_of(forge: &str, verifier: &str) -> String {
    hex::encode(Sha256::digest(format!("{forge} {verifier}")))
}

/// A link must not be able to send someone elsewhere once they have signed in.
fn own_page(next: &str) -> &str {
    let is_plain = next.len() <= 500 && next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") { next } else { "/" }
}
