//! Workers, deliveries and the outbox: the only place where the steps of `crew` are performed.

mod adopt;
mod blockers;
mod budgets;
mod calls;
mod casting;
mod checkout;
mod chores;
mod control;
mod dependencies;
mod dispatch;
mod embedding;
mod environment;
mod erasing;
mod error;
mod footing;
mod formatting;
mod gather;
mod gating;
mod git;
mod instructions;
mod jobs;
mod journal;
mod latecomers;
mod learning;
pub mod ledger;
mod leftovers;
mod look;
mod look_schedule;
mod merging;
mod metrics;
mod outbox;
mod overview;
mod pictures;
mod planning;
mod prepare;
mod probe;
mod promoting;
mod publish;
mod readable;
mod receipts;
mod reconcile;
mod rehearsal;
mod runners;
mod search;
mod service;
mod signing;
#[cfg(test)]
mod simulation;
mod site_request;
mod sites;
mod submodules;
mod tally;
mod target;
mod tasks;
mod testing;
mod timeline;
mod traces;
mod worker;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use self::budgets::today;
pub use self::error::StepError;
pub use self::footing::settings_at;
pub use self::learning::{judge_hypothesis, lessons_of, open_hypotheses, title_of};
pub use self::receipts::{signing_key, stored_signing_key};
pub use self::rehearsal::Stage;
pub use self::runners::Turned;
pub use self::search::{Found, Query};
use self::sites::Parked;
pub use self::traces::traced;
use forgecrew_config::Config;
use forgecrew_crew::{Run, notices};
use forgecrew_domain::event::{Event, SavedRule, saved_rules};
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::run::{Input, RunStart};
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::write::Write;
use forgecrew_forge::{Forge, ForgeError, ForgeEvent, ForgeEventKind};
use forgecrew_llm::Models;
use forgecrew_plumbing::random;
use forgecrew_sandbox::Sandboxes;
use forgecrew_store::{Address, Delivery, LogId, SecretKey, Store, StoreError, Tx};

pub type Forges = BTreeMap<String, Arc<dyn Forge>>;

pub struct Engine {
    pub store: Arc<Store>,
    pub forges: Forges,
    pub config: Config,
    pub models: Models,
    sandboxes: Arc<Sandboxes>,
    scrubber: Scrubber,
    secret_key: SecretKey,
    mirrors: PathBuf,
    test_results: PathBuf,
    parked: Parked,
    stale: search::Stale,
    look_schedule: look_schedule::LookSchedule,
    readable_threads: readable::ReadableThreads,
    pub counters: metrics::Counters,
    /// Cancelled once no new step is to begin.
    draining: CancellationToken,
    /// Since they were last logged.
    bad_signatures: AtomicU64,
    /// Rung when this process has stored work, which spares its loops the wait for their next poll.
    bell: watch::Sender<()>,
    /// The same for mail, which the steps in flight listen for.
    mail: watch::Sender<()>,
    /// The same for calls to runners, and their replies.
    calls: watch::Sender<()>,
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
        Self {
            store: Arc::new(store),
            forges,
            sandboxes: Arc::new(Sandboxes::new(data_dir.join("sites"), config.sandbox.clone())),
            config,
            models: models.telling_keys_to(&scrubber),
            scrubber,
            secret_key,
            mirrors: data_dir.join("mirrors"),
            test_results: data_dir.join("test-results"),
            parked: Parked::default(),
            stale: Default::default(),
            look_schedule: Default::default(),
            readable_threads: Default::default(),
            counters: Default::default(),
            draining: CancellationToken::new(),
            bad_signatures: AtomicU64::new(0),
            bell: watch::Sender::new(()),
            mail: watch::Sender::new(()),
            calls: watch::Sender::new(()),
        }
    }

    /// Stores the events that have not been here before. Once this returns, they are on disk.
    pub async fn accept(&self, forge: &str, events: &[ForgeEvent]) -> forgecrew_store::Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let deliveries = events.iter().map(|event| Delivery {
            from: Address {
                repo: RepoKey { forge: forge.to_owned(), id: event.repo.id.clone() },
                thread: event.thread,
            },
            key: event.key(),
            is_fleeting: matches!(
                event.what,
                ForgeEventKind::Checked { .. }
                    | ForgeEventKind::BranchMoved { .. }
                    | ForgeEventKind::ThreadStateChanged { .. }
            ),
            event,
        });
        self.store.take_in(deliveries.collect()).await?;
        self.bell.send_replace(());
        Ok(())
    }

    /// Starts a run whose settings, if it needs any, have been read already.
    pub async fn start(&self, start: RunStart, prepared: Option<Event>) -> forgecrew_store::Result<Run> {
        let mut tx = self.store.begin().await?;
        let run = self.create_run(&mut tx, start, Vec::from_iter(prepared)).await?;
        self.commit(tx).await?;
        Ok(run)
    }

    pub async fn send(&self, run: &RunId, input: &Input) -> forgecrew_store::Result<()> {
        let mut tx = self.store.begin().await?;
        tx.send(run, input).await?;
        self.commit(tx).await
    }

    async fn create_run(&self, tx: &mut Tx<'_>, start: RunStart, then: Vec<Event>) -> forgecrew_store::Result<Run> {
        let (run, events, writes) = begin(start, then);
        tx.create_run(&run.summary(), &events).await?;
        tx.outline(&run.start.run, &notices::outline(&run)).await?;
        tx.write(&Address { repo: run.start.repo.clone(), thread: run.start.thread }, &writes).await?;
        Ok(run)
    }

    async fn commit(&self, tx: Tx<'_>) -> forgecrew_store::Result<()> {
        let has_mail = tx.has_mail();
        tx.commit().await?;
        if has_mail {
            self.mail.send_replace(());
        }
        self.bell.send_replace(());
        Ok(())
    }

    fn forge(&self, repo: &RepoKey) -> Result<&dyn Forge, ForgeError> {
        self.forge_named(&repo.forge)
    }

    fn forge_named(&self, name: &str) -> Result<&dyn Forge, ForgeError> {
        let missing = || ForgeError::Refused(format!("There is no [forges.{name}] in forgecrew.toml."));
        self.forges.get(name).map(Arc::as_ref).ok_or_else(missing)
    }
}

/// A new run, with all its first events, and what they write.
fn begin(start: RunStart, then: Vec<Event>) -> (Run, Vec<Event>, Vec<Write>) {
    let started = Event::RunStarted(Box::new(start.clone()));
    let mut run = Run::new(start);
    then.iter().for_each(|event| run.apply(event.clone()));
    let writes = notices::after(&run, &started, false);
    (run, [started].into_iter().chain(then).collect(), writes)
}

pub fn new_run_id() -> RunId {
    RunId::new(random::id(8))
}

/// A run's state, from its log. `None` if there is no such run.
pub async fn load(store: &Store, run: &RunId) -> forgecrew_store::Result<Option<Run>> {
    Ok(Run::fold(store.events(&LogId::run(run)).await?))
}

async fn load_known(store: &Store, run: &RunId) -> forgecrew_store::Result<Run> {
    load(store, run).await?.ok_or_else(|| StoreError::Damaged(format!("run {run} has no log")))
}

/// The rules that `approve always` has saved for a repository.
pub async fn rules_of(store: &Store, repo: &RepoKey) -> forgecrew_store::Result<Vec<SavedRule>> {
    Ok(saved_rules(store.events(&LogId::repo(repo)).await?))
}

/// Runs git work, which blocks, off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}
