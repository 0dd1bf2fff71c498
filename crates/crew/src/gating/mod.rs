//! Takes a commit through the registry's gates, until each has given its evidence.

mod acceptance;
mod candidate;
mod change;
pub mod checks;
pub mod evidence;
pub mod findings;
mod installing;
pub mod messages;
pub(crate) mod panel;
pub(crate) mod proof_evidence;
mod stack_evidence;
mod test_evidence;
pub mod view;

use std::ops::ControlFlow::{Break, Continue};

use forgecrew_domain::action::Action;
use forgecrew_domain::branches::Route;
use forgecrew_domain::gate::{Evidence, Gate, GateKind, GateMode, GateOutcome, Scan, ScanFault};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::plan::{ACCEPTANCE, Coverage, DOCUMENTS, FOUNDATION, INFRASTRUCTURE};
use forgecrew_domain::run::Prepared;
use forgecrew_domain::test_report::TestRun;

pub use self::candidate::{Candidate, Panel, Receipt};
pub use self::change::{BaseTests, Change, ChangeEvent};
use self::evidence::Judge;
use crate::agent::results::refusal;
use crate::run::view::Phase;
use crate::step::{Effect, Stage, Step, perform, record, require_action};
use crate::{Render, Run};

pub(crate) struct Gating<'a> {
    pub run: &'a Run,
    pub prepared: &'a Prepared,
    pub candidate: &'a Candidate,
}

impl<'a> Gating<'a> {
    /// Breaks with the next step until no gate is left.
    pub(crate) fn finish(&self) -> Stage {
        // Gates with nothing to do come first, so that no check waits for the other's tests on their account.
        if let Some(evidence) = self.open_gates().find_map(|gate| self.evidence_without_running(gate)) {
            return record(ChangeEvent::GateFinished(evidence));
        }
        for gate in self.open_gates() {
            if let Some(evidence) = self.run_gate(gate)? {
                return record(ChangeEvent::GateFinished(evidence));
            }
        }
        Continue(())
    }

    pub(crate) fn phase(&self) -> Phase {
        if !self.candidate.panel.reviewers.is_empty() {
            return Phase::Reviewing;
        }
        let Some(gate) = self.open_gates().next() else { return Phase::Publishing };
        if matches!(gate.kind, GateKind::Secrets | GateKind::Migrations | GateKind::Branch) {
            return Phase::Scanning;
        }
        if self.candidate.needs_installing() {
            return Phase::InstallingTheChange;
        }
        if is_setting_up(self.run, self.prepared) {
            return Phase::SettingUp;
        }
        match gate.kind {
            GateKind::Tests => Phase::Testing,
            GateKind::Proof if self.candidate.proof().is_none() => Phase::Proving,
            GateKind::Review => Phase::Reviewing,
            _ => Phase::Scanning,
        }
    }

