//! Stored credentials. Each is encrypted with a key of its own, and that key with a master key. They are in no log.

use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{query, query_as, query_scalar};

use super::keyring::{Fingerprint, MasterKey};
use super::{Result, SecretKey, Store, StoreError, Tx};
use forgecrew_plumbing::random;

/// The first byte of a stored credential names its format. The master key's fingerprint follows, then the credential's
/// own key sealed with the master key, then the sealed JSON.
const ENVELOPE: u8 = 2;
const SEALED_KEY_BYTES: usize = NONCE_LEN + 32 + 16;

#[derive(Clone, Copy, Debug)]
pub enum Credential<'a> {
    /// The credentials of the forge with this name.
    Forge(&'a str),
    /// The key of the provider with this name.
    Provider(&'a str),
    ReceiptKey,
}

impl<'a> Credential<'a> {
    fn named(name: &'a str) -> Self {
        match name.split_once('/') {
            Some(("forge", name)) => Self::Forge(name),
            Some((_, name)) => Self::Provider(name),
            None => Self::ReceiptKey,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Forge(name) => format!("forge/{name}"),
            Self::Provider(name) => format!("provider/{name}"),
            Self::ReceiptKey => "receipt-key".into(),
        }
    }

    fn locked(self, cause: impl ToString) -> StoreError {
        let remedy = match self {
            Self::Forge(_) => {
                "They need the key that they were stored with: FORGECREW_SECRET_KEY if it was set, or else secret.key \
                 in the data folder."
            }
            Self::Provider(_) => {
                "Give the master key that it was stored with as FORGECREW_OLD_SECRET_KEY, or save the provider's key again \
                 with `forgecrew credentials set`."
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
            Self::Provider(name) => write!(f, "key of the provider `{name}`"),
            Self::ReceiptKey => f.write_str("signing key for receipts"),
        }
    }
}

/// What can be known of a credential without a key.
pub struct Stored {
    pub name: String,
    /// The fingerprint of the credential's master key. It is `None` if the stored format is unknown.
    pub fingerprint: Option<String>,
}

impl Stored {
    pub fn what(&self) -> Credential<'_> {
        Credential::named(&self.name)
    }
}

/// The result decrypts only under the name of the credential that it was encrypted for.
fn encrypt(key: &[u8], what: Credential, plain: &[u8]) -> Result<Vec<u8>> {
    let mut sealed = plain.to_vec();
    let cipher = RandomizedNonceKey::new(&AES_256_GCM, key).map_err(|error| what.locked(error))?;
    let nonce =
        cipher.seal_in_place_append_tag(Aad::from(what.name()), &mut sealed).map_err(|error| what.locked(error))?;
    Ok([&nonce.as_ref()[..], &sealed].concat())
}

fn decrypt(key: &[u8], what: Credential, encrypted: &[u8]) -> Option<Vec<u8>> {
    let (nonce, sealed) = encrypted.split_first_chunk()?;
    let cipher = RandomizedNonceKey::new(&AES_256_GCM, key).ok()?;
    let mut sealed = sealed.to_vec();
    let plain = cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(what.name()), &mut sealed).ok()?;
    Some(plain.to_vec())
}

fn seal_envelope(what: Credential, plain: &[u8], keys: &SecretKey) -> Result<Vec<u8>> {
    let master = keys.current().map_err(|error| what.locked(error))?;
    let own_key = random::bytes::<32>();
    let mut envelope = vec![ENVELOPE];
    envelope.extend(master.fingerprint());
    envelope.extend(encrypt(&master.0, what, &own_key)?);
    envelope.extend(encrypt(&own_key, what, plain)?);
    Ok(envelope)
}

