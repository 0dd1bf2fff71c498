//! The runner's own side: it carries out calls in sandboxes of its own, under its base folder and within its
//! owner's limits, whatever the server asks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use super::{Holdings, Request, SiteTask, copy};
use crate::broker::Ran;
use crate::choose::reach_docker;
use crate::clip::Clip;
use crate::error::Failure;
use crate::{SandboxError, SandboxSpec, SandboxTarget, SandboxedWorkspace, Sandboxes, blocking, files};
use forgecrew_config::{SandboxConfig, SandboxKind};
use forgecrew_domain::environment::{Environment, Segment, Service, check_variable};
use forgecrew_domain::settings::Limits;
use forgecrew_git::Mirror;

type Result<T> = std::result::Result<T, SandboxError>;
/// Locked for the length of a call, so that a run's calls do not overtake each other.
type Sites = Arc<tokio::sync::Mutex<HashMap<Segment, SandboxedWorkspace>>>;

pub struct Worker {
    pub(crate) sandboxes: Sandboxes,
    mirrors: PathBuf,
    copies: Option<PathBuf>,
    has_docker: bool,
    has_bubblewrap: bool,
    runs: Mutex<HashMap<Segment, Sites>>,
}

impl Worker {
    /// Tries the kinds of sandbox that `config` allows. `copies` is where finished work goes.
    pub async fn new(base: &Path, config: SandboxConfig, copies: Option<PathBuf>) -> Result<Self> {
        let (kind, sandboxes) = (config.kind, Sandboxes::new(base.join("sites"), config));
        let (has_bubblewrap, has_docker) = match kind {
            SandboxKind::Bubblewrap => sandboxes.try_bubblewrap().await.map(|_| (true, false))?,
            SandboxKind::Docker => reach_docker().await.map(|_| (false, true))?,
            SandboxKind::Auto => match (sandboxes.try_bubblewrap().await, reach_docker().await) {
                (Err(bubblewrap), Err(docker)) => {
                    return Err(SandboxError::Refused(format!("No sandbox works here. {bubblewrap} {docker}")));
                }
                (bubblewrap, docker) => (bubblewrap.is_ok(), docker.is_ok()),
            },
            SandboxKind::Broker | SandboxKind::Runner | SandboxKind::None => {
                return Err(SandboxError::Refused("A runner's --sandbox is auto, bubblewrap or docker.".into()));
            }
        };
        Ok(Self {
            sandboxes,
            mirrors: base.join("mirrors"),
            copies,
            has_docker,
            has_bubblewrap,
            runs: Mutex::default(),
        })
    }

