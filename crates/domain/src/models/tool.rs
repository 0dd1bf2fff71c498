//! The arguments of the file tools, and a reviewer's finding. **The doc comments on these structs and their fields are
//! what a model reads.** The table of all tools is in the crew's crate.

use schemars::JsonSchema;
use serde::Deserialize;

/// Begins the name of each file in a sandbox's temporary folder that holds a command's whole output.
pub const SAVED_OUTPUT_PREFIX: &str = "crew-output-";

/// The tools that touch only the workspace's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FileTool {
    Read(ReadFile),
    Write(WriteFile),
    Edit(EditFile),
    Search(Search),
}

/// Read a file, with line numbers, or list a folder. Without end_line, you get at most 400 lines.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ReadFile {
    /// Relative to the repository's root
    pub path: String,
    /// The first line is 1
    pub start_line: Option<usize>,
    /// Included
    #[schemars(with = "Option<i64>", range(min = 0))]
    pub end_line: Option<usize>,
}

/// Create a file, with its folders, or replace all of one. To change part of a file, use edit_file.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct WriteFile {
    pub path: String,
    pub content: String,
}

/// Replace text in a file. `old` must match exactly one place, indentation included, without line numbers.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct EditFile {
    pub path: String,
    pub old: String,
    pub new: String,
    /// Replace every match
    pub replace_all: Option<bool>,
}

/// Find the lines that match a regular expression, in all files that git does not ignore.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Search {
    pub pattern: String,
    /// Search only this file, folder or glob
    pub path: Option<String>,
    pub ignore_case: Option<bool>,
    /// Lines to show on each side of a match, up to 20
    pub context: Option<usize>,
}

impl FileTool {
    pub fn writes(&self) -> bool {
        matches!(self, Self::Write(_) | Self::Edit(_))
    }

    /// The one file or folder that it is about. A search is about many.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Read(ReadFile { path, .. })
            | Self::Write(WriteFile { path, .. })
            | Self::Edit(EditFile { path, .. }) => Some(path),
            Self::Search(_) => None,
        }
    }

    pub fn path_to_read(&self) -> Option<&str> {
        match self {
            Self::Read(ReadFile { path, .. }) => Some(path),
            Self::Search(Search { path, .. }) => path.as_deref(),
            Self::Write(_) | Self::Edit(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct ReviewFinding {
    pub path: Option<String>,
    pub line: Option<u64>,
    /// What is wrong, and what would mend it, in Markdown
    pub message: String,
    /// The code to put in place of that one line, with its indentation, if that alone mends it
    pub suggestion: Option<String>,
    /// The id of the earlier finding that this repeats
    pub same_as: Option<String>,
    /// False for a suggestion. By default true, unless you approve
    pub blocking: Option<bool>,
    /// Whether someone could exploit it. By default true only for the performance and security reviewer
    pub security: Option<bool>,
}
