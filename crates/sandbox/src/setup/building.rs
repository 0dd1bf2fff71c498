//! Runs a repository's `build` in a new site. It has no cache, so what it makes is always of that site's own files.

use std::time::Instant;

use super::Setup;
use crate::clip::Clip;
use crate::provide::GO_OFFLINE;
use crate::site::outcome;
use crate::workspace::Folder;
use crate::{SandboxError, SandboxSpec, SandboxedWorkspace, blocking};
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::environment::WORK_SITE;

impl Setup {
    /// Runs the commands in order, until one fails. Gives how it failed, if it did.
    pub(crate) async fn build_in(
        &self,
        order: &SandboxSpec,
        name: &str,
        site: &SandboxedWorkspace,
        mut folder: Folder,
    ) -> Result<Option<CommandOutcome>, SandboxError> {
        if self.build.is_empty() {
            return Ok(None);
        }
        let (started, mut output) = (Instant::now(), Clip::new(order.output_bytes));
        let mut exit = Exit::Code(0);
        for command in &self.build {
            output.push_line(&format!("$ {command}"));
            exit = site.run(&format!("{GO_OFFLINE}\nset -e\n{command}"), &mut output).await?;
            if exit != Exit::Code(0) {
                break;
            }
        }
        // Nothing that a build writes may pass for the developer's work.
        let is_the_developers = name == WORK_SITE;
        blocking(move || {
            if is_the_developers {
                folder.discard_changes()?;
            }
            folder.exclude(&folder.created()?);
            Ok(())
        })
        .await?;
        Ok((exit != Exit::Code(0)).then(|| outcome(exit, output, started)))
    }
}
