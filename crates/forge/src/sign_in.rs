//! Signing a person in through their forge, with OAuth's code flow and PKCE. Their token tells who they are, and which
//! repositories they can read.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::{RequestBuilder, Url, header};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::github::site::Site;
use forgecrew_config::{ForgeConfig, ForgeKind};
use forgecrew_domain::ids::RepoId;
use forgecrew_plumbing::http;

/// Of 50 to 100 repositories each.
const MOST_PAGES: usize = 100;
const LONGEST_REQUEST: Duration = Duration::from_secs(20);

pub struct Application {
    pub forge: ForgeConfig,
    pub id: String,
    pub secret: SecretString,
    /// Where the forge sends the browser back to.
    pub callback: String,
}

/// The front page, and the API.
pub(crate) fn addresses(forge: &ForgeConfig) -> (String, String) {
    let with = |api: &str| {
        let web = forge.url.trim_end_matches(api);
        (web.into(), format!("{web}{api}"))
    };
    match forge.kind {
        ForgeKind::Gitea => with("/api/v1"),
        ForgeKind::Gitlab => with("/api/v4"),
        ForgeKind::Github => {
            let Site { web, api } = Site::new(&forge.url);
            (web, api)
        }
    }
}

impl Application {
    /// Where to send the browser.
    pub fn authorize(&self, state: &str, verifier: &str) -> String {
        let (path, scope) = match self.forge.kind {
            ForgeKind::Gitea => ("login/oauth/authorize", "read:user read:repository read:issue"),
            ForgeKind::Gitlab => ("oauth/authorize", "read_api"),
            // A GitHub App has no scopes.
            ForgeKind::Github => ("login/oauth/authorize", ""),
        };
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier));
        let query = [
            ("client_id", self.id.as_str()),
            ("redirect_uri", &self.callback),
            ("response_type", "code"),
            ("scope", scope),
            ("state", state),
            ("code_challenge", &challenge),
            ("code_challenge_method", "S256"),
        ];
        let url = Url::parse_with_params(&format!("{}/{path}", addresses(&self.forge).0), query);
        url.expect("the forge's address has been checked").into()
    }

    /// Their login, and their token.
    pub async fn identify(&self, code: &str, verifier: &str) -> Result<(String, SecretString), String> {
        let ((web, api), client) = (addresses(&self.forge), http::client_for(&self.forge.url).map_err(http::cause)?);
        let exchange = if self.forge.kind == ForgeKind::Gitlab { "oauth/token" } else { "login/oauth/access_token" };
        let grant = json!({
            "client_id": self.id, "client_secret": self.secret.expose_secret(), "redirect_uri": self.callback,
            "grant_type": "authorization_code", "code": code, "code_verifier": verifier,
        });
        let refused = "it did not take the code; check the application's id, its secret and its redirect address";
        let answer = read(client.post(format!("{web}/{exchange}")).json(&grant)).await;
        let answer = answer.map_err(|cause| format!("{refused} ({cause})"))?;
        let token = answer["access_token"].as_str().ok_or(refused)?;

        let user = read(client.get(format!("{api}/user")).bearer_auth(token)).await?;
        let login = user["login"].as_str().or(user["username"].as_str()).ok_or("it did not say who you are")?;
        Ok((login.into(), token.into()))
    }

    /// Those of `served` that they are a member of, and of which they can read both the code and the threads.
    pub async fn readable(&self, token: &SecretString, served: &[RepoId]) -> Result<Vec<RepoId>, String> {
        let (api, client) = (addresses(&self.forge).1, http::client_for(&self.forge.url).map_err(http::cause)?);
        let get = |path: String| client.get(format!("{api}/{path}")).bearer_auth(token.expose_secret());
        let repositories = match self.forge.kind {
            ForgeKind::Gitea => "user/repos?limit=50",
            ForgeKind::Github => "user/repos?per_page=100",
            // A guest reads issues, and no code.
            ForgeKind::Gitlab => "projects?membership=true&min_access_level=20&simple=true&per_page=100",
        };
        let mut readable = Vec::new();
        for page in 1..=MOST_PAGES {
            let found = read(get(format!("{repositories}&page={page}"))).await?;
            let Some(found) = found.as_array().filter(|found| !found.is_empty()) else { break };
            for repository in found {
                let Some(id) = repository["id"].as_u64().map(RepoId::new) else { continue };
                let mut can_read = self.forge.kind == ForgeKind::Gitlab || repository["permissions"]["pull"] == true;
                // Only on Gitea can a member be given one part of a repository, and not another.
                if self.forge.kind == ForgeKind::Gitea {
                    can_read &= served.contains(&id);
                    for part in parts_on_gitea(repository) {
                        can_read = can_read && read(get(part)).await.is_ok();
                    }
                }
                readable.extend(can_read.then_some(id));
            }
        }
        Ok(readable)
    }
}

/// For each part that a run may show something of, a path that only its readers can get.
fn parts_on_gitea(repository: &Value) -> Vec<String> {
    let name = repository["full_name"].as_str().unwrap_or_default();
    let parts = [("has_code", "branches?"), ("has_issues", "issues?type=issues&"), ("has_pull_requests", "pulls?")];
    let there = parts.into_iter().filter(|(field, _)| repository[field] != false);
    there.map(|(_, path)| format!("repos/{name}/{path}limit=1")).collect()
}

async fn read(request: RequestBuilder) -> Result<Value, String> {
    http::read_json(request.header(header::ACCEPT, "application/json").timeout(LONGEST_REQUEST)).await
}
