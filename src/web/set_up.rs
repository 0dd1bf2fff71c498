//! The one-time page that makes a GitHub App through the manifest flow. Its link holds a secret, and its
//! routes exist only until the App is stored.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Form, Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use super::messages::{SetUpFailure, SetUpForm, SetUpOffer};
use forgecrew_crew::Render;
use forgecrew_forge::github::manifest::{self, PERMISSIONS};
use forgecrew_plumbing::{lock, random};
use forgecrew_store::{Credential, SecretKey, Store};

/// GitHub refuses a longer name for an App.
const LONGEST_NAME: usize = 34;
const NOT_THE_LINK: (StatusCode, &str) =
    (StatusCode::NOT_FOUND, "To set up forgecrew, open the whole link that `serve` last printed.\n");
const HEADERS: [(header::HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, super::PLAIN_PAGE_POLICY),
    (header::REFERRER_POLICY, "strict-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub(crate) struct SetUp {
    /// This is cancelled once the App is stored.
    pub closed: CancellationToken,
    forge: String,
    github: String,
    secret: String,
    store: Arc<Store>,
    key: SecretKey,
    /// The `state` of the last manifest that was offered, and the answers behind it.
    offered: Mutex<Option<(String, Answers)>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Answers {
    name: String,
    organization: String,
    public_url: String,
    github: String,
}

#[derive(Deserialize)]
struct Callback {
    code: String,
    state: String,
}

impl SetUp {
    pub(crate) fn new(
        forge: String,
        github: String,
        store: Arc<Store>,
        key: SecretKey,
        closed: CancellationToken,
    ) -> Self {
        Self { closed, forge, github, secret: random::id(32), store, key, offered: Mutex::default() }
    }

    pub(crate) fn link(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        format!("http://{address}/setup/{}", self.secret)
    }

    pub(crate) fn router(self) -> Router {
        let page = Arc::new(self);
        Router::new()
            .route("/setup/{secret}", get(ask).post(offer))
            .route("/setup/{secret}/done", get(finish))
            .route_layer(middleware::from_fn_with_state(page.clone(), guard))
            .route("/healthz", get(async || "ok\n"))
            .route(
                "/readyz",
                get(async || (StatusCode::SERVICE_UNAVAILABLE, "Waiting for the set-up; its link is in the log.\n")),
            )
            .fallback(async || NOT_THE_LINK)
            .with_state(page)
    }
}

async fn guard(State(page): State<Arc<SetUp>>, Path(secret): Path<String>, request: Request, next: Next) -> Response {
    // Comparing hashes gives away nothing by its timing.
    if page.closed.is_cancelled() || Sha256::digest(secret) != Sha256::digest(&page.secret) {
        return NOT_THE_LINK.into_response();
    }
    (HEADERS, next.run(request).await).into_response()
}

async fn ask(State(page): State<Arc<SetUp>>) -> Response {
    let answers =
        Answers { name: format!("forgecrew-{}", random::id(4)), github: page.github.clone(), ..Answers::default() };
    show(StatusCode::OK, &SetUpForm { answers: &answers, wrong_field: None })
}

async fn offer(State(page): State<Arc<SetUp>>, headers: HeaderMap, Form(typed): Form<Answers>) -> Response {
    let answers = match typed.tidied() {
        Ok(answers) => answers,
        Err(field) => {
            return show(StatusCode::UNPROCESSABLE_ENTITY, &SetUpForm { answers: &typed, wrong_field: Some(field) });
        }
    };
    // GitHub sends the browser back to wherever it sees this page, be that through a tunnel or a proxy.
    let sent = |name| headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| *value != "null");
    let origin =
        sent(header::ORIGIN).map_or_else(|| format!("http://{}", sent(header::HOST).unwrap_or_default()), Into::into);
    let redirect = format!("{origin}/setup/{}/done", page.secret);
    let state = random::id(32);
    let public = Some(answers.public_url.as_str()).filter(|url| !url.is_empty());
    let webhook = public.map(|url| format!("{url}/webhooks/{}", page.forge));
    let organization = Some(answers.organization.as_str()).filter(|name| !name.is_empty());
    let homepage = public.unwrap_or(&answers.github);
    let offer = SetUpOffer {
        answers: &answers,
        permissions: &PERMISSIONS,
        webhook: webhook.as_deref(),
        action: manifest::form_url(&answers.github, organization, &state),
        manifest: manifest::manifest(&answers.name, homepage, &redirect, webhook.as_deref()).to_string(),
    };
    *lock(&page.offered) = Some((state, answers.clone()));
    show(StatusCode::OK, &offer)
}

async fn finish(State(page): State<Arc<SetUp>>, Query(Callback { code, state }): Query<Callback>) -> Response {
    let again = format!("/setup/{}", page.secret);
    let offered = lock(&page.offered).clone();
    let Some((_, answers)) = offered.filter(|(offered, _)| *offered == state) else {
        return show(StatusCode::BAD_REQUEST, &SetUpFailure { again: &again, error: None });
    };
    let stored = async {
        let mut app = manifest::convert(&page.forge, &answers.github, &code).await?;
        if answers.public_url.is_empty() {
            app.webhook_secret = None;
        }
        page.store.seal(Credential::Forge(&page.forge), &app, &page.key).await?;
        anyhow::Ok(app.html_url)
    };
    match stored.await {
        Ok(url) => {
            tracing::info!("the App is stored; install it at {url}/installations/new");
            page.closed.cancel();
            Redirect::to(&format!("{url}/installations/new")).into_response()
        }
        Err(error) => show(StatusCode::BAD_GATEWAY, &SetUpFailure { again: &again, error: Some(error.to_string()) }),
    }
}

impl Answers {
    /// The error is the name of the first field that is wrong.
    fn tidied(&self) -> Result<Self, &'static str> {
        let name = self.name.trim();
        if !(1..=LONGEST_NAME).contains(&name.chars().count()) {
            return Err("name");
        }
        let organization = self.organization.trim().trim_start_matches('@');
        if !organization.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err("organization");
        }
        let mut public_url = String::new();
        if !self.public_url.trim().is_empty() {
            public_url = bare_url(&self.public_url).ok_or("public_url")?;
        }
        let github = bare_url(&self.github).ok_or("github")?;
        let has_a_path = github.trim_end_matches("/api/v3").matches('/').count() != 2;
        if has_a_path {
            return Err("github");
        }
        Ok(Self { name: name.into(), organization: organization.into(), public_url, github })
    }
}

/// Accepts an HTTP address that has no query, fragment or credentials, and drops its trailing slash.
fn bare_url(text: &str) -> Option<String> {
    let url = Url::parse(text.trim()).ok()?;
    let is_http = ["http", "https"].contains(&url.scheme());
    if !is_http || url.query().is_some() || url.fragment().is_some() || url.authority().contains('@') {
        return None;
    }
    Some(url.as_str().trim_end_matches('/').to_owned())
}

fn show(status: StatusCode, content: &impl Render) -> Response {
    (status, super::plain_page("Set up forgecrew", content)).into_response()
}
