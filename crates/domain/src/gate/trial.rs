//! The runs of the proof: which tests to try on the probe and on the change, and what their results show.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::proof::Probe;
use crate::action::{CommandOutcome, Exit};
use crate::test_report::cases::{FailureKind, Status, TestCase, WantedTest};
use crate::test_report::{Comparison, NamedTest, SuiteResult};
use crate::text::Text;

/// How often a test has to fail on the probe, and pass on the change.
pub const REPEATS: usize = 3;
/// The most tests that are repeated, or named for each result. One test is proof enough.
const MAX_TESTS: usize = 50;

/// What the log keeps of the test runs that were made for the proof.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub tests: Vec<TriedTest>,
    /// The indexes, in the probe's `tests`, of the tests that pass without the change.
    pub idle: Vec<usize>,
    pub obstacle: Option<TrialObstacle>,
    /// The outcome of a run on the probe that failed, to show as evidence.
    pub without_the_change: Option<CommandOutcome>,
}

impl Trial {
    fn record(&mut self, name: &str, result: TrialResult) {
        if self.tests.iter().filter(|test| test.result == result).count() < MAX_TESTS {
            self.tests.push(TriedTest { name: name.into(), result });
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TriedTest {
    pub name: Text,
    pub result: TrialResult,
}

/// What one test's runs on the probe and on the change have shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialResult {
    /// The test is new or changed, and fails on the probe and passes on the change every time.
    Proves,
    /// The test is neither new nor changed, and fails on the probe and passes on the change.
    Mended,
    /// The test did not give the same result each time.
    Unsteady,
    /// The test cannot run on the probe, because it uses names or files that only the change has.
    NeedsNewCode,
    /// The test passes without the change too.
    PassesWithout,
    /// On the change, the test is skipped, fails or does not run.
    NotPassing,
}

/// Why a failure on the probe could not be put down to a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialObstacle {
    /// The runner names no tests.
    Unread,
    /// The runner crashed, or was stopped at a limit.
    CutShort,
    /// The probe would have needed `setup` with the network.
    NotInstalled,
}

/// Chooses and judges the proof's test runs for one suite.
pub struct SuiteTrial<'a> {
    probe: &'a Probe,
    comparison: &'a Comparison,
    /// The whole suite's result on the change.
    on_change: &'a SuiteResult,
    passing: HashSet<&'a str>,
}

impl<'a> SuiteTrial<'a> {
    pub fn new(probe: &'a Probe, comparison: &'a Comparison, on_change: &'a SuiteResult) -> Self {
        let passing = on_change.cases().iter().filter(|case| case.status == Status::Passed);
        Self { probe, comparison, on_change, passing: passing.map(|case| case.name.as_str()).collect() }
    }

    /// What to run on the probe first: the new and changed tests that pass on the change, and old ones that it mends.
    pub fn first_choice(&self) -> Vec<WantedTest> {
        let wanted = [self.own_tests(), self.comparison.mended.iter().map(NamedTest::wanted).collect()].concat();
        let passing = self.on_change.cases().iter().filter(|case| case.status == Status::Passed);
        functions_of(passing.filter(|case| wanted.iter().any(|test| test.matches(case))))
    }

    /// Whether to run all tests on the probe. Where a fixture or a helper has changed, any test may be a changed one.
    /// Such tests are looked for only if none of the evidently changed ones has failed.
    pub fn needs_the_whole_suite(&self, on_probe: Option<&SuiteResult>) -> bool {
        let has_failures =
            on_probe.is_some_and(|result| !result.outcome.succeeded() || result.failed_cases().count() > 0);
        self.may_have_changed_any_test() && !has_failures
    }

