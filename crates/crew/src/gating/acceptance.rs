//! The gate that holds acceptance criteria against the tests of a commit: the acceptance tester's own,
//! and then the epic's.

use std::ops::ControlFlow::Continue;

use forgecrew_domain::check::Level;
use forgecrew_domain::dependencies::is_manifest;
use forgecrew_domain::gate::{Evidence, Finding, GateOutcome, Patterns, proof_among};
use forgecrew_domain::plan::{Criterion, CriterionState, is_a_screenshot};

use super::evidence::Judge;
use super::{Gating, messages};
use crate::Render;
use crate::step::Stage;

impl Gating<'_> {
    pub(super) fn check_the_criteria(&self, judge: Judge) -> Stage<Evidence> {
        let run = self.run;
        let epic = run.start.assignment.as_ref().and_then(|assignment| assignment.epic.as_ref());
        let paths = self.files_that_are_no_tests();
        if epic.is_none() && !paths.is_empty() {
            return Continue(judge.plainly(GateOutcome::Failed, messages::TesterChangedTheProduct { paths }));
        }
        let criteria = run.criteria();
        let tests_of_rules = epic.into_iter().flat_map(|epic| epic.tests.iter().cloned());
        self.trace(criteria.iter().filter_map(Criterion::claim).chain(tests_of_rules).collect())?;
        if criteria.is_empty() {
            return Continue(judge.plainly(GateOutcome::NotApplicable, messages::NoCriteria));
        }

        let passed = run.change().map_or(&[][..], |change| &change.coverage);
        let has_one = |state| criteria.iter().any(|criterion| criterion.state_with(passed) == state);
        let fails = if epic.is_some() {
            // What a developer has changed since may have mended it, and nobody has looked.
            let has_failed = has_one(CriterionState::Failed) && run.lead().is_none();
            let was_never_tried = !has_one(CriterionState::Holds) && !has_one(CriterionState::Failed);
            has_failed || was_never_tried || has_one(CriterionState::NoBrowser)
        } else {
            let was_told = run.fix().is_some_and(|fix| fix.corrections.has_been_rejected_by(&judge.gate.name));
            has_one(CriterionState::Unproved) && !was_told
        };
        let mut findings = Vec::new();
        for criterion in &criteria {
            let state = criterion.state_with(passed);
            // What fails is the plan's business, and not the tester's.
            if state == CriterionState::Unproved || (epic.is_some() && state != CriterionState::Holds) {
                let message = messages::CriterionDoesNotHold { id: &criterion.id, state }.render_in(run.locale());
                let level = if fails { Level::Failure } else { Level::Warning };
                findings.push(Finding::new("criterion", level, None, None, &criterion.id, &message));
            }
        }
        let holding = criteria.iter().filter(|it| it.state_with(passed) == CriterionState::Holds).count();
        let summary = messages::CriteriaThatHold { holding, all: criteria.len() };
        Continue(judge.weigh(if fails { GateOutcome::Failed } else { GateOutcome::Passed }, summary, findings, ""))
    }

    /// A manifest may gain what drives a browser, and a person is asked before that is installed.
    fn files_that_are_no_tests(&self) -> Vec<&str> {
        let tests = Patterns::new(&proof_among(&self.prepared.settings.gates).paths);
        let paths = self.candidate.files.iter().flat_map(|file| file.paths()).map(String::as_str);
        paths.filter(|path| !tests.matches(path) && !is_a_screenshot(path) && !is_manifest(path)).collect()
    }
}
