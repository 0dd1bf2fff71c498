//! Decides what a new workspace holds: its files, its HEAD, and which result of `setup`.

use std::sync::Arc;

use forgecrew_config::Config;
use forgecrew_crew::Run;
use forgecrew_crew::run::CompletedSetup;
use forgecrew_domain::action::Action;
use forgecrew_domain::checkout::Unavailable;
use forgecrew_domain::environment::{GATE_SANDBOX, WORK_SANDBOX};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::policy;
use forgecrew_domain::policy::{Decision, Permit};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Prepared;
use forgecrew_sandbox::{SandboxError, SandboxTarget, SandboxedWorkspace, Sandboxes, Setup};

use super::checkout::complete_checkout;
use super::workspaces::GateWorkspace;
use crate::engine::StepError;
use crate::engine::steps::StepContext;

#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// The last checkpoint, with the dependencies as they were last installed.
    Work,
    /// These files with those dependencies, and with no build, which might alter them.
    Format(&'a TreeId),
    /// These files on top of the base, for a reviewer or a gate's command, with the candidate's dependencies.
    Examine(&'a TreeId),
    /// These files with the base's dependencies, for a gate's command.
    ExamineTheBase(&'a TreeId),
    /// A checkout of the candidate. `tree` is its own, or has the base's way of running the tests.
    Test {
        commit: &'a CommitId,
        tree: &'a TreeId,
    },
    TestTheBase,
    Probe(&'a CommitId),
    /// The base, with what the setup engineer's last trial has installed.
    SearchForCommands,
}

#[derive(Clone)]
pub(crate) struct WorkspaceRequest {
    sandboxes: Arc<Sandboxes>,
    target: SandboxTarget,
    name: &'static str,
    tree: TreeId,
    /// The workspace gets the first whose result holds.
    setups: Vec<Setup>,
    /// The base has no `setup`, so none will do if the run's own does not.
    can_do_without_setup: bool,
    pub unavailable: Vec<Unavailable>,
}

impl WorkspaceRequest {
    pub(crate) async fn new(
        step: &mut StepContext<'_>,
        name: &'static str,
        purpose: Purpose<'_>,
    ) -> Result<Self, StepError> {
        let StepContext { engine, run, prepared, .. } = *step;
        let mirror = step.mirror().await?;
        let base = &prepared.base;
        let (head, tree) = match purpose {
            Purpose::Work => (&base.commit, run.checkpoint().unwrap_or(&base.tree).clone()),
            Purpose::Format(tree) | Purpose::Examine(tree) | Purpose::ExamineTheBase(tree) => {
                (&base.commit, tree.clone())
            }
            Purpose::Test { commit, tree } => (commit, tree.clone()),
            Purpose::TestTheBase | Purpose::SearchForCommands => (&base.commit, base.tree.clone()),
            Purpose::Probe(commit) => (commit, mirror.tree_of(commit)?),
        };
        let again = |completed: &CompletedSetup| setup_again(&engine.config, run, prepared, completed);
        let all_holding_for = |tree: &TreeId| -> Result<Vec<Setup>, StepError> {
            run.sandbox.setups().map(|completed| Ok(again(completed)?.holding_for(tree))).collect()
        };
        let newest = run.sandbox.setups().next();
        let of_the_base = run.sandbox.base_setup.as_ref().or(newest);
        let setups = match purpose {
            Purpose::Work => Vec::from_iter(newest.map(again).transpose()?),
            Purpose::Format(_) => Vec::from_iter(newest.map(again).transpose()?.map(Setup::without_build)),
            Purpose::Examine(_) | Purpose::Test { .. } => all_holding_for(&mirror.tree_of(&step.candidate()?.commit)?)?,
            Purpose::ExamineTheBase(_) | Purpose::TestTheBase => Vec::from_iter(of_the_base.map(again).transpose()?),
            Purpose::Probe(_) => all_holding_for(&tree)?,
            Purpose::SearchForCommands => {
                Vec::from_iter(run.command_search.setup.as_ref().or(of_the_base).map(again).transpose()?)
            }
        };

        // A lost result of `setup` is made again, and replayed, on other trees than the workspace's.
        for other in setups.iter().flat_map(Setup::trees).filter(|other| **other != tree) {
            complete_checkout(engine, run, prepared, &mirror, other).await?;
        }
        let unavailable = complete_checkout(engine, run, prepared, &mirror, &tree).await?;
        let mut target = step.target().await?;
        target.spec.base = head.clone();
        let sandboxes = engine.environments.sandboxes.clone();
        Ok(Self {
            sandboxes,
            target,
            name,
            tree,
            setups,
            can_do_without_setup: prepared.settings.setup.is_empty(),
            unavailable,
        })
    }

    pub(crate) async fn open(&self) -> Result<SandboxedWorkspace, SandboxError> {
        let mut outdated = None;
        for setup in &self.setups {
            match self.sandboxes.start(&self.target, self.name, &self.tree, Some(setup)).await {
                Err(error @ SandboxError::Outdated(_)) => outdated = Some(error),
                started => return started,
            }
        }
        match outdated {
            Some(error) if !self.can_do_without_setup => Err(error),
            _ => self.sandboxes.start(&self.target, self.name, &self.tree, None).await,
        }
    }

    /// For a workspace whose work was cut short. What cannot be cleared now goes with the run.
    pub(crate) async fn clear(&self) {
        let spec = &self.target.spec;
        if let Err(error) =
            self.sandboxes.clear(&format!("{}-{}", spec.run, self.name), spec.environment.as_ref()).await
        {
            tracing::info!(%error, "a workspace could not be freed");
        }
    }
}

/// Opens the workspace in which an agent's tools work. A reviewer's holds the candidate, and is thrown away.
pub(crate) async fn open_for_an_agent(step: &mut StepContext<'_>, agent: Agent) -> Result<(), StepError> {
    if agent == Agent::SetupEngineer {
        let base = step.prepared.base.commit.clone();
        return open_fresh(step, Purpose::SearchForCommands, Some((agent, base))).await.map(drop);
    }
    if !agent.reviews() {
        step.workspaces.work = Some(WorkspaceRequest::new(step, WORK_SANDBOX, Purpose::Work).await?.open().await?);
        return Ok(());
    }
    let commit = &step.candidate()?.commit;
    let tree = step.mirror().await?.tree_of(commit)?;
    open_fresh(step, Purpose::Examine(&tree), Some((agent, commit.clone()))).await.map(drop)
}

pub(crate) async fn open_for_a_gate<'s>(
    step: &'s mut StepContext<'_>,
    purpose: Purpose<'_>,
) -> Result<&'s SandboxedWorkspace, StepError> {
    open_fresh(step, purpose, None).await
}

async fn open_fresh<'s>(
    step: &'s mut StepContext<'_>,
    purpose: Purpose<'_>,
    agent_and_commit: Option<(Agent, CommitId)>,
) -> Result<&'s SandboxedWorkspace, StepError> {
    step.workspaces.close_gate().await;
    let workspace = WorkspaceRequest::new(step, GATE_SANDBOX, purpose).await?.open().await?;
    Ok(&step.workspaces.gate.insert(GateWorkspace { agent_and_commit, workspace }).workspace)
}

