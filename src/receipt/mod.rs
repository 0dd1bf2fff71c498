//! Receipts: signed statements of how a commit came to be. `docs/receipts.md` describes the format.

mod envelope;
mod key;
mod statement;
mod verify;

pub(crate) use envelope::{open, sign};
pub(crate) use key::{PublicKey, SigningKey};
pub(crate) use statement::{Change, Statement};
pub(crate) use verify::{Rules, Verifier};
