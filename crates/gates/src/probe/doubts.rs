//! What a change does to the tests: which are new or changed, and which are deleted, skipped or weakened.
//! A wrong finding costs more than a missed one, so wherever a check may live on, nothing is said.

use std::collections::HashSet;

use super::assertions::{self, Assertion};
use super::language::Language;
use super::lexer::is_word_character;
use super::pairing::{LocatedTest, MAX_CANDIDATES, Pairing};
use super::suite::{Test, TestFile, surplus};
use forgecrew_domain::change::FileChange;
use forgecrew_domain::check::Level::{self, Note, Warning};
use forgecrew_domain::gate::Finding;
use forgecrew_domain::gate::proof::ChangedTest;

/// A changed file's tests, before and after.
pub(crate) struct TestFileVersions<'a> {
    pub path: &'a str,
    pub old: TestFile<'a>,
    pub new: TestFile<'a>,
    /// The file is one of tests, as opposed to a helper, or to code with tests inside.
    pub is_test_file: bool,
    /// Whether the probe can take the file's tests without the new code around them.
    pub is_in_probe: bool,
}

/// Returns the new and changed tests, and the findings about tests that are deleted, skipped or weakened.
/// `renamed` has the names that the source no longer has.
pub(crate) fn compare(files: &[TestFileVersions], renamed: &HashSet<String>) -> (Vec<ChangedTest>, Vec<Finding>) {
    let mut old = Vec::new();
    let mut new = Vec::new();
    for (file, versions) in files.iter().enumerate() {
        old.extend(versions.old.tests.iter().map(|test| LocatedTest { file, test }));
        new.extend(versions.new.tests.iter().map(|test| LocatedTest { file, test }));
    }
    let pairing = Pairing::of(old, new);
    let gains = Gains::of(files, renamed);

    let mut doubts = skipped_or_weakened_tests(&pairing, &gains, files);
    let edited = pairing.pairs.iter().filter(|(old, new)| old.test.meaning != new.test.meaning).map(|(_, new)| *new);
    let mut changed: Vec<_> = pairing.added.iter().copied().chain(edited).collect();
    doubts.extend(deleted_tests(&pairing.gone, &changed, &gains, files));
    doubts.extend(files.iter().filter_map(|file| deleted_or_weakened_file(file, &gains)));

    changed.sort_by_key(|located| (located.file, located.test.line));
    let mut tests = Vec::new();
    for LocatedTest { file, test: Test { name, line, .. } } in changed {
        let path = files[file].path;
        if files[file].is_in_probe {
            tests.push(ChangedTest { path: path.to_owned(), line: *line, name: name.clone() });
        } else {
            let message =
                format!("`{name}` cannot be parted from the new code around it, so it did not run on the base.");
            doubts.push(Finding::new("not-proved", Note, Some(path), Some(*line), name, &message));
        }
    }
    (tests, doubts)
}

fn skipped_or_weakened_tests(pairing: &Pairing, gains: &Gains, files: &[TestFileVersions]) -> Vec<Finding> {
    let mut findings = Vec::new();
    // One mark may skip many tests, and is reported once.
    let mut reported_marks = HashSet::new();
    for (old, new) in &pairing.pairs {
        let path = Some(files[new.file].path);
        let Test { name, line, skipped_at, .. } = new.test;
        if let Some(mark) = *skipped_at
            && old.test.skipped_at.is_none()
            && reported_marks.insert((new.file, mark))
        {
            let message = format!("This line keeps `{name}` from counting.");
            findings.push(Finding::new("skipped", Warning, path, Some(mark), name, &message));
        }
        if old.test.meaning != new.test.meaning
            && let Some(Weakening { rule, level, how }) = gains.weakening(old.test, new.test)
        {
            findings.push(Finding::new(rule, level, path, Some(*line), name, &format!("`{name}` {how}.")));
        }
    }
    findings
}

/// Reports the tests that are `gone`, unless their checks live on elsewhere, such as in one of the `changed` tests.
fn deleted_tests(
    gone: &[LocatedTest],
    changed: &[LocatedTest],
    gains: &Gains,
    files: &[TestFileVersions],
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for LocatedTest { file, test } in gone.iter().filter(|gone| gone.test.skipped_at.is_none()) {
        let file = &files[*file];
        let mut successors = changed.iter().take(MAX_CANDIDATES);
        let is_merged = gains.has_all_of(test) || successors.any(|successor| gains.is_a_case_of(test, successor.test));
        if !is_merged && !is_inherited_or_repeated(test, &file.new, files) {
            let message = format!("The test `{}` is deleted.", test.name);
            findings.push(Finding::new("deleted", Warning, Some(file.path), None, &test.name, &message));
        }
    }
    findings
}

