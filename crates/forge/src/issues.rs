//! What the crew needs to keep a plan's backlog on a forge.

use async_trait::async_trait;

use super::Result;
use forgecrew_domain::ids::RepoId;
use forgecrew_domain::outgoing::Outgoing;

#[async_trait]
pub trait Issues {
    /// Gives its number.
    async fn open_issue(&self, repo: &RepoId, issue: &NewIssue) -> Result<u64>;
    async fn edit_issue(&self, repo: &RepoId, number: u64, issue: &NewIssue) -> Result<()>;
    /// Idempotent.
    async fn close_issue(&self, repo: &RepoId, number: u64) -> Result<()>;
    /// Shows one as a part of the other, where that takes more than naming it in the text. Idempotent.
    async fn link_issue(&self, _: &RepoId, _parent: u64, _part: u64) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct NewIssue {
    pub title: Outgoing,
    pub body: Outgoing,
}

impl NewIssue {
    /// In the form that GitHub and Gitea share.
    pub(crate) fn as_json(&self) -> serde_json::Value {
        serde_json::json!({ "title": self.title.as_str(), "body": self.body.as_str() })
    }
}
