//! Finding out what has happened by asking the forge.

use async_trait::async_trait;

use crate::{Result, ThreadText};
use forgecrew_domain::ids::{CommitId, RepoId, ThreadId};
use forgecrew_domain::people::Account;

#[async_trait]
pub trait Polling {
    /// Lists the threads in which anything has happened from that second on.
    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>>;
}

/// A thread in which something has happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Touched {
    pub thread: ThreadId,
    pub author: Account,
    pub text: ThreadText,
    /// The second in which the thread was opened. It is `None` if someone who could not have given a command may have
    /// rewritten the text since.
    pub opened: Option<i64>,
    /// The head, if the thread is a pull request that is open and no draft.
    pub ready: Option<CommitId>,
    /// This text changes whenever the thread is closed, reopened, put on hold or released.
    pub stamp: String,
    /// The second in which the thread was closed or merged.
    pub closed: Option<i64>,
}