    fn open_gates(&self) -> impl Iterator<Item = &'a Gate> {
        self.prepared.settings.gates.iter().filter(|gate| self.candidate.evidence_of(gate).is_none())
    }

    fn judge(&self, gate: &'a Gate) -> Judge<'a> {
        Judge { gate, locale: self.run.locale() }
    }

    fn evidence_without_running(&self, gate: &'a Gate) -> Option<Evidence> {
        use GateKind::{Branch, Proof, Review, Tests};
        use GateOutcome::{Error, Failed, NotApplicable, NotRun};

        let run = self.run;
        let task = &run.start.task;
        let settings = &self.prepared.settings;
        let judge = self.judge(gate);
        if !gate.applies_to(&self.candidate.files) {
            return Some(judge.plainly(NotApplicable, messages::NoFilesForTheGate { gate }));
        }
        let job = run.start.assignment.as_ref().map(|assignment| assignment.job.as_str());
        if let Some(stack) = run.stack()
            && run.publishes_an_epic()
        {
            // An empty repository has no old code on which a test could fail.
            let cannot_be_proved = gate.kind == Proof && run.publishes_a_scaffold();
            if cannot_be_proved || (matches!(gate.kind, Proof | Review) && run.uses_plan_files()) {
                return Some(stack_evidence::of_each_commit(judge, stack));
            }
        }
        match gate.kind {
            // What a merge adds to pull requests that have passed is their combination, which the tests judge.
            Branch | Proof | Review if run.judges_a_merge() => {
                return Some(judge.plainly(NotApplicable, messages::OnlyAMerge));
            }
            Review if task.objected_in.is_some() && settings.model.is_none() => {
                return Some(judge.plainly(Failed, messages::ObjectionStands));
            }
            Proof
                if job.is_some_and(|job| {
                    [FOUNDATION, INFRASTRUCTURE, DOCUMENTS].contains(&job) || job.starts_with(ACCEPTANCE)
                }) =>
            {
                return Some(judge.plainly(NotApplicable, messages::NoBehaviourToProve));
            }
            Review if run.uses_plan_files() => return Some(judge.plainly(NotApplicable, messages::FilesOfThePlan)),
            Tests if run.uses_plan_files() && !run.scaffolds() && !run.publishes_an_epic() => {
                return Some(judge.plainly(NotApplicable, messages::FilesOfThePlan));
            }
            _ => {}
        }
        if run.overrides.skip.contains(&gate.name) {
            return Some(if task.automatic {
                judge.plainly(NotRun, messages::NobodyAsked)
            } else {
                judge.plainly(NotRun, messages::Skipped)
            });
        }
        match gate.kind {
            Review if settings.model.is_none() => Some(judge.plainly(NotRun, messages::NoModel)),
            Tests if !settings.has_tests() => {
                Some(judge.plainly(Error, messages::NoTestCommand { local: run.start.repo.is_local() }))
            }
            Proof if !settings.has_tests() => Some(judge.plainly(NotRun, messages::NeedsPassingTests)),
            Tests | Proof if settings.suites(&self.candidate.files).is_empty() => {
                Some(judge.plainly(NotApplicable, messages::NoFilesForTheGate { gate }))
            }
            _ => None,
        }
    }

    /// `None` if the gate waits for a later one.
    fn run_gate(&self, gate: &'a Gate) -> Stage<Option<Evidence>> {
        let Self { run, prepared, candidate } = *self;
        let judge = self.judge(gate);
        if gate.kind.needs_a_workspace()
            && let Some(failure) = installing::install(run, prepared, candidate)?
        {
            if self.has_to_report_a_failed_install(gate) {
                let summary = messages::InstallFailed { exit: failure.exit };
                return Continue(Some(judge.weigh(GateOutcome::Failed, summary, Vec::new(), &failure.output)));
            }
            return Continue(Some(judge.plainly(GateOutcome::NotRun, messages::NeedsDependencies)));
        }
        let evidence = match gate.kind {
            GateKind::Secrets | GateKind::Migrations => return perform(Effect::Scan(gate.clone())),
            GateKind::Acceptance => self.check_the_criteria(judge)?,
            GateKind::Branch => self.check_the_branch(judge),
            GateKind::Command => self.run_the_command(gate)?,
            GateKind::Tests => {
                let tests = self.tests()?;
                self.let_a_person_decide(gate, tests)?;
                test_evidence::of_tests(gate, tests, run, prepared, candidate)
            }
            GateKind::Proof if !self.tests()?.has_no_failure() => {
                judge.plainly(GateOutcome::NotRun, messages::NeedsPassingTests)
            }
            GateKind::Proof => return self.prove(gate),
            GateKind::Review if self.tests_fail() => judge.plainly(GateOutcome::NotRun, messages::NeedsPassingTests),
            GateKind::Review => {
                let opinion = panel::opinion(run, prepared, candidate)?;
                if opinion.approved && !opinion.rules.is_empty() {
                    self.trace(opinion.rules.clone())?;
                }
                evidence::of_review(judge, opinion, &candidate.panel)
            }
        };
        Continue(Some(evidence))
    }

    /// Goes on once it is known which of these tests have passed on the candidate.
    fn trace(&self, named: Vec<Coverage>) -> Stage {
        if self.candidate.is_traced {
            return Continue(());
        }
        let has_been_tested = |it: &Evidence| {
            it.kind == GateKind::Tests && !matches!(it.outcome, GateOutcome::NotApplicable | GateOutcome::NotRun)
        };
        if self.candidate.evidence.iter().any(has_been_tested) {
            self.tests()?;
        }
        perform(Effect::Trace(named))
    }

    /// One gate that blocks says it, and that is the tests' if it can be.
    fn has_to_report_a_failed_install(&self, gate: &Gate) -> bool {
        let has_been_said =
            self.candidate.evidence.iter().any(|it| it.blocks && evidence::has_reason::<messages::InstallFailed>(it));
        let tests_will_say =
            self.open_gates().any(|other| other.kind == GateKind::Tests && other.mode == GateMode::Block);
        gate.kind == GateKind::Tests || !(has_been_said || tests_will_say)
    }

    fn check_the_branch(&self, judge: Judge) -> Evidence {
        let Prepared { settings, base, trusted, .. } = self.prepared;
        let source = self.run.start.task.head.as_ref().and_then(|head| head.branch.as_deref());
        match settings.branches.route(&trusted.branch, source, &base.branch) {
            Route::Wrong => judge
                .plainly(GateOutcome::Failed, messages::WrongBranch { target: &base.branch, default: &trusted.branch }),
            route => judge.plainly(GateOutcome::Passed, messages::RightBranch { route, target: &base.branch }),
        }
    }

    fn tests_fail(&self) -> bool {
        let has_failed = |it: &Evidence| it.kind == GateKind::Tests && it.blocks && it.outcome == GateOutcome::Failed;
        let has_no_failure = self.candidate.tests.as_ref().is_some_and(TestRun::has_no_failure);
        !self.candidate.consent.tests_waived && !has_no_failure && self.candidate.evidence.iter().any(has_failed)
    }

    /// Goes on only if the command is denied. The engine gives the evidence of one that runs.
    fn run_the_command(&self, gate: &Gate) -> Stage<Evidence> {
        let command = gate.command.clone().unwrap_or_default();
        let action = Action::Gate { gate: gate.name.clone(), command, commit: self.candidate.commit.clone() };
        let Some(denial) = self.run.approvals.denial_of(&action) else { return Break(Step::Act(action)) };
        let fault = Some(ScanFault::Denied(messages::WhoDenied(denial).render_in(self.run.locale())));
        Continue(evidence::of_scan(self.run.locale(), gate, Scan { fault, ..Scan::default() }, self.prepared))
    }

    fn tests(&self) -> Stage<&'a TestRun> {
        if let Some(tests) = &self.candidate.tests {
            return Continue(tests);
        }
        installing::set_up_the_base(self.run, self.prepared)?;
        test(self.run, self.prepared, &self.candidate.commit)
    }

    /// A change that drops tests, or passes only by its own way of running them, may be meant to.
    /// A developer is sent back once before a person is asked. Where nobody is there to be asked, the gate fails.
    fn let_a_person_decide(&self, gate: &Gate, tests: &TestRun) -> Stage {
        let run = self.run;
        let may_ask = match run.fix() {
            Some(fix) => fix.corrections.has_been_rejected_by(&gate.name),
            None => !(run.start.repo.is_local() || run.start.task.automatic || run.start.task.queued),
        };
        let needs_a_decision =
            tests.verdict().is_for_a_person() && gate.mode == GateMode::Block && !self.candidate.consent.tests_accepted;
        if !needs_a_decision || !may_ask {
            return Continue(());
        }
        let action = Action::WaiveTests { commit: self.candidate.commit.clone() };
        match run.approvals.denial_of(&action) {
            Some(_) if run.fix().is_none() => Continue(()),
            Some(denial) if denial.asks_for_changes() => {
                record(refusal(run.author(), messages::TestsNotAccepted(denial)))
            }
            _ => require_action(run, action),
        }
    }

    fn prove(&self, gate: &Gate) -> Stage<Option<Evidence>> {
        let Some(probe) = &self.candidate.probe else { return perform(Effect::Probe(gate.clone())) };
        let Some(proof) = self.candidate.proof() else { return test(self.run, self.prepared, &probe.commit) };
        // A reviewer may know why no test can fail before the change.
        let may_be_excused = gate.mode == GateMode::Block && proof.strength.is_lacking(self.run.start.kind);
        if may_be_excused && self.open_gates().any(|gate| gate.kind == GateKind::Review) {
            return Continue(None);
        }
        Continue(Some(proof_evidence::of_proof(gate, probe, &proof, self.run, self.candidate)))
    }
}

/// Runs the base's test command, or the suites that the candidate calls for, on exactly this commit.
pub(crate) fn test<T>(run: &Run, prepared: &Prepared, commit: &CommitId) -> Stage<T> {
    let mut suites = prepared.settings.suites(run.candidate().map_or(&[], |candidate| &candidate.files));
    let command = suites.iter().map(|suite| suite.command.as_str()).collect::<Vec<_>>().join("\n").into();
    if prepared.settings.projects.is_empty() {
        suites.clear();
    }
    require_action(run, Action::Test { command, commit: commit.clone(), suites })
}

pub(crate) fn is_setting_up(run: &Run, prepared: &Prepared) -> bool {
    !run.sandbox.is_set_up() && !prepared.settings.setup.is_empty() && !run.scaffolds()
}
