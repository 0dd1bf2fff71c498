//! A pull request's reviews, and the comments on its lines.

use std::collections::BTreeMap;

use async_trait::async_trait;

use crate::{Comment, Result, Review};
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{CommitId, RepoId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::people::Account;

#[async_trait]
pub trait Reviews {
    /// Lists the submitted reviews, oldest first.
    async fn reviews(&self, repo: &RepoId, pull: u64) -> Result<Vec<Review>>;
    /// Lists the people whose last verdict asks for changes, whatever has been pushed since.
    async fn objectors(&self, repo: &RepoId, pull: u64) -> Result<Vec<Objection>>;
    /// Lists the threads on lines, outdated and resolved ones included.
    async fn line_threads(&self, repo: &RepoId, pull: u64) -> Result<Vec<LineThread>>;
    /// Posts the notes that the forge has a place for, and gives their number. It never approves or blocks.
    async fn comment_on_lines(&self, repo: &RepoId, review: &LineReview) -> Result<usize>;
    async fn reply_on_line(&self, repo: &RepoId, pull: u64, anchor: &Anchor, body: &Outgoing) -> Result<()>;
    /// Marks a thread on a line as resolved. Gives false if the forge does not let the bot do that.
    async fn resolve(&self, repo: &RepoId, pull: u64, thread: &LineThread) -> Result<bool>;
}

/// A request for changes that its author has not taken back.
pub struct Objection {
    pub by: Account,
    /// The key tells this request from an earlier one by the same person.
    pub key: String,
}

impl Objection {
    /// Finds each person whose last verdict asks for changes. The oldest review has to come first.
    pub(crate) fn all_in(reviews: Vec<Review>) -> Vec<Self> {
        let verdicts = reviews.into_iter().filter(|review| review.approved || review.wants_changes);
        let last_by_author: BTreeMap<_, _> = verdicts.map(|review| (review.author.id.clone(), review)).collect();
        let requests = last_by_author.into_values().filter(|review| review.wants_changes);
        requests.map(|review| Self { by: review.author, key: review.key }).collect()
    }
}

#[derive(Clone, Debug)]
pub struct LineThread {
    pub anchor: Anchor,
    /// A thread counts as unresolved where the forge does not say.
    pub is_resolved: bool,
    /// The oldest comment comes first.
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug)]
pub struct LineReview {
    pub pull: u64,
    pub commit: CommitId,
    /// The introduction is not posted on a forge where each comment stands alone.
    pub intro: Outgoing,
    pub notes: Vec<LineNote>,
}

#[derive(Clone, Debug)]
pub struct LineNote {
    pub path: String,
    /// The file's earlier path, if the change renames it.
    pub from: Option<String>,
    /// An added line, numbered as in the new file.
    pub line: u64,
    pub body: Outgoing,
}
