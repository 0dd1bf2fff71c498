//! What issues and pull requests have in common: a text, comments, labels and attachments.

use async_trait::async_trait;

use crate::{Comment, Result};
use forgecrew_domain::follow::{Openness, ThreadState};
use forgecrew_domain::ids::{CommentId, Moment, RepoId, ThreadId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Account;
use forgecrew_domain::run::Head;
use forgecrew_domain::text::Text;

#[async_trait]
pub trait Threads {
    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread>;
    /// Says whether fewer people can read the thread than its repository.
    async fn is_confidential(&self, repo: &RepoId, thread: ThreadId) -> Result<bool>;

    /// Lists all of a thread's comments, oldest first.
    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>>;
    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment>;
    /// Fails with `NotFound` if someone has deleted the comment.
    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()>;
    async fn delete_comment(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()>;
    /// Shows with a reaction that a comment was seen. It is safe to repeat.
    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()>;

    /// Lists those who have reacted to a comment with 👍.
    async fn thumbs_up(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<Vec<Account>>;

    /// Lists the labels that were added from that second on and are still there, oldest first. Where the bot can be
    /// assigned, that counts as adding `crew`.
    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, since: i64) -> Result<Vec<LabelAdded>>;
    /// Gives the account that removed a label, or `None` if the label is there or has never been.
    async fn who_removed(&self, repo: &RepoId, thread: ThreadId, label: &str) -> Result<Option<Account>>;
    /// Adds or removes a label, which is created if the repository lacks it. It is safe to repeat.
    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()>;

    /// Stores a text that is too long for a comment and gives its URL, or `None` if the forge cannot. It is safe to
    /// repeat under the same name.
    async fn attach(&self, repo: &RepoId, thread: ThreadId, name: &str, text: &Outgoing) -> Result<Option<String>>;
    /// Downloads the files that may be pictures, among those attached to an issue with this text. Only the forge's own
    /// hosts are asked.
    async fn pictures(&self, repo: &RepoId, issue: u64, body: &str) -> Result<Vec<Attachment>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub title: Text,
    pub body: Text,
    pub author: Account,
    pub state: Openness,
    /// The thread has the label `crew:hold`.
    pub held: bool,
    /// Only the repository's own people can comment.
    pub is_locked: bool,
    pub draft: bool,
    /// Only a pull request has a head.
    pub head: Option<Head>,
}

impl Thread {
    pub fn is_open(&self) -> bool {
        self.state == Openness::Open
    }

    pub fn state_as(&self, thread: ThreadId) -> ThreadState {
        ThreadState { thread, state: self.state, held: self.held }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelAdded {
    /// Names this addition within its thread, so that it counts once.
    pub key: String,
    pub label: String,
    pub by: Account,
    pub at: Moment,
}

pub struct Attachment {
    pub name: String,
    /// The content is `None` if the file is too large, comes after too many others, or cannot be downloaded.
    pub content: Option<Vec<u8>>,
}
