//! The installation's Ed25519 key, and its public half as people pin it.

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

const BEGIN: &str = "-----BEGIN PUBLIC KEY-----";
const END: &str = "-----END PUBLIC KEY-----";
/// The DER of an Ed25519 SubjectPublicKeyInfo up to the key itself (RFC 8410).
const SPKI_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];

pub(crate) struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    pub(crate) fn from_seed(seed: &[u8; 32]) -> Self {
        Self(Ed25519KeyPair::from_seed_unchecked(seed).expect("any 32 bytes are a seed"))
    }

    pub(crate) fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().try_into().expect("an Ed25519 key has 32 bytes"))
    }

    pub(super) fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).as_ref().to_vec()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PublicKey([u8; 32]);

#[derive(Debug, thiserror::Error)]
pub(crate) enum KeyError {
    #[error("holds a private key, which must not be shared; give the public key that `forgecrew key` prints")]
    Private,
    #[error("has no `{BEGIN}` line; give what `forgecrew key` prints, saved as UTF-8")]
    Missing,
    #[error("has a key that is damaged or cut short; copy it again from `forgecrew key`")]
    Damaged,
    #[error("has a key that is not an Ed25519 key; give what `forgecrew key` prints")]
    OtherKind,
}

impl PublicKey {
    /// Every key in the text. What stands between the keys is ignored, as is white space within them.
    pub(crate) fn from_pem(text: &str) -> Result<Vec<Self>, KeyError> {
        if text.contains("PRIVATE KEY-----") {
            return Err(KeyError::Private);
        }
        let read = |block: &str| {
            let body: String = block.split_once(END).ok_or(KeyError::Damaged)?.0.split_whitespace().collect();
            let der = BASE64_STANDARD.decode(body).map_err(|_| KeyError::Damaged)?;
            let key = der.strip_prefix(&SPKI_PREFIX).ok_or(KeyError::OtherKind)?;
            key.try_into().map(Self).map_err(|_| KeyError::Damaged)
        };
        let keys = text.split(BEGIN).skip(1).map(read).collect::<Result<Vec<_>, _>>()?;
        if keys.is_empty() { Err(KeyError::Missing) } else { Ok(keys) }
    }

    pub(crate) fn pem(&self) -> String {
        format!("{BEGIN}\n{}\n{END}", BASE64_STANDARD.encode(self.der()))
    }

    /// A key's id is the SHA-256 of its DER encoding.
    pub(crate) fn id(&self) -> String {
        hex::encode(Sha256::digest(self.der()))
    }

    fn der(&self) -> Vec<u8> {
        [&SPKI_PREFIX[..], &self.0].concat()
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, &self.0).verify(message, signature).is_ok()
    }
}
