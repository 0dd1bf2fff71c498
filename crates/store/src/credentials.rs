//! Stored credentials. Each is encrypted with a key of its own, and that with a master key. They stay out of the logs.

use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{query, query_as, query_scalar};

use super::keyring::{Fingerprint, Master};
use super::{Result, SecretKey, Store, StoreError, Tx};
use forgecrew_plumbing::random;

/// The first byte of what is stored. JSON follows that is sealed with a master key itself.
const DIRECT: u8 = 1;
/// The master key's fingerprint follows, then the credential's own key sealed with it, then the sealed JSON.
const ENVELOPE: u8 = 2;
const SEALED_KEY_BYTES: usize = NONCE_LEN + 32 + 16;

#[derive(Clone, Copy, Debug)]
pub enum Credential<'a> {
    /// Those of the forge with this name.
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
    /// That of its master key. `None` if it was stored before there were any.
    pub fingerprint: Option<String>,
}

impl Stored {
    pub fn what(&self) -> Credential<'_> {
        Credential::named(&self.name)
    }
}

/// Sealed bytes open only under the name that they were sealed with.
fn lock(key: &[u8], what: Credential, plain: &[u8]) -> Result<Vec<u8>> {
    let mut sealed = plain.to_vec();
    let cipher = RandomizedNonceKey::new(&AES_256_GCM, key).map_err(|error| what.locked(error))?;
    let nonce =
        cipher.seal_in_place_append_tag(Aad::from(what.name()), &mut sealed).map_err(|error| what.locked(error))?;
    Ok([&nonce.as_ref()[..], &sealed].concat())
}

fn unlock(key: &[u8], what: Credential, locked: &[u8]) -> Option<Vec<u8>> {
    let (nonce, sealed) = locked.split_first_chunk()?;
    let (cipher, mut sealed) = (RandomizedNonceKey::new(&AES_256_GCM, key).ok()?, sealed.to_vec());
    Some(cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(what.name()), &mut sealed).ok()?.to_vec())
}

fn wrap(what: Credential, plain: &[u8], keys: &SecretKey) -> Result<Vec<u8>> {
    let (master, own) = (keys.current().map_err(|error| what.locked(error))?, random::bytes::<32>());
    Ok([&[ENVELOPE][..], &master.fingerprint()[..], &lock(&master.0, what, &own)?, &lock(&own, what, plain)?].concat())
}

fn unwrap(what: Credential, stored: &[u8], masters: &[Master]) -> Result<Vec<u8>> {
    let open = |master: &Master| match stored.split_first()? {
        (&DIRECT, sealed) => unlock(&master.0, what, sealed),
        (_, rest) => {
            let (own, sealed) = rest.strip_prefix(&master.fingerprint())?.split_at_checked(SEALED_KEY_BYTES)?;
            unlock(&unlock(&master.0, what, own)?, what, sealed)
        }
    };
    if !matches!(stored.first(), Some(&(DIRECT | ENVELOPE))) {
        return Err(StoreError::Newer(format!("What is stored as the {what}")));
    }
    let wanted = || fingerprint(stored).map(|it| format!(" (it was stored under {it})")).unwrap_or_default();
    masters.iter().find_map(open).ok_or_else(|| what.locked(format!("the secret key does not fit{}", wanted())))
}

fn fingerprint(stored: &[u8]) -> Option<String> {
    stored.strip_prefix(&[ENVELOPE])?.get(..size_of::<Fingerprint>()).map(hex::encode)
}

impl Store {
    /// A provider's key replaces the one before. Anything else fails if it is stored already.
    pub async fn seal(&self, what: Credential<'_>, value: &impl Serialize, keys: &SecretKey) -> Result<()> {
        let insert = query(match what {
            Credential::Provider(_) => {
                "INSERT INTO credentials (name, sealed) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET sealed = $2"
            }
            _ => "INSERT INTO credentials (name, sealed) VALUES ($1, $2)",
        });
        insert.bind(what.name()).bind(wrap(what, &serde_json::to_vec(value)?, keys)?).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn unseal<T: DeserializeOwned>(&self, what: Credential<'_>, keys: &SecretKey) -> Result<Option<T>> {
        let Some(stored) = self.sealed(what).await? else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&unwrap(what, &stored, &keys.all())?)?))
    }

    /// Puts one credential under the current master key, unless it is replaced meanwhile.
    pub async fn reseal(&self, what: Credential<'_>, keys: &SecretKey) -> Result<()> {
        let Some(old) = self.sealed(what).await? else { return Ok(()) };
        let update = query("UPDATE credentials SET sealed = $2 WHERE name = $1 AND sealed = $3").bind(what.name());
        update.bind(wrap(what, &unwrap(what, &old, &keys.all())?, keys)?).bind(old).execute(&self.writer).await?;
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
    pub(crate) async fn discard_locked_credentials(&mut self, masters: &[Master]) -> Result<Vec<String>> {
        let select = query_as("SELECT name, sealed FROM credentials ORDER BY name");
        let (rows, mut locked): (Vec<(String, Vec<u8>)>, _) = (select.fetch_all(&mut *self.sql).await?, Vec::new());
        for (name, sealed) in rows {
            let what = Credential::named(&name);
            if unwrap(what, &sealed, masters).is_err() {
                locked.push(format!("the {what}"));
                query("DELETE FROM credentials WHERE name = $1").bind(&name).execute(&mut *self.sql).await?;
            }
        }
        Ok(locked)
    }
}
