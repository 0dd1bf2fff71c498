//! A commit's difference from its base.

use serde::{Deserialize, Serialize};

use crate::text::Text;

/// A line in the patch header of a source file that git would call binary, and whose lines are shown all the same.
pub const SHOWN_AS_TEXT: &str = "Shown as text: this file has NUL bytes (␀), or is in UTF-16 or UTF-32";

/// How one file differs between a commit and its base.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    /// The path before a rename.
    pub from: Option<String>,
    pub status: FileStatus,
    pub added: u64,
    pub removed: u64,
    /// This file's part of `git diff`, header included.
    pub patch: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Renamed,
    Deleted,
}

/// A line of a patch that is added, removed or shown as context.
pub struct PatchLine<'a> {
    /// `+`, `-` or a space.
    pub sign: char,
    /// The line's number in the new file. A removed line has the number of the line that follows it.
    pub number: u64,
    pub text: &'a str,
}

impl PatchLine<'_> {
    pub(crate) fn is_changed(&self) -> bool {
        self.sign != ' '
    }
}

impl FileChange {
    /// The file's path and, after a rename, its former path.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        [&self.path].into_iter().chain(&self.from)
    }

    /// The file's path in the base, or `None` for a new file.
    pub fn old_path(&self) -> Option<&str> {
        if self.status == FileStatus::Added {
            return None;
        }
        Some(self.from.as_deref().unwrap_or(&self.path))
    }

    pub fn lines(&self) -> impl Iterator<Item = PatchLine<'_>> {
        // This is `None` until the first hunk begins, which skips the file's header.
        let mut next_number: Option<u64> = None;
        self.patch.lines().filter_map(move |line| {
            if line.starts_with("@@") {
                next_number = line.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            }
            let number = next_number?;
            let text = line.strip_prefix(['+', '-', ' '])?;
            let sign = line.chars().next()?;
            next_number = number.checked_add((sign != '-').into());
            Some(PatchLine { sign, number, text })
        })
    }

    /// Whether git would call the file binary. Its patch may show its lines all the same.
    pub fn is_binary(&self) -> bool {
        let mut header = self.patch.lines().take_while(|line| !line.starts_with("@@"));
        header.any(|line| line.starts_with("Binary files ") || line == SHOWN_AS_TEXT)
    }

    pub fn adds_line(&self, number: u64) -> bool {
        self.lines().any(|line| line.sign == '+' && line.number == number)
    }
}