    pub fn capabilities(&self) -> Vec<&'static str> {
        let optional = [
            ("bubblewrap", self.has_bubblewrap),
            ("docker", self.has_docker),
            ("mirror", self.copies.is_some()),
            ("registries", !self.sandboxes.config.registries.is_empty()),
        ];
        let optional = optional.into_iter().filter_map(|(name, has)| has.then_some(name));
        [std::env::consts::OS, std::env::consts::ARCH].into_iter().chain(optional).collect()
    }

    pub(super) async fn answer(&self, request: &[u8]) -> Vec<u8> {
        let reply = match serde_json::from_slice(request) {
            Ok(request) => self.carry_out(request).await,
            Err(error) => Err(SandboxError::Refused(format!("The server's request was not understood ({error})."))),
        };
        reply.unwrap_or_else(|error| {
            if !matches!(error, SandboxError::Workspace(_)) {
                tracing::warn!("{error}");
            }
            encode(&Err::<(), _>(Failure::from(error)))
        })
    }

    async fn carry_out(&self, request: Request) -> Result<Vec<u8>> {
        match request {
            Request::Survey { repo, submodule, manifest } => {
                done(self.in_mirror(&repo, submodule, move |mirror| mirror.survey(manifest)).await?)
            }
            Request::Import { repo, submodule, pack } => {
                done(self.in_mirror(&repo, submodule, move |mirror| mirror.import(&pack)).await?)
            }
            Request::ImportLfs { repo, submodule, run, pointer, offset, piece } => {
                let receive = move |mirror: &Mirror| mirror.receive_lfs_piece(&run, &pointer, offset, &piece);
                done(self.in_mirror(&repo, submodule, receive).await?)
            }
            Request::Supply { repo, run, tree, supplies } => {
                done(self.in_mirror(&repo, None, move |mirror| mirror.record_supplies(&run, &tree, &supplies)).await?)
            }
            Request::BringUp { order, is_proven } => {
                tracing::info!(run = %order.run, "working");
                done(self.sandboxes.bring_up(&self.place(order).await?, is_proven).await?)
            }
            Request::SetUp { order, setup } => {
                let _turn = self.sites(&order.run).lock_owned().await;
                done(self.sandboxes.set_up(&self.place(order).await?, &setup).await?)
            }
            Request::CheckSetup { order, name, setup } => {
                let _turn = self.sites(&order.run).lock_owned().await;
                done(self.sandboxes.check_setup(&self.place(order).await?, name.as_str(), &setup).await?)
            }
            Request::Open { order, name, tree, setup } => {
                let mut sites = self.sites(&order.run).lock_owned().await;
                if let Some(old) = sites.remove(&name) {
                    old.stop().await;
                }
                let site =
                    self.sandboxes.start(&self.place(order).await?, name.as_str(), &tree, setup.as_ref()).await?;
                let site = sites.entry(name).or_insert(site);
                done((site.path(), site.failed_build()))
            }
            Request::InSite { run, name, task } => in_site(&mut *self.sites(&run).lock().await, &name, task).await,
            Request::Clear { run } => done(self.clear(&run).await?),
            Request::Discard { repo } => done(self.sandboxes.discard(&repo, Some(&self.widest())).await?),
            Request::Observe { repo } => done(self.sandboxes.observe(&repo, &self.widest()).await?),
            Request::Copy { repo, tree, folders } => {
                let root = self.copies.clone().ok_or_else(|| SandboxError::Refused("It has no --mirror.".into()))?;
                let mirror = self.mirror(&repo).await?;
                done(blocking(move || copy::write(&mirror, &tree, &root, &folders)).await?)
            }
        }
    }

    /// The order as this runner will carry it out.
    async fn place(&self, order: SandboxSpec) -> Result<SandboxTarget> {
        let environment = match order.environment {
            Some(Environment::Runner { image: Some(image), .. }) if self.has_docker => Environment::Docker { image },
            Some(Environment::Runner { image: None, .. }) if self.has_bubblewrap => Environment::Bubblewrap,
            _ => return Err(SandboxError::Refused("It does not offer that kind of sandbox.".into())),
        };
        if order.confinement.build.is_some() && !self.sandboxes.config.builds {
            let problem =
                "It builds no images. Its owner can set `builds = true` under `[sandbox]` in its forgecrew.toml.";
            return Err(SandboxError::Refused(problem.into()));
        }
        let names = order.confinement.variables.keys().try_for_each(|name| check_variable(name).map_err(Into::into));
        names.and_then(|()| Service::check_all(&order.confinement.services)).map_err(SandboxError::Refused)?;
        let within = order.confinement.resources.check(&self.sandboxes.config.most);
        within.map_err(|problem| SandboxError::Refused(format!("{problem} on this machine. Set less under `[environment]` in `.crew/config.toml`, which otherwise has the \
             server's defaults, or raise the runner's maximum.")))?;
        let (mirror, output_bytes) =
            (self.mirror(&order.repo).await?, order.output_bytes.min(Limits::MOST_OUTPUT_BYTES));
        Ok(SandboxTarget {
            order: SandboxSpec { environment: Some(environment), output_bytes, ..order },
            mirror,
            link: None,
        })
    }

    /// For clearing and looking, where it is not known which kind was used.
    fn widest(&self) -> Environment {
        if self.has_docker { Environment::Docker { image: String::new() } } else { Environment::Bubblewrap }
    }

    async fn in_mirror<T: Send + 'static>(
        &self,
        repo: &Segment,
        submodule: Option<Segment>,
        work: impl FnOnce(&Mirror) -> forgecrew_git::Result<T> + Send + 'static,
    ) -> Result<T> {
        let mirror = self.mirror(repo).await?;
        blocking(move || match submodule {
            Some(store) => Ok(work(&mirror.submodule(&store)?)?),
            None => Ok(work(&mirror)?),
        })
        .await
    }

    async fn mirror(&self, repo: &Segment) -> Result<Mirror> {
        let folder = self.mirrors.join(repo.as_str());
        blocking(move || Ok(Mirror::open(&folder)?)).await
    }

    fn sites(&self, run: &Segment) -> Sites {
        self.runs().entry(run.clone()).or_default().clone()
    }

    fn runs(&self) -> MutexGuard<'_, HashMap<Segment, Sites>> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn clear(&self, run: &Segment) -> Result<()> {
        let mut sites = self.sites(run).lock_owned().await;
        for site in std::mem::take(&mut *sites).into_values() {
            site.stop().await;
        }
        self.sandboxes.clear(run.as_str(), Some(&self.widest())).await?;
        self.runs().remove(run);
        Ok(())
    }

    /// What is on disk now.
    pub(super) fn holdings(&self) -> Holdings {
        let repos = files::names(&self.mirrors).into_iter().filter_map(|name| name.parse().ok()).collect();
        Holdings { repos, runs: self.sandboxes.runs_on_disk().into_keys().collect() }
    }

    /// Clears all sites, and with `code` the mirrors and the results of `setup` too.
    pub async fn vacate(&self, code: bool) -> Result<()> {
        let all = self.holdings();
        self.give_up(Holdings { repos: if code { all.repos } else { Vec::new() }, ..all }).await
    }

    pub(super) async fn give_up(&self, Holdings { repos, runs }: Holdings) -> Result<()> {
        for run in runs.into_iter().filter_map(|run| run.parse().ok()) {
            self.clear(&run).await?;
        }
        for repo in repos {
            self.sandboxes.discard(&repo, Some(&self.widest())).await?;
            let folder = self.mirrors.join(repo.as_str());
            blocking(move || files::remove(&folder).map_err(SandboxError::files("remove", &folder))).await?;
        }
        Ok(())
    }
}

