//! What a run does while a model, a forge or a sandbox is down.

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::failure::Origin;

use super::{Outage, Run, SpendEvent, messages};
use crate::step::{Stage, Step, record};

/// The fallback model takes over after this many failures in a row, or sooner in place of a long wait.
const TRIES_BEFORE_FALLBACK: usize = 3;
const LONG_WAIT_SECONDS: u64 = 60;
/// Someone at a terminal whose model has never answered has a wrong setting, and is not kept waiting this long.
const TOO_LONG_FOR_A_FIRST_CALL_SECONDS: u64 = 10;
const LONGEST_RETRY_AFTER_SECONDS: u64 = 3600;

pub(crate) fn wait_it_out(run: &Run) -> Stage {
    let Some(outage) = run.lifecycle.outage.as_ref().filter(|outage| outage.paused_for.is_none()) else {
        return Continue(());
    };
    let wait = usual_wait(run, outage);
    let asked_for = outage.retry_after_seconds.unwrap_or(0);
    let is_long =
        wait.is_none_or(|wait| outage.tries >= TRIES_BEFORE_FALLBACK || wait.max(asked_for) >= LONG_WAIT_SECONDS);
    if is_long
        && let Some(from) = outage.model.clone()
        && let Some(to) = run.fallback_for(&from)
    {
        return record(SpendEvent::FellBack { from, to, has_refused: false });
    }
    match wait {
        Some(wait) => Break(Step::Pause { seconds: wait.max(asked_for.min(LONGEST_RETRY_AFTER_SECONDS)) }),
        None => record(run.failed(Origin::Infra, messages::OutageLasted(outage))),
    }
}

/// `None` once it is time to give up.
fn usual_wait(run: &Run, outage: &Outage) -> Option<u64> {
    let wait = run.limits().retry_seconds.into_iter().nth(outage.tries - 1)?;
    let has_never_answered = run.start.repo.is_local() && run.spend.replies == 0 && !outage.is_only_busy;
    if has_never_answered && wait >= TOO_LONG_FOR_A_FIRST_CALL_SECONDS {
        return None;
    }
    Some(wait)
}
