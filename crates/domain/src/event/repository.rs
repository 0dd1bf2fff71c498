//! The events of a repository's log.

use serde::{Deserialize, Serialize};

use super::RunnerRef;
use crate::budget::Scope;
use crate::environment::{EnvironmentPhase, EnvironmentRecord, Mode};
use crate::ids::RunId;
use crate::learning::Lesson;
use crate::money::Micros;
use crate::project_commands::ProjectCommands;
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RepoEvent {
    RuleSaved {
        rule: Text,
        by: String,
        run: RunId,
    },
    RuleRevoked {
        rule: Text,
        by: String,
    },
    EnvironmentRecorded(Box<EnvironmentRecord>),
    EnvironmentChanged(EnvironmentPhase),
    EnvironmentStarted {
        by: String,
    },
    EnvironmentDiscarded {
        by: String,
    },
    /// With no `by`, autopilot approved it.
    ImageApproved {
        image: String,
        by: Option<String>,
        run: RunId,
    },
    /// They count wherever the repository's settings name no commands.
    CommandsApproved {
        commands: ProjectCommands,
        by: String,
        run: RunId,
    },
    ModeChanged {
        mode: Mode,
        by: String,
    },
    RunnerGranted {
        runner: RunnerRef,
        by: String,
    },
    /// With no `by`, whoever paired it is no longer a maintainer.
    RunnerWithdrawn {
        runner: RunnerRef,
        by: Option<String>,
    },
    TaskDelivered {
        run: RunId,
    },
    /// By its model or by the code, and not by a person or an outage.
    TaskBlocked {
        run: RunId,
    },
    Rearmed {
        by: String,
    },
    /// A limit that runs share has paused this one.
    BudgetReached {
        scope: Scope,
        run: RunId,
    },
    /// For the one run, day or month that `key` names.
    BudgetRaised {
        key: String,
        amount: Micros,
        by: String,
    },
    /// A folder of the server's, for the index. Or else it is taken out.
    FolderAttached {
        path: String,
        attached: bool,
        by: String,
    },
    LessonAccepted(Lesson),
    HypothesisDismissed {
        id: String,
        by: String,
    },
}

/// A rule that `approve always` saved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SavedRule {
    pub rule: String,
    pub by: String,
}

pub fn saved_rules(events: impl IntoIterator<Item = RepoEvent>) -> Vec<SavedRule> {
    let mut rules: Vec<SavedRule> = Vec::new();
    for event in events {
        let (RepoEvent::RuleSaved { rule, .. } | RepoEvent::RuleRevoked { rule, .. }) = &event else { continue };
        rules.retain(|saved| saved.rule != rule.as_str());
        if let RepoEvent::RuleSaved { rule, by, .. } = event {
            rules.push(SavedRule { rule: rule.to_string(), by });
        }
    }
    rules
}
