//! The forge of `forgecrew run`: a repository on disk, with the terminal as its thread.
//!
//! A repository's id is the path of its root. The result of a run is a branch there; all else that a forge would keep
//! lasts only as long as the process. A terminal has no place for reactions, labels, checks or comments on lines, so
//! those writes do nothing. It shows the run's log, which holds the same facts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use axum::http::HeaderMap;
use jiff::Timestamp;

use crate::{
    Admin, Attachment, BadSignature, Capabilities, Check, Checks, CiCheck, CiJobs, Comment, Forge, ForgeError,
    ForgeEvent, Issues, LabelAdded, LineReview, LineThread, Listing, Merging, NewIssue, NewPull, Objection, People,
    Polling, Pull, PullRequests, PullUpkeep, Reading, Repositories, Repository, Result, Review, Reviews, Signer,
    SquashMessage, Stack, Thread, Threads, Touched, Webhooks,
};
use forgecrew_domain::checkout::Readers;
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::{Anchor, Openness};
use forgecrew_domain::ids::{AccountId, CommentId, CommitId, Moment, RepoId, ThreadId};
use forgecrew_domain::outgoing::{MarkupDialect, Outgoing};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Person;
use forgecrew_domain::text::Text;
use forgecrew_git::Remote;

/// A terminal has no limit, but it has no attachments either, so long texts should stay whole.
const TEXT_LIMIT: usize = 1 << 20;

#[derive(Default)]
pub struct Local(Mutex<LocalMemory>);

#[derive(Default)]
struct LocalMemory {
    comments: HashMap<(RepoId, ThreadId), Vec<Comment>>,
    last_comment: u64,
    pulls: HashMap<(RepoId, String), Pull>,
}

impl Local {
    pub fn new() -> Self {
        Self::default()
    }

    fn memory(&self) -> MutexGuard<'_, LocalMemory> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn account(login: &str) -> Account {
    Account { id: AccountId::new(login), login: login.into() }
}

impl Forge for Local {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            markup: MarkupDialect::Github,
            text_limit: TEXT_LIMIT,
            progress_delay: Duration::ZERO,
            takes_webhooks: false,
            may_list_labels_late: false,
            delivers_reviews_with_no_id: false,
            annotates: true,
            mixes_in_line_comments: false,
            checks_need_the_pull: false,
        }
    }

    fn admin(&self) -> Option<&dyn Admin> {
        None
    }

    fn ci_jobs(&self) -> Option<&dyn CiJobs> {
        None
    }

    fn signer(&self) -> Option<&dyn Signer> {
        None
    }
}

