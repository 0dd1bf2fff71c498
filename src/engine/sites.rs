//! A run's mirror and workspaces. All are caches, made again from its checkpoints when missing.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::site_request::Purpose;
use super::testing::{KnownResults, RunningBase};
use super::{Engine, StepError, blocking};
use forgecrew_crew::{Candidate, Run};
use forgecrew_domain::environment::{Confinement, GATE_SANDBOX, WORK_SANDBOX};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::ids::{CommitId, RepoKey, RunId};
use forgecrew_domain::run::Prepared;
use forgecrew_git::Mirror;
use forgecrew_sandbox::runner::Link;
use forgecrew_sandbox::{SandboxSpec, SandboxTarget, SandboxedWorkspace};
use forgecrew_store::Lease;
use forgecrew_tools::mcp::Connection;

/// How long a runner is trusted before the forge is asked again whether its person is still a maintainer.
const GRANT_LASTS: Duration = Duration::from_secs(60);

/// Where a run's sandboxes are, once its environment is up.
#[derive(Clone)]
pub struct Seat {
    pub link: Option<Link>,
    pub stamp: String,
    /// `None` after a wait, in which anything may have happened.
    pub checked: Option<Instant>,
}

impl Seat {
    pub fn place(&self, run: &Run, prepared: &Prepared, mirror: Mirror) -> SandboxTarget {
        let settings = &prepared.settings;
        let order = SandboxSpec {
            run: run.start.run.segment(),
            repo: run.start.repo.segment(),
            environment: settings.environment.clone(),
            confinement: Confinement { network: run.network(), ..settings.confinement.clone() },
            stamp: self.stamp.clone(),
            base: prepared.base.commit.clone(),
            command_seconds: settings.limits.command_seconds,
            output_bytes: settings.limits.output_bytes,
        };
        SandboxTarget { order, mirror, link: self.link.clone() }
    }

    pub fn at(link: Option<Link>) -> Self {
        Self { link, stamp: String::new(), checked: Some(Instant::now()) }
    }
}

#[derive(Default)]
pub struct Sites {
    pub seat: Option<Seat>,
    mirror: Option<Mirror>,
    /// Where the developer or the guide works.
    work: Option<SandboxedWorkspace>,
    /// A fresh checkout for one command of a gate, or for one reviewer of one commit.
    gate: Option<(Option<Reviewing>, SandboxedWorkspace)>,
    pub(super) base: Option<RunningBase>,
    pub(super) results: KnownResults,
    /// With the MCP servers, by the names of the agent and of the server.
    pub(super) sessions: HashMap<(&'static str, String), Connection>,
}

type Reviewing = (CommitId, Agent);

impl Sites {
    pub fn of(&self, agent: Agent, run: &Run) -> Option<&SandboxedWorkspace> {
        if !agent.reviews() {
            return self.work.as_ref();
        }
        let (Some((commit, owner)), site) = self.gate.as_ref()? else { return None };
        (*owner == agent && *commit == run.candidate.as_ref()?.commit).then_some(site)
    }

    pub fn is_seated(&self) -> bool {
        let holds = |seat: &Seat| seat.checked.is_some_and(|at| seat.link.is_none() || at.elapsed() < GRANT_LASTS);
        self.seat.as_ref().is_some_and(holds)
    }

    pub async fn close(&mut self) {
        (self.seat, self.mirror) = (None, None);
        self.results.clear();
        self.sessions.clear();
        if let Some(base) = self.base.take() {
            base.stop().await;
        }
        self.close_work().await;
        self.close_gate().await;
    }

    pub async fn close_work(&mut self) {
        if let Some(site) = self.work.take() {
            site.stop().await;
        }
    }

    pub async fn close_gate(&mut self) {
        if let Some((_, site)) = self.gate.take() {
            site.stop().await;
        }
    }
}

/// The sites of runs that wait in the middle of a turn, so that a quick answer finds its build as it was.
#[derive(Default)]
pub struct Parked(Mutex<HashMap<RunId, (i64, Instant, Sites)>>);

impl Parked {
    pub fn put(&self, lease: &Lease, sites: Sites) {
        if sites.work.is_some() || sites.gate.is_some() || sites.base.is_some() || !sites.sessions.is_empty() {
            self.lock().insert(lease.run().clone(), (lease.epoch(), Instant::now(), sites));
        }
    }

    pub fn has(&self, run: &RunId) -> bool {
        self.lock().contains_key(run)
    }

