//! The `review` flow: the gates on a commit that someone has made. Nothing is corrected or published.

#[cfg(test)]
mod tests;

use std::ops::ControlFlow::Continue;

use forgecrew_domain::action::Action;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::{Prepared, RunStart};
use forgecrew_domain::write::Write;

use super::{CountsTowardsTheCap, Flow, FlowSpec, FollowsItsThread};
use crate::agent::Conversation;
use crate::agent::context::{PromptFacts, Prompts};
use crate::event::{ChangeEvent, LifecycleEvent};
use crate::gating::{Candidate, Change, Gating, checks, panel};
use crate::run::notices::{self, EndingPost, StatusEdit};
use crate::run::view::Phase;
use crate::step::{Effect, Stage, perform, prepare, report_a_bug, require_action};
use crate::{Event, Run};

pub(super) static SPEC: FlowSpec = FlowSpec {
    only_reads: false,
    is_retrospective: false,
    holds_the_thread: false,
    takes_comments: true,
    opens_pull_requests: false,
    works_while_it_waits: false,
    speaks_in_its_thread: true,
    writes_to_a_local_repository: true,
    works_on_the_side: false,
    runs_the_gates: true,
    can_do_without_a_model: true,
    follows_its_thread: FollowsItsThread::WhileUnderWay,
    counts_towards_the_cap: CountsTowardsTheCap::OnceItHasSpent,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReviewState {
    change: Change,
}

impl ReviewState {
    pub(super) fn new(_: &RunStart) -> Self {
        Self { change: Change::default() }
    }

    fn inspect(&self, run: &Run) -> Stage<&Candidate> {
        match (&self.change.candidate, &run.start.task.head) {
            (Some(candidate), _) => Continue(candidate),
            (None, Some(head)) => perform(Effect::Inspect(head.commit.clone())),
            (None, None) => report_a_bug(run),
        }
    }
}

impl Flow for ReviewState {
    fn story(&self, run: &Run) -> Stage {
        let prepared = prepare(run)?;
        let candidate = self.inspect(run)?;
        Gating { run, prepared, candidate }.finish()?;
        attest(run, prepared, candidate)
    }

    fn phase(&self, run: &Run, prepared: &Prepared) -> Phase {
        self.change.candidate.as_ref().map_or(Phase::Preparing, |candidate| Gating { run, prepared, candidate }.phase())
    }

    fn agents(&self, _: &Run) -> Vec<Agent> {
        panel::REVIEWERS.into()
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
        notices::usual_ending_post(run)
    }

    /// A review shows its progress as checks, and leaves none of them running.
    fn writes_after(&self, run: &Run, event: &Event) -> Vec<Write> {
        let changed = CheckName::ALL.into_iter().filter(|check| has_changed(*check, run, event));
        changed.filter_map(|check| checks::report(run, check)).map(Write::Check).collect()
    }
}

fn attest(run: &Run, prepared: &Prepared, candidate: &Candidate) -> Stage {
    // A key that was made for one local check vouches for nothing, and a queue's commit is not the pull request's.
    let is_a_pull_request = !run.start.repo.is_local() && !run.start.task.queued;
    if is_a_pull_request
        && prepared.settings.receipts
        && candidate.blocking_evidence().next().is_none()
        && candidate.publishing.receipt.is_none()
    {
        return require_action(run, Action::Attest { commit: candidate.commit.clone() });
    }
    Continue(())
}

fn has_changed(check: CheckName, run: &Run, event: &Event) -> bool {
    let given = run.candidate().map_or(&[][..], |candidate| &candidate.evidence);
    let is_over_after = |given| checks::status_after(run, check, given, true).passed.is_some();
    match event {
        Event::Change(ChangeEvent::GateFinished(_)) => {
            is_over_after(given) && !is_over_after(&given[..given.len().saturating_sub(1)])
        }
        // A check can have no gates.
        Event::Change(ChangeEvent::Committed { .. }) => is_over_after(given),
        Event::Lifecycle(LifecycleEvent::RunStarted(_) | LifecycleEvent::RunEnded(_)) => !is_over_after(given),
        _ => false,
    }
}
