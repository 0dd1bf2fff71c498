//! Performs the steps that the crew's flows ask for, and connects them to the forges.
//!
//! `Engine` only wires the services together. `docs/architecture.md` has a map of these folders.

pub(crate) mod admin;
mod error;
pub(crate) mod inbound;
pub(crate) mod outbound;
pub(crate) mod repositories;
pub(crate) mod runners;
pub(crate) mod runtime;
pub(crate) mod sandboxes;
pub(crate) mod search;
#[cfg(test)]
mod simulation;
pub(crate) mod steps;
pub(crate) mod telemetry;

use std::path::Path;
use std::sync::Arc;

use forgecrew_config::Config;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::ids::RunId;
use forgecrew_domain::run::{Input, RunStart};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_llm::Models;
use forgecrew_store::{SecretKey, Store, StoreError};

use self::inbound::intake::Intake;
use self::outbound::Outbox;
use self::repositories::Repositories;
use self::repositories::forges::Forges;
use self::runners::RunnerHub;
use self::runtime::budgets::Budgets;
use self::runtime::logs::NewRun;
use self::runtime::wakeups::Wakeups;
use self::sandboxes::environments::Environments;
use self::search::Search;
use self::telemetry::metrics::Metrics;

pub(crate) use self::error::StepError;

pub struct Engine {
    pub store: Arc<Store>,
    pub config: Arc<Config>,
    pub models: Arc<Models>,
    pub scrubber: Scrubber,
    pub secret_key: SecretKey,
    pub wakeups: Wakeups,
    pub forges: Forges,
    pub repositories: Repositories,
    pub budgets: Budgets,
    pub intake: Intake,
    pub outbox: Outbox,
    pub runners: RunnerHub,
    pub environments: Environments,
    pub search: Search,
    pub metrics: Metrics,
}

impl Engine {
    pub fn new(
        store: Store,
        data_dir: &Path,
        config: Config,
        models: Models,
        forges: Forges,
        scrubber: Scrubber,
        secret_key: SecretKey,
    ) -> Self {
        let store = Arc::new(store);
        let config = Arc::new(config);
        let models = Arc::new(models.telling_keys_to(&scrubber));
        let wakeups = Wakeups::default();

        let repositories = Repositories::new(&store, &config, &forges, data_dir);
        let budgets = Budgets::new(&store, &config);
        let runners = RunnerHub::new(&store, &config, &forges, &wakeups);
        Self {
            intake: Intake::new(&store, &config, &forges, &wakeups),
            outbox: Outbox::new(&store, &forges, &scrubber, &wakeups),
            environments: Environments::new(&store, &config, &runners, &wakeups, data_dir),
            search: Search::new(&store, &config, &models, &repositories, &budgets, &scrubber),
            metrics: Metrics::default(),
            store,
            config,
            models,
            scrubber,
            secret_key,
            wakeups,
            forges,
            repositories,
            budgets,
            runners,
        }
    }

    /// Starts a run whose settings, if it needs any, have been read already.
    pub async fn start(&self, start: RunStart, prepared: Option<Event>) -> Result<Run, StoreError> {
        let mut tx = self.store.begin().await?;
        let run = NewRun::new(start, Vec::from_iter(prepared)).store(&mut tx).await?;
        self.wakeups.commit(tx).await?;
        Ok(run)
    }

    pub async fn send(&self, run: &RunId, input: &Input) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        tx.send(run, input).await?;
        self.wakeups.commit(tx).await
    }
}