/// Judges a test file in which no single test can be found as if all of it were one test.
fn deleted_or_weakened_file(file: &TestFileVersions, gains: &Gains) -> Option<Finding> {
    let TestFileVersions { path, old, new, is_test_file, .. } = file;
    if !is_test_file || !old.tests.is_empty() || !new.tests.is_empty() || old.code.tokens.is_empty() {
        return None;
    }
    let before = old.as_a_whole();
    if new.code.tokens.is_empty() && !gains.has_all_of(&before) {
        return Some(Finding::new("deleted", Warning, Some(path), None, "", "This file of the tests is deleted."));
    }
    let Weakening { rule, level, how } = gains.weakening(&before, &new.as_a_whole())?;
    Some(Finding::new(rule, level, Some(path), None, "", &format!("This file {how}.")))
}

/// A way in which an edited test checks less than it did, or something else.
struct Weakening {
    rule: &'static str,
    level: Level,
    /// Completes a sentence whose subject is the test.
    how: String,
}

/// What one side of the change has in its tests and around them.
#[derive(Default)]
struct Inventory<'a> {
    assertions: Vec<Assertion>,
    /// The values and the names around the tests, in tables and helpers.
    values: Vec<String>,
    names: Vec<&'a str>,
}

impl<'a> Inventory<'a> {
    fn of(files: impl Iterator<Item = &'a TestFile<'a>> + Clone) -> Self {
        let mentioned = files.clone().flat_map(TestFile::mentioned_names).collect();
        let mut inventory = Self::default();
        for file in files {
            let code = &file.code;
            inventory.assertions.extend(file.tests.iter().flat_map(|test| test.assertions.clone()));
            for stretch in file.in_use_around_tests(&mentioned) {
                inventory.assertions.extend(assertions::find(code, stretch.clone()));
                inventory.values.extend(assertions::values(code, stretch.clone()));
                inventory.names.extend(stretch.filter(|at| assertions::is_name(code, *at)).map(|at| code.text(at)));
            }
        }
        inventory
    }
}

/// What the tests as a whole have after the change and had not before: where a lost check may have gone.
struct Gains<'a> {
    assertions: Vec<Assertion>,
    /// The values and the names that are new around the tests, in tables and helpers.
    values: HashSet<String>,
    names: HashSet<&'a str>,
    renamed: &'a HashSet<String>,
}

impl<'a> Gains<'a> {
    fn of(files: &'a [TestFileVersions], renamed: &'a HashSet<String>) -> Self {
        let old = Inventory::of(files.iter().map(|file| &file.old));
        let new = Inventory::of(files.iter().map(|file| &file.new));
        // An assertion that has only moved would cancel out, so those that a test has lost are put aside first.
        let still_there = surplus(old.assertions, files.iter().flat_map(lost_assertions));
        Self {
            assertions: surplus(new.assertions, still_there),
            values: surplus(new.values, old.values).into_iter().collect(),
            names: surplus(new.names, old.names).into_iter().collect(),
            renamed,
        }
    }

    /// Whether an assertion has turned up elsewhere, perhaps with other names for its variables.
    fn has(&self, lost: &Assertion) -> bool {
        self.assertions.iter().any(|gained| {
            let is_alike = (&gained.values, gained.is_negated) == (&lost.values, lost.is_negated);
            let is_missing = |name: &&String| !gained.names.contains(name) && !self.renamed.contains(*name);
            let allowed = if lost.values.is_empty() { lost.names.len() / 2 } else { lost.names.len().div_ceil(2) };
            is_alike && lost.names.iter().filter(is_missing).count() <= allowed
        })
    }

    fn has_all_of(&self, gone: &Test) -> bool {
        !gone.assertions.is_empty() && gone.assertions.iter().all(|assertion| self.has(assertion))
    }

    /// Whether a test that is gone has become one case of a test that has several.
    fn is_a_case_of(&self, gone: &Test, successor: &Test) -> bool {
        let has_cases = successor.repetitions > 0 || !successor.procedures.is_empty();
        let has_value = |value: &String| successor.values.contains(value) || self.values.contains(value);
        let has_name = |name: &&&str| successor.names.contains(**name) || self.names.contains(**name);
        let keeps_names = 3 * gone.names.iter().filter(has_name).count() >= 2 * gone.names.len();
        has_cases && !gone.values.is_empty() && gone.values.iter().all(has_value) && keeps_names
    }

