//! The IO of each step. A step reads the run and returns events; only the worker records them.

mod agent_tools;
pub(crate) mod chore;
mod command_search;
pub(crate) mod fix;
pub(crate) mod gates;
mod learn;
mod listen;
mod model_calls;
pub(crate) mod plan;
pub(crate) mod prepare;
pub(crate) mod receipts;
pub(crate) mod thread_check;

use std::sync::Arc;

use forgecrew_crew::agent::ModelCall;
use forgecrew_crew::event::{ChangeEvent, CommandSearchEvent, FixEvent, SandboxEvent};
use forgecrew_crew::gating::Candidate;
use forgecrew_crew::{Effect, Event, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::change::FileChange;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Prepared;
use forgecrew_forge::{Forge, ForgeError};
use forgecrew_git::Mirror;
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::SandboxTarget;

use self::fix::publish::Publication;
use super::sandboxes::provisioning::provision;
use super::sandboxes::workspaces::{Placement, RunWorkspaces};
use super::{Engine, StepError};

/// All that a worker does that takes time.
pub(crate) enum Work {
    Effect(Effect),
    CallModel(ModelCall),
    Act {
        agent: Agent,
        permit: Permit,
    },
    OpenWorkspace(Agent),
    /// Ask whether the run's thread has been locked, moved or deleted.
    CheckTheThread,
}

impl Work {
    pub(crate) fn action(&self) -> Option<&Action> {
        if let Self::Act { permit, .. } = self { Some(permit.action()) } else { None }
    }

    /// For the step's span.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Effect(_) => "effect",
            Self::CallModel(_) => "model_call",
            Self::Act { .. } => "action",
            Self::OpenWorkspace(_) => "open_workspace",
            Self::CheckTheThread => "check_the_thread",
        }
    }
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub events: Vec<Event>,
    /// New git objects, stored in the same transaction as the events that name them.
    pub packs: Vec<Vec<u8>>,
}

impl Outcome {
    pub(crate) fn of(event: impl Into<Event>) -> Self {
        Self::default().and(event)
    }

    pub(crate) fn of_all(events: impl IntoIterator<Item = impl Into<Event>>) -> Self {
        Self { events: events.into_iter().map(Into::into).collect(), packs: Vec::new() }
    }

    pub(crate) fn and(mut self, event: impl Into<Event>) -> Self {
        self.events.push(event.into());
        self
    }

    pub(crate) fn with_packs(self, packs: Vec<Vec<u8>>) -> Self {
        Self { packs, ..self }
    }
}

/// What a step works with, once the run's settings have been read.
pub(crate) struct StepContext<'a> {
    pub engine: &'a Engine,
    pub run: &'a Run,
    pub prepared: &'a Prepared,
    pub workspaces: &'a mut RunWorkspaces,
}

impl<'a> StepContext<'a> {
    fn new(engine: &'a Engine, run: &'a Run, workspaces: &'a mut RunWorkspaces) -> Result<Self, StepError> {
        Ok(Self { engine, run, prepared: expected(run.prepared.as_ref())?, workspaces })
    }

    pub(crate) fn forge(&self) -> Result<&'a dyn Forge, ForgeError> {
        self.engine.forges.of(&self.run.start.repo)
    }

    /// The repository's mirror, with the run's base, checkpoints and commit in it.
    pub(crate) async fn mirror(&mut self) -> Result<Mirror, StepError> {
        self.workspaces.mirror(self.engine, self.run, self.prepared).await
    }

    pub(crate) async fn target(&mut self) -> Result<SandboxTarget, StepError> {
        let mirror = self.mirror().await?;
        // A run that executes nothing is never placed.
        Ok(self.workspaces.placement.clone().unwrap_or_else(|| Placement::on(None)).target(
            self.run,
            self.prepared,
            mirror,
        ))
    }

    /// For the steps of the gates, and for publishing.
    pub(crate) fn candidate(&self) -> Result<&'a Candidate, StepError> {
        expected(self.run.candidate())
    }

    /// How a tree differs from the base.
    pub(crate) async fn changes_in(&mut self, tree: &TreeId) -> Result<Vec<FileChange>, StepError> {
        let mirror = self.mirror().await?;
        let base = self.prepared.base.tree.clone();
        let tree = tree.clone();
        Ok(blocking(move || mirror.changes(&base, &tree)).await?)
    }
}

/// For something that `next` guarantees for the step it chose.
pub(crate) fn expected<T>(part: Option<T>) -> Result<T, StepError> {
    part.ok_or_else(|| {
        StepError::fatal(Origin::Infra, "The run's log does not fit its next step, which is a bug in forgecrew.")
    })
}

pub(crate) async fn perform(
    engine: &Engine,
    run: &Run,
    workspaces: &mut RunWorkspaces,
    work: Work,
) -> Result<Outcome, StepError> {
    match work {
        Work::Effect(effect) => perform_an_effect(engine, run, workspaces, effect).await,
        Work::Act { agent, permit } => perform_an_action(engine, run, workspaces, agent, permit).await,
        Work::CallModel(call) => model_calls::call(engine, run, call).await,
        Work::OpenWorkspace(agent) => {
            agent_tools::open_workspace(&mut StepContext::new(engine, run, workspaces)?, agent).await
        }
        Work::CheckTheThread => thread_check::end_if_the_thread_is_lost(engine, run).await,
    }
}