fn open_envelope(what: Credential, stored: &[u8], masters: &[MasterKey]) -> Result<Vec<u8>> {
    let Some(envelope) = stored.strip_prefix(&[ENVELOPE]) else {
        return Err(StoreError::Newer(format!("What is stored as the {what}")));
    };
    let open_with = |master: &MasterKey| {
        let (sealed_key, sealed) = envelope.strip_prefix(&master.fingerprint())?.split_at_checked(SEALED_KEY_BYTES)?;
        let own_key = decrypt(&master.0, what, sealed_key)?;
        decrypt(&own_key, what, sealed)
    };
    if let Some(plain) = masters.iter().find_map(open_with) {
        return Ok(plain);
    }
    Err(match fingerprint(stored) {
        Some(wanted) => what.locked(format!("the secret key does not fit (it was stored under {wanted})")),
        None => what.locked("the secret key does not fit"),
    })
}

fn fingerprint(stored: &[u8]) -> Option<String> {
    stored.strip_prefix(&[ENVELOPE])?.get(..size_of::<Fingerprint>()).map(hex::encode)
}

impl Store {
    /// Stores a credential. A provider's key replaces the one before; anything else fails if it is stored already.
    pub async fn seal(&self, what: Credential<'_>, value: &impl Serialize, keys: &SecretKey) -> Result<()> {
        let insert = query(match what {
            Credential::Provider(_) => {
                "INSERT INTO credentials (name, sealed) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2"
            }
            _ => "INSERT INTO credentials (name, sealed) VALUES ($1, $2)",
        });
        insert
            .bind(what.name())
            .bind(seal_envelope(what, &serde_json::to_vec(value)?, keys)?)
            .execute(&self.writer)
            .await?;
        Ok(())
    }

    pub async fn unseal<T: DeserializeOwned>(&self, what: Credential<'_>, keys: &SecretKey) -> Result<Option<T>> {
        let Some(stored) = self.sealed(what).await? else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&open_envelope(what, &stored, &keys.all())?)?))
    }

    /// Puts one credential under the current master key, unless it is replaced meanwhile.
    pub async fn reseal(&self, what: Credential<'_>, keys: &SecretKey) -> Result<()> {
        let Some(old) = self.sealed(what).await? else { return Ok(()) };
        let update = query("UPDATE credentials SET sealed = $2 WHERE name = $1 AND sealed = $3").bind(what.name());
        let plain = open_envelope(what, &old, &keys.all())?;
        update.bind(seal_envelope(what, &plain, keys)?).bind(old).execute(&self.writer).await?;
        Ok(())
    }

    async fn sealed(&self, what: Credential<'_>) -> Result<Option<Vec<u8>>> {
        let select = query_scalar("SELECT sealed FROM credentials WHERE name = $1");
        Ok(select.bind(what.name()).fetch_optional(&self.reader).await?)
    }

    pub async fn credentials(&self) -> Result<Vec<Stored>> {
        let rows: Vec<(String, Vec<u8>)> =
            query_as("SELECT name, sealed FROM credentials ORDER BY name").fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(|(name, sealed)| Stored { name, fingerprint: fingerprint(&sealed) }).collect())
    }

    pub async fn discard(&self, what: Credential<'_>) -> Result<()> {
        query("DELETE FROM credentials WHERE name = $1").bind(what.name()).execute(&self.writer).await?;
        Ok(())
    }
}

impl Tx<'_> {
    /// Deletes the credentials that none of these keys opens, and says what they were.
    pub(crate) async fn discard_locked_credentials(&mut self, masters: &[MasterKey]) -> Result<Vec<String>> {
        let select = query_as("SELECT name, sealed FROM credentials ORDER BY name");
        let rows: Vec<(String, Vec<u8>)> = select.fetch_all(&mut *self.sql).await?;
        let mut locked = Vec::new();
        for (name, sealed) in rows {
            let what = Credential::named(&name);
            if open_envelope(what, &sealed, masters).is_err() {
                locked.push(format!("the {what}"));
                query("DELETE FROM credentials WHERE name = $1").bind(&name).execute(&mut *self.sql).await?;
            }
        }
        Ok(locked)
    }
}
