//! A repository's branches, for the few commits that the bot makes with no agent.

use super::signing::Author;
use super::{Engine, StepError, blocking};
use forgecrew_domain::ids::{CommitId, RepoKey, TreeId};
use forgecrew_git::{Mirror, Remote, RepoError};

/// For a repository that does not name one yet.
pub const NEW_DEFAULT_BRANCH: &str = "main";

#[derive(Clone)]
pub struct Git {
    pub mirror: Mirror,
    remote: Remote,
    is_local: bool,
    pub author: Author,
}

impl Git {
    pub async fn tip(&self, branch: &str) -> Result<Option<CommitId>, StepError> {
        let (git, branch) = (self.clone(), branch.to_owned());
        Ok(blocking(move || match git.is_local && branch == "HEAD" {
            true => git.mirror.fetch(&git.remote, &branch).map(Some),
            false => git.mirror.fetch_branch(&git.remote, &branch),
        })
        .await?)
    }

    /// With no `from`, the branch is new.
    pub async fn push(&self, branch: &str, commit: &CommitId, from: Option<&CommitId>) -> Result<(), StepError> {
        let (git, branch, commit, from) = (self.clone(), branch.to_owned(), commit.clone(), from.cloned());
        Ok(blocking(move || git.mirror.push(&git.remote, &branch, &commit, from.as_ref())).await?)
    }

    /// One with no files, since a pull request needs a branch to go into.
    pub async fn push_a_first_commit(&self, branch: &str) -> Result<(), StepError> {
        self.push(branch, &self.commit(&self.mirror.empty_tree()?, &[], "Start the repository")?, None).await
    }

    pub fn commit(&self, tree: &TreeId, parents: &[CommitId], message: &str) -> Result<CommitId, RepoError> {
        self.author.commit(&self.mirror, tree, parents, message)
    }
}

impl Engine {
    pub(super) async fn git(&self, repo: &RepoKey) -> Result<Git, StepError> {
        let (forge, mirror) = (self.forge(repo)?, self.open_mirror(repo).await?);
        Ok(Git {
            mirror,
            remote: forge.remote(&repo.id).await?,
            is_local: repo.is_local(),
            author: self.author(repo).await?,
        })
    }
}
