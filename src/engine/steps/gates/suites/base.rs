//! The base's tests. They run beside the developer or the change's own, and their result is kept for that commit.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use forgecrew_crew::event::ChangeEvent;
use forgecrew_crew::{Event, Run};
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::{BASE_SANDBOX, Environment, GATE_SANDBOX};
use forgecrew_domain::gate::Patterns;
use forgecrew_domain::gate::trial::functions_of;
use forgecrew_domain::ids::short_hash;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::Suite;
use forgecrew_domain::run::Prepared;
use forgecrew_domain::test_report::{Edits, MOST_NAMED, SuiteResult, SuiteRun, TestRun};
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::SandboxError;
use tokio_util::task::AbortOnDropHandle;

use super::{SuiteJob, surroundings};
use crate::engine::StepError;
use crate::engine::sandboxes::requests::{Purpose, WorkspaceRequest};
use crate::engine::sandboxes::workspaces::RunWorkspaces;
use crate::engine::steps::{StepContext, expected};

/// Dependencies that no file pins move on, and some tests depend on the date.
const LONGEST_KEPT: Duration = Duration::from_secs(24 * 3600);
/// For each repository.
const MOST_KEPT: usize = 50;

/// A run of the base's tests that goes on beside the worker. Dropping it ends its commands.
pub struct RunningBase {
    key: String,
    suite: Suite,
    workspace: WorkspaceRequest,
    task: AbortOnDropHandle<Result<SuiteResult, SandboxError>>,
}

impl RunningBase {
    pub async fn stop(self) {
        self.task.abort();
        if self.task.await.is_err() {
            self.workspace.clear().await;
        }
    }

