//! One started sandbox: a workspace, and the executor that runs permitted commands in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use crate::executor::NOT_EXECUTED;
use crate::executor::output::{OutputBuffer, has_a_cut};
use crate::executor::server::ServingExecutor;
use crate::layout::SandboxLayout;
use crate::proxy::Proxy;
use crate::workspace::Workspace;
use crate::{SandboxError, files};
use forgecrew_domain::action::{Action, CommandOutcome, Exit};
use forgecrew_domain::environment::WORKSPACE;
use forgecrew_domain::policy::Permit;
use forgecrew_domain::projects::{Formatter, Suite};
use forgecrew_domain::text::shell_quoted;
use forgecrew_domain::tool::SAVED_OUTPUT_PREFIX;
use forgecrew_plumbing::blocking;

/// Linux takes no argument above 128 KiB.
const MAX_COMMAND_BYTES: usize = 120 * 1024;

/// This much of the output of an agent's command is saved in a file, where it can be read again.
const MAX_SAVED_BYTES: usize = 1 << 20;
const ROOM_FOR_THE_NOTE: usize = 160;
const SECONDS_TO_SAVE: u64 = 20;
/// Under a smaller limit, the note that names the saved file would take too much of the output.
const MIN_LIMIT_FOR_SAVING: usize = 1024;

pub struct SandboxedWorkspace {
    pub(crate) workspace: Arc<dyn Workspace>,
    /// A run that executes nothing has none.
    pub(crate) executor: Option<Arc<dyn ServingExecutor>>,
    /// A sandbox on a runner has no folder on this machine.
    pub(crate) layout: Option<SandboxLayout>,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) time_limit: Duration,
    pub(crate) failed_build: Option<CommandOutcome>,
    pub(crate) may_have_a_server: AtomicBool,
}

impl SandboxedWorkspace {
    pub fn workspace(&self) -> &dyn Workspace {
        self.workspace.as_ref()
    }

    /// Returns the workspace's path as commands see it.
    pub fn path(&self) -> &str {
        self.executor.as_ref().map_or(WORKSPACE, |executor| executor.path())
    }

    /// Returns how the repository's `build` failed here, if it did.
    pub fn failed_build(&self) -> Option<&CommandOutcome> {
        self.failed_build.as_ref()
    }

    /// Runs a permitted command in the workspace's root. Dropping the future kills it.
    pub async fn exec(&self, permit: &Permit, output_bytes: usize) -> Result<CommandOutcome, SandboxError> {
        let Action::Command { command, seconds, keeps_running } = permit.action() else {
            return Err(SandboxError::Misuse("A site was asked to execute an action that is no command"));
        };
        let started = Instant::now();
        let mut output = OutputBuffer::new(output_bytes.max(MAX_SAVED_BYTES));
        let exit = if *keeps_running {
            self.replace_the_server(Some(command), &mut output).await?
        } else {
            self.run_within(command, *seconds, &mut output).await?
        };
        let millis = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let whole = output.text_within(output.limit());
        if whole.len() <= output_bytes {
            return Ok(CommandOutcome { exit, output: whole.into(), millis });
        }
        let file = if output_bytes >= MIN_LIMIT_FOR_SAVING { self.save_output(&whole).await? } else { None };
        let Some(file) = file else {
            return Ok(CommandOutcome { exit, output: output.text_within(output_bytes).into(), millis });
        };
        let shown = output.text_within(output_bytes.saturating_sub(ROOM_FOR_THE_NOTE + 2 * file.len()));
        let saved = if has_a_cut(&whole) { "Its start and its end, 1 MiB together, are" } else { "All of it is" };
        let first_cut = 1 + shown.lines().zip(whole.lines()).take_while(|(shown, whole)| shown == whole).count();
        let example = format!("sed -n {first_cut},{}p {file}", first_cut + 30);
        let note = format!("[{saved} in {file}. Read that with `run`, as in `{example}`, where the cut begins.]");
        Ok(CommandOutcome { exit, output: format!("{}\n{note}", shown.trim_end()).into(), millis })
    }

