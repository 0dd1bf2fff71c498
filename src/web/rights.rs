//! Keeps what a person sees on the status page in step with what their forge shows them now.

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::AppState;
use forgecrew_domain::ids::RepoKey;
use forgecrew_forge::sign_in::Application;
use forgecrew_store::Visibility;

/// How long someone goes on seeing a repository that they have lost.
const ANSWER_LASTS_SECONDS: i64 = 60;

/// A person's token for their forge. It is sealed with their cookie, which the server does not keep.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SealedToken {
    sealed: Vec<u8>,
    /// When the forge was last asked with it.
    used_at: i64,
}

impl SealedToken {
    /// The token counts as used just now.
    pub(super) fn seal(token: &SecretString, cookie: &str) -> Option<Self> {
        let mut sealed = token.expose_secret().as_bytes().to_vec();
        let nonce = key_of(cookie)?.seal_in_place_append_tag(Aad::empty(), &mut sealed).ok()?;
        Some(Self { sealed: [&nonce.as_ref()[..], &sealed].concat(), used_at: Timestamp::now().as_second() })
    }

    /// Whether the forge has to be asked again what this person may read.
    pub(super) fn is_due_for_a_check(&self) -> bool {
        Timestamp::now().as_second() - self.used_at >= ANSWER_LASTS_SECONDS
    }

    pub(super) fn open(&self, cookie: &str) -> Option<SecretString> {
        let (nonce, sealed) = self.sealed.split_first_chunk()?;
        let mut sealed = sealed.to_vec();
        let token = key_of(cookie)?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), &mut sealed);
        Some(str::from_utf8(token.ok()?).ok()?.into())
    }
}

fn key_of(cookie: &str) -> Option<RandomizedNonceKey> {
    RandomizedNonceKey::new(&AES_256_GCM, &Sha256::digest(format!("forgecrew session token {cookie}"))).ok()
}

pub(super) async fn readable_repositories(
    app: &AppState,
    forge: &str,
    application: &Application,
    token: &SecretString,
) -> Result<Visibility, String> {
    let served = app.engine.store.repositories(&Visibility::All).await.map_err(|error| error.to_string())?;
    let served: Vec<_> = served.into_iter().filter(|it| it.key.forge == forge).map(|it| it.key.id).collect();
    let readable = application.readable(token, &served).await?;
    Ok(Visibility::Only(readable.into_iter().map(|id| RepoKey { forge: forge.into(), id }.to_string()).collect()))
}
