//! Credentials that forgecrew obtained or made. They are encrypted with a key that is not in the database,
//! and stay out of the logs.

use std::fmt;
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

#[derive(Clone, Copy, Debug)]
pub enum Credential<'a> {
    /// Those of the forge with this name.
    Forge(&'a str),
    ReceiptKey,
}

impl Credential<'_> {
    fn name(self) -> String {
        match self {
            Self::Forge(name) => format!("forge/{name}"),
            Self::ReceiptKey => "receipt-key".into(),
        }
    }

    fn locked(self, cause: impl ToString) -> StoreError {
        let remedy = match self {
            Self::Forge(_) => {
                "They need the key that they were stored with: FORGECREW_SECRET_KEY if it was set, or else secret.key \
                 in the data folder."
            }
            Self::ReceiptKey => {
                "It needs the secret key that it was stored with: FORGECREW_SECRET_KEY if it was set, or else \
                 secret.key in the data folder. If that is lost, `forgecrew key --rotate` makes a new signing key."
            }
        };
        StoreError::Open { what: format!("the stored {self}"), cause: cause.to_string(), remedy }
    }
}

impl fmt::Display for Credential<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forge(name) => write!(f, "credentials of the forge `{name}`"),
            Self::ReceiptKey => f.write_str("signing key for receipts"),
        }
    }
}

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
                    create(file)?;
                }
                std::fs::read_to_string(file)?
            }
        };
        RandomizedNonceKey::new(&AES_256_GCM, &Sha256::digest(text.trim())).map_err(io::Error::other)
    }
}

/// If another process gets there first, its file stays.
fn create(file: &Path) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    // Only its owner can read a temporary file.
    let mut new = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(new, "{}", hex::encode(random::bytes::<32>()))?;
    new.as_file().sync_all()?;
    match new.persist_noclobber(file) {
        Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
        _ => std::fs::File::open(folder)?.sync_all(),
    }
}

impl Store {
    /// Fails if it is stored already.
    pub async fn seal(&self, what: Credential<'_>, value: &impl Serialize, key: &SecretKey) -> Result<()> {
        let (name, mut sealed) = (what.name(), serde_json::to_vec(value)?);
        let seal = |cipher: RandomizedNonceKey| {
            cipher.seal_in_place_append_tag(Aad::from(&name), &mut sealed).map_err(io::Error::other)
        };
        let nonce = key.cipher(true).and_then(seal).map_err(|error| what.locked(error))?;
        let insert = query("INSERT INTO credentials (name, sealed) VALUES ($1, $2)");
        insert.bind(name).bind([&[FORMAT], &nonce.as_ref()[..], &sealed].concat()).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn unseal<T: DeserializeOwned>(&self, what: Credential<'_>, key: &SecretKey) -> Result<Option<T>> {
        let select = query_scalar::<_, Vec<u8>>("SELECT sealed FROM credentials WHERE name = $1");
        let Some(mut stored) = select.bind(what.name()).fetch_optional(&self.reader).await? else { return Ok(None) };
        let Some(([FORMAT, nonce @ ..], sealed)) = stored.split_first_chunk_mut::<{ 1 + NONCE_LEN }>() else {
            return Err(StoreError::Newer(format!("What is stored as the {what}")));
        };
        let cipher =
            key.cipher(false).map_err(|error| what.locked(format!("the secret key cannot be read ({error})")))?;
        let plain = cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(what.name()), sealed);
        Ok(Some(serde_json::from_slice(plain.map_err(|_| what.locked("the secret key does not fit"))?)?))
    }

    pub async fn discard(&self, what: Credential<'_>) -> Result<()> {
        query("DELETE FROM credentials WHERE name = $1").bind(what.name()).execute(&self.writer).await?;
        Ok(())
    }
}