    fn weakening(&self, old: &Test, new: &Test) -> Option<Weakening> {
        let lost = surplus(&old.assertions, &new.assertions);
        let added = surplus(&new.assertions, &old.assertions);
        let dropped: Vec<_> = lost.iter().filter(|lost| !self.has(lost) && !new.assertions.contains(lost)).collect();
        // A call whose result the test used to assert is no helper.
        let was_asserted = |name: &str| lost.iter().any(|lost| lost.names.iter().any(|asserted| asserted == name));
        let calls_helper = surplus(&new.procedures, &old.procedures).into_iter().any(|name| !was_asserted(name));
        if calls_helper || new.repetitions > old.repetitions {
            return None;
        }
        let vanished = surplus(&old.values, &new.values);
        let has_vanished = |value: &String| vanished.contains(&value) && !self.values.contains(value);
        if dropped.len() > added.len() {
            // Several may have become one comparison, or rows of a table that the test already goes through.
            let is_absorbed = |lost: &Assertion| {
                if lost.values.is_empty() {
                    lost.names.iter().all(|name| added.iter().any(|added| added.names.contains(name)))
                } else {
                    !lost.values.iter().any(has_vanished)
                }
            };
            let count = dropped.iter().filter(|lost| !is_absorbed(lost)).count().min(dropped.len() - added.len());
            if count > 0 {
                let how = format!("has lost {count} of its {} assertions", old.assertions.len());
                return Some(Weakening { rule: "weakened", level: Warning, how });
            }
        }

        let is_renamed = |text: &str| text.split(|it| !is_word_character(it)).any(|word| self.renamed.contains(word));
        // `len(x) == 0` and `not x` are one expectation in two styles.
        let is_emptiness = |value: &str| ["0", "\""].contains(&value) && added.iter().any(|it| it.values.is_empty());
        let has_moved = |value: &String| lost.iter().any(|lost| lost.values.contains(value) && self.has(lost));
        // A value that has given way to a name may be the same still, as a fixture or a constant.
        let has_new_name =
            added.iter().flat_map(|it| &it.names).any(|name| !lost.iter().any(|it| it.names.contains(name)));
        let is_now_named = has_new_name && surplus(&new.expected, &old.expected).is_empty();
        let expects_other_value = !is_now_named
            && surplus(&old.expected, &new.expected)
                .into_iter()
                .any(|value| has_vanished(value) && !is_renamed(value) && !is_emptiness(value) && !has_moved(value));
        let is_contradicted = |lost: &Assertion| added.iter().any(|added| self.contradicts(added, lost));
        let is_altered = expects_other_value || lost.iter().any(|lost| is_contradicted(lost));
        if !is_altered {
            return None;
        }
        Some(Weakening { rule: "altered", level: Note, how: "expects something else than it did".into() })
    }

    /// Whether two assertions on the same operands ask for the opposite, a mere bound, or another error.
    fn contradicts(&self, added: &Assertion, lost: &Assertion) -> bool {
        if added.values != lost.values {
            return false;
        }
        let is_error = |name: &str| ["Error", "Exception", "Warning"].iter().any(|end| name.ends_with(end));
        match (&surplus(&lost.names, &added.names)[..], &surplus(&added.names, &lost.names)[..]) {
            ([], []) if !lost.is_bound => added.is_bound || added.is_negated != lost.is_negated,
            ([before], [after]) => is_error(before) && is_error(after) && !self.renamed.contains(*before),
            _ => false,
        }
    }
}

/// The assertions of a file's old tests that the test of the same name no longer has.
fn lost_assertions(file: &TestFileVersions) -> Vec<Assertion> {
    fn by_test<'a>(suite: &'a TestFile) -> impl Iterator<Item = (&'a str, &'a Assertion)> {
        suite.tests.iter().flat_map(|test| test.assertions.iter().map(|assertion| (test.name.as_str(), assertion)))
    }
    surplus(by_test(&file.old), by_test(&file.new)).into_iter().map(|(_, assertion)| assertion.clone()).collect()
}

/// Whether a test that is gone had a duplicate that stays, or may now come from a base class.
fn is_inherited_or_repeated(gone: &Test, now: &TestFile, files: &[TestFileVersions]) -> bool {
    let code = &now.code;
    // After `class` comes the class's name, and then those of its bases.
    let class = gone.class.get(1).and_then(|name| code.all().find(|at| code.reads(*at, &format!("class {name}"))));
    let names = class.into_iter().flat_map(|at| at + 2..code.statement_end(at));
    let bases: Vec<_> = names.filter(|at| assertions::is_name(code, *at)).map(|at| code.text(at)).collect();
    let is_new_base = |base: &&str| !gone.class.contains(base) && !["unittest", "TestCase", "object"].contains(base);
    let is_duplicate = |test: &Test| test.meaning == gone.meaning && test.class == gone.class;
    let is_inherited = |test: &Test| {
        test.short_name() == gone.short_name() && test.class.get(1).is_some_and(|class| bases.contains(class))
    };
    let mut all_tests = files.iter().flat_map(|file| &file.new.tests);
    bases.iter().any(is_new_base) || now.tests.iter().any(is_duplicate) || all_tests.any(is_inherited)
}

/// Reports a new example in a doc comment. It may be a test, but it stands between the lines of the code, so the probe
/// cannot take it.
pub(crate) fn examples(file: &FileChange) -> Option<Finding> {
    let is_example = |text: &str| match Language::of(&file.path) {
        Language::Python => text.starts_with(">>> "),
        Language::Rust => ["///", "//!"].iter().any(|start| text.starts_with(start)) && text.contains("assert"),
        _ => false,
    };
    let removed: HashSet<_> = file.lines().filter(|line| line.sign == '-').map(|line| line.text.trim()).collect();
    let is_new = |text: &str| is_example(text) && !removed.contains(text);
    let line = file.lines().find(|line| line.sign == '+' && is_new(line.text.trim()))?;
    let message = "The examples in this file's documentation did not run on the base.";
    Some(Finding::new("not-proved", Note, Some(&file.path), Some(line.number), "", message))
}
