//! An environment as a whole: bringing it up, looking at it, and clearing away what it has on this machine.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clip::Clip;
use super::docker::engine::{self, Observed};
use super::{SandboxError, SandboxSpec, SandboxTarget, Sandboxes, belongs_to, blocking, build, files};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::{Environment, Root, Segment, TRIAL_SITE};
use forgecrew_git::Mirror;

const TRIAL: &str = r#"test -w . -a -w "$HOME" || { echo "the workspace is not writable"; exit 2; }"#;
const TRIAL_LIMIT: Duration = Duration::from_secs(60);

/// What there is of an environment, by the engine's word and the disk's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EnvironmentStatus {
    /// `None` where there is no engine to ask.
    pub containers: Option<Vec<Observed>>,
    pub setup_results: usize,
}

impl Sandboxes {
    /// Makes sure that sites can be started, and gives the id of their image. Unless it `is_proven`, a command is tried.
    pub async fn bring_up(&self, place: &SandboxTarget, is_proven: bool) -> Result<String, SandboxError> {
        let order = &place.order;
        if let Some(link) = &place.link {
            return link.bring_up(place, is_proven).await;
        }
        let image_id = async || match &order.environment {
            Some(Environment::Docker { image }) => engine::image_id(&engine::connect().await?, image).await,
            Some(Environment::Broker { .. }) => {
                Ok(self.broker()?.inspect(&format!("{}-{TRIAL_SITE}", order.run)).await?.image)
            }
            _ => Ok(Some(String::new())),
        };
        match image_id().await? {
            Some(id) if is_proven || id.is_empty() => Ok(id),
            known => {
                self.try_out(order, known.is_none().then_some(&place.mirror)).await?;
                Ok(image_id().await?.unwrap_or_default())
            }
        }
    }

    /// Runs a command in an empty site, with its services. With a `mirror`, its image can be built.
    pub(crate) async fn try_out(&self, order: &SandboxSpec, mirror: Option<&Mirror>) -> Result<(), SandboxError> {
        let (layout, mut output) = (self.lay_out(order, TRIAL_SITE).await?, Clip::new(1024));
        let tried = async {
            if let Some((mirror, how)) = mirror.cloned().zip(order.confinement.build.clone()) {
                let site = layout.clone();
                blocking(move || build::write_context(&mirror, &how, &site)).await?;
            }
            let sandbox = self.sandbox(order, &layout, &Default::default()).await?;
            let exit = sandbox.run(TRIAL, TRIAL_LIMIT, &mut output).await;
            sandbox.stop().await.and(exit)
        };
        let exit = tried.await;
        files::remove(&layout.0).map_err(SandboxError::files("remove", &layout.0))?;
        if exit? == Exit::Code(0) {
            return Ok(());
        }
        let (name, remedy) = match order.environment.as_ref().and_then(Environment::image) {
            Some(image) => {
                (image, "The image needs /bin/sh, and the engine must not remap users, as rootless Docker does.")
            }
            None => ("the sandbox", "Check the `bash` on PATH, or use Docker."),
        };
        Err(SandboxError::Unavailable { problem: format!("A shell fails in {name} ({})", output.last_line()), remedy })
    }

    /// Removes a site, or all of a run's and its own results of `setup`.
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

    /// Those of a site, a run or a repository. In the other kinds, commands die with the process that ran them.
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
        let shelf = self.shared_shelf(repo, environment)?;
        blocking(move || shelf.keep_newest(0)).await
    }

    pub async fn observe(&self, repo: &Segment, environment: &Environment) -> Result<EnvironmentStatus, SandboxError> {
        let containers = match environment {
            Environment::Docker { .. } => Some(
                engine::list(&engine::connect().await?, std::slice::from_ref(&self.root), Some(repo.as_str())).await?,
            ),
            Environment::Broker { .. } => Some(self.broker()?.inspect(repo.as_str()).await?.containers),
            _ => None,
        };
        Ok(EnvironmentStatus { containers, setup_results: self.shared_shelf(repo, Some(environment))?.results().len() })
    }

    /// What look like runs by the names of their folders, each with the age of its newest.
    pub fn runs_on_disk(&self) -> BTreeMap<String, Duration> {
        let mounted = self.root_of(Some(&Environment::Broker { image: String::new(), root: Root::Mounted }));
        let mut runs = BTreeMap::new();
        for root in [self.root.clone()].into_iter().chain(mounted) {
            for name in files::names(&root).into_iter().filter(|name| !name.starts_with('.')) {
                let (run, age) = (name.split('-').next().unwrap_or_default().to_owned(), files::age(&root.join(&name)));
                runs.entry(run).and_modify(|newest| *newest = age.min(*newest)).or_insert(age);
            }
        }
        runs
    }
}
