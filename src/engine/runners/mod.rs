//! The server's side of runners: who may connect, what each is told, and which one a run gets.

mod ci_jobs;
mod sessions;

use std::sync::Arc;

use forgecrew_config::Config;
use forgecrew_crew::Run;
use forgecrew_domain::environment::{Environment, StallReason};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::people::Role;
use forgecrew_forge::ForgeError;
use forgecrew_plumbing::random;
use forgecrew_sandbox::runner::Link;
use forgecrew_store::{Runner, Store, StoreError};

use super::StepError;
use super::repositories::forges::Forges;
use super::runtime::wakeups::Wakeups;

#[derive(Clone)]
pub struct RunnerHub {
    store: Arc<Store>,
    config: Arc<Config>,
    forges: Forges,
    wakeups: Wakeups,
}

/// Why a runner is turned away. Its terminal shows the words.
#[derive(Debug)]
pub enum RunnerRejection {
    CutOff,
    Refused(String),
    /// The runner may try again.
    Busy(String),
}

impl RunnerRejection {
    fn refused(why: &str) -> Self {
        Self::Refused(why.into())
    }
}

impl From<StepError> for RunnerRejection {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Transient { message, .. } => Self::Busy(message),
            StepError::Fatal { message, .. } => Self::Refused(message),
        }
    }
}

impl From<StoreError> for RunnerRejection {
    fn from(error: StoreError) -> Self {
        StepError::from(error).into()
    }
}

impl From<ForgeError> for RunnerRejection {
    fn from(error: ForgeError) -> Self {
        StepError::from(error).into()
    }
}

/// A runner that can take a run.
pub struct PickedRunner {
    pub runner: Runner,
    /// The environment that has been seen to work on it.
    pub verified_for: Option<String>,
}

impl RunnerHub {
    pub fn new(store: &Arc<Store>, config: &Arc<Config>, forges: &Forges, wakeups: &Wakeups) -> Self {
        Self { store: store.clone(), config: config.clone(), forges: forges.clone(), wakeups: wakeups.clone() }
    }

    /// A run stays with its runner while it can.
    pub async fn pick(
        &self,
        run: &Run,
        environment: &Environment,
    ) -> Result<Result<PickedRunner, StallReason>, StepError> {
        let repo = &run.start.repo;
        let all = self.store.runners_of(repo).await?;
        let mut all: Vec<_> =
            all.into_iter().map(|(runner, verified_for)| PickedRunner { runner, verified_for }).collect();
        if let Environment::Runner { job: Some(workflow), .. } = environment {
            if self.audience().is_none() {
                return Err(StepError::fatal(
                    Origin::Infra,
                    "A CI job needs `url` under `[runners]` in forgecrew.toml.",
                ));
            }
            let job = all.into_iter().find(|job| job.runner.online && job.runner.run.as_ref() == Some(&run.start.run));
            return Ok(job.ok_or(StallReason::Job { workflow: workflow.clone() }));
        }

        let needed = environment.needs();
        all.retain(|picked| picked.runner.run.is_none());
        let mut paired = all.len();
        all.retain(|PickedRunner { runner, .. }| {
            runner.online && needed.iter().all(|need| runner.offers.iter().any(|offer| offer == need))
        });
        let last_used = run.sandbox.runner.as_ref().map(|runner| &runner.id);
        all.sort_by_cached_key(|picked| (last_used != Some(&picked.runner.id), random::bytes::<1>()));
        for picked in all {
            if self.confirm_grant(&picked.runner, repo).await? {
                return Ok(Ok(picked));
            }
            paired -= 1;
        }
        Ok(Err(StallReason::Runner { needs: needed.into_iter().map(Into::into).collect(), paired }))
    }

    /// Takes the repository away from a runner whose person is no longer a maintainer there.
    pub async fn confirm_grant(&self, runner: &Runner, repo: &RepoKey) -> Result<bool, StepError> {
        let Some((_, person)) = &runner.owner else { return Ok(false) };
        if self.forges.of(repo)?.role(&repo.id, person).await? >= Role::Maintainer {
            return Ok(true);
        }
        tracing::warn!(%repo, runner = runner.id, "withdrawn, as {} is no longer a maintainer there", person.login);
        let mut tx = self.store.begin().await?;
        tx.withdraw(&runner.named(), repo, None).await?;
        tx.commit().await?;
        Ok(false)
    }

    pub async fn revoke(&self, runner: &Runner) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        tx.revoke_runner(runner).await?;
        tx.commit().await
    }

    pub fn link(&self, runner: Runner, repo: &RepoKey, run: &RunId) -> Link {
        Link {
            store: self.store.clone(),
            calls_changed: self.wakeups.calls_changed.clone(),
            runner,
            repo: repo.clone(),
            run: run.clone(),
        }
    }

    /// A link to each of the repository's runners that is online.
    pub async fn links_of(&self, repo: &RepoKey, run: &RunId) -> Result<Vec<Link>, StoreError> {
        let online = self.store.runners_of(repo).await?.into_iter().filter(|(runner, _)| runner.online);
        Ok(online.map(|(runner, _)| self.link(runner, repo, run)).collect())
    }

    /// The address for which a CI job has to have its token made.
    fn audience(&self) -> Option<&str> {
        self.config.sandbox.runners.as_ref()?.url.as_deref()
    }
}
