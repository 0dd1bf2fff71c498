//! How a change's tests differ from its base's, by name.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::MOST_NAMED;
use super::cases::{FailureKind, Report, Status, TestCase, WantedTest};
use super::verdict::has_run;
use crate::domain::change::{FileChange, FileStatus};
use crate::domain::gate::{Finding, Patterns};
use crate::domain::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// How many tests fail on both, and the first of them.
    pub inherited_count: usize,
    pub inherited: Vec<Text>,
    /// Those that fail on the base and pass on the change.
    pub mended: Vec<NamedTest>,
    /// Those that the base does not have, or not with all these parameters.
    pub added: Vec<NamedTest>,
    /// The unexplained ones first.
    pub lost: Vec<LostTest>,
}

/// A test, with whatever parameters.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedTest {
    pub function: Text,
    pub file: Option<String>,
}

/// It ran on the base, and does not on the change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostTest {
    #[serde(flatten)]
    pub test: NamedTest,
    pub loss: Loss,
    /// The diff shows why, so that whoever reads it can judge.
    pub is_explained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    Gone,
    Skipped,
    /// It runs with fewer parameters.
    FewerCases,
}

/// What the diff says of the tests.
pub struct Edits<'a> {
    pub files: &'a [FileChange],
    pub test_files: &'a Patterns,
    /// The tests that are deleted, as opposed to moved or renamed, as far as their source can be read.
    pub removed: &'a [Finding],
}

/// One test function's cases in one report.
struct Tally<'a> {
    file: Option<&'a String>,
    run: usize,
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
        let failed_before: HashSet<_> = failed_before.map(|case| &case.name).collect();
        let named_before: HashSet<_> = base.cases.iter().map(|case| &case.name).collect();
        let not_loaded = base.cases.iter().filter(|case| case.status == Status::Failed(FailureKind::NotLoaded));
        let not_loaded: HashSet<_> = not_loaded.map(|case| &case.file).collect();

        let (mut inherited, mut mended, mut added) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for case in &change.cases {
            let is_known = named_before.contains(&case.name);
            // A base that stopped early, or did not load a file, may well have a test that it does not name.
            let may_be_hidden = !is_known && (!base.is_complete || not_loaded.contains(&case.file));
            let function = (case.function.as_str(), case.file.as_ref());
            match case.status {
                Status::Failed(_) if failed_before.contains(&case.name) => inherited.push(case.name.as_str()),
                Status::Passed if failed_before.contains(&case.name) || may_be_hidden => drop(mended.insert(function)),
                Status::Passed if !is_known => drop(added.insert(function)),
                _ => {}
            }
        }

        let named = |all: BTreeSet<(&str, Option<&String>)>| {
            all.into_iter().take(MOST_NAMED).map(|(function, file)| NamedTest::of(function, file)).collect()
        };
        Self {
            inherited_count: inherited.len(),
            inherited: inherited.into_iter().take(MOST_NAMED).map(Into::into).collect(),
            mended: named(mended),
            added: named(added),
            // A run that was cut short has failed already, and has lost tests for that reason alone.
            lost: if change.is_complete { lost_tests(base, change, edits) } else { Vec::new() },
        }
    }
}

fn lost_tests(base: &Report, change: &Report, edits: &Edits) -> Vec<LostTest> {
    let (before, after) = (tallies(&base.cases), tallies(&change.cases));
    let not_loaded = change.cases.iter().filter(|case| case.status == Status::Failed(FailureKind::NotLoaded));
    let not_loaded: HashSet<_> = not_loaded.map(|case| case.file.as_ref()).collect();
    let grown = after.iter().filter(|(function, now)| now.run > before.get(*function).map_or(0, |old| old.run));
    let (grown_names, grown_files): (HashSet<_>, HashSet<_>) =
        grown.map(|(function, tally)| (last_part(function), tally.file)).unzip();
    let removed_lines = edits.removed_lines();

    let mut lost = Vec::new();
    for (function, old) in &before {
        let loss = match after.get(function) {
            Some(now) if now.run >= old.run => continue,
            None if old.run == 0 || not_loaded.contains(&old.file) => continue,
            None => Loss::Gone,
            Some(now) if now.run == 0 => Loss::Skipped,
            Some(_) => Loss::FewerCases,
        };
        let name = last_part(function);
        let is_explained = loss == Loss::FewerCases || edits.explain(name, old.file, &removed_lines);
        let is_deleted = edits.removed.iter().any(|finding| finding.message.contains(&format!("{name}`")));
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

fn tallies(cases: &[TestCase]) -> BTreeMap<&str, Tally<'_>> {
    let mut tallies = BTreeMap::new();
    for case in cases {
        let tally = tallies.entry(case.function.as_str()).or_insert(Tally { file: case.file.as_ref(), run: 0 });
        tally.run += usize::from(has_run(case));
    }
    tallies
}

/// A test's own name, without its file, module or class.
fn last_part(function: &str) -> &str {
    let name = ["::", " > ", " › "].iter().fold(function, |name, mark| name.rsplit(mark).next().unwrap_or(name));
    if name.contains(' ') { name } else { name.rsplit('.').next().unwrap_or(name) }
}

impl Edits<'_> {
    fn removed_lines(&self) -> String {
        let removed = self.files.iter().flat_map(FileChange::lines).filter(|line| line.sign == '-');
        removed.flat_map(|line| [line.text, "\n"]).collect()
    }

    /// Whether the change has touched the test, or the data that it is made from.
    fn explain(&self, name: &str, file: Option<&String>, removed_lines: &str) -> bool {
        let is_test_data_that_is_gone = |change: &FileChange| {
            let old = change.old_path().unwrap_or_default();
            matches!(change.status, FileStatus::Deleted | FileStatus::Renamed) && self.test_files.matches(old)
        };
        let may_hold_it = |change: &FileChange| match file {
            Some(file) => change.paths().any(|path| path == file || file.starts_with(&format!("{path}/"))),
            None => self.test_files.matches(&change.path),
        };
        // A report names only the root file of a Rust crate, whose tests may stand in any of its files.
        let rust_function = format!("fn {name}(");
        removed_lines.contains(name)
            || self.files.iter().any(|change| change.patch.contains(&rust_function))
            || self.files.iter().any(|change| may_hold_it(change) || is_test_data_that_is_gone(change))
    }
}
