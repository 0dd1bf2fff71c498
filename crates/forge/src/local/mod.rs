//! The forge of `forgecrew run`: a repository on disk, with the terminal as its thread.
//!
//! A repository's id is the path of its root. The result of a run is a branch there; all else that
//! a forge would keep lasts only as long as the process.

mod pulls;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use jiff::Timestamp;

use super::{
    BadSignature, Capabilities, Check, Comment, Connected, Forge, ForgeError, ForgeEvent, LabelAdded, LineReview,
    Listing, NewPull, Pull, Repository, Result, Review, Thread, Touched,
};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::ids::{AccountId, CommentId, Moment, RepoId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, Outgoing};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::text::Text;
use forgecrew_git::Remote;

/// A terminal has no limit, but it has no attachments either, so long texts should stay whole.
const TEXT_LIMIT: usize = 1 << 20;

#[derive(Default)]
pub struct Local(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    comments: HashMap<(RepoId, ThreadId), Vec<Comment>>,
    last_comment: u64,
    pulls: HashMap<(RepoId, String), Pull>,
}

impl Local {
    pub fn new() -> Self {
        Self::default()
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn account(login: &str) -> Account {
    Account { id: AccountId::new(login), login: login.into() }
}

#[async_trait]
impl Forge for Local {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            markup: MarkupDialect::Github,
            text_limit: TEXT_LIMIT,
            progress_delay: Duration::ZERO,
            takes_webhooks: false,
            may_list_labels_late: false,
            annotates: true,
        }
    }

    fn receive(&self, _: &HeaderMap, _: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        Err(BadSignature)
    }

    fn email(&self, account: &Account) -> String {
        format!("{}@noreply.invalid", account.login)
    }

    async fn bot(&self, _: &RepoId) -> Result<Account> {
        Ok(account("forgecrew"))
    }

    async fn repository(&self, repo: &RepoId) -> Result<Repository> {
        let root = Path::new(repo.as_str());
        let git = git2::Repository::open(root).map_err(|error| {
            ForgeError::NotFound(format!(
                "Could not open the git repository at {repo}: {}. Name its folder with --repo.",
                error.message()
            ))
        })?;
        Ok(Repository {
            is_archived: false,
            name: root.file_name().unwrap_or(root.as_os_str()).to_string_lossy().into_owned(),
            default_branch: "HEAD".into(),
            empty: git.head().is_err_and(|error| error.code() == git2::ErrorCode::UnbornBranch),
        })
    }

    async fn remote(&self, repo: &RepoId) -> Result<Remote> {
        Ok(Remote { url: repo.to_string(), login: None })
    }

    /// Whoever is at the terminal could do it all by hand.
    async fn role(&self, _: &RepoId, _: &Account) -> Result<Role> {
        Ok(Role::Owner)
    }

    /// The task comes from the command line, so the thread has no text of its own.
    async fn thread(&self, _: &RepoId, _: ThreadId) -> Result<Thread> {
        let (title, body) = (Text::default(), Text::default());
        Ok(Thread {
            title,
            body,
            author: account("you"),
            state: Openness::Open,
            held: false,
            is_locked: false,
            draft: false,
            head: None,
        })
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        Ok(self.memory().comments.get(&(repo.clone(), thread)).cloned().unwrap_or_default())
    }

    async fn labels_added(&self, _: &RepoId, _: ThreadId, _: i64) -> Result<Vec<LabelAdded>> {
        Ok(Vec::new())
    }

    async fn who_removed(&self, _: &RepoId, _: ThreadId, _: &str) -> Result<Option<Account>> {
        Ok(None)
    }

    async fn reviews(&self, _: &RepoId, _: u64) -> Result<Vec<Review>> {
        Ok(Vec::new())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let (author, now) = (self.bot(repo).await?, Timestamp::now());
        let mut memory = self.memory();
        // Taken from the clock, so that an id which a resumed run remembers never names a new comment.
        let order = now.as_microsecond().unsigned_abs().max(memory.last_comment + 1);
        memory.last_comment = order;
        let comment = Comment {
            id: CommentId::new(order),
            author,
            body: body.as_str().into(),
            url: String::new(),
            at: Moment { second: now.as_second(), order },
            edited: false,
        };
        memory.comments.entry((repo.clone(), thread)).or_default().push(comment.clone());
        Ok(comment)
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        let mut memory = self.memory();
        let mut comments = memory.comments.get_mut(&(repo.clone(), thread)).into_iter().flatten();
        let found = comments.find(|found| found.id == *comment).ok_or_else(|| {
            ForgeError::NotFound(format!("There is no comment {comment}: a local run's comments end with its process."))
        })?;
        found.body = body.as_str().into();
        Ok(())
    }

    // A terminal has no place for reactions, labels, checks or lines. It shows the run's log, which holds the same facts.

    async fn acknowledge(&self, _: &RepoId, _: ThreadId, _: &CommentId) -> Result<()> {
        Ok(())
    }

    async fn set_label(&self, _: &RepoId, _: ThreadId, _: &str, _: bool) -> Result<()> {
        Ok(())
    }

    async fn set_check(&self, _: &RepoId, _: &Check) -> Result<()> {
        Ok(())
    }

    async fn comment_on_lines(&self, _: &RepoId, _: &LineReview) -> Result<usize> {
        Ok(0)
    }

    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        Ok(self.memory().pulls.get(&(repo.clone(), branch.to_owned())).cloned())
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let pulls = &mut self.memory().pulls;
        let next = Pull { number: pulls.len() as u64 + 1, url: None };
        Ok(pulls.entry((repo.clone(), pull.branch.clone())).or_insert(next).clone())
    }

    // Nothing happens here but through the terminal, so there is nothing to poll or to connect.

    async fn repositories(&self) -> Result<Vec<Listing>> {
        Ok(Vec::new())
    }

    async fn touched(&self, _: &RepoId, _: i64) -> Result<Vec<Touched>> {
        Ok(Vec::new())
    }

    async fn connect(&self, name: &str, _: Option<&str>) -> Result<Connected> {
        Err(ForgeError::Refused(format!("{name} is on disk, and `forgecrew run` needs no connecting.")))
    }

    /// There is no connection and no token to check.
    async fn diagnose(&self) -> Vec<Diagnosis> {
        Vec::new()
    }
}
