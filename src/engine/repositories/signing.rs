//! Whose the bot's commits are, and their signatures: by the operator's key as they are made, or by the forge before
//! they are pushed.

use forgecrew_config::Config;
use forgecrew_crew::Run;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_forge::{Forge, Signer};
use forgecrew_git::CommitKey;
use forgecrew_git::{Mirror, NewCommit, RepoError};
use forgecrew_plumbing::blocking;
use jiff::Timestamp;

use super::Repositories;
use crate::engine::StepError;

#[derive(Clone)]
pub struct Author {
    pub name: String,
    pub email: String,
    pub key: Option<CommitKey>,
    /// The date of its commits. `None` is now.
    pub at: Option<Timestamp>,
}

impl Author {
    pub fn commit(
        &self,
        mirror: &Mirror,
        tree: &TreeId,
        parents: &[CommitId],
        message: &str,
    ) -> Result<CommitId, RepoError> {
        let second = self.at.unwrap_or_else(Timestamp::now).as_second();
        let commit =
            mirror.commit(&NewCommit { tree, parents, name: &self.name, email: &self.email, second, message })?;
        match &self.key {
            Some(key) => mirror.sign(&commit, key),
            None => Ok(commit),
        }
    }

    pub fn in_a_trailer(&self) -> String {
        format!("{} <{}>", self.name, self.email)
    }
}

/// The key is read each time, so that it can be replaced while the server runs.
pub(crate) fn commit_key(config: &Config) -> Result<Option<CommitKey>, StepError> {
    let unusable =
        |problem: String| StepError::fatal(Origin::Infra, format!("`ssh_key_file` under `[commits]` {problem}"));
    let text = config.commits.ssh_key().map_err(|error| unusable(format!("is of no use: {error}")))?;
    text.as_ref().map(CommitKey::read).transpose().map_err(|problem| unusable(problem.into()))
}

/// `None` unless the operator wants the forge to sign, and it can.
pub(crate) fn signer_of<'a>(config: &Config, forge: &'a dyn Forge) -> Option<&'a dyn Signer> {
    if config.commits.github_signs { forge.signer() } else { None }
}

/// The forge's signed copy of a commit that may be pushed.
/// The commit gets there under a reference that is no branch, and so starts no CI.
pub(crate) async fn signed_copy(
    repositories: &Repositories,
    signer: &dyn Signer,
    run: &Run,
    mirror: &Mirror,
    commit: &CommitId,
) -> Result<CommitId, StepError> {
    let repo = &run.start.repo;
    let remote = repositories.remote(repo).await?;
    let reference = format!("refs/crew/signing/{}", run.start.run);
    let original = mirror.provenance()?.commit(commit)?;

    // A crash may have left the reference.
    signer.delete(&repo.id, &reference).await?;
    let push = {
        let mirror = mirror.clone();
        let remote = remote.clone();
        let reference = reference.clone();
        let commit = commit.clone();
        move || mirror.push_reference(&remote, &reference, &commit, None)
    };
    blocking(push).await?;
    let signing = signer.sign(&repo.id, &reference, &original).await;
    let fetch = {
        let mirror = mirror.clone();
        let reference = reference.clone();
        move || mirror.provenance()?.commit(&mirror.fetch(&remote, &reference)?)
    };
    let copy = blocking(fetch).await;
    signer.delete(&repo.id, &reference).await?;
    signing?;

    let copy = copy?;
    if copy.tree != original.tree
        || copy.parents != original.parents
        || copy.message.trim_ascii() != original.message.trim_ascii()
    {
        return Err(StepError::fatal(
            Origin::Infra,
            "The commit that the forge signed is not the one that was approved.",
        ));
    }
    Ok(copy.id)
}
