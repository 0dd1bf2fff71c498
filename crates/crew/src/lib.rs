//! The flows, as pure functions. `Run::fold` turns a log into a state, `next` says what to do in
//! that state, and only the engine does it.

mod agents;
mod ask;
pub mod checks;
mod chore;
pub mod compaction;
mod context;
mod conversation;
pub mod evidence;
mod fix;
mod folders;
mod follow;
mod gating;
mod harness;
mod inbox;
mod installing;
pub mod learning;
pub mod meter;
mod naming;
pub mod notices;
mod panel;
pub mod plan;
pub mod render;
mod reply;
pub mod results;
mod review;
pub mod router;
mod stages;
mod stall;
mod state;
mod test_evidence;
#[cfg(test)]
mod tests;
pub mod view;

use std::ops::ControlFlow;

use serde_json::json;

pub use self::agents::AgentTools;
pub use self::context::{log_room, map, output_limit};

pub use self::inbox::{admit, judge};
pub use self::meter::{CallPurpose, ModelCall};
pub use self::naming::{branch, naming};
pub use self::render::{Locale, Render, templates};
pub use self::reply::read as read_reply;
pub use self::state::{Candidate, ReminderState, Run, Setup};
use forgecrew_domain::action::Action;
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::gate::Gate;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::run::{Ending, RunKind};
use forgecrew_domain::text::Text;
use forgecrew_domain::tool::FileTool;

/// A run fails when this many workers in a row die at one step.
const MOST_DEATHS: u32 = 3;
/// The fallback model takes over after this many failures in a row, or sooner in place of a long wait.
const TRIES_BEFORE_FALLBACK: usize = 3;

#[derive(Debug)]
pub enum Step {
    /// Something was decided that needs no IO.
    Record(Vec<Event>),
    /// Read the repository's settings, instructions and files.
    Prepare,
    /// Read a pull request for a round of work on it: its commits, discussions and failed checks.
    Gather,
    /// Bring the environment up.
    Provision,
    CallModel(ModelCall),
    UseFiles {
        agent: Agent,
        tool: FileTool,
    },
    /// Search the index for an agent.
    Recall {
        agent: Agent,
        query: String,
    },
    /// Put an action to the policy, and perform it if it is allowed.
    Act(Action),
    /// Make a commit of the last checkpoint.
    Commit {
        title: Text,
        summary: Text,
    },
    /// Read the commit that is under review, and how it differs from its base.
    Inspect,
    /// Run a gate that needs no sandbox.
    Scan(Gate),
    /// Find out whether a result of `setup` that is there holds for the candidate.
    CheckDependencies,
    /// Make the commit on which the proof's tests have to fail.
    Probe(Gate),
    /// Compare a checkpoint with the base.
    Diff(TreeId),
    /// Put the files that a plan gave on the base.
    Seed,
    /// Look for the tests that QA named for a task's rules.
    Trace,
    QueryForPlan(plan::PlanQuery),
    Pause {
        seconds: u64,
    },
    /// Nothing can be done until a person acts.
    Wait,
    Finish,
}

impl Step {
    /// No agent starts, and nothing is done in a workspace, until the run's sandbox is up.
    pub fn needs_sandbox(&self) -> bool {
        match self {
            Self::Act(action) => action.is_sandboxed(),
            step => matches!(step, Self::CallModel(_) | Self::UseFiles { .. } | Self::CheckDependencies),
        }
    }
}

pub fn next(run: &Run) -> Step {
    if run.ending.is_some() {
        return follow::after_the_end(run);
    }
    if let Some(step) = follow::cut_off(run) {
        return step;
    }
    if run.is_superseded {
        let why = if run.start.kind == RunKind::Chore { "asked_again" } else { "superseded" };
        return end(run.blocked(Origin::Policy, why, json!({})));
    }
    // A plan's agents go on while a card or a question waits.
    if run.is_held() || (run.is_waiting() && !run.has_desks()) {
        return Step::Wait;
    }
    if run.deaths >= MOST_DEATHS {
        return end(run.failed(Origin::Infra, "died", json!({ "deaths": run.deaths })));
    }
    if let Some(step) = after_an_outage(run).or_else(|| stall::next(run)) {
        return step;
    }
    if let ControlFlow::Break(step) = follow::begin(run) {
        return step;
    }
    match (run.current(), run.start.kind) {
        (_, RunKind::Chore) => chore::next(run),
        (None, _) => Step::Prepare,
        (Some(prepared), RunKind::Ask) => ask::next(run, prepared),
        (Some(prepared), RunKind::Fix) => fix::next(run, prepared),
        (Some(prepared), RunKind::Review) => review::next(run, prepared),
        (Some(prepared), RunKind::Plan | RunKind::ThreatModel) => plan::next(run, prepared),
        (Some(prepared), RunKind::Reflect | RunKind::Learn) => learning::next(run, prepared),
    }
}

fn after_an_outage(run: &Run) -> Option<Step> {
    let outage = run.outage.as_ref().filter(|outage| outage.paused_for.is_none())?;
    // Someone at a terminal whose model has never answered has a wrong setting, not an outage.
    let impatient = run.start.repo.is_local() && run.replies == 0 && !outage.is_only_busy;
    let wait = run.limits().retry_seconds.into_iter().nth(outage.tries - 1).filter(|wait| !impatient || *wait < 10);
    let fallback =
        run.prepared.as_ref().and_then(|it| it.settings.agent_models.fallback.as_ref()).map(ToString::to_string);
    if let Some((from, to)) = outage.model.clone().zip(fallback).filter(|(from, to)| from != to)
        && wait.is_none_or(|wait| {
            outage.tries >= TRIES_BEFORE_FALLBACK || wait.max(outage.retry_after_seconds.unwrap_or(0)) >= 60
        })
    {
        return Some(Step::Record(vec![Event::FellBack { from, to, has_refused: false }]));
    }
    Some(match wait {
        Some(wait) => Step::Pause { seconds: wait.max(outage.retry_after_seconds.unwrap_or(0).min(3600)) },
        None => end(run.failed(Origin::Infra, "outage", json!(outage))),
    })
}

fn end(event: Event) -> Step {
    Step::Record(vec![event])
}

impl Run {
    fn reason(&self, name: &str, facts: serde_json::Value) -> Text {
        self.locale().render(&format!("reasons#{name}"), facts)
    }

    fn blocked(&self, origin: Origin, why: &str, facts: serde_json::Value) -> Event {
        Event::RunEnded(Ending::Blocked { origin, reason: self.reason(why, facts) })
    }

    fn failed(&self, origin: Origin, why: &str, facts: serde_json::Value) -> Event {
        Event::RunEnded(Ending::Failed { origin, reason: self.reason(why, facts) })
    }
}