    /// Puts a command's output in the sandbox's temporary folder, and returns the file's path there.
    ///
    /// A command in the sandbox writes the file, since the sandbox may be on another machine, and since commands can
    /// have put links anywhere in its folder.
    async fn save_output(&self, output: &str) -> Result<Option<String>, SandboxError> {
        // The file is named after its content, so that a name from before a restart leads to no other output.
        let name = format!("{SAVED_OUTPUT_PREFIX}{}.txt", hex::encode(&Sha256::digest(output)[..4]));
        let file = format!("\"${{TMPDIR:-/tmp}}/{name}\"");
        let output = output.replace('\0', "");
        let mut rest = output.as_str();
        let mut redirection = ">";
        let mut path = String::new();
        while !rest.is_empty() {
            let (piece, after) = split_off_piece(rest);
            let mut printed = OutputBuffer::new(1024);
            let script = format!("printf %s {} {redirection}{file} && echo {file}", shell_quoted(piece));
            if self.run_within(&script, Some(SECONDS_TO_SAVE), &mut printed).await? != Exit::Code(0) {
                return Ok(None);
            }
            rest = after;
            redirection = ">>";
            path = printed.last_line();
        }
        if !path.starts_with('/') {
            return Ok(None);
        }
        Ok(Some(path))
    }

    /// Runs one of a permitted test's suites, by the `script` that wraps its command so as to get a report.
    pub async fn exec_suite(
        &self,
        permit: &Permit,
        suite: &Suite,
        script: &str,
        output_bytes: usize,
    ) -> Result<CommandOutcome, SandboxError> {
        if !permit.action().suites().contains(suite) {
            return Err(SandboxError::Misuse("A suite was run with another action's permit"));
        }
        let started = Instant::now();
        let mut output = OutputBuffer::new(output_bytes);
        let exit = self.run_within(script, suite.seconds, &mut output).await?;
        Ok(outcome(exit, output, started))
    }

    /// Runs one of the permitted formatters with `files` as its arguments. Returns `None` if they are too many.
    pub async fn exec_formatter(
        &self,
        permit: &Permit,
        formatter: &Formatter,
        files: &[String],
        output_bytes: usize,
    ) -> Result<Option<CommandOutcome>, SandboxError> {
        match permit.action() {
            Action::Format { formatters, .. } if formatters.contains(formatter) => {
                self.exec_on(files, &formatter.command, formatter.seconds, output_bytes).await
            }
            _ => Err(SandboxError::Misuse("A formatter was run with another action's permit")),
        }
    }

    /// Runs a permitted gate's command with `files` as its arguments. With `report`, its standard
    /// output goes to that file of the workspace. Returns `None` if the files are too many to pass.
    pub async fn exec_gate(
        &self,
        permit: &Permit,
        files: &[String],
        report: Option<&str>,
        seconds: Option<u64>,
        output_bytes: usize,
    ) -> Result<Option<CommandOutcome>, SandboxError> {
        let Action::Gate { command, .. } = permit.action() else {
            return Err(SandboxError::Misuse("A gate was run with another action's permit"));
        };
        let redirection = report.map(|file| format!("exec >{file}\n")).unwrap_or_default();
        self.exec_on(files, &format!("{redirection}{command}"), seconds, output_bytes).await
    }

    async fn exec_on(
        &self,
        files: &[String],
        command: &str,
        seconds: Option<u64>,
        output_bytes: usize,
    ) -> Result<Option<CommandOutcome>, SandboxError> {
        // With `./`, no name passes for an option.
        let arguments: String = files.iter().map(|path| format!(" {}", shell_quoted(&format!("./{path}")))).collect();
        let script = format!("set --{arguments}\n{command}");
        if script.len() > MAX_COMMAND_BYTES && !files.is_empty() {
            return Ok(None);
        }
        let started = Instant::now();
        let mut output = OutputBuffer::new(output_bytes);
        let exit = self.run_within(&script, seconds, &mut output).await?;
        Ok(Some(outcome(exit, output, started)))
    }

