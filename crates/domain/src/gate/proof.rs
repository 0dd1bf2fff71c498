//! The red/green proof. The *probe* is the change with its source put back as the base has it, so it differs from the
//! change in nothing but code: what fails there and passes on the change is owed to that code.

use serde::{Deserialize, Serialize};

use super::Finding;
use super::trial::{Trial, TrialResult};
use crate::ids::CommitId;
use crate::run::RunKind;
use crate::test_report::cases::WantedTest;

/// The probe's commit, and what the change does to code, tests and data.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    /// The probe's commit, which is the base itself if no code has changed.
    pub commit: CommitId,
    /// Source code has changed by more than comments.
    pub changes_code: bool,
    pub changes_tests: bool,
    /// Something has changed that is neither source nor test nor document, such as a manifest or a table.
    #[serde(default)]
    pub changes_data: bool,
    #[serde(default)]
    pub changes_comments: bool,
    /// What tests read or share has changed, so that one whose own text is the same may check something else.
    #[serde(default)]
    pub changes_fixtures: bool,
    /// The new and changed tests, as far as their language is known.
    pub tests: Vec<ChangedTest>,
    /// The test files in which something has changed besides the `tests` above.
    #[serde(default)]
    pub test_files: Vec<String>,
    /// Tests that were deleted, skipped or weakened, or that the probe could not take.
    pub doubts: Vec<Finding>,
}

/// A test that the change adds or edits, as found in its source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedTest {
    pub path: String,
    pub line: u64,
    /// The test's name. For a method, that is `Class::method`.
    pub name: String,
}

/// How well the tests show that a change does something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    /// A new or changed test fails without the change and passes with it, every time.
    Proved,
    /// A test that was there already, and failed, passes now.
    Mended,
    /// The tests use names or files that the old code lacks, so they cannot be tried on it.
    NewCode,
    /// Something fails without the change, but no test can be named.
    Weak,
    /// A test that failed without the change did not do the same each time.
    Unsteady,
    /// The new and changed tests pass on both.
    Vacuous,
    /// The new and changed tests do not run, or do not pass, on the change.
    NotTried,
    /// Code has changed, and no test has.
    Untested,
    OnlyTests,
    OnlyData,
    OnlyComments,
    OnlyDocuments,
}

impl Strength {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Mended => "mended",
            Self::NewCode => "new_code",
            Self::Weak => "weak",
            Self::Unsteady => "unsteady",
            Self::Vacuous => "vacuous",
            Self::NotTried => "not_tried",
            Self::Untested => "untested",
            Self::OnlyTests => "only_tests",
            Self::OnlyData => "only_data",
            Self::OnlyComments => "only_comments",
            Self::OnlyDocuments => "only_documents",
        }
    }

    /// Whether the proof falls short for a run of this kind. A person may well change tests or data alone, but an agent
    /// that does so may have bent them to the bug.
    pub fn is_lacking(self, run: RunKind) -> bool {
        match self {
            Self::Unsteady | Self::Vacuous | Self::NotTried | Self::Untested => true,
            Self::OnlyTests | Self::OnlyData => run == RunKind::Fix,
            Self::Proved | Self::Mended | Self::NewCode | Self::Weak | Self::OnlyComments | Self::OnlyDocuments => {
                false
            }
        }
    }
}

/// The verdict of the red/green proof.
#[derive(Debug, Serialize)]
pub struct Proof<'a> {
    pub strength: Strength,
    /// The names of the tests that the verdict rests on.
    pub names: Vec<&'a str>,
    /// The changed tests that were seen to pass without the change.
    pub idle: Vec<&'a ChangedTest>,
}

impl ChangedTest {
    /// Selects this test in a test run.
    pub fn wanted(&self) -> WantedTest {
        WantedTest { file: Some(self.path.clone()), function: Some(self.name.clone()) }
    }
}

impl Probe {
    /// Gives the verdict. `trial` is `None` where no code has changed, so that there was nothing to run.
    pub fn judge<'a>(&'a self, trial: Option<&'a Trial>) -> Proof<'a> {
        let Some(trial) = trial else {
            return Proof { strength: self.strength_without_code(), names: Vec::new(), idle: Vec::new() };
        };
        let names_of = |result: TrialResult| -> Vec<&str> {
            trial.tests.iter().filter(|test| test.result == result).map(|test| test.name.as_str()).collect()
        };
        let has = |result: TrialResult| !names_of(result).is_empty();
        let (strength, names) = if has(TrialResult::Proves) {
            (Strength::Proved, names_of(TrialResult::Proves))
        } else if has(TrialResult::Mended) {
            (Strength::Mended, names_of(TrialResult::Mended))
        } else if has(TrialResult::Unsteady) {
            (Strength::Unsteady, names_of(TrialResult::Unsteady))
        } else if has(TrialResult::NeedsNewCode) {
            (Strength::NewCode, names_of(TrialResult::NeedsNewCode))
        } else if trial.obstacle.is_some() {
            (Strength::Weak, Vec::new())
        } else if has(TrialResult::NotPassing) && !has(TrialResult::PassesWithout) {
            (Strength::NotTried, names_of(TrialResult::NotPassing))
        } else if self.changes_tests {
            (Strength::Vacuous, Vec::new())
        } else {
            (Strength::Untested, Vec::new())
        };
        let idle = trial.idle.iter().filter_map(|index| self.tests.get(*index)).collect();
        Proof { strength, names, idle }
    }

    fn strength_without_code(&self) -> Strength {
        if self.changes_data {
            Strength::OnlyData
        } else if self.changes_tests {
            Strength::OnlyTests
        } else if self.changes_comments {
            Strength::OnlyComments
        } else {
            Strength::OnlyDocuments
        }
    }
}

/// Whether a file is only there to be read by people.
pub fn is_documentation(path: &str) -> bool {
    const EXTENSIONS: &str = "md markdown rst adoc png jpg jpeg gif svg";
    const NAMES: &str = "readme license licence copying authors changelog changes news notice contributing";
    let path = path.to_ascii_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let bare = name.strip_suffix(".txt").unwrap_or(name);
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    EXTENSIONS.split(' ').any(|it| it == extension) || NAMES.split(' ').any(|it| it == bare)
}
