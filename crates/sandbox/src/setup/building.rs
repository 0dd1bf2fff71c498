//! Runs a repository's `build` in a new sandbox. It is never cached, so it always builds that sandbox's own files.

use std::time::Instant;

use super::Setup;
use crate::environment::provide::GO_OFFLINE;
use crate::executor::output::OutputBuffer;
use crate::sandboxed_workspace::outcome;
use crate::workspace::Folder;
use crate::{SandboxError, SandboxSpec, SandboxedWorkspace};
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::environment::WORK_SANDBOX;
use forgecrew_plumbing::blocking;

impl Setup {
    /// Runs the commands in order, until one fails. Returns how it failed, if it did.
    pub(crate) async fn build_in(
        &self,
        spec: &SandboxSpec,
        name: &str,
        sandbox: &SandboxedWorkspace,
        mut folder: Folder,
    ) -> Result<Option<CommandOutcome>, SandboxError> {
        if self.build.is_empty() {
            return Ok(None);
        }
        let started = Instant::now();
        let mut output = OutputBuffer::new(spec.output_bytes);
        let mut exit = Exit::Code(0);
        for command in &self.build {
            output.push_line(&format!("$ {command}"));
            exit = sandbox.run(&format!("{GO_OFFLINE}\nset -e\n{command}"), &mut output).await?;
            if exit != Exit::Code(0) {
                break;
            }
        }
        // Nothing that a build writes may pass for the developer's work.
        let is_the_developers = name == WORK_SANDBOX;
        blocking(move || {
            if is_the_developers {
                folder.discard_changes()?;
            }
            folder.exclude(&folder.created()?);
            Ok::<_, SandboxError>(())
        })
        .await?;
        if exit == Exit::Code(0) {
            return Ok(None);
        }
        Ok(Some(outcome(exit, output, started)))
    }
}
