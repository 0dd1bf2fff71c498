//! One suite on one tree, with all that it takes to run it, so that it can also run beside the worker.

use std::sync::Arc;

use crate::engine::gating::{Gating, OUTPUT_BYTES};
use crate::engine::site_request::{Purpose, SiteRequest};
use crate::engine::{StepError, blocking};
use forgecrew_domain::checkout::Unavailable;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::Suite;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::test_report::SuiteResult;
use forgecrew_domain::test_report::cases::WantedTest;
use forgecrew_gates::runners;
use forgecrew_sandbox::workspace::{Content, WorkspaceError};
use forgecrew_sandbox::{SandboxError, SandboxedWorkspace};

pub struct SuiteJob {
    site: SiteRequest,
    permit: Arc<Permit>,
    suite: Suite,
    report_patterns: Vec<String>,
    /// The change has brought a project's first dependencies, of which the base's test command knows nothing.
    has_new_environment: bool,
    scrubber: Scrubber,
}

impl Gating<'_> {
    pub(super) async fn job(
        &mut self,
        permit: &Arc<Permit>,
        suite: &Suite,
        site_name: &'static str,
        purpose: Purpose<'_>,
    ) -> Result<SuiteJob, StepError> {
        self.sites.close_gate().await;
        Ok(SuiteJob {
            site: self.engine.request_site(self.run, self.prepared, self.sites, site_name, purpose).await?,
            permit: permit.clone(),
            suite: suite.clone(),
            report_patterns: self.prepared.settings.report_patterns(suite).to_vec(),
            has_new_environment: self.prepared.settings.setup.is_empty() && self.run.own_setup.is_some(),
            scrubber: self.engine.scrubber.clone(),
        })
    }
}

impl SuiteJob {
    pub fn suite(&self) -> &Suite {
        &self.suite
    }

    pub fn permit(&self) -> &Arc<Permit> {
        &self.permit
    }

    pub fn site(&self) -> &SiteRequest {
        &self.site
    }

    pub fn unavailable(&self) -> &[Unavailable] {
        &self.site.unavailable
    }

    /// Whether the runner can be made to leave out the other tests.
    pub fn can_run_only(&self, tests: &[WantedTest]) -> bool {
        runners::script(&self.suite.command, &self.report_patterns, tests).is_selective
    }

    /// In a fresh checkout of its own. With `only` empty, all tests run.
    pub async fn run(&self, only: &[WantedTest]) -> Result<SuiteResult, SandboxError> {
        let site = self.site.open().await?;
        let result = self.run_in(&site, only).await;
        site.stop().await;
        result
    }

    pub async fn run_in(&self, site: &SandboxedWorkspace, only: &[WantedTest]) -> Result<SuiteResult, SandboxError> {
        let mut script = runners::script(&self.suite.command, &self.report_patterns, only).text;
        if self.has_new_environment {
            script.insert_str(0, "PATH=\"$PWD/.venv/bin:$PATH\"\n");
        }
        let mut result = run_script(site, &self.permit, &self.suite, &self.report_patterns, &script).await?;
        result.outcome.output = self.scrubber.known(&result.outcome.output).as_ref().into();
        Ok(result)
    }
}

/// `script` is what `runners::script` makes of the suite.
pub async fn run_script(
    site: &SandboxedWorkspace,
    permit: &Permit,
    suite: &Suite,
    report_patterns: &[String],
    script: &str,
) -> Result<SuiteResult, SandboxError> {
    if let Some(outcome) = site.failed_build() {
        return Ok(SuiteResult { outcome: outcome.clone(), reading: None });
    }
    let outcome = site.exec_suite(permit, suite, script, OUTPUT_BYTES).await?;
    let report = match site.workspace().read(runners::REPORT_FILE).await {
        Ok(Content::File(bytes)) => Some(bytes),
        Err(lost @ WorkspaceError::Lost(_)) => return Err(lost.into()),
        _ => None,
    };
    let (command, patterns, root) = (suite.command.clone(), report_patterns.to_vec(), site.path().to_owned());
    Ok(blocking(move || {
        let reading = runners::read(&command, &patterns, &outcome, report.as_deref(), &root);
        SuiteResult { outcome, reading: Some(reading) }
    })
    .await)
}
