//! Made-up secrets and test results, for the tests of this crate and of others.

use crate::action::{CommandOutcome, Exit};
use crate::test_report::SuiteResult;
use crate::test_report::cases::{FailureKind, Reading, Report, Status, TestCase};
use crate::text::Text;

/// Text that looks random. Secrets are put together at run time, so that no scanner flags this file.
pub fn random(length: usize) -> String {
    let alphabet: Vec<char> = ('a'..='z').chain('0'..='9').chain('A'..='Z').collect();
    (0..length).map(|index| alphabet[(index * 23 + 5) % alphabet.len()]).collect()
}

pub fn key_edge(edge: &str) -> String {
    format!("-----{edge} RSA PRIVATE KEY-----")
}

/// The exit code, and then either a word for what was read, or the cases. A case that starts with `!` failed, with `~`
/// was skipped, and with `?` is a file that did not load. `...` says that the report is not complete.
/// Each further `!` is a further subtest that failed.
pub fn result(text: &str) -> SuiteResult {
    let (code, rest) = text.split_once(' ').unwrap_or((text, ""));
    let case = |word: &str| {
        let status = match word.chars().next() {
            Some('!') => Status::Failed(FailureKind::Behaviour),
            Some('^') => Status::Failed(FailureKind::MissingName),
            Some('?') => Status::Failed(FailureKind::NotLoaded),
            Some('~') => Status::Skipped,
            _ => Status::Passed,
        };
        let name = word.trim_start_matches(['!', '^', '?', '~']);
        let failed_parts = word.len() - name.len();
        let name = if name.contains("::") || word.starts_with('?') { name.into() } else { format!("t.py::{name}") };
        let (function, file) = (name.split('[').next().unwrap().into(), name.split("::").next().map(Into::into));
        TestCase { name, function, file, status, failed_parts }
    };
    let reading = match rest {
        "unbuilt" => None,
        "unwritten" => Some(Reading::NoReportFile),
        "unknown" => Some(Reading::Unknown),
        "silent" => Some(Reading::Silent { runner: "pytest".into() }),
        "missing" => Some(Reading::CannotStart { program: "pytest".into() }),
        cases => Some(Reading::Named(Report {
            cases: cases.split_whitespace().filter(|word| *word != "...").map(case).collect(),
            is_complete: !cases.ends_with("..."),
        })),
    };
    let exit = code.parse().map_or(Exit::TimedOut, Exit::Code);
    SuiteResult { outcome: CommandOutcome { exit, output: Text::default(), millis: 1 }, reading }
}
