//! A repository's environment as its log has it. What the daemon reports is never folded into this.

use serde::{Deserialize, Serialize};

use super::{Confinement, Environment, Mode, Source};
use crate::event::RepoEvent;
use crate::text::Text;

/// The decision that was last acted on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub environment: Environment,
    pub confinement: Confinement,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum State {
    Provisioning,
    /// Runs can have sandboxes in it.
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Life {
    /// `None` is the installation's default.
    pub mode: Option<Mode>,
    pub record: Option<Record>,
    /// `None` until it is first needed.
    pub state: Option<State>,
    /// The proposed image that was agreed to, and by whom.
    pub approved: Option<(String, Option<String>)>,
    /// What `setup` made before a discard is never used after it, even on a runner that was off.
    pub discards: u32,
}

impl Life {
    pub fn fold(events: impl IntoIterator<Item = RepoEvent>) -> Self {
        let mut life = Self::default();
        events.into_iter().for_each(|event| life.apply(event));
        life
    }

    pub fn apply(&mut self, event: RepoEvent) {
        match event {
            RepoEvent::EnvironmentRecorded(record) => self.record = Some(*record),
            RepoEvent::ImageApproved { image, by, .. } => self.approved = Some((image, by)),
            RepoEvent::ModeChanged { mode, .. } => (self.mode, self.record) = (Some(mode), None),
            RepoEvent::EnvironmentStarted { .. } => self.state = Some(State::Provisioning),
            RepoEvent::EnvironmentDiscarded { by } => {
                self.discards += 1;
                (self.record, self.approved) = (None, None);
                if self.stopped_by().is_none() {
                    self.state = Some(State::Removed { by });
                }
            }
            // A run that was provisioning when someone stopped it does not undo that.
            RepoEvent::EnvironmentChanged(State::Provisioning | State::Running | State::Failed { .. })
                if self.stopped_by().is_some() => {}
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
        if let Some(State::Stopped { by }) = &self.state { Some(by) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_person_undoes_a_stop() {
        let stopped = State::Stopped { by: "a".into() };
        let mut life = Life::fold([stopped.clone(), State::Running].map(RepoEvent::EnvironmentChanged));
        life.apply(RepoEvent::EnvironmentDiscarded { by: "b".into() });
        assert_eq!(life.state, Some(stopped));
        life.apply(RepoEvent::EnvironmentStarted { by: "b".into() });
        life.apply(RepoEvent::EnvironmentChanged(State::Running));
        assert_eq!(life.state, Some(State::Running));
    }
}
