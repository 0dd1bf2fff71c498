//! Keeps an agent's server running between its commands, on any executor.
//!
//! No process outlasts the command that started it, and no two commands share a network. So the server is started by a
//! command that does not end: the *host*. Each later command only hands its text to the host, through a named pipe in
//! the sandbox's own temporary folder, and prints what came of it there. The host is confined and limited like any
//! command, and takes everything with it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use forgecrew_domain::action::Exit;
use forgecrew_domain::text::shell_quoted;
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Executor;
use super::output::OutputBuffer;
use crate::SandboxError;

const LONGEST_LIFE: Duration = Duration::from_secs(60 * 60);
/// For the short scripts below.
const USUAL_LIMIT: Duration = Duration::from_secs(60);
/// Quoting can make a command longer than Linux lets an argument be.
const MAX_QUOTED_BYTES: usize = 126 * 1024;

const FOLDER: &str = r#"folder="${TMPDIR:-/tmp}/forgecrew-server""#;
const PREPARE: &str = r#"rm -rf "$folder" && mkdir "$folder" && mkfifo "$folder/requests" "$folder/exits""#;
/// `$server` is the server's command.
const HOST: &str = r#"shell=$(command -v bash || echo sh)
{ "$shell" -c -- "$server"; echo $? >"$folder/ended"; } >"$folder/log" 2>&1 &
while read -r _ <"$folder/requests"; do
  "$shell" -c -- "$(cat "$folder/command")" >"$folder/output" 2>&1
  echo $? >"$folder/exits"
done"#;
/// `$command` is the command. The old output is removed, since what that command left behind may still write to it.
const HAND_OVER: &str = r#"rm -f "$folder/output"; printf %s "$command" >"$folder/command"; echo >"$folder/requests"
read -r code <"$folder/exits"; cat "$folder/output"; exit "$code""#;
const OUTPUT_SO_FAR: &str = r#"cat "$folder/output" 2>/dev/null"#;
const FIRST_LOOK: &str = r#"sleep 2; cat "$folder/log"
[ -s "$folder/ended" ] && exit "$(cat "$folder/ended")"
echo "[It keeps running. Its output goes to $folder/log.]""#;

const HAS_STOPPED: &str = "[forgecrew: the server that you kept running has stopped]";

/// An executor that can also keep a server running.
#[async_trait]
pub(crate) trait ServingExecutor: Executor {
    /// Ends the server that is running and, if there is a command, starts that as the next.
    /// Gives what it has printed at first.
    async fn replace_the_server(&self, command: Option<&str>, output: &mut OutputBuffer) -> Result<Exit, SandboxError>;
}

pub(crate) struct WithAServer {
    inner: Arc<dyn Executor>,
    /// A command takes it out, so dropping that call ends the host, and with it the command.
    host: Mutex<Option<Host>>,
}

type Host = AbortOnDropHandle<Result<Exit, SandboxError>>;

impl WithAServer {
    pub(crate) fn on(inner: Arc<dyn Executor>) -> Arc<dyn ServingExecutor> {
        Arc::new(Self { inner, host: Mutex::default() })
    }

    async fn run_in_the_host(
        &self,
        mut host: Host,
        command: &str,
        limit: Duration,
        output: &mut OutputBuffer,
    ) -> Result<Exit, SandboxError> {
        let script = format!("{FOLDER}\ncommand={}\n{HAND_OVER}", shell_quoted(command));
        let exit = tokio::select! {
            exit = self.inner.run(&script, limit, output) => exit?,
            // A limit on memory or processes is passed in the host, where the command runs.
            ended = &mut host => {
                let exit = ended.map_err(|error| SandboxError::Interrupted(error.to_string()))??;
                return self.tell_of_its_end(if exit == Exit::Code(0) { Exit::Code(1) } else { exit }, output).await;
            }
        };
        if !matches!(exit, Exit::Code(_)) {
            end(host).await;
            return self.tell_of_its_end(exit, output).await;
        }
        *self.host.lock().await = Some(host);
        Ok(exit)
    }

    async fn tell_of_its_end(&self, exit: Exit, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        self.inner.run(&format!("{FOLDER}\n{OUTPUT_SO_FAR}"), USUAL_LIMIT, output).await?;
        output.push_line(HAS_STOPPED);
        Ok(exit)
    }

    async fn end_the_host(&self) {
        let host = self.host.lock().await.take();
        if let Some(host) = host {
            end(host).await;
        }
    }
}

/// Waits until the task has let go of its processes.
async fn end(host: Host) {
    host.abort();
    let _ = host.await;
}

fn is_too_long(command: &str, output: &mut OutputBuffer) -> bool {
    let is_too_long = shell_quoted(command).len() > MAX_QUOTED_BYTES;
    if is_too_long {
        output.push_line("Not run: the command is too long to run beside a server. Put it in a file and run that.");
    }
    is_too_long
}

#[async_trait]
impl Executor for WithAServer {
    fn path(&self) -> &str {
        self.inner.path()
    }

    async fn run(&self, command: &str, limit: Duration, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        let mut slot = self.host.lock().await;
        if slot.take_if(|host| host.is_finished()).is_some() {
            output.push_line(HAS_STOPPED);
        }
        if slot.is_some() && is_too_long(command, output) {
            return Ok(super::NOT_EXECUTED);
        }
        let host = slot.take();
        drop(slot);
        match host {
            Some(host) => self.run_in_the_host(host, command, limit, output).await,
            None => self.inner.run(command, limit, output).await,
        }
    }

    async fn stop(&self) -> Result<(), SandboxError> {
        self.end_the_host().await;
        self.inner.stop().await
    }
}

#[async_trait]
impl ServingExecutor for WithAServer {
    async fn replace_the_server(&self, command: Option<&str>, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        self.end_the_host().await;
        let Some(command) = command else { return Ok(Exit::Code(0)) };
        if is_too_long(command, output) {
            return Ok(super::NOT_EXECUTED);
        }
        let prepared = self.inner.run(&format!("{FOLDER}\n{PREPARE}"), USUAL_LIMIT, output).await?;
        if prepared != Exit::Code(0) {
            return Ok(prepared);
        }
        let script = format!("{FOLDER}\nserver={}\n{HOST}", shell_quoted(command));
        let inner = self.inner.clone();
        let host = tokio::spawn(async move { inner.run(&script, LONGEST_LIFE, &mut OutputBuffer::new(1024)).await });
        self.run_in_the_host(AbortOnDropHandle::new(host), &format!("{FOLDER}\n{FIRST_LOOK}"), USUAL_LIMIT, output)
            .await
    }
}
