//! Runs a commit's test suites, each in a fresh checkout, and holds their results against the base's.

mod base;
mod breaking;
mod job;
mod proof;

use std::collections::HashMap;
use std::sync::Arc;

use forgecrew_crew::event::ChangeEvent;
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::GATE_SANDBOX;
use forgecrew_domain::gate::{Patterns, proof_among};
use forgecrew_domain::ids::{CommitId, TreeId};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::{Projects, Suite};
use forgecrew_domain::test_report::{BasesWay, Edits, MOST_NAMED, SuiteResult, SuiteRun, TestRun, Verdict};
use forgecrew_gates::Change;
use forgecrew_plumbing::blocking;
use sha2::{Digest, Sha256};

use self::base::{confirm_the_failures, result_of_the_base, start_the_base, test_the_base};
use self::proof::try_the_proof;
use crate::engine::StepError;
use crate::engine::sandboxes::requests::Purpose;
use crate::engine::steps::{Outcome, StepContext};

pub(crate) use self::base::RunningBase;
pub(crate) use self::job::{SuiteJob, run_script};

/// Every test's result in the suites that a run has tried, by a hash of what each rests on. It is a cache.
pub(crate) type KnownResults = HashMap<String, Arc<SuiteResult>>;

/// A suite's verdict on one tree, and the results that it rests on.
struct Judged {
    run: SuiteRun,
    result: Arc<SuiteResult>,
    base: Option<Arc<SuiteResult>>,
}

pub(crate) async fn test(
    step: &mut StepContext<'_>,
    commit: &CommitId,
    permit: &Arc<Permit>,
) -> Result<Outcome, StepError> {
    let candidate = step.run.candidate();
    let probe = candidate.and_then(|candidate| candidate.probe.as_ref());
    let events = match (candidate, probe) {
        (Some(candidate), _) if candidate.commit == *commit => test_the_change(step, commit, permit).await?,
        (Some(candidate), Some(probe)) if probe.commit == *commit => {
            vec![ChangeEvent::ProofTried(try_the_proof(step, candidate, probe, permit).await?)]
        }
        _ => vec![test_the_base(step, permit).await?],
    };
    Ok(Outcome::of_all(events))
}

async fn test_the_change(
    step: &mut StepContext<'_>,
    commit: &CommitId,
    permit: &Arc<Permit>,
) -> Result<Vec<ChangeEvent>, StepError> {
    let change = super::read_the_change(step).await?;
    let proof = proof_among(&step.prepared.settings.gates);
    let test_files = Patterns::new(&proof.paths);
    let source = change.clone();
    let removed = blocking(move || forgecrew_gates::probe::removed_tests(&source, &proof)).await?;

    let mut parts = Vec::new();
    let mut base_parts = Vec::new();
    let mut unavailable = Vec::new();
    for suite in permit.action().suites() {
        let may_have_further_steps = forgecrew_gates::runners::may_have_further_steps(&suite.command);
        let edits = Edits { files: &change.files, test_files: &test_files, removed: &removed, may_have_further_steps };
        let inputs = inputs(step, &suite, &change.tree).await?;
        if let Some(known) = step
            .run
            .change()
            .into_iter()
            .flat_map(|change| &change.passed_suites)
            .find(|it| !inputs.is_empty() && it.inputs == inputs)
        {
            parts.push((SuiteRun { reused: true, ..known.clone() }, None));
            continue;
        }
        let job =
            SuiteJob::new(step, permit, &suite, GATE_SANDBOX, Purpose::Test { commit, tree: &change.tree }).await?;
        let Judged { mut run, mut result, base } = run_and_judge(step, &job, &edits).await?;
        step.workspaces.test_results.insert(key_on_the_change(&suite, &inputs, commit), result.clone());
        if run.tests_run.is_none() {
            run.removed = removed.iter().take(MOST_NAMED).cloned().collect();
        }
        if (run.passed || run.verdict == Some(Verdict::NoReport))
            && let Some((paths, other)) = run_the_bases_way(step, &job, commit, &change, &edits).await?
        {
            run.bases_way = Some(BasesWay { paths, passed: other.run.passed });
            match (run.passed, other.run.passed) {
                (true, false) => {
                    run.passed = false;
                    run.verdict = Some(Verdict::BasesWayFails);
                    result = other.result;
                }
                // The code is sound, and its new runner is one that names no tests.
                (false, true) => run.verdict = Some(Verdict::TestsMissing),
                _ => {}
            }
        }
        if run.passed && run.tests_run.is_none() && step.prepared.settings.has_detected_tests {
            run.unnoticed = breaking::files_that_go_unnoticed(step, &job, commit, &change).await?;
        }
        unavailable = job.unavailable().to_vec();
        base_parts.extend(base.map(|base| (suite, base)));
        parts.push((SuiteRun { inputs, ..run }, Some(result)));
    }

    let parts = parts.iter().map(|(run, result)| (run.clone(), result.as_deref())).collect();
    let tests = TestRun { unavailable, ..TestRun::of_suites(parts, step.prepared.settings.limits.output_bytes) };
    let is_news = step.run.change().is_some_and(|change| change.baseline.is_none()) && !base_parts.is_empty();
    let of_the_base = is_news.then(|| ChangeEvent::BaseTestsFinished(base::summary(&base_parts, step.prepared)));
    Ok(of_the_base.into_iter().chain([ChangeEvent::Tested { commit: commit.clone(), tests }]).collect())
}

