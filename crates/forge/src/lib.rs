//! What the crew needs from a forge, and nothing about how any one forge does it.

mod event;
mod gitea;
pub mod github;
mod gitlab;
mod issues;
mod local;
pub mod oidc;
mod pace;
mod pictures;
mod pulls;
mod rest;
pub mod sign_in;
mod signature;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use secrecy::SecretString;

pub use self::event::{Comment, ForgeEvent, ForgeEventKind, Listing, Objection, Review, ThreadText};
pub use self::issues::{Issues, NewIssue};
pub use self::local::Local;
pub use self::pace::take_rate_limit_hits;
pub use self::pulls::{CiCheck, CiState, LineThread, Merging, Pulls, Reading, Stack, Upkeep};
use forgecrew_config::{ConfigError, Credentials, ForgeConfig, ForgeKind};
use forgecrew_domain::check::{CheckState, Level};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::follow::{Openness, ThreadState};
use forgecrew_domain::ids::{CommentId, CommitId, Moment, RepoId, RunId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, Outgoing};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Head;
use forgecrew_domain::text::Text;
use forgecrew_git::Remote;

pub type Result<T> = std::result::Result<T, ForgeError>;

/// Where a forge is, and how to get in.
#[derive(Clone)]
pub struct Connection {
    /// The `NAME` of `[forges.NAME]`.
    pub name: String,
    /// Its front page, with no slash at the end.
    pub url: String,
    pub credentials: Credentials,
    /// Without one, every delivery is refused and the forge is only polled.
    pub webhook_secret: Option<SecretString>,
}

/// The forge is not contacted yet.
pub fn open(kind: ForgeKind, connection: Connection) -> std::result::Result<Arc<dyn Forge>, ConfigError> {
    let Connection { name, url, credentials, webhook_secret: secret } = connection.clone();
    Ok(match (kind, credentials) {
        (ForgeKind::Github, _) => Arc::new(github::Github::new(connection)?),
        (ForgeKind::Gitlab, Credentials::Token(token)) => Arc::new(gitlab::Gitlab::new(&name, &url, token, secret)?),
        (ForgeKind::Gitea, Credentials::Token(token)) => Arc::new(gitea::Gitea::new(&name, &url, token, secret)),
        (_, Credentials::App { .. }) => {
            return Err(ConfigError::new(format!("[forges.{name}] cannot be a GitHub App")));
        }
    })
}

/// Where people see a thread of the repository with this name or, for `ThreadId::NONE`, the repository.
pub fn page_of(forge: &ForgeConfig, name: &str, thread: ThreadId) -> String {
    let part = match (forge.kind, thread) {
        (_, ThreadId::NONE) => return format!("{}/{name}", sign_in::addresses(forge).0),
        (ForgeKind::Gitlab, ThreadId::Issue(_)) => "-/issues",
        (ForgeKind::Gitlab, ThreadId::Pull(_)) => "-/merge_requests",
        (_, ThreadId::Issue(_)) => "issues",
        (ForgeKind::Github, ThreadId::Pull(_)) => "pull",
        (ForgeKind::Gitea, ThreadId::Pull(_)) => "pulls",
    };
    format!("{}/{name}/{part}/{}", sign_in::addresses(forge).0, thread.number())
}

