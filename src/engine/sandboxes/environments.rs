//! Each repository's environment: what its log says of it, what is seen of it now, and what the broker is told.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use forgecrew_config::Config;
use forgecrew_crew::{FlowSpec, Run};
use forgecrew_domain::environment::{Environment, EnvironmentPhase, EnvironmentState, Mode, Root, Segment};
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::run::{Input, RunStatus};
use forgecrew_sandbox::broker::{Decision, Location};
use forgecrew_sandbox::{EnvironmentStatus, SandboxError, Sandboxes};
use forgecrew_store::{LogId, Store, StoreError};
use futures_util::future::join_all;
use serde::Serialize;

use super::parked::ParkedWorkspaces;
use crate::engine::runners::RunnerHub;
use crate::engine::runtime::logs::{load, load_known, new_run_id};
use crate::engine::runtime::wakeups::Wakeups;

const LONGEST_OBSERVATION: Duration = Duration::from_secs(10);

pub struct Environments {
    store: Arc<Store>,
    config: Arc<Config>,
    runners: RunnerHub,
    wakeups: Wakeups,
    pub sandboxes: Arc<Sandboxes>,
    pub parked: ParkedWorkspaces,
    /// Has the results of the bases' tests, in a folder for each repository. They are caches.
    pub test_results: PathBuf,
}

/// What this machine, or one runner, says of an environment now.
#[derive(Serialize)]
pub struct ObservedEnvironment {
    pub runner: Option<String>,
    #[serde(rename = "sight", skip_serializing_if = "Option::is_none")]
    pub status: Option<EnvironmentStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trouble: Option<String>,
}

impl Environments {
    pub fn new(
        store: &Arc<Store>,
        config: &Arc<Config>,
        runners: &RunnerHub,
        wakeups: &Wakeups,
        data_dir: &Path,
    ) -> Self {
        Self {
            store: store.clone(),
            config: config.clone(),
            runners: runners.clone(),
            wakeups: wakeups.clone(),
            sandboxes: Arc::new(Sandboxes::new(data_dir.join("sites"), config.sandbox.clone())),
            parked: ParkedWorkspaces::default(),
            test_results: data_dir.join("test-results"),
        }
    }

    pub async fn state(&self, repo: &RepoKey) -> Result<EnvironmentState, StoreError> {
        Ok(EnvironmentState::fold(self.store.events(&LogId::repo(repo)).await?))
    }

    /// A choice on the command line beats the repository's.
    pub fn mode(&self, state: &EnvironmentState, run: Option<&Run>) -> Mode {
        let chosen = run.and_then(|run| run.overrides.sandbox).map(|kind| self.config.sandbox.mode_of(kind));
        chosen.or(state.mode).unwrap_or(self.config.sandbox.default_mode())
    }

    pub async fn set_phase(&self, repo: &RepoKey, phase: EnvironmentPhase) -> Result<(), StoreError> {
        if self.state(repo).await?.state.as_ref() == Some(&phase) {
            return Ok(());
        }
        self.record(repo, &[RepoEvent::EnvironmentChanged(phase)]).await
    }

    pub async fn record(&self, repo: &RepoKey, events: &[RepoEvent]) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        tx.append_for_repo(repo, events).await?;
        self.wakeups.commit(tx).await
    }

    /// Records what a run has done to its repository's environment, and tells the repository's other runs.
    pub async fn record_and_tell(&self, run: &Run, events: &[RepoEvent], news: Input) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        tx.append_for_repo(&run.start.repo, events).await?;
        tx.send_to_all(&run.start.repo, &news, Some(&run.start.run)).await?;
        self.wakeups.commit(tx).await
    }

    pub async fn observe(
        &self,
        repo: &RepoKey,
        state: &EnvironmentState,
    ) -> Result<Vec<ObservedEnvironment>, StoreError> {
        Ok(match state.record.as_ref().map(|record| &record.environment) {
            None => Vec::new(),
            Some(Environment::Runner { .. }) => {
                let links = self.runners.links_of(repo, &new_run_id()).await?;
                join_all(links.iter().map(|link| observe_in_time(Some(link.runner.name.clone()), link.observe()))).await
            }
            Some(environment) => {
                vec![observe_in_time(None, self.sandboxes.observe(&repo.segment(), environment)).await]
            }
        })
    }

    /// A run that waits, for a person or for its sandbox, is not at work.
    pub async fn run_at_work(&self, repo: &RepoKey) -> Result<Option<RunId>, StoreError> {
        for summary in self.store.unfinished_runs(repo).await? {
            let uses_a_sandbox = summary.status == RunStatus::Running && FlowSpec::of(summary.kind).runs_the_gates;
            if uses_a_sandbox && load_known(&self.store, &summary.run).await?.sandbox.stall.is_none() {
                return Ok(Some(summary.run));
            }
        }
        Ok(None)
    }

    /// For when the broker has come back.
    pub async fn wake_all_runs(&self) -> Result<(), StoreError> {
        let running = self.store.running().await?;
        let mut tx = self.store.begin().await?;
        for run in running {
            tx.send(&run.run, &Input::Wake).await?;
        }
        self.wakeups.commit(tx).await
    }

    /// Stops the sandboxes of runs that have waited at least this long.
    pub async fn close_parked(&self, older_than: Duration) {
        self.parked.close_old(&self.store, older_than).await;
    }

    /// `None` unless the sandbox belongs to a run that goes through the broker.
    pub async fn decision_for_the_broker(&self, sandbox: &Segment) -> Result<Option<Decision>, StoreError> {
        let Some((id, _)) = sandbox.as_str().split_once('-') else { return Ok(None) };
        let Some(run) = load(&self.store, &RunId::new(id)).await? else { return Ok(None) };
        let (Some(prepared), Some(environment @ Environment::Broker { image, root })) =
            (&run.prepared, run.environment())
        else {
            return Ok(None);
        };
        let state = self.state(&run.start.repo).await?;
        let location = if run.has_ended() {
            Location::Unavailable("its run has ended.".into())
        } else if run.proposed_image().is_some() {
            Location::Unavailable("nobody has approved the image.".into())
        } else if state.stopped_by().is_some() {
            Location::Unavailable("the environment is stopped.".into())
        } else if environment.mode() != self.mode(&state, Some(&run)) {
            Location::Unavailable("the repository has another mode.".into())
        } else {
            match root {
                Root::Managed => Location::Managed(sandbox.clone()),
                Root::Mounted => Location::Mounted(sandbox.clone()),
            }
        };
        let confinement = &prepared.settings.confinement;
        Ok(Some(Decision {
            repo: run.start.repo.segment(),
            image: image.clone(),
            network: run.network(),
            resources: confinement.resources,
            location,
            services: confinement.services_of(sandbox.as_str()).into(),
            build: confinement.build_of(sandbox.as_str()).cloned(),
        }))
    }
}

async fn observe_in_time(
    runner: Option<String>,
    observing: impl Future<Output = Result<EnvironmentStatus, SandboxError>>,
) -> ObservedEnvironment {
    let trouble = match tokio::time::timeout(LONGEST_OBSERVATION, observing).await {
        Ok(Ok(status)) => return ObservedEnvironment { runner, status: Some(status), trouble: None },
        Ok(Err(error)) => error.to_string(),
        Err(_) => "No answer came in time.".into(),
    };
    ObservedEnvironment { runner, status: None, trouble: Some(trouble) }
}
