//! The server's line to one runner, for one run.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::remote::RemoteSandbox;
use super::{Capability, Request};
use crate::error::WireError;
use crate::{EnvironmentStatus, SandboxError, SandboxTarget, SandboxedWorkspace, Setup};
use forgecrew_domain::action::CommandOutcome;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::{RepoKey, RunId, TreeId};
use forgecrew_store::{Runner, RunnerCall, Store, StoreError};

/// The store is read this often, which is how a reply that came to another replica is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Besides the time of its commands, a call may take this long, as when an image is pulled.
const ALLOWANCE: Duration = Duration::from_secs(25 * 60);

type Result<T> = std::result::Result<T, SandboxError>;

/// A link holds for one start of the runner's process, since sandboxes do not outlast that.
#[derive(Clone)]
pub struct Link {
    pub store: Arc<Store>,
    /// Signals that this process has stored a call or a reply, or ended a call.
    pub calls_changed: watch::Sender<()>,
    pub runner: Runner,
    pub repo: RepoKey,
    pub run: RunId,
}

impl Link {
    pub fn offers(&self, capability: Capability) -> bool {
        self.runner.offers.iter().any(|offer| offer == capability.name())
    }

    pub(crate) async fn bring_up(&self, target: &SandboxTarget, is_proven: bool) -> Result<String> {
        if let Some(build) = &target.spec.confinement.build {
            self.deliver(target, vec![build.tree.clone()]).await?;
        }
        self.call(&Request::BringUp { spec: target.spec.clone(), is_proven }, Duration::ZERO).await
    }

    pub(crate) async fn set_up(&self, target: &SandboxTarget, setup: &Setup) -> Result<Option<CommandOutcome>> {
        // A runner with no registries would go on without the credentials.
        if let Some(name) = setup.registries.first()
            && !self.offers(Capability::Registries)
        {
            return Err(SandboxError::Refused(format!(
                "`setup` needs the registry `{name}`, and the runner `{}` has none. Add it to the runner's own \
                 forgecrew.toml, and start the runner again.",
                self.runner.name
            )));
        }
        self.deliver_for_setup(target, setup).await?;
        let request = Request::SetUp { spec: target.spec.clone(), setup: setup.clone() };
        self.call(&request, time_for_commands(target, Some(setup))).await
    }

    pub(crate) async fn check_setup(&self, target: &SandboxTarget, name: &str, setup: &Setup) -> Result<()> {
        self.deliver_for_setup(target, setup).await?;
        let spec = target.spec.clone();
        let name = name.parse().map_err(SandboxError::Misuse)?;
        self.call(&Request::CheckSetup { spec, name, setup: setup.clone() }, time_for_commands(target, Some(setup)))
            .await
    }

    async fn deliver_for_setup(&self, target: &SandboxTarget, setup: &Setup) -> Result<()> {
        self.deliver(&setup.target_at_head(target), setup.trees().cloned().collect()).await
    }

    pub(crate) async fn open(
        &self,
        target: &SandboxTarget,
        name: &str,
        tree: &TreeId,
        setup: Option<&Setup>,
    ) -> Result<SandboxedWorkspace> {
        if let Some(setup) = setup {
            self.deliver_for_setup(target, setup).await?;
        }
        self.deliver(target, vec![tree.clone()]).await?;
        let spec = target.spec.clone();
        let name = name.parse::<Segment>().map_err(SandboxError::Misuse)?;
        let time_limit = Duration::from_secs(spec.command_seconds);
        let open = Request::Open { spec, name: name.clone(), tree: tree.clone(), setup: setup.cloned() };
        let (path, failed_build) = self.call(&open, time_for_commands(target, setup)).await?;
        let remote = Arc::new(RemoteSandbox::new(self.clone(), target, name, path, tree.clone()));
        Ok(SandboxedWorkspace {
            workspace: remote.clone(),
            executor: Some(remote),
            layout: None,
            proxy: None,
            time_limit,
            failed_build,
            may_have_a_server: false.into(),
        })
    }

    /// Removes all of the run's sandboxes.
    pub async fn clear(&self) -> Result<()> {
        self.call(&Request::Clear { run: self.run.segment() }, Duration::ZERO).await
    }

    pub async fn discard(&self) -> Result<()> {
        self.call(&Request::Discard { repo: self.repo.segment() }, Duration::ZERO).await
    }

    pub async fn observe(&self) -> Result<EnvironmentStatus> {
        self.call(&Request::Observe { repo: self.repo.segment() }, Duration::ZERO).await
    }

