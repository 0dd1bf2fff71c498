//! A repository's branches, for the few commits that the bot makes with no agent.

use std::time::Duration;

use forgecrew_domain::ids::{CommitId, RepoKey, TreeId};
use forgecrew_domain::text::headline;
use forgecrew_forge::{Forge, ForgeError};
use forgecrew_git::{Mirror, Remote, RepoError};
use forgecrew_plumbing::blocking;

use super::signing::Author;
use crate::engine::StepError;

/// For a repository that does not name one yet.
pub(crate) const NEW_DEFAULT_BRANCH: &str = "main";
/// A forge takes a push in a moment after it has accepted it.
const PAUSES_AFTER_A_PUSH: [Duration; 40] = [Duration::from_millis(250); 40];
const LONGEST_TITLE: usize = 100;

#[derive(Clone)]
pub struct Branches {
    pub mirror: Mirror,
    pub(super) remote: Remote,
    pub(super) is_local: bool,
    pub author: Author,
}

impl Branches {
    pub async fn tip(&self, branch: &str) -> Result<Option<CommitId>, StepError> {
        let Self { mirror, remote, is_local, .. } = self.clone();
        let branch = branch.to_owned();
        let fetch = move || {
            if is_local && branch == "HEAD" {
                mirror.fetch(&remote, &branch).map(Some)
            } else {
                mirror.fetch_branch(&remote, &branch)
            }
        };
        Ok(blocking(fetch).await?)
    }

    /// For a branch that the branch policy has.
    pub async fn required_tip(&self, branch: &str) -> Result<CommitId, StepError> {
        self.tip(branch).await?.ok_or_else(|| StepError::no_branch(branch))
    }

    /// With no `from`, the branch is new.
    pub async fn push(&self, branch: &str, commit: &CommitId, from: Option<&CommitId>) -> Result<(), StepError> {
        let Self { mirror, remote, .. } = self.clone();
        let branch = branch.to_owned();
        let commit = commit.clone();
        let from = from.cloned();
        Ok(blocking(move || mirror.push(&remote, &branch, &commit, from.as_ref())).await?)
    }

    /// It has no files. A pull request needs a branch to go into.
    pub async fn push_a_first_commit(&self, branch: &str) -> Result<(), StepError> {
        let commit = self.commit(&self.mirror.empty_tree()?, &[], "Start the repository")?;
        self.push(branch, &commit, None).await
    }

    pub fn commit(&self, tree: &TreeId, parents: &[CommitId], message: &str) -> Result<CommitId, RepoError> {
        self.author.commit(&self.mirror, tree, parents, message)
    }

    /// The titles of the commits that `target` lacks, merges aside. `None` if merging `source` would change no file.
    pub async fn titles_ahead(&self, source: &str, target: &str) -> Result<Option<Vec<String>>, StepError> {
        let from = self.required_tip(source).await?;
        let to = self.required_tip(target).await?;
        let mirror = self.mirror.clone();
        let target = target.to_owned();
        blocking(move || {
            let span = mirror.span(&to, &from)?.ok_or_else(|| StepError::unrelated(&target))?;
            if mirror.tree_of(&span.base)? == mirror.tree_of(&from)? {
                return Ok(None);
            }
            let mut titles = Vec::new();
            for commit in &span.history.commits {
                if mirror.parents(commit)?.len() == 1 {
                    titles.push(headline(&mirror.message(commit)?, LONGEST_TITLE));
                }
            }
            Ok(Some(titles))
        })
        .await
    }
}

/// For a branch that git shows, and that the forge may not know yet.
pub(crate) async fn is_protected_once_known(
    forge: &dyn Forge,
    repo: &RepoKey,
    branch: &str,
) -> Result<bool, ForgeError> {
    for pause in PAUSES_AFTER_A_PUSH {
        match forge.is_protected(&repo.id, branch).await {
            Err(ForgeError::NotFound(_)) => tokio::time::sleep(pause).await,
            known => return known,
        }
    }
    forge.is_protected(&repo.id, branch).await
}

pub(crate) async fn wait_until_known(forge: &dyn Forge, repo: &RepoKey, branch: &str) -> Result<(), ForgeError> {
    if !repo.is_local() {
        is_protected_once_known(forge, repo, branch).await?;
    }
    Ok(())
}
