//! Takes a commit through the registry's gates, until each has given its evidence.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::json;

use super::stages::{self, Stage, record};
use super::state::Denial;
use super::{Candidate, Run, Step, evidence, installing, panel, results, test_evidence};
use forgecrew_domain::action::Action;
use forgecrew_domain::branches::Route;
use forgecrew_domain::event::Event;
use forgecrew_domain::gate::{Evidence, Gate, GateKind, GateMode, GateOutcome, Scan, ScanFault};
use forgecrew_domain::plan::{DOCUMENTS, FOUNDATION, INFRASTRUCTURE};
use forgecrew_domain::run::{Prepared, RunKind};
use forgecrew_domain::test_report::TestRun;

pub struct Gating<'a> {
    pub run: &'a Run,
    pub prepared: &'a Prepared,
    pub candidate: &'a Candidate,
}

impl<'a> Gating<'a> {
    /// Breaks with the next step until no gate is left.
    pub fn finish(&self) -> Stage {
        // Those with nothing to do come first, so that no check waits for the other's tests on their account.
        if let Some(evidence) = self.open().find_map(|gate| self.without_running(gate)) {
            return record([Event::GateFinished(evidence)]);
        }
        for gate in self.open() {
            if let Some(evidence) = self.judge(gate)? {
                return record([Event::GateFinished(evidence)]);
            }
        }
        Continue(())
    }

