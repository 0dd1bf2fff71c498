//! The Docker sandbox: one container for a site, and an `exec` for each command. Docker cannot kill an `exec`,
//! so a command that does not end in order takes its container with it, and the next one gets a new one.

pub mod engine;
pub mod image;
mod recipe;
mod services;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::{AttachContainerOptions, InspectContainerOptions};
use futures_util::TryStreamExt;
use tokio::runtime::Handle;
use tokio::time::timeout;

use self::engine::failed;
pub use self::recipe::{Recipe, hand_over};
use self::services::Services;
use super::SandboxError;
use super::clip::Clip;
use super::disk::{BETWEEN_LOOKS, DiskWatch, LEAST_BYTES_TO_BLAME};
use super::port::Sandbox;
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::CONTAINERS_WORKSPACE;

pub struct Container {
    docker: Docker,
    recipe: Recipe,
    /// Empty during a command.
    idle: Mutex<Option<Live>>,
    services: Option<Services>,
}

/// Dropping it removes the container.
struct Live {
    docker: Docker,
    id: String,
    /// The container ends when its input closes, however its holder dies.
    lifeline: Option<Mutex<AttachContainerResults>>,
    strains: Strains,
}

/// How often the kernel has killed a process for memory, and refused a new one.
#[derive(Clone, Copy, Default)]
struct Strains {
    memory: u64,
    processes: u64,
}

impl Container {
    pub async fn start(docker: Docker, recipe: Recipe) -> Result<Self, SandboxError> {
        image::provide(&docker, &recipe).await?;
        let mut container = Self { docker, recipe, idle: Mutex::default(), services: None };
        let started = container.bring_up().await;
        // A drop only begins the removal, and the process may be about to end.
        if started.is_err()
            && let Err(error) = container.remove_all().await
        {
            tracing::warn!(%error, "containers stay until they are collected");
        }
        started.map(|()| container)
    }

    async fn bring_up(&mut self) -> Result<(), SandboxError> {
        if !self.recipe.services.is_empty() {
            self.services = Some(Services::start(&self.docker, &self.recipe).await?);
        }
        let live = self.create().await?;
        *self.idle() = Some(live);
        Ok(())
    }

    async fn remove_all(&self) -> Result<(), SandboxError> {
        let folder = &self.recipe.folder;
        let (root, site) = (folder.parent().unwrap_or(folder), folder.file_name().unwrap_or_default());
        engine::remove_all(&self.docker, &[root.into()], &site.to_string_lossy()).await
    }

    /// Whether the next command can do without a new container.
    pub fn is_up(&self) -> bool {
        self.idle().is_some()
    }

    fn idle(&self) -> MutexGuard<'_, Option<Live>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn create(&self) -> Result<Live, SandboxError> {
        Live::start(&self.docker, self.recipe.container(self.services.as_ref().map(Services::holder))).await
    }
}

#[async_trait]
impl Sandbox for Container {
    fn path(&self) -> &str {
        CONTAINERS_WORKSPACE
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut Clip) -> Result<Exit, SandboxError> {
        let idle = self.idle().take();
        let mut live = match idle {
            Some(live) => live,
            None => self.create().await?,
        };
        let disk = DiskWatch::new(&self.recipe.folder);
        let ended = tokio::select! {
            ended = timeout(limit, live.exec(recipe::exec(command), output)) => ended.map_err(|_| Exit::TimedOut),
            () = live.until_it_has_filled(&disk) => Err(Exit::OutOfDiskSpace),
        };
        let exit = match ended {
            Ok(Ok((code, report))) if let Some(strains) = Strains::read(&report) => {
                let before = std::mem::replace(&mut live.strains, strains);
                *self.idle() = Some(live);
                if let Some(services) = self.services.as_ref().filter(|_| code != 0) {
                    services.report(output).await;
                }
                let exit = match code {
                    0 => Exit::Code(0),
                    _ if strains.memory > before.memory => Exit::OutOfMemory,
                    _ if strains.processes > before.processes => Exit::TooManyProcesses,
                    code => Exit::Code(code),
                };
                return disk.conclude(exit, output).await;
            }
            Err(exit) => exit,
            Ok(_) if !live.is_running().await => {
                return Err(SandboxError::Interrupted("The sandbox's container was stopped from outside.".into()));
            }
            Ok(Ok((code, _))) => Exit::Code(code),
            Ok(Err(error)) => return Err(failed("run a command")(error)),
        };
        live.remove().await?;
        disk.conclude(exit, output).await
    }

