//! The Docker executor: one container for a sandbox, and an `exec` for each command. Docker cannot kill an `exec`,
//! so a command that does not end by itself takes its container with it, and the next one gets a new one.

mod address;
mod bridge;
pub(crate) mod engine;
pub(crate) mod image;
mod logins;
mod recipe;
mod services;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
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

use self::bridge::Bridge;
use self::engine::failed;
pub(crate) use self::recipe::{Recipe, hand_over};
use self::services::Services;
use super::Executor;
use super::disk::{CHECK_INTERVAL, DiskWatch, MIN_BYTES_TO_BLAME};
use super::output::OutputBuffer;
use crate::SandboxError;
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::CONTAINERS_WORKSPACE;
use forgecrew_plumbing::lock;

pub(crate) struct Container {
    docker: Docker,
    recipe: Recipe,
    /// The container that waits for the next command. A command takes it out, so dropping the call removes it.
    idle: Mutex<Option<RunningContainer>>,
    /// Each command holds a copy while it runs. A second command at the same time gets a container of its own.
    commands: Arc<()>,
    /// A container other than the idle one may still be on its way out.
    has_had_several: AtomicBool,
    services: Option<Services>,
}

/// Dropping it removes the container.
struct RunningContainer {
    docker: Docker,
    id: String,
    /// The container ends when its input closes, however its holder dies.
    lifeline: Option<Mutex<AttachContainerResults>>,
    counters: LimitCounters,
}

/// How often the kernel has killed a process for memory, and refused a new one.
#[derive(Clone, Copy, Default)]
struct LimitCounters {
    memory: u64,
    processes: u64,
}

impl Container {
    pub(crate) async fn start(docker: Docker, mut recipe: Recipe) -> Result<Self, SandboxError> {
        let kind = engine::kind_of(&docker).await?;
        recipe.needs_a_bridge =
            (recipe.needs_a_bridge || kind.is_elsewhere) && recipe.folder.join("etc/relay").exists();
        recipe.users = kind.users;
        image::provide(&docker, &recipe).await?;
        let mut container = Self {
            docker,
            recipe,
            idle: Mutex::default(),
            commands: Arc::default(),
            has_had_several: false.into(),
            services: None,
        };
        let started = container.bring_up().await;
        // A drop only begins the removal, and the process may be about to end.
        if started.is_err()
            && let Err(error) = container.remove_all().await
        {
            tracing::warn!(%error, "containers stay until they are collected");
        }
        started?;
        Ok(container)
    }

    async fn bring_up(&mut self) -> Result<(), SandboxError> {
        if !self.recipe.services.is_empty() {
            self.services = Some(Services::start(&self.docker, &self.recipe).await?);
        }
        let container = self.create().await?;
        *lock(&self.idle) = Some(container);
        Ok(())
    }

    async fn remove_all(&self) -> Result<(), SandboxError> {
        let folder = &self.recipe.folder;
        let root = folder.parent().unwrap_or(folder);
        let sandbox_id = folder.file_name().unwrap_or_default().to_string_lossy();
        engine::remove_all(&self.docker, &[root.into()], &sandbox_id).await
    }

    /// Whether it has a container, be that waiting or at work.
    pub(crate) fn is_up(&self) -> bool {
        lock(&self.idle).is_some() || Arc::strong_count(&self.commands) > 1
    }

    async fn create(&self) -> Result<RunningContainer, SandboxError> {
        let body = self.recipe.container(self.services.as_ref().map(Services::holder));
        let container = RunningContainer::start(&self.docker, body).await?;
        if self.recipe.users == engine::UserMapping::KeptOnRequest
            && let Some(services) = &self.services
        {
            services.make_known_to(&container).await?;
        }
        Ok(container)
    }
}

