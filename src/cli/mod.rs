//! The command line: its arguments and its exit codes.

mod answer;
mod backup;
mod broker;
mod bucket;
mod connect;
mod credentials;
mod daemon;
mod demo;
mod doctor;
mod documents;
mod dry_run;
mod eval;
mod find_commands;
mod forges;
mod gate;
mod help;
mod init;
mod installation;
mod key;
mod learning;
mod log;
mod messages;
mod models;
mod output;
mod policy;
mod progress;
mod prompt;
mod redact;
mod report;
mod run;
mod runner;
mod runners;
mod runs;
mod search;
mod serve;
mod session;
mod table;
mod target;
mod verify;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::installation::Installation;
use self::output::{inert, print, say, tell};
use crate::engine::runtime::logs;
use forgecrew_crew::Run;
use forgecrew_domain::ids::{RepoId, RepoKey, RunId};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::Person;
use forgecrew_domain::text::{sentence, shell_quoted};
use forgecrew_forge::ForgeError;
use forgecrew_git::LocalRepo;
use forgecrew_store::{BackupError, Store, StoreError};

/// A team of AI agents that turns issues into tested pull requests.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done or passed; 1 blocked, failed or rejected by a gate; 2 bad usage or configuration; 3 waiting for a person."
)]
struct Cli {
    /// The operator's settings [default: forgecrew.toml, if present]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    config: Option<PathBuf>,
    /// Where the database, mirrors and workspaces are kept [default: ~/.local/share/forgecrew]
    #[arg(long, global = true, value_name = "DIR", env = "FORGECREW_DATA_DIR", help_heading = "Global options")]
    data_dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the whole fix flow on a small bundled project
    Demo(demo::Args),
    /// Fix something in a repository on disk, or plan and build it; the result is a crew/... branch
    Run(run::Args),
    /// Put a checkout's HEAD through the gates, as in CI
    Gate(gate::Args),
    /// Approve the action that a local run waits for
    Approve(answer::Approve),
    /// Deny the action that a local run waits for
    Deny(answer::Deny),
    /// Take webhooks from the configured forges, and work on their issues
    Serve(serve::Args),
    /// Run the server's containers, so that it needs no access to Docker
    Broker(broker::Args),
    /// Run a server's commands on this machine
    Runner(runner::Args),
    /// List the runners, or revoke one
    Runners(runners::Args),
    /// Add the webhook and the labels to a repository on a forge
    Connect(connect::Args),
    /// Set a repository up: labels, settings, branches and protection
    Init(init::Args),
    /// List the runs
    Runs(runs::Args),
    /// Show a run's events, or verify all logs
    Log(log::Args),
    /// Write a plan's documents again, from its log
    Documents(documents::Args),
    /// Check that commits have signed receipts, offline
    Verify(verify::Args),
    /// Print the public key that verifies this installation's receipts
    Key(key::Args),
    /// Try the policy on a command, or see and revoke saved rules
    #[command(subcommand)]
    Policy(policy::Command),
    /// List, sync, enable, probe and pull models
    Models(models::Args),
    /// Store providers' keys, test them, and rotate the master key
    #[command(subcommand)]
    Credentials(credentials::Command),
    /// Search a repository's documents and past runs
    Search(search::Args),
    /// Show the work and the decisions behind a file
    Why(search::Why),
    /// Have the psychologist say what went wrong in a local run
    Reflect(learning::Reflect),
    /// Look across a repository's local runs, and propose an instruction for an agent
    Learn(learning::Learn),
    /// List, accept and dismiss the lessons that agents are given
    Lessons(learning::Lessons),
    /// Show how the crew is doing, or what was spent
    Report(report::Args),
    /// Measure a model on tasks and on verdicts
    Eval(eval::Args),
    /// Check the settings, database, models, sandbox and forges, or rehearse a run in a repository
    Doctor(doctor::Args),
    /// Erase a secret from everything that is stored
    Redact(redact::Args),
    /// Save all that is stored to a file or to S3, even while the server runs
    Backup(backup::Backup),
    /// Fill a new database from a backup, and verify it
    Restore(backup::Restore),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Waiting = 3,
}

/// As much as the main thread has.
/// A build with no optimisation keeps several copies of a run on the stack of a handler.
const STACK_BYTES: usize = 8 << 20;

pub fn main() -> ExitCode {
    let cli = match help::with_groups(Cli::command()).try_get_matches().and_then(|found| Cli::from_arg_matches(&found))
    {
        Ok(cli) => cli,
        // The error quotes an argument, which could otherwise steer a CI runner.
        Err(error) if inert(&error.to_string()) != error.to_string() => {
            tell(&for_terminal(&error.to_string()));
            return ExitCode::from(Exit::Usage as u8);
        }
        Err(error) => error.exit(),
    };
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.enable_all().thread_stack_size(STACK_BYTES).build().expect("the system can start threads");
    let result = runtime.block_on(cli.run());
    // A question on the terminal may still be waiting for its line.
    runtime.shutdown_background();
    let exit = result.unwrap_or_else(|error| report_error(&error));
    ExitCode::from(exit as u8)
}

