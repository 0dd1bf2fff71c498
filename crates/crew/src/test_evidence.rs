//! Puts the results of the tests and of the proof in words.

use serde_json::{Value, json};

use super::evidence::weigh;
use super::{Candidate, Locale, Run};
use forgecrew_domain::action::CommandOutcome;
use forgecrew_domain::check::Level;
use forgecrew_domain::checkout::{Unavailable, UnavailableKind};
use forgecrew_domain::gate::proof::{Probe, Proof, Strength, is_documentation};
use forgecrew_domain::gate::{Evidence, Finding, Gate, GateOutcome};
use forgecrew_domain::projects::Projects;
use forgecrew_domain::run::{Prepared, RunKind};
use forgecrew_domain::test_report::{Loss, SuiteRun, TestRun, Verdict};

/// The rules of doubts that come from reading the source. Where a runner names its tests, its results say it better.
const RULES_OF_LOST_TESTS: [&str; 2] = ["deleted", "skipped"];

pub fn of_a_failed_install(locale: Locale, gate: &Gate, failure: &CommandOutcome) -> Evidence {
    weigh(
        locale,
        gate,
        GateOutcome::Failed,
        "install_failed",
        json!({ "exit": failure.exit }),
        Vec::new(),
        &failure.output,
    )
}

pub fn of_tests(gate: &Gate, tests: &TestRun, run: &Run, prepared: &Prepared, candidate: &Candidate) -> Evidence {
    let (locale, settings, verdict) = (run.locale(), &prepared.settings, tests.verdict());
    // Few projects read their tags, so these are worth a word only once something has failed.
    let is_notable = |it: &&Unavailable| it.kind != UnavailableKind::Tags || verdict > Verdict::PassedSilently;
    let missing_files = tests.unavailable.iter().find(|it| it.kind != UnavailableKind::Tags);
    let (outcome, reason) = match verdict {
        Verdict::NoNewFailures => (GateOutcome::Warned, "no_new_failures"),
        _ if verdict.is_a_pass() && tests.suites.iter().any(|it| it.flaky.is_some()) => {
            (GateOutcome::Warned, "tests_flaky")
        }
        Verdict::Passed | Verdict::PassedUnread | Verdict::PassedSilently => {
            (GateOutcome::Passed, if settings.projects.is_empty() { "tests_passed" } else { "projects_passed" })
        }
        Verdict::TestsMissing | Verdict::BasesWayFails => {
            let outcome = if candidate.tests_accepted { GateOutcome::Warned } else { GateOutcome::Failed };
            (outcome, if verdict == Verdict::TestsMissing { "tests_missing" } else { "bases_way_fails" })
        }
        Verdict::FailsLikeTheBase if missing_files.is_some() => (GateOutcome::Error, "incomplete_checkout"),
        Verdict::NoTests => (GateOutcome::Failed, "no_tests"),
        Verdict::NoReport => (GateOutcome::Failed, "no_report"),
        Verdict::BuildFailed => (GateOutcome::Failed, "build_failed"),
        // What a scaffold does not install is its own fault.
        Verdict::CannotStart if !run.scaffolds() => (GateOutcome::Error, "no_runner"),
        Verdict::FailsLikeTheBase | Verdict::Failed | Verdict::CannotStart => (GateOutcome::Failed, "tests_failed"),
    };

    let mut findings = Vec::new();
    for missing in tests.unavailable.iter().filter(is_notable) {
        findings.push(Finding::new("unavailable", Level::Warning, None, None, &missing.path, &missing.cause));
    }
    for suite in &tests.suites {
        findings.extend(findings_of_a_suite(locale, suite));
    }
    let warning = |rule, template, path: &str| {
        Finding::new(rule, Level::Warning, Some(path), None, "", &locale.render(template, ()))
    };
    findings.extend(candidate.ignored.iter().map(|path| warning("ignored", "gates#ignored_file", path)));
    findings
        .extend(untested_files(prepared, candidate).map(|path| warning("untested", "gates#untested_project", path)));

    let has_run = |name: &&String| tests.suites.iter().any(|it| it.suite.project.as_ref() == Some(name));
    let with_tests = settings.projects.iter().filter(|it| it.test.is_some()).map(|it| &it.name);
    let accepted_by = run.approvals.last().map(|approval| &approval.by).filter(|_| candidate.tests_accepted);
    let facts = json!({
        "command": tests.culprit().map(|it| &it.suite.command).or(settings.test.as_ref()),
        "suite": tests.culprit(),
        "tests": tests,
        "exit": tests.outcome.exit,
        "settings": settings,
        "base_failed": verdict == Verdict::FailsLikeTheBase,
        "is_unread": tests.suites.iter().any(|suite| suite.tests_run.is_none()),
        "inherited": tests.suites.iter().map(|suite| suite.comparison.inherited_count).sum::<usize>(),
        "may_have_further_steps": tests.suites.iter().any(|suite| suite.comparison.may_have_further_steps),
        "untouched": with_tests.filter(|name| !has_run(name)).collect::<Vec<_>>(),
        "missing_files": missing_files,
        "accepted_by": accepted_by,
        "is_automatic": run.start.task.automatic,
    });
    weigh(locale, gate, outcome, reason, facts, findings, &tests.outcome.output)
}

