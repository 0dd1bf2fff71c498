//! A fix from its base to a commit that has passed the gates.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::action::Action;
use forgecrew_domain::check::CheckName;
use forgecrew_domain::event::Rejection;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::gate::{Evidence, GateKind, GateOutcome};
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::plan::{Assignment, Walk};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::test_report::Verdict;
use forgecrew_domain::text::{Text, headline};
use forgecrew_domain::toolchains::Remedy;

use super::{FixEvent, FixState, messages, rounds};
use crate::agent::context;
use crate::agent::results::{refusal, success};
use crate::agent::tools::{Report, ReportNoChange};
use crate::agent::turns::{HandIn, let_it_work};
use crate::command_search::{self, Trouble};
use crate::event::LifecycleEvent;
use crate::gating::messages::GateDenied;
use crate::gating::{self, Candidate, Gating, evidence};
use crate::run::setup;
use crate::step::{Effect, NewCommit, Stage, perform, record, record_all, require_action};
use crate::{Render, Run};

const LONGEST_TITLE: usize = 100;

pub(super) struct Fix<'a> {
    pub run: &'a Run,
    pub prepared: &'a Prepared,
    pub state: &'a FixState,
}

impl<'a> Fix<'a> {
    pub(super) fn story(&self) -> Stage {
        let Self { run, prepared, state } = *self;
        if state.draft.is_delivered {
            return Continue(());
        }
        if let Some(reason) = &state.draft.salvaging {
            return self.salvage(reason);
        }
        self.move_up_if_the_stack_has_grown()?;
        if !run.uses_plan_files() {
            command_search::search_if_needed(run, prepared)?;
            setup::set_up(run, prepared)?;
            self.test_the_base()?;
        }
        rounds::brief_the_developer(run, state)?;
        self.tell_of_conflicts()?;
        let candidate = self.develop()?;
        self.reject_conflict_markers(candidate)?;
        self.name_ignored_files(candidate)?;
        if let Some(failure) = self.failure_to_overcome(candidate) {
            return self.overcome(failure, candidate);
        }
        // No review is paid for on a commit that people have already asked to change.
        if !candidate.publishing.offered && candidate.panel.reviewers.is_empty() && self.has_unread_comments() {
            return self.send_back(messages::ReadTheCommentsFirst);
        }
        Gating { run, prepared, candidate }.finish()?;
        if run.joins_a_stack() { self.hand_in_to_the_plan() } else { self.publish(candidate) }
    }

