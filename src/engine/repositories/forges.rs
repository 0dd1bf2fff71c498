//! The connections to the installation's forges, by their names in the settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use forgecrew_domain::checkout::Readers;
use forgecrew_domain::command::LABEL_HOLD;
use forgecrew_domain::ids::{RepoId, RepoKey, ThreadId};
use forgecrew_domain::people::{Account, Role};
use forgecrew_forge::Reading;
use forgecrew_forge::{Forge, ForgeError};

use crate::engine::StepError;

#[derive(Clone, Default)]
pub struct Forges(Arc<BTreeMap<String, Arc<dyn Forge>>>);

impl FromIterator<(String, Arc<dyn Forge>)> for Forges {
    fn from_iter<I: IntoIterator<Item = (String, Arc<dyn Forge>)>>(all: I) -> Self {
        Self(Arc::new(all.into_iter().collect()))
    }
}

impl Forges {
    pub fn of(&self, repo: &RepoKey) -> Result<&dyn Forge, ForgeError> {
        self.named(&repo.forge)
    }

    pub fn named(&self, name: &str) -> Result<&dyn Forge, ForgeError> {
        let missing = || ForgeError::Refused(format!("There is no [forges.{name}] in forgecrew.toml."));
        self.0.get(name).map(Arc::as_ref).ok_or_else(missing)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &dyn Forge)> {
        self.0.iter().map(|(name, forge)| (name.as_str(), forge.as_ref()))
    }
}

/// Stands for a forge as a whole, where something is stored by repository.
pub(crate) fn whole_forge(name: &str) -> RepoKey {
    RepoKey { forge: name.to_owned(), id: RepoId::new("") }
}

/// For a thread that lacks the hold's label: whoever took it off without the right to lift a hold.
pub(crate) async fn unauthorised_lifter(
    forge: &dyn Forge,
    repo: &RepoId,
    thread: ThreadId,
) -> Result<Option<Account>, ForgeError> {
    let Some(account) = forge.who_removed(repo, thread, LABEL_HOLD).await? else { return Ok(None) };
    Ok(if forge.role(repo, &account).await? < Role::Developer { Some(account) } else { None })
}

/// A thread may have been made confidential, or deleted, since its run last asked.
pub(crate) async fn is_readable_by_members(
    forges: &Forges,
    repo: &RepoKey,
    thread: Option<ThreadId>,
) -> Result<bool, StepError> {
    let Some(thread) = thread else { return Ok(true) };
    let forge = forges.of(repo)?;
    let is_confidential = async {
        if !repo.is_local() {
            forge.thread(&repo.id, thread).await?;
        }
        forge.is_confidential(&repo.id, thread).await
    };
    match is_confidential.await {
        Err(ForgeError::NotFound(_) | ForgeError::Refused(_)) => Ok(false),
        is_confidential => Ok(!is_confidential?),
    }
}

/// The id of the repository of this name, if everyone who can read the threads of `repo` can read its code.
pub(crate) async fn readable_by_all_readers_of(
    forge: &dyn Forge,
    repo: &RepoKey,
    name: &str,
) -> Result<Option<RepoId>, ForgeError> {
    let (id, readers) = match forge.readers(name, Reading::Code).await {
        Ok(Some(found)) => found,
        Ok(None) | Err(ForgeError::NotFound(_) | ForgeError::Refused(_)) => return Ok(None),
        Err(error) => return Err(error),
    };
    let own = forge.readers(&forge.repository(&repo.id).await?.name, Reading::Threads).await?;
    let of_the_threads = own.filter(|(id, _)| *id == repo.id).map_or(Readers::Everyone, |(_, readers)| readers);
    Ok(readers.include(&of_the_threads).then_some(id))
}
