//! What a run does while it cannot have its sandbox.
//! It is woken when that changes, and tries by itself ever less often.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::environment::StallReason;
use forgecrew_domain::failure::Origin;

use super::{Run, Stall, messages};
use crate::step::{Stage, Step, record};

const LONGEST_SECONDS: i64 = 24 * 3600;
/// A local run waits less, as someone is at the terminal or a CI job's minutes are running.
const LONGEST_LOCAL_SECONDS: i64 = 60;
const SHORTEST_PAUSE_SECONDS: i64 = 2;
const LONGEST_PAUSE_SECONDS: i64 = 900;
const MOST_JOBS: usize = 3;

/// Goes on when it is time for another try.
pub(crate) fn wait_for_the_sandbox(run: &Run) -> Stage {
    let Some(stall) = run.sandbox.stall.as_ref().filter(|stall| stall.paused_for.is_none()) else {
        return Continue(());
    };
    let waited = stall.last_try - stall.since;
    let (longest, longest_pause) = if run.start.repo.is_local() {
        (LONGEST_LOCAL_SECONDS, SHORTEST_PAUSE_SECONDS)
    } else {
        (LONGEST_SECONDS, LONGEST_PAUSE_SECONDS)
    };
    if waited >= longest {
        return give_up(run, stall);
    }
    if let StallReason::Job { workflow } = &stall.reason
        && stall.jobs.last().is_none_or(|started| stall.last_try - started >= LONGEST_PAUSE_SECONDS)
    {
        if stall.jobs.len() >= MOST_JOBS {
            return give_up(run, stall);
        }
        return Break(Step::Act(Action::StartJob { workflow: workflow.clone() }));
    }
    Break(Step::Pause { seconds: waited.clamp(SHORTEST_PAUSE_SECONDS, longest_pause).unsigned_abs() })
}

fn give_up(run: &Run, stall: &Stall) -> Stage {
    let origin = if matches!(stall.reason, StallReason::Stopped { .. }) { Origin::Policy } else { Origin::Infra };
    let minutes = (stall.last_try - stall.since) / 60;
    record(run.blocked(origin, messages::StallLasted { stall, minutes }))
}