async fn perform_an_effect(
    engine: &Engine,
    run: &Run,
    workspaces: &mut RunWorkspaces,
    effect: Effect,
) -> Result<Outcome, StepError> {
    // These may give the run another base, or other settings.
    if matches!(effect, Effect::Prepare | Effect::GatherRound { .. }) {
        workspaces.close().await;
    }
    let step = StepContext::new(engine, run, workspaces);
    match effect {
        Effect::Prepare => prepare::prepare_with_pictures(engine, run).await,
        Effect::GatherRound { pull } => fix::gather::gather_a_round(engine, run, pull).await,
        Effect::Provision => provision(&mut step?).await,
        Effect::UseFiles { agent, tool } => agent_tools::use_files(&mut step?, agent, &tool).await,
        Effect::LookAt { agent, path } => agent_tools::look_at(&mut step?, agent, &path).await,
        Effect::SearchIndex { agent, query } => agent_tools::recall(&mut step?, agent, &query).await,
        Effect::Commit(commit) => fix::commit::commit_the_work(&mut step?, commit).await,
        Effect::Diff(tree) => Ok(Outcome::of(ChangeEvent::Diffed { files: step?.changes_in(&tree).await?, tree })),
        Effect::Inspect(commit) => gates::inspect(&mut step?, commit).await,
        Effect::Scan(gate) => gates::scan(&mut step?, &gate).await,
        Effect::CheckDependencies => gates::dependencies::check(&mut step?).await,
        Effect::Probe(gate) => gates::make_the_probe(&mut step?, gate).await,
        Effect::Trace(named) => gates::tracing::trace(&mut step?, named).await,
        Effect::MoveUp(top) => plan::stack::move_up(&mut step?, top).await,
        Effect::Seed(assignment) => plan::seed(&mut step?, &assignment).await,
        Effect::QueryForPlan(query) => plan::query(engine, run, query).await,
        Effect::HandOver { request, answer } => listen::hand_over(engine, run, request, answer).await,
    }
}

async fn perform_an_action(
    engine: &Engine,
    run: &Run,
    workspaces: &mut RunWorkspaces,
    agent: Agent,
    permit: Permit,
) -> Result<Outcome, StepError> {
    let permit = &Arc::new(permit);
    // The gates may be about to judge another commit.
    if matches!(permit.action(), Action::Chore { .. }) {
        workspaces.close().await;
    }
    let repo = &run.start.repo;
    let step = StepContext::new(engine, run, workspaces);
    match permit.action() {
        Action::Command { seconds, .. } => agent_tools::run_a_command(&mut step?, agent, permit, *seconds).await,
        Action::Mcp { server, tool, arguments, allowed, .. } => {
            agent_tools::call_an_mcp_tool(&mut step?, agent, server, tool, arguments, *allowed).await
        }
        Action::Setup { tree, .. } => gates::dependencies::set_up(&mut step?, tree, permit).await,
        Action::Format { formatters, tree } => fix::formatting::format(&mut step?, formatters, tree, permit).await,
        Action::Test { commit, .. } => gates::suites::test(&mut step?, commit, permit).await,
        Action::Gate { gate, .. } => gates::commands::run_the_gate(&mut step?, gate, permit).await,
        Action::Attest { commit } => Ok(Outcome::of(receipts::attest(&mut step?, commit).await?)),
        Action::Publish { branch, commit, paths, confidential, push } => {
            let publication =
                Publication { branch, commit, paths, was_known_as_confidential: *confidential, push: *push };
            fix::publish::publish(&mut step?, publication).await
        }
        Action::MarkReady { pull } => {
            engine.forges.of(repo)?.mark_ready(&repo.id, *pull).await?;
            Ok(Outcome::of(FixEvent::MarkedReady))
        }
        Action::StartJob { workflow } => {
            let default_branch = &step?.prepared.trusted.branch;
            engine
                .forges
                .of(repo)?
                .require_ci_jobs()?
                .start_job(&repo.id, default_branch, workflow, &run.start.run)
                .await?;
            Ok(Outcome::of(SandboxEvent::JobStarted))
        }
        Action::Chore { chore } => chore::do_the_chore(engine, run, chore).await,
        Action::Plan(action) => plan::act(engine, run, step?.prepared, action).await,
        Action::TryCommands { commands, tree, broken_file, .. } => {
            command_search::try_commands(&mut step?, permit, commands, tree, broken_file).await
        }
        // The approval was all there was to these.
        Action::AdoptImage { .. } => Ok(Outcome::of(SandboxEvent::ImageAdopted)),
        Action::AdoptCommands { .. } => Ok(Outcome::of(CommandSearchEvent::CommandsAdopted)),
        Action::WaiveTests { .. } => Ok(Outcome::of(ChangeEvent::TestsWaived)),
    }
}
