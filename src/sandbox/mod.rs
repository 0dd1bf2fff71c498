//! Where a run's commands execute. A *site* is one workspace with a sandbox around it.
//!
//! On disk, `ROOT/RUN/NAME` is a site and `ROOT/RUN/kept` holds what `setup` made. All of it is a
//! cache. Calls for one run come one at a time, from the holder of its lease.

mod bubblewrap;
mod choose;
mod clip;
mod docker;
mod error;
mod files;
mod host;
mod none;
mod port;
mod process;
mod setup;
mod site;
#[cfg(test)]
mod tests;
pub mod workspace;

use std::path::{Path, PathBuf};

pub use self::error::SandboxError;
pub use self::site::Site;

use self::bubblewrap::Bubblewrap;
use self::docker::{Containers, engine};
use self::host::Host;
use self::none::Unconfined;
use self::port::{Layout, Sandbox};
use self::setup::{Kept, Setup};
use self::workspace::Folder;
use crate::config::SandboxConfig;
use crate::domain::ids::{CommitId, RunId, TreeId};
use crate::domain::policy::Permit;
use crate::domain::settings::{Environment, Limits};
use crate::repo::Mirror;

pub struct Sandboxes {
    root: PathBuf,
    config: SandboxConfig,
    host: Host,
}

/// What all sites of one run have in common.
pub struct Place<'a> {
    pub run: &'a RunId,
    /// `None` gives a workspace in which nothing can be executed.
    pub environment: Option<&'a Environment>,
    pub mirror: &'a Mirror,
    pub base: &'a CommitId,
    pub limits: &'a Limits,
}

impl Sandboxes {
    /// `root` is a folder directly within the data folder.
    pub fn new(root: PathBuf, config: SandboxConfig) -> Self {
        Self { root: std::path::absolute(&root).unwrap_or(root), config, host: Host::current() }
    }

    /// A fresh site that holds `tree`, in place of any earlier one of this run and name. With
    /// `setup`, it gets its own copy of that action's result, which is made again if it is gone.
    pub async fn start(
        &self,
        place: &Place<'_>,
        name: &str,
        tree: &TreeId,
        setup: Option<&Permit>,
    ) -> Result<Site, SandboxError> {
        let kept = match setup {
            Some(permit) => Some(self.kept_for(place, name, &Setup::new(place, permit)?).await?),
            None => None,
        };
        self.open(place, name, tree, kept, false).await
    }

    /// Stops and removes all sites of a run, and its `setup` result.
    pub async fn remove(&self, run: &RunId, environment: Option<&Environment>) -> Result<(), SandboxError> {
        clear(self.folder(run), environment).await
    }

    fn folder(&self, run: &RunId) -> PathBuf {
        self.root.join(run.as_str())
    }

    async fn open(
        &self,
        place: &Place<'_>,
        name: &str,
        tree: &TreeId,
        kept: Option<Kept>,
        network: bool,
    ) -> Result<Site, SandboxError> {
        let layout = Layout(self.folder(place.run).join(name));
        clear(layout.0.clone(), place.environment).await?;
        self.lay_out(&layout).await?;

        let (site, mirror, base, tree) = (layout.clone(), place.mirror.clone(), place.base.clone(), tree.clone());
        let folder = blocking(move || {
            let mut folder = Folder::create(&site.workspace(), &mirror, &base, &tree)?;
            if let Some(kept) = kept {
                folder.exclude(&kept.copy_to(&site)?);
            }
            Ok(folder)
        })
        .await?;

        let sandbox = match place.environment {
            Some(environment) => Some(self.sandbox(environment, &layout, network).await?),
            None => None,
        };
        Ok(Site::new(layout, folder, sandbox, place.limits))
    }

    /// Makes all of a site's folders but its workspace.
    async fn lay_out(&self, layout: &Layout) -> Result<(), SandboxError> {
        let folders = [self.root.clone(), layout.home(), layout.tmp(), layout.etc()];
        let create = |folder: &PathBuf| files::create_private(folder).map_err(SandboxError::files("create", folder));
        blocking(move || folders.iter().try_for_each(create)).await
    }

    async fn sandbox(
        &self,
        environment: &Environment,
        layout: &Layout,
        network: bool,
    ) -> Result<Box<dyn Sandbox>, SandboxError> {
        Ok(match environment {
            Environment::Bubblewrap => {
                let (host, layout) = (self.host.clone(), layout.clone());
                let data = self.root.parent().map_or_else(|| self.root.clone(), Path::to_owned);
                Box::new(blocking(move || Bubblewrap::new(&host, &layout, &data, network)).await?)
            }
            Environment::Docker { image } => {
                Box::new(Containers::start(&self.host, layout, &self.config, image, network).await?)
            }
            Environment::None => Box::new(Unconfined::new(&self.host, layout, network)),
        })
    }
}

/// Removes every site at or under `folder`. Only containers need stopping: in the other kinds,
/// commands have died with the process that ran them.
async fn clear(folder: PathBuf, environment: Option<&Environment>) -> Result<(), SandboxError> {
    if let Some(Environment::Docker { .. }) = environment {
        engine::remove_under(&engine::connect().await?, &folder).await?;
    }
    blocking(move || files::remove(&folder).map_err(SandboxError::files("remove", &folder))).await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SandboxError> + Send + 'static,
) -> Result<T, SandboxError> {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        Err(shutdown) => Err(SandboxError::Process(shutdown.into())),
    }
}
