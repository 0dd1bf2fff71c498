//! Puts the results of the tests in words.

use forgecrew_domain::check::Level;
use forgecrew_domain::checkout::UnavailableKind;
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateOutcome};
use forgecrew_domain::run::Prepared;
use forgecrew_domain::test_report::{Loss, SuiteRun, TestRun, Verdict};
use forgecrew_domain::text::without_path_prefix;
use forgecrew_domain::toolchains::Remedy;

use super::Candidate;
use super::evidence::Judge;
use super::messages::{self, TestFacts};
use crate::{Locale, Render, Run};

pub(super) fn of_tests(
    gate: &Gate,
    tests: &TestRun,
    run: &Run,
    prepared: &Prepared,
    candidate: &Candidate,
) -> Evidence {
    use GateOutcome::{Error, Failed, Passed, Warned};

    let judge = Judge { gate, locale: run.locale() };
    let verdict = tests.verdict();
    let facts = facts_of(tests, run, prepared, candidate);
    let findings = findings_of(tests, judge.locale, prepared, candidate);
    let output = &tests.outcome.output;
    let unless_accepted = if candidate.consent.tests_accepted { Warned } else { Failed };
    if verdict != Verdict::NoNewFailures
        && verdict.is_a_pass()
        && tests.suites.iter().any(|suite| suite.flaky.is_some())
    {
        return judge.weigh(Warned, messages::TestsFlaky(facts), findings, output);
    }
    match verdict {
        Verdict::NoNewFailures => judge.weigh(Warned, messages::NoNewFailures(facts), findings, output),
        Verdict::PassedUnread | Verdict::PassedSilently
            if let Some(blind) = tests.suites.iter().find(|suite| !suite.unnoticed.is_empty()) =>
        {
            let command = without_path_prefix(&blind.suite.command);
            judge.weigh(Warned, messages::BreakingGoesUnnoticed { command, paths: &blind.unnoticed }, findings, output)
        }
        Verdict::Passed | Verdict::PassedUnread | Verdict::PassedSilently if !facts.untested.is_empty() => {
            judge.weigh(Warned, messages::PartlyUntested(facts), findings, output)
        }
        Verdict::Passed | Verdict::PassedUnread | Verdict::PassedSilently if prepared.settings.projects.is_empty() => {
            judge.weigh(Passed, messages::TestsPassed(facts), findings, output)
        }
        Verdict::Passed | Verdict::PassedUnread | Verdict::PassedSilently => {
            judge.weigh(Passed, messages::ProjectsPassed(facts), findings, output)
        }
        Verdict::TestsMissing => judge.weigh(unless_accepted, messages::TestsMissing(facts), findings, output),
        Verdict::BasesWayFails => judge.weigh(unless_accepted, messages::BasesWayFails(facts), findings, output),
        Verdict::FailsLikeTheBase if facts.missing_files.is_some() => {
            judge.weigh(Error, messages::IncompleteCheckout(facts), findings, output)
        }
        Verdict::NoTests => judge.weigh(Failed, messages::NoTestsRan(facts), findings, output),
        Verdict::NoReport => judge.weigh(Failed, messages::NoTestReport(facts), findings, output),
        Verdict::BuildFailed => judge.weigh(Failed, messages::BuildFailed(facts), findings, output),
        // What a scaffold does not install is its own fault.
        Verdict::CannotStart if !run.scaffolds() => judge.weigh(Error, messages::NoTestRunner(facts), findings, output),
        Verdict::FailsLikeTheBase | Verdict::Failed | Verdict::CannotStart => {
            judge.weigh(Failed, messages::TestsFailed(facts), findings, output)
        }
    }
}

