//! A run's mirror and workspaces. All are caches, made again from its checkpoints when missing.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use forgecrew_crew::Run;
use forgecrew_domain::environment::Confinement;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Prepared;
use forgecrew_git::Mirror;
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::runner::{Capability, Link};
use forgecrew_sandbox::{SandboxSpec, SandboxTarget, SandboxedWorkspace};
use forgecrew_store::Runner;
use forgecrew_tools::mcp::Connection;

use crate::engine::steps::gates::suites::{KnownResults, RunningBase};
use crate::engine::steps::plan::stack;
use crate::engine::{Engine, StepError};

/// How long a runner is trusted before the forge is asked again whether its person is still a maintainer.
const GRANT_LASTS: Duration = Duration::from_secs(60);

/// Where a run's sandboxes are, once its environment is up.
#[derive(Clone)]
pub struct Placement {
    /// `None` unless they are on a runner.
    pub link: Option<Link>,
    /// Changes with the image, and when the environment is discarded.
    pub stamp: String,
    /// `None` after a wait, in which anything may have happened.
    pub checked_at: Option<Instant>,
}

impl Placement {
    pub fn on(link: Option<Link>) -> Self {
        Self { link, stamp: String::new(), checked_at: Some(Instant::now()) }
    }

    pub fn target(&self, run: &Run, prepared: &Prepared, mirror: Mirror) -> SandboxTarget {
        let settings = &prepared.settings;
        let spec = SandboxSpec {
            run: run.start.run.segment(),
            repo: run.start.repo.segment(),
            environment: settings.environment.clone(),
            confinement: Confinement { network: run.network(), ..settings.confinement.clone() },
            stamp: self.stamp.clone(),
            base: prepared.base.commit.clone(),
            command_seconds: settings.limits.command_seconds,
            output_bytes: settings.limits.output_bytes,
        };
        SandboxTarget { spec, mirror, link: self.link.clone() }
    }
}

#[derive(Default)]
pub struct RunWorkspaces {
    pub placement: Option<Placement>,
    mirror: Option<Mirror>,
    /// Where the developer or the guide works.
    pub(super) work: Option<SandboxedWorkspace>,
    pub(super) gate: Option<GateWorkspace>,
    pub base_tests: Option<RunningBase>,
    pub test_results: KnownResults,
    /// By the names of the agent and of the server.
    pub mcp_sessions: HashMap<(&'static str, String), Connection>,
}

/// A fresh checkout for one command of a gate, for one reviewer of one commit, or for the setup engineer.
pub(super) struct GateWorkspace {
    pub agent_and_commit: Option<(Agent, CommitId)>,
    pub workspace: SandboxedWorkspace,
}

impl RunWorkspaces {
    pub fn of(&self, agent: Agent, run: &Run) -> Option<&SandboxedWorkspace> {
        let commit = match agent {
            Agent::SetupEngineer => &run.prepared.as_ref()?.base.commit,
            _ if agent.reviews() => &run.candidate()?.commit,
            _ => return self.work.as_ref(),
        };
        let gate = self.gate.as_ref()?;
        (gate.agent_and_commit == Some((agent, commit.clone()))).then_some(&gate.workspace)
    }

    pub fn is_placed(&self) -> bool {
        let Some(Placement { link, checked_at: Some(checked_at), .. }) = &self.placement else { return false };
        link.is_none() || checked_at.elapsed() < GRANT_LASTS
    }

    /// Says whether the workspaces are on this session of the runner already. If so, they count as checked.
    pub(super) fn stay_on(&mut self, runner: &Runner) -> bool {
        let Some(Placement { link: Some(link), checked_at, .. }) = &mut self.placement else { return false };
        let is_the_same = link.runner.session == runner.session;
        if is_the_same {
            *checked_at = Some(Instant::now());
        }
        is_the_same
    }

    pub(super) fn has_anything_open(&self) -> bool {
        self.work.is_some() || self.gate.is_some() || self.base_tests.is_some() || !self.mcp_sessions.is_empty()
    }

    pub async fn close(&mut self) {
        self.placement = None;
        self.mirror = None;
        self.test_results.clear();
        self.mcp_sessions.clear();
        if let Some(base_tests) = self.base_tests.take() {
            base_tests.stop().await;
        }
        self.close_work().await;
        self.close_gate().await;
    }

