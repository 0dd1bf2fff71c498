//! Decides what happens next. One activity moves at a time, from one boundary to the next, so a seed gives one order.

use std::cell::RefCell;
use std::path::PathBuf;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::forge::Simulated;
use super::people::People;
use super::stories::SECRETS;
use super::world::{Fault, FaultCounts, Shared, World};
use super::{Guard, Trial, promises};
use crate::engine::Engine;
use crate::engine::inbound::reconcile::poll_forge;
use crate::engine::repositories::forges::Forges;
use crate::engine::runtime::queued_jobs::do_job;
use crate::engine::runtime::worker::{Lane, work};
use forgecrew_config::Config;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_forge::Forge;
use forgecrew_llm::Models;
use forgecrew_store::{LogId, Queue, SecretKey, Store, StoreError, Which, test_hooks};
use forgecrew_testkit::model::Model;

pub(super) const FORGE: &str = "work";
const LEASE: Duration = Duration::from_secs(600);
/// A store has four readers, and a worker that stands still may hold one.
const WORKERS: usize = 3;
/// The seconds that pass each time that there is nothing to do. After the last, the story is over.
const SILENCES: [i64; 5] = [5, 70, 700, 700, 700];
const MOST_TURNS: u64 = 50_000;
const LONGEST_STEP: Duration = Duration::from_secs(300);
/// An activity that wakes is spared faults for so many boundaries.
/// If it died too, nobody would know what it had sent late.
const GRACE: usize = 12;

struct Activity {
    replica: usize,
    name: String,
    /// A worker's run and epoch.
    lease: Option<(RunId, i64)>,
    is_frozen: bool,
    work: Pin<Box<dyn Future<Output = forgecrew_store::Result<()>>>>,
}

pub(super) struct Simulation {
    pub world: Shared,
    pub model: Model,
    pub replicas: Vec<Rc<Engine>>,
    /// The keys of the deliveries that have had their 2xx.
    pub acknowledged: Rc<RefCell<Vec<String>>>,
    /// Each log's newest event at each crash, with its hash.
    pub heads: Vec<(LogId, i64, String)>,
    activities: Vec<Activity>,
    people: People,
    folder: TempDir,
}

fn pass(seconds: i64) {
    test_hooks::NOW.set(test_hooks::NOW.get().map(|now| now + 1000 * seconds));
}

impl Simulation {
    pub(super) async fn new(trial: Trial) -> Result<Self> {
        test_hooks::NOW.set(Some(0));
        test_hooks::MUTATION.set(match trial.removed {
            Some(Guard::LeaseCheck) => Some(("epoch = $2 AND holder IS NOT NULL", "$2 = $2")),
            Some(Guard::Reservation) => Some((
                "FROM spend WHERE",
                "FROM (SELECT run, root, repo, area, day, cost, 0 AS held FROM spend) AS spend WHERE",
            )),
            _ => None,
        });
        // In memory, since no machine loses its power here.
        let folder = TempDir::new_in("/dev/shm")?;
        let world = Arc::new(Mutex::new(World::new(trial, trial.story.project(&folder.path().join("ticks")))));
        let model = Model::start(trial.story.script(world.clone())).await;
        let (replicas, acknowledged, heads, activities, people) = Default::default();
        let mut simulation = Self { world, model, replicas, acknowledged, heads, activities, people, folder };
        for replica in 0..2 {
            simulation.replicas.push(simulation.boot(replica).await?);
        }
        Ok(simulation)
    }

    pub(super) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    pub(super) fn store(&self) -> &Store {
        &self.replicas[0].store
    }

    pub(super) fn path(&self, name: impl ToString) -> PathBuf {
        self.folder.path().join(name.to_string())
    }

    async fn boot(&self, replica: usize) -> Result<Rc<Engine>> {
        let settings = format!(
            "model = 'scripted/m'\nsandbox.kind = 'none'\nlimits.retry_seconds = [1, 4, 60]\n\
             [providers.scripted]\nkind = 'openai'\nbase_url = '{}'\napi_key_env = 'KEY'\n\
             models.m = {{ input_usd_per_mtok = 0, output_usd_per_mtok = 1000, context_tokens = 128000, max_output_tokens = 100 }}",
            self.model.base_url
        );
        let config = Config::parse(&settings, "forgecrew.toml".as_ref())?;
        let scrubber = Scrubber::new(SECRETS.map(Into::into));
        let models = Models::new(&config, &|name| (name == "KEY").then(|| SECRETS[0].into()), &Default::default());
        let store = Store::open(self.folder.path(), None, scrubber.clone(), LEASE).await?;
        let caches = self.path(replica);
        std::fs::create_dir_all(&caches)?;
        let forges = Forges::from_iter([(FORGE.to_owned(), Arc::new(Simulated(self.world.clone())) as Arc<dyn Forge>)]);
        let key = SecretKey::new(None, self.folder.path());
        let engine = Engine::new(store, &caches, config, models, forges, scrubber, key);
        engine.intake.begin_listening().await?;
        Ok(engine.into())
    }

