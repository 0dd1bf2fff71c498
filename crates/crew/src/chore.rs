//! The `chore` flow: upkeep that a person asked for. It is a run so that it has a decision, a trace, and a second
//! chance after a crash.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::json;

use super::gating::Gating;
use super::stages::{self, Stage, record};
use super::{Run, Step, evidence};
use forgecrew_domain::action::Action;
use forgecrew_domain::chore::{Chore, Merge};
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::run::Ending;

pub fn next(run: &Run) -> Step {
    stages::step_of(story(run))
}

fn story(run: &Run) -> Stage {
    let Some(chore) = &run.start.chore else { return Continue(()) };
    if chore.is_about_the_environment() && run.current().is_none() {
        return Break(Step::Prepare);
    }
    if !run.is_chore_done {
        if let Chore::Merge(merge) = chore {
            judge_the_result(run, merge)?;
        }
        return stages::require_action(run, Action::Chore { chore: chore.clone() });
    }
    if let Some((reason, false)) = run.report.clone() {
        return record([Event::RunEnded(Ending::Blocked { origin: Origin::Policy, reason })]);
    }
    if let (Chore::StartEnvironment, Some(prepared)) = (chore, run.current()) {
        stages::set_up(run, prepared)?;
        if !run.was_ready {
            return Break(Step::Provision);
        }
    }
    Continue(())
}

/// The action makes a commit of the result, in place of merging, where that has other files than the gates have seen.
fn judge_the_result(run: &Run, merge: &Merge) -> Stage {
    let Some((prepared, candidate)) = run.current().zip(run.candidate.as_ref()) else { return Continue(()) };
    let Some(obstacle) = candidate.obstacle() else { return Gating { run, prepared, candidate }.finish() };
    let facts = json!({
        "commit": merge.commit,
        "target": merge.target,
        "account": evidence::account(run.locale(), obstacle),
        "output": obstacle.output,
    });
    let text = run.locale().render("comments/upkeep#result_fails", facts);
    record([Event::Reported { text, is_whole: false }, Event::ChoreDone])
}