fn findings_of_a_suite(locale: Locale, suite: &SuiteRun) -> Vec<Finding> {
    let mut findings = suite.removed.clone();
    let mut add = |rule: &str, level, path: Option<&str>, anchor: &str, template: &str, facts: Value| {
        findings.push(Finding::new(rule, level, path, None, anchor, &locale.render(template, facts)));
    };
    for name in suite.flaky.iter().flatten() {
        add("flaky", Level::Warning, None, name, "gates#flaky_test", json!({ "name": name }));
    }
    for lost in &suite.comparison.lost {
        let rule = match lost.loss {
            Loss::Gone if lost.is_explained => "deleted",
            Loss::Gone => "missing",
            Loss::Skipped => "skipped",
            Loss::FewerCases => "fewer-cases",
        };
        let level = if lost.is_explained { Level::Warning } else { Level::Failure };
        add(rule, level, lost.test.file.as_deref(), &lost.test.function, "gates#lost_test", json!(lost));
    }
    for name in &suite.comparison.inherited {
        add("fails-on-the-base", Level::Note, None, name, "gates#inherited_failure", json!({ "name": name }));
    }
    if suite.verdict == Some(Verdict::PassedSilently) {
        add("no-report", Level::Warning, None, &suite.suite.command, "gates#silent_runner", json!({}));
    }
    // With no names, nothing shows whether the new way still runs the same tests.
    if let Some(bases_way) = suite.bases_way.as_ref().filter(|it| !it.passed || suite.tests_run.is_none()) {
        for path in &bases_way.paths {
            add("steers-tests", Level::Warning, Some(path), "", "gates#steers_tests", json!(bases_way));
        }
    }
    findings
}

/// In a monorepo, the changed files of projects that have no tests.
fn untested_files<'a>(prepared: &'a Prepared, candidate: &'a Candidate) -> impl Iterator<Item = &'a str> {
    let projects = Projects::new(&prepared.settings.projects);
    let (tested, changed) = (projects.tested(), candidate.files.iter().map(|file| file.path.as_str()));
    changed
        .filter(|path| prepared.settings.test.is_none() && !is_documentation(path))
        .filter(move |path| projects.owners(path).iter().any(|owner| !tested.contains(owner)))
}

pub fn of_proof(gate: &Gate, probe: &Probe, proof: &Proof, run: &Run, candidate: &Candidate) -> Evidence {
    let (locale, is_lacking) = (run.locale(), proof.strength.is_lacking(run.start.kind));
    let excuse = candidate.panel.opinion.as_ref().and_then(|it| it.no_test_reason.as_ref()).filter(|_| is_lacking);

    let mut findings = probe.doubts.clone();
    if candidate.tests.as_ref().is_some_and(|tests| tests.tests_run.is_some() || has_said_what_is_removed(tests)) {
        findings.retain(|doubt| !RULES_OF_LOST_TESTS.contains(&doubt.rule.as_str()));
    }
    // A person changes an expectation on purpose. An agent may have bent it to the bug.
    for doubt in findings.iter_mut().filter(|doubt| doubt.rule == "altered" && run.start.kind == RunKind::Fix) {
        doubt.level = Level::Warning;
    }
    for test in proof.idle.iter().filter(|_| proof.strength == Strength::Vacuous) {
        let message = locale.render("gates#idle_test", json!({ "name": test.name }));
        findings.push(Finding::new(
            "proves-nothing",
            Level::Note,
            Some(&test.path),
            Some(test.line),
            &test.name,
            &message,
        ));
    }

    let outcome = match proof.strength {
        _ if excuse.is_some() => GateOutcome::Warned,
        _ if is_lacking => GateOutcome::Failed,
        Strength::Proved | Strength::Mended | Strength::NewCode => GateOutcome::Passed,
        Strength::Weak => GateOutcome::Warned,
        _ if findings.is_empty() => GateOutcome::NotApplicable,
        _ => GateOutcome::Passed,
    };
    let failure = candidate.trial.as_ref().and_then(|trial| trial.without_the_change.as_ref());
    let facts = json!({
        "proof": proof,
        "obstacle": candidate.trial.as_ref().and_then(|trial| trial.obstacle),
        "exit": failure.map(|outcome| outcome.exit),
    });
    let output = failure.map_or("", |outcome| &outcome.output);
    let mut evidence = weigh(locale, gate, outcome, proof.strength.name(), facts, findings, output);
    if let Some(excuse) = excuse {
        evidence.summary = locale.render("gates#excused", json!({ "summary": evidence.summary, "excuse": excuse }));
    }
    evidence
}

fn has_said_what_is_removed(tests: &TestRun) -> bool {
    tests.suites.iter().any(|suite| !suite.removed.is_empty())
}
