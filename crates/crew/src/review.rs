//! The `review` flow: the gates on a commit that someone has made. Nothing is corrected or published.

use std::ops::ControlFlow::Continue;

use super::gating::Gating;
use super::stages::{self, Stage};
use super::{Candidate, Run, Step};
use forgecrew_domain::action::Action;
use forgecrew_domain::run::Prepared;

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    let Some(candidate) = &run.candidate else { return Step::Inspect };
    stages::step_of(story(run, prepared, candidate))
}

fn story(run: &Run, prepared: &Prepared, candidate: &Candidate) -> Stage {
    Gating { run, prepared, candidate }.finish()?;
    // A key that was made for one local check vouches for nothing, and a queue's commit is not the pull request's.
    let is_a_pull = !run.start.repo.is_local() && !run.start.task.queued;
    if is_a_pull && prepared.settings.receipts && candidate.obstacle().is_none() && candidate.receipt.is_none() {
        return stages::require_action(run, Action::Attest { commit: candidate.commit.clone() });
    }
    Continue(())
}
