//! The `chore` flow: upkeep that a person asked for. It is a run so that it has a decision, a trace, and a second
//! chance after a crash.

use std::ops::ControlFlow::{Break, Continue};

use super::stages::{self, Stage};
use super::{Run, Step};
use crate::domain::action::Action;
use crate::domain::run::{Chore, Prepared};

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    stages::step_of(story(run, prepared))
}

fn story(run: &Run, prepared: &Prepared) -> Stage {
    let Some(chore) = &run.start.chore else { return Continue(()) };
    if !run.is_chore_done {
        return stages::insist(run, Action::Chore { chore: chore.clone() });
    }
    if *chore == Chore::StartEnvironment {
        stages::set_up(run, prepared, &prepared.base.tree, None)?;
        if !run.was_ready {
            return Break(Step::Provision);
        }
    }
    Continue(())
}
