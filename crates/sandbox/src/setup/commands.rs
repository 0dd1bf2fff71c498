//! Runs the commands of `setup` in a sandbox, and reads what they print.

use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;

use super::inputs::Inputs;
use super::layout_of;
use super::watch::ReadWatch;
use crate::executor::output::OutputBuffer;
use crate::proxy::Proxy;
use crate::sandboxed_workspace::outcome;
use crate::{SandboxError, SandboxedWorkspace};
use forgecrew_domain::action::{CommandOutcome, Exit};
use forgecrew_domain::text::{clip, shell_quoted};
use forgecrew_plumbing::blocking;

/// Git opens every file that differs from its index, whose state the index does not know, or that is as new as the
/// index. A build tool that asks git for the version would then seem to have read them all.
const SETTLE_THE_INDEX: &str = "git add --update; touch -t 203701010000 .git/index";
const PYTHON_SCRIPT: &str = "python_dependencies.py";
const MAX_OUTPUT_BYTES: usize = 1 << 20;

/// Matches how pip, npm, curl, git, Cargo, uv, Go and Java say that they do not know who signed a certificate.
static UNTRUSTED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "CERTIFICATE_VERIFY_FAILED|SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)|\
                   SSL certificate problem|certificate verification failed|UnknownIssuer|\
                   signed by unknown authority|PKIX path building failed";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Runs the commands until one fails. Returns their outcome, and `inputs` with what they have read.
pub(crate) async fn run_watched(
    sandbox: &SandboxedWorkspace,
    commands: Vec<String>,
    inputs: Inputs,
) -> Result<(CommandOutcome, Inputs), SandboxError> {
    let started = Instant::now();
    let mut output = OutputBuffer::new(MAX_OUTPUT_BYTES);
    sandbox.run(SETTLE_THE_INDEX, &mut OutputBuffer::new(0)).await?;
    let workspace = layout_of(sandbox)?.workspace();
    let watch = blocking(move || ReadWatch::start(&workspace)).await;

    let mut exit = Exit::Code(0);
    for command in commands {
        output.push_line(&format!("$ {command}"));
        exit = sandbox.run(&command, &mut output).await?;
        let has_failed = exit != Exit::Code(0);
        if let Some(problem) = sandbox.proxy.as_ref().and_then(Proxy::registry_problem)
            && (problem.is_fatal || has_failed)
        {
            return Err(SandboxError::Refused(problem.message));
        }
        if has_failed {
            break;
        }
    }
    let reads = blocking(move || watch.finish()).await;
    Ok((outcome(exit, output, started), Inputs { reads, ..inputs }))
}

/// pip downloads a project's build tools anew for each build. With these at hand, a `pip install .` works offline, in a
/// replay and in `build`. If they cannot be had, that later command fails in its turn, and says so.
pub(crate) async fn fetch_what_pip_builds_with(
    sandbox: &SandboxedWorkspace,
    inputs: &Inputs,
) -> Result<(), SandboxError> {
    let projects = inputs.python_projects();
    let commands = &inputs.commands;
    if projects.is_empty() || commands.iter().any(|command| command.contains(PYTHON_SCRIPT)) {
        return Ok(());
    }
    let uses_pip = if commands.iter().any(|command| command.contains("pip")) { "true" } else { "[ -d ~/.cache/pip ]" };
    let folders: Vec<_> = projects.iter().map(|folder| shell_quoted(&format!("./{folder}"))).collect();
    let command = format!("{uses_pip} && python3 ~/.forgecrew/{PYTHON_SCRIPT} wheels {}", folders.join(" "));
    sandbox.run(&command, &mut OutputBuffer::new(0)).await.map(drop)
}

/// Fails if the output complains of an unknown certificate authority, which only the operator can fix.
pub(crate) fn refuse_untrusted_certificate(outcome: &CommandOutcome) -> Result<(), SandboxError> {
    if !UNTRUSTED.is_match(&outcome.output) {
        return Ok(());
    }
    let line = outcome.output.lines().rfind(|line| UNTRUSTED.is_match(line)).unwrap_or_default();
    Err(SandboxError::Refused(format!(
        "`setup` was shown a certificate from an unknown authority. If that is your proxy's or your registry's, the \
         operator can give it as `ca_file` in forgecrew.toml. It printed:\n\n{}",
        clip(line, 1000)
    )))
}