    /// The tests that are worth repeating: they fail on the probe by their behaviour, and pass on the change.
    pub fn suspects<'r>(&self, on_probe: &'r SuiteResult) -> Vec<&'r TestCase> {
        let failed = on_probe.cases().iter().filter(|case| case.status == Status::Failed(FailureKind::Behaviour));
        let mut suspects: Vec<_> = failed.filter(|case| self.passing.contains(case.name.as_str())).collect();
        suspects.retain(|case| self.is_own(case) || self.is_mended(case));
        suspects.sort_by_cached_key(|case| !self.is_own(case));
        suspects.truncate(MAX_TESTS);
        suspects
    }

    /// Adds this suite's results to the trial. `on_probe` are the runs on the probe, in order, and `on_change` are the
    /// repeated runs on the change.
    pub fn add_to(&self, trial: &mut Trial, on_probe: &[SuiteResult], on_change: &[SuiteResult]) {
        self.record_tests_not_passing(trial);
        let Some(first) = on_probe.first() else { return };

        let suspects = self.suspects(first);
        self.record_suspects(trial, &suspects, on_probe, on_change);
        let needs_new_code = self.record_other_results(trial, first);
        self.record_idle_tests(trial, first);
        if first.outcome.succeeded() && first.failed_cases().count() == 0 {
            return;
        }

        trial.without_the_change.get_or_insert_with(|| first.outcome.clone());
        let is_cut_short = !matches!(first.outcome.exit, Exit::Code(..128));
        if self.on_change.report().is_none() && self.on_change.outcome.succeeded() {
            trial.obstacle = Some(if is_cut_short { TrialObstacle::CutShort } else { TrialObstacle::Unread });
        } else if !needs_new_code && suspects.is_empty() && !first.report().is_some_and(|report| report.is_complete) {
            trial.obstacle = if self.passing.is_empty() { None } else { Some(TrialObstacle::CutShort) };
        }
    }

    fn record_tests_not_passing(&self, trial: &mut Trial) {
        if self.on_change.report().is_none() {
            return;
        }
        for test in &self.probe.tests {
            let wanted = test.wanted();
            if !self.on_change.cases().iter().any(|case| case.status == Status::Passed && wanted.matches(case)) {
                trial.record(&test.name, TrialResult::NotPassing);
            }
        }
    }

    fn record_suspects(
        &self,
        trial: &mut Trial,
        suspects: &[&TestCase],
        on_probe: &[SuiteResult],
        on_change: &[SuiteResult],
    ) {
        for suspect in suspects {
            let always_has = |runs: &[SuiteResult], status: Status| {
                runs.iter().all(|run| run.cases().iter().any(|case| case.name == suspect.name && case.status == status))
            };
            let is_steady = on_probe.len() >= REPEATS
                && always_has(on_probe, suspect.status)
                && always_has(on_change, Status::Passed);
            if self.is_own(suspect) {
                trial.record(&suspect.name, if is_steady { TrialResult::Proves } else { TrialResult::Unsteady });
            } else if is_steady {
                trial.record(&suspect.name, TrialResult::Mended);
            }
        }
    }

    /// Records the tests that could not run on the probe, and the change's own tests that pass there. Returns whether
    /// any test needs the new code.
    fn record_other_results(&self, trial: &mut Trial, on_probe: &SuiteResult) -> bool {
        let own_tests = self.own_tests();
        let mut needs_new_code = on_probe.reading.is_none() && self.probe.changes_tests;
        if needs_new_code {
            // The build has failed, so no test can be named.
            trial.record("", TrialResult::NeedsNewCode);
        }
        for case in on_probe.cases() {
            let is_inherited = self.comparison.inherited.iter().any(|name| name.as_str() == case.name);
            let result = match case.status {
                Status::Failed(FailureKind::NotLoaded) if is_inherited => continue,
                Status::Failed(FailureKind::NotLoaded) if self.probe.changes_tests => TrialResult::NeedsNewCode,
                Status::Failed(FailureKind::NotLoaded) => TrialResult::Mended,
                Status::Failed(FailureKind::MissingName) if self.passing.contains(case.name.as_str()) => {
                    TrialResult::NeedsNewCode
                }
                Status::Passed if own_tests.iter().any(|test| test.matches(case)) => TrialResult::PassesWithout,
                _ => continue,
            };
            needs_new_code |= result == TrialResult::NeedsNewCode;
            trial.record(&case.name, result);
        }
        needs_new_code
    }

    fn record_idle_tests(&self, trial: &mut Trial, on_probe: &SuiteResult) {
        for (index, test) in self.probe.tests.iter().enumerate() {
            let wanted = test.wanted();
            let statuses: Vec<_> =
                on_probe.cases().iter().filter(|case| wanted.matches(case)).map(|case| case.status).collect();
            let has_failed = statuses.iter().any(|status| matches!(status, Status::Failed(_)));
            if statuses.contains(&Status::Passed) && !has_failed {
                trial.idle.push(index);
            }
        }
    }

    fn may_have_changed_any_test(&self) -> bool {
        self.probe.changes_fixtures || !self.probe.test_files.is_empty()
    }

    fn own_tests(&self) -> Vec<WantedTest> {
        let changed = self.probe.tests.iter().map(|test| test.wanted());
        let files = self.probe.test_files.iter().map(|file| WantedTest { file: Some(file.clone()), function: None });
        changed.chain(self.comparison.added.iter().map(NamedTest::wanted)).chain(files).collect()
    }

    /// Whether the change has added or changed the test. An old test that passes on the base, and fails on the probe,
    /// can do so only because the change has altered what it reads.
    fn is_own(&self, case: &TestCase) -> bool {
        let changed = self.probe.tests.iter().map(|test| test.wanted());
        let mut evident = changed.chain(self.comparison.added.iter().map(NamedTest::wanted));
        evident.any(|test| test.matches(case)) || (self.may_have_changed_any_test() && !self.is_mended(case))
    }

    fn is_mended(&self, case: &TestCase) -> bool {
        self.comparison.mended.iter().any(|test| test.function.as_str() == case.function)
    }
}