/// With the registries that the operator grants now. None is for files that come from a fork, whoever approved them.
pub(crate) fn setup_for(config: &Config, run: &Run, prepared: &Prepared, permit: &Permit) -> Result<Setup, StepError> {
    let start = &run.start;
    // No person has seen the commits of a stack.
    let head = match run.stack() {
        Some(stack) if run.joins_a_stack() => &stack.root.commit,
        _ => &prepared.base.commit,
    };
    let setup = Setup::new(permit, head, tree_for_shared_setups(prepared))?;
    let is_a_forks = start.task.head.as_ref().is_some_and(|head| head.branch.is_none())
        && !start.task.queued
        && !start.repo.is_local();
    let is_on_the_base = matches!(permit.action(), Action::Setup { tree, .. } if *tree == prepared.base.tree);
    if is_a_forks && !is_on_the_base {
        return Ok(setup.with(Vec::new()));
    }
    let granted =
        config.sandbox.registries.iter().filter(|(_, registry)| registry.is_granted_to(&start.repo, &prepared.name));
    Ok(setup.with(granted.map(|(name, _)| name.clone()).collect()))
}

/// A lost result of `setup` is made again, under the decision that is in the log for that same action.
pub(crate) fn setup_again(
    config: &Config,
    run: &Run,
    prepared: &Prepared,
    completed: &CompletedSetup,
) -> Result<Setup, StepError> {
    match run.policy_context(completed.approved_by).map(|context| policy::decide(&completed.action, &context)) {
        Some(Decision::Allow { permit, .. }) => setup_for(config, run, prepared, &permit),
        _ => Err(StepError::fatal(Origin::Policy, "The rules no longer allow this run's `setup`. Start a new run.")),
    }
}

/// Only on the newest tree of the permanent branch that work starts from may `setup` make a result for all runs.
fn tree_for_shared_setups(Prepared { base, trusted, settings, .. }: &Prepared) -> &TreeId {
    let work_branch = settings.branches.work_branch(&trusted.branch);
    if base.reference == format!("refs/heads/{work_branch}") && work_branch != trusted.branch {
        &base.tree
    } else {
        &trusted.tree
    }
}
