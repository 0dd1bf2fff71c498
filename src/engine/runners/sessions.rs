//! What a runner asks of the server: to be let in, to be given calls, and to take their replies.

use std::time::Duration;

use forgecrew_domain::environment::Segment;
use forgecrew_domain::run::{Input, RunStatus};
use forgecrew_sandbox::runner::{Hello, Holdings, PROTOCOL, Poll, Welcome, Work};
use forgecrew_store::{Introduction, Runner, StoreError};
use sha2::{Digest, Sha256};
use tokio::time::{Instant, timeout};

use super::{RunnerHub, RunnerRejection};

const MOST_OFFERS: usize = 32;
const SHORTEST_KEY: usize = 32;
const LONGEST_TARGET: usize = 1000;
/// A poll is answered after this long in any case, and so is a sign of life.
const LONGEST_POLL: Duration = Duration::from_secs(4);
/// How soon a call, or a revocation, is noticed that another process stored.
const STORE_POLL: Duration = Duration::from_millis(250);

impl RunnerHub {
    pub async fn greet(&self, key: &str, hello: &Hello) -> Result<Welcome, RunnerRejection> {
        self.check_the_hello(key, hello)?;
        let key = hashed(key);
        let offers: Vec<_> = hello.offers.iter().map(|offer| offer.as_str().to_lowercase()).collect();
        let introduction = Introduction {
            key: &key,
            name: hello.name.as_str(),
            offers: &offers,
            target: &hello.target,
            session: hello.session.as_str(),
        };
        match (self.store.runner_with_key(&key).await?, &hello.job) {
            (Some(known), _) if known.revoked => return Err(RunnerRejection::CutOff),
            (Some(known), _) if known.session == introduction.session => {}
            (Some(_), _) => {
                let mut tx = self.store.begin().await?;
                tx.reintroduce_runner(&introduction).await?;
                tx.commit().await?;
            }
            (None, Some(job)) => super::ci_jobs::admit(self, &introduction, job).await?,
            (None, None) => {
                let mut tx = self.store.begin().await?;
                if !tx.has_room_for_a_runner().await? {
                    return Err(RunnerRejection::Busy("Too many runners are waiting to be paired.".into()));
                }
                tx.add_runner(&introduction).await?;
                tx.commit().await?;
            }
        }

        let runner = self
            .store
            .runner_with_key(&key)
            .await?
            .ok_or(RunnerRejection::Busy("Its code has just expired.".into()))?;
        if let Some(code) = runner.code {
            return Ok(Welcome::Unpaired { code });
        }
        let grants = self.store.grants().await?.into_iter().filter(|grant| grant.runner == runner.id);
        Ok(Welcome::Paired { repos: grants.map(|grant| grant.name).collect(), id: runner.id })
    }

    /// The paired runner that has this key.
    pub async fn identify(&self, key: &str) -> Result<Runner, RunnerRejection> {
        if self.config.sandbox.runners.is_none() {
            return Err(RunnerRejection::refused("This server no longer takes runners."));
        }
        let runner = self.store.runner_with_key(&hashed(key)).await?;
        runner.filter(|runner| !runner.revoked && runner.owner.is_some()).ok_or(RunnerRejection::CutOff)
    }

    /// Answers as soon as the runner's open calls are others than it is working on.
    pub async fn answer_a_poll(&self, key: &str, Poll { session, mut working }: Poll) -> Result<Work, RunnerRejection> {
        let deadline = Instant::now() + LONGEST_POLL;
        let mut calls_changed = self.wakeups.calls_changed.subscribe();
        working.sort_unstable();
        loop {
            let runner = self.identify(key).await?;
            if runner.session != session.as_str() {
                return Err(RunnerRejection::refused("Another runner has started with this one's key."));
            }
            if runner.silence > LONGEST_POLL / 2 {
                self.note_a_sign_of_life(&runner).await?;
            }
            if let Some(run) = &runner.run
                && self.store.run(run).await?.is_none_or(|run| run.status != RunStatus::Running)
            {
                self.revoke(&runner).await?;
                return Ok(Work::Done);
            }
            let open = self.store.open_calls(&runner).await?;
            if open != working || Instant::now() > deadline {
                return Ok(Work::Open(open));
            }
            let _ = timeout(STORE_POLL, calls_changed.changed()).await;
        }
    }

    /// The next poll of that session is refused, so one that is still open cannot bring the runner back.
    pub async fn end_session(&self, runner: &Runner, session: &Segment) -> Result<(), StoreError> {
        let mut tx = self.store.begin().await?;
        if runner.session == session.as_str() {
            tx.see_runner(&runner.id, false).await?;
        }
        tx.commit().await
    }

    pub async fn take_reply(&self, from: &Runner, call: i64, reply: Vec<u8>) -> Result<(), StoreError> {
        self.store.answer_call(from, call, reply).await?;
        self.wakeups.calls_changed.send_replace(());
        Ok(())
    }

    /// The repositories and runs whose files a runner may keep.
    pub async fn holdings_of(&self, runner: &Runner) -> Result<Holdings, StoreError> {
        let mut holdings = Holdings { repos: Vec::new(), runs: Vec::new() };
        for grant in self.store.grants().await?.into_iter().filter(|grant| grant.runner == runner.id) {
            holdings.repos.push(grant.repo.segment());
            holdings.runs.extend(self.store.unfinished_runs(&grant.repo).await?.iter().map(|run| run.run.to_string()));
        }
        Ok(holdings)
    }

    fn check_the_hello(&self, key: &str, hello: &Hello) -> Result<(), RunnerRejection> {
        let problem = if self.config.sandbox.runners.is_none() {
            "This server takes no runners. Its operator would have to add a [runners] table to forgecrew.toml."
        } else if hello.protocol != PROTOCOL {
            concat!("This runner and its server do not fit. Install forgecrew ", env!("CARGO_PKG_VERSION"), ".")
        } else if key.len() < SHORTEST_KEY
            || hello.offers.len() > MOST_OFFERS
            || hello.target.len() > LONGEST_TARGET
            || hello.target.contains('\0')
        {
            "A runner needs a key of at least 32 characters, and may have at most 32 labels and capabilities."
        } else {
            return Ok(());
        };
        Err(RunnerRejection::refused(problem))
    }

    /// A runner that comes back wakes the runs that may be waiting for it.
    async fn note_a_sign_of_life(&self, runner: &Runner) -> Result<(), StoreError> {
        let grants = if runner.online { Vec::new() } else { self.store.grants().await? };
        let mut tx = self.store.begin().await?;
        tx.see_runner(&runner.id, true).await?;
        for grant in grants.iter().filter(|grant| grant.runner == runner.id) {
            tx.send_to_all(&grant.repo, &Input::Wake, None).await?;
        }
        if runner.online { tx.commit().await } else { self.wakeups.commit(tx).await }
    }
}

/// A key is random and long, so a plain hash is enough, and the time of a look-up by hash gives nothing away.
fn hashed(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}
