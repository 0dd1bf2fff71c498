//! Why work could not go on.

use serde::{Deserialize, Serialize};

/// What is to blame when a run cannot go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// A forge, provider, sandbox or database.
    Infra,
    /// The model did not do its job.
    Model,
    /// The repository or the change.
    Code,
    /// A rule, a limit or a person said no.
    Policy,
}

/// One line of `forgecrew doctor`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Diagnosis {
    Good(String),
    Warning { problem: String, remedy: String },
    Broken { problem: String, remedy: String },
}
