//! What an agent asks of its tools, once the arguments have been checked.

use serde::Deserialize;

use super::follow::DiscussionReply;
use super::plan::Coverage;

/// Of the files in a sandbox's temporary folder that hold a command's whole output.
pub const SAVED_OUTPUT_PREFIX: &str = "crew-output-";

/// The tools that touch only the workspace's files.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "tool", content = "arguments", rename_all = "snake_case")]
pub enum FileTool {
    /// Lines count from 1, and `end_line` is included. A folder is listed.
    ReadFile {
        path: String,
        start_line: Option<usize>,
        end_line: Option<usize>,
    },
    WriteFile {
        path: String,
        content: String,
    },
    EditFile {
        path: String,
        old: String,
        new: String,
        replace_all: Option<bool>,
    },
    /// `path` is a file, a folder or a glob.
    Search {
        pattern: String,
        path: Option<String>,
        ignore_case: Option<bool>,
        /// Lines to show on each side of a match.
        context: Option<usize>,
    },
}

impl FileTool {
    pub fn writes(&self) -> bool {
        matches!(self, Self::WriteFile { .. } | Self::EditFile { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "tool", content = "arguments", rename_all = "snake_case")]
pub enum Tool {
    Run {
        command: String,
        timeout_seconds: Option<u64>,
    },
    AskUser {
        question: String,
    },
    RequestSetup {
        reason: String,
    },
    ReportDone {
        summary: String,
        title: Option<String>,
        replies: Option<Vec<DiscussionReply>>,
        tried: Option<Vec<String>>,
        template: Option<String>,
    },
    ReportBlocked {
        reason: String,
    },
    SubmitVerdict {
        verdict: ReviewVerdict,
        summary: String,
        findings: Option<Vec<ReviewFinding>>,
        no_test_reason: Option<String>,
        rules: Option<Vec<Coverage>>,
    },
    Delegate {
        plan: String,
        concerns: Option<String>,
    },
    Recall {
        query: String,
    },
    SubmitHypotheses {
        hypotheses: Vec<HypothesisArguments>,
    },
    #[serde(alias = "propose_instruction", alias = "propose_parallelism")]
    Propose(ProposalArguments),
    #[serde(skip)]
    File(FileTool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approved,
    ChangesRequested,
    NeedsUserDecision,
}

/// A reviewer's finding, as it wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ReviewFinding {
    pub path: Option<String>,
    pub line: Option<u64>,
    pub message: String,
    pub blocking: Option<bool>,
    pub security: Option<bool>,
}

/// A hypothesis, as it was written.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct HypothesisArguments {
    pub agent: String,
    pub claim: String,
    pub advice: String,
    pub events: Vec<i64>,
}

/// A proposal, as it was written: an instruction for an agent, or a number of developers.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct ProposalArguments {
    pub agent: Option<String>,
    pub instruction: Option<String>,
    pub developers: Option<u32>,
    pub why: String,
    #[serde(rename = "clues")]
    pub observations: Vec<String>,
}

impl Tool {
    pub fn parse(name: &str, arguments: &str) -> Result<Self, serde_json::Error> {
        let call = serde_json::json!({ "tool": name, "arguments": arguments.parse::<serde_json::Value>()? });
        match name {
            "read_file" | "write_file" | "edit_file" | "search" => serde_json::from_value(call).map(Self::File),
            _ => serde_json::from_value(call),
        }
    }
}
