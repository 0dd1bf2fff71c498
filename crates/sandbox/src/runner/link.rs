//! The server's line to one runner, for one run.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::Request;
use super::remote::Remote;
use crate::error::Failure;
use crate::{EnvironmentStatus, SandboxError, SandboxTarget, SandboxedWorkspace, Setup};
use forgecrew_domain::action::CommandOutcome;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::{RepoKey, RunId, TreeId};
use forgecrew_store::{Runner, RunnerCall, Store, StoreError};

/// How soon a reply is noticed that came to another replica.
const POLL: Duration = Duration::from_millis(250);
/// Besides the time of its commands, a call may take this long, as when an image is pulled.
const ALLOWANCE: Duration = Duration::from_secs(25 * 60);

type Result<T> = std::result::Result<T, SandboxError>;

/// It holds for one start of the runner's process, since sites do not outlast that.
#[derive(Clone)]
pub struct Link {
    pub store: Arc<Store>,
    /// Rung when this process has stored a call or a reply.
    pub bell: watch::Sender<()>,
    pub runner: Runner,
    pub repo: RepoKey,
    pub run: RunId,
}

impl Link {
    pub(crate) async fn bring_up(&self, place: &SandboxTarget, is_proven: bool) -> Result<String> {
        if let Some(build) = &place.order.confinement.build {
            self.deliver(place, vec![build.tree.clone()]).await?;
        }
        self.call(&Request::BringUp { order: place.order.clone(), is_proven }, Duration::ZERO).await
    }

    pub(crate) async fn set_up(&self, place: &SandboxTarget, setup: &Setup) -> Result<Option<CommandOutcome>> {
        // It would go on without the credentials.
        if let (Some(name), false) = (setup.registries.first(), self.runner.offers.iter().any(|it| it == "registries"))
        {
            return Err(SandboxError::Refused(format!(
                "`setup` needs the registry `{name}`, and the runner `{}` has none. Add it to the runner's own \
                 forgecrew.toml, and start the runner again.",
                self.runner.name
            )));
        }
        self.deliver_for_setup(place, setup).await?;
        self.call(&Request::SetUp { order: place.order.clone(), setup: setup.clone() }, time_for(place, Some(setup)))
            .await
    }

    pub(crate) async fn check_setup(&self, place: &SandboxTarget, name: &str, setup: &Setup) -> Result<()> {
        self.deliver_for_setup(place, setup).await?;
        let (order, name) = (place.order.clone(), name.parse().map_err(SandboxError::Misuse)?);
        self.call(&Request::CheckSetup { order, name, setup: setup.clone() }, time_for(place, Some(setup))).await
    }

    async fn deliver_for_setup(&self, place: &SandboxTarget, setup: &Setup) -> Result<()> {
        self.deliver(&setup.place_within(place), setup.trees().cloned().collect()).await
    }

    pub(crate) async fn open(
        &self,
        place: &SandboxTarget,
        name: &str,
        tree: &TreeId,
        setup: Option<&Setup>,
    ) -> Result<SandboxedWorkspace> {
        if let Some(setup) = setup {
            self.deliver_for_setup(place, setup).await?;
        }
        self.deliver(place, vec![tree.clone()]).await?;
        let (order, name) = (place.order.clone(), name.parse::<Segment>().map_err(SandboxError::Misuse)?);
        let time_limit = Duration::from_secs(order.command_seconds);
        let open = Request::Open { order, name: name.clone(), tree: tree.clone(), setup: setup.cloned() };
        let (path, failed_build) = self.call(&open, time_for(place, setup)).await?;
        let remote = Arc::new(Remote::new(self.clone(), place, name, path, tree.clone()));
        Ok(SandboxedWorkspace {
            workspace: remote.clone(),
            sandbox: Some(remote),
            layout: None,
            proxy: None,
            time_limit,
            failed_build,
        })
    }

