//! An environment as a whole: bringing it up, looking at it, and clearing away what it has on this machine.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::build_context;
use crate::executor::docker::engine::{self, ContainerStatus};
use crate::executor::output::OutputBuffer;
use crate::{SandboxError, SandboxSpec, SandboxTarget, Sandboxes, belongs_to, files};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::{Environment, Root, Segment, TRIAL_SANDBOX};
use forgecrew_git::Mirror;
use forgecrew_plumbing::blocking;

const TRIAL_COMMAND: &str = r#"test -w . -a -w "$HOME" || { echo "the workspace is not writable"; exit 2; }"#;
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

/// What exists of an environment, according to the Docker engine and the disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EnvironmentStatus {
    /// This is `None` where there is no engine to ask.
    pub containers: Option<Vec<ContainerStatus>>,
    pub setup_results: usize,
}

impl Sandboxes {
    /// Makes sure that sandboxes can be started, and returns the id of their image, which is empty if they need none.
    ///
    /// A command is tried in the image, unless the engine has it and it `is_proven` to work.
    pub async fn bring_up(&self, target: &SandboxTarget, is_proven: bool) -> Result<String, SandboxError> {
        let spec = &target.spec;
        if let Some(link) = &target.link {
            return link.bring_up(target, is_proven).await;
        }
        let image_id = async || match &spec.environment {
            Some(Environment::Docker { image }) => engine::image_id(&engine::connect().await?, image).await,
            Some(Environment::Broker { .. }) => {
                Ok(self.broker()?.inspect(&format!("{}-{TRIAL_SANDBOX}", spec.run)).await?.image)
            }
            _ => Ok(Some(String::new())),
        };
        match image_id().await? {
            Some(id) if is_proven || id.is_empty() => Ok(id),
            known_id => {
                // The mirror is needed only to build an image that the engine lacks.
                let mirror = if known_id.is_none() { Some(&target.mirror) } else { None };
                self.try_out(spec, mirror).await?;
                Ok(image_id().await?.unwrap_or_default())
            }
        }
    }

    /// Runs a command in an empty sandbox, with its services. With a `mirror`, its image can be built.
    pub(crate) async fn try_out(&self, spec: &SandboxSpec, mirror: Option<&Mirror>) -> Result<(), SandboxError> {
        let layout = self.create_folders(spec, TRIAL_SANDBOX).await?;
        let mut output = OutputBuffer::new(1024);
        let tried = async {
            if let Some((mirror, build)) = mirror.cloned().zip(spec.confinement.build.clone()) {
                let layout = layout.clone();
                blocking(move || build_context::write_archive(&mirror, &build, &layout)).await?;
            }
            let executor = self.start_confined_executor(spec, &layout, &Default::default()).await?;
            let exit = executor.run(TRIAL_COMMAND, TRIAL_TIMEOUT, &mut output).await;
            executor.stop().await.and(exit)
        };
        let exit = tried.await;
        files::remove(&layout.0).map_err(SandboxError::files("remove", &layout.0))?;
        if exit? == Exit::Code(0) {
            return Ok(());
        }
        let (name, remedy) = match spec.environment.as_ref().and_then(Environment::image) {
            Some(image) => {
                (image, "The image needs /bin/sh, and the engine must not remap users, as rootless Docker does.")
            }
            None => ("the sandbox", "Check the `bash` on PATH, or use Docker."),
        };
        Err(SandboxError::Unavailable { problem: format!("A shell fails in {name} ({})", output.last_line()), remedy })
    }

    /// Removes the sandbox with this id. Given a run's id, it removes all of the run's sandboxes and cached setups.
    pub async fn clear(&self, id: &str, environment: Option<&Environment>) -> Result<(), SandboxError> {
        let root = self.root_of(environment)?;
        let mut names = files::names(&root);
        names.retain(|name| belongs_to(name, id));
        if !names.is_empty() {
            self.remove_containers(id, environment).await?;
        }
        let remove = move |name: &String| files::remove(&root.join(name)).map_err(SandboxError::files("remove", &root));
        blocking(move || names.iter().try_for_each(remove)).await
    }

    /// Removes the containers of a sandbox, a run or a repository.
    ///
    /// Outside Docker there is nothing to do, since commands die with the process that ran them.
    pub async fn remove_containers(&self, of: &str, environment: Option<&Environment>) -> Result<(), SandboxError> {
        match environment {
            Some(Environment::Docker { .. }) => {
                engine::remove_all(&engine::connect().await?, std::slice::from_ref(&self.root), of).await
            }
            Some(Environment::Broker { .. }) => self.broker()?.remove(of).await,
            _ => Ok(()),
        }
    }

    pub async fn stop(&self, repo: &Segment, environment: &Environment) -> Result<(), SandboxError> {
        match environment {
            Environment::Broker { .. } => self.broker()?.stop(repo.as_str()).await,
            _ => self.remove_containers(repo.as_str(), Some(environment)).await,
        }
    }

    /// Removes the results of `setup` that a repository's runs share.
    pub async fn discard(&self, repo: &Segment, environment: Option<&Environment>) -> Result<(), SandboxError> {
        let cache = self.shared_setup_cache(repo, environment)?;
        blocking(move || cache.keep_newest(0)).await
    }

    pub async fn observe(&self, repo: &Segment, environment: &Environment) -> Result<EnvironmentStatus, SandboxError> {
        let containers = match environment {
            Environment::Docker { .. } => {
                let docker = engine::connect().await?;
                Some(engine::list(&docker, std::slice::from_ref(&self.root), Some(repo.as_str())).await?)
            }
            Environment::Broker { .. } => Some(self.broker()?.inspect(repo.as_str()).await?.containers),
            _ => None,
        };
        Ok(EnvironmentStatus {
            containers,
            setup_results: self.shared_setup_cache(repo, Some(environment))?.results().len(),
        })
    }

    /// Lists the runs that have folders on disk, going by those folders' names, each with the age of its newest one.
    pub fn runs_on_disk(&self) -> BTreeMap<String, Duration> {
        let mounted = self.root_of(Some(&Environment::Broker { image: String::new(), root: Root::Mounted }));
        let mut runs = BTreeMap::new();
        for root in [self.root.clone()].into_iter().chain(mounted) {
            for name in files::names(&root).into_iter().filter(|name| !name.starts_with('.')) {
                let run = name.split('-').next().unwrap_or_default().to_owned();
                let age = files::age(&root.join(&name));
                runs.entry(run).and_modify(|newest| *newest = age.min(*newest)).or_insert(age);
            }
        }
        runs
    }
}
