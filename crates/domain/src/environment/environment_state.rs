//! The state of a repository's environment, folded from its log. What a Docker daemon reports plays no part in it.

use serde::{Deserialize, Serialize};

use super::{Confinement, Environment, Mode, Source};
use crate::event::RepoEvent;
use crate::project_commands::ProjectCommands;
use crate::text::Text;

/// The environment that a repository's commands were last given, and where its image came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EnvironmentRecord {
    pub environment: Environment,
    pub confinement: Confinement,
    pub source: Source,
}

/// Where an environment is in its lifecycle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum EnvironmentPhase {
    Provisioning,
    /// Runs can get sandboxes in the environment.
    Running,
    Stopped {
        by: String,
    },
    Failed {
        reason: Text,
    },
    Removed {
        by: String,
    },
}

/// All that a repository's log says about its environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct EnvironmentState {
    /// The mode that a maintainer has chosen, or `None` for the installation's default.
    pub mode: Option<Mode>,
    pub record: Option<EnvironmentRecord>,
    /// The lifecycle phase, which is `None` until the environment is first needed.
    pub state: Option<EnvironmentPhase>,
    /// The proposed image that was approved, and who approved it. Autopilot has no name.
    pub approved: Option<(String, Option<String>)>,
    /// The commands that the setup engineer found, and who approved them.
    pub commands: Option<(ProjectCommands, String)>,
    /// How often the environment has been discarded. What `setup` made before a discard is never used after it, even
    /// on a runner that was off at the time.
    pub discards: u32,
}

impl EnvironmentState {
    pub fn fold(events: impl IntoIterator<Item = RepoEvent>) -> Self {
        let mut environment_state = Self::default();
        for event in events {
            environment_state.apply(event);
        }
        environment_state
    }

    pub fn apply(&mut self, event: RepoEvent) {
        match event {
            RepoEvent::EnvironmentRecorded(record) => self.record = Some(*record),
            RepoEvent::ImageApproved { image, by, .. } => self.approved = Some((image, by)),
            RepoEvent::CommandsApproved { commands, by, .. } => self.commands = Some((commands, by)),
            RepoEvent::ModeChanged { mode, .. } => {
                self.mode = Some(mode);
                self.record = None;
            }
            RepoEvent::EnvironmentStarted { .. } => self.state = Some(EnvironmentPhase::Provisioning),
            RepoEvent::EnvironmentDiscarded { by } => {
                self.discards += 1;
                self.record = None;
                self.approved = None;
                self.commands = None;
                if self.stopped_by().is_none() {
                    self.state = Some(EnvironmentPhase::Removed { by });
                }
            }
            // A run that was provisioning when someone stopped it does not undo that.
            RepoEvent::EnvironmentChanged(
                EnvironmentPhase::Provisioning | EnvironmentPhase::Running | EnvironmentPhase::Failed { .. },
            ) if self.stopped_by().is_some() => {}
            RepoEvent::EnvironmentChanged(state) => self.state = Some(state),
            RepoEvent::RuleSaved { .. }
            | RepoEvent::RuleRevoked { .. }
            | RepoEvent::RunnerGranted { .. }
            | RepoEvent::RunnerWithdrawn { .. }
            | RepoEvent::TaskDelivered { .. }
            | RepoEvent::TaskBlocked { .. }
            | RepoEvent::BudgetReached { .. }
            | RepoEvent::BudgetRaised { .. }
            | RepoEvent::FolderAttached { .. }
            | RepoEvent::LessonAccepted(_)
            | RepoEvent::HypothesisDismissed { .. }
            | RepoEvent::Rearmed { .. } => {}
        }
    }

    pub fn stopped_by(&self) -> Option<&str> {
        if let Some(EnvironmentPhase::Stopped { by }) = &self.state { Some(by) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_undoes_a_stop() {
        let stopped = EnvironmentPhase::Stopped { by: "a".into() };
        let mut environment_state =
            EnvironmentState::fold([stopped.clone(), EnvironmentPhase::Running].map(RepoEvent::EnvironmentChanged));
        environment_state.apply(RepoEvent::EnvironmentDiscarded { by: "b".into() });
        assert_eq!(environment_state.state, Some(stopped));
        environment_state.apply(RepoEvent::EnvironmentStarted { by: "b".into() });
        environment_state.apply(RepoEvent::EnvironmentChanged(EnvironmentPhase::Running));
        assert_eq!(environment_state.state, Some(EnvironmentPhase::Running));
    }
}