    async fn result(self) -> Result<SuiteResult, SandboxError> {
        self.task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

impl RunWorkspaces {
    /// The news, if the base's tests have ended since the last step. If they could not be run, the gates try again.
    pub async fn finished_base_tests(&mut self, run: &Run) -> Option<Event> {
        let running = self.base_tests.take_if(|base| base.task.is_finished())?;
        let key = running.key.clone();
        let suite = running.suite.clone();
        let result = running.result().await.inspect_err(|error| tracing::info!(%error, "the base was not tested"));
        let result = Arc::new(result.ok()?);
        self.test_results.insert(key, result.clone());
        Some(ChangeEvent::BaseTestsFinished(summary(&[(suite, result)], run.prepared.as_ref()?)).into())
    }
}

/// Before the developer starts.
pub(super) async fn test_the_base(step: &mut StepContext<'_>, permit: &Arc<Permit>) -> Result<ChangeEvent, StepError> {
    let suite = expected(permit.action().suites().pop())?;
    let job = job_on_the_base(step, permit, &suite).await?;
    if start_the_base(step, &job).await? {
        return Ok(ChangeEvent::BaseTestsStarted);
    }
    let result = expected(result_of_the_base(step, &job).await?)?;
    Ok(ChangeEvent::Tested {
        commit: step.prepared.base.commit.clone(),
        tests: summary(&[(suite, result)], step.prepared),
    })
}

/// Has the suite of `other` run on the base meanwhile, if need be and if that can be done. Says whether it is running.
pub(super) async fn start_the_base(step: &mut StepContext<'_>, other: &SuiteJob) -> Result<bool, StepError> {
    if !step.run.can_test_the_base() || !can_run_two_sandboxes(step) {
        return Ok(false);
    }
    if step.workspaces.base_tests.is_some() {
        return Ok(true);
    }
    let job = job_on_the_base(step, other.permit(), other.suite()).await?;
    let key = key_of(step, &job);
    if known_result(step, &key).await.is_some() {
        return Ok(false);
    }
    let suite = job.suite().clone();
    let workspace = job.workspace().clone();
    let file = file_of(step, &key);
    let task = AbortOnDropHandle::new(tokio::spawn(async move { run_and_keep(&job, file).await }));
    step.workspaces.base_tests = Some(RunningBase { key, suite, workspace, task });
    Ok(true)
}

/// For the suite of `other`. `None` if the base cannot be tested.
pub(super) async fn result_of_the_base(
    step: &mut StepContext<'_>,
    other: &SuiteJob,
) -> Result<Option<Arc<SuiteResult>>, StepError> {
    if !step.run.can_test_the_base() {
        return Ok(None);
    }
    if let Some(running) = step.workspaces.base_tests.take() {
        let key = running.key.clone();
        // It is tried again below, with the machine to itself.
        if let Some(result) = running.result().await.ok().filter(|it| it.outcome.exit != Exit::TimedOut) {
            step.workspaces.test_results.insert(key, Arc::new(result));
        }
    }
    let job = job_on_the_base(step, other.permit(), other.suite()).await?;
    let key = key_of(step, &job);
    if let Some(known) = known_result(step, &key).await {
        return Ok(Some(known));
    }
    let result = Arc::new(run_and_keep(&job, file_of(step, &key)).await?);
    step.workspaces.test_results.insert(key, result.clone());
    Ok(Some(result))
}

/// The base's result without the failures that it does not repeat now: one by chance, or one whose cause outside the
/// repository has been mended since, must not excuse a change.
pub(super) async fn confirm_the_failures(
    step: &mut StepContext<'_>,
    other: &SuiteJob,
    base: &SuiteResult,
    change: &SuiteResult,
) -> Result<Arc<SuiteResult>, StepError> {
    let job = job_on_the_base(step, other.permit(), other.suite()).await?;
    let excused = functions_of(change.failed_cases());
    let only = if excused.len() <= MOST_NAMED { excused.as_slice() } else { &[] };
    let mut again = job.run(only).await?;
    // A test may fail only after others.
    if !change.failed_names().is_subset(&again.failed_names()) && !only.is_empty() && job.can_run_only(only) {
        again = job.run(&[]).await?;
    }
    let mut confirmed = base.clone();
    confirmed.forget_failures_that_passed_in(&again);
    Ok(Arc::new(confirmed))
}

/// With no sandbox, two suites would share the machine's ports. A runner takes one call of a run at a time.
fn can_run_two_sandboxes(step: &StepContext<'_>) -> bool {
    !matches!(step.run.environment(), None | Some(Environment::None | Environment::Runner { .. }))
}

async fn job_on_the_base(
    step: &mut StepContext<'_>,
    permit: &Arc<Permit>,
    suite: &Suite,
) -> Result<SuiteJob, StepError> {
    let name = if can_run_two_sandboxes(step) { BASE_SANDBOX } else { GATE_SANDBOX };
    SuiteJob::new(step, permit, suite, name, Purpose::TestTheBase).await
}

fn key_of(step: &StepContext<'_>, job: &SuiteJob) -> String {
    let commit = &step.prepared.base.commit;
    short_hash(format!("{commit} {} {:?}", surroundings(step, job.suite()), job.unavailable()), 16)
}

fn file_of(step: &StepContext<'_>, key: &str) -> PathBuf {
    step.engine.environments.test_results.join(step.run.start.repo.segment().as_str()).join(format!("{key}.json.gz"))
}

async fn known_result(step: &mut StepContext<'_>, key: &str) -> Option<Arc<SuiteResult>> {
    if let Some(known) = step.workspaces.test_results.get(key) {
        return Some(known.clone());
    }
    let file = file_of(step, key);
    let kept = Arc::new(blocking(move || read(&file)).await?);
    step.workspaces.test_results.insert(key.to_owned(), kept.clone());
    Some(kept)
}

/// What the log keeps of the base's results.
pub(super) fn summary(results: &[(Suite, Arc<SuiteResult>)], prepared: &Prepared) -> TestRun {
    let nothing = Edits { files: &[], test_files: &Patterns::new(&[]), removed: &[], may_have_further_steps: false };
    let parts = results.iter().map(|(suite, it)| (SuiteRun::new(suite, it, it.judge(None, &nothing)), Some(&**it)));
    TestRun::of_suites(parts.collect(), prepared.settings.limits.output_bytes)
}

async fn run_and_keep(job: &SuiteJob, file: PathBuf) -> Result<SuiteResult, SandboxError> {
    let result = job.run(&[]).await?;
    // Any other failure may be the machine's, and be mended before the next run.
    if !result.outcome.succeeded() && !result.report().is_some_and(|report| report.is_complete) {
        return Ok(result);
    }
    Ok(blocking(move || {
        if let Err(error) = write(&file, &result) {
            tracing::warn!(%error, "the base's test results could not be kept");
        }
        result
    })
    .await)
}

fn read(file: &Path) -> Option<SuiteResult> {
    let file = File::open(file).ok()?;
    if file.metadata().ok()?.modified().ok()?.elapsed().ok()? > LONGEST_KEPT {
        return None;
    }
    serde_json::from_reader(BufReader::new(GzDecoder::new(file))).ok()
}

fn write(file: &Path, result: &SuiteResult) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut writer = BufWriter::new(GzEncoder::new(tempfile::NamedTempFile::new_in(folder)?, Compression::fast()));
    serde_json::to_writer(&mut writer, result)?;
    writer.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?.persist(file)?;

    let mut kept: Vec<_> = fs::read_dir(folder)?.flatten().collect();
    kept.sort_by_cached_key(|entry| std::cmp::Reverse(entry.metadata().and_then(|it| it.modified()).ok()));
    kept.iter().skip(MOST_KEPT).try_for_each(|entry| fs::remove_file(entry.path()))
}
