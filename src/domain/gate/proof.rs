//! The red/green proof. The *probe* is the base's code with the change's tests, so it differs from
//! the change in nothing but code: what fails there and passes on the change is owed to that code.

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::domain::action::Exit;
use crate::domain::ids::CommitId;
use crate::domain::run::Kind;
use crate::domain::test_report::{Failure, TestRun};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    /// The base itself, if no test has changed.
    pub commit: CommitId,
    pub changes_code: bool,
    pub changes_tests: bool,
    /// The new and changed tests, as far as their language is known.
    pub tests: Vec<ChangedTest>,
    /// Tests that were deleted, skipped or weakened, or that the probe could not take.
    pub doubts: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedTest {
    pub path: String,
    pub line: u64,
    /// A method's is `Class::method`.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Strength {
    Proved,
    /// On the base, tests do not load, build or end.
    Weak,
    /// The changed tests pass on both.
    Vacuous,
    /// No test has changed, and the old ones pass on both.
    Untested,
    /// The change fails its tests too, and no others than the base.
    Unclear,
    OnlyTests,
    OnlyDocuments,
}

impl Strength {
    pub fn name(self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Weak => "weak",
            Self::Vacuous => "vacuous",
            Self::Untested => "untested",
            Self::Unclear => "unclear",
            Self::OnlyTests => "only_tests",
            Self::OnlyDocuments => "only_documents",
        }
    }

    /// A person may well change tests alone. An agent that does so may have bent them to the bug.
    pub fn is_lacking(self, run: Kind) -> bool {
        matches!((self, run), (Self::Vacuous | Self::Untested, _) | (Self::OnlyTests, Kind::Fix))
    }
}

#[derive(Debug, Serialize)]
pub struct Proof<'a> {
    pub strength: Strength,
    /// What fails on the probe alone, and shows the strength.
    pub red: Vec<&'a Failure>,
    /// The changed tests that were not seen to fail.
    pub idle: Vec<&'a ChangedTest>,
}

impl Probe {
    /// `on_probe` is `None` where no code has changed, so that there was nothing to run.
    pub fn judge<'a>(&'a self, on_probe: Option<&'a TestRun>, on_change: &TestRun) -> Proof<'a> {
        let Some(on_probe) = on_probe else {
            let strength = if self.changes_tests { Strength::OnlyTests } else { Strength::OnlyDocuments };
            return Proof { strength, red: Vec::new(), idle: Vec::new() };
        };
        let is_mended = |failure: &&Failure| on_change.failures.iter().all(|it| it.name != failure.name);
        let failed = on_probe.failures.iter().filter(|_| !on_probe.outcome.succeeded());
        let (weak, strong): (Vec<_>, Vec<_>) = failed.filter(is_mended).partition(|failure| failure.is_weak);
        let has_failed = |test: &&ChangedTest| strong.iter().chain(&weak).any(|failure| test.is_named_by(failure));
        let idle = self.tests.iter().filter(|test| !has_failed(test)).collect();

        let strength = match on_probe.outcome.exit {
            Exit::Code(0) if self.changes_tests => Strength::Vacuous,
            Exit::Code(0) => Strength::Untested,
            _ if !strong.is_empty() => Strength::Proved,
            _ if weak.is_empty() && !on_change.outcome.succeeded() => Strength::Unclear,
            // The runner names no tests, and says nothing of a missing name or file.
            Exit::Code(..=125) if weak.is_empty() => Strength::Proved,
            _ => Strength::Weak,
        };
        Proof { strength, red: if strong.is_empty() { weak } else { strong }, idle }
    }
}

impl ChangedTest {
    fn is_named_by(&self, failure: &Failure) -> bool {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let holds = |part: &str| {
            let stands_alone = |(at, _): (usize, &str)| {
                !failure.name[..at].ends_with(is_word) && !failure.name[at + part.len()..].starts_with(is_word)
            };
            failure.name.match_indices(part).any(stands_alone)
        };
        self.name.split("::").all(holds)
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
