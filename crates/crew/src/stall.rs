//! What a run does while it cannot have its sandbox. It is woken when that changes, and looks by itself ever
//! less often.

use serde_json::json;

use super::{Run, Step, end};
use forgecrew_domain::action::Action;
use forgecrew_domain::environment::StallReason;
use forgecrew_domain::failure::Origin;

const LONGEST_SECONDS: i64 = 24 * 3600;
/// Someone is at the terminal, or a CI job's minutes are running.
const LONGEST_LOCAL_SECONDS: i64 = 60;
const LONGEST_PAUSE_SECONDS: i64 = 900;
const MOST_JOBS: usize = 3;

/// `None` if it is time for another look.
pub fn next(run: &Run) -> Option<Step> {
    let stall = run.stall.as_ref().filter(|stall| stall.paused_for.is_none())?;
    let (waited, is_local) = (stall.last_look - stall.since, run.start.repo.is_local());
    let give_up = || {
        let origin = if matches!(stall.obstacle, StallReason::Stopped { .. }) { Origin::Policy } else { Origin::Infra };
        end(run.blocked(origin, "stalled", json!({ "stall": stall, "minutes": waited / 60 })))
    };
    let is_job_overdue = stall.jobs.last().is_none_or(|started| stall.last_look - started >= LONGEST_PAUSE_SECONDS);
    Some(match &stall.obstacle {
        _ if waited >= if is_local { LONGEST_LOCAL_SECONDS } else { LONGEST_SECONDS } => give_up(),
        StallReason::Job { .. } if is_job_overdue && stall.jobs.len() >= MOST_JOBS => give_up(),
        StallReason::Job { workflow } if is_job_overdue => Step::Act(Action::StartJob { workflow: workflow.clone() }),
        _ => Step::Pause { seconds: waited.clamp(2, if is_local { 2 } else { LONGEST_PAUSE_SECONDS }).unsigned_abs() },
    })
}