    /// Sites are of no use if another process has worked on the run since. That one has cleared them.
    /// Nor are they if the last commit failed: they would hold edits that are in no checkpoint.
    pub fn take(&self, lease: &Lease) -> Sites {
        let parked =
            self.lock().remove(lease.run()).filter(|(epoch, ..)| epoch + 1 == lease.epoch() && !lease.is_orphaned());
        let mut sites = parked.map(|(.., sites)| sites).unwrap_or_default();
        sites.seat.iter_mut().for_each(|seat| seat.checked = None);
        sites
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, HashMap<RunId, (i64, Instant, Sites)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Engine {
    /// Stops the sandboxes of runs that have waited at least this long.
    pub async fn close_parked(&self, older_than: Duration) {
        let old: Vec<_> = self.parked.lock().extract_if(|_, (_, since, _)| since.elapsed() >= older_than).collect();
        for (run, (epoch, _, mut sites)) in old {
            // Another process that has gone on with the run has sites of the same names.
            if self.store.epoch(&run).await.is_ok_and(|now| now == Some(epoch)) {
                sites.close().await;
            }
        }
    }

    /// What cannot be cleared now is collected later. With `is_new`, published work goes to its runner's mirror folder.
    pub(super) async fn clear_sites(&self, run: &Run, sites: &mut Sites, is_new: bool) {
        sites.close().await;
        let id = &run.start.run;
        let cleared = async {
            self.sandboxes.clear(id.as_str(), run.environment()).await?;
            let Some(last) = &run.runner else { return Ok(()) };
            let Some(runner) = self.store.runner(&last.id).await?.filter(|it| it.online && it.run.is_none()) else {
                return Ok(());
            };
            let link = self.link(runner, &run.start.repo, id);
            link.clear().await?;
            if let (Some(published), Some(prepared), Some(tree)) = (&run.published, &run.prepared, &run.checkpoint)
                && is_new
                && link.runner.offers.iter().any(|offer| offer == "mirror")
            {
                let name = self.forge(&run.start.repo)?.repository(&run.start.repo.id).await?.name;
                let place = Seat::at(None).place(run, prepared, self.mirror(run, prepared, sites).await?);
                link.copy(&place, tree, &format!("{name}/{}", published.branch.replace('/', "-"))).await?;
            }
            Ok::<_, StepError>(())
        };
        if let Err(error) = cleared.await {
            tracing::warn!(run = %id, "its sandbox could not be cleared: {error}");
        }
        Mirror::forget_supplies(&self.mirrors.join(run.start.repo.segment().as_str()), &id.segment());
    }

    pub(super) async fn place(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &mut Sites,
    ) -> Result<SandboxTarget, StepError> {
        let mirror = self.mirror(run, prepared, sites).await?;
        // A run that executes nothing is never seated.
        Ok(sites.seat.clone().unwrap_or_else(|| Seat::at(None)).place(run, prepared, mirror))
    }

    pub(super) async fn open_mirror(&self, repo: &RepoKey) -> Result<Mirror, StepError> {
        let folder = self.mirrors.join(repo.segment().as_str());
        Ok(blocking(move || Mirror::open(&folder)).await?)
    }

    /// The repository's mirror, with the run's base, checkpoints and commit in it.
    pub(super) async fn mirror(&self, run: &Run, prepared: &Prepared, sites: &mut Sites) -> Result<Mirror, StepError> {
        if let Some(mirror) = &sites.mirror {
            return Ok(mirror.clone());
        }
        let (repo, base) = (&run.start.repo, &prepared.base);
        let mirror = self.open_mirror(repo).await?;
        if base.reference.is_empty() {
            mirror.void_commit()?;
        }
        let round = run.follow.round.as_ref();
        let head = round
            .map(|round| &round.head)
            .or(run.start.task.head.as_ref())
            .into_iter()
            .map(|head| (&head.reference, &head.commit));
        let wanted = head.chain([base, &prepared.trusted].map(|it| (&it.reference, &it.commit)));
        let missing: Vec<_> =
            wanted.filter(|(_, commit)| !mirror.has_commit(commit)).map(|(at, it)| (at.clone(), it.clone())).collect();
        if !missing.is_empty() {
            let (mirror, remote) = (mirror.clone(), self.forge(repo)?.remote(&repo.id).await?);
            let history = prepared.history.clone();
            blocking(move || {
                missing.iter().try_for_each(|(reference, commit)| mirror.fetch_commit(&remote, reference, commit))?;
                mirror.fetch_history(&remote, &history)
            })
            .await?;
        }
        let has_commits = |it: &Candidate| {
            mirror.has_commit(&it.commit) && it.probe.iter().all(|probe| mirror.has_commit(&probe.commit))
        };
        let whole = run.checkpoint.iter().chain(round.map(|round| &round.start)).all(|tree| mirror.has_tree(tree))
            && run.candidate.iter().all(has_commits);
        if !whole {
            let (mirror, packs) = (mirror.clone(), self.store.packs(&run.start.run).await?);
            blocking(move || packs.iter().try_for_each(|pack| mirror.import(pack))).await?;
        }
        Ok(sites.mirror.insert(mirror).clone())
    }

    pub(super) async fn open_work_site(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &mut Sites,
    ) -> Result<(), StepError> {
        sites.work = Some(self.request_site(run, prepared, sites, WORK_SANDBOX, Purpose::Work).await?.open().await?);
        Ok(())
    }

    pub(super) async fn open_gate_site<'s>(
        &self,
        run: &Run,
        prepared: &Prepared,
        sites: &'s mut Sites,
        purpose: Purpose<'_>,
        owner: Option<Reviewing>,
    ) -> Result<&'s SandboxedWorkspace, StepError> {
        sites.close_gate().await;
        let site = self.request_site(run, prepared, sites, GATE_SANDBOX, purpose).await?.open().await?;
        Ok(&sites.gate.insert((owner, site)).1)
    }
}
