//! The App's installation tokens: minted when needed, each for one repository, and kept while they last.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use axum::http::{Method, StatusCode};
use futures_util::future::BoxFuture;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tracing::Instrument;

use super::GithubApi;
use crate::{Result, rest};
use forgecrew_domain::ids::RepoId;

/// The user name that goes with a token in git.
pub(crate) const GIT_USER: &str = "x-access-token";
/// A token lasts an hour, and is handed out for this long. The rest is for the request or the push that got it.
const USED_FOR: Duration = Duration::from_secs(45 * 60);
/// GitHub's replicas can take some seconds to learn of a new token, and turn it away until then.
const LONGEST_LAG: Duration = Duration::from_secs(10);
const PAUSE_WHILE_LAGGING: Duration = Duration::from_millis(750);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TokenScope {
    pub installation: u64,
    /// With no repository, the token can do nothing but list the installation's repositories.
    pub repo: Option<RepoId>,
}

#[derive(Clone)]
pub(crate) struct InstallationToken {
    pub token: SecretString,
    pub permissions: BTreeMap<String, String>,
    minted_at: Instant,
    known_to_the_api: Arc<AtomicBool>,
    known_to_git: Arc<AtomicBool>,
}

impl InstallationToken {
    /// Takes note of how the API answered. Gives true, after a pause, if the request should go again with this same
    /// token.
    pub(crate) async fn wait_if_lagging(&self, status: StatusCode) -> bool {
        if status.is_success() {
            self.known_to_the_api.store(true, Ordering::Relaxed);
        }
        let may_be_lag = match status.as_u16() {
            401 => true,
            // These are also the usual answers for a right that is lacking, and a thing that is not there.
            403 | 404 => !self.known_to_the_api.load(Ordering::Relaxed),
            _ => false,
        };
        if !may_be_lag || self.minted_at.elapsed() >= LONGEST_LAG {
            return false;
        }
        tokio::time::sleep(PAUSE_WHILE_LAGGING).await;
        true
    }

    /// Returns once the git server at `url` takes the token, or lag can no longer explain why not. Any other failure is
    /// left for the fetch or the push to report.
    pub(crate) async fn wait_until_git_knows_it(&self, forge: &str, url: &str) {
        while self.minted_at.elapsed() < LONGEST_LAG && !self.known_to_git.load(Ordering::Relaxed) {
            let Ok(client) = rest::client() else { return };
            // In version 2 of the protocol, the answer lists no references.
            let request = client
                .get(format!("{url}/info/refs?service=git-upload-pack"))
                .header("git-protocol", "version=2")
                .basic_auth(GIT_USER, Some(self.token.expose_secret()));
            let span = rest::request_span(forge, &Method::GET, &format!("{}/info/refs", rest::path(url)));
            let Ok(answer) = request.send().instrument(span).await else { return };
            match answer.status().as_u16() {
                401 | 403 | 404 => tokio::time::sleep(PAUSE_WHILE_LAGGING).await,
                _ => self.known_to_git.store(true, Ordering::Relaxed),
            }
        }
    }
}

/// A slot is locked while its token is minted, so that many requests at once cause one minting.
type TokenSlot = Arc<tokio::sync::Mutex<Option<InstallationToken>>>;

#[derive(Default)]
pub(crate) struct InstallationTokens(Mutex<HashMap<TokenScope, TokenSlot>>);

impl InstallationTokens {
    pub(crate) fn get<'a>(
        &'a self,
        api: &'a GithubApi,
        scope: &'a TokenScope,
    ) -> BoxFuture<'a, Result<InstallationToken>> {
        let slot = self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(scope.clone()).or_default().clone();
        Box::pin(async move {
            let mut slot = slot.lock().await;
            match slot.as_ref().filter(|minted| minted.minted_at.elapsed() < USED_FOR) {
                Some(minted) => Ok(minted.clone()),
                None => Ok(slot.insert(mint(api, scope).await?).clone()),
            }
        })
    }

    pub(crate) fn forget(&self, scope: &TokenScope) {
        self.forget_where(|known| known == scope);
    }

    pub(crate) fn forget_where(&self, is_stale: impl Fn(&TokenScope) -> bool) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|scope, _| !is_stale(scope));
    }
}

async fn mint(api: &GithubApi, TokenScope { installation, repo }: &TokenScope) -> Result<InstallationToken> {
    #[derive(Deserialize)]
    struct NewToken {
        token: String,
        #[serde(default)]
        permissions: BTreeMap<String, String>,
    }

    let narrowing = match repo {
        Some(repo) => json!({ "repository_ids": [repo.as_str().parse::<u64>().unwrap_or_default()] }),
        None => json!({ "permissions": { "metadata": "read" } }),
    };
    let path = format!("app/installations/{installation}/access_tokens");
    let minted_at = Instant::now();
    let purpose = format!("get a token for the App's installation {installation}");
    let call = api.ourselves().call(&purpose, Method::POST, &path).json(narrowing).tolerate(&[404, 422]);
    let Some(NewToken { token, permissions }) = call.read_if_there().await? else {
        // The repository may have gone to another installation.
        if let Some(repo) = repo {
            api.directory.remove(repo);
        }
        return Err(api.attempt(&purpose).unavailable("it no longer covers the repository", "Install the App there."));
    };
    Ok(InstallationToken {
        token: token.into(),
        permissions,
        minted_at,
        known_to_the_api: Arc::default(),
        known_to_git: Arc::default(),
    })
}