    pub(super) async fn run(&mut self) -> Result<FaultCounts> {
        People::begin(&mut self.world());
        let mut silences = 0;
        let mut turns = 0..MOST_TURNS;
        let mut changes = self.world().changes;
        while silences < SILENCES.len() {
            while self.turn().await? {
                ensure!(turns.next().is_some(), "promise 10: it does not come to rest");
            }
            let now = self.world().changes;
            silences = if std::mem::replace(&mut changes, now) == now { silences + 1 } else { 0 };
            pass(SILENCES.get(silences).copied().unwrap_or(0));
            match silences {
                0 => self.people.react(&mut self.world.lock().unwrap()),
                2 => self.poll().await?,
                3 => {
                    let runs = self.store().runs().await?;
                    self.people.insist_after_silence(&mut self.world.lock().unwrap(), &runs);
                }
                _ => {}
            }
        }
        promises::at_the_end(self).await?;
        Ok(self.world().counts.clone())
    }

    /// False if nothing can happen until time passes.
    async fn turn(&mut self) -> Result<bool> {
        let [people_react, polls, wakes, begins] = [8, 200, 30, 4].map(|sides| self.world().one_in(sides));
        if people_react {
            self.people.react(&mut self.world.lock().unwrap());
        }
        if polls {
            self.poll().await?;
        }
        let pick = |is_frozen: bool| {
            let fit: Vec<_> =
                (0..self.activities.len()).filter(|it| self.activities[*it].is_frozen == is_frozen).collect();
            (!fit.is_empty()).then(|| fit[self.world().roll(fit.len())])
        };
        match (pick(false), pick(true)) {
            (_, Some(frozen)) if wakes => self.wake(frozen).await?,
            (Some(awake), _) if !begins => self.step(awake, true).await.map(drop)?,
            _ if self.begin_something().await? => {}
            (Some(awake), _) => self.step(awake, true).await.map(drop)?,
            (None, Some(frozen)) => self.wake(frozen).await?,
            (None, None) => return Ok(false),
        }
        Ok(true)
    }

