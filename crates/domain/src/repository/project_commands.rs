//! The commands that an agent has worked out for a repository, and how the engine's trial of them is judged.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::action::CommandOutcome;
use crate::outgoing::for_terminal;
use crate::projects::Suite;
use crate::suite_needs::SuiteNeed;
use crate::test_report::SuiteResult;
use crate::test_report::cases::{Reading, Status};
use crate::text::{Text, regex};

/// How many of the tests that fail a trial names.
const MOST_NAMED_FAILURES: usize = 10;

static DESELECTED: LazyLock<Regex> = LazyLock::new(|| regex(r"\b(\d{1,9}) deselected\b"));

/// What takes the place of a source file to see whether the tests notice. No language can read it.
pub const BROKEN_CONTENT: &str = ")]} this file is broken on purpose \" ({[\n";

/// These stand in for the settings of the same names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProjectCommands {
    pub setup: Vec<Text>,
    pub build: Vec<Text>,
    pub test: Text,
    pub test_report: Vec<String>,
}

impl ProjectCommands {
    pub fn suite(&self) -> Suite {
        Suite::whole(&self.test)
    }

    pub fn all(&self) -> Vec<Text> {
        [&self.setup[..], &self.build, std::slice::from_ref(&self.test)].concat()
    }

    /// As the lines of a `.crew/config.toml`. TOML writes strings and lists as JSON does.
    pub fn as_settings(&self) -> String {
        let list = |items: Vec<&str>| {
            let quoted: Vec<_> = items.into_iter().map(|item| serde_json::Value::from(item).to_string()).collect();
            format!("[{}]", quoted.join(", "))
        };
        let mut lines = vec![format!("setup = {}", list(self.setup.iter().map(Text::as_str).collect()))];
        if !self.build.is_empty() {
            lines.push(format!("build = {}", list(self.build.iter().map(Text::as_str).collect())));
        }
        lines.push(format!("test = {}", serde_json::Value::from(self.test.as_str())));
        if !self.test_report.is_empty() {
            lines.push(format!("test_report = {}", list(self.test_report.iter().map(String::as_str).collect())));
        }
        lines.join("\n")
    }
}

/// What came of running the commands in fresh sandboxes: on the repository's files, and with one of those broken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandTrial {
    pub commands: ProjectCommands,
    pub broken_file: String,
    pub result: CommandTrialResult,
    /// Of the tests on the repository's own files, or of the command that kept them from running.
    pub outcome: CommandOutcome,
    /// `None` where the runner names no tests.
    pub passed: Option<usize>,
    pub failed: usize,
    pub first_failures: Vec<Text>,
    /// The tests that were skipped, and those that pytest was told to leave out.
    pub not_run: usize,
    pub need: Option<SuiteNeed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandTrialResult {
    SetupFails,
    BuildFails,
    NoTestPasses,
    /// No change could pass the gate, as the runner stops early, gives no report, or something besides the tests fails.
    TestsAreCutShort,
    /// `setup` reads the project's code, so each change would need the network.
    SetupReadsTheCode,
    /// The tests do as well with the file broken.
    BreakingGoesUnnoticed,
    /// Only `build` fails with the file broken, and the test command names no test, so it may run none.
    OnlyTheBuildNotices,
    Sound,
}

impl CommandTrial {
    pub fn of_a_failed_setup(commands: ProjectCommands, broken_file: String, outcome: CommandOutcome) -> Self {
        let result = CommandTrialResult::SetupFails;
        Self {
            commands,
            broken_file,
            result,
            outcome,
            passed: None,
            failed: 0,
            first_failures: Vec::new(),
            not_run: 0,
            need: None,
        }
    }

    /// `intact` is the run on the repository's own files.
    pub fn new(
        commands: ProjectCommands,
        broken_file: String,
        intact: &SuiteResult,
        result: CommandTrialResult,
    ) -> Self {
        let names = intact.failed_cases().map(|case| Text::from(case.name.as_str()));
        Self {
            commands,
            broken_file,
            result,
            outcome: intact.outcome.clone(),
            passed: intact.report().map(|_| passed_in(intact)),
            failed: intact.failed_cases().count(),
            first_failures: names.take(MOST_NAMED_FAILURES).collect(),
            not_run: not_run_in(intact),
            need: SuiteNeed::of(intact),
        }
    }
}

