//! The files that an agent works on. Paths are relative to the workspace, and none leads out of it.

mod access;
mod check_out;
mod checkpoint;
mod folder;
mod search;
mod submodules;
mod walk;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

pub use folder::Folder;

use crate::as_base64;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::RepoError;

/// The most that one checkpoint may add, counted as the whole size of each new or changed file.
pub(crate) const MAX_CHECKPOINT_BYTES: u64 = 50_000_000;
/// The largest file that is read or searched.
pub const MAX_FILE_BYTES: u64 = 10_000_000;

type Result<T> = std::result::Result<T, WorkspaceError>;

/// Works like `Workspace::links_out`, for a folder that is not one of ours.
pub fn links_out(folder: &std::path::Path) -> std::io::Result<Vec<String>> {
    let dir = cap_std::fs::Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    Ok(access::WorkspaceRoot { dir }.links_out())
}

#[async_trait]
pub trait Workspace: Send + Sync {
    async fn read(&self, path: &str) -> Result<Content>;
    /// Creates missing folders, and keeps an existing file's mode.
    async fn write(&self, path: &str, content: Vec<u8>) -> Result<Written>;
    /// Lists the files that a checkpoint would hold, in order.
    async fn list(&self) -> Result<Vec<String>>;
    async fn search(&self, query: Query) -> Result<Matches>;
    /// Saves the files as a new tree, or returns `None` if nothing has changed since the last checkpoint.
    ///
    /// Each checkpoint builds on the one before, so a caller that does not store one, or stops waiting for it, must
    /// give up the workspace.
    async fn checkpoint(&self) -> Result<Option<Checkpoint>>;
    /// Lists the symbolic links that lead outside, ignored ones included.
    async fn links_out(&self) -> Result<Vec<String>>;
    /// Lists the files that a checkpoint leaves out only because a `.gitignore` says so, and not what `setup` made,
    /// caches or installed packages. The shallowest come first, and there are at most 2,000.
    async fn ignored_files(&self) -> Result<Vec<String>>;
    /// Fails once the workspace is lost. That is for the engine to handle, and no error for a tool to show an agent.
    fn check(&self) -> Result<()>;
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    File(#[serde(with = "as_base64")] Vec<u8>),
    /// The folder's names, in order. A folder's ends in `/`, and a link's in ` -> target`.
    Folder(Vec<String>),
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    pub created: bool,
    #[serde(rename = "left_out")]
    pub exclusion: Option<ExclusionReason>,
}

/// Why checkpoints do not hold a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExclusionReason {
    Ignored,
    #[serde(rename = "Dropping")]
    CacheOrPackages,
    MadeBySetup,
    InSubmodule,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Query {
    /// A regular expression, matched against each line.
    pub pattern: String,
    pub ignore_case: bool,
    /// A file, a folder or a glob.
    pub path: Option<String>,
    pub max_hits: usize,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Matches {
    /// The first `max_hits`, by path and line.
    pub hits: Vec<Hit>,
    pub total: usize,
    pub files_searched: usize,
    /// Files over `MAX_FILE_BYTES`, which were not searched.
    pub too_large: Vec<String>,
    /// Why submodules that would have been searched are empty.
    pub unavailable: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hit {
    pub path: String,
    pub line: usize,
    /// The line, or the part of a long one around the match.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub tree: TreeId,
    /// The objects that the tree before this one lacks.
    #[serde(with = "as_base64")]
    pub pack: Vec<u8>,
}

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub enum WorkspaceError {
    #[error("`{0}` does not exist")]
    NotFound(String),
    #[error("`{0}` leads outside the workspace; use a path inside it, such as `src/main.py`")]
    Outside(String),
    #[error("`{0}` is a symbolic link that leads in a circle")]
    LinkLoop(String),
    #[error("`{0}` belongs to git's own data, which cannot be written; change the project's files instead")]
    InGit(String),
    #[error("`{0}` is a folder; give the path of a file")]
    IsFolder(String),
    #[error("`{0}` cannot exist, because one of its folders is a file")]
    BelowFile(String),
    #[error("`{0}` is a pipe, a socket or a device, not a file")]
    Special(String),
    #[error("`{path}` has {}, more than the {} that a file tool handles", amount(*size), amount(MAX_FILE_BYTES))]
    FileTooLarge { path: String, size: u64 },
    /// The path is in a submodule that could not be had, or is an LFS pointer. The text is whole sentences.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    BadPattern(String),
    #[error("`{glob}` is not a valid glob: {reason}")]
    BadGlob { glob: String, reason: String },
    /// Nothing was saved, and the workspace can still be used. The largest files come first.
    #[error(
        "the changes were not saved, because they add more than {}: {}. Delete such files or add them to .gitignore",
        amount(MAX_CHECKPOINT_BYTES),
        largest(files)
    )]
    TooLarge { files: Vec<(String, u64)> },
    #[error("`{path}`: {error}")]
    Io { path: String, error: String },
    #[error("{0}")]
    Repo(String),
    /// The workspace is on a runner that has gone, or a command has replaced its folder.
    #[error("{0}")]
    Lost(String),
}

impl From<RepoError> for WorkspaceError {
    fn from(error: RepoError) -> Self {
        Self::Repo(error.to_string())
    }
}

fn amount(bytes: u64) -> String {
    match bytes {
        ..100_000 => format!("{bytes} bytes"),
        _ => format!("{} MB", (bytes as f64 / 1e5).ceil() / 10.0),
    }
}

fn largest(files: &[(String, u64)]) -> String {
    const MAX_NAMED: usize = 5;
    let mut parts: Vec<_> =
        files.iter().take(MAX_NAMED).map(|(path, size)| format!("`{path}` ({})", amount(*size))).collect();
    if files.len() > MAX_NAMED {
        parts.push(format!("and {} more", files.len() - MAX_NAMED));
    }
    parts.join(", ")
}

#[cfg(test)]
mod tests;
