//! What a change does to the tests: which are new or changed, and which are deleted, skipped or weakened.
//! A wrong finding costs more than a missed one, so wherever a check may live on, nothing is said.

use std::collections::HashSet;

use super::assertions::{self, Assertion};
use super::language::Language;
use super::lexer::is_word_character;
use super::pairing::{Located, MOST_CANDIDATES, Pairing};
use super::suite::{Suite, Test, beyond};
use forgecrew_domain::change::FileChange;
use forgecrew_domain::check::Level::{self, Note, Warning};
use forgecrew_domain::gate::Finding;
use forgecrew_domain::gate::proof::ChangedTest;

/// A changed file's tests, before and after.
pub struct Versions<'a> {
    pub path: &'a str,
    pub old: Suite<'a>,
    pub new: Suite<'a>,
    /// As opposed to a helper, or to code with tests inside.
    pub is_test_file: bool,
    /// Whether the probe can have its tests.
    pub is_taken: bool,
}

/// `renamed` has the names that the source no longer has.
pub fn compare(files: &[Versions], renamed: &HashSet<String>) -> (Vec<ChangedTest>, Vec<Finding>) {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for (file, versions) in files.iter().enumerate() {
        old.extend(versions.old.tests.iter().map(|test| Located { file, test }));
        new.extend(versions.new.tests.iter().map(|test| Located { file, test }));
    }
    let pairing = Pairing::of(old, new);
    let gains = Gains::of(files, renamed);
    let mut doubts = Vec::new();
    let mut doubt = |rule, level, file: usize, line, anchor: &str, message: String| {
        doubts.push(Finding::new(rule, level, Some(files[file].path), line, anchor, &message));
    };

    let (mut changed, mut skips) = (pairing.added.clone(), HashSet::new());
    for (old, new) in &pairing.pairs {
        let Test { name, line, skipped_at, .. } = new.test;
        if let Some(mark) = skipped_at.filter(|mark| old.test.skipped_at.is_none() && skips.insert((new.file, *mark))) {
            doubt("skipped", Warning, new.file, Some(mark), name, format!("This line keeps `{name}` from counting."));
        }
        if old.test.meaning != new.test.meaning {
            changed.push(*new);
            if let Some((rule, level, how)) = gains.weakening(old.test, new.test) {
                doubt(rule, level, new.file, Some(*line), name, format!("`{name}` {how}."));
            }
        }
    }
    for gone in pairing.gone.iter().filter(|gone| gone.test.skipped_at.is_none()) {
        let mut heirs = changed.iter().take(MOST_CANDIDATES);
        let is_merged = gains.has_all_of(gone.test) || heirs.any(|heir| gains.is_a_case_of(gone.test, heir.test));
        if !is_merged && !is_inherited_or_repeated(gone.test, &files[gone.file].new, files) {
            let name = &gone.test.name;
            doubt("deleted", Warning, gone.file, None, name, format!("The test `{name}` is deleted."));
        }
    }
    for (file, Versions { old, new, is_test_file, .. }) in files.iter().enumerate() {
        if !is_test_file || !old.tests.is_empty() || !new.tests.is_empty() || old.code.tokens.is_empty() {
            continue;
        }
        let (before, after) = (old.as_a_whole(), new.as_a_whole());
        if new.code.tokens.is_empty() && !gains.has_all_of(&before) {
            doubt("deleted", Warning, file, None, "", "This file of the tests is deleted.".into());
        } else if let Some((rule, level, how)) = gains.weakening(&before, &after) {
            doubt(rule, level, file, None, "", format!("This file {how}."));
        }
    }

    changed.sort_by_key(|it| (it.file, it.test.line));
    let mut tests = Vec::new();
    for Located { file, test: Test { name, line, .. } } in changed {
        if files[file].is_taken {
            tests.push(ChangedTest { path: files[file].path.to_owned(), line: *line, name: name.clone() });
        } else {
            let message =
                format!("`{name}` cannot be parted from the new code around it, so it did not run on the base.");
            doubt("not-proved", Note, file, Some(*line), name, message);
        }
    }
    (tests, doubts)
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
    fn of(files: &'a [Versions], renamed: &'a HashSet<String>) -> Self {
        let read = |suites: Vec<&'a Suite>| {
            let (mut asserted, mut values, mut names) = (Vec::new(), Vec::new(), Vec::new());
            let mentioned = suites.iter().flat_map(|suite| suite.mentioned_names()).collect();
            for suite @ Suite { code, tests } in suites {
                asserted.extend(tests.iter().flat_map(|test| test.assertions.clone()));
                for stretch in suite.in_use_around_tests(&mentioned) {
                    asserted.extend(assertions::find(code, stretch.clone()));
                    values.extend(assertions::values(code, stretch.clone()));
                    names.extend(stretch.filter(|at| assertions::is_name(code, *at)).map(|at| code.text(at)));
                }
            }
            (asserted, values, names)
        };
        let (old_assertions, old_values, old_names) = read(files.iter().map(|file| &file.old).collect());
        let (new_assertions, new_values, new_names) = read(files.iter().map(|file| &file.new).collect());
        // One that has only moved cancels out, so those that a test has lost are put aside first.
        let still_there = beyond(old_assertions, files.iter().flat_map(lost_assertions));
        Self {
            assertions: beyond(new_assertions, still_there),
            values: beyond(new_values, old_values).into_iter().collect(),
            names: beyond(new_names, old_names).into_iter().collect(),
            renamed,
        }
    }

    /// Whether an assertion has turned up elsewhere, if under other names for its variables.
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
    fn is_a_case_of(&self, gone: &Test, heir: &Test) -> bool {
        let has_cases = heir.repetitions > 0 || !heir.procedures.is_empty();
        let has_value = |value: &String| heir.values.contains(value) || self.values.contains(value);
        let has_name = |name: &&&str| heir.names.contains(**name) || self.names.contains(**name);
        let keeps_names = 3 * gone.names.iter().filter(has_name).count() >= 2 * gone.names.len();
        has_cases && !gone.values.is_empty() && gone.values.iter().all(has_value) && keeps_names
    }

    fn weakening(&self, old: &Test, new: &Test) -> Option<(&'static str, Level, String)> {
        let lost = beyond(&old.assertions, &new.assertions);
        let fresh = beyond(&new.assertions, &old.assertions);
        let dropped: Vec<_> = lost.iter().filter(|lost| !self.has(lost) && !new.assertions.contains(lost)).collect();
        // A call whose result the test used to assert is no helper.
        let was_asserted = |name: &str| lost.iter().any(|lost| lost.names.iter().any(|asserted| asserted == name));
        let calls_helper = beyond(&new.procedures, &old.procedures).into_iter().any(|name| !was_asserted(name));
        if calls_helper || new.repetitions > old.repetitions {
            return None;
        }
        let vanished = beyond(&old.values, &new.values);
        let has_vanished = |value: &String| vanished.contains(&value) && !self.values.contains(value);
        if dropped.len() > fresh.len() {
            // Several may have become one comparison, or rows of a table that the test already goes through.
            let is_absorbed = |lost: &Assertion| match lost.values.is_empty() {
                true => lost.names.iter().all(|name| fresh.iter().any(|fresh| fresh.names.contains(name))),
                false => !lost.values.iter().any(has_vanished),
            };
            let count = dropped.iter().filter(|lost| !is_absorbed(lost)).count().min(dropped.len() - fresh.len());
            if count > 0 {
                let how = format!("has lost {count} of its {} assertions", old.assertions.len());
                return Some(("weakened", Warning, how));
            }
        }

        let is_renamed = |text: &str| text.split(|it| !is_word_character(it)).any(|word| self.renamed.contains(word));
        // `len(x) == 0` and `not x` are one expectation in two styles.
        let is_emptiness = |value: &str| ["0", "\""].contains(&value) && fresh.iter().any(|it| it.values.is_empty());
        let has_moved = |value: &String| lost.iter().any(|lost| lost.values.contains(value) && self.has(lost));
        // A value that has given way to a name may be the same still, as a fixture or a constant.
        let has_new_name =
            fresh.iter().flat_map(|it| &it.names).any(|name| !lost.iter().any(|it| it.names.contains(name)));
        let is_now_named = has_new_name && beyond(&new.expected, &old.expected).is_empty();
        let expects_other_value = !is_now_named
            && beyond(&old.expected, &new.expected)
                .into_iter()
                .any(|value| has_vanished(value) && !is_renamed(value) && !is_emptiness(value) && !has_moved(value));
        let is_contradicted = |lost: &Assertion| fresh.iter().any(|fresh| self.contradicts(fresh, lost));
        let is_altered = expects_other_value || lost.iter().any(|lost| is_contradicted(lost));
        is_altered.then(|| ("altered", Note, "expects something else than it did".into()))
    }

    /// Whether two assertions on the same operands ask for the opposite, a mere bound, or another error.
    fn contradicts(&self, fresh: &Assertion, lost: &Assertion) -> bool {
        if fresh.values != lost.values {
            return false;
        }
        let is_error = |name: &str| ["Error", "Exception", "Warning"].iter().any(|end| name.ends_with(end));
        match (&beyond(&lost.names, &fresh.names)[..], &beyond(&fresh.names, &lost.names)[..]) {
            ([], []) if !lost.is_bound => fresh.is_bound || fresh.is_negated != lost.is_negated,
            ([before], [after]) => is_error(before) && is_error(after) && !self.renamed.contains(*before),
            _ => false,
        }
    }
}

