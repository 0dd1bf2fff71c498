//! How a run starts, is interrupted, goes on and ends.

use forgecrew_domain::action::Action;
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::ledger::BillingInfo;
use forgecrew_domain::money::Micros;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, Overrides, Prepared, RunStart};
use forgecrew_domain::settings::Settings;
use forgecrew_domain::text::Text;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::agent::{Conversation, Note};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lifecycle {
    pub retries: u32,
    /// What was read from the repository has to be read again, as after a retry.
    pub(crate) must_prepare_again: bool,
    /// From a retry until the settings have been read again.
    pub(crate) was_just_retried: bool,
    /// The call or action whose intent is recorded, and whose result is not.
    pub(crate) in_flight: Option<InFlight>,
    /// An agent's command was cut short, so nobody knows what it did.
    pub is_outcome_unknown: bool,
    pub outage: Option<Outage>,
    /// How many workers in a row have died at the current step.
    pub deaths: u32,
    pub is_superseded: bool,
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum InFlight {
    Model { agent: Agent, reserved: Micros, billing: BillingInfo },
    Action(Action),
}

/// Failures in a row of a model, a forge or a sandbox, after which the step is tried again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Outage {
    /// Set where it is a model that is down.
    pub model: Option<String>,
    pub message: Text,
    pub tries: usize,
    pub retry_after_seconds: Option<u64>,
    pub paused_for: Option<u64>,
    /// The provider has answered, and said that it is overloaded or that it limits the rate.
    pub is_only_busy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LifecycleEvent {
    RunStarted(Box<RunStart>),
    Prepared(Box<Prepared>),
    RetryRequested {
        by: String,
        overrides: Overrides,
    },
    /// Someone chose another model, budget or language.
    Chosen {
        by: String,
        overrides: Overrides,
    },
    /// The thread has become confidential since the run began.
    MadeConfidential,
    /// A forge or a sandbox was down, and the step is tried again.
    StepFailed {
        message: Text,
        retry_after_seconds: Option<u64>,
    },
    Paused {
        seconds: u64,
    },
    /// The step in flight was cut short: by a crash, or else by a stop or a shutdown.
    Interrupted {
        crashed: bool,
    },
    /// The pull request under review has moved on to this commit.
    Superseded {
        commit: CommitId,
    },
    RunEnded(Ending),
}

impl LifecycleEvent {
    pub fn done() -> Self {
        Self::RunEnded(Ending::Done { answer: None })
    }

    pub(crate) fn answered(answer: Text) -> Self {
        Self::RunEnded(Ending::Done { answer: Some(answer) })
    }

    pub(crate) fn apply_to(self, run: &mut Run) {
        match self {
            Self::RunStarted(_) => {}
            Self::Prepared(prepared) => on_prepared(run, *prepared),
            Self::RetryRequested { by, overrides } => on_retry(run, &by, &overrides),
            Self::Chosen { overrides, .. } => {
                run.lifecycle.must_prepare_again |= overrides.model.is_some() || overrides.budget.is_some();
                // Reading the settings again could outdate a commit that waits on its card.
                if let (Some(is_on), Some(prepared)) = (overrides.autopilot_in_the_thread, &mut run.prepared) {
                    prepared.settings.autopilot = is_on;
                }
                run.overrides = overrides.over(&run.overrides);
            }
            Self::MadeConfidential => {
                run.action_ended();
                run.confidential = true;
            }
            Self::StepFailed { message, retry_after_seconds } => {
                cut_the_step_short(run);
                run.lifecycle.count_a_failure(None, message, retry_after_seconds);
            }
            Self::Paused { seconds } => on_paused(run, seconds),
            Self::Interrupted { crashed } => {
                cut_the_step_short(run);
                run.lifecycle.deaths += u32::from(crashed);
            }
            Self::Superseded { .. } => run.lifecycle.is_superseded = true,
            Self::RunEnded(ending) => {
                cut_the_step_short(run);
                run.thread.question.take_if(|question| !question.answered);
                run.approvals.was_withdrawn_by_the_end = run.approvals.open_card().is_some();
                run.approvals.withdraw_the_open_card();
                run.sandbox.stall = None;
                run.lifecycle.ending = Some(ending);
            }
        }
    }
}

impl Lifecycle {
    pub(crate) fn count_a_failure(
        &mut self,
        model: Option<String>,
        message: Text,
        retry_after_seconds: Option<u64>,
    ) -> &mut Outage {
        let tries = self.outage.as_ref().map_or(1, |outage| outage.tries + 1);
        self.outage.insert(Outage { model, message, tries, retry_after_seconds, paused_for: None, is_only_busy: false })
    }
}

fn on_prepared(run: &mut Run, new: Prepared) {
    run.step_ended();
    if let Some(old) = run.prepared.take() {
        forget_what_is_outdated(run, &old, &new);
    } else {
        run.for_each_conversation(Conversation::forget_count);
    }
    if let Some(change) = run.change_mut() {
        change.bases.insert((new.base.branch.clone(), new.base.commit.clone()));
    }
    run.spend.models_down.clear();
    run.spend.shortfall = None;
    run.sandbox.has_adopted_image = false;
    run.lifecycle.must_prepare_again = false;
    run.lifecycle.was_just_retried = false;
    run.prepared = Some(new);
}

fn forget_what_is_outdated(run: &mut Run, old: &Prepared, new: &Prepared) {
    // What was found out under other settings no longer holds, unless it may have been pushed.
    if !run.candidate().is_some_and(|candidate| candidate.publishing.released) {
        if old.base != new.base || !run_commands_alike(&old.settings, &new.settings) {
            run.sandbox.base_setup = None;
            // Nobody is asked twice for the same dependencies because a commit has moved up its stack.
            if !run.joins_a_stack() || !run_commands_alike(&old.settings, &new.settings) {
                run.sandbox.own_setup = None;
            }
            run.with_change(|change| change.forget_all_results());
        }
        if old.settings.gates != new.settings.gates {
            run.with_change(|change| change.candidate = None);
        }
    }
    if old.base != new.base
        || !run_commands_alike(&old.settings, &new.settings)
        || !new.settings.may_search_for_commands
    {
        run.command_search.abandon();
    }
    // Another model counts tokens in another way.
    let has_other_models =
        old.settings.model != new.settings.model || old.settings.agent_models != new.settings.agent_models;
    if has_other_models || !run.spend.models_down.is_empty() {
        run.for_each_conversation(Conversation::forget_count);
    }
    if old.settings.budget != new.settings.budget {
        run.for_each_conversation(|it| it.notes.retain(|note| !matches!(note, Note::LittleBudgetLeft { .. })));
    }
}

fn run_commands_alike(old: &Settings, new: &Settings) -> bool {
    old.test == new.test
        && old.test_report == new.test_report
        && old.setup == new.setup
        && old.build == new.build
        && old.projects == new.projects
        && old.formatters == new.formatters
        && old.style == new.style
        && old.environment == new.environment
        && old.confinement.variables == new.confinement.variables
        && old.confinement.services == new.confinement.services
}

fn on_retry(run: &mut Run, by: &str, overrides: &Overrides) {
    run.step_ended();
    run.overrides = overrides.over(&run.overrides);
    run.lifecycle.must_prepare_again = true;
    run.lifecycle.ending = None;
    run.lifecycle.retries += 1;
    run.lifecycle.was_just_retried = true;
    run.sandbox.setup_outcome = None;
    run.spend.shortfall = None;
    run.thread.has_status = true;
    run.approvals.forget_a_denial();
    let has_a_lead = run.lead().is_some();
    run.with_change(|change| change.retried(by, has_a_lead));
    run.with_lead(|lead| lead.retried(by));
    run.command_search.retried(by);
}

fn on_paused(run: &mut Run, seconds: u64) {
    run.thread.has_status = true;
    if let Some(outage) = &mut run.lifecycle.outage
        && outage.paused_for.is_none()
    {
        outage.paused_for = Some(seconds);
    } else if let Some(stall) = &mut run.sandbox.stall {
        stall.paused_for = Some(seconds);
    }
}

/// The step in flight gave no result. A model call may be billed anyway, and a command may have run.
fn cut_the_step_short(run: &mut Run) {
    run.with_change(|change| change.lose_running_base_tests());
    match run.lifecycle.in_flight.take() {
        Some(InFlight::Model { reserved, .. }) => run.spend.charge(reserved),
        Some(InFlight::Action(Action::Command { .. } | Action::Mcp { .. })) => run.lifecycle.is_outcome_unknown = true,
        Some(InFlight::Action(_)) | None => {}
    }
}
