//! Where a run's commands execute. A *site* is one workspace with a sandbox around it.
//!
//! On disk, `ROOT/RUN-NAME` is a site. It is a cache. Calls for one run come one at a time, from the holder of
//! its lease.

mod as_base64;
pub mod broker;
mod bubblewrap;
mod build;
mod choose;
mod clip;
mod diagnose;
mod disk;
mod docker;
mod error;
mod files;
mod host;
mod none;
mod port;
mod process;
mod provide;
mod proxy;
pub mod runner;
mod setup;
mod site;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
mod upkeep;
pub mod workspace;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::bubblewrap::Bubblewrap;
pub use self::choose::Wanted;
use self::docker::{Container, Recipe, engine};
pub use self::error::{SandboxError, ending};
use self::host::{Host, Variables};
use self::none::Unconfined;
use self::port::{Layout, Sandbox};
use self::proxy::{Guard, Proxy, Registries};
use self::setup::Kept;
pub use self::setup::Setup;
pub use self::site::SandboxedWorkspace;
pub use self::upkeep::EnvironmentStatus;
use self::workspace::Folder;
use forgecrew_config::SandboxConfig;
use forgecrew_domain::environment::{Confinement, Environment, Mode, Network, Root, Segment};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_git::Mirror;

pub struct Sandboxes {
    root: PathBuf,
    config: SandboxConfig,
    host: Host,
    broker: OnceLock<broker::Client>,
    /// All that this machine trusts, as PEM.
    authorities: OnceLock<String>,
}

/// What all sites of one run have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SandboxSpec {
    pub run: Segment,
    pub repo: Segment,
    /// `None` gives a workspace in which nothing can be executed.
    pub environment: Option<Environment>,
    pub confinement: Confinement,
    /// Results of `setup` that were made under another stamp are not used.
    pub stamp: String,
    pub base: CommitId,
    pub command_seconds: u64,
    pub output_bytes: usize,
}

impl SandboxSpec {
    /// As opposed to in an image.
    fn is_on_the_machine(&self) -> bool {
        self.environment.as_ref().and_then(Environment::image).is_none()
    }
}

#[derive(Clone)]
pub struct SandboxTarget {
    pub order: SandboxSpec,
    pub mirror: Mirror,
    /// Set where the run is on a runner.
    pub link: Option<runner::Link>,
}

impl Sandboxes {
    /// `root` is a folder directly within the data folder.
    pub fn new(root: PathBuf, config: SandboxConfig) -> Self {
        // An engine knows a container's folder by its real path.
        let real = root.parent().and_then(|data| Some(data.canonicalize().ok()?.join(root.file_name()?)));
        let root = real.or_else(|| std::path::absolute(&root).ok()).unwrap_or(root);
        Self { root, config, host: Host::current(), broker: OnceLock::new(), authorities: OnceLock::new() }
    }

    /// A fresh site that holds `tree`, in place of any earlier one of this run and name. With
    /// `setup`, it gets its own copy of that action's result, which is made again if it is gone, and is built.
    pub async fn start(
        &self,
        place: &SandboxTarget,
        name: &str,
        tree: &TreeId,
        setup: Option<&Setup>,
    ) -> Result<SandboxedWorkspace, SandboxError> {
        if let Some(link) = &place.link {
            return link.open(place, name, tree, setup).await;
        }
        let kept = match setup {
            Some(setup) => self.kept_for(place, name, setup).await?,
            None => None,
        };
        let network = (place.order.confinement.network == Network::Egress).then(Registries::default);
        let (mut site, folder) = self.open(place, name, tree, kept, network).await?;
        if let Some(setup) = setup {
            site.failed_build = setup.build_in(&place.order, name, &site, folder).await?;
        }
        Ok(site)
    }

    /// With `network`, the site has a way out, on which these registries get their credentials.
    async fn open(
        &self,
        SandboxTarget { order, mirror, .. }: &SandboxTarget,
        name: &str,
        tree: &TreeId,
        kept: Option<Kept>,
        network: Option<Registries>,
    ) -> Result<(SandboxedWorkspace, Folder), SandboxError> {
        let layout = self.lay_out(order, name).await?;
        let (site, mirror, base, tree) = (layout.clone(), mirror.clone(), order.base.clone(), tree.clone());
        let (supplies, is_on_the_machine) = (mirror.supplies(&order.run, &tree), order.is_on_the_machine());
        let folder = blocking(move || {
            provide::write_tools(&site)?;
            let mut folder = Folder::create(&site.workspace(), &mirror, &base, &tree, &supplies)?;
            if let Some(kept) = kept {
                folder.exclude(&kept.copy_to(&site, is_on_the_machine)?);
            }
            Ok(folder)
        })
        .await?;

        let is_confined = order.environment.as_ref().is_some_and(|it| *it != Environment::None);
        let (has_network, guard) = (network.is_some(), Guard::new(&self.host, &self.config, &order.confinement));
        let proxy = network.filter(|_| is_confined).map(|it| Proxy::start(&layout.etc(), guard, it)).transpose()?;
        let variables = self.provide(order, &layout, has_network, proxy.as_ref())?;
        let sandbox = match &order.environment {
            Some(Environment::None) => Some(Arc::new(Unconfined::new(&self.host, &layout, variables)) as _),
            Some(_) => Some(self.sandbox(order, &layout, &variables).await?),
            None => None,
        };
        let (workspace, time_limit) = (Arc::new(folder.clone()), Duration::from_secs(order.command_seconds));
        Ok((
            SandboxedWorkspace { workspace, sandbox, layout: Some(layout), proxy, time_limit, failed_build: None },
            folder,
        ))
    }

