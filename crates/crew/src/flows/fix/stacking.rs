//! A fix in a plan that is delivered by epic. It either adds one commit to the epic's stack, or publishes that stack.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::action::Action;
use forgecrew_domain::follow::{FollowUpReason, TargetChange};
use forgecrew_domain::gate::review::Opinion;
use forgecrew_domain::gate::{Evidence, GateKind, GateOutcome};
use forgecrew_domain::ids::{ThreadId, TreeId};
use forgecrew_domain::plan::{FOUNDATION, Installation, Stack, StackedCommit};
use forgecrew_domain::run::{Input, Prepared, RunStatus, UserComment};
use forgecrew_domain::text::Text;

use super::story::Fix;
use super::{FixEvent, messages};
use crate::event::ThreadEvent;
use crate::step::{Effect, Stage, perform, record};
use crate::{Event, Run};

impl Fix<'_> {
    pub(super) fn move_up_if_the_stack_has_grown(&self) -> Stage {
        match self.run.stack() {
            Some(stack) if self.run.joins_a_stack() && stack.top().commit != self.prepared.base.commit => {
                perform(Effect::MoveUp(stack.top()))
            }
            _ => Continue(()),
        }
    }

    pub(super) fn hand_in_to_the_plan<T>(&self) -> Stage<T> {
        if self.has_unread_comments() {
            return self.send_back(messages::ReadTheCommentsFirst);
        }
        record(FixEvent::HandedIn)
    }
}

/// What a fix that has handed its commit in makes of mail. `None` for mail that it takes as any fix does.
pub(crate) fn admit_once_handed_in(run: &Run, input: &Input) -> Option<Vec<Event>> {
    if !run.has_handed_in() {
        return None;
    }
    match input {
        Input::StackGrew(stack) if run.stack().is_some_and(|known| known.top() != stack.top()) => {
            Some(vec![FixEvent::StackGrew(stack.clone()).into()])
        }
        // Its plan gets the words.
        Input::FollowUp(FollowUpReason::Asked { by, text, .. }) if !text.is_empty() => {
            Some(vec![ThreadEvent::CommentReceived(UserComment::new(by, text.clone())).into()])
        }
        Input::FollowUp(_) | Input::MustBeRead { .. } | Input::Stop { .. } => Some(Vec::new()),
        _ => None,
    }
}

impl Run {
    /// The commits that its work lies on, or that it publishes. For a plan, those of the epic at hand.
    pub fn stack(&self) -> Option<&Stack> {
        if let Some(plan) = self.plan() {
            return plan.open_epic()?.stack.as_ref();
        }
        self.fix()?.newer_stack.as_ref().or(self.start.assignment.as_ref()?.stack.as_ref())
    }

    pub fn joins_a_stack(&self) -> bool {
        self.start.assignment.as_ref().is_some_and(|it| it.stack.is_some() && it.epic.is_none())
    }

    pub fn publishes_an_epic(&self) -> bool {
        self.start.assignment.as_ref().is_some_and(|assignment| assignment.epic.is_some())
    }

    /// The commits below its own.
    /// `None` once they are pushed, or have been folded into one because the target was rewritten.
    pub fn stack_to_publish(&self) -> Option<&Stack> {
        let base = &self.prepared.as_ref()?.base;
        self.stack()
            .filter(|stack| self.publishes_an_epic() && self.pull().is_none() && stack.root.commit == base.commit)
    }

    /// Whether its epic holds a new project's first files.
    pub(crate) fn publishes_a_scaffold(&self) -> bool {
        let has_a_scaffold = self.start.assignment.as_ref().is_some_and(|assignment| assignment.tooling.is_some());
        let has_the_foundation = self.stack().is_some_and(|stack| stack.commits.iter().any(|it| it.job == FOUNDATION));
        self.publishes_an_epic() && has_a_scaffold && has_the_foundation
    }

    /// Whether its cards and questions stand in its plan's thread, and that plan's overview tells of its progress.
    pub fn speaks_through_its_plan(&self) -> bool {
        self.start.assignment.as_ref().is_some_and(|it| it.stack.is_some()) && self.thread.moved_to.is_none()
    }

    /// The thread in which it asks for approvals and answers.
    pub fn asking_thread(&self) -> ThreadId {
        match &self.start.assignment {
            Some(assignment) if self.speaks_through_its_plan() => assignment.parent,
            _ => self.reply_thread(),
        }
    }

    /// The files on which `setup` may run with nobody being asked. A stack's top is none, as no person has seen that.
    pub fn tree_to_set_up<'a>(&'a self, prepared: &'a Prepared) -> &'a TreeId {
        match self.stack().map(|stack| (stack, stack.installation())) {
            Some((_, Some(installation))) => &installation.tree,
            Some((stack, None)) if self.joins_a_stack() => &stack.root.tree,
            _ => &prepared.base.tree,
        }
    }

    fn has_handed_in(&self) -> bool {
        self.joins_a_stack() && self.fix().is_some_and(|fix| fix.draft.is_delivered)
    }

    /// `None` until it is done, and if its job has needed no commit.
    pub(crate) fn commit_for_the_stack(&self) -> Option<StackedCommit> {
        if !self.has_handed_in() || self.status() != RunStatus::Done {
            return None;
        }
        let candidate = self.candidate()?;
        let is_judged_only_here = |evidence: &&Evidence| matches!(evidence.kind, GateKind::Proof | GateKind::Review);
        let evidence = candidate.evidence.iter().filter(is_judged_only_here);
        let installation = match self.sandbox.own_setup.as_ref().map(|setup| &setup.action) {
            Some(Action::Setup { commands, build, tree, .. }) => {
                Some(Installation { commands: commands.clone(), build: build.clone(), tree: tree.clone() })
            }
            _ => None,
        };
        Some(StackedCommit {
            job: self.start.assignment.as_ref()?.job.clone(),
            run: self.start.run.clone(),
            parent: self.prepared.as_ref()?.base.commit.clone(),
            commit: candidate.commit.clone(),
            tree: self.checkpoint()?.clone(),
            title: candidate.title.clone(),
            summary: candidate.summary.clone(),
            paths: candidate.files.iter().flat_map(|file| file.paths()).cloned().collect(),
            is_as_approved: self.uses_plan_files(),
            has_outside_words: self.has_read_outside_words(),
            was_asked_to_wait: self.may_have_been_asked_to_wait(),
            evidence: evidence.map(|it| Evidence { output: Text::default(), ..it.clone() }).collect(),
            installation,
        })
    }

    /// What committers have written since it handed its commit in.
    pub(crate) fn comments_that_came_too_late(&self) -> Vec<UserComment> {
        let Some(fix) = self.fix().filter(|_| self.has_handed_in()) else { return Vec::new() };
        let unread = self.thread.comments[fix.rounds.comments_dealt_with..].iter().map(|received| &received.comment);
        unread.filter(|comment| !comment.is_from_outside()).cloned().collect()
    }

    /// The approval that its change has had lower in the stack, if every patch is still the same.
    pub(crate) fn review_that_still_holds(&self) -> Option<&Opinion> {
        let fix = self.fix()?;
        let earlier = fix.change.earlier.as_ref()?;
        let has_only_moved = fix.draft.carried.as_ref()?.cause == TargetChange::StackGrew
            && self.candidate()?.files_that_differ_from(earlier).is_empty();
        let was_clean =
            earlier.evidence.iter().any(|it| it.kind == GateKind::Review && it.outcome == GateOutcome::Passed);
        if has_only_moved && was_clean { earlier.panel.opinion.as_ref() } else { None }
    }
}
