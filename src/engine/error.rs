//! Sorts every failure of a step into "try again" or "end the run", and names its origin.

use std::time::Duration;

use forgecrew_crew::Event;
use forgecrew_crew::event::LifecycleEvent;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::run::Ending;
use forgecrew_domain::text::sentence;
use forgecrew_forge::ForgeError;
use forgecrew_git::RepoError;
use forgecrew_sandbox::SandboxError;
use forgecrew_sandbox::workspace::WorkspaceError;
use forgecrew_store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum StepError {
    #[error("{message}")]
    Transient { message: String, retry_after: Option<Duration> },
    #[error("{message}")]
    Fatal { origin: Origin, message: String },
}

impl StepError {
    pub fn fatal(origin: Origin, message: impl ToString) -> Self {
        Self::Fatal { origin, message: message.to_string() }
    }

    pub fn transient(message: impl ToString) -> Self {
        Self::Transient { message: message.to_string(), retry_after: None }
    }

    /// For something in the repository that a person has to change.
    pub fn in_the_code(message: impl ToString) -> Self {
        Self::fatal(Origin::Code, message)
    }

    pub(super) fn unrelated(target: &str) -> Self {
        Self::fatal(Origin::Code, format!("The change shares no history with `{target}`."))
    }

    pub(super) fn no_branch(name: &str) -> Self {
        Self::fatal(
            Origin::Code,
            format!("There is no branch `{name}`. `/crew init` makes those of the branch policy."),
        )
    }

    fn infra(transient: bool, message: impl ToString) -> Self {
        if transient { Self::transient(message) } else { Self::fatal(Origin::Infra, message) }
    }

    pub(super) fn into_event(self) -> Event {
        Event::Lifecycle(match self {
            Self::Transient { message, retry_after } => LifecycleEvent::StepFailed {
                message: sentence(&message).into(),
                retry_after_seconds: retry_after.map(|wait| wait.as_secs()),
            },
            Self::Fatal { origin, message } => {
                LifecycleEvent::RunEnded(Ending::Failed { origin, reason: sentence(&message).into() })
            }
        })
    }
}

impl From<ForgeError> for StepError {
    fn from(error: ForgeError) -> Self {
        match error {
            ForgeError::Unavailable { message, retry_after } => Self::Transient { message, retry_after },
            ForgeError::NotFound(message) | ForgeError::Refused(message) => Self::infra(false, message),
        }
    }
}

impl From<RepoError> for StepError {
    fn from(error: RepoError) -> Self {
        match error {
            RepoError::ChangeTooLarge { .. } | RepoError::TreeTooLarge | RepoError::TooManyCommits(_) => {
                Self::fatal(Origin::Code, error)
            }
            _ => Self::infra(error.is_transient(), error),
        }
    }
}

impl From<SandboxError> for StepError {
    fn from(error: SandboxError) -> Self {
        match error {
            SandboxError::Setup(_) => Self::fatal(Origin::Code, error),
            SandboxError::Workspace(error) => error.into(),
            _ => Self::infra(error.is_transient(), error),
        }
    }
}

impl From<WorkspaceError> for StepError {
    fn from(error: WorkspaceError) -> Self {
        // The mirror is a cache that may have been deleted. Another try makes it again.
        Self::infra(matches!(error, WorkspaceError::Repo(_) | WorkspaceError::Lost(_)), error)
    }
}

impl From<StoreError> for StepError {
    fn from(error: StoreError) -> Self {
        Self::infra(matches!(error, StoreError::Database(_) | StoreError::LeaseLost), error)
    }
}