    pub(crate) async fn run(&self, command: &str, output: &mut OutputBuffer) -> Result<Exit, SandboxError> {
        self.run_within(command, None, output).await
    }

    /// `seconds` can only shorten the sandbox's own limit.
    pub(crate) async fn run_within(
        &self,
        command: &str,
        seconds: Option<u64>,
        output: &mut OutputBuffer,
    ) -> Result<Exit, SandboxError> {
        if is_refused(command, output) {
            return Ok(NOT_EXECUTED);
        }
        let time_limit = seconds.map_or(self.time_limit, Duration::from_secs).min(self.time_limit);
        let exit = self.executor()?.run(command, time_limit, output).await?;
        self.workspace.check()?;
        for refusal in self.proxy.iter().flat_map(Proxy::take_refusals) {
            output.push_line(&format!("[forgecrew's proxy: {refusal}]"));
        }
        Ok(exit)
    }

    /// Ends the server that a command has kept running, if there is one.
    pub async fn stop_the_server(&self) -> Result<(), SandboxError> {
        if self.may_have_a_server.load(Ordering::Relaxed) {
            self.replace_the_server(None, &mut OutputBuffer::new(1024)).await?;
        }
        Ok(())
    }

    pub(crate) async fn replace_the_server(
        &self,
        command: Option<&str>,
        output: &mut OutputBuffer,
    ) -> Result<Exit, SandboxError> {
        if command.is_some_and(|command| is_refused(command, output)) {
            return Ok(NOT_EXECUTED);
        }
        self.may_have_a_server.store(command.is_some(), Ordering::Relaxed);
        self.executor()?.replace_the_server(command, output).await
    }

    fn executor(&self) -> Result<&dyn ServingExecutor, SandboxError> {
        self.executor.as_deref().ok_or(SandboxError::Misuse("A run with no sandbox tried a command"))
    }

    /// Stops the executor and removes the folder. What cannot be freed now goes when the run is removed.
    pub async fn stop(self) {
        let freed = async {
            if let Some(executor) = &self.executor {
                executor.stop().await?;
            }
            let Some(SandboxLayout(folder)) = self.layout.clone() else { return Ok(()) };
            blocking(move || files::remove(&folder).map_err(SandboxError::files("remove", &folder))).await
        };
        if let Err(error) = freed.await {
            tracing::info!(%error, "a site could not be freed");
        }
    }
}

/// Says in `output` why a command cannot be run, if it cannot.
fn is_refused(command: &str, output: &mut OutputBuffer) -> bool {
    if command.len() > MAX_COMMAND_BYTES {
        let limit = MAX_COMMAND_BYTES / 1024;
        output.push_line(&format!("Not run: the command is longer than {limit} KiB. Put it in a file and run that."));
        return true;
    }
    if command.contains('\0') {
        output.push_line("Not run: the command holds a NUL byte. Write it as an escape, such as `printf '\\0'`.");
        return true;
    }
    false
}

/// Splits off a start of `text` that still fits in one command once it is quoted.
fn split_off_piece(text: &str) -> (&str, &str) {
    const MAX_QUOTED_BYTES: usize = MAX_COMMAND_BYTES - 1024;
    let mut room = MAX_QUOTED_BYTES;
    // Quoting makes four bytes of each `'`.
    while room + 3 * text[..text.floor_char_boundary(room)].matches('\'').count() > MAX_QUOTED_BYTES {
        room /= 2;
    }
    text.split_at(text.floor_char_boundary(room))
}

pub(crate) fn outcome(exit: Exit, output: OutputBuffer, started: Instant) -> CommandOutcome {
    let millis = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
    CommandOutcome { exit, output: output.finish().into(), millis }
}