    /// Clears a site away, and makes its folders anew.
    async fn lay_out(&self, order: &SandboxSpec, name: &str) -> Result<Layout, SandboxError> {
        let id = format!("{}-{name}", order.run);
        let (root, is_ours) = (self.root_of(order.environment.as_ref())?, !is_mounted(order.environment.as_ref()));
        let layout = Layout(root.join(&id));
        if layout.0.symlink_metadata().is_ok() {
            self.clear(&id, order.environment.as_ref()).await?;
        }
        let own = [layout.0.clone(), layout.workspace(), layout.home(), layout.tmp(), layout.etc()];
        let create = move || {
            if is_ours {
                files::create_root(&root).map_err(SandboxError::files("create", &root))?;
            }
            own.iter().try_for_each(|it| files::create_private(it).map_err(SandboxError::files("create", it)))
        };
        blocking(create).await.map(|()| layout)
    }

    async fn sandbox(
        &self,
        order: &SandboxSpec,
        layout: &Layout,
        variables: &Variables,
    ) -> Result<Arc<dyn Sandbox>, SandboxError> {
        let (host, site) = (self.host.clone(), layout.clone());
        let name = layout.0.file_name().unwrap_or_default().to_string_lossy();
        provide::write_script(layout, variables)?;
        Ok(match &order.environment {
            Some(Environment::Bubblewrap) => {
                let data = self.root.parent().map_or_else(|| self.root.clone(), Path::to_owned);
                let resources = order.confinement.resources;
                Arc::new(blocking(move || Bubblewrap::new(&host, &site, &data, resources)).await?)
            }
            Some(Environment::Docker { image }) => {
                blocking(move || docker::hand_over(&site)).await?;
                let confinement = &order.confinement;
                let recipe = Recipe::new(image, layout.0.clone(), &order.repo, confinement.resources)?;
                let recipe = recipe.with(confinement.services_of(&name), confinement.build_of(&name));
                Arc::new(Container::start(engine::connect().await?, recipe).await?)
            }
            Some(Environment::Broker { .. }) => {
                blocking(move || docker::hand_over(&site)).await?;
                Arc::new(self.broker()?.start(&name).await?)
            }
            Some(Environment::None | Environment::Runner { .. }) | None => {
                return Err(SandboxError::Misuse("A sandbox was wanted on this machine for a run that has none here"));
            }
        })
    }

    fn root_of(&self, environment: Option<&Environment>) -> Result<PathBuf, SandboxError> {
        if !is_mounted(environment) {
            return Ok(self.root.clone());
        }
        let root = self.config.broker.as_ref().and_then(|broker| broker.mounted_root.as_ref());
        let root = root.ok_or_else(|| self.not_offered(Mode::Mounted))?;
        root.canonicalize().map_err(|cause| SandboxError::Unavailable {
            problem: format!("`mounted_root` under `[broker]` is {}, which cannot be used ({cause})", root.display()),
            remedy: "Make that folder, or name another.",
        })
    }

    fn broker(&self) -> Result<&broker::Client, SandboxError> {
        if let Some(client) = self.broker.get() {
            return Ok(client);
        }
        let config = self.config.broker.as_ref().ok_or_else(|| self.not_offered(Mode::Container))?;
        let client = broker::Client::new(config, &|name| self.host.0.get(name).cloned())?;
        Ok(self.broker.get_or_init(|| client))
    }

    fn not_offered(&self, mode: Mode) -> SandboxError {
        let lacks = self.config.lacks(mode).unwrap_or_default();
        SandboxError::Refused(format!("The mode `{}` needs {lacks} in forgecrew.toml.", mode.name()))
    }
}

fn is_mounted(environment: Option<&Environment>) -> bool {
    matches!(environment, Some(Environment::Broker { root: Root::Mounted, .. }))
}

/// Whether `id` is that site's, or its run's.
fn belongs_to(site: &str, id: &str) -> bool {
    site.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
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
