//! Receipts: signed statements of how a commit came to be. `docs/receipts.md` describes the format.

mod envelope;
mod key;
mod statement;
mod verify;

pub use envelope::{open, sign};
pub use key::{PublicKey, SigningKey};
pub use statement::{Change, Statement};
pub use verify::{Rules, Verifier};
