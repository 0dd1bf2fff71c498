//! What the flows that gate a commit have in common.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::json;

use super::{Run, Step, end, results};
use forgecrew_domain::action::Action;
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::run::{Ending, Prepared};
use forgecrew_domain::text::Text;

/// A stage either breaks with the step that it still needs, or is over and lets the story go on.
pub type Stage<T = ()> = ControlFlow<Step, T>;

pub fn step_of(story: Stage) -> Step {
    match story {
        Break(step) => step,
        Continue(()) => end(Event::RunEnded(Ending::Done { answer: None })),
    }
}

pub fn adopt_the_image(run: &Run) -> Stage {
    match run.proposed_image() {
        Some(image) => require_action(run, Action::AdoptImage { image: image.into() }),
        None => Continue(()),
    }
}

/// All that comes before a first command.
pub fn set_up(run: &Run, prepared: &Prepared) -> Stage {
    adopt_the_image(run)?;
    if !prepared.settings.has_setup_or_build() || run.is_set_up() {
        return Continue(());
    }
    // A scaffold's `setup` needs its files. If that fails, a developer mends them, and asks for it again.
    let (tree, requested) = match (run.seed.as_ref().filter(|_| run.scaffolds()), &run.setup_outcome) {
        (Some(_), _) if !run.uses_plan_files() => return Continue(()),
        (Some(_), Some(outcome)) => return record([results::setup(run.author(), outcome, &prepared.settings)]),
        (Some(seed), None) => (seed, Some(run.locale().render("reasons#scaffold", ()))),
        (None, Some(outcome)) => return Break(end(run.blocked(Origin::Code, "setup", json!({ "outcome": outcome })))),
        (None, None) => (&prepared.base.tree, None),
    };
    require_action(run, setup_on(prepared, tree, requested))
}

/// `requested` says why, where the tree is not trusted.
pub fn setup_on(prepared: &Prepared, tree: &TreeId, requested: Option<Text>) -> Action {
    let (commands, build) = (prepared.settings.setup.clone(), prepared.settings.build.clone());
    Action::Setup { commands, build, tree: tree.clone(), requested }
}

/// Runs the base's test command, or the suites that the candidate calls for, on exactly this commit.
pub fn test<T>(run: &Run, prepared: &Prepared, commit: &CommitId) -> Stage<T> {
    let mut suites = prepared.settings.suites(run.candidate.as_ref().map_or(&[], |it| &it.files));
    let command = suites.iter().map(|suite| suite.command.as_str()).collect::<Vec<_>>().join("\n").into();
    suites.retain(|_| !prepared.settings.projects.is_empty());
    require_action(run, Action::Test { command, commit: commit.clone(), suites })
}

/// An action that the run cannot do without.
pub fn require_action<T>(run: &Run, action: Action) -> Stage<T> {
    Break(match run.denial_of(&action) {
        None => Step::Act(action),
        Some(denial) => end(run.blocked(Origin::Policy, "denied", json!({ "action": action, "denial": denial }))),
    })
}

pub fn record<T>(events: impl IntoIterator<Item = Event>) -> Stage<T> {
    Break(Step::Record(events.into_iter().collect()))
}
