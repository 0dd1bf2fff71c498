//! The runner's own side: it carries out calls in sandboxes of its own, under its base folder and within its
//! owner's limits, whatever the server asks.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::{Capability, Holdings, Request, SandboxTask, copy};
use crate::environment::choose::reach_docker;
use crate::error::WireError;
use crate::executor::CommandReply;
use crate::executor::output::OutputBuffer;
use crate::{SandboxError, SandboxSpec, SandboxTarget, SandboxedWorkspace, Sandboxes, files};
use forgecrew_config::{SandboxConfig, SandboxKind};
use forgecrew_domain::environment::{Environment, Segment, Service, check_variable};
use forgecrew_domain::settings::Limits;
use forgecrew_git::Mirror;
use forgecrew_plumbing::{blocking, lock};

type Result<T> = std::result::Result<T, SandboxError>;
/// One run's sandboxes, by name. The lock is held for a whole call, so that a run's calls do not overtake each other.
type RunSandboxes = Arc<tokio::sync::Mutex<HashMap<Segment, SandboxedWorkspace>>>;

pub struct Worker {
    pub(crate) sandboxes: Sandboxes,
    mirrors: PathBuf,
    copies: Option<PathBuf>,
    has_docker: bool,
    has_bubblewrap: bool,
    runs: Mutex<HashMap<Segment, RunSandboxes>>,
}

impl Worker {
    /// Tries the kinds of sandbox that `config` allows. `copies` is where finished work goes.
    pub async fn new(base: &Path, config: SandboxConfig, copies: Option<PathBuf>) -> Result<Self> {
        let kind = config.kind;
        let sandboxes = Sandboxes::new(base.join("sites"), config);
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

    /// Names this machine's operating system and architecture, and each `Capability` that the runner has.
    pub fn capabilities(&self) -> Vec<&'static str> {
        let mut names = vec![std::env::consts::OS, std::env::consts::ARCH];
        names.extend(Capability::ALL.into_iter().filter(|capability| self.has(*capability)).map(Capability::name));
        names
    }

