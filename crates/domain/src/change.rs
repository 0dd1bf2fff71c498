//! A commit's difference from its base.

use serde::{Deserialize, Serialize};

use super::text::Text;

/// In the header of a file that git would call binary, and that is source all the same.
pub const SHOWN_AS_TEXT: &str = "Shown as text: this file has NUL bytes (␀), or is in UTF-16 or UTF-32";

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

pub struct PatchLine<'a> {
    /// `+`, `-` or a space.
    pub sign: char,
    /// In the new file. A removed line has the number of the one that follows it.
    pub number: u64,
    pub text: &'a str,
}

impl PatchLine<'_> {
    pub fn is_changed(&self) -> bool {
        self.sign != ' '
    }
}

impl FileChange {
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        [&self.path].into_iter().chain(&self.from)
    }

    /// Where the base has it, if it does.
    pub fn old_path(&self) -> Option<&str> {
        (self.status != FileStatus::Added).then(|| self.from.as_deref().unwrap_or(&self.path))
    }

    pub fn lines(&self) -> impl Iterator<Item = PatchLine<'_>> {
        let mut next: Option<u64> = None;
        self.patch.lines().filter_map(move |line| {
            if line.starts_with("@@") {
                next = line.split_once('+').and_then(|(_, new)| new.split([',', ' ']).next()?.parse().ok());
            }
            let (number, text, sign) = (next?, line.strip_prefix(['+', '-', ' '])?, line.chars().next()?);
            next = number.checked_add((sign != '-').into());
            Some(PatchLine { sign, number, text })
        })
    }

    /// Whether git would call it binary. Its patch may show its lines all the same.
    pub fn is_binary(&self) -> bool {
        let mut header = self.patch.lines().take_while(|line| !line.starts_with("@@"));
        header.any(|line| line.starts_with("Binary files ") || line == SHOWN_AS_TEXT)
    }

    pub fn adds_line(&self, number: u64) -> bool {
        self.lines().any(|line| line.sign == '+' && line.number == number)
    }
}
