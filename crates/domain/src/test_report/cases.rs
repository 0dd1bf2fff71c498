//! The results of single tests, as their runner reported them.

use std::path::Path;

use serde::{Deserialize, Serialize};

/// What a test runner reported of one run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub cases: Vec<TestCase>,
    /// False if the runner died or stopped early, so that some tests may not have been tried.
    pub is_complete: bool,
}

/// One test with one set of parameters, and its result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCase {
    /// The case's name. It is unique within a report, and the same in every checkout.
    pub name: String,
    /// `name` without parameters or subtests.
    pub function: String,
    /// The test's file, from the repository's root. For an inherited test it is the file that defines it, for a Rust
    /// test the root file of its binary, and for a Go package that does not build, its folder.
    pub file: Option<String>,
    pub status: Status,
    /// How many of its subtests failed, where the runner does not give them as cases of their own.
    #[serde(default)]
    pub failed_parts: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    /// The test was skipped, or failed as it was expected to.
    Skipped,
    Failed(FailureKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The test ran, and found that the code does the wrong thing.
    Behaviour,
    /// The test failed only on an import, or on a name or signature that does not exist.
    MissingName,
    /// The case stands for a file, package or crate that did not import or compile.
    NotLoaded,
}

/// Selects the tests to run, by their file, their function or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WantedTest {
    pub file: Option<String>,
    /// A [`TestCase::function`], or a name read from the source. Without one, all tests of the file are wanted.
    pub function: Option<String>,
}

/// What a run of the test command has told about its tests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    /// The runner reported each test by name.
    Named(Report),
    /// This runner was started, or the command plainly names it, but no report came.
    Silent { runner: String },
    /// `test_report` is set, and the command wrote no such file.
    NoReportFile,
    /// The command starts no runner whose report forgecrew can read.
    Unknown,
    /// The runner's program or module is not installed.
    CannotStart { program: String },
}

impl WantedTest {
    /// Whether the case is one of the selected tests. A report does not say which class inherits from which, so
    /// `Base::test_x` matches every `test_x` that its file defines.
    pub fn matches(&self, case: &TestCase) -> bool {
        if case.status == Status::Failed(FailureKind::NotLoaded) {
            return self.is_held_up_by(case);
        }
        let Some(function) = &self.function else {
            return self.file.as_ref().is_none_or(|file| is_in_file(case, file));
        };
        if *function == case.function {
            return true;
        }
        let may_be_in_file = match (&self.file, &case.file) {
            (Some(wanted), Some(root)) if wanted.ends_with(".rs") => Path::new(wanted).starts_with(folder_of(root)),
            (Some(wanted), Some(_)) => is_in_file(case, wanted),
            _ => true,
        };
        may_be_in_file && has_source_name(case, function)
    }

    /// Whether a file or package that did not load has kept the selected tests from running.
    fn is_held_up_by(&self, not_loaded: &TestCase) -> bool {
        let Some(broken) = &not_loaded.file else {
            return true;
        };
        let Some(wanted) = &self.file else {
            return self.function.as_ref().is_none_or(|function| function.starts_with(&not_loaded.function));
        };
        let wanted = Path::new(wanted);
        if wanted.extension().is_some_and(|extension| extension == "go") {
            return Path::new(".").join(wanted).parent() == Some(&Path::new(".").join(broken));
        }
        if Path::new(broken).ends_with("conftest.py") || Path::new(broken).ends_with("__init__.py") {
            return wanted.starts_with(folder_of(broken));
        }
        wanted.starts_with(broken) || self.function.as_ref().is_some_and(|it| it.starts_with(&format!("{broken}::")))
    }
}

fn folder_of(file: &str) -> &Path {
    Path::new(file).parent().unwrap_or(Path::new(""))
}

fn is_in_file(case: &TestCase, file: &str) -> bool {
    if case.file.as_deref() == Some(file) || case.name.strip_prefix(file).is_some_and(|it| it.starts_with("::")) {
        return true;
    }
    match (file.strip_suffix(".rs"), &case.file) {
        (Some(stem), Some(root)) => {
            let module = Path::new(stem.trim_end_matches("/mod")).strip_prefix(folder_of(root));
            module.is_ok_and(|module| case.name.starts_with(&(module.to_string_lossy().replace('/', "::") + "::")))
        }
        _ => is_named_after_file(case, file),
    }
}

/// unittest and JUnit name a test after its module or class, as in `tests.test_add.AddTest.test_zero`.
fn is_named_after_file(case: &TestCase, file: &str) -> bool {
    if case.file.is_some() && !file.ends_with(".py") {
        return false;
    }
    let dotted_path = format!(".{}", Path::new(file).with_extension("").to_string_lossy().replace('/', "."));
    let mut prefixes = case.function.match_indices(['.', '$']).map(|(end, _)| &case.function[..end]);
    prefixes.any(|prefix| dotted_path.ends_with(&format!(".{prefix}")))
}

fn has_source_name(case: &TestCase, source_name: &str) -> bool {
    // A name as pytest gives it stands for that test alone.
    if source_name.contains(".py::") {
        return false;
    }
    if case.function.contains(" > ") {
        return case.function.split(" > ").any(|title| fits_title(title, source_name))
            || case.function.ends_with(&format!(" > {source_name}"));
    }
    let own_name = source_name.rsplit("::").next().unwrap_or(source_name);
    match case.file.as_deref().and_then(|file| file.rsplit('.').next()) {
        // Macros make a module of a function with cases.
        Some("rs") => case.function.split([':', ' ']).any(|part| part == source_name),
        // The method of a suite is a subtest.
        Some("go") => case.name.split(['.', '/']).any(|part| part == source_name),
        _ => case.function.strip_suffix(own_name).is_some_and(|it| it.is_empty() || it.ends_with([':', '.', ' '])),
    }
}

/// A title in the source may have placeholders, as in `adds %i` or `adds ${a}`.
fn fits_title(title: &str, in_source: &str) -> bool {
    match in_source.split_once(['%', '$']) {
        Some((start, _)) => title.starts_with(start),
        None => title == in_source,
    }
}
