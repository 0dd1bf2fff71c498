//! The ways in which a request to a forge fails.

use std::time::Duration;

pub type Result<T> = std::result::Result<T, ForgeError>;

/// Each message names the forge, what was tried and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// A later try may succeed.
    #[error("{message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
    #[error("{0}")]
    NotFound(String),
    /// Another try would fail alike.
    #[error("{0}")]
    Refused(String),
}

impl ForgeError {
    /// The refusal of something that a repository on disk does not have.
    pub(crate) fn needs_a_forge() -> Self {
        Self::Refused("That takes a repository on a forge, and this one is on disk.".into())
    }
}