    /// An epic whose criteria fail has had its repairs, and is shown to people as it is.
    fn failure_to_overcome<'c>(&self, candidate: &'c Candidate) -> Option<&'c Evidence> {
        let is_left_to_people =
            |evidence: &Evidence| evidence.kind == GateKind::Acceptance && self.run.publishes_an_epic();
        candidate.blocking_evidence().find(|evidence| !is_left_to_people(evidence))
    }

    /// Unfinished work is offered as it is, unless it holds a secret.
    fn salvage(&self, reason: &Text) -> Stage {
        let locale = self.run.locale();
        let Some(candidate) = &self.state.change.candidate else {
            let title = headline(&self.run.start.task.title, LONGEST_TITLE).into();
            return self.commit(title, messages::Unfinished { reason }.render_in(locale));
        };
        for gate in self.prepared.settings.gates.iter().filter(|gate| gate.kind == GateKind::Secrets) {
            let Some(found) = candidate.evidence_of(gate) else { return perform(Effect::Scan(gate.clone())) };
            if found.blocks {
                return record(
                    self.run
                        .blocked(Origin::Policy, messages::HasSecrets { account: evidence::account(locale, found) }),
                );
            }
        }
        require_action(self.run, self.publishing(candidate))
    }

    fn test_the_base(&self) -> Stage {
        let Self { run, prepared, state } = *self;
        // The setup engineer begins when the developer's turn is over.
        if state.change.candidate.is_some() || Trouble::of(run, prepared).is_some() {
            return Continue(());
        }
        // No work could pass, so no more is paid for.
        if let Some(tests) = state.change.baseline.as_ref().filter(|tests| tests.verdict() == Verdict::CannotStart) {
            let reason = messages::NoTestRunner {
                suite: tests.culprit(),
                settings: &prepared.settings,
                outcome: &tests.outcome,
                remedy: Remedy::for_output(&tests.outcome.output),
            };
            return record(run.failed(Origin::Infra, reason));
        }
        if state.is_time_to_test_the_base(run, prepared) {
            return gating::test(run, prepared, &prepared.base.commit);
        }
        Continue(())
    }

    fn tell_of_conflicts(&self) -> Stage {
        match &self.state.draft.carried {
            Some(carried) if self.state.draft.has_conflicts_to_tell => {
                self.send_back(messages::CarriedWithConflicts { conflicts: &carried.conflicts })
            }
            _ => Continue(()),
        }
    }

    fn develop(&self) -> Stage<&'a Candidate> {
        let Self { run, prepared, state } = *self;
        if let Some(candidate) = &state.change.candidate {
            return Continue(candidate);
        }
        if let Some(assignment) = &run.start.assignment
            && run.uses_plan_files()
        {
            return self.commit_the_plans_files(assignment);
        }
        if state.is_updating_alone() {
            return self.commit(self.title(None), messages::MergedWithNoConflict.render_in(run.locale()));
        }
        match let_it_work(run, prepared, run.author())? {
            HandIn::Report(report) => self.commit_the_work(report),
            HandIn::Conclusion(report) => self.conclude(report),
            other => other.end_the_run(run),
        }
    }

    fn conclude<T>(&self, ReportNoChange { conclusion, explanation }: ReportNoChange) -> Stage<T> {
        if self.run.pull().is_some() {
            return self.send_back(messages::TooLateToConclude);
        }
        record_all([
            success(self.run.author(), crate::agent::messages::ReportedBlocked),
            FixEvent::Concluded { conclusion }.into(),
            LifecycleEvent::answered(explanation.into()).into(),
        ])
    }

    fn commit_the_plans_files<T>(&self, assignment: &Assignment) -> Stage<T> {
        let task = &self.run.start.task;
        match &self.state.draft.seed {
            None => perform(Effect::Seed(Box::new(assignment.clone()))),
            Some(seed) if *seed == self.prepared.base.tree => record(LifecycleEvent::done()),
            Some(_) if self.run.stack_to_publish().is_some() => {
                self.commit(messages::TitleOfNewDocuments.render_in(self.run.locale()), Text::default())
            }
            Some(_) => self.commit(task.title.clone(), task.body.clone()),
        }
    }

    fn commit_the_work<T>(&self, report: Report) -> Stage<T> {
        let Self { run, prepared, state } = *self;
        if let Some(text) = report.template
            && !state.draft.taken.template
            && run.pull_template().is_some()
        {
            return record(FixEvent::TemplateFilled { text: text.into() });
        }
        if report.asks_before_pushing && !state.pull_request.grant.is_approval_demanded {
            return record(FixEvent::ApprovalDemanded);
        }
        if let Some(walk) = &report.walk {
            self.take_the_walk(walk)?;
        }
        let summary = self.summary_with_tried_commands(report.summary, &report.tried)?;
        if let Some(reason) = &state.change.unsaved {
            return self.send_back(messages::WorkIsUnsaved { reason });
        }
        if let Some(round) = &state.rounds.current {
            rounds::take_replies(run, state, round, report.replies)?;
            rounds::take_the_description(state, report.description)?;
            if round.merging.is_none() && run.checkpoint() == Some(&round.start) {
                if self.has_unread_comments() {
                    return self.send_back(crate::agent::messages::CommentsCameMeanwhile);
                }
                return record(FixEvent::LeftAsItIs { summary });
            }
        }
        if *self.tree() == prepared.base.tree {
            // All that it tried has failed, or has its tests already.
            if report.walk.is_some() {
                return self.hand_in_to_the_plan();
            }
            let summary = messages::NoChange.render_in(run.locale());
            return self.reject(Rejection { check: CheckName::Qa, gate: None, summary }, None);
        }
        self.format()?;
        self.commit(self.title(report.title), summary)
    }

    fn take_the_walk(&self, walk: &Walk) -> Stage {
        if self.state.draft.walk.as_ref() == Some(walk) {
            return Continue(());
        }
        let commands = self.state.draft.developer.as_ref().map(|tester| tester.commands_that_passed());
        let problems = walk.problems(&self.run.criteria(), &commands.unwrap_or_default());
        if !problems.is_empty() {
            return self.send_back(messages::WalkIsIncomplete { problems: &problems });
        }
        record(FixEvent::Walked(Box::new(walk.clone())))
    }

    /// The infra engineer's pull request says which of its run instructions were tried. The log has to bear that out.
    fn summary_with_tried_commands(&self, summary: String, tried: &[String]) -> Stage<Text> {
        let Some(engineer) = self.state.draft.developer.as_ref().filter(|it| it.agent == Agent::InfraEngineer) else {
            return Continue(summary.into());
        };
        let passed = engineer.commands_that_passed();
        let untried: Vec<_> =
            tried.iter().filter(|claim| !passed.iter().any(|command| command.contains(claim.trim()))).collect();
        if !untried.is_empty() {
            return self.send_back(messages::CommandsNotTried { commands: untried });
        }
        Continue(messages::SummaryWithTriedCommands { summary, tried }.render_in(self.run.locale()))
    }

    /// What the formatters change becomes the next checkpoint.
    fn format(&self) -> Stage {
        let formatters = &self.prepared.settings.formatters;
        if formatters.is_empty() || self.state.change.formatting_of_the_checkpoint().is_some() {
            return Continue(());
        }
        require_action(self.run, Action::Format { formatters: formatters.clone(), tree: self.tree().clone() })
    }

    fn title(&self, written: Option<String>) -> Text {
        let title = match (written, &self.state.rounds.current, &self.state.change.earlier) {
            (Some(written), _, _) if !written.trim().is_empty() => written.into(),
            (_, Some(round), _) if self.state.is_updating_alone() => {
                messages::RoundTitle(round).render_in(self.run.locale())
            }
            (_, Some(round), Some(earlier)) if !earlier.publishing.released && !round.follows_a_stop => {
                earlier.title.clone()
            }
            (_, Some(round), _) => messages::RoundTitle(round).render_in(self.run.locale()),
            (_, None, Some(_)) if self.run.publishes_an_epic() => {
                messages::TitleOfRequestedChanges.render_in(self.run.locale())
            }
            (_, None, Some(earlier)) => earlier.title.clone(),
            (_, None, None) => self.run.start.task.title.clone(),
        };
        headline(&title, LONGEST_TITLE).into()
    }

    fn tree(&self) -> &'a TreeId {
        self.state.change.checkpoint.as_ref().unwrap_or(&self.prepared.base.tree)
    }

    fn commit<T>(&self, title: Text, summary: Text) -> Stage<T> {
        let (parents, round_start) = match (&self.state.rounds.current, self.run.stack_to_publish()) {
            (Some(round), _) => {
                ([&round.head.commit].into_iter().chain(&round.merging).cloned().collect(), Some(round.start.clone()))
            }
            (None, Some(stack)) => (vec![stack.top().commit], Some(stack.top().tree)),
            (None, None) => (vec![self.prepared.base.commit.clone()], None),
        };
        perform(Effect::Commit(NewCommit { title, summary, tree: self.tree().clone(), parents, round_start }))
    }

    fn reject_conflict_markers(&self, candidate: &Candidate) -> Stage {
        let paths = rounds::files_with_conflict_markers(self.state, candidate);
        if paths.is_empty() {
            return Continue(());
        }
        let summary = messages::ConflictMarkersLeft { paths }.render_in(self.run.locale());
        self.reject(Rejection { check: CheckName::Qa, gate: Some("merge".into()), summary }, None)
    }

    /// Said once of each file, so that the developer can hand the same work in again.
    fn name_ignored_files(&self, candidate: &Candidate) -> Stage {
        let named = self.state.change.earlier.as_ref().map_or(&[][..], |earlier| &earlier.ignored);
        if candidate.ignored.iter().all(|path| named.contains(path)) {
            return Continue(());
        }
        self.send_back(messages::IgnoredFiles { paths: &candidate.ignored })
    }

    fn overcome(&self, failure: &Evidence, candidate: &Candidate) -> Stage {
        let run = self.run;
        // A gate that could not run says nothing about the work, unless a person has since said what is wrong with it.
        if failure.outcome == GateOutcome::Error && !self.has_unread_comments() {
            let origin = if evidence::has_reason::<GateDenied>(failure) { Origin::Policy } else { Origin::Infra };
            return record(run.failed(origin, messages::GateCouldNotRun(failure)));
        }
        // Where the base fails too, the developer gets one more try. Then a person decides.
        let has_tried_in_vain =
            fails_like_the_base(candidate) && self.state.corrections.has_been_rejected_by(&failure.gate);
        let waiver = Action::WaiveTests { commit: candidate.commit.clone() };
        let is_on_a_card = run.approvals.card.as_ref().is_some_and(|card| card.action == waiver);
        if failure.kind == GateKind::Tests && (has_tried_in_vain || is_on_a_card) {
            let is_decided = run.approval_of(&waiver).is_some() || run.approvals.denial_of(&waiver).is_some();
            if !is_decided && self.has_unread_comments() {
                return self.send_back(messages::ReadTheCommentsFirst);
            }
            return self.offer(waiver);
        }
        let summary = evidence::account(run.locale(), failure);
        self.reject(Rejection { check: failure.check, gate: Some(failure.gate.clone()), summary }, Some(failure))
    }

    pub(super) fn has_unread_comments(&self) -> bool {
        let read = self.state.draft.developer.as_ref().map_or(0, |developer| developer.comments_read);
        self.run.comments_for_agents()[read..].iter().any(|comment| comment.answers.is_none())
    }

    /// Refuses the developer's `report_done`, without counting that against the cap.
    pub(super) fn send_back<T>(&self, why: impl Render) -> Stage<T> {
        record(refusal(self.run.author(), why))
    }

    /// Refuses the developer's `report_done`, and ends the run if that is once too often.
    fn reject<T>(&self, rejection: Rejection, evidence: Option<&Evidence>) -> Stage<T> {
        let Self { run, prepared, state } = *self;
        let count = state.corrections.count_against_the_cap(rejection.check) + 1;
        let left = (prepared.settings.limits.corrections as usize).checked_sub(count);
        let why = messages::WorkRejected {
            rejection: &rejection,
            evidence,
            base_failed: run.candidate().is_some_and(fails_like_the_base),
            formatted: state.change.formatting_of_the_checkpoint(),
            room: context::output_limit(&prepared.settings),
            left,
        };
        let mut events = vec![FixEvent::Rejected(rejection.clone()).into(), refusal(run.author(), why)];
        if left.is_none() {
            events.push(run.blocked(Origin::Model, messages::OutOfCorrections { count, rejection: &rejection }));
        }
        record_all(events)
    }
}

fn fails_like_the_base(candidate: &Candidate) -> bool {
    candidate.tests.as_ref().is_some_and(|tests| tests.verdict() == Verdict::FailsLikeTheBase)
}
