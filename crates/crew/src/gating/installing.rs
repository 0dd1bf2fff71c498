//! Sees to it that the gates judge a commit with the dependencies that it names itself.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::action::{Action, CommandOutcome};
use forgecrew_domain::dependencies::{Dependencies, NeededSetup, changed_manifests, is_manifest, is_named_by};
use forgecrew_domain::run::Prepared;

use super::{Candidate, messages};
use crate::agent::results::refusal;
use crate::run::setup;
use crate::step::{Effect, Stage, perform, record, require_action};
use crate::{Render, Run};

/// Goes on once the candidate's dependencies are installed, or with how that has failed.
pub(super) fn install<'a>(
    run: &Run,
    prepared: &Prepared,
    candidate: &'a Candidate,
) -> Stage<Option<&'a CommandOutcome>> {
    setup::adopt_the_image(run)?;
    let changes_a_manifest = !changed_manifests(&candidate.files).is_empty();
    let may_mend_a_failed_setup = run.sandbox.setup_outcome.is_some()
        && candidate.files.iter().any(|file| is_named_by(&prepared.settings.setup, &file.path));
    // Otherwise the base's result is of no use to the change.
    let has_had_them_allowed = run.publishes_an_epic() && run.stack().is_some_and(|it| it.installation().is_some());
    if run.scaffolds() || has_had_them_allowed || !(changes_a_manifest || may_mend_a_failed_setup) {
        setup::set_up(run, prepared)?;
    }
    match &candidate.dependencies {
        Dependencies::Unchecked if changes_a_manifest || !prepared.settings.setup.is_empty() => {
            perform(Effect::CheckDependencies)
        }
        Dependencies::Unchecked | Dependencies::Installed => Continue(None),
        Dependencies::Needed(needed) => set_up_on_the_change(run, prepared, needed),
        Dependencies::Failed(outcome) => Continue(Some(outcome)),
    }
}

/// `setup` has the network, so it sees a change only with someone's consent.
/// Whoever has the commit merged, or runs the gates on their own checkout, has given theirs.
fn set_up_on_the_change<T>(run: &Run, prepared: &Prepared, needed: &NeededSetup) -> Stage<T> {
    let NeededSetup { paths, commands, build } = needed.clone();
    let is_distrusted = run.overrides.distrusts_source && !paths.iter().all(|path| is_manifest(path));
    let is_the_crews = run.fix().is_some();
    let has_consent = !is_the_crews && (run.judges_a_merge() || run.start.repo.is_local()) && !is_distrusted;
    let requested = if has_consent { None } else { Some(messages::NewDependencies { paths }.render_in(run.locale())) };
    let tree = run.checkpoint().unwrap_or(&prepared.base.tree).clone();
    let action = Action::Setup { commands, build, tree, requested };
    match run.approvals.denial_of(&action) {
        Some(denial) if is_the_crews && denial.asks_for_changes() => {
            record(refusal(run.author(), messages::InstallDenied(denial)))
        }
        _ => require_action(run, action),
    }
}

/// The base is only there to be compared with, so the gates go on without it if its `setup` fails.
pub(super) fn set_up_the_base(run: &Run, prepared: &Prepared) -> Stage {
    if run.can_test_the_base() || run.scaffolds() || run.publishes_a_scaffold() || run.sandbox.setup_outcome.is_some() {
        return Continue(());
    }
    require_action(run, setup::action_on(prepared, run.tree_to_set_up(prepared), None))
}
