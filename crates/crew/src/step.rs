//! What a run does next.

use std::ops::ControlFlow::{self, Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::Openness;
use forgecrew_domain::gate::Gate;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::listening::UnderstoodRequest;
use forgecrew_domain::plan::{Assignment, Coverage};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Base, Prepared, RunKind};
use forgecrew_domain::text::Text;
use forgecrew_domain::tool::FileTool;

use crate::Event;
use crate::agent::ModelCall;
use crate::flows::plan::PlanQuery;
use crate::run::{LifecycleEvent, Run, messages, outage, stall};

/// A run fails when this many workers in a row die at one step.
const MOST_DEATHS: u32 = 3;

#[derive(Debug)]
pub enum Step {
    /// Something was decided that needs no IO.
    Record(Vec<Event>),
    CallModel(ModelCall),
    /// Put an action to the policy, and perform it if it is allowed.
    Act(Action),
    /// IO that changes nothing on a forge, and so needs no permit.
    Perform(Effect),
    Pause {
        seconds: u64,
    },
    /// Nothing can be done until a person acts.
    Wait,
    Finish,
}

#[derive(Debug)]
pub enum Effect {
    /// Read the repository's settings, instructions and files.
    Prepare,
    /// Read a pull request for a round of work on it: its commits, discussions and failed checks.
    GatherRound {
        pull: u64,
    },
    /// Bring the environment up.
    Provision,
    UseFiles {
        agent: Agent,
        tool: FileTool,
    },
    /// Read a picture from an agent's workspace, for its model to see.
    LookAt {
        agent: Agent,
        path: String,
    },
    SearchIndex {
        agent: Agent,
        query: String,
    },
    Commit(NewCommit),
    /// Read the commit that is under review, and how it differs from its base.
    Inspect(CommitId),
    /// Run a gate that needs no sandbox.
    Scan(Gate),
    /// Find out whether a cached result of `setup` holds for the candidate.
    CheckDependencies,
    /// Make the commit on which the proof's tests have to fail.
    Probe(Gate),
    /// Compare a checkpoint with the base.
    Diff(TreeId),
    /// Put the files that a plan gave on the base.
    Seed(Box<Assignment>),
    /// Carry the work onto the new top of its epic's stack.
    MoveUp(Base),
    /// Find which of the tests that were named for rules or criteria have passed on the candidate.
    Trace(Vec<Coverage>),
    QueryForPlan(PlanQuery),
    /// Store a message as the request that it was understood to be, and end the run.
    /// Dispatch then judges that as it does a command.
    HandOver {
        request: Box<UnderstoodRequest>,
        answer: Option<Text>,
    },
}

/// One commit of all the work, however many corrections there were.
/// A secret that a gate caught is then in no published history.
#[derive(Debug)]
pub struct NewCommit {
    pub title: Text,
    pub summary: Text,
    pub tree: TreeId,
    pub parents: Vec<CommitId>,
    /// The files that a round of work on a pull request began with, or those at the top of an epic's stack.
    pub round_start: Option<TreeId>,
}

impl Step {
    pub fn record(event: impl Into<Event>) -> Self {
        Self::Record(vec![event.into()])
    }

    /// No agent starts, and nothing is done in a workspace, until the run's sandbox is up.
    pub fn needs_sandbox(&self) -> bool {
        match self {
            Self::Act(action) => action.is_sandboxed(),
            Self::CallModel(_)
            | Self::Perform(Effect::UseFiles { .. } | Effect::LookAt { .. } | Effect::CheckDependencies) => true,
            Self::Record(_) | Self::Perform(_) | Self::Pause { .. } | Self::Wait | Self::Finish => false,
        }
    }
}

pub fn next(run: &Run) -> Step {
    if run.lifecycle.ending.is_some() {
        return run.flow().next_after_the_end(run);
    }
    match what_all_runs_check(run) {
        Break(step) => step,
        Continue(()) => match run.flow().story(run) {
            Break(step) => step,
            Continue(()) => Step::record(LifecycleEvent::done()),
        },
    }
}

/// Whether too many workers in a row have died at its next step.
pub fn is_to_be_given_up(run: &Run) -> bool {
    !run.has_ended() && run.lifecycle.deaths >= MOST_DEATHS
}

fn what_all_runs_check(run: &Run) -> Stage {
    stop_if_the_thread_is_over(run)?;
    if run.lifecycle.is_superseded {
        if run.start.kind == RunKind::Chore {
            return record(run.blocked(Origin::Policy, messages::AskedAgain));
        }
        return record(run.blocked(Origin::Policy, messages::Superseded));
    }
    if is_to_be_given_up(run) {
        return record(run.failed(Origin::Infra, messages::WorkersDied { deaths: run.lifecycle.deaths }));
    }
    if run.is_held() || (run.is_waiting() && !run.spec().works_while_it_waits) {
        return Break(Step::Wait);
    }
    outage::wait_it_out(run)?;
    stall::wait_for_the_sandbox(run)
}

fn stop_if_the_thread_is_over(run: &Run) -> Stage {
    let state = run.openness();
    if state == Openness::Open {
        return Continue(());
    }
    if state == Openness::Merged && run.spec().opens_pull_requests {
        return record(LifecycleEvent::done());
    }
    let what = if run.pull().is_some() { run.start.markup.pull() } else { "issue" };
    record(run.blocked(Origin::Policy, messages::ThreadIsOver { state, what }))
}

/// A part of a flow's story. It either breaks with the step that it still needs, or is over and lets the story go on.
pub(crate) type Stage<T = ()> = ControlFlow<Step, T>;

pub(crate) fn record<T>(event: impl Into<Event>) -> Stage<T> {
    Break(Step::record(event))
}

pub(crate) fn record_all<T>(events: impl IntoIterator<Item = Event>) -> Stage<T> {
    Break(Step::Record(events.into_iter().collect()))
}

pub(crate) fn perform<T>(effect: Effect) -> Stage<T> {
    Break(Step::Perform(effect))
}

/// Goes on once the repository's settings have been read.
pub(crate) fn prepare(run: &Run) -> Stage<&Prepared> {
    match run.current() {
        Some(prepared) => Continue(prepared),
        None => perform(Effect::Prepare),
    }
}

/// Asks for an action that the run cannot do without, and ends the run if that is denied.
pub(crate) fn require_action<T>(run: &Run, action: Action) -> Stage<T> {
    match run.approvals.denial_of(&action) {
        None => Break(Step::Act(action)),
        Some(denial) => record(run.blocked(Origin::Policy, messages::ActionDenied { action: &action, denial })),
    }
}

/// Ends a run whose log does not fit its flow.
pub(crate) fn report_a_bug<T>(run: &Run) -> Stage<T> {
    record(run.failed(Origin::Infra, messages::Bug))
}
