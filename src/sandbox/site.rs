//! One workspace and the sandbox around it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};

use super::clip::{Clip, has_a_cut};
use super::port::{Layout, Sandbox};
use super::proxy::Proxy;
use super::workspace::Workspace;
use super::{SandboxError, blocking, files};
use crate::domain::action::{Action, CommandOutcome, Exit};
use crate::domain::environment::WORKSPACE;
use crate::domain::policy::Permit;
use crate::domain::projects::{Formatter, Suite};
use crate::domain::text::shell_quoted;
use crate::domain::tool::SAVED_OUTPUT_PREFIX;

/// Linux takes no argument above 128 KiB.
const MAX_COMMAND_BYTES: usize = 120 * 1024;

/// Of an agent's command, this much output can be read again.
const MOST_SAVED_BYTES: usize = 1 << 20;
const ROOM_FOR_THE_NOTE: usize = 160;
const SECONDS_TO_SAVE: u64 = 20;
const LEAST_ROOM_TO_NAME_A_FILE: usize = 1024;

/// What a shell reports for a command that it cannot execute.
const NOT_EXECUTED: Exit = Exit::Code(126);

pub struct Site {
    pub(super) workspace: Arc<dyn Workspace>,
    pub(super) sandbox: Option<Arc<dyn Sandbox>>,
    /// `None` on a runner.
    pub(super) layout: Option<Layout>,
    pub(super) proxy: Option<Proxy>,
    pub(super) time_limit: Duration,
    pub(super) failed_build: Option<CommandOutcome>,
}

impl Site {
    pub fn workspace(&self) -> &dyn Workspace {
        self.workspace.as_ref()
    }

    /// The workspace's path as commands see it.
    pub fn path(&self) -> &str {
        self.sandbox.as_ref().map_or(WORKSPACE, |sandbox| sandbox.path())
    }

    /// How the repository's `build` failed here, if it did.
    pub fn failed_build(&self) -> Option<&CommandOutcome> {
        self.failed_build.as_ref()
    }

    /// Runs a permitted command in the workspace's root. Dropping the future kills it.
    pub async fn exec(&self, permit: &Permit, output_bytes: usize) -> Result<CommandOutcome, SandboxError> {
        let Action::Command { command, seconds } = permit.action() else {
            return Err(SandboxError::Misuse("A site was asked to execute an action that is no command"));
        };
        let (started, mut output) = (Instant::now(), Clip::new(output_bytes.max(MOST_SAVED_BYTES)));
        let exit = self.run_within(command, *seconds, &mut output).await?;
        let millis = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        let whole = output.text_within(output.limit());
        if whole.len() <= output_bytes {
            return Ok(CommandOutcome { exit, output: whole.into(), millis });
        }
        let file = if output_bytes >= LEAST_ROOM_TO_NAME_A_FILE { self.save(&whole).await? } else { None };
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

    /// Puts a command's output in the sandbox's temporary folder, and gives the file's path there. The sandbox itself
    /// writes it, as it may be on another machine, and as commands can have put links anywhere in its folder.
    async fn save(&self, output: &str) -> Result<Option<String>, SandboxError> {
        // Named after what it holds, so that a name from before a restart leads to no other output.
        let name = format!("{SAVED_OUTPUT_PREFIX}{}.txt", hex::encode(&Sha256::digest(output)[..4]));
        let file = format!("\"${{TMPDIR:-/tmp}}/{name}\"");
        let output = output.replace('\0', "");
        let (mut rest, mut redirection, mut path) = (output.as_str(), ">", String::new());
        while !rest.is_empty() {
            // Quoting makes four bytes of each `'`.
            let mut room = MAX_COMMAND_BYTES - 1024;
            while room + 3 * rest[..rest.floor_char_boundary(room)].matches('\'').count() > MAX_COMMAND_BYTES - 1024 {
                room /= 2;
            }
            let (piece, after) = rest.split_at(rest.floor_char_boundary(room));
            let mut said = Clip::new(1024);
            let script = format!("printf %s {} {redirection}{file} && echo {file}", shell_quoted(piece));
            if self.run_within(&script, Some(SECONDS_TO_SAVE), &mut said).await? != Exit::Code(0) {
                return Ok(None);
            }
            (rest, redirection, path) = (after, ">>", said.last_line());
        }
        Ok(Some(path).filter(|path| path.starts_with('/')))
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
        let (started, mut output) = (Instant::now(), Clip::new(output_bytes));
        let exit = self.run_within(script, suite.seconds, &mut output).await?;
        Ok(outcome(exit, output, started))
    }

    /// Runs one of the permitted formatters with `files` as its arguments. `None` if they are too many to pass.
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
    /// output goes to that file of the workspace. `None` if the files are too many to pass.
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
        let (started, mut output) = (Instant::now(), Clip::new(output_bytes));
        let exit = self.run_within(&script, seconds, &mut output).await?;
        Ok(Some(outcome(exit, output, started)))
    }

    pub(super) async fn run(&self, command: &str, output: &mut Clip) -> Result<Exit, SandboxError> {
        self.run_within(command, None, output).await
    }

    /// `seconds` can only shorten the site's own limit.
    pub(super) async fn run_within(
        &self,
        command: &str,
        seconds: Option<u64>,
        output: &mut Clip,
    ) -> Result<Exit, SandboxError> {
        let sandbox = self.sandbox.as_ref().ok_or(SandboxError::Misuse("A run with no sandbox tried a command"))?;
        if command.len() > MAX_COMMAND_BYTES {
            let limit = MAX_COMMAND_BYTES / 1024;
            output
                .push_line(&format!("Not run: the command is longer than {limit} KiB. Put it in a file and run that."));
            return Ok(NOT_EXECUTED);
        }
        if command.contains('\0') {
            output.push_line("Not run: the command holds a NUL byte. Write it as an escape, such as `printf '\\0'`.");
            return Ok(NOT_EXECUTED);
        }
        let exit = sandbox
            .run(command, seconds.map_or(self.time_limit, Duration::from_secs).min(self.time_limit), output)
            .await?;
        self.workspace.check()?;
        for refusal in self.proxy.iter().flat_map(Proxy::refusals) {
            output.push_line(&format!("[forgecrew's proxy: {refusal}]"));
        }
        Ok(exit)
    }

    /// Frees the sandbox and the folder. What cannot be freed now goes when the run is removed.
    pub async fn stop(self) {
        let freed = async {
            if let Some(sandbox) = &self.sandbox {
                sandbox.stop().await?;
            }
            let Some(Layout(folder)) = self.layout.clone() else { return Ok(()) };
            blocking(move || files::remove(&folder).map_err(SandboxError::files("remove", &folder))).await
        };
        if let Err(error) = freed.await {
            tracing::info!(%error, "a site could not be freed");
        }
    }
}

pub(super) fn outcome(exit: Exit, output: Clip, started: Instant) -> CommandOutcome {
    let millis = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
    CommandOutcome { exit, output: output.finish().into(), millis }
}
