//! The `review` flow: both gates on a commit that is on the forge already. Nothing is corrected or published.

use std::ops::ControlFlow::{Break, Continue};

use serde_json::{Value, json};

use super::harness::{self, Progress};
use super::stages::{self, Stage, pass};
use super::templates::render;
use super::{Candidate, Run, Step};
use crate::domain::event::{Agent, Event, Gate};
use crate::domain::run::Prepared;
use crate::domain::test_report::is_manifest;

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    let Some(candidate) = &run.candidate else { return Step::Inspect };
    stages::step_of(Review { run, prepared, candidate }.story())
}

struct Review<'a> {
    run: &'a Run,
    prepared: &'a Prepared,
    candidate: &'a Candidate,
}

impl Review<'_> {
    fn story(&self) -> Stage {
        if self.run.verdict(Gate::Security).is_none() {
            self.scan()?;
        }
        if self.run.verdict(Gate::Qa).is_none() {
            self.set_up()?;
            self.test()?;
            self.review()?;
        }
        Continue(())
    }

    fn scan(&self) -> Stage {
        match self.candidate.findings.as_deref() {
            None => Break(Step::Scan),
            Some([]) => stages::no_secrets(),
            Some(findings) => fail(Gate::Security, "secrets", json!({ "findings": findings })),
        }
    }

    /// `setup` has network, so it sees the change only if it needs to, and then with a person's consent.
    /// Whoever put a commit in the merge queue has given theirs.
    fn set_up(&self) -> Stage {
        let manifests: Vec<_> =
            self.candidate.files.iter().map(|file| &file.path).filter(|path| is_manifest(path)).collect();
        let Some(tree) = self.run.checkpoint.as_ref().filter(|_| !manifests.is_empty()) else {
            return stages::set_up(self.run, self.prepared, &self.prepared.base.tree, None);
        };
        let why =
            (!self.run.start.task.queued).then(|| render("gates#new_dependencies", json!({ "paths": manifests })));
        stages::set_up(self.run, self.prepared, tree, why)
    }

    fn test(&self) -> Stage {
        let Some(tests) = &self.candidate.tests else {
            return stages::test(self.run, self.prepared, &self.candidate.commit);
        };
        let facts = json!({ "command": self.prepared.settings.test, "outcome": tests.outcome, "base_failed": false });
        match (tests.outcome.succeeded(), tests.tests_run) {
            (true, Some(0)) => fail(Gate::Qa, "no_tests", facts),
            (true, _) => Continue(()),
            (false, _) => fail(Gate::Qa, "tests_failed", facts),
        }
    }

    /// What a merge queue adds to pull requests that have passed is only their combination, which the tests judge.
    fn review(&self) -> Stage {
        if self.run.start.task.queued {
            return pass(Gate::Qa, render("gates#queued", ()));
        }
        match harness::next(self.run, self.prepared, Agent::Reviewer) {
            Progress::Step(step) => Break(step),
            Progress::Verdict { approved: true, summary } => pass(Gate::Qa, summary.into()),
            Progress::Verdict { summary, .. } | Progress::Done { summary, .. } => {
                fail(Gate::Qa, "changes_requested", json!({ "summary": summary }))
            }
        }
    }
}

fn fail(gate: Gate, why: &str, facts: Value) -> Stage {
    Break(Step::Record(vec![Event::GateFinished {
        gate,
        passed: false,
        summary: render(&format!("gates#{why}"), facts),
    }]))
}
