//! Starts a sandbox: its folders, its checkout, its proxy and its executor.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::provide;
use crate::executor::Executor;
use crate::executor::bubblewrap::Bubblewrap;
use crate::executor::docker::{self, Container, Recipe, engine};
use crate::executor::server::WithAServer;
use crate::executor::unconfined::Unconfined;
use crate::host::Variables;
use crate::layout::SandboxLayout;
use crate::proxy::{Guard, Proxy, Registries};
use crate::setup::CachedSetup;
use crate::workspace::Folder;
use crate::{SandboxError, SandboxSpec, SandboxTarget, SandboxedWorkspace, Sandboxes, Setup, files, is_mounted};
use forgecrew_domain::environment::{Environment, Network};
use forgecrew_domain::ids::TreeId;
use forgecrew_plumbing::blocking;

impl Sandboxes {
    /// Starts a fresh sandbox that holds `tree`, in place of any earlier one of this run and name.
    ///
    /// With `setup`, the sandbox gets its own copy of that action's result, which is made again if it is gone. The
    /// repository's `build` is then run in it.
    pub async fn start(
        &self,
        target: &SandboxTarget,
        name: &str,
        tree: &TreeId,
        setup: Option<&Setup>,
    ) -> Result<SandboxedWorkspace, SandboxError> {
        if let Some(link) = &target.link {
            return link.open(target, name, tree, setup).await;
        }
        let cached = match setup {
            Some(setup) => self.cached_setup_for(target, name, setup).await?,
            None => None,
        };
        let has_egress = target.spec.confinement.network == Network::Egress;
        let network = if has_egress { Some(Registries::default()) } else { None };
        let (mut sandbox, folder) = self.open(target, name, tree, cached, network).await?;
        if let Some(setup) = setup {
            sandbox.failed_build = setup.build_in(&target.spec, name, &sandbox, folder).await?;
        }
        Ok(sandbox)
    }

    /// Makes a sandbox on this machine. With `network`, it has a way out, and these registries get their credentials.
    pub(crate) async fn open(
        &self,
        target: &SandboxTarget,
        name: &str,
        tree: &TreeId,
        cached: Option<CachedSetup>,
        network: Option<Registries>,
    ) -> Result<(SandboxedWorkspace, Folder), SandboxError> {
        let spec = &target.spec;
        let layout = self.create_folders(spec, name).await?;
        let folder = fill_folders(target, layout.clone(), tree.clone(), cached).await?;

        let has_network = network.is_some();
        let is_confined = spec.environment.as_ref().is_some_and(|environment| *environment != Environment::None);
        let proxy = match network {
            Some(registries) if is_confined => {
                let guard = Guard::new(&self.host, &self.config, &spec.confinement);
                Some(Proxy::start(&layout.etc(), guard, registries)?)
            }
            _ => None,
        };
        let variables = self.provide(spec, &layout, has_network, proxy.as_ref())?;
        let executor: Option<Arc<dyn Executor>> = match &spec.environment {
            Some(Environment::None) => Some(Arc::new(Unconfined::new(&self.host, &layout, variables))),
            Some(_) => Some(self.start_confined_executor(spec, &layout, &variables).await?),
            None => None,
        };
        let sandbox = SandboxedWorkspace {
            workspace: Arc::new(folder.clone()),
            executor: executor.map(WithAServer::on),
            layout: Some(layout),
            proxy,
            time_limit: Duration::from_secs(spec.command_seconds),
            failed_build: None,
            may_have_a_server: false.into(),
        };
        Ok((sandbox, folder))
    }

    /// Removes any earlier sandbox of this run and name, and makes its folders anew.
    pub(super) async fn create_folders(&self, spec: &SandboxSpec, name: &str) -> Result<SandboxLayout, SandboxError> {
        let id = format!("{}-{name}", spec.run);
        let root = self.root_of(spec.environment.as_ref())?;
        let layout = SandboxLayout(root.join(&id));
        if layout.0.symlink_metadata().is_ok() {
            self.clear(&id, spec.environment.as_ref()).await?;
        }
        // A mounted root is the operator's to make.
        let is_our_root = !is_mounted(spec.environment.as_ref());
        blocking(move || {
            if is_our_root {
                files::create_root(&root).map_err(SandboxError::files("create", &root))?;
            }
            for folder in [layout.0.clone(), layout.workspace(), layout.home(), layout.tmp(), layout.etc()] {
                files::create_private(&folder).map_err(SandboxError::files("create", &folder))?;
            }
            Ok(layout)
        })
        .await
    }

    pub(super) async fn start_confined_executor(
        &self,
        spec: &SandboxSpec,
        layout: &SandboxLayout,
        variables: &Variables,
    ) -> Result<Arc<dyn Executor>, SandboxError> {
        let id = layout.0.file_name().unwrap_or_default().to_string_lossy();
        let confinement = &spec.confinement;
        provide::write_variables_script(layout, variables)?;
        let owned_layout = layout.clone();
        match &spec.environment {
            Some(Environment::Bubblewrap) => {
                let host = self.host.clone();
                let data = self.root.parent().map_or_else(|| self.root.clone(), Path::to_owned);
                let resources = confinement.resources;
                Ok(Arc::new(blocking(move || Bubblewrap::new(&host, &owned_layout, &data, resources)).await?))
            }
            Some(Environment::Docker { image }) => {
                blocking(move || docker::hand_over(&owned_layout)).await?;
                let recipe = Recipe::new(image, layout.0.clone(), &spec.repo, confinement.resources)?;
                let mut recipe = recipe.with(confinement.services_of(&id), confinement.build_of(&id));
                // A virtual machine may have the same release of the kernel as ours, and then cannot be told from it.
                recipe.needs_a_bridge = self.host.0.get("FORGECREW_ENGINE_IN_VM").is_some_and(|value| value == "1");
                Ok(Arc::new(Container::start(engine::connect().await?, recipe).await?))
            }
            Some(Environment::Broker { .. }) => {
                blocking(move || docker::hand_over(&owned_layout)).await?;
                Ok(Arc::new(self.broker()?.start(&id).await?))
            }
            Some(Environment::None | Environment::Runner { .. }) | None => {
                Err(SandboxError::Misuse("A sandbox was wanted on this machine for a run that has none here"))
            }
        }
    }
}

/// Gives a new sandbox our own scripts, the files of `tree`, and a copy of the result of `setup`.
async fn fill_folders(
    target: &SandboxTarget,
    layout: SandboxLayout,
    tree: TreeId,
    cached: Option<CachedSetup>,
) -> Result<Folder, SandboxError> {
    let mirror = target.mirror.clone();
    let base = target.spec.base.clone();
    let supplies = mirror.supplies(&target.spec.run, &tree);
    let is_on_the_machine = target.spec.is_on_the_machine();
    blocking(move || {
        provide::write_tools(&layout)?;
        let mut folder = Folder::create(&layout.workspace(), &mirror, &base, &tree, &supplies)?;
        if let Some(cached) = cached {
            folder.exclude(&cached.copy_to(&layout, is_on_the_machine)?);
        }
        Ok(folder)
    })
    .await
}
