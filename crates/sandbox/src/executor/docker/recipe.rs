//! The configuration of each container that we create. No other module writes one.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use bollard::models::{
    ContainerCreateBody, ExecConfig, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
};
use rustix::process::geteuid;

use super::engine::{REPO_LABEL, SANDBOX_LABEL, UserMapping};
use crate::environment::provide::PRELUDE;
use crate::host::{self, HOME_PROGRAMS};
use crate::layout::{HOME, SandboxLayout};
use crate::{SandboxError, files};
use forgecrew_domain::environment::{Build, Resources, Segment, Service};

const NOBODY: (u32, u32) = (65534, 65534);
const CPU_PERIOD_MICROS: i64 = 100_000;

/// This script is process 1, which no command can kill. It reaps orphans while it waits, and ends with its input.
const INIT_SCRIPT: &str = "until (read -r _; :); do :; done 2>/dev/null";

/// This script evaluates `$3`, runs the command `$2` with `$1` after the image's PATH, and kills what the command
/// leaves behind. It then reports the kernel's counters, of either version of cgroups, on a standard error that the
/// command did not have.
const WRAPPER_SCRIPT: &str = r#"
(
  exec 2>&1
  cd /sandbox/workspace || exit 126
  eval "$3"
  PATH="$PATH:$1"
  ! command -v bash >/dev/null || exec bash -c -- "$2"
  exec sh -c -- "$2"
)
code=$?
kill -9 -1
for file in memory.events pids.events memory/memory.oom_control pids/pids.events; do
  [ ! -r "/sys/fs/cgroup/$file" ] || while read -r line; do echo "${file#*/} $line"; done <"/sys/fs/cgroup/$file"
done >&2
echo end >&2
exit $code
"#;

pub(crate) struct Recipe {
    pub image: String,
    /// The sandbox's folder, which is the container's only mount.
    pub folder: PathBuf,
    repo: Segment,
    resources: Resources,
    owner: (u32, u32),
    pub users: UserMapping,
    /// The container has a proxy, and is on another kernel than that.
    pub needs_a_bridge: bool,
    pub services: Vec<Service>,
    /// How to make the image, if the engine lacks it.
    pub build: Option<Build>,
}

impl Recipe {
    /// Commands run as the folder's owner, who must not be root.
    pub(crate) fn new(
        image: &str,
        folder: PathBuf,
        repo: &Segment,
        resources: Resources,
    ) -> Result<Self, SandboxError> {
        let found = folder.symlink_metadata().map_err(SandboxError::files("look at", &folder))?;
        if found.uid() == 0 {
            let problem = format!("{} belongs to root, and no container runs as root.", folder.display());
            return Err(SandboxError::Refused(problem));
        }
        let image = image.into();
        let repo = repo.clone();
        let owner = (found.uid(), found.gid());
        Ok(Self {
            image,
            folder,
            repo,
            resources,
            owner,
            users: UserMapping::Same,
            needs_a_bridge: false,
            services: Vec::new(),
            build: None,
        })
    }

    pub(crate) fn with(self, services: &[Service], build: Option<&Build>) -> Self {
        Self { services: services.into(), build: build.cloned(), ..self }
    }

    /// Configures the container that holds the loopback which a sandbox shares with its services. It also holds the
    /// services' processes, which end when it does.
    pub(crate) fn holder(&self) -> ContainerCreateBody {
        let usual = self.container(None);
        let names = self.services.iter().map(|service| format!("{}:127.0.0.1", service.name)).collect();
        let host_config =
            usual.host_config.clone().map(|it| HostConfig { mounts: None, extra_hosts: Some(names), ..it });
        ContainerCreateBody { host_config, ..usual }
    }

