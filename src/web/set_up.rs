//! The one-time page that makes a GitHub App through the manifest flow. Its link holds a secret, and its
//! routes exist only until the App is stored.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::extract::{Form, Path, Query, Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use forgecrew_forge::github::manifest::{self, NewApp, PERMISSIONS};
use forgecrew_plumbing::random;
use forgecrew_store::{Credential, SecretKey, Store};

/// GitHub's limit.
const LONGEST_NAME: usize = 34;
const NOT_THE_LINK: (StatusCode, &str) =
    (StatusCode::NOT_FOUND, "To set up forgecrew, open the whole link that `serve` last printed.\n");
const HEADERS: [(header::HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, super::PLAIN_PAGE),
    (header::REFERRER_POLICY, "strict-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct SetUp {
    /// Cancelled once the App is stored.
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
struct Answers {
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
    pub fn new(forge: String, github: String, store: Arc<Store>, key: SecretKey, closed: CancellationToken) -> Self {
        Self { closed, forge, github, secret: random::id(32), store, key, offered: Mutex::default() }
    }

    pub fn link(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        format!("http://{address}/setup/{}", self.secret)
    }

    pub fn router(self) -> Router {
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
    show(StatusCode::OK, "ask", json!({ "answers": answers }))
}

async fn offer(State(page): State<Arc<SetUp>>, headers: HeaderMap, Form(typed): Form<Answers>) -> Response {
    let answers = match typed.tidied() {
        Ok(answers) => answers,
        Err(field) => {
            return show(StatusCode::UNPROCESSABLE_ENTITY, "ask", json!({ "answers": typed, "wrong": field }));
        }
    };
    // GitHub sends the browser back to wherever it sees this page, be that through a tunnel or a proxy.
    let sent = |name| headers.get(name).and_then(|value| value.to_str().ok()).filter(|value| *value != "null");
    let origin =
        sent(header::ORIGIN).map_or_else(|| format!("http://{}", sent(header::HOST).unwrap_or_default()), Into::into);
    let (state, redirect) = (random::id(32), format!("{origin}/setup/{}/done", page.secret));
    let public = Some(answers.public_url.as_str()).filter(|url| !url.is_empty());
    let webhook = public.map(|url| format!("{url}/webhooks/{}", page.forge));
    let organization = Some(answers.organization.as_str()).filter(|name| !name.is_empty());
    let facts = json!({
        "answers": answers,
        "permissions": PERMISSIONS,
        "webhook": webhook,
        "action": manifest::form_url(&answers.github, organization, &state),
        "manifest": manifest::manifest(&answers.name, public.unwrap_or(&answers.github), &redirect, webhook.as_deref()).to_string(),
    });
    *page.offered.lock().unwrap_or_else(PoisonError::into_inner) = Some((state, answers));
    show(StatusCode::OK, "offer", facts)
}

async fn finish(State(page): State<Arc<SetUp>>, Query(Callback { code, state }): Query<Callback>) -> Response {
    let again = format!("/setup/{}", page.secret);
    let offered = page.offered.lock().unwrap_or_else(PoisonError::into_inner).clone();
    let Some((_, answers)) = offered.filter(|(offered, _)| *offered == state) else {
        return show(StatusCode::BAD_REQUEST, "failed", json!({ "again": again }));
    };
    let stored = async {
        let app = manifest::convert(&page.forge, &answers.github, &code).await?;
        let app = NewApp { webhook_secret: app.webhook_secret.filter(|_| !answers.public_url.is_empty()), ..app };
        page.store.seal(Credential::Forge(&page.forge), &app, &page.key).await?;
        anyhow::Ok(app.html_url)
    };
    match stored.await {
        Ok(url) => {
            tracing::info!("the App is stored; install it at {url}/installations/new");
            page.closed.cancel();
            Redirect::to(&format!("{url}/installations/new")).into_response()
        }
        Err(error) => show(StatusCode::BAD_GATEWAY, "failed", json!({ "again": again, "error": error.to_string() })),
    }
}

impl Answers {
    /// Or else the field that is wrong.
    fn tidied(&self) -> Result<Self, &'static str> {
        let address = |text: &str| {
            let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
            let is_bare = url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@');
            is_bare.then(|| url.as_str().trim_end_matches('/').to_owned())
        };
        let (name, organization) = (self.name.trim(), self.organization.trim().trim_start_matches('@'));
        let is_login = organization.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        Ok(Self {
            name: (1..=LONGEST_NAME).contains(&name.chars().count()).then(|| name.into()).ok_or("name")?,
            organization: is_login.then(|| organization.into()).ok_or("organization")?,
            public_url: if self.public_url.trim().is_empty() {
                String::new()
            } else {
                address(&self.public_url).ok_or("public_url")?
            },
            github: address(&self.github)
                .filter(|url| url.trim_end_matches("/api/v3").matches('/').count() == 2)
                .ok_or("github")?,
        })
    }
}

fn show(status: StatusCode, step: &str, facts: Value) -> Response {
    (status, super::page("Set up forgecrew", &format!("set_up#{step}"), facts)).into_response()
}
