//! Where a run's commands execute. A *sandbox* is one workspace together with the executor that confines its commands.
//!
//! On disk, a sandbox is the folder `ROOT/RUN-NAME`, and `RUN-NAME` is its id. The folder is a cache. Calls for one run
//! come one at a time, from the holder of the run's lease.

mod as_base64;
pub mod broker;
mod environment;
mod error;
mod executor;
mod files;
mod host;
mod layout;
mod proxy;
pub mod runner;
mod sandboxed_workspace;
mod setup;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
pub mod workspace;

use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use self::environment::choose::Wanted;
pub use self::environment::lifecycle::EnvironmentStatus;
pub use self::error::{SandboxError, ending};
use self::host::Host;
pub use self::sandboxed_workspace::SandboxedWorkspace;
pub use self::setup::Setup;
use forgecrew_config::SandboxConfig;
use forgecrew_domain::environment::{Confinement, Environment, Mode, Root, Segment};
use forgecrew_domain::ids::CommitId;
use forgecrew_git::Mirror;

/// Starts and removes sandboxes, on this machine or through a broker or a runner.
pub struct Sandboxes {
    root: PathBuf,
    config: SandboxConfig,
    host: Host,
    broker: OnceLock<broker::Client>,
    /// The certificate authorities that this machine trusts, as PEM.
    authorities: OnceLock<String>,
}

/// What all sandboxes of one run have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SandboxSpec {
    pub run: Segment,
    pub repo: Segment,
    /// `None` gives a workspace in which nothing can be executed.
    pub environment: Option<Environment>,
    pub confinement: Confinement,
    /// Results of `setup` that were made under another stamp are not used.
    pub stamp: String,
    pub base: CommitId,
    pub command_seconds: u64,
    pub output_bytes: usize,
}

impl SandboxSpec {
    /// Whether commands use this machine's own toolchains, and not an image's.
    fn is_on_the_machine(&self) -> bool {
        self.environment.as_ref().and_then(Environment::image).is_none()
    }
}

/// A run's `SandboxSpec`, with where its code comes from and where its sandboxes go.
#[derive(Clone)]
pub struct SandboxTarget {
    pub spec: SandboxSpec,
    pub mirror: Mirror,
    /// This is set if the run's sandboxes are on a runner.
    pub link: Option<runner::Link>,
}

impl Sandboxes {
    /// `root` is a folder directly within the data folder.
    pub fn new(root: PathBuf, config: SandboxConfig) -> Self {
        // An engine knows a container's folder by its real path.
        let real = root.parent().and_then(|data| Some(data.canonicalize().ok()?.join(root.file_name()?)));
        let root = real.or_else(|| std::path::absolute(&root).ok()).unwrap_or(root);
        Self { root, config, host: Host::current(), broker: OnceLock::new(), authorities: OnceLock::new() }
    }

    /// Returns the folder that holds the sandboxes of this environment.
    fn root_of(&self, environment: Option<&Environment>) -> Result<PathBuf, SandboxError> {
        if !is_mounted(environment) {
            return Ok(self.root.clone());
        }
        let root = self.config.broker.as_ref().and_then(|broker| broker.mounted_root.as_ref());
        let root = root.ok_or_else(|| self.not_offered(Mode::Mounted))?;
        root.canonicalize().map_err(|cause| SandboxError::Unavailable {
            problem: format!("`mounted_root` under `[broker]` is {}, which cannot be used ({cause})", root.display()),
            remedy: "Make that folder, or name another.",
        })
    }

    fn broker(&self) -> Result<&broker::Client, SandboxError> {
        if let Some(client) = self.broker.get() {
            return Ok(client);
        }
        let config = self.config.broker.as_ref().ok_or_else(|| self.not_offered(Mode::Container))?;
        let client = broker::Client::new(config, &|name| self.host.0.get(name).cloned())?;
        Ok(self.broker.get_or_init(|| client))
    }

    fn not_offered(&self, mode: Mode) -> SandboxError {
        let lacks = self.config.lacks(mode).unwrap_or_default();
        SandboxError::Refused(format!("The mode `{}` needs {lacks} in forgecrew.toml.", mode.name()))
    }
}

fn is_mounted(environment: Option<&Environment>) -> bool {
    matches!(environment, Some(Environment::Broker { root: Root::Mounted, .. }))
}

/// Whether `id` is the id of this sandbox, or of its run.
fn belongs_to(sandbox_id: &str, id: &str) -> bool {
    sandbox_id.strip_prefix(id).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
}
