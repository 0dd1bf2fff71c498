//! What the crew needs from a forge, and nothing about how any one forge does it.

mod gitea;
mod local;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};

pub use self::local::Local;
use crate::config::{ConfigError, Env, ForgeConfig, ForgeKind};
use crate::domain::failure::Diagnosis;
use crate::domain::ids::{CommentId, CommitId, Moment, RepoId, ThreadId};
use crate::domain::outgoing::Outgoing;
use crate::domain::people::{Account, Role};
use crate::domain::text::Text;
use crate::repo::Remote;

pub type Result<T> = std::result::Result<T, ForgeError>;

/// The forge of `[forges.NAME]`. It is not contacted yet.
pub fn connect(name: &str, config: &ForgeConfig, env: Env) -> std::result::Result<Arc<dyn Forge>, ConfigError> {
    let (token, webhook_secret) = (config.token(env)?, config.webhook_secret(env)?);
    Ok(match config.kind {
        ForgeKind::Gitea => Arc::new(gitea::Gitea::new(name, &config.url, token, webhook_secret)),
    })
}

/// No method retries a write: the caller looks for its marker first.
#[async_trait]
pub trait Forge: Send + Sync {
    /// Checks a webhook's signature and reads it, with no IO. `None` is a delivery that we ignore.
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Option<ForgeEvent>, BadSignature>;
    /// The most bytes that a comment or a pull request's body may have.
    fn text_limit(&self) -> usize;

    /// The bot's own account.
    async fn bot(&self) -> Result<Account>;
    async fn repository(&self, repo: &RepoId) -> Result<Repository>;
    /// With credentials that are good now.
    async fn remote(&self, repo: &RepoId) -> Result<Remote>;
    /// Never cached. Strangers and deleted accounts are viewers.
    async fn role(&self, repo: &RepoId, account: &Account) -> Result<Role>;

    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread>;
    /// All of them, oldest first.
    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>>;
    /// The additions of labels that a `LabelsChanged` stands for.
    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, by: &Account, second: i64)
    -> Result<Vec<LabelAdded>>;

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment>;
    /// `NotFound` if someone deleted the comment.
    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()>;
    /// Keeps a text that is too long for a comment, and gives its URL, where the forge can. Idempotent by name.
    async fn attach(&self, repo: &RepoId, thread: ThreadId, name: &str, text: &Outgoing) -> Result<Option<String>>;
    /// Shows with a reaction that a comment was seen. Idempotent.
    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()>;
    /// Adds or removes a label, which is created if the repository lacks it. Idempotent.
    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()>;

    /// The bot's own pull request from this branch, open or not.
    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>>;
    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull>;
    /// Idempotent.
    async fn set_check(&self, repo: &RepoId, commit: &CommitId, check: &Check) -> Result<()>;

    /// Checks the connection and the token's rights.
    async fn diagnose(&self) -> Vec<Diagnosis>;
}

#[derive(Debug)]
pub struct BadSignature;

/// Each message names the forge, what was tried and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    #[error("{message}")]
    Unavailable { message: String, retry_after: Option<Duration> },
    #[error("{0}")]
    NotFound(String),
    /// Another try would fail alike.
    #[error("{0}")]
    Refused(String),
}

/// Something that a person did in a thread, the same for every forge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForgeEvent {
    /// Equal for two deliveries of one event, whatever their delivery ids.
    pub key: String,
    pub repo: RepoId,
    pub thread: ThreadId,
    pub sender: Account,
    pub what: Happening,
    /// The thread's own text at that moment, where the delivery has it.
    pub text: Option<ThreadText>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadText {
    pub title: Text,
    pub body: Text,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Happening {
    /// A new thread, whose text may hold a command. `labels` are those that no `LabelsChanged` will tell of.
    Opened { body: Text, labels: Vec<String>, at: Moment },
    /// A new comment. Edits are ignored.
    Commented(Comment),
    /// For forges whose webhook does not say which label. See `Forge::labels_added`.
    LabelsChanged { second: i64 },
    /// A submitted review of `commit`.
    Reviewed { approved: bool, commit: Option<CommitId>, body: Text, at: Moment },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// Such as `owner/app`.
    pub name: String,
    /// What work starts from: the default branch, or `HEAD` on the local forge.
    pub default_branch: String,
    pub empty: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub title: Text,
    pub body: Text,
    pub author: Account,
    pub open: bool,
    pub url: String,
    /// For a pull request, the ref of the base repository that holds its head.
    pub head_ref: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    pub author: Account,
    pub body: Text,
    pub url: String,
    pub at: Moment,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelAdded {
    /// Names this addition for good, so that it counts once.
    pub key: String,
    pub label: String,
    pub at: Moment,
}

#[derive(Clone, Debug)]
pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: Outgoing,
    pub body: Outgoing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pull {
    pub number: u64,
    /// `None` on the local forge, where the branch is the result.
    pub url: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Check {
    /// Such as `crew/qa`.
    pub name: String,
    pub passed: bool,
    /// One line.
    pub summary: Outgoing,
    pub url: Option<String>,
}
