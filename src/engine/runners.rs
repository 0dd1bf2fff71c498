//! The server's side of runners: who may connect, what each is told, and which one a run gets.

use std::time::Duration;

use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout};

use super::{Engine, StepError};
use forgecrew_crew::Run;
use forgecrew_domain::environment::{Environment, Segment, StallReason};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Input, RunStatus};
use forgecrew_plumbing::random;
use forgecrew_sandbox::runner::{Hello, Holdings, Link, PROTOCOL, Poll, Welcome, Work};
use forgecrew_store::{Introduction, Runner, StoreError};

const MOST_OFFERS: usize = 32;
/// A poll is answered after this long in any case, and so is a sign of life.
const LONGEST_POLL: Duration = Duration::from_secs(4);
/// How soon a call, or a revocation, is noticed that another process stored.
const POLL: Duration = Duration::from_millis(250);

/// Why a runner is turned away. Its terminal shows the words.
#[derive(Debug)]
pub enum Turned {
    CutOff,
    Refused(String),
    /// It may try again.
    Busy(String),
}

impl From<StoreError> for Turned {
    fn from(error: StoreError) -> Self {
        StepError::from(error).into()
    }
}

impl From<StepError> for Turned {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Transient { message, .. } => Self::Busy(message),
            StepError::Fatal { message, .. } => Self::Refused(message),
        }
    }
}

impl Engine {
    pub async fn greet_runner(&self, key: &str, hello: &Hello) -> Result<Welcome, Turned> {
        let refused = |why: &str| Err(Turned::Refused(why.into()));
        if self.config.sandbox.runners.is_none() {
            return refused(
                "This server takes no runners. Its operator would have to add a [runners] table to forgecrew.toml.",
            );
        }
        if hello.protocol != PROTOCOL {
            return refused(concat!(
                "This runner and its server do not fit. Install forgecrew ",
                env!("CARGO_PKG_VERSION"),
                "."
            ));
        }
        if key.len() < 32
            || hello.offers.len() > MOST_OFFERS
            || hello.target.len() > 1000
            || hello.target.contains('\0')
        {
            return refused(
                "A runner needs a key of at least 32 characters, and may have at most 32 labels and capabilities.",
            );
        }
        let (key, offers) =
            (hashed(key), hello.offers.iter().map(|offer| offer.as_str().to_lowercase()).collect::<Vec<_>>());
        let told = Introduction {
            key: &key,
            name: hello.name.as_str(),
            offers: &offers,
            target: &hello.target,
            session: hello.session.as_str(),
        };
        match (self.store.runner_with_key(&key).await?, &hello.job) {
            (Some(known), _) if known.revoked => return Err(Turned::CutOff),
            (Some(known), _) if known.session == told.session => {}
            (Some(_), _) => {
                let mut tx = self.store.begin().await?;
                tx.reintroduce_runner(&told).await?;
                tx.commit().await?;
            }
            (None, Some(job)) => self.admit_job(&told, job).await?,
            (None, None) => {
                let mut tx = self.store.begin().await?;
                if !tx.has_room_for_a_runner().await? {
                    return Err(Turned::Busy("Too many runners are waiting to be paired.".into()));
                }
                tx.add_runner(&told).await?;
                tx.commit().await?;
            }
        }
        let runner =
            self.store.runner_with_key(&key).await?.ok_or(Turned::Busy("Its code has just expired.".into()))?;
        let grants = self.store.grants().await?.into_iter().filter(|grant| grant.runner == runner.id);
        let repos = grants.map(|grant| grant.name).collect();
        Ok(runner.code.map_or(Welcome::Paired { id: runner.id, repos }, |code| Welcome::Unpaired { code }))
    }

    /// The paired runner that has this key.
    pub async fn identify_runner(&self, key: &str) -> Result<Runner, Turned> {
        if self.config.sandbox.runners.is_none() {
            return Err(Turned::Refused("This server no longer takes runners.".into()));
        }
        let runner = self.store.runner_with_key(&hashed(key)).await?;
        runner.filter(|runner| !runner.revoked && runner.owner.is_some()).ok_or(Turned::CutOff)
    }

    pub async fn poll_for_runner(&self, key: &str, Poll { session, mut working }: Poll) -> Result<Work, Turned> {
        let (deadline, mut bell) = (Instant::now() + LONGEST_POLL, self.calls.subscribe());
        working.sort_unstable();
        loop {
            let runner = self.identify_runner(key).await?;
            if runner.session != session.as_str() {
                return Err(Turned::Refused("Another runner has started with this one's key.".into()));
            }
            if runner.silence > LONGEST_POLL / 2 {
                self.see(&runner).await?;
            }
            if let Some(run) = &runner.run
                && self.store.run(run).await?.is_none_or(|run| run.status != RunStatus::Running)
            {
                self.revoke_runner(&runner).await?;
                return Ok(Work::Done);
            }
            let open = self.store.open_calls(&runner).await?;
            if open != working || Instant::now() > deadline {
                return Ok(Work::Open(open));
            }
            let _ = timeout(POLL, bell.changed()).await;
        }
    }

