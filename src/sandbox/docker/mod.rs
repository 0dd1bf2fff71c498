//! The Docker sandbox. Each command gets a container of its own around the site's folders: Docker
//! cannot kill an `exec`, and it records running out of memory by container.

pub mod engine;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use bollard::Docker;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType};
use bollard::query_parameters::AttachContainerOptions;
use futures_util::StreamExt;
use rustix::process::{getegid, geteuid};
use tokio::runtime::Handle;
use tokio::time::timeout;

use self::engine::{SITE_LABEL, failed};
use super::clip::Clip;
use super::host::{self, HOME_PROGRAMS, Host, Variables};
use super::port::{HOME, Layout, Sandbox, WORKSPACE};
use super::{SandboxError, blocking, files};
use crate::config::SandboxConfig;
use crate::domain::action::Exit;

/// The user and group of commands when the bot is root: `nobody`.
const UNPRIVILEGED: u32 = 65534;

/// Where the site's `etc` is shown.
const PROVIDED: &str = "/sandbox/etc";

const CPU_PERIOD_MICROS: i64 = 100_000;

/// Runs the command `$2` with `$1` before the image's PATH. The container's input closes when the
/// bot lets go of it or dies, and then the command is killed, which ends the container.
const ENTRY: &str = r#"
exec 3<&0 </dev/null 2>&1
( (read -r _ <&3; kill -9 $$) >/dev/null 2>&1 & )
PATH="$1:$PATH"
exec "$(command -v bash || echo sh)" -c -- "$2" 3<&-
"#;

pub struct Containers {
    docker: Docker,
    /// All but the command.
    template: ContainerCreateBody,
    layout: Layout,
}

impl Containers {
    pub async fn start(
        host: &Host,
        layout: &Layout,
        config: &SandboxConfig,
        image: &str,
        network: bool,
    ) -> Result<Self, SandboxError> {
        let docker = engine::connect().await?;
        engine::pull_if_missing(&docker, image).await?;
        let (host, site) = (host.clone(), layout.clone());
        let (variables, user) = blocking(move || Ok((variables(&host, &site, network)?, hand_over(&site)?))).await?;

        let programs = HOME_PROGRAMS.map(|folder| format!("{HOME}/{folder}")).join(":");
        let template = ContainerCreateBody {
            image: Some(image.into()),
            entrypoint: Some(["/bin/sh", "-c", ENTRY, "sh", &programs].map(String::from).into()),
            user: Some(user),
            env: Some(variables.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some(WORKSPACE.into()),
            labels: Some(HashMap::from([(SITE_LABEL.into(), layout.0.display().to_string())])),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(confinement(layout, config, network)),
            ..Default::default()
        };
        Ok(Self { docker, template, layout: layout.clone() })
    }

    async fn attend(&self, id: &str, limit: Duration, output: &mut Clip) -> Result<Exit, Error> {
        let options =
            AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
        let mut attached = self.docker.attach_container(id, Some(options)).await?;
        self.docker.start_container(id, None).await?;
        let finished = async {
            while let Some(frame) = attached.output.next().await {
                output.push(frame?.as_ref());
            }
            match self.docker.wait_container(id, None).next().await {
                // bollard reports an exit code other than 0 as an error.
                None | Some(Ok(_) | Err(Error::DockerContainerWaitError { .. })) => Ok(()),
                Some(Err(error)) => Err(error),
            }
        };
        let Ok(finished) = timeout(limit, finished).await else { return Ok(Exit::TimedOut) };
        finished?;

        let state = self.docker.inspect_container(id, None).await?.state.unwrap_or_default();
        match state.exit_code.filter(|_| state.running == Some(false)) {
            Some(code) if code != 0 && state.oom_killed == Some(true) => Ok(Exit::OutOfMemory),
            Some(code) => Ok(Exit::Code(code as i32)),
            None => Err(Error::DockerStreamError { error: "the output ended before the command did".into() }),
        }
    }
}

#[async_trait]
impl Sandbox for Containers {
    fn path(&self) -> &str {
        WORKSPACE
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut Clip) -> Result<Exit, SandboxError> {
        let body = ContainerCreateBody { cmd: Some(vec![command.into()]), ..self.template.clone() };
        let id = self.docker.create_container(None, body).await.map_err(failed("create a container"))?.id;
        let mut abandoned = Abandoned(Some((self.docker.clone(), id.clone())));
        let exit = self.attend(&id, limit, output).await.map_err(failed("run a command"))?;
        engine::remove(&self.docker, &id).await?;
        abandoned.0 = None;
        Ok(exit)
    }

    async fn stop(&self) -> Result<(), SandboxError> {
        engine::remove_under(&self.docker, &self.layout.0).await
    }
}

/// Removes the container of a call that failed or was dropped.
struct Abandoned(Option<(Docker, String)>);

impl Drop for Abandoned {
    fn drop(&mut self) {
        if let (Some((docker, id)), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(async move {
                if let Err(error) = engine::remove(&docker, &id).await {
                    tracing::warn!(%error, id, "a container stays until its site is stopped");
                }
            });
        }
    }
}

fn confinement(layout: &Layout, config: &SandboxConfig, network: bool) -> HostConfig {
    let bind = |source: &Path, target: &str, read_only| Mount {
        typ: Some(MountType::BIND),
        source: Some(source.display().to_string()),
        target: Some(target.into()),
        read_only: Some(read_only),
        ..Default::default()
    };
    let writable = layout.mounts().map(|(folder, inside)| bind(&folder, inside, false));
    let memory = i64::try_from(config.memory_mib.saturating_mul(1 << 20)).unwrap_or(i64::MAX);
    HostConfig {
        mounts: Some(writable.into_iter().chain([bind(&layout.etc(), PROVIDED, true)]).collect()),
        network_mode: (!network).then(|| "none".into()),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        init: Some(true),
        // A quota, because Docker refuses `NanoCpus` above what the machine has.
        cpu_period: Some(CPU_PERIOD_MICROS),
        cpu_quota: Some((config.cpus * CPU_PERIOD_MICROS as f64) as i64),
        memory: Some(memory),
        memory_swap: Some(memory),
        pids_limit: Some(i64::try_from(config.processes).unwrap_or(i64::MAX)),
        // The engine would otherwise keep all output on disk.
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        ..Default::default()
    }
}

/// Gives the site's folders to the user that commands run as, and returns that user.
fn hand_over(layout: &Layout) -> Result<String, SandboxError> {
    if !geteuid().is_root() {
        return Ok(format!("{}:{}", geteuid().as_raw(), getegid().as_raw()));
    }
    for folder in layout.mounts().map(|(folder, _)| folder).into_iter().chain([layout.etc()]) {
        files::give(&folder, UNPRIVILEGED).map_err(SandboxError::files("change the owner of", &folder))?;
    }
    Ok(format!("{UNPRIVILEGED}:{UNPRIVILEGED}"))
}

fn variables(host: &Host, layout: &Layout, network: bool) -> Result<Variables, SandboxError> {
    let mut variables = host::defaults(HOME.as_ref());
    if network {
        variables.extend(host.addresses());
        for (name, file) in host.certificates().filter(|(_, path)| path.is_file()) {
            fs::copy(&file, layout.etc().join(name)).map_err(SandboxError::files("copy", &file))?;
            variables.insert(name.into(), format!("{PROVIDED}/{name}"));
        }
    }
    Ok(variables)
}
