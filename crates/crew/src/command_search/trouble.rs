//! When a run calls for the setup engineer.

use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::run::{Prepared, RunKind};
use forgecrew_domain::test_report::{TestRun, Verdict};
use forgecrew_domain::toolchains::Remedy;
use serde::Serialize;

use crate::Run;

/// What is wrong with the commands that the run has.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Trouble<'a> {
    NoTestCommand,
    SetupFails {
        output: &'a str,
    },
    TestsDoNotRun {
        output: &'a str,
    },
    /// What `doctor --repo` has found.
    RehearsalFails {
        output: &'a str,
    },
}

impl<'a> Trouble<'a> {
    /// No model is paid where the cause is one that only a person can mend, such as a toolchain that is missing.
    pub(crate) fn of(run: &'a Run, prepared: &Prepared) -> Option<Self> {
        let settings = &prepared.settings;
        if !settings.may_search_for_commands || run.command_search.is_over || run.candidate().is_some() {
            return None;
        }
        if !settings.has_tests() {
            return Some(Self::NoTestCommand);
        }
        if run.start.kind == RunKind::FindCommands {
            return Some(Self::RehearsalFails { output: &run.start.task.body });
        }
        let has_no_known_remedy = |outcome: &CommandOutcome| {
            matches!(outcome.exit, Exit::Code(_)) && Remedy::for_output(&outcome.output).is_none()
        };
        if !run.sandbox.is_set_up()
            && let Some(outcome) = &run.sandbox.setup_outcome
        {
            return has_no_known_remedy(outcome).then_some(Self::SetupFails { output: &outcome.output });
        }
        let tests = run.change()?.baseline.as_ref().filter(|tests| has_run_no_test(tests))?;
        has_no_known_remedy(&tests.outcome).then_some(Self::TestsDoNotRun { output: &tests.outcome.output })
    }
}

/// A repository that has no tests yet is no such case: its runner starts, and nothing fails.
fn has_run_no_test(tests: &TestRun) -> bool {
    matches!(tests.verdict(), Verdict::CannotStart | Verdict::BuildFailed)
        || (tests.tests_run == Some(0) && !tests.failures.is_empty())
}