    /// One that comes back wakes the runs that may be waiting for it.
    async fn see(&self, runner: &Runner) -> Result<(), StoreError> {
        let grants = if runner.online { Vec::new() } else { self.store.grants().await? };
        let mut tx = self.store.begin().await?;
        tx.see_runner(&runner.id, true).await?;
        for grant in grants.iter().filter(|grant| grant.runner == runner.id) {
            tx.send_to_all(&grant.repo, &Input::Wake, None).await?;
        }
        if runner.online { tx.commit().await } else { self.commit(tx).await }
    }

    /// The next poll of that session is refused, so one that is still open cannot bring it back.
    pub async fn part_with_runner(&self, runner: &Runner, session: &Segment) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        if runner.session == session.as_str() {
            tx.see_runner(&runner.id, false).await?;
        }
        tx.commit().await
    }

    pub async fn take_reply(&self, from: &Runner, call: i64, reply: Vec<u8>) -> Result<(), StoreError> {
        self.store.answer_call(from, call, reply).await.map(|()| self.calls.send_replace(()))
    }

    pub async fn holdings_of(&self, runner: &Runner) -> Result<Holdings, StoreError> {
        let mut holdings = Holdings { repos: Vec::new(), runs: Vec::new() };
        for grant in self.store.grants().await?.into_iter().filter(|grant| grant.runner == runner.id) {
            holdings.repos.push(grant.repo.segment());
            holdings.runs.extend(self.store.unfinished_runs(&grant.repo).await?.iter().map(|run| run.run.to_string()));
        }
        Ok(holdings)
    }

    pub(super) async fn revoke_runner(&self, runner: &Runner) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        tx.revoke_runner(runner).await?;
        tx.commit().await
    }

    /// With the environment that it has been verified for. A run stays with its runner while it can.
    pub(super) async fn pick_runner(
        &self,
        run: &Run,
        environment: &Environment,
    ) -> Result<Result<(Runner, Option<String>), StallReason>, StepError> {
        let (repo, needs) = (&run.start.repo, environment.needs());
        let mut all = self.store.runners_of(repo).await?;
        if let Environment::Runner { job: Some(workflow), .. } = environment {
            if self.audience().is_none() {
                return Err(StepError::fatal(
                    Origin::Infra,
                    "A CI job needs `url` under `[runners]` in forgecrew.toml.",
                ));
            }
            let job = all.into_iter().find(|(job, _)| job.online && job.run.as_ref() == Some(&run.start.run));
            return Ok(job.ok_or(StallReason::Job { workflow: workflow.clone() }));
        }
        all.retain(|(runner, _)| runner.run.is_none());
        let mut paired = all.len();
        all.retain(|(runner, _)| {
            runner.online && needs.iter().all(|need| runner.offers.iter().any(|offer| offer == need))
        });
        all.sort_by_cached_key(|(runner, _)| {
            (run.runner.as_ref().is_none_or(|last| last.id != runner.id), random::bytes::<1>())
        });
        for (runner, verified) in all {
            if self.confirm_grant(&runner, repo).await? {
                return Ok(Ok((runner, verified)));
            }
            paired -= 1;
        }
        Ok(Err(StallReason::Runner { needs: needs.into_iter().map(Into::into).collect(), paired }))
    }

    /// Takes the repository away from a runner whose person is no longer a maintainer there.
    pub(super) async fn confirm_grant(&self, runner: &Runner, repo: &RepoKey) -> Result<bool, StepError> {
        let Some((_, person)) = &runner.owner else { return Ok(false) };
        let holds = self.forge(repo)?.role(&repo.id, person).await? >= Role::Maintainer;
        if !holds {
            tracing::warn!(%repo, runner = runner.id, "withdrawn, as {} is no longer a maintainer there", person.login);
            let mut tx = self.store.begin().await?;
            tx.withdraw(&runner.named(), repo, None).await?;
            tx.commit().await?;
        }
        Ok(holds)
    }

    pub(super) fn link(&self, runner: Runner, repo: &RepoKey, run: &RunId) -> Link {
        Link { store: self.store.clone(), bell: self.calls.clone(), runner, repo: repo.clone(), run: run.clone() }
    }
}

/// A key is random and long, so a plain hash is enough, and the time of a look-up by hash gives nothing away.
fn hashed(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}