    /// Removes all of the run's sites.
    pub async fn clear(&self) -> Result<()> {
        self.call(&Request::Clear { run: self.run.segment() }, Duration::ZERO).await
    }

    pub async fn discard(&self) -> Result<()> {
        self.call(&Request::Discard { repo: self.repo.segment() }, Duration::ZERO).await
    }

    pub async fn observe(&self) -> Result<EnvironmentStatus> {
        self.call(&Request::Observe { repo: self.repo.segment() }, Duration::ZERO).await
    }

    /// `name` is the folder's path. What could not be part of one is replaced.
    pub async fn copy(&self, place: &SandboxTarget, tree: &TreeId, name: &str) -> Result<()> {
        let tidy = |part: &str| {
            let part = part.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
            part.trim_start_matches(['.', '_', '-']).chars().take(64).collect::<String>().parse().ok()
        };
        let folders = name.split('/').filter_map(tidy).collect();
        self.deliver(place, vec![tree.clone()]).await?;
        self.call(&Request::Copy { repo: self.repo.segment(), tree: tree.clone(), folders }, Duration::ZERO).await
    }

    /// Dropping the future calls the work off.
    pub(super) async fn call<T: DeserializeOwned>(&self, request: &Request, commands: Duration) -> Result<T> {
        let (Self { store, runner, .. }, mut bell) = (self, self.bell.subscribe());
        let lost = |what: &str| SandboxError::Interrupted(format!("The runner `{}` {what}.", runner.name));
        let request = serde_json::to_vec(request).map_err(|_| SandboxError::Misuse("A call has no JSON form"))?;
        let placed = store.place_call(runner, &self.repo, &self.run, request).await?;
        let pending = Pending(self.clone(), placed.ok_or_else(|| lost("no longer serves this repository"))?);
        self.bell.send_replace(());
        let deadline = Instant::now() + ALLOWANCE + commands;
        let reply = loop {
            match store.call(pending.1).await? {
                RunnerCall::Answered(reply) => break reply,
                RunnerCall::CalledOff => return Err(lost("no longer serves this repository")),
                RunnerCall::Open if Instant::now() > deadline => return Err(lost("took too long")),
                RunnerCall::Open => {}
            }
            match store.runner(&runner.id).await? {
                Some(now) if now.online && now.session != runner.session => return Err(lost("was restarted")),
                Some(now) if now.online => drop(timeout(POLL, bell.changed()).await),
                _ => return Err(lost("has gone away")),
            }
        };
        match serde_json::from_slice::<std::result::Result<T, Failure>>(&reply) {
            Ok(Err(Failure::Down(problem) | Failure::Interrupted(problem))) => {
                Err(lost(&format!("says: {}", problem.trim_end_matches('.'))))
            }
            Ok(Err(Failure::Refused(problem))) => {
                Err(SandboxError::Refused(format!("On the runner `{}`: {problem}", runner.name)))
            }
            Ok(reply) => Ok(reply?),
            Err(_) => Err(SandboxError::Refused(format!(
                "The runner `{}` gave a reply that makes no sense. Upgrade it.",
                runner.name
            ))),
        }
    }
}

fn time_for(place: &SandboxTarget, setup: Option<&Setup>) -> Duration {
    // They may be run, and then replayed, each time with a few of our own.
    let commands = setup.map_or(0, |setup| 2 * (setup.commands.len() + 3) + setup.build.len());
    Duration::from_secs(place.order.command_seconds * commands as u64)
}

/// Ends a call, answered or not.
struct Pending(Link, i64);

impl Drop for Pending {
    fn drop(&mut self) {
        let (store, bell, id) = (self.0.store.clone(), self.0.bell.clone(), self.1);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            // If this fails, the run's next call or the sweep ends it.
            runtime.spawn(async move { store.end_call(id).await.map(|()| bell.send_replace(())) });
        }
    }
}

impl From<StoreError> for SandboxError {
    fn from(error: StoreError) -> Self {
        Self::Interrupted(error.to_string())
    }
}