    async fn begin_something(&mut self) -> Result<bool> {
        let [replica, first] = [2, 4].map(|sides| self.world().roll(sides));
        let engine = self.replicas[replica].clone();
        let workers = self.activities.iter().filter(|it| it.replica == replica && it.lease.is_some()).count();
        for source in (first..first + 4).map(|it| it % 4) {
            if source == 0 && !self.world().undelivered.is_empty() {
                drop(engine);
                return self.deliver(replica).await.map(|()| true);
            }
            if source == 1
                && workers < WORKERS
                && let Some(lease) = engine.store.claim(Which::Forge(FORGE)).await?
            {
                let held = (lease.run().clone(), lease.epoch());
                self.add(replica, format!("worker {} {}", held.0, held.1), Some(held), async move {
                    work(&engine, Lane::Any, lease, &|_, _| (), &CancellationToken::new()).await.map(drop)
                });
                return Ok(true);
            }
            let queue = [Queue::Deliveries, Queue::Outbox][source % 2];
            if source > 1
                && let Some(job) = engine.store.claim_job(queue, FORGE).await?
            {
                let name = format!(
                    "{queue:?} {} {}, try {}",
                    job.address.thread,
                    job.payload::<serde_json::Value>()?["key"],
                    job.attempts
                );
                self.add(
                    replica,
                    name,
                    None,
                    async move { do_job(&engine, queue, job, &CancellationToken::new()).await },
                );
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn add(
        &mut self,
        replica: usize,
        name: String,
        lease: Option<(RunId, i64)>,
        work: impl Future<Output = forgecrew_store::Result<()>> + 'static,
    ) {
        self.world().trace.push(format!("replica {replica} begins: {name}"));
        self.activities.push(Activity { replica, name, lease, is_frozen: false, work: Box::pin(work) });
    }

    async fn deliver(&mut self, replica: usize) -> Result<()> {
        let event = {
            let mut world = self.world();
            let count = world.undelivered.len();
            let place =
                if count > 1 && world.strikes(Fault::ReorderedDelivery, 20) { 1 + world.roll(count - 1) } else { 0 };
            let event = world.undelivered.remove(place);
            if world.strikes(Fault::LostDelivery, 10) {
                return Ok(());
            }
            if world.strikes(Fault::DoubledDelivery, 15) {
                world.undelivered.push(event.clone());
            }
            event
        };
        let engine = self.replicas[replica].clone();
        let acknowledged = self.acknowledged.clone();
        let key = event.key();
        self.add(replica, format!("webhook {key}"), None, async move {
            engine.intake.accept(FORGE, &[event]).await.map(|()| acknowledged.borrow_mut().push(key))
        });
        self.finish_the_newest().await
    }

    async fn poll(&mut self) -> Result<()> {
        let replica = self.world().roll(2);
        let engine = self.replicas[replica].clone();
        self.add(replica, "poll".into(), None, async move {
            // As in `serve`, the next one makes up for a failure.
            poll_forge(&engine.intake, FORGE, engine.forges.named(FORGE).unwrap()).await.ok();
            Ok(())
        });
        self.finish_the_newest().await
    }

    /// An activity that stores deliveries runs to its end, since a second one would wait for the lock of the intake.
    async fn finish_the_newest(&mut self) -> Result<()> {
        while self.step(self.activities.len() - 1, false).await? {}
        Ok(())
    }

    /// Runs an activity to its next boundary. False if it has ended instead.
    async fn advance(&mut self, place: usize) -> Result<bool> {
        let work = &mut self.activities[place].work;
        test_hooks::IS_AT_A_BOUNDARY.set(false);
        let outcome = std::future::poll_fn(|context| match work.as_mut().poll(context) {
            Poll::Pending if test_hooks::IS_AT_A_BOUNDARY.get() => Poll::Ready(None),
            polled => polled.map(Some),
        });
        let Ok(outcome) = tokio::time::timeout(LONGEST_STEP, outcome).await else {
            bail!("{} waits for what another activity holds, and that one cannot move", self.activities[place].name);
        };
        let Some(outcome) = outcome else { return Ok(true) };
        let name = self.activities.remove(place).name;
        match outcome {
            Err(StoreError::LeaseLost) => self.world().trace.push(format!("{name} has lost its lease")),
            outcome => outcome?,
        }
        Ok(false)
    }

    /// A worker that catches up on its thread stores deliveries too, and must not stand still with the intake's lock.
    async fn advance_past_the_intake(&mut self, place: usize) -> Result<bool> {
        while self.advance(place).await? {
            if !self.replicas[self.activities[place].replica].store.is_taking_in() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Advances an activity to its next boundary, where a fault may strike.
    async fn step(&mut self, place: usize, may_freeze: bool) -> Result<bool> {
        let goes_on = if may_freeze { self.advance_past_the_intake(place).await? } else { self.advance(place).await? };
        if !goes_on {
            return Ok(false);
        }
        let (crashes, freezes) = {
            let mut world = self.world();
            let is_due = world.trial.only_crash_at == Some(world.counts.boundaries);
            world.counts.boundaries += 1;
            if is_due {
                world.note(Fault::Crash);
            }
            let crashes = is_due || world.strikes(Fault::Crash, 1);
            (crashes, may_freeze && !crashes && world.strikes(Fault::ExpiredLeases, 1))
        };
        if crashes {
            self.crash(self.activities[place].replica).await?;
        } else if freezes {
            pass(LEASE.as_secs() as i64 + 1);
            self.activities.iter_mut().for_each(|it| it.is_frozen = true);
        }
        Ok(!crashes)
    }

    async fn crash(&mut self, replica: usize) -> Result<()> {
        self.activities.retain(|it| it.replica != replica);
        self.replicas.remove(replica);
        if self.world().strikes(Fault::LostCaches, 20) {
            std::fs::remove_dir_all(self.path(replica))?;
        }
        self.replicas.insert(replica, self.boot(replica).await?);
        self.store().reap().await?;
        promises::after_a_crash(self).await
    }

    async fn wake(&mut self, place: usize) -> Result<()> {
        let mut overtaken = None;
        if let Some((run, epoch)) = &self.activities[place].lease
            && self.store().epoch(run).await? != Some(*epoch)
        {
            overtaken = Some((LogId::run(run), self.store().length(&LogId::run(run)).await?));
        }
        self.activities[place].is_frozen = false;
        self.world().trace.push(format!("{} wakes", self.activities[place].name));
        let odds = self.world().odds.take();
        for _ in 0..GRACE {
            if !self.advance_past_the_intake(place).await? {
                break;
            }
        }
        self.world().odds = odds;
        if let Some((log, length)) = overtaken {
            ensure!(
                self.store().length(&log).await? == length,
                "promise 2: a worker wrote to {log} after it had lost its lease"
            );
        }
        Ok(())
    }

    /// Prints what happened, the logs and the threads.
    pub(super) async fn tell(&self) {
        println!("{}", self.world().trace.join("\n"));
        for run in self.store().runs().await.unwrap() {
            println!("\n{run:?}");
            for event in self.store().events::<serde_json::Value>(&LogId::run(&run.run)).await.unwrap() {
                println!("  {}: {:.200}", event["type"], event.to_string());
            }
        }
        for topic in &self.world().topics {
            println!("\n{} {:?}: {}", topic.id, topic.state, topic.text.title);
            topic.comments.iter().for_each(|it| println!("  {}: {:.200}", it.author.login, it.body.replace('\n', " ")));
        }
    }
}