    /// Copies `tree` to the folder `name` in the runner's `--mirror`. Characters that do not fit a path are replaced.
    pub async fn copy(&self, target: &SandboxTarget, tree: &TreeId, name: &str) -> Result<()> {
        let to_segment = |part: &str| {
            let part = part.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
            part.trim_start_matches(['.', '_', '-']).chars().take(64).collect::<String>().parse().ok()
        };
        let folders = name.split('/').filter_map(to_segment).collect();
        self.deliver(target, vec![tree.clone()]).await?;
        self.call(&Request::Copy { repo: self.repo.segment(), tree: tree.clone(), folders }, Duration::ZERO).await
    }

    /// Has the runner carry out a request whose commands may take `command_time`. Dropping the future cancels it.
    pub(super) async fn call<T: DeserializeOwned>(&self, request: &Request, command_time: Duration) -> Result<T> {
        let calls_changed = self.calls_changed.subscribe();
        let request = serde_json::to_vec(request).map_err(|_| SandboxError::Misuse("A call has no JSON form"))?;
        let Some(id) = self.store.place_call(&self.runner, &self.repo, &self.run, request).await? else {
            return Err(self.interrupted("no longer serves this repository"));
        };
        let _pending = PendingCall { link: self.clone(), id };
        self.calls_changed.send_replace(());
        let deadline = Instant::now() + ALLOWANCE + command_time;
        let reply = self.wait_for_reply(id, deadline, calls_changed).await?;
        self.parse_reply(&reply)
    }

    async fn wait_for_reply(
        &self,
        id: i64,
        deadline: Instant,
        mut calls_changed: watch::Receiver<()>,
    ) -> Result<Vec<u8>> {
        loop {
            match self.store.call(id).await? {
                RunnerCall::Answered(reply) => return Ok(reply),
                RunnerCall::CalledOff => return Err(self.interrupted("no longer serves this repository")),
                RunnerCall::Open if Instant::now() > deadline => return Err(self.interrupted("took too long")),
                RunnerCall::Open => {}
            }
            let Some(runner) = self.store.runner(&self.runner.id).await?.filter(|runner| runner.online) else {
                return Err(self.interrupted("has gone away"));
            };
            if runner.session != self.runner.session {
                return Err(self.interrupted("was restarted"));
            }
            let _ = timeout(POLL_INTERVAL, calls_changed.changed()).await;
        }
    }

    fn parse_reply<T: DeserializeOwned>(&self, reply: &[u8]) -> Result<T> {
        let name = &self.runner.name;
        match serde_json::from_slice::<std::result::Result<T, WireError>>(reply) {
            Ok(Err(WireError::Down(problem) | WireError::Interrupted(problem))) => {
                Err(self.interrupted(&format!("says: {}", problem.trim_end_matches('.'))))
            }
            Ok(Err(WireError::Refused(problem))) => {
                Err(SandboxError::Refused(format!("On the runner `{name}`: {problem}")))
            }
            Ok(reply) => Ok(reply?),
            Err(_) => {
                Err(SandboxError::Refused(format!("The runner `{name}` gave a reply that makes no sense. Upgrade it.")))
            }
        }
    }

    /// `what_happened` completes the sentence "The runner ...".
    fn interrupted(&self, what_happened: &str) -> SandboxError {
        SandboxError::Interrupted(format!("The runner `{}` {what_happened}.", self.runner.name))
    }
}

fn time_for_commands(target: &SandboxTarget, setup: Option<&Setup>) -> Duration {
    // The commands of `setup` may be run and then replayed, each time with a few commands of our own.
    let commands = setup.map_or(0, |setup| 2 * (setup.commands.len() + 3) + setup.build.len());
    Duration::from_secs(target.spec.command_seconds * commands as u64)
}

/// Dropping it ends the call, whether or not that was answered.
struct PendingCall {
    link: Link,
    id: i64,
}

impl Drop for PendingCall {
    fn drop(&mut self) {
        let store = self.link.store.clone();
        let calls_changed = self.link.calls_changed.clone();
        let id = self.id;
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            // If this fails, the run's next call or the sweep ends it.
            runtime.spawn(async move { store.end_call(id).await.map(|()| calls_changed.send_replace(())) });
        }
    }
}

impl From<StoreError> for SandboxError {
    fn from(error: StoreError) -> Self {
        Self::Interrupted(error.to_string())
    }
}
