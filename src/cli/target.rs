//! Which repository a command is about: one on disk, or one on a forge.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::forges::{repository_name, single_forge};
use super::{Installation, local_key};
use crate::engine::Engine;
use forgecrew_domain::ids::RepoKey;
use forgecrew_forge::Local;

#[derive(clap::Args)]
pub(super) struct Target {
    /// The repository on disk
    #[arg(long, value_name = "DIR", default_value = ".", conflicts_with = "on")]
    repo: PathBuf,
    /// A repository on a forge instead, such as acme/app
    #[arg(long, value_name = "OWNER/NAME")]
    on: Option<String>,
    /// Which [forges.NAME] that is on [default: the only one]
    #[arg(long, value_name = "NAME", requires = "on")]
    forge: Option<String>,
}

impl Target {
    /// Finds the repository, and makes an engine that reaches it.
    pub(super) async fn open(&self, installation: &mut Installation) -> Result<(Engine, RepoKey)> {
        let (repo, forge) = match &self.on {
            None => (local_key(&forgecrew_git::root_of(&self.repo)?)?, Arc::new(Local::new()) as _),
            Some(given) => {
                installation.load_stored_apps(&installation.store().await?).await?;
                let (name, config) = installation.choose_forge(self.forge.as_ref())?;
                let connection = installation.connection(name, config)?;
                let wanted = repository_name(given, &connection)?;
                let forge = forgecrew_forge::open(config.kind, connection)?;
                let found = forge.repositories().await?.into_iter().find(|it| it.name.eq_ignore_ascii_case(&wanted));
                let found = found.with_context(|| {
                    format!("The bot cannot write to a repository `{wanted}`. Check the name, or give it access.")
                })?;
                (RepoKey { forge: name.clone(), id: found.id }, forge)
            }
        };
        let engine = installation.engine(installation.models(), single_forge(&repo.forge, forge)).await?;
        Ok((engine, repo))
    }
}
