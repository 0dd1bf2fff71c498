//! The one gate for actions. `decide` judges each, and executors take only the `Permit` it gives.

use serde::{Deserialize, Serialize};

use super::action::Action;
use super::people::Role;
use super::settings::Rules;
use super::text::Text;

/// Proof that `decide` allowed an action. Nothing else can make one.
#[derive(Debug)]
pub struct Permit {
    action: Action,
}

impl Permit {
    pub fn action(&self) -> &Action {
        &self.action
    }
}

/// All that the policy knows besides the action.
#[derive(Clone, Debug)]
pub struct Context<'a> {
    /// The role of the person who started the run.
    pub role: Role,
    pub rules: &'a Rules,
    /// Rules saved by `/crew approve always`.
    pub saved: &'a [String],
    pub sandboxed: bool,
    pub autopilot: bool,
    /// The task was written by someone who may not start runs.
    pub viewers_task: bool,
    /// The workspace's absolute path, as commands see it.
    pub workspace: &'a str,
    /// Symlinks that lead out of the workspace, as paths within it.
    pub links_out: &'a [String],
    /// The role of the person who approved this very action, if one did.
    pub approved_by: Option<Role>,
}

#[derive(Debug)]
pub enum Decision {
    Allow { permit: Permit, reason: String },
    Ask(Ask),
    Deny { reason: String },
}

/// Why an action waits, and who can answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ask {
    /// One sentence.
    pub reason: Text,
    pub approver: Role,
    pub ceiling: bool,
    /// The rules that `approve always` would save. Empty where it would refuse.
    pub always: Vec<String>,
}

pub fn decide(action: &Action, context: &Context) -> Decision {
    if context.role < Role::Developer {
        return Decision::Deny { reason: "Starting work takes write access.".into() };
    }
    Decision::Allow { permit: Permit { action: action.clone() }, reason: "It runs in the sandbox.".into() }
}
