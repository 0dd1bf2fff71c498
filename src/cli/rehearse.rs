//! `forgecrew doctor --repo`: shows each stage of a rehearsal as it ends, and then the settings that a run would use.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use console::style;

use super::doctor::show;
use super::{Exit, Installation, local_repo, local_user, print, say, tell};
use crate::engine::{Forges, Stage};
use forgecrew_config::{MAX_BYTES, RepoConfig, SandboxKind, read_text};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_forge::Local;

pub async fn main(installation: Installation, folder: &Path, sandbox: Option<SandboxKind>) -> Result<Exit> {
    let (repo, found) = local_repo(folder)?;
    let file = found.root.join(RepoConfig::FILE);
    let settings = if file.symlink_metadata().is_ok() { read_text(&file, MAX_BYTES)? } else { String::new() };
    if found.dirty {
        tell("The rehearsal takes .crew/config.toml as it is on disk, and all other files from HEAD.");
    }
    let forges = Forges::from([(repo.forge.clone(), Arc::new(Local::new()) as _)]);
    let (engine, mut sound) = (installation.engine(installation.models(), forges).await?, true);
    let mut report = |Stage { name, found, took }| {
        if !found.is_empty() {
            sound &= show(&format!("{name} ({:.1} s)", took.as_secs_f64()), &found).unwrap_or(false);
        }
    };
    let completed = engine.rehearse((repo, local_user()), &settings, sandbox, &mut report).await?;
    if !completed.is_empty() {
        print(format!("\n{}", style(format!("# {}, as a run would take it", RepoConfig::FILE)).bold()))?;
        say(&for_terminal(&completed))?;
    }
    Ok(if sound { Exit::Done } else { Exit::Failed })
}