/// No method repeats a write that may have got through: the caller looks for its marker first. None
/// waits out a rate limit either, so that one limited account holds up no other.
#[async_trait]
pub trait Forge: Issues + Pulls + Upkeep + Send + Sync {
    fn capabilities(&self) -> Capabilities;
    /// Checks a webhook's signature and reads it, with no IO. Most deliveries hold nothing for us.
    fn receive(&self, headers: &HeaderMap, body: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature>;
    /// The address by which the forge links a commit to this account.
    fn email(&self, account: &Account) -> String;

    /// The bot's own account, which is the same in every repository.
    async fn bot(&self, repo: &RepoId) -> Result<Account>;
    async fn repository(&self, repo: &RepoId) -> Result<Repository>;
    /// With credentials that are good now.
    async fn remote(&self, repo: &RepoId) -> Result<Remote>;
    /// Never cached. Strangers and deleted accounts are viewers.
    async fn role(&self, repo: &RepoId, account: &Account) -> Result<Role>;
    /// Whether someone who seems to be a viewer may have a role that the forge keeps from the bot.
    async fn may_hide_the_role(&self, _: &RepoId, _: &Account) -> Result<bool> {
        Ok(false)
    }
    /// Whether a program stands behind the account, and no person.
    async fn is_bot(&self, account: &Account) -> Result<bool> {
        Ok(account.is_named_like_a_bot())
    }

    async fn thread(&self, repo: &RepoId, thread: ThreadId) -> Result<Thread>;
    /// Whether fewer people can read the thread than its repository.
    async fn is_confidential(&self, _: &RepoId, _: ThreadId) -> Result<bool> {
        Ok(false)
    }
    /// All of them, oldest first.
    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>>;
    /// The labels that were added from that second on and are still there, oldest first. Where the
    /// bot can be assigned, that counts as adding `crew`.
    async fn labels_added(&self, repo: &RepoId, thread: ThreadId, since: i64) -> Result<Vec<LabelAdded>>;
    /// `None` if the label is there, or has never been.
    async fn who_removed(&self, repo: &RepoId, thread: ThreadId, label: &str) -> Result<Option<Account>>;
    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>>;
    /// Those whose last verdict asks for changes, whatever has been pushed since.
    async fn objectors(&self, repo: &RepoId, pull: u64) -> Result<Vec<Objection>> {
        Ok(event::objectors(self.reviews(repo, pull).await?))
    }
    /// The bodies of the bot's own comments on lines, outdated and resolved ones included.
    async fn own_line_comments(&self, repo: &RepoId, pull: u64) -> Result<Vec<Text>> {
        let (bot, threads) = (self.bot(repo).await?, self.line_threads(repo, pull).await?);
        Ok(threads
            .into_iter()
            .flat_map(|it| it.comments)
            .filter(|it| it.author.id == bot.id)
            .map(|it| it.body)
            .collect())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment>;
    /// `NotFound` if someone deleted the comment.
    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()>;
    /// Where only one process ever writes, there is no second copy to delete.
    async fn delete_comment(&self, _: &RepoId, _: ThreadId, _: &CommentId) -> Result<()> {
        Ok(())
    }
    /// Posts those that the forge has a place for, and gives their number. It never approves or blocks.
    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize>;
    /// Keeps a text that is too long for a comment, and gives its URL, where the forge can. Idempotent by name.
    async fn attach(&self, _: &RepoId, _: ThreadId, _name: &str, _text: &Outgoing) -> Result<Option<String>> {
        Ok(None)
    }
    /// The files that may be pictures among those that are attached to an issue with this text. Only the forge's own
    /// hosts are asked.
    async fn pictures(&self, _: &RepoId, _issue: u64, _body: &str) -> Result<Vec<Attachment>> {
        Ok(Vec::new())
    }

    /// `None` unless the forge signs the commits that it makes itself.
    fn signer(&self) -> Option<&dyn Signer> {
        None
    }

    /// Shows with a reaction that a comment was seen. Idempotent.
    async fn acknowledge(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId) -> Result<()>;
    /// Adds or removes a label, which is created if the repository lacks it. Idempotent.
    async fn set_label(&self, repo: &RepoId, thread: ThreadId, label: &str, present: bool) -> Result<()>;

    /// Refuses, naming the permission, if the bot could not push a change to these paths.
    async fn check_push(&self, _: &RepoId, _paths: &[String]) -> Result<()> {
        Ok(())
    }
    /// The bot's own pull request from this branch, open or not.
    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>>;
    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull>;
    /// Idempotent.
    async fn set_check(&self, repo: &RepoId, check: &Check) -> Result<()>;
    /// Whether a check goes into a pipeline that may exist only once the pull request is open.
    fn checks_need_the_pull(&self) -> bool {
        false
    }

    /// Starts the CI job that serves one run as its runner. `job` is the repository's setting.
    async fn start_job(&self, _: &RepoId, _default_branch: &str, _job: &str, _: &RunId) -> Result<()> {
        Err(ForgeError::Refused(
            "This forge gives CI jobs no token to prove themselves with. Remove `job` from `.crew/config.toml`, and \
             pair a runner."
                .into(),
        ))
    }
    /// Who signs the tokens of its CI jobs.
    fn job_issuer(&self) -> Option<String> {
        None
    }
    fn job_claims(&self, _verified: &serde_json::Value, _default_branch: &str, _job: &str) -> oidc::JobClaims {
        oidc::JobClaims::default()
    }

    /// Those that the bot can write to.
    async fn repositories(&self) -> Result<Vec<Listing>>;
    /// The account that owns the bot, if anyone can bring the bot into their own repositories by installing it.
    async fn owner(&self) -> Result<Option<String>> {
        Ok(None)
    }
    /// The events of the deliveries that have failed from that second on, oldest first. `None` if the
    /// forge does not show them, so that its repositories have to be polled.
    async fn missed(&self, _since: i64) -> Result<Option<Vec<ForgeEvent>>> {
        Ok(None)
    }
    /// The threads in which anything has happened from that second on.
    async fn touched(&self, repo: &RepoId, since: i64) -> Result<Vec<Touched>>;

    /// Checks the token's rights on the repository of that name, then adds what it lacks of our labels and of a
    /// webhook to that address.
    async fn connect(&self, name: &str, webhook: Option<&str>) -> Result<Connected>;
    /// Checks the connection and the token's rights.
    async fn diagnose(&self) -> Vec<Diagnosis>;
}

#[async_trait]
pub trait Signer: Sync {
    /// Makes a signed commit with the tree, the parents and the message of one that is at `reference`, and moves that
    /// reference to it.
    async fn sign(&self, repo: &RepoId, reference: &str, commit: &forgecrew_git::Commit) -> Result<()>;

    /// Idempotent.
    async fn delete(&self, repo: &RepoId, reference: &str) -> Result<()>;
}

pub struct Attachment {
    pub name: String,
    /// `None` if it is too large, one too many, or cannot be had.
    pub content: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub markup: MarkupDialect,
    /// The most bytes that a comment or a pull request's body may have.
    pub text_limit: usize,
    /// The longest that an edit may be held back which only shows progress.
    pub progress_delay: Duration,
    pub takes_webhooks: bool,
    /// Its webhook can tell of a label before its list of events does.
    pub may_list_labels_late: bool,
    /// Whether a check's annotations show on their lines, so that comments there would repeat them.
    pub annotates: bool,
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    /// Such as `owner/app`.
    pub name: String,
    /// What work starts from: the default branch, or `HEAD` on the local forge.
    pub default_branch: String,
    /// False where the forge does not say.
    pub empty: bool,
    pub is_archived: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub title: Text,
    pub body: Text,
    pub author: Account,
    pub state: Openness,
    /// It has the label `crew:hold`.
    pub held: bool,
    /// Only its repository's own people can comment.
    pub is_locked: bool,
    pub draft: bool,
    /// Set for a pull request.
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
pub struct Touched {
    pub thread: ThreadId,
    pub author: Account,
    pub text: ThreadText,
    /// When it was opened. `None` if someone who could not have given a command may have rewritten it since.
    pub opened: Option<i64>,
    /// The head of a pull request that is open and no draft.
    pub ready: Option<CommitId>,
    /// Differs whenever it has been closed, reopened, held or let go.
    pub stamp: String,
    /// When it was closed or merged.
    pub closed: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelAdded {
    /// Names this addition within its thread, so that it counts once.
    pub key: String,
    pub label: String,
    pub by: Account,
    pub at: Moment,
}

#[derive(Clone, Debug)]
pub struct NewPull {
    pub branch: String,
    pub base: String,
    pub title: Outgoing,
    pub body: Outgoing,
    pub draft: bool,
    /// The branch is a permanent one.
    pub keeps_branch: bool,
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
    pub commit: CommitId,
    /// The thread of the run that reports it, and what tells this report from that run's others.
    pub thread: ThreadId,
    pub key: String,
    pub state: CheckState,
    /// One line, of at most 140 bytes.
    pub summary: Outgoing,
    pub details: Outgoing,
    pub annotations: Vec<Annotation>,
}

impl Check {
    /// As a commit status, in the form that GitHub and Gitea share. Only Gitea has a state for a `warning`.
    fn as_status(&self, warning: &str) -> serde_json::Value {
        let state = match self.state {
            CheckState::Running => "pending",
            CheckState::Passed => "success",
            CheckState::Warned => warning,
            CheckState::Failed => "failure",
        };
        serde_json::json!({ "context": self.name, "state": state, "description": self.summary.as_str() })
    }
}

#[derive(Clone, Debug)]
pub struct Annotation {
    pub path: String,
    pub line: u64,
    pub level: Level,
    pub message: Outgoing,
}

#[derive(Clone, Debug)]
pub struct LineReview {
    pub pull: u64,
    pub commit: CommitId,
    /// Not posted where each comment stands alone.
    pub intro: Outgoing,
    pub notes: Vec<LineNote>,
}

#[derive(Clone, Debug)]
pub struct LineNote {
    pub path: String,
    /// The path before a rename.
    pub from: Option<String>,
    /// An added line, numbered as in the new file.
    pub line: u64,
    pub body: Outgoing,
}

#[derive(Debug)]
pub struct Connected {
    pub repo: Listing,
    /// Whether the webhook is new, as opposed to brought up to date. `None` if none was set.
    pub new_webhook: Option<bool>,
    pub new_labels: Vec<&'static str>,
}

/// Adds those of our labels that a repository lacks, and gives their names.
async fn add_labels(forge: &(impl Upkeep + ?Sized), repo: &RepoId) -> Result<Vec<&'static str>> {
    let missing = forge.missing_labels(repo).await?;
    for (name, description) in &missing {
        forge.create_label(repo, name, description).await?;
    }
    Ok(missing.into_iter().map(|(name, _)| name).collect())
}