impl CommandTrialResult {
    /// What is wrong with the run on the repository's own files.
    /// Single tests may fail there, as the gates excuse those.
    pub fn fault_of(intact: &SuiteResult) -> Option<Self> {
        let has_succeeded = intact.outcome.succeeded();
        match &intact.reading {
            None => Some(Self::BuildFails),
            Some(Reading::Named(_)) if passed_in(intact) == 0 => Some(Self::NoTestPasses),
            Some(Reading::Named(report)) => {
                let fails_for_another_reason = !has_succeeded && intact.failed_cases().next().is_none();
                (!report.is_complete || fails_for_another_reason).then_some(Self::TestsAreCutShort)
            }
            Some(_) if !has_succeeded => Some(Self::NoTestPasses),
            Some(Reading::NoReportFile) => Some(Self::TestsAreCutShort),
            Some(Reading::CannotStart { .. }) => Some(Self::NoTestPasses),
            Some(Reading::Silent { .. } | Reading::Unknown) => None,
        }
    }

    /// For commands whose run on the repository's own files has no fault.
    pub fn of_breaking(intact: &SuiteResult, broken: &SuiteResult) -> Self {
        if broken.reading.is_none() && intact.report().is_none() {
            return Self::OnlyTheBuildNotices;
        }
        let has_turned_red = if intact.outcome.succeeded() && intact.failed_cases().next().is_none() {
            !broken.outcome.succeeded() || broken.failed_cases().next().is_some()
        } else {
            passed_in(broken) < passed_in(intact)
        };
        if has_turned_red { Self::Sound } else { Self::BreakingGoesUnnoticed }
    }
}

fn passed_in(result: &SuiteResult) -> usize {
    result.cases().iter().filter(|case| case.status == Status::Passed).count()
}

fn not_run_in(result: &SuiteResult) -> usize {
    let skipped = result.cases().iter().filter(|case| case.status == Status::Skipped).count();
    let output = for_terminal(&result.outcome.output);
    let deselected = DESELECTED.captures_iter(&output).last().and_then(|found| found[1].parse().ok());
    skipped + deselected.unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::CommandTrialResult::*;
    use super::*;
    use crate::testing::result as suite_result;

    #[test]
    fn commands_are_sound_only_if_tests_pass_and_a_broken_file_turns_them_red() {
        for (intact, broken, expected) in [
            ("0 one two", "1 !one two", Sound),
            ("0 one two", "2", Sound),
            ("0 one two", "0 one two", BreakingGoesUnnoticed),
            ("1 one !two", "1 !one !two", Sound),
            ("1 one !two", "1 one !two", BreakingGoesUnnoticed),
            ("1 !one", "1 !one", NoTestPasses),
            ("0", "1", NoTestPasses),
            ("1 one", "1 !one", TestsAreCutShort),
            ("0 unknown", "1 unknown", Sound),
            ("0 unknown", "1 unbuilt", OnlyTheBuildNotices),
            ("0 one", "1 unbuilt", Sound),
        ] {
            let (intact_run, broken_run) = (suite_result(intact), suite_result(broken));
            let fault = CommandTrialResult::fault_of(&intact_run);
            let result = fault.unwrap_or(CommandTrialResult::of_breaking(&intact_run, &broken_run));
            assert_eq!(result, expected, "{intact}, then {broken}");
        }
    }

    #[test]
    fn tests_that_are_skipped_or_deselected_are_counted() {
        let mut result = suite_result("0 one ~two");
        result.outcome.output =
            "collected 168 items / 166 deselected\n1 passed, 1 skipped, 166 deselected in 0.1s".into();
        assert_eq!(not_run_in(&result), 167);
    }
}
