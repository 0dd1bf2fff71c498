//! Executors run a sandbox's commands: under bubblewrap, in Docker, or unconfined. The broker and the runners have
//! theirs in their own modules.

pub(crate) mod bubblewrap;
mod disk;
pub(crate) mod docker;
pub(crate) mod output;
mod process;
pub(crate) mod server;
pub(crate) mod unconfined;

use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use self::output::OutputBuffer;
use crate::SandboxError;
use forgecrew_domain::action::Exit;

/// A shell exits with this code for a command that it cannot execute.
pub(crate) const NOT_EXECUTED: Exit = Exit::Code(126);

#[async_trait]
pub(crate) trait Executor: Send + Sync {
    /// Returns the workspace's path as commands see it.
    fn path(&self) -> &str;

    /// Runs a shell command in the workspace's root. Its processes end when it exits, when `limit`
    /// passes, when the future is dropped and when the bot dies; only files last.
    async fn run(&self, command: &str, limit: Duration, output: &mut OutputBuffer) -> Result<Exit, SandboxError>;

    /// Frees whatever lies outside the sandbox's folder.
    async fn stop(&self) -> Result<(), SandboxError> {
        Ok(())
    }
}

/// What a broker or a runner answers when it has run a command.
#[derive(Serialize, Deserialize)]
pub(crate) struct CommandReply {
    pub exit: Exit,
    pub output: String,
}
