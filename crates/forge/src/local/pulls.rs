//! A repository on disk has branches and nothing more: no issues, discussions, checks, labels or protection.

use async_trait::async_trait;

use super::Local;
use crate::{CiCheck, ForgeError, Issues, LineThread, Listing, Merging, NewIssue, Pull, Pulls, Result, Upkeep};
use forgecrew_domain::chore::Merge;
use forgecrew_domain::ci_log::Excerpt;
use forgecrew_domain::follow::Anchor;
use forgecrew_domain::ids::{CommitId, RepoId};
use forgecrew_domain::outgoing::Outgoing;
use forgecrew_domain::run::Person;

fn needs_a_forge<T>() -> Result<T> {
    Err(ForgeError::Refused("That takes a repository on a forge, and this one is on disk.".into()))
}

#[async_trait]
impl Pulls for Local {
    async fn line_threads(&self, _: &RepoId, _: u64) -> Result<Vec<LineThread>> {
        Ok(Vec::new())
    }

    async fn reply_on_line(&self, _: &RepoId, _: u64, _: &Anchor, _: &Outgoing) -> Result<()> {
        needs_a_forge()
    }

    async fn checks(&self, _: &RepoId, _: &CommitId) -> Result<Vec<CiCheck>> {
        Ok(Vec::new())
    }

    async fn read_log(&self, _: &RepoId, _: &CommitId, _: &CiCheck, _: &mut Excerpt) -> Result<()> {
        needs_a_forge()
    }

    async fn mark_ready(&self, _: &RepoId, _: u64) -> Result<()> {
        needs_a_forge()
    }

    async fn reopen(&self, _: &RepoId, _: u64) -> Result<()> {
        needs_a_forge()
    }

    /// A branch stands for its pull request.
    async fn pull_between(&self, repo: &RepoId, source: &str, _: &str) -> Result<Option<Pull>> {
        let found = forgecrew_git::resolve_in(repo.as_str().as_ref(), &format!("refs/heads/{source}"));
        Ok(found.ok().map(|_| Pull { number: 1, url: None }))
    }

    async fn may_merge(&self, _: &RepoId, _: &str, _: &Person) -> Result<bool> {
        needs_a_forge()
    }

    async fn merge(&self, _: &RepoId, _: &Merge) -> Result<Merging> {
        needs_a_forge()
    }
}

#[async_trait]
impl Upkeep for Local {
    async fn is_protected(&self, _: &RepoId, _: &str) -> Result<bool> {
        needs_a_forge()
    }

    async fn protect(&self, _: &RepoId, _: &str) -> Result<()> {
        needs_a_forge()
    }

    async fn missing_labels(&self, _: &RepoId) -> Result<Vec<(&'static str, &'static str)>> {
        Ok(Vec::new())
    }

    async fn create_label(&self, _: &RepoId, _: &str, _: &str) -> Result<()> {
        needs_a_forge()
    }

    async fn create_repository(&self, _: &str) -> Result<Listing> {
        needs_a_forge()
    }
}

#[async_trait]
impl Issues for Local {
    async fn open_issue(&self, _: &RepoId, _: &NewIssue) -> Result<u64> {
        needs_a_forge()
    }

    async fn edit_issue(&self, _: &RepoId, _: u64, _: &NewIssue) -> Result<()> {
        needs_a_forge()
    }

    async fn close_issue(&self, _: &RepoId, _: u64) -> Result<()> {
        needs_a_forge()
    }
}