fn report_error(error: &anyhow::Error) -> Exit {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Done;
    }
    let label = console::style("error:").red().bold().for_stderr();
    tell(&format!("{label} {}", for_terminal(&sentence(&error.to_string()))));
    match error.downcast_ref() {
        Some(StoreError::Open { .. } | StoreError::Newer(_)) => Exit::Usage,
        Some(_) => Exit::Failed,
        None if error.is::<ForgeError>() || matches!(error.downcast_ref(), Some(BackupError::Damaged(_))) => {
            Exit::Failed
        }
        None => Exit::Usage,
    }
}

impl Cli {
    async fn run(self) -> Result<Exit> {
        let installation = || Installation::open(self.config.as_deref(), self.data_dir.as_deref());
        let with_keys = async || installation()?.with_stored_keys().await;
        match self.command {
            Command::Demo(args) => demo::main(with_keys().await?, args).await,
            Command::Run(args) => run::main(with_keys().await?, args).await,
            Command::Gate(args) => gate::main(installation, args).await,
            Command::Approve(args) => answer::approve(with_keys().await?, args).await,
            Command::Deny(args) => answer::deny(with_keys().await?, args).await,
            Command::Serve(args) => serve::main(with_keys().await?, args).await,
            Command::Broker(args) => broker::main(args).await,
            Command::Runner(args) => runner::main(installation()?, args).await,
            Command::Runners(args) => runners::main(installation()?, args).await,
            Command::Connect(args) => connect::main(installation()?, args).await,
            Command::Init(args) => init::main(installation()?, args).await,
            Command::Runs(args) => runs::main(installation()?, args).await,
            Command::Log(args) => log::main(installation()?, args).await,
            Command::Documents(args) => documents::main(installation()?, args).await,
            Command::Verify(args) => verify::main(args),
            Command::Key(args) => key::main(installation()?, args).await,
            Command::Policy(command) => policy::main(installation, command).await,
            Command::Models(args) => models::main(with_keys().await?, args).await,
            Command::Credentials(command) => credentials::main(with_keys().await?, command).await,
            Command::Search(args) => search::main(with_keys().await?, args).await,
            Command::Why(args) => search::why(installation()?, args).await,
            Command::Reflect(args) => learning::reflect(with_keys().await?, args).await,
            Command::Learn(args) => learning::learn(with_keys().await?, args).await,
            Command::Lessons(args) => learning::lessons(installation()?, args).await,
            Command::Report(args) => report::main(installation()?, args).await,
            Command::Eval(args) => eval::main(with_keys().await?, args).await,
            Command::Doctor(args) => doctor::main(installation()?, args).await,
            Command::Redact(args) => redact::main(installation()?, args).await,
            Command::Backup(args) => backup::back_up(installation()?, args).await,
            Command::Restore(args) => backup::restore(installation()?, args).await,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "forgecrew", &mut script);
                Ok(io::stdout().write_all(&script).map(|()| Exit::Done)?)
            }
        }
    }
}

fn env(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Whoever is at the terminal. They can write to the repository and the database, so they are its owner.
fn local_user() -> Person {
    Person { login: env("USER").filter(|name| !name.is_empty()).unwrap_or_else(|| "user".into()), role: Role::Owner }
}

fn local_repo(folder: &Path) -> Result<(RepoKey, LocalRepo)> {
    let repo = forgecrew_git::discover(folder)?;
    Ok((local_key(&repo.root)?, repo))
}

fn local_key(root: &Path) -> Result<RepoKey> {
    let path = root.to_str().with_context(|| format!("The path {} is not valid UTF-8. Rename it.", root.display()))?;
    Ok(RepoKey { forge: RepoKey::LOCAL.into(), id: RepoId::new(path) })
}

async fn find_run(store: &Store, id: &str) -> Result<Run> {
    let run = logs::load(store, &RunId::new(id.trim().to_lowercase())).await?;
    run.with_context(|| format!("There is no run `{id}` in this data folder. `forgecrew runs` lists them."))
}

fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let plain = path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    if plain { path.into_owned() } else { shell_quoted(&path) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(command: &clap::Command, path: &str, page: &mut String) {
        let path = format!("{path}{} ", command.get_name());
        *page += &format!(
            "\n### `{}`\n\n{}.\n",
            path.trim(),
            command.get_about().unwrap().to_string().trim_end_matches('.')
        );
        let row = |it: &clap::Arg| {
            let value_names = if it.get_action().takes_values() { it.get_value_names() } else { None };
            let value = value_names.map(|names| names[0].to_string());
            let name = Vec::from_iter(it.get_long().map(|long| format!("--{long}")).into_iter().chain(value)).join(" ");
            let default = it.get_default_values().first().map(|value| format!(" [default: {}]", value.display()));
            let help = it.get_help().map(ToString::to_string).unwrap_or_default() + &default.unwrap_or_default();
            format!("| `{name}` | {} |\n", help.replace('|', "\\|").replace('<', "\\<"))
        };
        let rows: String = command.get_arguments().filter(|it| !it.is_hide_set()).map(row).collect();
        if !rows.is_empty() {
            *page += &format!("\n| Argument | |\n| --- | --- |\n{rows}");
        }
        command.get_subcommands().for_each(|part| describe(part, &path, page));
    }

    #[test]
    fn the_reference_is_made_from_the_arguments() {
        let mut page = String::new();
        describe(&Cli::command(), "", &mut page);
        forgecrew_testkit::reference::holds("command-line.md", "arguments", &page);
    }
}
