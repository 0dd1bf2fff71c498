//! The `chore` flow: upkeep that a person asked for.
//! It is a run so that it has a decision, a trace, and a second chance after a crash.

pub mod messages;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::chore::{Chore, Merge};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Ending, Prepared, RunStart, RunStatus};
use forgecrew_domain::text::Text;
use forgecrew_domain::write::Write;
use serde::{Deserialize, Serialize};

use super::{CountsTowardsTheCap, Flow, FlowSpec, FlowState, FollowsItsThread};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::event::{ChangeEvent, LifecycleEvent};
use crate::gating::{Change, Gating, evidence};
use crate::run::notices::{self, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::run::{Approvals, setup};
use crate::step::{Effect, Stage, Step, perform, prepare, record, record_all, require_action};
use crate::{Event, Render, Run};

/// The end of a check wakes a merge that waits.
/// Where no webhook tells of that, it looks again after a minute at first, and then after up to this long.
const LONGEST_PAUSE_MINUTES: u32 = 10;
const PAUSE_FOR_WORDS_SECONDS: u32 = 2;

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: false,
    is_retrospective: false,
    holds_the_thread: false,
    takes_comments: false,
    opens_pull_requests: false,
    works_while_it_waits: false,
    speaks_in_its_thread: true,
    writes_to_a_local_repository: false,
    works_on_the_side: true,
    runs_the_gates: false,
    can_do_without_a_model: false,
    follows_its_thread: FollowsItsThread::Never,
    counts_towards_the_cap: CountsTowardsTheCap::OnceItHasSpent,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChoreState {
    progress: ChoreProgress,
    /// The result of a merge, where that has other files than the gates have seen.
    change: Change,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ChoreProgress {
    pub is_done: bool,
    pub report: Option<ChoreReport>,
    /// How often a merge has found that checks have not ended.
    pub times_waited: u32,
    /// How often it has found, since then, that words were being read which may be an objection.
    pub times_waited_for_words: u32,
    seconds_to_pause: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChoreReport {
    /// What the chore did, in Markdown.
    pub text: Text,
    /// That was all it set out to do.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ChoreEvent {
    Reported {
        text: Text,
        is_whole: bool,
    },
    /// A merge that was asked for `when green` is tried again later.
    ChecksAwaited,
    /// A merge is tried again in a moment, when the guide may have read what someone has written.
    WordsAwaited,
    ChoreDone,
}

impl ChoreEvent {
    pub(crate) fn apply_to(self, run: &mut Run) {
        if matches!(self, Self::ChoreDone | Self::ChecksAwaited | Self::WordsAwaited) {
            run.action_ended();
        }
        let progress = match &mut run.flow {
            FlowState::Chore(chore) => &mut chore.progress,
            FlowState::Learn(learn) => &mut learn.pull_request,
            _ => return,
        };
        match self {
            Self::Reported { text, is_whole } => progress.report = Some(ChoreReport { text, is_whole }),
            Self::ChecksAwaited => {
                progress.times_waited += 1;
                progress.times_waited_for_words = 0;
                progress.seconds_to_pause = Some(60 * progress.times_waited.min(LONGEST_PAUSE_MINUTES));
            }
            Self::WordsAwaited => {
                progress.times_waited_for_words += 1;
                progress.seconds_to_pause = Some(PAUSE_FOR_WORDS_SECONDS);
            }
            Self::ChoreDone => progress.is_done = true,
        }
    }
}

impl Run {
    /// Of a chore, or of the one with which a `learn` run opens its pull request.
    pub fn chore_progress(&self) -> Option<&ChoreProgress> {
        match &self.flow {
            FlowState::Chore(chore) => Some(&chore.progress),
            FlowState::Learn(learn) => Some(&learn.pull_request),
            _ => None,
        }
    }
}

impl ChoreState {
    pub(super) fn new(_: &RunStart) -> Self {
        Self { progress: ChoreProgress::default(), change: Change::default() }
    }

    /// The action makes a commit of the result, in place of merging, where that has other files than the
    /// gates have seen.
    fn judge_the_result(&self, run: &Run, merge: &Merge) -> Stage {
        let (Some(prepared), Some(candidate)) = (run.current(), &self.change.candidate) else { return Continue(()) };
        let Some(failure) = candidate.blocking_evidence().next() else {
            return Gating { run, prepared, candidate }.finish();
        };
        let account = evidence::account(run.locale(), failure);
        let text =
            messages::ResultFails { commit: &merge.commit, target: &merge.target, account, output: &failure.output }
                .render_in(run.locale());
        record_all([ChoreEvent::Reported { text, is_whole: false }.into(), ChoreEvent::ChoreDone.into()])
    }
}

impl Flow for ChoreState {
    fn story(&self, run: &Run) -> Stage {
        let Some(chore) = &run.start.chore else { return Continue(()) };
        if chore.is_about_the_environment() {
            prepare(run)?;
        }
        if let Some(seconds) = self.progress.seconds_to_pause {
            return Break(Step::Pause { seconds: seconds.into() });
        }
        if !self.progress.is_done {
            if let Chore::Merge(merge) = chore {
                self.judge_the_result(run, merge)?;
            }
            return require_action(run, Action::Chore { chore: chore.clone() });
        }
        if let Some(ChoreReport { text, is_whole: false }) = &self.progress.report {
            return record(LifecycleEvent::RunEnded(Ending::Blocked { origin: Origin::Policy, reason: text.clone() }));
        }
        if *chore == Chore::StartEnvironment {
            setup::set_up(run, prepare(run)?)?;
            if !run.sandbox.was_ready {
                return perform(Effect::Provision);
            }
        }
        Continue(())
    }

    fn phase(&self, run: &Run, prepared: &Prepared) -> Phase {
        self.change.candidate.as_ref().map_or(Phase::SettingUp, |candidate| Gating { run, prepared, candidate }.phase())
    }

    fn agents(&self, _: &Run) -> Vec<Agent> {
        Vec::new()
    }

    fn prompts(&self, _: Agent, _: &PromptFacts) -> Option<Prompts> {
        None
    }

    fn conversations(&self) -> Vec<&Conversation> {
        Vec::new()
    }

    fn conversations_mut(&mut self) -> Vec<&mut Conversation> {
        Vec::new()
    }

    fn add_conversation(&mut self, _: Conversation) {}

    fn change(&self) -> Option<&Change> {
        Some(&self.change)
    }

    fn change_mut(&mut self) -> Option<&mut Change> {
        Some(&mut self.change)
    }

    fn status_edit(&self, run: &Run, event: &Event) -> Option<StatusEdit> {
        notices::status_edit_for_a_stall(run, event)
    }

    fn ending_post(&self, run: &Run) -> Option<EndingPost> {
        // The chore that took its place will speak.
        if run.lifecycle.is_superseded {
            return None;
        }
        let usual = notices::usual_ending_post(run)?;
        if run.status() == RunStatus::Done {
            return Some(EndingPost { key: format!("end:{}", run.start.run), notifies: false });
        }
        Some(usual)
    }

    fn observe(&mut self, event: &Event, _: &Approvals) {
        if matches!(event, Event::Lifecycle(LifecycleEvent::Paused { .. })) {
            self.progress.seconds_to_pause = None;
        }
    }

    fn writes_after(&self, run: &Run, event: &Event) -> Vec<Write> {
        let chore = run.start.chore.as_ref();
        let text = match event {
            Event::Change(ChangeEvent::Committed { .. }) => {
                messages::JudgingTheResult { chore }.render_in(run.locale())
            }
            Event::Chore(ChoreEvent::ChecksAwaited) if self.progress.times_waited == 1 => {
                messages::WaitingForChecks { chore }.render_in(run.locale())
            }
            _ => return Vec::new(),
        };
        vec![Write::comment(format!("result:{}", run.start.run), text, None)]
    }
}
