//! Requests to GitHub's REST API, through octocrab. Its own retries, token cache and models are not used:
//! they repeat writes, cannot be shared, and refuse answers that lack fields we never read.

mod call;
pub(super) mod directory;
mod etags;
pub(super) mod tokens;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use axum::http::Method;
use octocrab::Octocrab;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::directory::RepoDirectory;
use self::etags::EtagCache;
use self::tokens::{InstallationTokens, TokenScope};
use super::checks::CheckRunRefusals;
use super::urls::GithubUrls;
use crate::rest::Attempt;
use crate::rest::rate_limiter::{RateLimiter, WriteLimits};
use crate::{Result, rest};
use forgecrew_config::{ConfigError, Credentials};
use forgecrew_domain::ids::RepoId;

/// GitHub allows this many writes that create content.
const WRITE_LIMITS: WriteLimits = &[(80, 60), (500, 3600)];
const PAGE_SIZE: usize = 100;

pub(super) struct GithubApi {
    pub name: String,
    pub urls: GithubUrls,
    pub auth: GithubAuth,
    pub directory: RepoDirectory,
    pub check_run_refusals: CheckRunRefusals,
    client: Octocrab,
    /// GraphQL needs a client of its own, since a client puts its own root before any other.
    graphql: Octocrab,
    etags: EtagCache,
    /// Each installation has its own limits. The key `None` is for the App itself and for a plain token.
    rate_limiters: Mutex<HashMap<Option<u64>, Arc<RateLimiter>>>,
}

pub(super) enum GithubAuth {
    /// There are no credentials before the App exists.
    Nobody,
    Token(SecretString),
    App(Box<AppAuth>),
}

pub(super) struct AppAuth {
    pub id: u64,
    /// This client signs each request as the App itself.
    client: Octocrab,
    pub tokens: InstallationTokens,
}

/// In whose name a request goes.
#[derive(Clone)]
pub(super) enum Identity {
    /// The App, or the plain token's user.
    Ourselves,
    Installation(TokenScope),
    /// Whoever may work in that repository. The request's path follows `/repos/OWNER/NAME`.
    InRepo(RepoId),
    /// Whoever may work in that repository, for a path outside the repository.
    BesideRepo(RepoId),
}

/// Starts requests in one identity's name.
pub(super) struct Caller<'a> {
    api: &'a GithubApi,
    who: Identity,
}

impl GithubApi {
    pub(super) fn new(
        name: &str,
        url: &str,
        credentials: Option<Credentials>,
    ) -> std::result::Result<Self, ConfigError> {
        let urls = GithubUrls::new(url);
        let unusable =
            |error: &dyn std::fmt::Display| ConfigError::new(format!("[forges.{name}] cannot be used: {error}"));
        let http = rest::client().map_err(|error| unusable(&error))?;
        let builder = |root: &str| Octocrab::builder().base_uri(root).map_err(|_| unusable(&"its `url` is not valid"));
        let build = |builder: octocrab::OctocrabBuilder<_, _, _, _>| {
            builder.build_with_reqwest(http.clone()).map_err(|_| unusable(&"no client could be made for it"))
        };
        let auth = match credentials {
            None => GithubAuth::Nobody,
            Some(Credentials::Token(token)) => GithubAuth::Token(token),
            Some(Credentials::App { id, key }) => {
                let not_a_key =
                    "`private_key_file` must hold the App's private key, the .pem file that GitHub gave you";
                // A public key is read without complaint, and fails only at signing.
                if !key.expose_secret().contains("PRIVATE KEY") {
                    return Err(unusable(&not_a_key));
                }
                let signing = builder(&urls.api)?.app_from_rsa_pem(id.into(), key.expose_secret());
                let client = build(signing.map_err(|_| unusable(&not_a_key))?)?;
                GithubAuth::App(Box::new(AppAuth { id, client, tokens: InstallationTokens::default() }))
            }
        };
        let client = build(builder(&urls.api)?)?;
        let graphql = build(builder(urls.graphql_root())?)?;
        Ok(Self {
            name: name.into(),
            urls,
            auth,
            client,
            graphql,
            directory: RepoDirectory::default(),
            check_run_refusals: CheckRunRefusals::default(),
            etags: EtagCache::default(),
            rate_limiters: Mutex::default(),
        })
    }

    pub(super) fn app(&self) -> Option<&AppAuth> {
        if let GithubAuth::App(app) = &self.auth { Some(app) } else { None }
    }

    pub(super) fn ourselves(&self) -> Caller<'_> {
        self.acting_as(Identity::Ourselves)
    }

    pub(super) fn in_repo(&self, repo: &RepoId) -> Caller<'_> {
        self.acting_as(Identity::InRepo(repo.clone()))
    }

    pub(super) fn beside_repo(&self, repo: &RepoId) -> Caller<'_> {
        self.acting_as(Identity::BesideRepo(repo.clone()))
    }

    pub(super) fn acting_as(&self, who: Identity) -> Caller<'_> {
        Caller { api: self, who }
    }

    /// Sends a GraphQL query with the token for a repository, and gives the answer's `data`.
    pub(super) async fn graphql<T: DeserializeOwned>(
        &self,
        repo: &RepoId,
        purpose: &str,
        query: &str,
        variables: Value,
    ) -> Result<T> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            data: T,
        }

        let call = self.beside_repo(repo).call(purpose, Method::POST, "graphql");
        let call = call.json(json!({ "query": query, "variables": variables }));
        let answer = call.send().await?;
        // GraphQL reports its failures under the status 200.
        let error_message = answer.error_message();
        if error_message.contains("rate limit") {
            return Err(self.attempt(purpose).unavailable(&error_message, ""));
        }
        if !error_message.is_empty() {
            return Err(self.attempt(purpose).refused(&error_message, ""));
        }
        Ok(call.parse::<Envelope<T>>(&answer)?.data)
    }

    pub(super) fn attempt<'a>(&'a self, purpose: &'a str) -> Attempt<'a> {
        Attempt { kind: "GitHub", name: &self.name, url: &self.urls.web, purpose }
    }

    fn rate_limiter(&self, scope: Option<&TokenScope>) -> Arc<RateLimiter> {
        let mut rate_limiters = self.rate_limiters.lock().unwrap_or_else(PoisonError::into_inner);
        rate_limiters
            .entry(scope.map(|scope| scope.installation))
            .or_insert_with(|| Arc::new(RateLimiter::new(WRITE_LIMITS)))
            .clone()
    }
}

/// Gives the remedy for a permission that the App lacks.
pub(super) fn permission_remedy(permission: &str) -> String {
    format!("Give the App the permission `{permission}` in its settings, and accept that on its installation.")
}
