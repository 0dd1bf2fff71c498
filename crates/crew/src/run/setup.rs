//! The stages that come before a run's first command.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::action::Action;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::text::Text;

use super::{Run, messages};
use crate::Render;
use crate::agent::results;
use crate::step::{Stage, record, require_action};

pub(crate) fn adopt_the_image(run: &Run) -> Stage {
    match run.proposed_image() {
        Some(image) => require_action(run, Action::AdoptImage { image: image.into() }),
        None => Continue(()),
    }
}

pub(crate) fn set_up(run: &Run, prepared: &Prepared) -> Stage {
    adopt_the_image(run)?;
    if !prepared.settings.has_setup_or_build() || run.sandbox.is_set_up() {
        return Continue(());
    }
    if run.scaffolds()
        && let Some(seed) = run.fix().and_then(|fix| fix.draft.seed.as_ref())
    {
        return set_up_a_scaffold(run, prepared, seed);
    }
    match &run.sandbox.setup_outcome {
        Some(outcome) => record(run.blocked(Origin::Code, messages::SetupFailed::of(outcome))),
        None => require_action(run, action_on(prepared, run.tree_to_set_up(prepared), None)),
    }
}

/// A scaffold's `setup` needs its files. If that fails, a developer mends them, and asks for it again.
fn set_up_a_scaffold(run: &Run, prepared: &Prepared, files: &TreeId) -> Stage {
    if !run.uses_plan_files() {
        return Continue(());
    }
    if let Some(outcome) = &run.sandbox.setup_outcome {
        return record(results::setup(run.author(), outcome, &prepared.settings));
    }
    let why = messages::ScaffoldNeedsSetup.render_in(run.locale());
    require_action(run, action_on(prepared, files, Some(why)))
}

/// `requested` says why, where the tree is not trusted.
pub(crate) fn action_on(prepared: &Prepared, tree: &TreeId, requested: Option<Text>) -> Action {
    let settings = &prepared.settings;
    Action::Setup { commands: settings.setup.clone(), build: settings.build.clone(), tree: tree.clone(), requested }
}
