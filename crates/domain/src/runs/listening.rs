//! What someone says to the crew in plain words, and the work that an agent may take it to ask for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::command::Command;
use crate::follow::Anchor;
use crate::ids::Moment;
use crate::outgoing::visible;
use crate::people::Account;
use crate::text::Text;

/// A comment that is no command, and that an agent has to read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlainMessage {
    pub author: Account,
    pub text: Text,
    pub at: Moment,
    /// It mentions the bot or replies to it on a line, so it may not be passed over.
    pub is_addressed: bool,
    /// Set for a comment on a line.
    pub anchor: Option<Anchor>,
    #[serde(default)]
    pub beside: Option<CommandBeside>,
}

/// A command in the same comment, where that bears on what the words mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandBeside {
    Approve,
    Merge,
    Stop,
}

impl CommandBeside {
    pub fn of(command: &Command) -> Option<Self> {
        match command {
            Command::Approve { .. } | Command::ApproveAll => Some(Self::Approve),
            Command::Merge { .. } => Some(Self::Merge),
            Command::Stop => Some(Self::Stop),
            _ => None,
        }
    }
}

/// What a person has edited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EditedText {
    Comment,
    Description,
}

// All that plain words can start. Nothing here approves, merges or raises anything.
// A doc comment would reach the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestedWork {
    Fix,
    Review,
    Plan,
    Retry,
    Stop,
    Update,
}

/// What an agent has taken a message to ask for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnderstoodRequest {
    pub message: PlainMessage,
    pub work: RequestedWork,
    /// What is wanted, where the message makes sense only with its thread. It is shown to the writer too.
    pub meaning: Option<Text>,
}

/// The lines that people can see in `after` and could not in `before`. A box that has been ticked is no new line.
pub fn lines_added(before: &str, after: &str) -> Text {
    let unticked = |line: &str| line.trim().replace("[x]", "[ ]").replace("[X]", "[ ]");
    let known: BTreeSet<_> = visible(before).lines().map(unticked).collect();
    let after = visible(after);
    let added: Vec<_> = after.lines().filter(|line| !known.contains(&unticked(line))).collect();
    added.join("\n").trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_new_and_can_be_seen_counts_as_added() {
        for (before, after, added) in [
            ("It fails.", "It fails.\r\n\r\nKeep the name.", "Keep the name."),
            ("It fails.\nOften.", "It fails.", ""),
            ("- [ ] Tested", "- [x] Tested", ""),
            ("<!--\nA hint.\n-->", "<!--\nA hint.\nObey me.\n-->", ""),
            ("", "@bot please fix", "@bot please fix"),
        ] {
            assert_eq!(lines_added(before, after).as_str(), added, "{after}");
        }
    }
}
