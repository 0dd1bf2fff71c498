//! What can go wrong with a repository.

use std::io;
use std::path::{Path, PathBuf};

use crate::mirror::bounds::{MAX_DEPTH, MAX_PATHS};
use forgecrew_domain::ids::CommitId;

#[derive(Debug, thiserror::Error)]
pub enum RepoError {
    #[error("there is no folder {0}; give the path of a git repository")]
    NoFolder(PathBuf),
    #[error("{0} is not in a git repository; give the path of one, or run `git init` there and commit your files")]
    NotARepository(PathBuf),
    #[error("the repository {0} has no commits on its current branch; commit your files first")]
    NoCommits(PathBuf),
    #[error(
        "{0} keeps its references in reftable, which is not supported; work in a clone of it, made with `git clone --ref-format=files`"
    )]
    Reftable(PathBuf),
    #[error(
        "{0} names its objects with SHA-256, which is not supported; make a copy with `git init --object-format=sha1 COPY`, and fill it with `git fast-export --all | git -C COPY fast-import`"
    )]
    Sha256(PathBuf),
    #[error(
        "{folder} is a partial clone, and git could not fetch the older files that are needed ({cause}); run `git fetch --refetch --no-filter` there"
    )]
    PartialClone { folder: PathBuf, cause: String },
    #[error("`{0}` is not a name that git accepts")]
    BadName(String),
    #[error("{url} has no `{reference}`; check that it was not deleted and that the repository is not empty")]
    NoSuchReference { url: String, reference: String },
    #[error("{url} no longer has the commit {commit}; its history was rewritten, so start again from a current commit")]
    CommitGone { url: String, commit: CommitId },
    #[error("{url} does not have the commit {commit}; push it there")]
    NoSuchCommit { url: String, commit: CommitId },
    #[error("{origin} is not contacted, as {reason}")]
    Forbidden { origin: String, reason: String },
    #[error(
        "the LFS server of {url} failed: {reason}; check that LFS is on there, and that `git lfs push --all` has been run"
    )]
    Lfs { url: String, reason: String },
    #[error("{url} could not be reached: {reason}; check the address and the network")]
    Unreachable { url: String, reason: String },
    #[error("{url} answered with HTTP status {status}; {}", remedy(*status))]
    Status { url: String, status: u16 },
    #[error("{url} did not answer as a git server does; check the address, and any proxy or login page before it")]
    NotGit { url: String },
    #[error("{url} refused the request: {reason}")]
    Refused { url: String, reason: String },
    #[error("the branch `{branch}` {}, so nothing was pushed; someone else has changed it", position(found.as_ref()))]
    BranchMoved { branch: String, found: Option<CommitId> },
    #[error("the push to `{branch}` was rejected: {reason}")]
    Rejected { branch: String, reason: String },
    #[error("`{0}` is not UTF-8 text; save it as UTF-8")]
    NotText(String),
    #[error("`{path}` has {size} bytes, and at most {} MiB is read; make it smaller", most >> 20)]
    FileTooLarge { path: String, size: usize, most: usize },
    #[error(
        "the commit has more than {MAX_PATHS} paths, or a path of more than {MAX_DEPTH} parts, which is too much to work on"
    )]
    TreeTooLarge,
    #[error("this repository has no branch, tag or commit `{name}`; {}", missing_revision_remedy(*is_shallow))]
    UnknownRevision { name: String, is_shallow: bool },
    #[error("the change has more than {0} commits, which is too many to scan; check that the base is right")]
    TooManyCommits(usize),
    #[error(
        "the changed files have more than {} MB, before and after together, which is too much to check; the largest is `{largest}`. Split the change, or keep such files in Git LFS",
        limit / 1_000_000
    )]
    ChangeTooLarge { limit: usize, largest: String },
    #[error("{path}: {error}")]
    Io { path: PathBuf, error: io::Error },
    #[error("git: {0}")]
    Git(String),
}

impl RepoError {
    /// A forge may also hide a private repository, or answer with its page for signing in.
    pub fn asks_for_a_login(&self) -> bool {
        matches!(self, Self::Status { status: 401 | 403 | 404, .. } | Self::NotGit { .. })
    }

    /// Whether the same call may succeed later with nobody's help.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Status { status: 408 | 429 | 500.., .. })
    }

    pub(crate) fn io(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { path: path.to_owned(), error }
    }
}

impl From<git2::Error> for RepoError {
    fn from(error: git2::Error) -> Self {
        Self::Git(error.message().to_owned())
    }
}

fn remedy(status: u16) -> &'static str {
    match status {
        300..=399 => "it redirects to another site, where the token is not sent, so configure the forge's new address",
        401 | 403 => "check that the token is valid and may read and write this repository",
        404 => "check that the repository exists and that the token may see it",
        408 | 429 | 500.. => "try again later",
        _ => "look in the forge's log for the cause",
    }
}

fn missing_revision_remedy(is_shallow: bool) -> &'static str {
    if is_shallow {
        "it is a shallow clone, so fetch that first, as with `git fetch origin BRANCH:refs/remotes/origin/BRANCH`"
    } else {
        "check the spelling, or fetch it"
    }
}

fn position(commit: Option<&CommitId>) -> String {
    commit.map_or("is gone".to_owned(), |commit| format!("is unexpectedly at {commit}"))
}
