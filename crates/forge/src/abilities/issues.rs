//! Opening, changing and closing issues, such as those of a plan's backlog.

use async_trait::async_trait;

use crate::Result;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[async_trait]
pub trait Issues {
    /// Opens an issue, and gives its number.
    async fn open_issue(&self, repo: &RepoId, issue: &NewIssue) -> Result<u64>;
    async fn edit_issue(&self, repo: &RepoId, number: u64, issue: &NewIssue) -> Result<()>;
    /// Closing an issue is safe to repeat.
    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()>;
    async fn reopen(&self, repo: &RepoId, issue: u64) -> Result<()>;
    /// Shows one issue as a part of another, where that takes more than naming it in the text. It is safe to repeat.
    async fn link_issue(&self, repo: &RepoId, parent: u64, part: u64) -> Result<()>;
    /// Makes the milestone if none has that title. It is safe to repeat.
    async fn add_to_milestone(&self, repo: &RepoId, issue: u64, title: &Outgoing) -> Result<()>;
    /// Shows that one issue waits for another, where that keeps nobody from closing either. It is safe to repeat.
    async fn mark_as_blocked(&self, repo: &RepoId, issue: u64, blocker: u64) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct NewIssue {
    pub title: Outgoing,
    pub body: Outgoing,
}

impl NewIssue {
    /// Gives the issue in the form that GitHub and Gitea share.
    pub(crate) fn as_json(&self) -> serde_json::Value {
        serde_json::json!({ "title": self.title.as_str(), "body": self.body.as_str() })
    }
}
