//! Checks the signature, the time and the audience of the token with which a CI job proves itself.

use axum::http::Method;
use jsonwebtoken::jwk::JwkSet;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::Instrument;

use crate::{ForgeError, Result, rest};
use forgecrew_plumbing::http;
use forgecrew_plumbing::http::cause;

/// What a forge's token says of the job.
#[derive(Debug, Default)]
pub struct JobClaims {
    pub repo: String,
    /// The id of the account that started the job.
    pub started_by: String,
    /// The job was started through the API, as the bot starts jobs.
    pub was_dispatched: bool,
    /// The job is the one that the repository's settings name, from a branch that the forge guards.
    pub is_the_named: bool,
}

/// Gives the token's claims. The keys come from the configured issuer, whatever the token says.
pub async fn verify(token: &str, issuer: &str, audience: &str) -> Result<Value> {
    let refused = |error: jsonwebtoken::errors::Error| {
        ForgeError::Refused(format!(
            "The job's token is not accepted ({error}). It must come from {issuer}, for the audience {audience}."
        ))
    };
    let key_id = jsonwebtoken::decode_header(token).map_err(refused)?.kid.unwrap_or_default();
    let discovery: Value = fetch(&format!("{issuer}/.well-known/openid-configuration")).await?;
    let keys: JwkSet = fetch(discovery["jwks_uri"].as_str().unwrap_or_default()).await?;
    let key = keys
        .find(&key_id)
        .ok_or_else(|| ForgeError::Refused(format!("The job's token is signed with no key of {issuer}.")))?;

    let mut rules = Validation::new(Algorithm::RS256);
    rules.set_issuer(&[issuer]);
    rules.set_audience(&[audience]);
    rules.set_required_spec_claims(&["exp", "iss", "aud"]);
    rules.validate_nbf = true;
    Ok(jsonwebtoken::decode(token, &DecodingKey::from_jwk(key).map_err(refused)?, &rules).map_err(refused)?.claims)
}

/// Gives one claim as text. Ids come as text or as numbers.
pub fn claim(claims: &Value, name: &str) -> String {
    if let Some(number) = claims[name].as_u64() {
        return number.to_string();
    }
    claims[name].as_str().unwrap_or_default().into()
}

async fn fetch<T: DeserializeOwned>(url: &str) -> Result<T> {
    let fetched = async { http::read_json(rest::client().map_err(cause)?.get(url)).await };
    fetched.instrument(rest::request_span(&rest::host(url), &Method::GET, &rest::path(url))).await.map_err(|error| {
        ForgeError::Unavailable {
            message: format!("The keys that sign jobs' tokens could not be read at {url} ({error})."),
            retry_after: None,
        }
    })
}
