//! What waits in the outbox to be written to a thread.

use serde::{Deserialize, Serialize};

use super::check::Report;
use super::ids::CommentId;
use super::text::Text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Write {
    /// Posts the comment with this key, or edits it if it is there.
    Comment(Post),
    Check(Report),
    Acknowledge {
        comment: CommentId,
    },
    Label {
        label: String,
        present: bool,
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

impl Write {
    pub fn comment(key: String, text: Text, notify: Option<&str>) -> Self {
        Self::Comment(Post { key, text, notify: notify.map(str::to_owned), can_wait: false })
    }
}
