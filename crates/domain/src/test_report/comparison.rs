//! How a change's tests differ from its base's, by name.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::MOST_NAMED;
use super::cases::{FailureKind, Report, Status, TestCase, WantedTest};
use super::edits::{Edits, own_name};
use super::verdict::has_run;
use crate::text::Text;

/// How the results of a change's tests differ from those of its base.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// How many tests fail on both the base and the change.
    pub inherited_count: usize,
    /// The names of the first of the tests that fail on both.
    pub inherited: Vec<Text>,
    /// The tests that fail on both may have kept the test command from going on to further steps.
    #[serde(default)]
    pub may_have_further_steps: bool,
    /// The tests that fail on the base and pass on the change.
    pub mended: Vec<NamedTest>,
    /// The tests that the base does not have, or not with all these parameters.
    pub added: Vec<NamedTest>,
    /// The tests that no longer run, the unexplained ones first.
    pub lost: Vec<LostTest>,
}

/// A test function, which stands for all its cases whatever their parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedTest {
    pub function: Text,
    pub file: Option<String>,
}

/// A test that ran on the base, and does not run on the change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostTest {
    #[serde(flatten)]
    pub test: NamedTest,
    pub loss: Loss,
    /// The diff shows why the test is lost, so that whoever reads it can judge.
    pub is_explained: bool,
}

/// The way in which a test no longer runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    Gone,
    Skipped,
    /// The test runs with fewer sets of parameters.
    FewerCases,
}

/// The file of one test function, and how many of its cases ran, in one report.
struct FunctionRuns<'a> {
    file: Option<&'a String>,
    cases_run: usize,
}

impl NamedTest {
    fn of(function: &str, file: Option<&String>) -> Self {
        Self { function: function.into(), file: file.cloned() }
    }

    pub fn wanted(&self) -> WantedTest {
        WantedTest { file: self.file.clone(), function: Some(self.function.to_string()) }
    }
}

impl Comparison {
    pub(super) fn of(base: &Report, change: &Report, edits: &Edits) -> Self {
        let failed_before = base.cases.iter().filter(|case| matches!(case.status, Status::Failed(_)));
        let failed_before: Vec<_> = failed_before.collect();
        let old_failures = OldFailures::of(&failed_before, base, change, edits);
        let failed_before: HashSet<_> = failed_before.iter().map(|case| &case.name).collect();
        let named_before: HashSet<_> = base.cases.iter().map(|case| &case.name).collect();
        let not_loaded = base.cases.iter().filter(|case| case.status == Status::Failed(FailureKind::NotLoaded));
        let not_loaded: HashSet<_> = not_loaded.map(|case| &case.file).collect();

        let mut inherited = Vec::new();
        let mut mended = BTreeSet::new();
        let mut added = BTreeSet::new();
        for case in &change.cases {
            let is_known = named_before.contains(&case.name);
            // A base that stopped early, or did not load a file, may well have a test that it does not name.
            let may_be_hidden = !is_known && (!base.is_complete || not_loaded.contains(&case.file));
            let function = (case.function.as_str(), case.file.as_ref());
            match case.status {
                Status::Failed(_) if old_failures.include(case) => inherited.push(case.name.as_str()),
                Status::Passed if failed_before.contains(&case.name) || may_be_hidden => {
                    mended.insert(function);
                }
                Status::Passed if !is_known => {
                    added.insert(function);
                }
                _ => {}
            }
        }

        let named = |all: BTreeSet<(&str, Option<&String>)>| {
            all.into_iter().take(MOST_NAMED).map(|(function, file)| NamedTest::of(function, file)).collect()
        };
        Self {
            inherited_count: inherited.len(),
            may_have_further_steps: edits.may_have_further_steps && !inherited.is_empty(),
            inherited: inherited.into_iter().take(MOST_NAMED).map(Into::into).collect(),
            mended: named(mended),
            added: named(added),
            // A run that was cut short has failed already, and has lost tests for that reason alone.
            lost: if change.is_complete { lost_tests(base, change, edits) } else { Vec::new() },
        }
    }
}

/// The failures of the base that can excuse one of the change.
struct OldFailures<'a> {
    by_name: HashMap<&'a str, &'a TestCase>,
    /// The failures in files that were renamed, by the new path and the test's own name with its parameters.
    moved: HashMap<(&'a str, &'a str), &'a TestCase>,
}