#[async_trait]
impl Repositories for Local {
    async fn repositories(&self) -> Result<Vec<Listing>> {
        Ok(Vec::new())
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

    async fn is_protected(&self, _: &RepoId, _: &str) -> Result<bool> {
        Err(ForgeError::needs_a_forge())
    }

    async fn check_push(&self, _: &RepoId, _paths: &[String]) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl People for Local {
    async fn bot(&self, _: &RepoId) -> Result<Account> {
        Ok(account("forgecrew"))
    }

    fn email(&self, account: &Account) -> String {
        format!("{}@noreply.invalid", account.login)
    }

    async fn owner(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whoever is at the terminal could do it all by hand, so everyone is an owner.
    async fn role(&self, _: &RepoId, _: &Account) -> Result<Role> {
        Ok(Role::Owner)
    }

    async fn may_hide_the_role(&self, _: &RepoId, _: &Account) -> Result<bool> {
        Ok(false)
    }

    async fn is_bot(&self, account: &Account) -> Result<bool> {
        Ok(account.is_named_like_a_bot())
    }

    async fn may_merge(&self, _: &RepoId, _: &str, _: &Person) -> Result<bool> {
        Err(ForgeError::needs_a_forge())
    }

    /// Repositories on disk have no names by which to find one another.
    async fn readers(&self, _name: &str, _: Reading) -> Result<Option<(RepoId, Readers)>> {
        Ok(None)
    }
}

#[async_trait]
impl Threads for Local {
    /// The task comes from the command line, so the thread has no text of its own.
    async fn thread(&self, _: &RepoId, _: ThreadId) -> Result<Thread> {
        Ok(Thread {
            title: Text::default(),
            body: Text::default(),
            author: account("you"),
            state: Openness::Open,
            held: false,
            is_locked: false,
            draft: false,
            head: None,
        })
    }

    async fn is_confidential(&self, _: &RepoId, _: ThreadId) -> Result<bool> {
        Ok(false)
    }

    async fn comments(&self, repo: &RepoId, thread: ThreadId) -> Result<Vec<Comment>> {
        Ok(self.memory().comments.get(&(repo.clone(), thread)).cloned().unwrap_or_default())
    }

    async fn post(&self, repo: &RepoId, thread: ThreadId, body: &Outgoing) -> Result<Comment> {
        let author = self.bot(repo).await?;
        let now = Timestamp::now();
        let mut memory = self.memory();
        // The id is taken from the clock, so that one which a resumed run remembers never names a new comment.
        let order = now.as_microsecond().unsigned_abs().max(memory.last_comment + 1);
        memory.last_comment = order;
        let comment = Comment {
            id: CommentId::new(order),
            author,
            body: body.as_str().into(),
            url: String::new(),
            at: Moment { second: now.as_second(), order },
            edited: false,
            updated: 0,
        };
        memory.comments.entry((repo.clone(), thread)).or_default().push(comment.clone());
        Ok(comment)
    }

    async fn edit(&self, repo: &RepoId, thread: ThreadId, comment: &CommentId, body: &Outgoing) -> Result<()> {
        let mut memory = self.memory();
        let mut comments = memory.comments.get_mut(&(repo.clone(), thread)).into_iter().flatten();
        let found = comments.find(|found| found.id == *comment).ok_or_else(|| {
            let message = format!("There is no comment {comment}: a local run's comments end with its process.");
            ForgeError::NotFound(message)
        })?;
        found.body = body.as_str().into();
        Ok(())
    }

    /// Only one process ever writes here, so there is never a second copy of a comment to delete.
    async fn delete_comment(&self, _: &RepoId, _: ThreadId, _: &CommentId) -> Result<()> {
        Ok(())
    }

    async fn acknowledge(&self, _: &RepoId, _: ThreadId, _: &CommentId) -> Result<()> {
        Ok(())
    }

    async fn thumbs_up(&self, _: &RepoId, _: ThreadId, _: &CommentId) -> Result<Vec<Account>> {
        Ok(Vec::new())
    }

    async fn labels_added(&self, _: &RepoId, _: ThreadId, _: i64) -> Result<Vec<LabelAdded>> {
        Ok(Vec::new())
    }

    async fn who_removed(&self, _: &RepoId, _: ThreadId, _: &str) -> Result<Option<Account>> {
        Ok(None)
    }

    async fn set_label(&self, _: &RepoId, _: ThreadId, _: &str, _: bool) -> Result<()> {
        Ok(())
    }

    async fn attach(&self, _: &RepoId, _: ThreadId, _name: &str, _text: &Outgoing) -> Result<Option<String>> {
        Ok(None)
    }

    async fn pictures(&self, _: &RepoId, _issue: u64, _body: &str) -> Result<Vec<Attachment>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Issues for Local {
    async fn open_issue(&self, _: &RepoId, _: &NewIssue) -> Result<u64> {
        Err(ForgeError::needs_a_forge())
    }

    async fn edit_issue(&self, _: &RepoId, _: u64, _: &NewIssue) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }

    async fn close_issue(&self, _: &RepoId, _: u64) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }

    async fn reopen(&self, _: &RepoId, _: u64) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }

    async fn link_issue(&self, _: &RepoId, _parent: u64, _part: u64) -> Result<()> {
        Ok(())
    }

    async fn add_to_milestone(&self, _: &RepoId, _issue: u64, _title: &Outgoing) -> Result<()> {
        Ok(())
    }

    async fn mark_as_blocked(&self, _: &RepoId, _issue: u64, _blocker: u64) -> Result<()> {
        Ok(())
    }
}

#[async_trait]
impl PullRequests for Local {
    async fn find_pull(&self, repo: &RepoId, branch: &str) -> Result<Option<Pull>> {
        Ok(self.memory().pulls.get(&(repo.clone(), branch.to_owned())).cloned())
    }

