//! What a log keeps of each suite, and how several add up to one run.

use serde::{Deserialize, Serialize};

use super::cases::{FailureKind, Status};
use super::{Comparison, Failure, MOST_NAMED, SuiteResult, TestRun, Verdict};
use crate::action::{CommandOutcome, Exit};
use crate::gate::Finding;
use crate::projects::Suite;
use crate::text::{Text, clip};

/// How much is kept of the output of a suite that has passed, where there are other suites.
const PASSED_OUTPUT_BYTES: usize = 1000;

/// What the log keeps of one suite's run on one commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuiteRun {
    #[serde(flatten)]
    pub suite: Suite,
    /// In a monorepo, a hash of all that its result rests on.
    pub inputs: String,
    pub passed: bool,
    pub tests_run: Option<u64>,
    /// The suite did not run, as it had passed on the same inputs before.
    pub reused: bool,
    /// If the suite passed only at the second try: the tests that failed at the first, as far as they were named.
    pub flaky: Option<Vec<Text>>,
    #[serde(default)]
    pub verdict: Option<Verdict>,
    #[serde(default)]
    pub comparison: Comparison,
    /// The program that is not installed.
    #[serde(default)]
    pub missing_program: Option<Text>,
    /// For a runner that names no tests: the tests that the diff deletes or skips.
    #[serde(default)]
    pub removed: Vec<Finding>,
    /// The result of a second run with the base's test settings, if the change alters how the tests are run.
    #[serde(default)]
    pub bases_way: Option<BasesWay>,
    /// For a detected command that names no tests: the changed source files, if it passes as well with
    /// all of them broken.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unnoticed: Vec<String>,
}

/// A run of the change's tests with the base's test settings and scripts put back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BasesWay {
    /// The files that were put back as the base has them.
    pub paths: Vec<String>,
    pub passed: bool,
}

impl SuiteRun {
    pub fn new(suite: &Suite, result: &SuiteResult, (verdict, comparison): (Verdict, Comparison)) -> Self {
        Self {
            suite: suite.clone(),
            inputs: String::new(),
            passed: verdict.is_a_pass(),
            tests_run: result.tests_run(),
            reused: false,
            flaky: None,
            verdict: Some(verdict),
            comparison,
            missing_program: result.missing_program().map(Into::into),
            removed: Vec::new(),
            bases_way: None,
            unnoticed: Vec::new(),
        }
    }
}

impl TestRun {
    /// Adds suites up. Each comes with its result, unless it was reused. All their output gets about `room` bytes.
    pub fn of_suites(parts: Vec<(SuiteRun, Option<&SuiteResult>)>, room: usize) -> Self {
        let results: Vec<_> = parts.iter().filter_map(|(run, result)| Some((run, (*result)?))).collect();
        let failed: Vec<_> = results.iter().filter(|(run, _)| !run.passed).collect();
        let is_alone = matches!(&parts[..], [(only, _)] if only.inputs.is_empty());

        let mut outputs = Vec::new();
        for (run, result) in &results {
            let share = if run.passed && parts.len() > 1 { PASSED_OUTPUT_BYTES } else { room / failed.len().max(1) };
            let output = clip(&result.outcome.output, share);
            outputs.push(if is_alone {
                output.into_owned()
            } else {
                format!("$ {}\n{}\n", run.suite.command, output.trim_end())
            });
        }
        let mut failures = Vec::new();
        for (run, result) in &failed {
            let is_inherited = |name: &str| run.comparison.inherited.iter().any(|old| old.as_str() == name);
            for case in result.failed_cases().filter(|case| !is_inherited(&case.name)).take(MOST_NAMED) {
                let is_weak = case.status != Status::Failed(FailureKind::Behaviour);
                failures.push(Failure { name: case.name.as_str().into(), is_weak });
            }
        }
        let mut exits = failed.iter().copied().chain(&results).map(|(_, result)| result.outcome.exit);
        Self {
            outcome: CommandOutcome {
                exit: exits.find(|exit| *exit != Exit::Code(0)).unwrap_or(Exit::Code(0)),
                output: outputs.join("\n").into(),
                millis: results.iter().map(|(_, result)| result.outcome.millis).sum(),
            },
            tests_run: parts.iter().filter_map(|(run, _)| run.tests_run).reduce(u64::saturating_add),
            failures,
            suites: parts.iter().map(|(run, _)| run.clone()).collect(),
            unavailable: Vec::new(),
        }
    }

    /// The verdict of the worst suite. If no suite has a verdict, the exit code is all that is known.
    pub fn verdict(&self) -> Verdict {
        let by_exit_code = if self.outcome.succeeded() { Verdict::PassedUnread } else { Verdict::Failed };
        self.culprit().and_then(|suite| suite.verdict).unwrap_or(by_exit_code)
    }

    /// Whether the run has passed when taken alone, with no base to compare it with.
    pub fn is_green(&self) -> bool {
        self.outcome.succeeded() && self.failures.is_empty()
    }

    /// Whether no test has failed because of the change. A person may still have to accept how the tests have changed.
    pub fn has_no_failure(&self) -> bool {
        self.verdict().is_a_pass() || self.verdict().is_for_a_person()
    }

    /// The first of the suites that did worst.
    pub fn culprit(&self) -> Option<&SuiteRun> {
        self.suites.iter().rev().max_by_key(|suite| (suite.verdict, !suite.passed))
    }
}