impl<'a> OldFailures<'a> {
    fn of(failed: &[&'a TestCase], base: &Report, change: &Report, edits: &Edits<'a>) -> Self {
        let before = runs_by_function(&base.cases);
        let after = runs_by_function(&change.cases);
        // Where cases are named by their position and one is taken out, the next gets its name.
        let may_be_another = |case: &TestCase| {
            let count =
                |report: &BTreeMap<&str, FunctionRuns>| report.get(case.function.as_str()).map(|runs| runs.cases_run);
            let is_numbered = case.name.trim_end_matches(']').ends_with(|c: char| c.is_ascii_digit());
            case.name != case.function && is_numbered && count(&after).is_some_and(|now| Some(now) < count(&before))
        };
        let failed = failed.iter().copied().filter(|case| !(change.is_complete && may_be_another(case)));
        let moved = failed
            .clone()
            .filter_map(|case| Some(((edits.new_path_of(case.file.as_ref()?)?, name_with_parameters(case)), case)));
        Self { moved: moved.collect(), by_name: failed.map(|case| (case.name.as_str(), case)).collect() }
    }

    fn include(&self, case: &TestCase) -> bool {
        let moved = || self.moved.get(&(case.file.as_deref()?, name_with_parameters(case))).copied();
        let old = self.by_name.get(case.name.as_str()).copied().or_else(moved);
        old.is_some_and(|old| case.failed_parts <= old.failed_parts)
    }
}

/// A case's name without its file, module or class.
fn name_with_parameters(case: &TestCase) -> &str {
    let start = case.function.len() - own_name(&case.function).len();
    case.name.get(start..).unwrap_or(&case.name)
}

fn lost_tests(base: &Report, change: &Report, edits: &Edits) -> Vec<LostTest> {
    let before = runs_by_function(&base.cases);
    let after = runs_by_function(&change.cases);
    let not_loaded = change.cases.iter().filter(|case| case.status == Status::Failed(FailureKind::NotLoaded));
    let not_loaded: HashSet<_> = not_loaded.map(|case| case.file.as_ref()).collect();
    let grown =
        after.iter().filter(|(function, now)| now.cases_run > before.get(*function).map_or(0, |old| old.cases_run));
    let (grown_names, grown_files): (HashSet<_>, HashSet<_>) =
        grown.map(|(function, runs)| (own_name(function), runs.file)).unzip();
    let new_names = after.keys().filter(|function| !before.contains_key(*function));
    let new_names: HashSet<_> = new_names.map(|function| without_digits(function)).collect();

    let mut lost = Vec::new();
    for (function, old) in &before {
        let loss = match after.get(function) {
            Some(now) if now.cases_run >= old.cases_run => continue,
            None if old.cases_run == 0 || not_loaded.contains(&old.file) => continue,
            // The test's name holds the time, or a random number.
            None if new_names.contains(&without_digits(function)) && !edits.have_removed(function) => continue,
            None => Loss::Gone,
            Some(now) if now.cases_run == 0 => Loss::Skipped,
            Some(_) => Loss::FewerCases,
        };
        let name = own_name(function);
        let is_deleted = edits.have_removed(function);
        let is_explained = match loss {
            Loss::FewerCases => true,
            Loss::Skipped => is_deleted || edits.explain_a_skip(function, old.file),
            Loss::Gone => is_deleted || edits.explain_a_loss(function, old.file),
        };
        let has_moved = loss != Loss::Skipped && grown_names.contains(name);
        let is_renamed = loss != Loss::Skipped && !is_deleted && grown_files.contains(&old.file);
        if !(is_explained && (has_moved || is_renamed)) {
            lost.push(LostTest { test: NamedTest::of(function, old.file), loss, is_explained });
        }
    }
    lost.sort_by_key(|test| test.is_explained);
    lost.truncate(MOST_NAMED);
    lost
}

fn without_digits(name: &str) -> String {
    name.replace(|c: char| c.is_ascii_digit(), "")
}

fn runs_by_function(cases: &[TestCase]) -> BTreeMap<&str, FunctionRuns<'_>> {
    let mut functions = BTreeMap::new();
    for case in cases {
        let runs =
            functions.entry(case.function.as_str()).or_insert(FunctionRuns { file: case.file.as_ref(), cases_run: 0 });
        runs.cases_run += usize::from(has_run(case));
    }
    functions
}
