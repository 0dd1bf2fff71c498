//! Signing a person in through their forge, with OAuth's code flow and PKCE. Their token tells who they are, and which
//! repositories they can read.
//!
//! This is no ability of [`crate::Forge`], since it uses the person's credentials and none of the bot's.

use std::time::Duration;

use axum::http::Method;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::{Client, RequestBuilder, Url, header};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tracing::Instrument;

use crate::rest;
use crate::urls::ForgeUrls;
use forgecrew_config::{ForgeConfig, ForgeKind};
use forgecrew_domain::ids::RepoId;
use forgecrew_plumbing::http;

/// A page has 50 to 100 repositories.
const MOST_PAGES: usize = 100;
const LONGEST_REQUEST: Duration = Duration::from_secs(20);

/// The OAuth application that an operator has registered with a forge.
pub struct Application {
    pub forge: ForgeConfig,
    pub id: String,
    pub secret: SecretString,
    /// Where the forge sends the browser back to.
    pub callback: String,
}

/// What differs between forges in signing in.
struct SignInEndpoints {
    authorize: &'static str,
    scope: &'static str,
    token: &'static str,
    /// The API's path and query for the repositories that a person is a member of.
    repositories: &'static str,
}

impl SignInEndpoints {
    fn of(kind: ForgeKind) -> Self {
        match kind {
            ForgeKind::Gitea => Self {
                authorize: "login/oauth/authorize",
                scope: "read:user read:repository read:issue",
                token: "login/oauth/access_token",
                repositories: "user/repos?limit=50",
            },
            ForgeKind::Github => Self {
                authorize: "login/oauth/authorize",
                // A GitHub App has no scopes.
                scope: "",
                token: "login/oauth/access_token",
                repositories: "user/repos?per_page=100",
            },
            ForgeKind::Gitlab => Self {
                authorize: "oauth/authorize",
                scope: "read_api",
                token: "oauth/token",
                // A guest, who is below this level, reads issues and no code.
                repositories: "projects?membership=true&min_access_level=20&simple=true&per_page=100",
            },
        }
    }
}

impl Application {
    /// Gives the address to which the browser is sent to sign in.
    pub fn authorize(&self, state: &str, verifier: &str) -> String {
        let endpoints = SignInEndpoints::of(self.forge.kind);
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        let query = [
            ("client_id", self.id.as_str()),
            ("redirect_uri", &self.callback),
            ("response_type", "code"),
            ("scope", endpoints.scope),
            ("state", state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        let page = format!("{}/{}", ForgeUrls::of(&self.forge).web, endpoints.authorize);
        Url::parse_with_params(&page, query).expect("the forge's address has been checked").into()
    }

    /// Trades the code that the browser has brought back for the person's login and token.
    pub async fn identify(&self, code: &str, verifier: &str) -> Result<(String, SecretString), String> {
        let ForgeUrls { web, api } = ForgeUrls::of(&self.forge);
        let client = http::client_for(&self.forge.url).map_err(http::cause)?;
        let token_url = format!("{web}/{}", SignInEndpoints::of(self.forge.kind).token);
        let grant = json!({
            "client_id": self.id, "client_secret": self.secret.expose_secret(), "redirect_uri": self.callback,
            "grant_type": "authorization_code", "code": code, "code_verifier": verifier,
        });
        let refused = "it did not take the code; check the application's id, its secret and its redirect address";
        let answer = read(&Method::POST, &token_url, client.post(&token_url).json(&grant)).await;
        let answer = answer.map_err(|cause| format!("{refused} ({cause})"))?;
        let token = answer["access_token"].as_str().ok_or(refused)?;

        let person = PersonsApi { client, url: api, token };
        let user = person.get("user").await?;
        let login = user["login"].as_str().or(user["username"].as_str()).ok_or("it did not say who you are")?;
        Ok((login.into(), token.into()))
    }

    /// Lists the repositories that the person is a member of, and of which they can read both the code and the threads.
    /// On Gitea, where each takes requests of its own, only those in `served` are considered.
    pub async fn readable(&self, token: &SecretString, served: &[RepoId]) -> Result<Vec<RepoId>, String> {
        let client = http::client_for(&self.forge.url).map_err(http::cause)?;
        let person = PersonsApi { client, url: ForgeUrls::of(&self.forge).api, token: token.expose_secret() };
        let list = SignInEndpoints::of(self.forge.kind).repositories;
        let mut readable = Vec::new();
        for page in 1..=MOST_PAGES {
            let found = person.get(&format!("{list}&page={page}")).await?;
            let Some(repositories) = found.as_array().filter(|found| !found.is_empty()) else { break };
            for repository in repositories {
                let Some(id) = repository["id"].as_u64().map(RepoId::new) else { continue };
                let can_pull = repository["permissions"]["pull"] == true;
                let can_read = match self.forge.kind {
                    // The list is already limited to the roles that can.
                    ForgeKind::Gitlab => true,
                    ForgeKind::Github => can_pull,
                    ForgeKind::Gitea => {
                        can_pull && served.contains(&id) && person.reads_all_parts_on_gitea(repository).await
                    }
                };
                if can_read {
                    readable.push(id);
                }
            }
        }
        Ok(readable)
    }
}

/// The forge's API, as the person who has signed in.
struct PersonsApi<'a> {
    client: Client,
    url: String,
    token: &'a str,
}

impl PersonsApi<'_> {
    async fn get(&self, path: &str) -> Result<Value, String> {
        let url = format!("{}/{path}", self.url);
        read(&Method::GET, &url, self.client.get(&url).bearer_auth(self.token)).await
    }

    /// Only on Gitea can a member be given one part of a repository and not another. So for each part that a run may
    /// show something of, this asks for a path that only its readers can get.
    async fn reads_all_parts_on_gitea(&self, repository: &Value) -> bool {
        let name = repository["full_name"].as_str().unwrap_or_default();
        let parts = [("has_code", "branches?"), ("has_issues", "issues?type=issues&"), ("has_pull_requests", "pulls?")];
        for (field, path) in parts {
            let is_turned_on = repository[field] != false;
            if is_turned_on && self.get(&format!("repos/{name}/{path}limit=1")).await.is_err() {
                return false;
            }
        }
        true
    }
}

async fn read(method: &Method, url: &str, request: RequestBuilder) -> Result<Value, String> {
    let request = request.header(header::ACCEPT, "application/json").timeout(LONGEST_REQUEST);
    http::read_json(request).instrument(rest::request_span(&rest::host(url), method, &rest::path(url))).await
}