#[async_trait]
impl Executor for Container {
    fn path(&self) -> &str {
        CONTAINERS_WORKSPACE
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        let _at_work = self.commands.clone();
        let idle = lock(&self.idle).take();
        let mut container = match idle {
            Some(container) => container,
            None => {
                self.has_had_several.store(true, Ordering::Relaxed);
                self.create().await?
            }
        };
        let mut _bridge = None;
        if self.recipe.needs_a_bridge {
            let etc = self.recipe.folder.join("etc");
            _bridge = Some(Bridge::open(&self.docker, &container.id, &etc).await.map_err(failed("start the relay"))?);
        }
        let disk = DiskWatch::new(&self.recipe.folder);
        let ended = tokio::select! {
            ended = timeout(limit, container.exec(recipe::exec(command), output)) => ended.map_err(|_| Exit::TimedOut),
            () = container.until_disk_is_full(&disk) => Err(Exit::OutOfDiskSpace),
        };
        let exit = match ended {
            Ok(Ok((code, report))) if let Some(counters) = LimitCounters::parse(&report) => {
                let before = std::mem::replace(&mut container.counters, counters);
                *lock(&self.idle) = Some(container);
                if code != 0
                    && let Some(services) = &self.services
                {
                    services.report(output).await;
                }
                return Ok(disk.conclude(counters.explain(code, before), output).await);
            }
            // In all other cases, processes may be left in the container, so it is not used again.
            Err(exit) => exit,
            Ok(_) if !container.is_running().await => {
                return Err(SandboxError::Interrupted("The sandbox's container was stopped from outside.".into()));
            }
            Ok(Ok((code, _))) => Exit::Code(code),
            Ok(Err(error)) => return Err(failed("run a command")(error)),
        };
        container.remove().await?;
        Ok(disk.conclude(exit, output).await)
    }

    async fn stop(&self) -> Result<(), SandboxError> {
        let idle = lock(&self.idle).take();
        match idle {
            Some(container) if self.services.is_none() && !self.has_had_several.load(Ordering::Relaxed) => {
                container.remove().await
            }
            _ => self.remove_all().await,
        }
    }
}

impl LimitCounters {
    /// Returns `None` if the script around the command did not get to its end.
    fn parse(report: &str) -> Option<Self> {
        if !report.ends_with("end\n") {
            return None;
        }
        let count = |names: &[&str]| {
            let mut lines = report.lines().filter_map(|line| line.rsplit_once(' '));
            lines.find(|(name, _)| names.contains(name)).and_then(|(_, count)| count.parse().ok()).unwrap_or(0)
        };
        let memory = count(&["memory.events oom_kill", "memory.oom_control oom_kill"]);
        Some(Self { memory, processes: count(&["pids.events max"]) })
    }

    /// Blames a failed command on a limit whose counter has risen since `before`.
    fn explain(self, code: i32, before: Self) -> Exit {
        if code == 0 {
            Exit::Code(0)
        } else if self.memory > before.memory {
            Exit::OutOfMemory
        } else if self.processes > before.processes {
            Exit::TooManyProcesses
        } else {
            Exit::Code(code)
        }
    }
}

impl RunningContainer {
    async fn start(docker: &Docker, body: ContainerCreateBody) -> Result<Self, SandboxError> {
        let has_lifeline = body.open_stdin == Some(true);
        let id = engine::create(docker, body).await?;
        let mut container = Self { docker: docker.clone(), id, lifeline: None, counters: LimitCounters::default() };
        if has_lifeline {
            let options = AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() };
            let attached = docker.attach_container(&container.id, Some(options)).await;
            container.lifeline = Some(attached.map_err(failed("attach to a container"))?.into());
        }
        docker.start_container(&container.id, None).await.map_err(failed("start a container"))?;
        Ok(container)
    }

    /// Returns the exit code, and the start and the end of the standard error.
    async fn exec(&self, exec: ExecConfig, output: &mut OutputBuffer) -> Result<(i32, String), Error> {
        let exec = self.docker.create_exec(&self.id, exec).await?.id;
        let mut report = OutputBuffer::new(1024);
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
            if state.running == Some(false)
                && let Some(code) = state.exit_code
            {
                return Ok((code as i32, report.finish()));
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    /// Returns once the command has filled the disk. What it writes outside its sandbox's folder, as in `/var/tmp`,
    /// lies in the container's own layer, so that is measured too.
    async fn until_disk_is_full(&self, disk: &DiskWatch) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            if !disk.is_short_of_space() {
                continue;
            }
            let with_size = InspectContainerOptions { size: true };
            let layer_bytes =
                self.docker.inspect_container(&self.id, Some(with_size)).await.ok().and_then(|it| it.size_rw);
            let disk = disk.clone();
            if layer_bytes.is_some_and(|bytes| bytes >= MIN_BYTES_TO_BLAME.cast_signed())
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
        engine::remove(&self.docker, &self.id).await?;
        // An empty id tells `drop` that nothing is left to remove.
        self.id.clear();
        Ok(())
    }
}

impl Drop for RunningContainer {
    fn drop(&mut self) {
        let docker = self.docker.clone();
        let id = std::mem::take(&mut self.id);
        if !id.is_empty()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                if let Err(error) = engine::remove(&docker, &id).await {
                    tracing::warn!(%error, id, "a container stays until it is collected");
                }
            });
        }
    }
}