/// The assertions of a file's old tests that the test of the same name no longer has.
fn lost_assertions(file: &Versions) -> Vec<Assertion> {
    fn by_test<'a>(suite: &'a Suite) -> impl Iterator<Item = (&'a str, &'a Assertion)> {
        suite.tests.iter().flat_map(|test| test.assertions.iter().map(|assertion| (test.name.as_str(), assertion)))
    }
    beyond(by_test(&file.old), by_test(&file.new)).into_iter().map(|(_, assertion)| assertion.clone()).collect()
}

/// Whether a test that is gone had a twin that stays, or may now come from a base class.
fn is_inherited_or_repeated(gone: &Test, now: &Suite, files: &[Versions]) -> bool {
    let code = &now.code;
    // After `class` comes the class's name, and then those of its bases.
    let class = gone.class.get(1).and_then(|name| code.all().find(|at| code.reads(*at, &format!("class {name}"))));
    let names = class.into_iter().flat_map(|at| at + 2..code.statement_end(at));
    let bases: Vec<_> = names.filter(|at| assertions::is_name(code, *at)).map(|at| code.text(at)).collect();
    let is_new_base = |base: &&str| !gone.class.contains(base) && !["unittest", "TestCase", "object"].contains(base);
    let is_twin = |test: &Test| test.meaning == gone.meaning && test.class == gone.class;
    let is_inherited = |test: &Test| {
        test.short_name() == gone.short_name() && test.class.get(1).is_some_and(|class| bases.contains(class))
    };
    let mut all_tests = files.iter().flat_map(|file| &file.new.tests);
    bases.iter().any(is_new_base) || now.tests.iter().any(is_twin) || all_tests.any(is_inherited)
}

/// Examples in doc comments may be tests, but they stand between the lines of the code.
pub fn examples(file: &FileChange) -> Option<Finding> {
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