async fn run_and_judge(step: &mut StepContext<'_>, job: &SuiteJob, edits: &Edits<'_>) -> Result<Judged, StepError> {
    let had_company = start_the_base(step, job).await?;
    let mut result = job.run(&[]).await?;
    let mut base = result_of_the_base(step, job).await?;
    // Two suites at once may have been too much for the machine.
    if had_company && result.outcome.exit == Exit::TimedOut {
        result = job.run(&[]).await?;
    }

    let mut judgement = result.judge(base.as_deref(), edits);
    if let (Verdict::NoNewFailures, Some(first)) = (judgement.0, &base) {
        base = Some(confirm_the_failures(step, job, first, &result).await?);
        judgement = result.judge(base.as_deref(), edits);
    }
    let mut flaky = None;
    if matches!(judgement.0, Verdict::Failed | Verdict::FailsLikeTheBase) && result.may_have_failed_by_chance() {
        let second = job.run(&[]).await?;
        let (verdict, comparison) = second.judge(base.as_deref(), edits);
        if verdict.is_a_pass() || verdict.is_for_a_person() {
            let still_failing = second.failed_names();
            let recovered = result.failed_cases().filter(|case| !still_failing.contains(case.name.as_str()));
            flaky = Some(recovered.take(MOST_NAMED).map(|case| case.name.as_str().into()).collect());
            result = second;
            judgement = (verdict, comparison);
        }
    }
    let run = SuiteRun { flaky, ..SuiteRun::new(job.suite(), &result, judgement) };
    Ok(Judged { run, result: Arc::new(result), base })
}

/// `None` unless the change alters how the suite is run. Gives the files in which it does.
async fn run_the_bases_way(
    step: &mut StepContext<'_>,
    own_way: &SuiteJob,
    commit: &CommitId,
    change: &Change,
    edits: &Edits<'_>,
) -> Result<Option<(Vec<String>, Judged)>, StepError> {
    if !step.run.can_test_the_base() {
        return Ok(None);
    }
    let source = change.clone();
    let command = own_way.suite().command.clone();
    let found = blocking(move || forgecrew_gates::steering::with_the_bases_way(&source, &[&command])).await?;
    let Some(forgecrew_gates::steering::BasesWay { paths, tree }) = found else { return Ok(None) };
    // A base that runs no test has no way to keep to.
    let runs_nothing = |base: &SuiteResult| base.tests_run() == Some(0) && base.failed_cases().count() == 0;
    if result_of_the_base(step, own_way).await?.is_some_and(|base| runs_nothing(&base)) {
        return Ok(None);
    }
    let job =
        SuiteJob::new(step, own_way.permit(), own_way.suite(), GATE_SANDBOX, Purpose::Test { commit, tree: &tree })
            .await?;
    Ok(Some((paths, run_and_judge(step, &job, edits).await?)))
}

/// A hash of its environment and of all files but those of the projects that it does not need.
/// Empty outside a monorepo.
async fn inputs(step: &mut StepContext<'_>, suite: &Suite, tree: &TreeId) -> Result<String, StepError> {
    let settings = &step.prepared.settings;
    if settings.projects.is_empty() {
        return Ok(String::new());
    }
    let mirror = step.mirror().await?;
    let setups: Vec<_> = step.run.sandbox.setups().map(|setup| &setup.action).collect();
    let around = format!("{:?}", (surroundings(step, suite), setups, &step.prepared.base.commit));
    let all = settings.projects.clone();
    let own = suite.project.clone();
    let tree = tree.clone();
    blocking(move || {
        let projects = Projects::new(&all);
        let mut hash = Sha256::new_with_prefix(around);
        let needed = own.as_deref().map(|name| projects.inputs(name));
        for (path, entry) in mirror.entries(&tree)? {
            let owners = projects.owners(&path.to_string_lossy());
            if owners.is_empty() || needed.as_ref().is_none_or(|needed| owners.iter().any(|it| needed.contains(it))) {
                hash.update(format!("{:?}", (path, entry)));
            }
        }
        Ok(hex::encode(hash.finalize()))
    })
    .await
}

/// All that a suite's result rests on besides the files.
fn surroundings(step: &StepContext<'_>, suite: &Suite) -> String {
    let settings = &step.prepared.settings;
    let placement = step.workspaces.placement.as_ref();
    let commands = (suite, settings.report_patterns(suite), &settings.setup, &settings.build);
    let runner = placement.and_then(|placement| placement.link.as_ref()).map(|link| &link.runner.id);
    let machine =
        (placement.map(|placement| &placement.stamp), runner, std::env::var_os("PATH"), env!("CARGO_PKG_VERSION"));
    format!("{:?}", (commands, &settings.environment, &settings.confinement, step.run.network(), machine))
}

pub(super) fn key_on_the_change(suite: &Suite, inputs: &str, commit: &CommitId) -> String {
    if inputs.is_empty() { format!("{commit} {suite:?}") } else { inputs.to_owned() }
}
