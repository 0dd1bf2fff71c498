//! What waits in the outbox to be written to a thread.

use serde::{Deserialize, Serialize};

use super::check::CheckReport;
use super::follow::Anchor;
use super::ids::{CommentId, CommitId, RunId, ThreadId};
use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Write {
    /// Posts the comment with this key, or edits it if it is there.
    Comment(Post),
    Check(CheckReport),
    /// Dropped on a forge whose checks show their remarks on lines.
    Lines(Lines),
    Acknowledge {
        comment: CommentId,
    },
    Label {
        label: String,
        present: bool,
    },
    /// Closes an issue of a plan's backlog.
    Close,
    /// Puts the comment with this key right, after a worker that has outlived its lease.
    Dedupe {
        key: String,
    },
    /// The same for the issue of an item in a plan's backlog.
    DedupeIssue {
        run: RunId,
        item: String,
    },
    /// Posted once for its key.
    LineReply {
        key: String,
        anchor: Anchor,
        text: Text,
    },
    /// For another thread of the repository. The outbox holds only what is inside.
    To {
        thread: ThreadId,
        write: Box<Write>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    pub key: String,
    pub text: Text,
    /// The one person whom it mentions.
    pub notify: Option<String>,
    /// It only shows progress, so it can wait to be replaced by a later one.
    pub can_wait: bool,
}

/// Comments on lines of a pull request, which need not be the thread that this is written to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub pull: u64,
    pub commit: CommitId,
    /// Stands above the comments, where the forge groups them. Some of them may be left out.
    pub intro: Text,
    pub comments: Vec<LineComment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineComment {
    /// Each is posted once on a pull request, whatever the commit.
    pub key: String,
    pub path: String,
    /// The path before a rename.
    pub from: Option<String>,
    /// An added line, numbered as in the new file.
    pub line: u64,
    /// In Markdown.
    pub text: Text,
}

impl Write {
    pub fn comment(key: String, text: Text, notify: Option<&str>) -> Self {
        Self::Comment(Post { key, text, notify: notify.map(str::to_owned), can_wait: false })
    }

    /// Unless it has a thread already.
    pub fn to(self, thread: ThreadId) -> Self {
        if matches!(self, Self::To { .. }) { self } else { Self::To { thread, write: Box::new(self) } }
    }
}
