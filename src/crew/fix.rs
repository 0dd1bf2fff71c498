//! The `fix` flow: set up, let the developer work, put its commit through the gates, publish it. Each round on
//! its pull request goes the same way.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::json;

use super::gating::Gating;
use super::harness::{self, Progress};
use super::stages::{self, Stage, record};
use super::state::{BaseTests, Denial};
use super::{Candidate, Run, Step, branch, context, evidence, follow, results};
use crate::domain::action::{Action, Push};
use crate::domain::change::FileChange;
use crate::domain::check::CheckName;
use crate::domain::event::{Agent, Event, Rejection};
use crate::domain::failure::Origin;
use crate::domain::gate::{Evidence, GateKind, Outcome};
use crate::domain::run::{Ending, Prepared};
use crate::domain::test_report::Verdict;
use crate::domain::text::{Text, headline};

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    stages::step_of(Fix { run, prepared }.story())
}

struct Fix<'a> {
    run: &'a Run,
    prepared: &'a Prepared,
}

impl<'a> Fix<'a> {
    fn story(&self) -> Stage {
        let follow = &self.run.follow;
        if follow.is_delivered {
            return Continue(());
        }
        if let Some(reason) = &follow.salvaging {
            return self.salvage(reason);
        }
        if !self.run.is_as_given() {
            stages::set_up(self.run, self.prepared)?;
            self.test_the_base()?;
        }
        follow::brief(self.run)?;
        if follow.has_untold_conflicts {
            return record([results::refusal(self.run.author(), "carried", json!(follow.carried))]);
        }
        let candidate = self.develop()?;
        let paths = follow::unresolved(self.run, candidate);
        if !paths.is_empty() {
            let summary = self.run.voice().render("gates#markers", json!({ "paths": paths }));
            return self.reject(Rejection { check: CheckName::Qa, gate: Some("merge".into()), summary }, None);
        }
        self.name_ignored_files(candidate)?;
        if let Some(obstacle) = candidate.obstacle() {
            return self.overcome(obstacle, candidate);
        }
        Gating { run: self.run, prepared: self.prepared, candidate }.finish()?;
        self.publish(candidate)
    }

    /// Unfinished work is offered as it is, unless it holds a secret.
    fn salvage(&self, reason: &Text) -> Stage {
        let Some(candidate) = &self.run.candidate else {
            let title = headline(&self.run.start.task.title, 100).into();
            return Break(Step::Commit {
                title,
                summary: self.run.voice().render("reasons#unfinished", json!({ "reason": reason })),
            });
        };
        for gate in self.prepared.settings.gates.iter().filter(|gate| gate.kind == GateKind::Secrets) {
            match candidate.evidence_of(gate) {
                None => return Break(Step::Scan(gate.clone())),
                Some(found) if found.blocks => {
                    return record([self.run.blocked(
                        Origin::Policy,
                        "has_secrets",
                        json!({ "account": evidence::account(self.run.voice(), found) }),
                    )]);
                }
                Some(_) => {}
            }
        }
        stages::insist(self.run, self.publishing(candidate))
    }

    fn test_the_base(&self) -> Stage {
        let (run, base) = (self.run, &self.prepared.base.commit);
        if run.candidate.is_some() {
            return Continue(());
        }
        // No work could pass, so no more is paid for.
        if let Some(tests) = run.baseline.as_ref().filter(|tests| tests.verdict() == Verdict::CannotStart) {
            let facts =
                json!({ "suite": tests.culprit(), "settings": self.prepared.settings, "outcome": tests.outcome });
            return record([run.failed(Origin::Infra, "no_runner", facts)]);
        }
        // In a monorepo it is not known yet which suites will matter.
        let is_due = run.base_tests == BaseTests::NotStarted && self.prepared.settings.projects.is_empty();
        if is_due && run.can_test_the_base() { stages::test(run, self.prepared, base) } else { Continue(()) }
    }

    /// Said once of each file, so that the developer can hand the same work in again.
    fn name_ignored_files(&self, candidate: &Candidate) -> Stage {
        let named = self.run.earlier.as_ref().map_or(&[][..], |earlier| &earlier.ignored);
        if candidate.ignored.iter().all(|path| named.contains(path)) {
            return Continue(());
        }
        record([results::refusal(self.run.author(), "ignored_files", json!({ "paths": candidate.ignored }))])
    }

