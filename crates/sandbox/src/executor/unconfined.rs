//! No sandbox: commands run as the bot's user, with a scrubbed environment and a private home.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use tokio::process::Command;

use super::clip::Clip;
use super::host::{Host, Variables};
use super::port::{Layout, Sandbox};
use super::{SandboxError, process};
use forgecrew_domain::action::Exit;

pub struct Unconfined {
    shell: PathBuf,
    workspace: String,
    variables: Variables,
}

impl Unconfined {
    pub fn new(host: &Host, layout: &Layout, provided: Variables) -> Self {
        let mut variables = host.variables(&layout.home());
        variables.extend(provided);
        variables.insert("TMPDIR".into(), layout.tmp().display().to_string());
        Self { shell: host.shell(), workspace: layout.workspace().display().to_string(), variables }
    }
}

#[async_trait]
impl Sandbox for Unconfined {
    fn path(&self) -> &str {
        &self.workspace
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut Clip) -> Result<Exit, SandboxError> {
        let mut shell = Command::new(&self.shell);
        shell.args(["-c", "--", command]).current_dir(&self.workspace).env_clear().envs(&self.variables);
        process::run(shell, limit, output).await.map_err(SandboxError::Process)
    }
}
