//! The gates' verdicts on one commit, as they are shown on a forge.

use serde::{Deserialize, Serialize};

use crate::ids::CommitId;
use crate::text::Text;

/// The checks that forgecrew posts on a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CheckName {
    #[serde(rename = "crew/qa")]
    Qa,
    #[serde(rename = "crew/security")]
    Security,
    /// Shows whether a person has approved the change. No gate counts towards it.
    #[serde(rename = "crew/approval")]
    Approval,
}

impl CheckName {
    /// The checks that the gates decide.
    pub const ALL: [Self; 2] = [Self::Qa, Self::Security];

    pub fn name(self) -> &'static str {
        match self {
            Self::Qa => "crew/qa",
            Self::Security => "crew/security",
            Self::Approval => "crew/approval",
        }
    }

    pub fn is_ours(name: &str) -> bool {
        [Self::Qa, Self::Security, Self::Approval].iter().any(|own| own.name() == name)
    }
}

/// The state of one check on one commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckReport {
    pub check: CheckName,
    pub commit: CommitId,
    /// Identifies the check on the forge. It stays the same while the check goes from running to its verdict.
    pub key: String,
    pub state: CheckState,
    pub summary: Text,
    /// The full report, in Markdown.
    pub details: Text,
    #[serde(rename = "remarks")]
    pub line_findings: Vec<LineFinding>,
    /// The key of the comment that shows the evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence_comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Running,
    Passed,
    /// The check has passed, but a person should look at it. Not every forge can show that.
    Warned,
    Failed,
}

/// A finding that a check shows beside a line of the change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineFinding {
    pub path: String,
    pub line: u64,
    pub level: Level,
    pub text: Text,
}

/// How serious a finding is, the least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Note,
    #[default]
    Warning,
    #[serde(rename = "error")]
    Failure,
}