fn facts_of<'a>(tests: &'a TestRun, run: &'a Run, prepared: &'a Prepared, candidate: &'a Candidate) -> TestFacts<'a> {
    let settings = &prepared.settings;
    let has_run = |name: &&String| tests.suites.iter().any(|it| it.suite.project.as_ref() == Some(name));
    let projects_with_tests =
        settings.projects.iter().filter(|project| project.test.is_some()).map(|project| &project.name);
    let last_approver = run.approvals.given.last().map(|approval| approval.by.as_str());
    TestFacts {
        command: tests
            .culprit()
            .map(|it| &it.suite.command)
            .or(settings.test.as_ref())
            .map(|it| without_path_prefix(it)),
        suite: tests.culprit(),
        tests,
        exit: tests.outcome.exit,
        settings,
        base_failed: tests.verdict() == Verdict::FailsLikeTheBase,
        is_unread: tests.suites.iter().any(|suite| suite.tests_run.is_none()),
        inherited: tests.suites.iter().map(|suite| suite.comparison.inherited_count).sum(),
        may_have_further_steps: tests.suites.iter().any(|suite| suite.comparison.may_have_further_steps),
        untouched: projects_with_tests.filter(|name| !has_run(name)).collect(),
        untested: untested_files(prepared, candidate),
        remedy: tests.culprit().and_then(|suite| Remedy::for_a_missing(suite.missing_program.as_ref()?)),
        missing_files: tests.unavailable.iter().find(|it| it.kind != UnavailableKind::Tags),
        accepted_by: if candidate.consent.tests_accepted { last_approver } else { None },
        is_automatic: run.start.task.automatic,
    }
}

fn findings_of(tests: &TestRun, locale: Locale, prepared: &Prepared, candidate: &Candidate) -> Vec<Finding> {
    let mut findings = Vec::new();
    for missing in &tests.unavailable {
        // Few projects read their tags, so those are worth a word only once something has failed.
        if missing.kind != UnavailableKind::Tags || tests.verdict() > Verdict::PassedSilently {
            findings.push(Finding::new("unavailable", Level::Warning, None, None, &missing.path, &missing.cause));
        }
    }
    for suite in &tests.suites {
        findings.extend(findings_of_a_suite(locale, suite));
    }
    for path in &candidate.ignored {
        findings.push(Finding::new(
            "ignored",
            Level::Warning,
            Some(path),
            None,
            "",
            &messages::IgnoredFile.render_in(locale),
        ));
    }
    for path in untested_files(prepared, candidate) {
        findings.push(Finding::new(
            "untested",
            Level::Warning,
            Some(path),
            None,
            "",
            &messages::UntestedProject.render_in(locale),
        ));
    }
    findings
}

fn findings_of_a_suite(locale: Locale, suite: &SuiteRun) -> Vec<Finding> {
    let mut findings = suite.removed.clone();
    for name in suite.flaky.iter().flatten() {
        findings.push(Finding::new(
            "flaky",
            Level::Warning,
            None,
            None,
            name,
            &messages::FlakyTest { name }.render_in(locale),
        ));
    }
    for path in &suite.unnoticed {
        let message = messages::UntestedProject.render_in(locale);
        findings.push(Finding::new("untested", Level::Warning, Some(path), None, "", &message));
    }
    for lost in &suite.comparison.lost {
        let rule = match lost.loss {
            Loss::Gone if lost.is_explained => "deleted",
            Loss::Gone => "missing",
            Loss::Skipped => "skipped",
            Loss::FewerCases => "fewer-cases",
        };
        let level = if lost.is_explained { Level::Warning } else { Level::Failure };
        let message = messages::TestWasLost(lost).render_in(locale);
        findings.push(Finding::new(rule, level, lost.test.file.as_deref(), None, &lost.test.function, &message));
    }
    for name in &suite.comparison.inherited {
        let message = messages::InheritedFailure { name }.render_in(locale);
        findings.push(Finding::new("fails-on-the-base", Level::Note, None, None, name, &message));
    }
    if suite.verdict == Some(Verdict::PassedSilently) {
        let message = messages::SilentRunner.render_in(locale);
        findings.push(Finding::new("no-report", Level::Warning, None, None, &suite.suite.command, &message));
    }
    // With no names, nothing shows whether the new way still runs the same tests.
    if let Some(bases_way) = suite.bases_way.as_ref().filter(|it| !it.passed || suite.tests_run.is_none()) {
        let message = messages::SteersTests { passed: bases_way.passed }.render_in(locale);
        for path in &bases_way.paths {
            findings.push(Finding::new("steers-tests", Level::Warning, Some(path), None, "", &message));
        }
    }
    findings
}

/// The changed files that no suite is for.
fn untested_files<'a>(prepared: &Prepared, candidate: &'a Candidate) -> Vec<&'a str> {
    let changed = candidate.files.iter().map(|file| file.path.as_str());
    changed.filter(|path| prepared.settings.leaves_untested(path)).collect()
}
