//! Credentials that forgecrew obtained itself. They are encrypted with a key that is not in the database,
//! and stay out of the logs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use sqlx::{query, query_scalar};

use super::{Result, Store, StoreError};
use crate::random;

/// The first byte of what is stored. The nonce and the sealed JSON follow.
const FORMAT: u8 = 1;

pub enum SecretKey {
    Given(SecretString),
    /// Made when it is first needed.
    File(PathBuf),
}

impl SecretKey {
    pub const VARIABLE: &str = "FORGECREW_SECRET_KEY";

    pub fn new(given: Option<SecretString>, data_dir: &Path) -> Self {
        given.map_or_else(|| Self::File(data_dir.join("secret.key")), Self::Given)
    }

    fn cipher(&self, may_create: bool) -> io::Result<RandomizedNonceKey> {
        let text = match self {
            Self::Given(key) => key.expose_secret().to_owned(),
            Self::File(file) => {
                if may_create && !file.exists() {
                    // Only its owner can read a temporary file.
                    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
                    writeln!(new, "{}", hex::encode(random::bytes::<32>()))?;
                    new.as_file().sync_all()?;
                    new.persist_noclobber(file)?;
                }
                std::fs::read_to_string(file)?
            }
        };
        RandomizedNonceKey::new(&AES_256_GCM, &Sha256::digest(text.trim())).map_err(io::Error::other)
    }
}

impl Store {
    /// Fails if that name is taken.
    pub async fn seal(&self, name: &str, value: &impl Serialize, key: &SecretKey) -> Result<()> {
        let mut sealed = serde_json::to_vec(value)?;
        let seal = |cipher: RandomizedNonceKey| {
            cipher.seal_in_place_append_tag(Aad::from(name), &mut sealed).map_err(io::Error::other)
        };
        let nonce = key.cipher(true).and_then(seal).map_err(|error| locked(name, error))?;
        let insert = query("INSERT INTO credentials (name, sealed) VALUES ($1, $2)");
        insert.bind(name).bind([&[FORMAT], &nonce.as_ref()[..], &sealed].concat()).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn unseal<T: DeserializeOwned>(&self, name: &str, key: &SecretKey) -> Result<Option<T>> {
        let select = query_scalar::<_, Vec<u8>>("SELECT sealed FROM credentials WHERE name = $1");
        let Some(mut stored) = select.bind(name).fetch_optional(&self.reader).await? else { return Ok(None) };
        let Some(([FORMAT, nonce @ ..], sealed)) = stored.split_first_chunk_mut::<{ 1 + NONCE_LEN }>() else {
            return Err(StoreError::Newer(format!("What is stored for the forge `{name}`")));
        };
        let cipher = key.cipher(false).map_err(|error| locked(name, format!("its key cannot be read ({error})")))?;
        let plain = cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(name), sealed);
        Ok(Some(serde_json::from_slice(plain.map_err(|_| locked(name, "the key does not fit"))?)?))
    }
}

fn locked(name: &str, cause: impl ToString) -> StoreError {
    StoreError::Open {
        what: format!("the stored credentials of the forge `{name}`"),
        cause: cause.to_string(),
        remedy: "They need the key that they were stored with: FORGECREW_SECRET_KEY if it was set, or else secret.key in the data folder.",
    }
}