    async fn stop(&self) -> Result<(), SandboxError> {
        let idle = self.idle().take();
        match idle {
            Some(live) if self.services.is_none() => live.remove().await,
            _ => self.remove_all().await,
        }
    }
}

impl Strains {
    /// `None` if the script around the command did not get to its end.
    fn read(report: &str) -> Option<Self> {
        let count = |names: &[&str]| {
            let mut lines = report.lines().filter_map(|line| line.rsplit_once(' '));
            lines.find(|(name, _)| names.contains(name)).and_then(|(_, count)| count.parse().ok()).unwrap_or(0)
        };
        let memory = count(&["memory.events oom_kill", "memory.oom_control oom_kill"]);
        report.ends_with("end\n").then(|| Self { memory, processes: count(&["pids.events max"]) })
    }
}

impl Live {
    async fn start(docker: &Docker, body: ContainerCreateBody) -> Result<Self, SandboxError> {
        let has_lifeline = body.open_stdin == Some(true);
        let id = docker.create_container(None, body).await.map_err(failed("create a container"))?.id;
        let mut live = Self { docker: docker.clone(), id, lifeline: None, strains: Strains::default() };
        if has_lifeline {
            let options = AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() };
            let attached = docker.attach_container(&live.id, Some(options)).await;
            live.lifeline = Some(attached.map_err(failed("attach to a container"))?.into());
        }
        docker.start_container(&live.id, None).await.map_err(failed("start a container"))?;
        Ok(live)
    }

    /// The exit code, and the start and the end of the standard error.
    async fn exec(&self, exec: ExecConfig, output: &mut Clip) -> Result<(i32, String), Error> {
        let exec = self.docker.create_exec(&self.id, exec).await?.id;
        let mut report = Clip::new(1024);
        if let StartExecResults::Attached { output: mut frames, .. } = self.docker.start_exec(&exec, None).await? {
            while let Some(frame) = frames.try_next().await? {
                match frame {
                    LogOutput::StdErr { message } => report.push(&message),
                    other => output.push(other.as_ref()),
                }
            }
        }
        loop {
            let state = self.docker.inspect_exec(&exec).await?;
            match state.exit_code.filter(|_| state.running == Some(false)) {
                Some(code) => return Ok((code as i32, report.finish())),
                None => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    }

    /// What a command writes outside its site's folder, as in `/var/tmp`, lies in the container's own layer.
    async fn until_it_has_filled(&self, disk: &DiskWatch) {
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            if !disk.is_short_of_space() {
                continue;
            }
            let with_size = InspectContainerOptions { size: true };
            let layer_bytes =
                self.docker.inspect_container(&self.id, Some(with_size)).await.ok().and_then(|it| it.size_rw);
            let disk = disk.clone();
            if layer_bytes.is_some_and(|bytes| bytes >= LEAST_BYTES_TO_BLAME.cast_signed())
                || tokio::task::spawn_blocking(move || disk.has_filled_the_disk()).await.unwrap_or(false)
            {
                return;
            }
        }
    }

    async fn is_running(&self) -> bool {
        let state = self.docker.inspect_container(&self.id, None).await.ok().and_then(|container| container.state);
        state.and_then(|state| state.running) == Some(true)
    }

    async fn remove(mut self) -> Result<(), SandboxError> {
        engine::remove(&self.docker, &self.id).await.map(|()| self.id.clear())
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let (docker, id) = (self.docker.clone(), std::mem::take(&mut self.id));
        if let (false, Ok(runtime)) = (id.is_empty(), Handle::try_current()) {
            runtime.spawn(async move {
                if let Err(error) = engine::remove(&docker, &id).await {
                    tracing::warn!(%error, id, "a container stays until it is collected");
                }
            });
        }
    }
}
