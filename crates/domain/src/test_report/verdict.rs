//! The verdict on one run of one suite, from its runner's report and the base's.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::cases::{FailureKind, Reading, Report, Status, TestCase};
use super::comparison::Comparison;
use super::edits::Edits;
use crate::action::{CommandOutcome, Exit};

/// One run of one suite, with every test's result. That is too much for a log, which keeps a `SuiteRun`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuiteResult {
    /// The outcome of the test command or, if that was not reached, of the build.
    pub outcome: CommandOutcome,
    /// What the runner reported, or `None` if the build failed.
    pub reading: Option<Reading>,
}

/// The verdict on one suite, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Passed,
    /// The command succeeded, and its runner is not one whose report we can read.
    PassedUnread,
    /// The command succeeded, and its runner should have reported and did not. It does not report on the base either.
    PassedSilently,
    /// Every test that fails does so on the base too.
    NoNewFailures,
    /// Tests of the base did not run, and nothing in the change says why.
    TestsMissing,
    /// The change alters how the tests are run, and they pass only that way.
    BasesWayFails,
    /// The suite fails, and so does the base, in a way that cannot be compared by name.
    FailsLikeTheBase,
    NoTests,
    /// The command succeeded without its runner having reported every test.
    NoReport,
    Failed,
    BuildFailed,
    /// The runner is not installed.
    CannotStart,
}

impl Verdict {
    pub fn is_a_pass(self) -> bool {
        self <= Self::NoNewFailures
    }

    /// Whether a person has to judge the result. No test has failed, so it may be just what the change is meant to do.
    pub fn is_for_a_person(self) -> bool {
        matches!(self, Self::TestsMissing | Self::BasesWayFails)
    }
}

impl SuiteResult {
    pub fn report(&self) -> Option<&Report> {
        match &self.reading {
            Some(Reading::Named(report)) => Some(report),
            _ => None,
        }
    }

    pub fn cases(&self) -> &[TestCase] {
        self.report().map_or(&[], |report| &report.cases)
    }

    pub fn failed_cases(&self) -> impl Iterator<Item = &TestCase> {
        self.cases().iter().filter(|case| matches!(case.status, Status::Failed(_)))
    }

    pub fn failed_names(&self) -> HashSet<&str> {
        self.failed_cases().map(|case| case.name.as_str()).collect()
    }

    pub fn tests_run(&self) -> Option<u64> {
        Some(self.report()?.cases.iter().filter(|case| has_run(case)).count() as u64)
    }

    /// The program that is not installed, if that is why nothing ran.
    pub fn missing_program(&self) -> Option<&str> {
        match &self.reading {
            Some(Reading::CannotStart { program }) => Some(program),
            _ => None,
        }
    }

    /// Whether another try could well end otherwise. Code that does not load or build does not the next time either.
    pub fn may_have_failed_by_chance(&self) -> bool {
        let is_not_loaded = |case: &TestCase| case.status == Status::Failed(FailureKind::NotLoaded);
        let nothing_loaded = self.failed_cases().next().is_some() && self.failed_cases().all(is_not_loaded);
        self.reading.is_some() && self.outcome.exit != Exit::TimedOut && !nothing_loaded
    }

    /// Counts as passed what has passed in another run of the same commit. Such a test excuses no failure of a change.
    pub fn forget_failures_that_passed_in(&mut self, other: &Self) {
        let passed = other.cases().iter().filter(|case| case.status == Status::Passed);
        let passed: HashSet<_> = passed.map(|case| case.name.as_str()).collect();
        if let Some(Reading::Named(report)) = &mut self.reading {
            for case in report.cases.iter_mut().filter(|case| passed.contains(case.name.as_str())) {
                case.status = Status::Passed;
            }
        }
    }

    /// Gives the verdict. `base` is the same suite on the commit before the change, where that could be run.
    pub fn judge(&self, base: Option<&Self>, edits: &Edits) -> (Verdict, Comparison) {
        let comparison = match (self.report(), base.and_then(Self::report)) {
            (Some(report), Some(before)) => Comparison::of(before, report, edits),
            _ => Comparison::default(),
        };
        let verdict = match &self.reading {
            None if base.is_some_and(|base| base.reading.is_none()) => Verdict::FailsLikeTheBase,
            None => Verdict::BuildFailed,
            // The change has taken its runner away.
            Some(Reading::CannotStart { .. }) if base.is_some_and(|base| base.missing_program().is_none()) => {
                Verdict::Failed
            }
            Some(Reading::CannotStart { .. }) => Verdict::CannotStart,
            Some(Reading::Named(report)) => self.judge_by_name(report, base, &comparison, edits),
            Some(Reading::NoReportFile) if self.outcome.succeeded() => Verdict::NoReport,
            Some(unread) => self.judge_by_exit_code(matches!(unread, Reading::Silent { .. }), base),
        };
        (verdict, comparison)
    }

    fn judge_by_exit_code(&self, is_silent: bool, base: Option<&Self>) -> Verdict {
        let base_is_named = base.is_some_and(|base| base.report().is_some());
        if !self.outcome.succeeded() {
            let base_fails = base.is_some_and(|base| !base.outcome.succeeded());
            return if base_fails && !base_is_named { Verdict::FailsLikeTheBase } else { Verdict::Failed };
        }
        let base_is_silent = base.is_some_and(|base| matches!(base.reading, Some(Reading::Silent { .. })));
        if base_is_named {
            return Verdict::NoReport;
        }
        if !is_silent {
            return Verdict::PassedUnread;
        }
        if base_is_silent { Verdict::PassedSilently } else { Verdict::NoReport }
    }

    fn judge_by_name(&self, report: &Report, base: Option<&Self>, comparison: &Comparison, edits: &Edits) -> Verdict {
        let failed = self.failed_names();
        let failed_before = base.map(Self::failed_names).unwrap_or_default();
        let ends_like_the_base = base.is_some_and(|base| base.outcome.exit == self.outcome.exit);
        let has_a_pass = report.cases.iter().any(|case| case.status == Status::Passed);
        if failed.len() > comparison.inherited_count {
            let base_is_unread = base.is_some_and(|base| base.report().is_none() && !base.outcome.succeeded());
            return if base_is_unread { Verdict::FailsLikeTheBase } else { Verdict::Failed };
        }
        if !failed.is_empty() {
            if !ends_like_the_base {
                return Verdict::Failed;
            }
            // The old failures may have kept other tests from being tried.
            if !report.is_complete || !has_a_pass || edits.may_lie_beyond(report) {
                return Verdict::FailsLikeTheBase;
            }
        } else if !has_a_pass && report.is_complete {
            return Verdict::NoTests;
        } else if !self.outcome.succeeded() {
            // Something other than a test has failed, such as a linter in the same command.
            return if ends_like_the_base && failed_before.is_empty() {
                Verdict::FailsLikeTheBase
            } else {
                Verdict::Failed
            };
        } else if !report.is_complete {
            return Verdict::NoReport;
        }

        if comparison.lost.iter().any(|test| !test.is_explained) {
            Verdict::TestsMissing
        } else if failed.is_empty() {
            Verdict::Passed
        } else {
            Verdict::NoNewFailures
        }
    }
}

/// Whether the test was tried, whatever came of that.
pub(super) fn has_run(case: &TestCase) -> bool {
    !matches!(case.status, Status::Skipped | Status::Failed(FailureKind::NotLoaded))
}