    /// Configures a service's container. It runs as its image says, with no mount, and with only the rights that a
    /// start-up script needs to drop its own.
    pub(crate) fn service(&self, service: &Service, holder: &str) -> ContainerCreateBody {
        const RIGHTS: [&str; 6] = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "NET_BIND_SERVICE", "SETGID", "SETUID"];
        let ContainerCreateBody { labels, healthcheck, host_config, .. } = self.container(Some(holder));
        let log = HashMap::from([("max-size".into(), "1m".into())]);
        let command: Vec<_> = service.command.iter().map(ToString::to_string).collect();
        ContainerCreateBody {
            image: Some(service.image.clone()),
            env: Some(service.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            cmd: if command.is_empty() { None } else { Some(command) },
            labels,
            healthcheck,
            host_config: host_config.map(|usual| HostConfig {
                mounts: None,
                pid_mode: usual.network_mode.clone(),
                cap_add: Some(RIGHTS.map(String::from).into()),
                log_config: Some(HostConfigLogConfig { typ: Some("json-file".into()), config: Some(log) }),
                ..usual
            }),
            ..Default::default()
        }
    }

    /// Configures the container in which commands run. With a `holder`, it shares that container's loopback.
    pub(crate) fn container(&self, holder: Option<&str>) -> ContainerCreateBody {
        let folder = self.folder.display().to_string();
        let Resources { millicpus, memory_mib, processes } = self.resources;
        let mut variables = host::defaults(HOME.as_ref());
        variables.insert("TMPDIR".into(), "/sandbox/tmp".into());
        let mount = Mount {
            typ: Some(MountType::BIND),
            source: Some(folder.clone()),
            target: Some("/sandbox".into()),
            ..Default::default()
        };
        let memory = (memory_mib << 20).cast_signed();
        let (user, group) = if self.users == UserMapping::RootIsTheUser { (0, 0) } else { self.owner };
        let mut security_options = vec!["no-new-privileges".to_owned()];
        let mut user_namespace = None;
        if self.users == UserMapping::KeptOnRequest {
            user_namespace = Some(holder.map_or("keep-id".into(), |id| format!("container:{id}")));
            // SELinux would keep the container from its folder, and from the proxy's socket there.
            security_options.push("label=disable".into());
        }
        ContainerCreateBody {
            image: Some(self.image.clone()),
            entrypoint: Some(["/bin/sh", "-c", INIT_SCRIPT].map(String::from).into()),
            user: Some(format!("{user}:{group}")),
            env: Some(variables.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some("/".into()),
            labels: Some(HashMap::from([(SANDBOX_LABEL.into(), folder), (REPO_LABEL.into(), self.repo.to_string())])),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(HostConfig {
                mounts: Some(vec![mount]),
                network_mode: Some(holder.map_or("none".into(), |id| format!("container:{id}"))),
                cap_drop: Some(vec!["ALL".into()]),
                security_opt: Some(security_options),
                userns_mode: user_namespace,
                // With the engine's own init as process 1, ours would be killed with the rest.
                init: Some(false),
                // This is a quota because Docker refuses `NanoCpus` above what the machine has.
                cpu_period: Some(CPU_PERIOD_MICROS),
                cpu_quota: Some(millicpus.cast_signed() * CPU_PERIOD_MICROS / 1000),
                memory: Some(memory),
                memory_swap: Some(memory),
                pids_limit: Some(processes.cast_signed()),
                log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
                ..Default::default()
            }),
            ..Default::default()
        }
    }
}

pub(crate) fn exec(command: &str) -> ExecConfig {
    let programs = HOME_PROGRAMS.map(|folder| format!("{HOME}/{folder}")).join(":");
    ExecConfig {
        cmd: Some(["/bin/sh", "-c", WRAPPER_SCRIPT, "sh", &programs, command, PRELUDE].map(String::from).into()),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..Default::default()
    }
}

/// Gives a sandbox's folder to another user if the bot is root, since no container runs as root. This blocks.
pub(crate) fn hand_over(layout: &SandboxLayout) -> Result<(), SandboxError> {
    if !geteuid().is_root() {
        return Ok(());
    }
    let root_folder = layout.0.parent().and_then(|root| root.metadata().ok()).filter(|root| root.uid() != 0);
    let owner = root_folder.map_or(NOBODY, |root| (root.uid(), root.gid()));
    files::change_owner(&layout.0, owner).map_err(SandboxError::files("change the owner of", &layout.0))
}
