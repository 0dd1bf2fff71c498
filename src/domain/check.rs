//! A gate's verdict on one commit, as it is shown on a forge.

use serde::{Deserialize, Serialize};

use super::event::Gate;
use super::ids::CommitId;
use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub gate: Gate,
    pub commit: CommitId,
    /// The same while one gate goes from running to its verdict.
    pub key: String,
    pub state: CheckState,
    pub summary: Text,
    /// In Markdown.
    pub details: Text,
    pub remarks: Vec<LineRemark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Running,
    Passed,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineRemark {
    pub path: String,
    pub line: u64,
    pub level: Level,
    pub text: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Warning,
    Failure,
}