    /// What they change becomes the next checkpoint.
    fn format(&self) -> Stage {
        let (formatters, done) = (&self.prepared.settings.formatters, self.run.formatted.as_ref().map(|it| &it.tree));
        match self.run.checkpoint.as_ref().filter(|tree| !formatters.is_empty() && done != Some(tree)) {
            Some(tree) => {
                stages::insist(self.run, Action::Format { formatters: formatters.clone(), tree: tree.clone() })
            }
            None => Continue(()),
        }
    }

    fn develop(&self) -> Stage<&'a Candidate> {
        if let Some(candidate) = &self.run.candidate {
            return Continue(candidate);
        }
        if self.run.is_as_given() {
            return self.take_as_given();
        }
        let (title, summary, replies) = match harness::next(self.run, self.prepared, self.run.author()) {
            Progress::Done { template: Some(text), .. }
                if !self.run.has_template && self.run.pull_template().is_some() =>
            {
                return record([Event::TemplateFilled { text: text.into() }]);
            }
            Progress::Done { title, summary, replies, tried, .. } => {
                (title, self.with_trials(summary, &tried)?, replies)
            }
            progress => return Break(progress.into_step(self.run)),
        };
        if let Some(reason) = &self.run.unsaved {
            return record([results::refusal(self.run.author(), "unsaved", json!({ "reason": reason }))]);
        }
        let round = self.run.follow.round.as_ref();
        if let Some(round) = round {
            follow::take_replies(self.run, round, replies)?;
            if round.merging.is_none() && self.run.checkpoint.as_ref() == Some(&round.start) {
                return record([Event::LeftAsItIs { summary: summary.into() }]);
            }
        }
        if self.run.checkpoint.as_ref().is_none_or(|tree| *tree == self.prepared.base.tree) {
            return self.reject(
                Rejection { check: CheckName::Qa, gate: None, summary: self.run.voice().render("gates#no_change", ()) },
                None,
            );
        }
        self.format()?;
        let title = title.filter(|title| !title.trim().is_empty());
        let last = self.run.earlier.as_ref().map_or(&self.run.start.task.title, |earlier| &earlier.title);
        let usual = round.map_or(last.clone(), |round| self.run.voice().render("titles#round", round));
        let title = headline(title.as_deref().unwrap_or(&usual), 100);
        Break(Step::Commit { title: title.into(), summary: summary.into() })
    }

    fn take_as_given<T>(&self) -> Stage<T> {
        let task = &self.run.start.task;
        match &self.run.seed {
            None => Break(Step::Seed),
            Some(seed) if *seed == self.prepared.base.tree => record([Event::RunEnded(Ending::Done { answer: None })]),
            Some(_) => Break(Step::Commit { title: task.title.clone(), summary: task.body.clone() }),
        }
    }

    /// The infra engineer's pull request says which of its run instructions were tried. The log has to bear that out.
    fn with_trials(&self, summary: String, tried: &[String]) -> Stage<String> {
        let Some(engineer) = self.run.lead.as_ref().filter(|it| it.agent == Agent::InfraEngineer) else {
            return Continue(summary);
        };
        let passed = engineer.commands_that_passed();
        let untried: Vec<_> =
            tried.iter().filter(|it| !passed.iter().any(|command| command.contains(it.trim()))).collect();
        match untried.is_empty() {
            true => Continue(
                self.run.voice().render("gates#trials", json!({ "summary": summary, "tried": tried })).to_string(),
            ),
            false => record([results::refusal(engineer.agent, "not_tried", json!({ "commands": untried }))]),
        }
    }

    fn overcome(&self, obstacle: &Evidence, candidate: &Candidate) -> Stage {
        let summary = evidence::account(self.run.voice(), obstacle);
        // A gate that could not run says nothing about the work, unless a person has since said what is wrong with it.
        if obstacle.outcome == Outcome::Error && !self.has_unread_remarks() {
            let origin = if obstacle.reason == "denied" { Origin::Policy } else { Origin::Infra };
            return record([self.run.failed(origin, "gate_error", json!(obstacle))]);
        }
        // Where the base fails too, the developer gets one more try. Then a person decides.
        let has_tried = self.run.rejections.iter().any(|rejection| rejection.gate.as_ref() == Some(&obstacle.gate));
        let waiver = Action::WaiveTests { commit: candidate.commit.clone() };
        let is_on_a_card = self.run.card.as_ref().is_some_and(|card| card.action == waiver);
        if obstacle.kind == GateKind::Tests && ((fails_like_the_base(candidate) && has_tried) || is_on_a_card) {
            return self.offer(waiver);
        }
        self.reject(Rejection { check: obstacle.check, gate: Some(obstacle.gate.clone()), summary }, Some(obstacle))
    }

    fn has_unread_remarks(&self) -> bool {
        let read = self.run.lead.as_ref().map_or(0, |developer| developer.remarks_read);
        self.run.remarks[read..].iter().any(|heard| heard.answers.is_none())
    }

    fn publish(&self, candidate: &Candidate) -> Stage {
        // Comments that came during the gates are read before anyone is asked to approve.
        if !candidate.offered && self.has_unread_remarks() {
            return record([results::refusal(self.run.author(), "unread_remarks", json!({}))]);
        }
        self.offer(self.publishing(candidate))
    }

    fn publishing(&self, candidate: &Candidate) -> Action {
        // A denial changes what later pushes are, and must still be found for the one that it answered.
        if let Some(denied @ Action::Publish { commit, .. }) = self.run.denied_action()
            && *commit == candidate.commit
        {
            return denied.clone();
        }
        let follow = &self.run.follow;
        let onto = follow.round.as_ref().and_then(|round| Some((round, round.head.branch.clone()?)));
        let mut paths: Vec<_> = self.run.new_files(candidate).iter().flat_map(FileChange::paths).cloned().collect();
        let taken_as_merged = onto.iter().flat_map(|(round, _)| &round.conflicts).filter(|path| !paths.contains(path));
        paths.extend(taken_as_merged.cloned().collect::<Vec<_>>());
        let push = match (&follow.round, &onto) {
            _ if follow.salvaging.is_some() => Push::Unfinished,
            (Some(_), None) => Push::Copy,
            _ if follow.is_theirs => Push::Theirs,
            _ if follow.was_denied => Push::Usual,
            _ if follow.is_granted && (!follow.has_unasked_work || self.run.were_shown(&paths)) => Push::Granted,
            _ if follow.is_granted => Push::BeyondTheGrant,
            _ => Push::Usual,
        };
        Action::Publish {
            branch: onto.map_or_else(|| branch(self.run), |(_, branch)| branch),
            commit: candidate.commit.clone(),
            paths,
            confidential: self.run.confidential,
            push,
        }
    }

    /// An action whose denial, if the person says why, sends the work back to the developer.
    fn offer(&self, action: Action) -> Stage {
        match self.run.denial_of(&action) {
            Some(denial @ Denial { by: Some(_), reason }) if !reason.is_empty() => {
                record([results::refusal(self.run.author(), "sent_back", json!(denial))])
            }
            _ => stages::insist(self.run, action),
        }
    }

    /// The rejection is the result of the developer's `report_done`.
    fn reject<T>(&self, rejection: Rejection, evidence: Option<&Evidence>) -> Stage<T> {
        let settings = &self.prepared.settings;
        let count = self.run.rejections_by(rejection.check).count() + 1;
        let left = (settings.limits.corrections as usize).checked_sub(count);
        let facts = json!({
            "rejection": rejection,
            "evidence": evidence,
            "base_failed": self.run.candidate.as_ref().is_some_and(fails_like_the_base),
            "room": context::output_limit(settings),
            "count": count,
            "formatted": self.run.formatted.as_ref().filter(|it| Some(&it.tree) == self.run.checkpoint.as_ref()),
            "left": left,
        });
        let told = results::refusal(self.run.author(), "rejected", facts.clone());
        let end = left.is_none().then(|| self.run.blocked(Origin::Model, "corrections", facts));
        record([Event::Rejected(rejection), told].into_iter().chain(end))
    }
}

fn fails_like_the_base(candidate: &Candidate) -> bool {
    candidate.tests.as_ref().is_some_and(|tests| tests.verdict() == Verdict::FailsLikeTheBase)
}
