//! `forgecrew policy`: judges one command, and shows and revokes a local repository's saved rules.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Exit, Installation, local_repo, local_user, print, tell};
use crate::engine::repositories::settings::settings_on_disk;
use crate::engine::runtime::logs::rules_of;
use forgecrew_config::RepoConfig;
use forgecrew_config::SettingsFile;
use forgecrew_domain::action::Action;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::people::Role;
use forgecrew_domain::policy::{Context, Decision, decide};
use forgecrew_domain::sandbox_kind::SandboxKind;
use forgecrew_sandbox::workspace::links_out;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Say whether an agent could run a command, with the current folder as its workspace
    Check(Check),
    /// List the rules that "always" has saved for a repository on disk
    Rules(Repo),
    /// Take back a saved rule
    Revoke {
        /// The rule, as `policy rules` shows it
        #[arg(required = true)]
        rule: Vec<String>,
        #[command(flatten)]
        repo: Repo,
    },
}

#[derive(clap::Args)]
pub(super) struct Check {
    /// Rules in the form of .crew/config.toml [default: that file, if present]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// auto, bubblewrap, docker or none
    #[arg(long, value_name = "KIND", default_value = "auto")]
    sandbox: SandboxKind,
    /// Judge as on autopilot
    #[arg(long)]
    autopilot: bool,
    /// On one line
    #[arg(long)]
    json: bool,
    /// The command, best as one quoted string
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

#[derive(clap::Args)]
pub(super) struct Repo {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
}

pub(super) async fn main(installation: impl FnOnce() -> Result<Installation>, command: Command) -> Result<Exit> {
    let (folder, revoke) = match command {
        Command::Check(args) => return check(args),
        Command::Rules(Repo { repo }) => (repo, None),
        Command::Revoke { rule, repo } => (repo.repo, Some(rule.join(" "))),
    };
    let store = installation()?.store().await?;
    let (repo, _) = local_repo(&folder)?;
    let saved = rules_of(&store, &repo).await?;
    match revoke {
        None if saved.is_empty() => tell("No rules are saved for this repository."),
        None => {
            saved.iter().try_for_each(|saved| print(for_terminal(&format!("{}  (by {})", saved.rule, saved.by))))?
        }
        Some(rule) => {
            ensure!(
                saved.iter().any(|saved| saved.rule == rule),
                "`{rule}` is not a saved rule. `forgecrew policy rules` lists them."
            );
            let mut tx = store.begin().await?;
            tx.append_for_repo(&repo, &[RepoEvent::RuleRevoked { rule: rule.as_str().into(), by: local_user().login }])
                .await?;
            tx.commit().await?;
            print(format!("`{rule}` is no longer allowed without asking."))?;
        }
    }
    Ok(Exit::Done)
}

fn check(args: Check) -> Result<Exit> {
    let usual = Path::new(RepoConfig::FILE);
    let config = match &args.rules {
        Some(file) => settings_on_disk(Path::new("."), &SettingsFile::load(file)?)?,
        None if usual.exists() => settings_on_disk(Path::new("."), &SettingsFile::load(usual)?)?,
        None => RepoConfig::default(),
    };
    let folder = std::env::current_dir()?;
    let sandboxed = args.sandbox != SandboxKind::None;
    let autopilot = args.autopilot || config.autopilot;
    let context = Context {
        role: Role::Developer,
        rules: &config.rules,
        saved: &[],
        sandboxed,
        autopilot,
        viewers_task: false,
        workspace: &folder.to_string_lossy(),
        links_out: &if sandboxed || autopilot { Vec::new() } else { links_out(&folder)? },
        imported: &[],
        approved_by: None,
    };
    let (decision, reason) = match decide(
        &Action::Command { command: args.command.join(" ").into(), seconds: None, keeps_running: false },
        &context,
    ) {
        Decision::Allow { reason, .. } => ("allow", reason),
        Decision::Ask(ask) => ("ask", ask.reason.to_string()),
        Decision::Deny { reason } => ("deny", reason),
    };
    let verdict = json!({ "decision": decision, "reason": reason });
    print(if args.json { verdict.to_string() } else { format!("{verdict:#}") })?;
    Ok(Exit::Done)
}
