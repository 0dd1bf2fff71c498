//! An issuer of CI jobs' tokens, with the route at which GitHub's jobs ask for theirs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize, PublicKeyComponents};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_SHA256};
use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use axum::{Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
use serde_json::{Value, json};

use super::util::unique;

/// What a job shows to get its token.
pub(crate) const REQUEST_TOKEN: &str = "made-up-request-token";

#[derive(Clone)]
pub(crate) struct Issuer {
    pub url: String,
    key: Arc<KeyPair>,
    /// Of the job that asks next.
    pub claims: Arc<Mutex<Value>>,
}

impl Issuer {
    pub(crate) async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, key) =
            (format!("http://{}", listener.local_addr().unwrap()), KeyPair::generate(KeySize::Rsa2048).unwrap());
        let public = PublicKeyComponents::<Vec<u8>>::from(key.public_key());
        let (n, e) = (BASE64.encode(public.n), BASE64.encode(public.e));
        let keys = json!({ "keys": [{ "kty": "RSA", "alg": "RS256", "use": "sig", "kid": "one", "n": n, "e": e }] });
        let discovery = json!({ "issuer": url, "jwks_uri": format!("{url}/keys") });
        let issuer = Self { url, key: Arc::new(key), claims: Arc::default() };
        let own = issuer.clone();
        let token = async move |headers: HeaderMap, Query(asked): Query<HashMap<String, String>>| {
            let is_the_job = headers["authorization"] == format!("Bearer {REQUEST_TOKEN}");
            let token = own.sign(json!({ "aud": asked["audience"] }));
            is_the_job.then(|| Json(json!({ "count": 1, "value": token }))).ok_or(StatusCode::FORBIDDEN)
        };
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(async || Json(discovery)))
            .route("/keys", get(async || Json(keys)))
            .route("/token", get(token));
        tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        issuer
    }

    /// A token with `claims`, and these over them.
    pub(crate) fn sign(&self, changes: Value) -> String {
        let now = jiff::Timestamp::now().as_second();
        let mut all = json!({ "iss": self.url, "jti": unique(), "nbf": now - 5, "exp": now + 300 });
        for more in [self.claims.lock().unwrap().clone(), changes] {
            all.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        }
        let signed =
            [json!({ "alg": "RS256", "kid": "one" }), all].map(|part| BASE64.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).unwrap();
        format!("{signed}.{}", BASE64.encode(signature))
    }
}
