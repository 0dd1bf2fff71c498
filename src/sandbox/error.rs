//! Why a sandbox could not be chosen, started or used.

use std::io;
use std::path::{Path, PathBuf};

use crate::domain::action::{CommandOutcome, Exit};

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
    #[error("Could not {doing} {}: {cause}. Check the data folder's permissions and free space.", path.display())]
    Files { doing: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Workspace(#[from] super::workspace::WorkspaceError),
    /// `setup` had to be run again for a new site, and failed.
    #[error("`setup` {}. Correct it in `.crew/config.toml`. It printed:\n{}", ending(.0.exit), .0.output)]
    Setup(CommandOutcome),
    #[error("{0}. This is a fault in forgecrew; please report it.")]
    Misuse(&'static str),
}

impl SandboxError {
    /// Whether the same request may succeed later with nothing changed by a person.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Docker { cause, .. } => !is_refusal(cause),
            Self::Pull { transient, .. } => *transient,
            Self::Process(cause) => !matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied),
            Self::NoSandbox { .. }
            | Self::Unavailable { .. }
            | Self::Files { .. }
            | Self::Workspace(_)
            | Self::Setup(_)
            | Self::Misuse(_) => false,
        }
    }

    pub(super) fn files(doing: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Files { doing, path: path.to_owned(), cause }
    }
}

/// Whether the Docker engine understood a request and said no.
pub(super) fn is_refusal(error: &bollard::errors::Error) -> bool {
    matches!(error, bollard::errors::Error::DockerResponseServerError { status_code: 400..=404, .. })
}

fn ending(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("failed with exit code {code}"),
        Exit::TimedOut => "timed out".into(),
        Exit::OutOfMemory => "ran out of memory".into(),
    }
}
