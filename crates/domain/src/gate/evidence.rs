//! What a gate found out about a commit.

use serde::{Deserialize, Serialize};

use super::GateKind;
use crate::action::Exit;
use crate::check::{CheckName, Level};
use crate::ids::{CommitId, short_hash};
use crate::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub gate: String,
    pub kind: GateKind,
    pub check: CheckName,
    pub outcome: GateOutcome,
    /// Whether it keeps its check from passing.
    pub blocks: bool,
    /// One word for programs, such as `proved` or `missing`.
    pub reason: String,
    /// One line, in which backticks mark code.
    pub summary: Text,
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// What a command printed, where that tells something.
    pub output: Text,
}

impl Evidence {
    /// How grave one of its findings is to look: none as an error, unless the gate blocks.
    pub fn level_of(&self, finding: &Finding) -> Level {
        match self.blocks {
            _ if finding.allowed.is_some() => Level::Note,
            true => finding.level,
            false => finding.level.min(Level::Warning),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateOutcome {
    Passed,
    Warned,
    Failed,
    /// It should have run, and could not.
    Error,
    NotRun,
    /// The change has nothing that it looks at.
    NotApplicable,
}

/// Never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Stays the same when the line moves.
    pub id: String,
    pub rule: String,
    pub level: Level,
    pub path: Option<String>,
    /// In the file as the change leaves it, or else as `commit` does.
    pub line: Option<u64>,
    /// Set where only this earlier commit has it.
    pub commit: Option<CommitId>,
    pub message: Text,
    /// Why the settings let it through.
    pub allowed: Option<Text>,
    /// What a reviewer would put in place of the line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<Text>,
}

impl Finding {
    /// `anchor` tells it from the rule's other findings in that file, and is not kept.
    pub fn new(rule: &str, level: Level, path: Option<&str>, line: Option<u64>, anchor: &str, message: &str) -> Self {
        Self {
            id: Self::id_of(rule, path, anchor),
            rule: rule.into(),
            level,
            path: path.map(Into::into),
            line: line.filter(|line| *line > 0),
            commit: None,
            message: message.into(),
            allowed: None,
            suggestion: None,
        }
    }

    pub fn id_of(rule: &str, path: Option<&str>, anchor: &str) -> String {
        let anchor: String = anchor.split_whitespace().collect();
        short_hash([rule, path.unwrap_or_default(), &anchor].join("\0"), 6)
    }
}

/// A scanner's or a command's result, before the gate's settings are applied to it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Scan {
    /// Those that the change introduces.
    pub findings: Vec<Finding>,
    /// How many more the base has as well.
    pub inherited: usize,
    /// Set where a command gives its verdict by failing.
    pub exit_code: Option<i32>,
    pub fault: Option<ScanFault>,
    pub output: Text,
}

/// Why a command gave no verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "fault", content = "detail", rename_all = "snake_case")]
pub enum ScanFault {
    Missing,
    Crashed(Exit),
    /// What is wrong with its report.
    Malformed(String),
    TooManyFiles(usize),
    /// The policy's or a person's reason.
    Denied(Text),
}
