//! Without confinement, commands run as the bot's user, with a scrubbed environment and a private home.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use tokio::process::Command;

use super::output::OutputBuffer;
use super::{Executor, process};
use crate::SandboxError;
use crate::host::{Host, Variables};
use crate::layout::SandboxLayout;
use forgecrew_domain::action::Exit;

pub(crate) struct Unconfined {
    shell: PathBuf,
    workspace: String,
    variables: Variables,
}

impl Unconfined {
    pub(crate) fn new(host: &Host, layout: &SandboxLayout, provided: Variables) -> Self {
        let mut variables = host.variables(&layout.home());
        variables.extend(provided);
        variables.insert("TMPDIR".into(), layout.tmp().display().to_string());
        Self { shell: host.shell(), workspace: layout.workspace().display().to_string(), variables }
    }
}

#[async_trait]
impl Executor for Unconfined {
    fn path(&self) -> &str {
        &self.workspace
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        let mut shell = Command::new(&self.shell);
        shell.args(["-c", "--", command]).current_dir(&self.workspace).env_clear().envs(&self.variables);
        process::run(shell, limit, output).await.map_err(SandboxError::Process)
    }
}
