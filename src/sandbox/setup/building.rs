//! Runs a repository's `build` in a new site. It has no cache, so what it makes is always of that site's own files.

use std::time::Instant;

use super::Setup;
use crate::domain::action::{CommandOutcome, Exit};
use crate::domain::environment::WORK_SITE;
use crate::sandbox::clip::Clip;
use crate::sandbox::provide::GO_OFFLINE;
use crate::sandbox::site::outcome;
use crate::sandbox::workspace::Folder;
use crate::sandbox::{Order, SandboxError, Site, blocking};

impl Setup {
    /// Runs the commands in order, until one fails. Gives how it failed, if it did.
    pub(in crate::sandbox) async fn build_in(
        &self,
        order: &Order,
        name: &str,
        site: &Site,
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
