//! Runs the proof: the new and changed tests on the probe and, those that fail there, again on both.

use std::sync::Arc;

use forgecrew_crew::gating::Candidate;
use forgecrew_domain::environment::GATE_SANDBOX;
use forgecrew_domain::gate::proof::Probe;
use forgecrew_domain::gate::trial::{REPEATS, SuiteTrial, Trial, TrialObstacle, functions_of};
use forgecrew_domain::policy::Permit;
use forgecrew_domain::test_report::cases::WantedTest;
use forgecrew_domain::test_report::{MOST_NAMED, SuiteResult, SuiteRun};
use forgecrew_domain::text::clip;
use forgecrew_sandbox::{SandboxError, SandboxedWorkspace};

use super::base::result_of_the_base;
use super::{SuiteJob, key_on_the_change};
use crate::engine::StepError;
use crate::engine::sandboxes::requests::Purpose;
use crate::engine::steps::{StepContext, expected};

pub(super) async fn try_the_proof(
    step: &mut StepContext<'_>,
    candidate: &Candidate,
    probe: &Probe,
    permit: &Arc<Permit>,
) -> Result<Trial, StepError> {
    let mirror = step.mirror().await?;
    let tree = mirror.tree_of(&candidate.commit)?;
    let tests = expected(candidate.tests.as_ref())?;
    let mut trial = Trial::default();
    for suite in permit.action().suites() {
        let known = tests.suites.iter().find(|run| run.suite == suite);
        let comparison = known.map(|run| run.comparison.clone()).unwrap_or_default();
        let change = Purpose::Test { commit: &candidate.commit, tree: &tree };
        let change = SuiteJob::new(step, permit, &suite, GATE_SANDBOX, change).await?;
        let key = key_on_the_change(&suite, known.map_or("", |run: &SuiteRun| &run.inputs), &candidate.commit);
        let whole = match step.workspaces.test_results.get(&key) {
            Some(result) => result.clone(),
            None => Arc::new(change.run(&[]).await?),
        };
        let plan = SuiteTrial::new(probe, &comparison, &whole);

        let on_probe = if whole.report().is_none() && !probe.changes_tests {
            // The probe would differ from the base in nothing that runs.
            Vec::from_iter(result_of_the_base(step, &change).await?.map(Arc::unwrap_or_clone))
        } else {
            let job = SuiteJob::new(step, permit, &suite, GATE_SANDBOX, Purpose::Probe(&probe.commit)).await?;
            match run_on_the_probe(&job, &plan, whole.report().is_some()).await {
                Err(SandboxError::Outdated(_)) => {
                    trial.obstacle = Some(TrialObstacle::NotInstalled);
                    continue;
                }
                results => results?,
            }
        };

        let mut on_change = Vec::new();
        if let Some(first) = on_probe.first()
            && on_probe.len() >= REPEATS
        {
            let suspects = functions_of(plan.suspects(first));
            // Where the whole suite has to run each time, the gate's own run was the first.
            let times = if change.can_run_only(&suspects) { REPEATS } else { REPEATS - 1 };
            let workspace = change.workspace().open().await?;
            let repeated = repeat(&change, &workspace, &suspects, times).await;
            workspace.stop().await;
            on_change = repeated?;
        }
        plan.add_to(&mut trial, &on_probe, &on_change);
    }
    if let Some(outcome) = &mut trial.without_the_change {
        outcome.output = clip(&outcome.output, step.prepared.settings.limits.output_bytes).as_ref().into();
    }
    Ok(trial)
}

/// Gives no run if there is no test to try, one if none fails in a way that could be a proof, and else all `REPEATS`.
async fn run_on_the_probe(
    job: &SuiteJob,
    plan: &SuiteTrial<'_>,
    is_named: bool,
) -> Result<Vec<SuiteResult>, SandboxError> {
    let chosen = plan.first_choice();
    if is_named && chosen.is_empty() && !plan.needs_the_whole_suite(None) {
        return Ok(Vec::new());
    }
    let workspace = job.workspace().open().await?;
    let results = async {
        let only = if chosen.len() <= 2 * MOST_NAMED { chosen.as_slice() } else { &[] };
        let mut first = job.run_in(&workspace, only).await?;
        if !only.is_empty() && job.can_run_only(only) && plan.needs_the_whole_suite(Some(&first)) {
            first = job.run_in(&workspace, &[]).await?;
        }
        let suspects = functions_of(plan.suspects(&first));
        let times = if suspects.is_empty() { 0 } else { REPEATS - 1 };
        Ok([vec![first], repeat(job, &workspace, &suspects, times).await?].concat())
    }
    .await;
    workspace.stop().await;
    results
}

async fn repeat(
    job: &SuiteJob,
    workspace: &SandboxedWorkspace,
    tests: &[WantedTest],
    times: usize,
) -> Result<Vec<SuiteResult>, SandboxError> {
    let mut results = Vec::new();
    for _ in 0..times {
        results.push(job.run_in(workspace, tests).await?);
    }
    Ok(results)
}
