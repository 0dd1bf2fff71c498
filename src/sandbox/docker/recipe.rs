//! The one form that our containers have. Nothing else composes one.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use bollard::models::{
    ContainerCreateBody, ExecConfig, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType,
};
use rustix::process::geteuid;

use super::engine::{REPO_LABEL, SITE_LABEL};
use crate::domain::environment::{Resources, Segment};
use crate::sandbox::host::{self, HOME_PROGRAMS, Host, Variables};
use crate::sandbox::port::{HOME, Layout, PROVIDED};
use crate::sandbox::{SandboxError, files};

const NOBODY: (u32, u32) = (65534, 65534);
const CPU_PERIOD_MICROS: i64 = 100_000;

/// Process 1, which no command can kill. It reaps orphans while it waits, and ends with its input.
const KEEPER: &str = "until (read -r _; :); do :; done 2>/dev/null";

/// Runs the command `$2` with `$1` before the image's PATH, and kills what it leaves behind. Then it reports the
/// kernel's counters, of either version of cgroups, on a standard error that the command did not have.
const WRAPPER: &str = r#"
(
  exec 2>&1
  cd /sandbox/workspace || exit 126
  [ ! -f /sandbox/etc/variables ] || { . /sandbox/etc/variables; /sandbox/etc/relay; }
  PATH="$1:$PATH"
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

pub struct Recipe {
    pub image: String,
    /// The single mount.
    pub folder: PathBuf,
    repo: Segment,
    resources: Resources,
    owner: (u32, u32),
}

impl Recipe {
    /// Commands run as the folder's owner, who may not be root.
    pub fn new(image: &str, folder: PathBuf, repo: &Segment, resources: Resources) -> Result<Self, SandboxError> {
        let found = folder.symlink_metadata().map_err(SandboxError::files("look at", &folder))?;
        if found.uid() == 0 {
            let problem = format!("{} belongs to root, and no container runs as root.", folder.display());
            return Err(SandboxError::Refused(problem));
        }
        Ok(Self { image: image.into(), folder, repo: repo.clone(), resources, owner: (found.uid(), found.gid()) })
    }

    pub fn container(&self) -> ContainerCreateBody {
        let (folder, Resources { millicpus, memory_mib, processes }) =
            (self.folder.display().to_string(), self.resources);
        let mut variables = host::defaults(HOME.as_ref());
        variables.insert("TMPDIR".into(), "/sandbox/tmp".into());
        let mount = Mount {
            typ: Some(MountType::BIND),
            source: Some(folder.clone()),
            target: Some("/sandbox".into()),
            ..Default::default()
        };
        let memory = (memory_mib << 20).cast_signed();
        ContainerCreateBody {
            image: Some(self.image.clone()),
            entrypoint: Some(["/bin/sh", "-c", KEEPER].map(String::from).into()),
            user: Some(format!("{}:{}", self.owner.0, self.owner.1)),
            env: Some(variables.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            working_dir: Some("/".into()),
            labels: Some(HashMap::from([(SITE_LABEL.into(), folder), (REPO_LABEL.into(), self.repo.to_string())])),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
            open_stdin: Some(true),
            stdin_once: Some(true),
            host_config: Some(HostConfig {
                mounts: Some(vec![mount]),
                network_mode: Some("none".into()),
                cap_drop: Some(vec!["ALL".into()]),
                security_opt: Some(vec!["no-new-privileges".into()]),
                // The engine's own would leave the keeper to be killed with the rest.
                init: Some(false),
                // A quota, because Docker refuses `NanoCpus` above what the machine has.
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

pub fn exec(command: &str) -> ExecConfig {
    let programs = HOME_PROGRAMS.map(|folder| format!("{HOME}/{folder}")).join(":");
    ExecConfig {
        cmd: Some(["/bin/sh", "-c", WRAPPER, "sh", &programs, command].map(String::from).into()),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        ..Default::default()
    }
}

/// Blocking. Readies a site's folder for its container. What goes with a `proxy` is put in a file there, since
/// nobody can tell the broker of variables.
pub fn provide(host: &Host, layout: &Layout, proxy: Option<Variables>) -> Result<(), SandboxError> {
    if let Some(mut variables) = proxy {
        variables.extend(host.indexes());
        for (name, file) in host.certificates().filter(|(_, path)| path.is_file()) {
            fs::copy(&file, layout.etc().join(name)).map_err(SandboxError::files("copy", &file))?;
            variables.insert(name.into(), format!("{PROVIDED}/{name}"));
        }
        let export = |(name, value): (String, String)| format!("export {name}='{}'\n", value.replace('\'', r"'\''"));
        let script: String = variables.into_iter().map(export).collect();
        fs::write(layout.etc().join("variables"), script).map_err(SandboxError::files("write in", &layout.0))?;
    }
    if !geteuid().is_root() {
        return Ok(());
    }
    let around = layout.0.parent().and_then(|root| root.metadata().ok()).filter(|root| root.uid() != 0);
    let owner = around.map_or(NOBODY, |root| (root.uid(), root.gid()));
    files::give(&layout.0, owner).map_err(SandboxError::files("change the owner of", &layout.0))
}
