//! Whether a change's diff shows why a test no longer runs. Code under test can end or skip a test too, so that a file
//! has changed is not enough.

use std::collections::HashSet;

use super::cases::Report;
use crate::change::{FileChange, FileStatus};
use crate::gate::{Finding, Patterns};

/// The words by which a line of code keeps a test from counting, in any runner.
const SKIP_WORDS: &str = "skip xfail expectedfailure ignore disabled todo pending assume only xit xtest xdescribe";
/// The extensions of each language that has runners of its own.
const LANGUAGES: [&str; 4] = ["py", "js jsx mjs cjs ts tsx mts cts", "rs", "go"];

/// What is known of a change's diff when its test results are judged.
pub struct Edits<'a> {
    pub files: &'a [FileChange],
    pub test_files: &'a Patterns,
    /// The tests that are deleted or skipped, as opposed to moved or renamed, as far as their source can be read.
    pub removed: &'a [Finding],
    /// The test command is one that may stop at a runner that fails, before it has started others.
    pub may_have_further_steps: bool,
}

impl<'a> Edits<'a> {
    pub(super) fn have_removed(&self, function: &str) -> bool {
        let name = own_name(function);
        let endings = ['`', ':', '.', ' '].map(|before| format!("{before}{name}`"));
        self.removed.iter().any(|finding| endings.iter().any(|ending| finding.message.contains(ending)))
    }

    pub(super) fn new_path_of(&self, old: &str) -> Option<&'a str> {
        self.files.iter().find(|file| file.from.as_deref() == Some(old)).map(|file| file.path.as_str())
    }

    /// Whether the change has taken away the test's definition, its file, or the data that it is made from.
    pub(super) fn explain_a_loss(&self, function: &str, file: Option<&String>) -> bool {
        let without_its_file = file.map_or(function.to_owned(), |file| function.replace(file, ""));
        let name = own_name(function);
        let words: HashSet<_> = words_of(&without_its_file).collect();
        self.files.iter().any(|change| {
            let old_path = change.old_path().unwrap_or_default();
            let is_gone = matches!(change.status, FileStatus::Deleted | FileStatus::Renamed);
            let is_its_file = file.is_some_and(|file| file == old_path);
            let is_a_test_file = self.test_files.matches(old_path);
            let is_its_submodule = file.is_some_and(|file| file.starts_with(&format!("{}/", change.path)));
            let may_be_its_data = is_gone && (is_a_test_file || change.status == FileStatus::Renamed);
            if is_its_submodule || (is_gone && is_its_file) || (may_be_its_data && is_named_after(function, old_path)) {
                return true;
            }
            let mut removed = change.lines().filter(|line| line.sign == '-').map(|line| line.text);
            if is_its_file && !is_a_test_file {
                // An example in a comment has no name of its own.
                return removed.next().is_some();
            }
            if is_its_file || is_in_its_crate(change, file) {
                return removed.flat_map(words_of).any(|word| words.contains(word))
                    || change.patch.contains(&format!("fn {name}("));
            }
            is_a_test_file && removed.any(|line| line.contains(name))
        })
    }

    /// Whether the change has added, among the tests, a mark or a condition that may skip this test.
    pub(super) fn explain_a_skip(&self, function: &str, file: Option<&String>) -> bool {
        let may_hold_it = |change: &&FileChange| {
            file == Some(&change.path) || self.test_files.matches(&change.path) || is_in_its_crate(change, file)
        };
        let marks_a_skip = |line: &str| {
            let line = line.to_lowercase();
            let starts_a_word = |mark| line.split(|c: char| !c.is_alphanumeric()).any(|word| word.starts_with(mark));
            SKIP_WORDS.split(' ').any(starts_a_word)
                || line.contains("importorskip")
                || line.contains(own_name(function))
        };
        let mut lines = self.files.iter().filter(may_hold_it).flat_map(FileChange::lines);
        lines.any(|line| line.sign == '+' && marks_a_skip(line.text))
    }

    /// Whether a command that has failed may have stopped before the runner for some of the changed code.
    pub(super) fn may_lie_beyond(&self, report: &Report) -> bool {
        let language_of = |path: &str| {
            let extension = path.rsplit_once('.')?.1;
            LANGUAGES.iter().position(|all| all.split(' ').any(|it| it == extension))
        };
        let tested: HashSet<_> = report.cases.iter().filter_map(|case| language_of(case.file.as_ref()?)).collect();
        let mut changed = self.files.iter().filter_map(|file| language_of(&file.path));
        self.may_have_further_steps && !tested.is_empty() && changed.any(|language| !tested.contains(&language))
    }
}

/// A test's own name, without its file, module or class.
pub(super) fn own_name(function: &str) -> &str {
    let name = ["::", " > ", " › "].iter().fold(function, |name, mark| name.rsplit(mark).next().unwrap_or(name));
    if name.contains(' ') { name } else { name.rsplit('.').next().unwrap_or(name) }
}

/// The words of a text, without those that say nothing of which test is meant.
fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !["", "test", "tests"].contains(word))
}

/// A report names only the root file of a Rust crate, whose tests may stand in any of its files.
fn is_in_its_crate(change: &FileChange, file: Option<&String>) -> bool {
    change.path.ends_with(".rs") && file.is_none_or(|file| file.ends_with(".rs"))
}

/// Whether a test's name holds the name of a file, as it does where a test is generated for each file of a folder.
fn is_named_after(function: &str, path: &str) -> bool {
    let parts = |text: &str| Vec::from_iter(text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase));
    let file_name = path.rsplit('/').next().unwrap_or(path);
    let stem = parts(file_name.split('.').next().unwrap_or(file_name));
    parts(function).windows(stem.len()).any(|window| window == stem)
}
