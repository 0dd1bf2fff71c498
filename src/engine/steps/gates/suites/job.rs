//! One suite on one tree, with all that it takes to run it, so that it can also run beside the worker.

use std::sync::Arc;

use forgecrew_domain::checkout::Unavailable;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::Suite;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::test_report::SuiteResult;
use forgecrew_domain::test_report::cases::WantedTest;
use forgecrew_gates::runners;
use forgecrew_plumbing::blocking;
use forgecrew_sandbox::workspace::{Content, WorkspaceError};
use forgecrew_sandbox::{SandboxError, SandboxedWorkspace};

use crate::engine::StepError;
use crate::engine::sandboxes::requests::{Purpose, WorkspaceRequest};
use crate::engine::steps::StepContext;
use crate::engine::steps::gates::OUTPUT_BYTES;

pub(crate) struct SuiteJob {
    workspace: WorkspaceRequest,
    permit: Arc<Permit>,
    suite: Suite,
    report_patterns: Vec<String>,
    /// The change has brought a project's first dependencies, of which the base's test command knows nothing.
    has_new_environment: bool,
    scrubber: Scrubber,
}

impl SuiteJob {
    pub(super) async fn new(
        step: &mut StepContext<'_>,
        permit: &Arc<Permit>,
        suite: &Suite,
        sandbox_name: &'static str,
        purpose: Purpose<'_>,
    ) -> Result<Self, StepError> {
        step.workspaces.close_gate().await;
        Ok(Self {
            workspace: WorkspaceRequest::new(step, sandbox_name, purpose).await?,
            permit: permit.clone(),
            suite: suite.clone(),
            report_patterns: step.prepared.settings.report_patterns(suite).to_vec(),
            has_new_environment: (step.prepared.settings.setup.is_empty() && step.run.sandbox.own_setup.is_some())
                || step.run.stack().is_some_and(|stack| stack.installation().is_some()),
            scrubber: step.engine.scrubber.clone(),
        })
    }

    pub(crate) fn suite(&self) -> &Suite {
        &self.suite
    }

    pub(crate) fn permit(&self) -> &Arc<Permit> {
        &self.permit
    }

    pub(crate) fn workspace(&self) -> &WorkspaceRequest {
        &self.workspace
    }

    pub(crate) fn unavailable(&self) -> &[Unavailable] {
        &self.workspace.unavailable
    }

    /// Whether the runner can be made to leave out the other tests.
    pub(crate) fn can_run_only(&self, tests: &[WantedTest]) -> bool {
        runners::script(&self.suite.command, &self.report_patterns, tests).is_selective
    }

    /// In a fresh checkout of its own. With `only` empty, all tests run.
    pub(crate) async fn run(&self, only: &[WantedTest]) -> Result<SuiteResult, SandboxError> {
        let workspace = self.workspace.open().await?;
        let result = self.run_in(&workspace, only).await;
        workspace.stop().await;
        result
    }

    pub(crate) async fn run_in(
        &self,
        workspace: &SandboxedWorkspace,
        only: &[WantedTest],
    ) -> Result<SuiteResult, SandboxError> {
        let mut script = runners::script(&self.suite.command, &self.report_patterns, only).text;
        if self.has_new_environment {
            script.insert_str(0, "PATH=\"$PWD/.venv/bin:$PATH\"\n");
        }
        let mut result = run_script(workspace, &self.permit, &self.suite, &self.report_patterns, &script).await?;
        result.outcome.output = self.scrubber.known(&result.outcome.output).as_ref().into();
        Ok(result)
    }
}

/// `script` is what `runners::script` makes of the suite.
pub(crate) async fn run_script(
    workspace: &SandboxedWorkspace,
    permit: &Permit,
    suite: &Suite,
    report_patterns: &[String],
    script: &str,
) -> Result<SuiteResult, SandboxError> {
    if let Some(outcome) = workspace.failed_build() {
        return Ok(SuiteResult { outcome: outcome.clone(), reading: None });
    }
    let outcome = workspace.exec_suite(permit, suite, script, OUTPUT_BYTES).await?;
    let report = match workspace.workspace().read(runners::REPORT_FILE).await {
        Ok(Content::File(bytes)) => Some(bytes),
        Err(lost @ WorkspaceError::Lost(_)) => return Err(lost.into()),
        _ => None,
    };
    let command = suite.command.clone();
    let patterns = report_patterns.to_vec();
    let root = workspace.path().to_owned();
    Ok(blocking(move || {
        let reading = runners::read(&command, &patterns, &outcome, report.as_deref(), &root);
        SuiteResult { outcome, reading: Some(reading) }
    })
    .await)
}
