//! What came of running a commit's tests, as a run's log keeps it.

pub mod cases;
mod comparison;
mod edits;
mod suites;
#[cfg(test)]
pub(crate) mod tests;
mod verdict;

use serde::{Deserialize, Serialize};

pub use self::comparison::{Comparison, Loss, LostTest, NamedTest};
pub use self::edits::Edits;
pub use self::suites::{BasesWay, SuiteRun};
pub use self::verdict::{SuiteResult, Verdict};
use super::action::CommandOutcome;
use super::checkout::Unavailable;
use super::text::Text;

/// The most tests that one list in the log names.
pub const MOST_NAMED: usize = 200;

/// All the suites that a commit called for, added up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestRun {
    #[serde(flatten)]
    pub outcome: CommandOutcome,
    /// How many tests ran, without the skipped ones. It is `None` where no runner's report could be read.
    pub tests_run: Option<u64>,
    /// The tests that failed, without those that fail on the base as well.
    pub failures: Vec<Failure>,
    #[serde(default)]
    pub suites: Vec<SuiteRun>,
    /// What the checkout lacked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unavailable: Vec<Unavailable>,
}

/// A test that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub name: Text,
    /// The test did not get as far as checking behaviour.
    pub is_weak: bool,
}
