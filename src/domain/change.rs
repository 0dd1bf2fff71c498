//! A commit's difference from its base, and what the secret scan found in it.

use serde::{Deserialize, Serialize};

use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    /// The path before a rename.
    pub from: Option<String>,
    pub status: FileStatus,
    pub added: u64,
    pub removed: u64,
    /// This file's part of `git diff`, header included.
    pub patch: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Renamed,
    Deleted,
}

/// Where a secret was found. It never holds the secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub path: String,
    pub line: u64,
    /// Such as "GitHub token".
    pub kind: String,
}
