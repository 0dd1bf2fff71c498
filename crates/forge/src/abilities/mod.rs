//! One trait for each thing that a forge can do, with the types that it takes and gives.
//!
//! No method has a default body. Many of them decide whom the crew trusts, and a new forge must not inherit an answer.

pub(crate) mod admin;
pub(crate) mod checks;
pub(crate) mod ci_jobs;
pub(crate) mod issues;
pub(crate) mod people;
pub(crate) mod polling;
pub(crate) mod pulls;
pub(crate) mod repositories;
pub(crate) mod reviews;
pub(crate) mod signer;
pub(crate) mod threads;
pub(crate) mod upkeep;
pub(crate) mod webhooks;

use std::time::Duration;

use crate::{
    Admin, Checks, CiJobs, ForgeError, Issues, People, Polling, PullRequests, PullUpkeep, Repositories, Result,
    Reviews, Signer, Threads, Webhooks,
};
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::MarkupDialect;
use forgecrew_domain::text::Text;

/// Joins the abilities that every forge has, and gives access to those that only some have.
///
/// No method repeats a write that may have got through: the caller looks for its marker first. None waits out a rate
/// limit either, so that one limited account holds up no other.
pub trait Forge:
    Repositories
    + People
    + Threads
    + Issues
    + PullRequests
    + PullUpkeep
    + Reviews
    + Checks
    + Polling
    + Webhooks
    + Send
    + Sync
{
    fn capabilities(&self) -> Capabilities;
    /// Gives `None` for a repository on disk, which has no token, webhook, labels or branch protection.
    fn admin(&self) -> Option<&dyn Admin>;
    /// Gives `None` unless the forge's CI jobs get a token to prove themselves with.
    fn ci_jobs(&self) -> Option<&dyn CiJobs>;
    /// Gives `None` unless the forge signs the commits that it makes itself.
    fn signer(&self) -> Option<&dyn Signer>;
}

impl dyn Forge + '_ {
    /// Gives [`Forge::admin`], or else the refusal that a person should read.
    pub fn require_admin(&self) -> Result<&dyn Admin> {
        self.admin().ok_or_else(ForgeError::needs_a_forge)
    }

    /// Gives [`Forge::ci_jobs`], or else the refusal that a person should read.
    pub fn require_ci_jobs(&self) -> Result<&dyn CiJobs> {
        self.ci_jobs().ok_or_else(|| {
            ForgeError::Refused(
                "This forge gives CI jobs no token to prove themselves with. Remove `job` from `.crew/config.toml`, \
                 and pair a runner."
                    .into(),
            )
        })
    }

    /// Gives the bodies of the bot's own comments on lines, outdated and resolved ones included.
    pub async fn own_line_comments(&self, repo: &RepoId, pull: u64) -> Result<Vec<Text>> {
        let bot = self.bot(repo).await?;
        let comments = self.line_threads(repo, pull).await?.into_iter().flat_map(|thread| thread.comments);
        Ok(comments.filter(|comment| comment.author.id == bot.id).map(|comment| comment.body).collect())
    }
}

/// How forges differ in the abilities that they all have. Callers ask this, and not which kind of forge it is.
#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    /// The flavour of Markdown that the forge reads, and its words for a pull request.
    pub markup: MarkupDialect,
    /// The most bytes that a comment or a pull request's body may have.
    pub text_limit: usize,
    /// An edit that only shows progress may be held back for this long, to save writes.
    pub progress_delay: Duration,
    /// The forge has a webhook secret. Without one, only polling finds out what happens.
    pub takes_webhooks: bool,
    /// A webhook can tell of a new label before [`Threads::labels_added`] lists it.
    pub may_list_labels_late: bool,
    /// A webhook does not tell a review from an earlier one with the same words. [`Reviews::reviews`] does.
    pub delivers_reviews_with_no_id: bool,
    /// A check's annotations show on their lines, so comments there would repeat them.
    pub annotates: bool,
    /// A webhook can tell of a comment on a line as it does of any other comment, and with the same id.
    pub mixes_in_line_comments: bool,
    /// A check goes into a pipeline that may exist only once the pull request is open.
    pub checks_need_the_pull: bool,
}