    pub async fn close_work(&mut self) {
        if let Some(workspace) = self.work.take() {
            workspace.stop().await;
        }
    }

    pub async fn close_gate(&mut self) {
        if let Some(gate) = self.gate.take() {
            gate.workspace.stop().await;
        }
    }

    /// What cannot be cleared now is collected later.
    /// With `has_new_work`, published work goes to its runner's mirror folder.
    pub async fn clear(&mut self, engine: &Engine, run: &Run, has_new_work: bool) {
        self.close().await;
        if let Err(error) = remove_files(engine, run, has_new_work).await {
            tracing::warn!(run = %run.start.run, "its sandbox could not be cleared: {error}");
        }
        Mirror::forget_supplies(&engine.repositories.mirror_folder(&run.start.repo), &run.start.run.segment());
    }

    pub async fn mirror(&mut self, engine: &Engine, run: &Run, prepared: &Prepared) -> Result<Mirror, StepError> {
        if let Some(mirror) = &self.mirror {
            return Ok(mirror.clone());
        }
        Ok(self.mirror.insert(mirror_with_the_work_of(engine, run, prepared).await?).clone())
    }
}

async fn remove_files(engine: &Engine, run: &Run, has_new_work: bool) -> Result<(), StepError> {
    let repo = &run.start.repo;
    engine.environments.sandboxes.clear(run.start.run.as_str(), run.environment()).await?;
    let Some(last_used) = &run.sandbox.runner else { return Ok(()) };
    let Some(runner) = engine.store.runner(&last_used.id).await?.filter(|runner| runner.online && runner.run.is_none())
    else {
        return Ok(());
    };
    let link = engine.runners.link(runner, repo, &run.start.run);
    link.clear().await?;
    if let (Some(published), Some(prepared), Some(tree)) = (run.published(), &run.prepared, run.checkpoint())
        && has_new_work
        && link.offers(Capability::Mirror)
    {
        let name = engine.forges.of(repo)?.repository(&repo.id).await?.name;
        let target = Placement::on(None).target(run, prepared, mirror_with_the_work_of(engine, run, prepared).await?);
        link.copy(&target, tree, &format!("{name}/{}", published.branch.replace('/', "-"))).await?;
    }
    Ok(())
}

/// The repository's mirror, with the run's base, checkpoints and commit in it.
pub(crate) async fn mirror_with_the_work_of(
    engine: &Engine,
    run: &Run,
    prepared: &Prepared,
) -> Result<Mirror, StepError> {
    let repo = &run.start.repo;
    let mirror = engine.repositories.mirror(repo).await?;
    if prepared.base.reference.is_empty() {
        mirror.void_commit()?;
    }

    stack::restore(engine, run, &mirror).await?;
    let head = run.round().map(|round| &round.head).or(run.start.task.head.as_ref());
    let mut missing = Vec::from_iter(head.map(|head| (head.reference.clone(), head.commit.clone())));
    missing.extend([&prepared.base, &prepared.trusted].map(|base| (base.reference.clone(), base.commit.clone())));
    missing.retain(|(_, commit)| !mirror.has_commit(commit));
    if !missing.is_empty() {
        let mirror = mirror.clone();
        let remote = engine.repositories.remote(repo).await?;
        let history = prepared.history.clone();
        blocking(move || {
            missing.iter().try_for_each(|(reference, commit)| mirror.fetch_commit(&remote, reference, commit))?;
            mirror.fetch_history(&remote, &history)
        })
        .await?;
    }

    let has_the_trees =
        run.checkpoint().into_iter().chain(run.round().map(|round| &round.start)).all(|tree| mirror.has_tree(tree));
    let has_the_commits = run.candidate().is_none_or(|candidate| {
        mirror.has_commit(&candidate.commit)
            && candidate.probe.as_ref().is_none_or(|probe| mirror.has_commit(&probe.commit))
    });
    if !has_the_trees || !has_the_commits {
        let mirror = mirror.clone();
        let packs = engine.store.packs(&run.start.run).await?;
        blocking(move || packs.iter().try_for_each(|pack| mirror.import(pack))).await?;
    }
    Ok(mirror)
}
