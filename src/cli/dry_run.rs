//! `forgecrew doctor --repo`: shows each stage of a dry run as it ends, and then the settings that a run would use.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use console::style;

use super::doctor::show;
use super::forges::single_forge;
use super::{Exit, Installation, local_repo, local_user, print, say, tell};
use crate::engine::admin::dry_run::{DryRunStage, dry_run};
use forgecrew_config::{MAX_BYTES, RepoConfig, SandboxKind, read_text};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_forge::Local;

pub(super) async fn main(installation: Installation, folder: &Path, sandbox: Option<SandboxKind>) -> Result<Exit> {
    let (repo, found) = local_repo(folder)?;
    let file = found.root.join(RepoConfig::FILE);
    let settings = if file.symlink_metadata().is_ok() { read_text(&file, MAX_BYTES)? } else { String::new() };
    if found.dirty {
        tell("The rehearsal takes .crew/config.toml as it is on disk, and all other files from HEAD.");
    }
    let forges = single_forge(&repo.forge, Arc::new(Local::new()));
    let engine = installation.engine(installation.models(), forges).await?;
    let mut sound = true;
    let mut report = |DryRunStage { name, found, took }| {
        if !found.is_empty() {
            sound &= show(&format!("{name} ({:.1} s)", took.as_secs_f64()), &found).unwrap_or(false);
        }
    };
    let completed = dry_run(&engine, (repo, local_user()), &settings, sandbox, &mut report).await?;
    if !completed.is_empty() {
        print(format!("\n{}", style(format!("# {}, as a run would take it", RepoConfig::FILE)).bold()))?;
        say(&for_terminal(&completed))?;
    }
    Ok(if sound { Exit::Done } else { Exit::Failed })
}
