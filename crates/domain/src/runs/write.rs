//! What waits in the outbox to be written to a thread.

use serde::{Deserialize, Serialize};

use crate::check::CheckReport;
use crate::follow::Anchor;
use crate::ids::{CommentId, CommitId, RunId, ThreadId};
use crate::text::Text;

/// One change to a thread or a commit on the forge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Write {
    /// Posts the comment with this key, or edits it if it is there.
    Comment(Post),
    Check(CheckReport),
    /// Sets a check again, now that the comment with its evidence is there.
    /// It is dropped where checks hold their evidence.
    LinkCheck(CheckReport),
    /// Posts findings as comments on lines, and resolves the threads of those that have been mended.
    Lines(Lines),
    /// Reacts to a comment, to show that it has been seen.
    Acknowledge {
        comment: CommentId,
    },
    Label {
        label: String,
        present: bool,
    },
    /// Replaces the description of the crew's own pull request, unless a person has edited that.
    Describe(Description),
    RequestReview {
        login: String,
    },
    /// Closes an issue of a plan's backlog.
    Close,
    /// Removes duplicates of the comment with this key, which a worker that has outlived its lease may have posted.
    Dedupe {
        key: String,
    },
    /// Closes duplicates of the issue for an item in a plan's backlog, which such a worker may have opened.
    DedupeIssue {
        run: RunId,
        item: String,
    },
    /// Replies in a discussion on a line, once for each key.
    LineReply {
        key: String,
        anchor: Anchor,
        text: Text,
    },
    /// Sends the inner write to another thread of the repository. The outbox holds only the inner write.
    To {
        thread: ThreadId,
        write: Box<Write>,
    },
}

/// A comment of the bot's. Its key identifies it, so that it can be edited later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Post {
    pub key: String,
    pub text: Text,
    /// The one person whom the comment mentions.
    pub notify: Option<String>,
    /// The comment only shows progress, so it can wait to be replaced by a later version.
    pub can_wait: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    pub key: String,
    pub text: Text,
    /// The issue that the pull request closes.
    pub closes: Option<u64>,
}

/// Comments on lines of a pull request, which need not be the thread that this is written to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    pub pull: u64,
    pub commit: CommitId,
    /// The text above the comments, where the forge groups them. Some of the comments may be left out.
    pub intro: Text,
    pub comments: Vec<LineComment>,
    #[serde(default)]
    pub mended: Vec<MendedFinding>,
}

/// An earlier finding that the commit no longer has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MendedFinding {
    /// That of its `LineComment`.
    pub key: String,
    /// The reply that says so, where the bot cannot resolve the thread.
    pub text: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineComment {
    /// A comment is posted once for each key on a pull request, whatever the commit.
    pub key: String,
    pub path: String,
    /// The path before a rename.
    pub from: Option<String>,
    /// An added line, numbered as in the new file.
    pub line: u64,
    /// The comment, in Markdown.
    pub text: Text,
    /// People may want to answer it, so it is posted even where checks show their findings on lines.
    #[serde(default)]
    pub invites_replies: bool,
}

impl Write {
    pub fn comment(key: String, text: Text, notify: Option<&str>) -> Self {
        Self::Comment(Post { key, text, notify: notify.map(str::to_owned), can_wait: false })
    }

    /// Addresses the write to another thread, unless it is addressed already.
    pub fn to(self, thread: ThreadId) -> Self {
        if matches!(self, Self::To { .. }) { self } else { Self::To { thread, write: Box::new(self) } }
    }
}
