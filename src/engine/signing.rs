//! Whose the bot's commits are, and their signatures: by the operator's key as they are made, or by the forge before
//! they are pushed.

use jiff::Timestamp;

use super::{Engine, StepError, blocking};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, RepoKey, RunId, TreeId};
use forgecrew_git::{CommitKey, Mirror, NewCommit, RepoError};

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
        let (name, email, second) = (&self.name, &self.email, self.at.unwrap_or_else(Timestamp::now).as_second());
        let commit = mirror.commit(&NewCommit { tree, parents, name, email, second, message })?;
        self.key.as_ref().map_or(Ok(commit.clone()), |key| mirror.sign(&commit, key))
    }

    /// As a trailer names it.
    pub fn signature(&self) -> String {
        format!("{} <{}>", self.name, self.email)
    }
}

impl Engine {
    pub(super) async fn author(&self, repo: &RepoKey) -> Result<Author, StepError> {
        let forge = self.forge(repo)?;
        let bot = forge.bot(&repo.id).await?;
        let email = self.config.commits.email.clone().unwrap_or_else(|| forge.email(&bot));
        Ok(Author { name: bot.login, email, key: self.commit_key()?, at: None })
    }

    /// It is read each time, so that it can be replaced while the server runs.
    pub fn commit_key(&self) -> Result<Option<CommitKey>, StepError> {
        let infra =
            |problem: String| StepError::fatal(Origin::Infra, format!("`ssh_key_file` under `[commits]` {problem}"));
        let text = self.config.commits.ssh_key().map_err(|error| infra(format!("is of no use: {error}")))?;
        text.as_ref().map(CommitKey::read).transpose().map_err(|problem| infra(problem.into()))
    }

    /// The forge's signed twin of a commit that may be pushed. `None` unless the forge is to sign. The commit gets there
    /// under a reference that is no branch, and so starts no CI.
    pub(super) async fn signed_by_the_forge(
        &self,
        repo: &RepoKey,
        run: &RunId,
        mirror: &Mirror,
        commit: &CommitId,
    ) -> Result<Option<CommitId>, StepError> {
        let forge = self.forge(repo)?;
        let Some(signer) = forge.signer().filter(|_| self.config.commits.github_signs) else { return Ok(None) };
        let (remote, reference) = (forge.remote(&repo.id).await?, format!("refs/crew/signing/{run}"));
        let (ours, inputs) = (mirror.provenance()?.commit(commit)?, (mirror.clone(), remote, reference.clone()));
        // A crash may have left it.
        signer.delete(&repo.id, &reference).await?;
        let ((source, remote, at), id) = (inputs.clone(), commit.clone());
        blocking(move || source.push_reference(&remote, &at, &id, None)).await?;
        let signed = signer.sign(&repo.id, &reference, &ours).await;
        let theirs = blocking(move || inputs.0.provenance()?.commit(&inputs.0.fetch(&inputs.1, &inputs.2)?)).await;
        signer.delete(&repo.id, &reference).await?;
        let theirs = signed.map(|()| theirs)??;
        match (&theirs.tree, &theirs.parents, theirs.message.trim_ascii())
            == (&ours.tree, &ours.parents, ours.message.trim_ascii())
        {
            true => Ok(Some(theirs.id)),
            false => Err(StepError::fatal(
                Origin::Infra,
                "The commit that the forge signed is not the one that was approved.",
            )),
        }
    }
}
