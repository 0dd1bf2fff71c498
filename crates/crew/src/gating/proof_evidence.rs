//! Puts the result of the proof in words.

use forgecrew_domain::check::Level;
use forgecrew_domain::gate::proof::{Probe, Proof, Strength};
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateKind, GateOutcome};
use forgecrew_domain::run::Prepared;
use forgecrew_domain::test_report::TestRun;

use super::evidence::Judge;
use super::{Candidate, messages};
use crate::{Render, Run};

/// The rules of doubts that come from reading the source. Where a runner names its tests, its results say it better.
const RULES_OF_LOST_TESTS: [&str; 2] = ["deleted", "skipped"];

pub(super) fn of_proof(gate: &Gate, probe: &Probe, proof: &Proof, run: &Run, candidate: &Candidate) -> Evidence {
    let judge = Judge { gate, locale: run.locale() };
    let is_lacking = proof.strength.is_lacking(run.start.kind);
    let excuse =
        if is_lacking { candidate.panel.opinion.as_ref().and_then(|it| it.no_test_reason.as_ref()) } else { None };
    let findings = findings_of(probe, proof, run, candidate);
    let outcome = if excuse.is_some() {
        GateOutcome::Warned
    } else if is_lacking {
        GateOutcome::Failed
    } else {
        match proof.strength {
            Strength::Weak => GateOutcome::Warned,
            Strength::Proved | Strength::Mended | Strength::NewCode => GateOutcome::Passed,
            _ if findings.is_empty() => GateOutcome::NotApplicable,
            _ => GateOutcome::Passed,
        }
    };

    let failure = candidate.trial.as_ref().and_then(|trial| trial.without_the_change.as_ref());
    let output = failure.map_or("", |outcome| &outcome.output);
    let mut evidence = match proof.strength {
        Strength::Proved => judge.weigh(outcome, messages::Proved { proof }, findings, output),
        Strength::Mended => judge.weigh(outcome, messages::Mended { proof }, findings, output),
        Strength::NewCode => judge.weigh(outcome, messages::NewCode { proof }, findings, output),
        Strength::Weak => {
            let obstacle = candidate.trial.as_ref().and_then(|trial| trial.obstacle);
            judge.weigh(outcome, messages::WeakProof { obstacle, exit: failure.map(|it| it.exit) }, findings, output)
        }
        Strength::Unsteady => judge.weigh(outcome, messages::UnsteadyProof { proof }, findings, output),
        Strength::Vacuous => judge.weigh(outcome, messages::VacuousProof, findings, output),
        Strength::NotTried => judge.weigh(outcome, messages::ProofNotTried { proof }, findings, output),
        Strength::Untested if candidate.tests.as_ref().is_some_and(has_new_tests) => {
            judge.weigh(outcome, messages::NewTestsInNoTestFile, findings, output)
        }
        Strength::Untested => judge.weigh(outcome, messages::Untested, findings, output),
        Strength::OnlyTests => judge.weigh(outcome, messages::OnlyTests, findings, output),
        Strength::OnlyData => judge.weigh(outcome, messages::OnlyData, findings, output),
        Strength::OnlyComments => judge.weigh(outcome, messages::OnlyComments, findings, output),
        Strength::OnlyDocuments => judge.weigh(outcome, messages::OnlyDocuments, findings, output),
    };
    if let Some(excuse) = excuse {
        evidence.summary = messages::ProofExcused { summary: &evidence.summary, excuse }.render_in(judge.locale);
    }
    evidence
}

/// The proof's evidence as it would be now, while that gate waits to hear if a reviewer excuses it.
pub(crate) fn while_it_waits(run: &Run, prepared: &Prepared, candidate: &Candidate) -> Option<Evidence> {
    let gate = prepared
        .settings
        .gates
        .iter()
        .find(|gate| gate.kind == GateKind::Proof && candidate.evidence_of(gate).is_none())?;
    Some(of_proof(gate, candidate.probe.as_ref()?, &candidate.proof()?, run, candidate))
}

fn findings_of(probe: &Probe, proof: &Proof, run: &Run, candidate: &Candidate) -> Vec<Finding> {
    let mut findings = probe.doubts.clone();
    if candidate.tests.as_ref().is_some_and(names_lost_tests) {
        findings.retain(|doubt| !RULES_OF_LOST_TESTS.contains(&doubt.rule.as_str()));
    }
    // A person changes an expectation on purpose. An agent may have bent it to the bug.
    if run.fix().is_some() {
        for doubt in findings.iter_mut().filter(|doubt| doubt.rule == "altered") {
            doubt.level = Level::Warning;
        }
    }
    if proof.strength == Strength::Vacuous {
        for test in &proof.idle {
            let message = messages::IdleTest { name: &test.name }.render_in(run.locale());
            findings.push(Finding::new(
                "proves-nothing",
                Level::Note,
                Some(&test.path),
                Some(test.line),
                &test.name,
                &message,
            ));
        }
    }
    findings
}

fn names_lost_tests(tests: &TestRun) -> bool {
    tests.tests_run.is_some() || tests.suites.iter().any(|suite| !suite.removed.is_empty())
}

fn has_new_tests(tests: &TestRun) -> bool {
    tests.suites.iter().any(|suite| !suite.comparison.added.is_empty())
}