    fn has(&self, capability: Capability) -> bool {
        match capability {
            Capability::Bubblewrap => self.has_bubblewrap,
            Capability::Docker => self.has_docker,
            Capability::Mirror => self.copies.is_some(),
            Capability::Registries => !self.sandboxes.config.registries.is_empty(),
        }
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
            encode(&Err::<(), _>(WireError::from(error)))
        })
    }

    async fn carry_out(&self, request: Request) -> Result<Vec<u8>> {
        match request {
            Request::FindMissing { repo, submodule, manifest } => {
                encode_ok(self.in_mirror(&repo, submodule, move |mirror| mirror.find_missing(manifest)).await?)
            }
            Request::Import { repo, submodule, pack } => {
                encode_ok(self.in_mirror(&repo, submodule, move |mirror| mirror.import(&pack)).await?)
            }
            Request::ImportLfs { repo, submodule, run, pointer, offset, piece } => {
                let receive = move |mirror: &Mirror| mirror.receive_lfs_piece(&run, &pointer, offset, &piece);
                encode_ok(self.in_mirror(&repo, submodule, receive).await?)
            }
            Request::Supply { repo, run, tree, supplies } => encode_ok(
                self.in_mirror(&repo, None, move |mirror| mirror.record_supplies(&run, &tree, &supplies)).await?,
            ),
            Request::BringUp { spec, is_proven } => {
                tracing::info!(run = %spec.run, "working");
                encode_ok(self.sandboxes.bring_up(&self.checked_target(spec).await?, is_proven).await?)
            }
            Request::SetUp { spec, setup } => {
                let _turn = self.sandboxes_of(&spec.run).lock_owned().await;
                encode_ok(self.sandboxes.set_up(&self.checked_target(spec).await?, &setup).await?)
            }
            Request::CheckSetup { spec, name, setup } => {
                let _turn = self.sandboxes_of(&spec.run).lock_owned().await;
                encode_ok(self.sandboxes.check_setup(&self.checked_target(spec).await?, name.as_str(), &setup).await?)
            }
            Request::Open { spec, name, tree, setup } => {
                let mut open = self.sandboxes_of(&spec.run).lock_owned().await;
                if let Some(old) = open.remove(&name) {
                    old.stop().await;
                }
                let target = self.checked_target(spec).await?;
                let sandbox = self.sandboxes.start(&target, name.as_str(), &tree, setup.as_ref()).await?;
                let sandbox = open.entry(name).or_insert(sandbox);
                encode_ok((sandbox.path(), sandbox.failed_build()))
            }
            Request::InSandbox { run, name, task } => {
                let mut open = self.sandboxes_of(&run).lock_owned().await;
                carry_out_task(&mut open, &name, task).await
            }
            Request::Clear { run } => encode_ok(self.clear(&run).await?),
            Request::Discard { repo } => {
                encode_ok(self.sandboxes.discard(&repo, Some(&self.environment_to_search())).await?)
            }
            Request::Observe { repo } => encode_ok(self.sandboxes.observe(&repo, &self.environment_to_search()).await?),
            Request::Copy { repo, tree, folders } => {
                let root = self.copies.clone().ok_or_else(|| SandboxError::Refused("It has no --mirror.".into()))?;
                let mirror = self.mirror(&repo).await?;
                encode_ok(blocking(move || copy::write(&mirror, &tree, &root, &folders)).await?)
            }
        }
    }

    /// Checks the server's spec against this runner's own limits, and turns it into a target on this machine.
    async fn checked_target(&self, spec: SandboxSpec) -> Result<SandboxTarget> {
        let environment = match spec.environment {
            Some(Environment::Runner { image: Some(image), .. }) if self.has_docker => Environment::Docker { image },
            Some(Environment::Runner { image: None, .. }) if self.has_bubblewrap => Environment::Bubblewrap,
            _ => return Err(SandboxError::Refused("It does not offer that kind of sandbox.".into())),
        };
        if spec.confinement.build.is_some() && !self.sandboxes.config.builds {
            let problem =
                "It builds no images. Its owner can set `builds = true` under `[sandbox]` in its forgecrew.toml.";
            return Err(SandboxError::Refused(problem.into()));
        }
        for name in spec.confinement.variables.keys() {
            check_variable(name).map_err(|problem| SandboxError::Refused(problem.into()))?;
        }
        Service::check_all(&spec.confinement.services).map_err(SandboxError::Refused)?;
        if let Err(problem) = spec.confinement.resources.check(&self.sandboxes.config.most) {
            return Err(SandboxError::Refused(format!(
                "{problem} on this machine. Set less under `[environment]` in `.crew/config.toml`, which otherwise has \
                 the server's defaults, or raise the runner's maximum."
            )));
        }
        let mirror = self.mirror(&spec.repo).await?;
        let output_bytes = spec.output_bytes.min(Limits::MOST_OUTPUT_BYTES);
        let spec = SandboxSpec { environment: Some(environment), output_bytes, ..spec };
        Ok(SandboxTarget { spec, mirror, link: None })
    }

    /// Where it is not known which kind a sandbox had, Docker covers both: it has containers as well as folders.
    fn environment_to_search(&self) -> Environment {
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
        Ok(blocking(move || Mirror::open(&folder)).await?)
    }

    fn sandboxes_of(&self, run: &Segment) -> RunSandboxes {
        lock(&self.runs).entry(run.clone()).or_default().clone()
    }

    async fn clear(&self, run: &Segment) -> Result<()> {
        let mut open = self.sandboxes_of(run).lock_owned().await;
        for sandbox in std::mem::take(&mut *open).into_values() {
            sandbox.stop().await;
        }
        self.sandboxes.clear(run.as_str(), Some(&self.environment_to_search())).await?;
        lock(&self.runs).remove(run);
        Ok(())
    }

    /// Lists the repositories and runs that have folders on disk now.
    pub(super) fn holdings(&self) -> Holdings {
        let repos = files::names(&self.mirrors).into_iter().filter_map(|name| name.parse().ok()).collect();
        Holdings { repos, runs: self.sandboxes.runs_on_disk().into_keys().collect() }
    }

    /// Removes all sandboxes. With `including_code`, it removes the mirrors and the cached setups too.
    pub async fn release_sandboxes(&self, including_code: bool) -> Result<()> {
        let mut holdings = self.holdings();
        if !including_code {
            holdings.repos.clear();
        }
        self.remove_holdings(holdings).await
    }

    pub(super) async fn remove_holdings(&self, Holdings { repos, runs }: Holdings) -> Result<()> {
        for run in runs.into_iter().filter_map(|run| run.parse().ok()) {
            self.clear(&run).await?;
        }
        for repo in repos {
            self.sandboxes.discard(&repo, Some(&self.environment_to_search())).await?;
            let folder = self.mirrors.join(repo.as_str());
            blocking(move || files::remove(&folder).map_err(SandboxError::files("remove", &folder))).await?;
        }
        Ok(())
    }
}

async fn carry_out_task(
    open: &mut HashMap<Segment, SandboxedWorkspace>,
    name: &Segment,
    task: SandboxTask,
) -> Result<Vec<u8>> {
    let sandbox = open.get(name).ok_or_else(|| SandboxError::Interrupted("That workspace is gone.".into()))?;
    let workspace = sandbox.workspace();
    match task {
        SandboxTask::Run { command, output_bytes, seconds } => {
            let mut output = OutputBuffer::new(output_bytes.min(Limits::MOST_OUTPUT_BYTES));
            let exit = sandbox.run_within(&command, seconds, &mut output).await?;
            encode_ok(CommandReply { exit, output: output.finish() })
        }
        SandboxTask::ReplaceTheServer { command, output_bytes } => {
            let mut output = OutputBuffer::new(output_bytes.min(Limits::MOST_OUTPUT_BYTES));
            let exit = sandbox.replace_the_server(command.as_deref(), &mut output).await?;
            encode_ok(CommandReply { exit, output: output.finish() })
        }
        SandboxTask::Read { path } => encode_ok(workspace.read(&path).await?),
        SandboxTask::Write { path, content } => encode_ok(workspace.write(&path, content).await?),
        SandboxTask::List => encode_ok(workspace.list().await?),
        SandboxTask::Search(query) => encode_ok(workspace.search(query).await?),
        SandboxTask::Checkpoint => encode_ok(workspace.checkpoint().await?),
        SandboxTask::LinksOut => encode_ok(workspace.links_out().await?),
        SandboxTask::IgnoredFiles => encode_ok(workspace.ignored_files().await?),
        SandboxTask::Close => {
            if let Some(sandbox) = open.remove(name) {
                sandbox.stop().await;
            }
            encode_ok(())
        }
    }
}

fn encode_ok(reply: impl Serialize) -> Result<Vec<u8>> {
    Ok(encode(&Ok::<_, WireError>(reply)))
}

fn encode(reply: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(reply).expect("a reply has a JSON form")
}
