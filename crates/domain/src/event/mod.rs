//! The events of the installation's and the repositories' logs, and parts of those of runs, which are in
//! the crew's crate.
//! Released logs must stay readable: add variants and defaulted fields, and raise `VERSION` for anything that an older
//! program would misread.

mod installation;
mod repository;

use serde::{Deserialize, Serialize};

pub use self::installation::InstallationEvent;
pub use self::repository::{RepoEvent, SavedRule, saved_rules};
use super::chat::{Reasoning, Stop, ToolCall};
use super::check::CheckName;
use super::text::Text;

pub const VERSION: u32 = 1;

/// A runner, as people know it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunnerRef {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub check: CheckName,
    /// `None` where there was no change to put to the gates.
    pub gate: Option<String>,
    pub summary: Text,
}

/// A model's reply, made fit to send back to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub text: Text,
    pub calls: Vec<ParsedToolCall>,
    pub stop: Stop,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ParsedToolCall {
    #[serde(flatten)]
    pub call: ToolCall,
    /// What the model wrote, where that was no JSON object and was replaced by an empty one.
    pub broken: Option<Text>,
    /// One of the installation's keys has been erased from the arguments, so they are not what the model meant.
    pub holds_key: bool,
}

/// Why an approval or a denial did not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerRefusal {
    NothingWaits,
    OtherAction,
    RoleTooLow,
    BeforeTheCard,
    CeilingNeedsId,
    CannotBeSaved,
    SeveralWait,
}