/// Selects the test functions that these cases belong to, each of them once.
pub fn functions_of<'a>(cases: impl IntoIterator<Item = &'a TestCase>) -> Vec<WantedTest> {
    let functions: BTreeSet<_> = cases.into_iter().map(|case| (&case.file, &case.function)).collect();
    functions
        .into_iter()
        .map(|(file, function)| WantedTest { file: file.clone(), function: Some(function.clone()) })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gate::Patterns;
    use crate::gate::proof::ChangedTest;
    use crate::ids::CommitId;
    use crate::test_report::Edits;
    use crate::testing::result;

    /// `edited` is the one test whose source has changed, or `fixture`, or nothing. Runs are parted by `|`.
    fn check(edited: &str, base: &str, change: &str, on_probe: &str, again_on_change: &str) -> String {
        let test = ChangedTest { path: "t.py".into(), line: 1, name: edited.into() };
        let probe = Probe {
            commit: CommitId::new("probe"),
            changes_code: true,
            changes_tests: !edited.is_empty(),
            changes_data: false,
            changes_comments: false,
            changes_fixtures: edited == "fixture",
            tests: if ["", "fixture"].contains(&edited) { Vec::new() } else { vec![test] },
            test_files: Vec::new(),
            doubts: Vec::new(),
        };
        let runs = |text: &str| text.split('|').filter(|run| !run.is_empty()).map(result).collect::<Vec<_>>();
        let change = result(change);
        let edits = Edits { files: &[], test_files: &Patterns::new(&[]), removed: &[], may_have_further_steps: false };
        let (_, comparison) = change.judge(Some(&result(base)), &edits);
        let mut trial = Trial::default();
        SuiteTrial::new(&probe, &comparison, &change).add_to(&mut trial, &runs(on_probe), &runs(again_on_change));
        let proof = probe.judge(Some(&trial));
        format!("{} {}", proof.strength.name(), proof.names.join(" ")).trim().into()
    }

    #[test]
    fn a_proof_is_a_new_or_changed_test_that_fails_and_passes_three_times_each() {
        let (red, green) = ("1 !new|1 !new|1 !new", "0 new|0 new|0 new");
        let (old_red, old_green) = ("1 !old|1 !old|1 !old", "0 old|0 old|0 old");
        let cases = [
            ("new", "0 old", "0 old new", red, green, "proved t.py::new"),
            ("old", "0 old", "0 old", old_red, old_green, "proved t.py::old"),
            ("fixture", "0 old", "0 old", old_red, old_green, "proved t.py::old"),
            ("new", "0 old", "0 old new", "1 !new|0 new", "", "unsteady t.py::new"),
            ("new", "0 old", "0 old new", red, "0 new|1 !new", "unsteady t.py::new"),
            ("new", "0 old", "0 old new", red, "0 new|0 ~new", "unsteady t.py::new"),
            ("new", "0 old", "0 old new", "0 new", "", "vacuous"),
            ("new", "0 old", "0 old ~new", "", "", "not_tried new"),
            ("new", "0 old", "0 old", "", "", "not_tried new"),
            // An old test that fails at random proves nothing for a new one.
            ("new", "0 old", "0 old new", "1 !old new", "", "vacuous"),
            ("", "1 !old", "0 old", old_red, old_green, "mended t.py::old"),
            ("new", "1 !old", "0 old new", "1 !old new|0 old", "", "vacuous"),
            ("", "0 old", "0 old", "", "", "untested"),
            ("new", "0 old", "0 old new", "1 ^new", "", "new_code t.py::new"),
            ("new", "0 old", "0 old new", "2 ?t.py", "", "new_code t.py"),
            ("new", "0 old", "0 old new", "1 unbuilt", "", "new_code"),
            ("new", "0 old", "0 old new", "timeout ...", "", "weak"),
            ("new", "0 unknown", "0 unknown", "1 unknown", "", "weak"),
            ("new", "0 unknown", "0 unknown", "0 unknown", "", "vacuous"),
        ];
        for (edited, base, change, on_probe, again, expected) in cases {
            assert_eq!(check(edited, base, change, on_probe, again), expected, "{edited}: {change} / {on_probe}");
        }
    }
}
