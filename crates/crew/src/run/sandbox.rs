//! Whether a run has its sandbox, and what has been set up in it.

use forgecrew_domain::action::{Action, CommandOutcome};
use forgecrew_domain::dependencies::Dependencies;
use forgecrew_domain::environment::{Environment, Network, Source, StallReason};
use forgecrew_domain::event::RunnerRef;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::RunKind;
use serde::{Deserialize, Serialize};

use super::{InFlight, Run};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SandboxState {
    /// Someone has agreed to the image that detection proposed.
    pub(crate) has_adopted_image: bool,
    pub stall: Option<Stall>,
    pub has_stalled: bool,
    /// The sandbox has been recorded as ready.
    pub was_ready: bool,
    pub runner: Option<RunnerRef>,
    /// The `setup` that succeeded on the base's files.
    pub base_setup: Option<CompletedSetup>,
    /// The last that succeeded on files which the run or its pull request has changed.
    pub own_setup: Option<CompletedSetup>,
    /// A `setup` that ended and has not been dealt with yet.
    pub setup_outcome: Option<CommandOutcome>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompletedSetup {
    pub action: Action,
    pub approved_by: Option<Role>,
}

/// A wait for a sandbox. Times are seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stall {
    #[serde(rename = "obstacle")]
    pub reason: StallReason,
    /// The reason is another than at the last try.
    pub is_news: bool,
    pub since: i64,
    #[serde(rename = "last_look")]
    pub last_try: i64,
    pub paused_for: Option<u64>,
    /// When each CI job was started.
    pub jobs: Vec<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SandboxEvent {
    /// The run cannot have its sandbox. `at` is in seconds since 1970.
    Stalled {
        #[serde(rename = "obstacle")]
        reason: StallReason,
        at: i64,
    },
    /// What it waits for may have come already.
    Woken,
    JobStarted,
    /// Recorded after a stall, and for each runner that takes the run over.
    SandboxReady {
        runner: Option<RunnerRef>,
    },
    /// The repository has another execution mode than the settings say.
    ModeOutdated,
    ImageAdopted,
    SetupFinished {
        outcome: CommandOutcome,
    },
}

impl SandboxEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        let sandbox = &mut run.sandbox;
        match self {
            Self::Stalled { reason, at } => {
                let old = sandbox.stall.take();
                let is_news = old.as_ref().is_none_or(|old| old.reason != reason);
                let (since, jobs) = old.map_or((at, Vec::new()), |old| (old.since, old.jobs));
                sandbox.stall = Some(Stall { reason, is_news, since, last_try: at, paused_for: None, jobs });
                sandbox.has_stalled = true;
                run.lifecycle.deaths = 0;
            }
            Self::Woken => {
                if let Some(stall) = &mut sandbox.stall {
                    stall.paused_for = Some(0);
                }
            }
            // This comes between an approval and its action, so it leaves the ruling alone.
            Self::JobStarted => {
                run.lifecycle.in_flight = None;
                if let Some(stall) = &mut sandbox.stall {
                    stall.jobs.push(stall.last_try);
                }
            }
            Self::SandboxReady { runner } => {
                sandbox.stall = None;
                sandbox.was_ready = true;
                sandbox.runner = runner;
            }
            Self::ModeOutdated => {
                sandbox.stall = None;
                run.lifecycle.must_prepare_again = true;
            }
            Self::ImageAdopted => {
                sandbox.has_adopted_image = true;
                run.action_ended();
            }
            Self::SetupFinished { outcome } => on_setup_finished(run, outcome),
        }
    }
}

fn on_setup_finished(run: &mut Run, outcome: CommandOutcome) {
    let Some(InFlight::Action(action)) = run.lifecycle.in_flight.take() else { return };
    let Action::Setup { tree, requested, .. } = &action else { return };
    let is_on_the_base = requested.is_none() && run.prepared.as_ref().is_some_and(|it| run.tree_to_set_up(it) == tree);
    let has_succeeded = outcome.succeeded();
    if has_succeeded {
        let setup = Some(CompletedSetup { approved_by: run.approval_of(&action), action });
        if is_on_the_base {
            run.sandbox.base_setup = setup;
        } else {
            run.sandbox.own_setup = setup;
        }
    }
    let is_needed = run.candidate().is_some_and(|it| matches!(it.dependencies, Dependencies::Needed(_)));
    if is_needed && !is_on_the_base {
        let dependencies = if has_succeeded { Dependencies::Installed } else { Dependencies::Failed(outcome) };
        run.with_candidate(|candidate| candidate.dependencies = dependencies);
    } else if is_on_the_base && has_succeeded {
        run.sandbox.setup_outcome = None;
    } else {
        run.sandbox.setup_outcome = Some(outcome);
    }
    run.action_ended();
}

impl SandboxState {
    /// Those that have succeeded, the one for the developer's workspace first.
    pub fn setups(&self) -> impl Iterator<Item = &CompletedSetup> {
        self.own_setup.iter().chain(&self.base_setup)
    }

    pub fn is_set_up(&self) -> bool {
        self.setups().next().is_some()
    }
}

impl Run {
    pub fn environment(&self) -> Option<&Environment> {
        self.prepared.as_ref()?.settings.environment.as_ref()
    }

    /// An image that may not be used yet. Whoever runs the gates on their own checkout is shown it, and not asked.
    pub fn proposed_image(&self) -> Option<&str> {
        let is_their_own_checkout = self.start.repo.is_local() && self.start.kind == RunKind::Review;
        let is_proposed = self.prepared.as_ref()?.settings.source == Source::Proposed;
        if is_their_own_checkout || !is_proposed || self.sandbox.has_adopted_image {
            return None;
        }
        self.environment()?.image()
    }

    /// A stranger's code gets no network unless someone has asked for its review.
    pub fn network(&self) -> Network {
        let is_a_strangers = self.start.task.automatic && self.start.task.author.role < Role::Developer;
        match &self.prepared {
            Some(prepared) if !is_a_strangers => prepared.settings.confinement.network,
            _ => Network::None,
        }
    }

    /// Whether its task is a new project's first files, whose base has nothing to set up or test.
    pub fn scaffolds(&self) -> bool {
        self.start.assignment.as_ref().is_some_and(|assignment| assignment.scaffolds())
    }

    /// A base whose `setup` has failed has nothing to test with.
    pub fn can_test_the_base(&self) -> bool {
        let needs_setup = self.prepared.as_ref().is_some_and(|prepared| prepared.settings.has_setup_or_build());
        !self.scaffolds() && !self.publishes_a_scaffold() && (self.sandbox.base_setup.is_some() || !needs_setup)
    }

    /// Whether an agent will go on in its workspace once the run has its answer.
    pub fn is_mid_turn(&self) -> bool {
        self.candidate().is_none_or(|candidate| !candidate.panel.reviewers.is_empty())
    }
}