async fn in_site(sites: &mut HashMap<Segment, SandboxedWorkspace>, name: &Segment, task: SiteTask) -> Result<Vec<u8>> {
    let site = sites.get(name).ok_or_else(|| SandboxError::Interrupted("That workspace is gone.".into()))?;
    let workspace = site.workspace();
    match task {
        SiteTask::Run { command, output_bytes, seconds } => {
            let mut output = Clip::new(output_bytes.min(Limits::MOST_OUTPUT_BYTES));
            done(Ran { exit: site.run_within(&command, seconds, &mut output).await?, output: output.finish() })
        }
        SiteTask::Read { path } => done(workspace.read(&path).await?),
        SiteTask::Write { path, content } => done(workspace.write(&path, content).await?),
        SiteTask::List => done(workspace.list().await?),
        SiteTask::Search(query) => done(workspace.search(query).await?),
        SiteTask::Checkpoint => done(workspace.checkpoint().await?),
        SiteTask::LinksOut => done(workspace.links_out().await?),
        SiteTask::IgnoredFiles => done(workspace.ignored_files().await?),
        SiteTask::Close => {
            if let Some(site) = sites.remove(name) {
                site.stop().await;
            }
            done(())
        }
    }
}

fn done(reply: impl Serialize) -> Result<Vec<u8>> {
    Ok(encode(&Ok::<_, Failure>(reply)))
}

fn encode(reply: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(reply).expect("a reply has a JSON form")
}