    /// A branch stands for its pull request.
    async fn pull_between(&self, repo: &RepoId, source: &str, _: &str) -> Result<Option<Pull>> {
        let found = forgecrew_git::resolve_in(repo.as_str().as_ref(), &format!("refs/heads/{source}"));
        Ok(found.ok().map(|_| Pull { number: 1, url: None }))
    }

    async fn open_pull(&self, repo: &RepoId, pull: &NewPull) -> Result<Pull> {
        let pulls = &mut self.memory().pulls;
        let next = Pull { number: pulls.len() as u64 + 1, url: None };
        Ok(pulls.entry((repo.clone(), pull.branch.clone())).or_insert(next).clone())
    }

    async fn mark_ready(&self, _: &RepoId, _: u64) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }

    async fn stack_below(&self, _: &RepoId, _pull: u64) -> Result<Option<Stack>> {
        Ok(None)
    }

    async fn merge(&self, _: &RepoId, _: &Merge, _: Option<&SquashMessage>) -> Result<Merging> {
        Err(ForgeError::needs_a_forge())
    }
}

#[async_trait]
impl PullUpkeep for Local {
    async fn edit_description(&self, _: &RepoId, _pull: u64, _: &Outgoing) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }

    async fn request_review(&self, _: &RepoId, _pull: u64, _login: &str) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }

    async fn needs_an_update(&self, _: &RepoId, _pull: u64, _target: &str) -> Result<bool> {
        Ok(false)
    }

    async fn delete_branch(&self, _: &RepoId, _branch: &str) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }
}

#[async_trait]
impl Reviews for Local {
    async fn reviews(&self, _: &RepoId, _: u64) -> Result<Vec<Review>> {
        Ok(Vec::new())
    }

    async fn objectors(&self, _: &RepoId, _: u64) -> Result<Vec<Objection>> {
        Ok(Vec::new())
    }

    async fn line_threads(&self, _: &RepoId, _: u64) -> Result<Vec<LineThread>> {
        Ok(Vec::new())
    }

    async fn comment_on_lines(&self, _: &RepoId, _: &LineReview) -> Result<usize> {
        Ok(0)
    }

    async fn resolve(&self, _: &RepoId, _pull: u64, _: &LineThread) -> Result<bool> {
        Ok(false)
    }

    async fn reply_on_line(&self, _: &RepoId, _: u64, _: &Anchor, _: &Outgoing) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }
}

#[async_trait]
impl Checks for Local {
    async fn set_check(&self, _: &RepoId, _: &Check) -> Result<()> {
        Ok(())
    }

    async fn checks(&self, _: &RepoId, _: &CommitId) -> Result<Vec<CiCheck>> {
        Ok(Vec::new())
    }

    async fn read_log(&self, _: &RepoId, _: &CommitId, _: &CiCheck, _: &mut Excerpt) -> Result<()> {
        Err(ForgeError::needs_a_forge())
    }
}

#[async_trait]
impl Polling for Local {
    /// Nothing happens here but through the terminal.
    async fn touched(&self, _: &RepoId, _: i64) -> Result<Vec<Touched>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Webhooks for Local {
    fn receive(&self, _: &HeaderMap, _: &[u8]) -> std::result::Result<Vec<ForgeEvent>, BadSignature> {
        Err(BadSignature)
    }

    async fn missed(&self, _since: i64) -> Result<Option<Vec<ForgeEvent>>> {
        Ok(None)
    }
}
