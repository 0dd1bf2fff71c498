//! Why a sandbox could not be chosen, started or used.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::workspace::WorkspaceError;
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_git::RepoError;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(
        "No sandbox works here. {bubblewrap} {docker} To run commands with no sandbox on your own machine, pass \
         `--sandbox none`."
    )]
    NoSandbox { bubblewrap: Box<Self>, docker: Box<Self> },
    #[error("{problem}. {remedy}")]
    Unavailable { problem: String, remedy: &'static str },
    #[error("Docker could not {doing}: {cause}. Check that the Docker engine runs and that this user may use it.")]
    Docker { doing: &'static str, cause: bollard::errors::Error },
    #[error("Docker could not pull `{image}`: {cause}. Check the name, or pull it yourself if it needs a login.")]
    Pull { image: String, cause: String, transient: bool },
    #[error("A command could not be run: {0}. Check this machine's limits on processes and open files.")]
    Process(io::Error),
    #[error("Could not {doing} {}: {cause}. Check that this user may write there, and the free space.", path.display())]
    Files { doing: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    /// `setup` had to be run again for a new sandbox, and failed.
    #[error("`setup` {}. Correct it in `.crew/config.toml`. It printed:\n{}", ending(.0.exit), .0.output)]
    Setup(CommandOutcome),
    /// No cached result of `setup` holds for the tree, because these files differ in it.
    #[error("`setup` has to run again, with the network, since these files have changed: {}.", .0.join(", "))]
    Outdated(Vec<String>),
    /// The broker, or something that it needs, does not answer.
    #[error("{0}")]
    Down(String),
    /// The broker or a runner failed, or went away, in the middle of something.
    #[error("{0}")]
    Interrupted(String),
    #[error("{0}")]
    Refused(String),
    #[error("{0}. This is a fault in forgecrew; please report it.")]
    Misuse(&'static str),
}

impl SandboxError {
    /// Whether the same request may succeed later with nothing changed by a person.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Docker { cause, .. } => !is_refusal(cause),
            Self::Down(_) | Self::Interrupted(_) => true,
            Self::Pull { transient, .. } => *transient,
            Self::Process(cause) => !matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied),
            Self::NoSandbox { .. }
            | Self::Unavailable { .. }
            | Self::Files { .. }
            | Self::Workspace(_)
            | Self::Setup(_)
            | Self::Outdated(_)
            | Self::Refused(_)
            | Self::Misuse(_) => false,
        }
    }

    pub(crate) fn files(doing: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Files { doing, path: path.to_owned(), cause }
    }
}

/// A `SandboxError` on its way from the broker or a runner.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WireError {
    Down(String),
    Interrupted(String),
    Refused(String),
    Setup(CommandOutcome),
    Outdated(Vec<String>),
    Workspace(WorkspaceError),
}

impl From<SandboxError> for WireError {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Setup(outcome) => Self::Setup(outcome),
            SandboxError::Outdated(paths) => Self::Outdated(paths),
            SandboxError::Workspace(error) => Self::Workspace(error),
            error if !error.is_transient() => Self::Refused(error.to_string()),
            SandboxError::Down(_) | SandboxError::Docker { .. } => Self::Down(error.to_string()),
            _ => Self::Interrupted(error.to_string()),
        }
    }
}

impl From<WireError> for SandboxError {
    fn from(failure: WireError) -> Self {
        match failure {
            WireError::Down(message) => Self::Down(message),
            WireError::Interrupted(message) => Self::Interrupted(message),
            WireError::Refused(message) => Self::Refused(message),
            WireError::Setup(outcome) => Self::Setup(outcome),
            WireError::Outdated(paths) => Self::Outdated(paths),
            WireError::Workspace(error) => Self::Workspace(error),
        }
    }
}

impl From<RepoError> for SandboxError {
    fn from(error: RepoError) -> Self {
        Self::Workspace(error.into())
    }
}

/// Whether the Docker engine understood a request and said no.
pub(crate) fn is_refusal(error: &bollard::errors::Error) -> bool {
    matches!(error, bollard::errors::Error::DockerResponseServerError { status_code: 400..=404, .. })
}

/// Says how a command ended, in words that complete a sentence whose subject is the command.
pub fn ending(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("failed with exit code {code}"),
        Exit::TimedOut => "timed out".into(),
        Exit::OutOfMemory => "ran out of memory".into(),
        Exit::OutOfDiskSpace => "filled the disk".into(),
        Exit::TooManyProcesses => "started too many processes".into(),
    }
}
