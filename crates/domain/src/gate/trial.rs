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
/// One is proof enough, so no more than these are repeated, or named for each result.
const MOST_TESTS: usize = 50;

/// What the log keeps of the runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub tests: Vec<TriedTest>,
    /// The places, among the probe's `tests`, of those that pass without the change.
    pub idle: Vec<usize>,
    pub obstacle: Option<TrialObstacle>,
    /// A run on the probe that failed.
    pub without_the_change: Option<CommandOutcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TriedTest {
    pub name: Text,
    pub result: TrialResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialResult {
    Proves,
    /// The same of a test that is neither new nor changed.
    Mended,
    Unsteady,
    NeedsNewCode,
    PassesWithout,
    /// On the change it is skipped, fails or does not run.
    NotPassing,
}

/// Why a failure on the probe could not be put down to a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialObstacle {
    /// The runner names no tests.
    Unread,
    /// It crashed, or was stopped at a limit.
    CutShort,
    /// The probe would have needed `setup` with the network.
    NotInstalled,
}

/// The trial of one suite.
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

    /// Where a fixture or a helper has changed, any test may be a changed one. They are looked for only if none of the
    /// evident ones has failed.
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
        suspects.truncate(MOST_TESTS);
        suspects
    }

    /// `on_probe` starts with the first run there. `on_change` are the further runs on the change.
    pub fn add_to(&self, trial: &mut Trial, on_probe: &[SuiteResult], on_change: &[SuiteResult]) {
        let mut note = |name: &str, result| {
            if trial.tests.iter().filter(|test| test.result == result).count() < MOST_TESTS {
                trial.tests.push(TriedTest { name: name.into(), result });
            }
        };
        if self.on_change.report().is_some() {
            for test in &self.probe.tests {
                let wanted = test.wanted();
                if !self.on_change.cases().iter().any(|case| case.status == Status::Passed && wanted.matches(case)) {
                    note(&test.name, TrialResult::NotPassing);
                }
            }
        }
        let Some(first) = on_probe.first() else { return };

        let suspects = self.suspects(first);
        for case in &suspects {
            let always = |runs: &[SuiteResult], status: Status| {
                runs.iter().all(|run| run.cases().iter().any(|it| it.name == case.name && it.status == status))
            };
            let is_steady =
                on_probe.len() >= REPEATS && always(on_probe, case.status) && always(on_change, Status::Passed);
            match (is_steady, self.is_own(case)) {
                (true, true) => note(&case.name, TrialResult::Proves),
                (true, false) => note(&case.name, TrialResult::Mended),
                (false, true) => note(&case.name, TrialResult::Unsteady),
                (false, false) => {}
            }
        }
        let own = self.own_tests();
        let mut needs_new_code = first.reading.is_none() && self.probe.changes_tests;
        if needs_new_code {
            note("", TrialResult::NeedsNewCode);
        }
        for case in first.cases() {
            let is_inherited = self.comparison.inherited.iter().any(|name| name.as_str() == case.name);
            match case.status {
                Status::Failed(FailureKind::NotLoaded) if !is_inherited && self.probe.changes_tests => {}
                Status::Failed(FailureKind::MissingName) if self.passing.contains(case.name.as_str()) => {}
                Status::Failed(FailureKind::NotLoaded) if !is_inherited => {
                    note(&case.name, TrialResult::Mended);
                    continue;
                }
                Status::Passed if own.iter().any(|test| test.matches(case)) => {
                    note(&case.name, TrialResult::PassesWithout);
                    continue;
                }
                _ => continue,
            }
            needs_new_code = true;
            note(&case.name, TrialResult::NeedsNewCode);
        }

        for (place, test) in self.probe.tests.iter().enumerate() {
            let wanted = test.wanted();
            let statuses: Vec<_> = first.cases().iter().filter(|it| wanted.matches(it)).map(|it| it.status).collect();
            if statuses.contains(&Status::Passed) && !statuses.iter().any(|it| matches!(it, Status::Failed(_))) {
                trial.idle.push(place);
            }
        }
        if first.outcome.succeeded() && first.failed_cases().count() == 0 {
            return;
        }
        trial.without_the_change.get_or_insert_with(|| first.outcome.clone());
        let is_cut_short = !matches!(first.outcome.exit, Exit::Code(..128));
        if self.on_change.report().is_none() && self.on_change.outcome.succeeded() {
            trial.obstacle = Some(if is_cut_short { TrialObstacle::CutShort } else { TrialObstacle::Unread });
        } else if !needs_new_code && suspects.is_empty() && !first.report().is_some_and(|report| report.is_complete) {
            trial.obstacle = Some(TrialObstacle::CutShort).filter(|_| !self.passing.is_empty());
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

    /// Whether the change has added or changed it. An old test that passes on the base, and fails on the probe, can do
    /// so only because the change has altered what it reads.
    fn is_own(&self, case: &TestCase) -> bool {
        let changed = self.probe.tests.iter().map(|test| test.wanted());
        let mut evident = changed.chain(self.comparison.added.iter().map(NamedTest::wanted));
        evident.any(|test| test.matches(case)) || (self.may_have_changed_any_test() && !self.is_mended(case))
    }

    fn is_mended(&self, case: &TestCase) -> bool {
        self.comparison.mended.iter().any(|test| test.function.as_str() == case.function)
    }
}

/// Each of their functions, once.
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
        let (change, edits) = (
            result(change),
            Edits { files: &[], test_files: &Patterns::new(&[]), removed: &[], may_have_further_steps: false },
        );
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