    fn open(&self) -> impl Iterator<Item = &'a Gate> {
        self.prepared.settings.gates.iter().filter(|gate| self.candidate.evidence_of(gate).is_none())
    }

    fn without_running(&self, gate: &Gate) -> Option<Evidence> {
        let (task, settings) = (&self.run.start.task, &self.prepared.settings);
        let job = self.run.start.assignment.as_ref().map(|it| it.job.as_str());
        let (outcome, reason) = match gate.kind {
            _ if !gate.applies_to(&self.candidate.files) => (GateOutcome::NotApplicable, "no_files"),
            // What a merge adds to pull requests that have passed is their combination, which the tests judge.
            GateKind::Branch | GateKind::Proof | GateKind::Review if self.run.judges_a_merge() => {
                (GateOutcome::NotApplicable, "queued")
            }
            GateKind::Review if task.objected_in.is_some() && settings.model.is_none() => {
                (GateOutcome::Failed, "objection_stands")
            }
            GateKind::Proof if job.is_some_and(|job| [FOUNDATION, INFRASTRUCTURE, DOCUMENTS].contains(&job)) => {
                (GateOutcome::NotApplicable, "no_behaviour")
            }
            GateKind::Review if self.run.uses_plan_files() => (GateOutcome::NotApplicable, "as_given"),
            GateKind::Tests if self.run.uses_plan_files() && !self.run.scaffolds() => {
                (GateOutcome::NotApplicable, "as_given")
            }
            _ if self.run.overrides.skip.contains(&gate.name) => {
                (GateOutcome::NotRun, if task.automatic { "unasked" } else { "skipped" })
            }
            GateKind::Review if settings.model.is_none() => (GateOutcome::NotRun, "no_model"),
            GateKind::Tests if !settings.has_tests() => (GateOutcome::Error, "no_test_command"),
            GateKind::Proof if !settings.has_tests() => (GateOutcome::NotRun, "needs_tests"),
            GateKind::Tests | GateKind::Proof if settings.suites(&self.candidate.files).is_empty() => {
                (GateOutcome::NotApplicable, "no_files")
            }
            _ => return None,
        };
        Some(evidence::plain(
            self.run.locale(),
            gate,
            outcome,
            reason,
            json!({ "local": self.run.start.repo.is_local(), "objected_in": task.objected_in }),
        ))
    }

    /// `None` if it waits for a later gate.
    fn judge(&self, gate: &Gate) -> Stage<Option<Evidence>> {
        let (run, candidate) = (self.run, self.candidate);
        let not_run = |reason| evidence::plain(run.locale(), gate, GateOutcome::NotRun, reason, json!({}));
        if gate.kind.needs_a_workspace()
            && let Some(failure) = installing::install(run, self.prepared, candidate)?
        {
            let has_been_said = candidate.evidence.iter().any(|it| it.reason == "install_failed" && it.blocks);
            let tests_will_say =
                self.open().any(|other| other.kind == GateKind::Tests && other.mode == GateMode::Block);
            let says_it = gate.kind == GateKind::Tests || !(has_been_said || tests_will_say);
            let failed = || test_evidence::of_a_failed_install(run.locale(), gate, failure);
            return Continue(Some(if says_it { failed() } else { not_run("needs_dependencies") }));
        }
        Continue(Some(match gate.kind {
            GateKind::Secrets | GateKind::Migrations => return Break(Step::Scan(gate.clone())),
            GateKind::Branch => self.route(gate),
            GateKind::Command => self.command(gate)?,
            GateKind::Tests => {
                let tests = self.tests()?;
                self.let_a_person_decide(gate, tests)?;
                test_evidence::of_tests(gate, tests, run, self.prepared, candidate)
            }
            GateKind::Proof if !self.tests()?.has_no_failure() => not_run("needs_tests"),
            GateKind::Proof => return self.proof(gate),
            GateKind::Review if self.tests_fail() => not_run("needs_tests"),
            GateKind::Review => {
                let opinion = panel::opinion(run, self.prepared, candidate)?;
                if opinion.approved && !opinion.rules.is_empty() && !candidate.is_traced {
                    return Break(Step::Trace);
                }
                evidence::of_review(self.run.locale(), gate, opinion, &candidate.panel)
            }
        }))
    }

    fn route(&self, gate: &Gate) -> Evidence {
        let Prepared { settings, base, trusted, .. } = self.prepared;
        let source = self.run.start.task.head.as_ref().and_then(|head| head.branch.as_deref());
        let route = settings.branches.route(&trusted.branch, source, &base.branch);
        let (outcome, reason) = if route == Route::Wrong {
            (GateOutcome::Failed, "wrong_branch")
        } else {
            (GateOutcome::Passed, "right_branch")
        };
        evidence::plain(
            self.run.locale(),
            gate,
            outcome,
            reason,
            json!({ "route": route, "target": base.branch, "default": trusted.branch }),
        )
    }

    fn tests_fail(&self) -> bool {
        let has_failed = |it: &Evidence| it.kind == GateKind::Tests && it.blocks && it.outcome == GateOutcome::Failed;
        let has_no_failure = self.candidate.tests.as_ref().is_some_and(TestRun::has_no_failure);
        !self.candidate.tests_waived && !has_no_failure && self.candidate.evidence.iter().any(has_failed)
    }

    /// The engine gives the evidence of a command that runs.
    fn command(&self, gate: &Gate) -> Stage<Evidence> {
        let (command, commit) = (gate.command.clone().unwrap_or_default(), self.candidate.commit.clone());
        let action = Action::Gate { gate: gate.name.clone(), command, commit };
        let Some(denial) = self.run.denial_of(&action) else { return Break(Step::Act(action)) };
        let fault = Some(ScanFault::Denied(self.run.locale().render("gates#denial", denial)));
        Continue(evidence::of_scan(self.run.locale(), gate, Scan { fault, ..Scan::default() }, self.prepared))
    }

    fn tests(&self) -> Stage<&'a TestRun> {
        if let Some(tests) = &self.candidate.tests {
            return Continue(tests);
        }
        installing::set_up_the_base(self.run, self.prepared)?;
        stages::test(self.run, self.prepared, &self.candidate.commit)
    }

    /// A change that drops tests, or passes only by its own way of running them, may be meant to. A developer is sent back
    /// once before a person is asked. Where nobody is there to be asked, the gate fails.
    fn let_a_person_decide(&self, gate: &Gate, tests: &TestRun) -> Stage {
        let (run, start) = (self.run, &self.run.start);
        let may_ask = match start.kind {
            RunKind::Fix => run.rejections.iter().any(|rejection| rejection.gate.as_ref() == Some(&gate.name)),
            _ => !(start.repo.is_local() || start.task.automatic || start.task.queued),
        };
        if !(tests.verdict().is_for_a_person() && gate.mode == GateMode::Block && may_ask)
            || self.candidate.tests_accepted
        {
            return Continue(());
        }
        let action = Action::WaiveTests { commit: self.candidate.commit.clone() };
        match run.denial_of(&action) {
            Some(_) if start.kind != RunKind::Fix => Continue(()),
            Some(denial @ Denial { by: Some(_), reason }) if !reason.is_empty() => {
                record([results::refusal(run.author(), "tests_not_accepted", json!(denial))])
            }
            _ => stages::require_action(run, action),
        }
    }

    fn proof(&self, gate: &Gate) -> Stage<Option<Evidence>> {
        let Some(probe) = &self.candidate.probe else { return Break(Step::Probe(gate.clone())) };
        let Some(proof) = self.candidate.proof() else { return stages::test(self.run, self.prepared, &probe.commit) };
        // A reviewer may know why no test can fail before the change.
        let may_be_excused = gate.mode == GateMode::Block && proof.strength.is_lacking(self.run.start.kind);
        if may_be_excused && self.open().any(|gate| gate.kind == GateKind::Review) {
            return Continue(None);
        }
        Continue(Some(test_evidence::of_proof(gate, probe, &proof, self.run, self.candidate)))
    }
}
