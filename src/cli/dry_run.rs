//! `forgecrew doctor --repo`: shows each stage of a dry run as it ends, and then the settings that a run would use.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use console::style;

use super::doctor::show;
use super::find_commands::offer_a_search;
use super::forges::single_forge;
use super::{Exit, Installation, local_repo, local_user, print, say, tell};
use crate::engine::admin::dry_run::{DryRunStage, dry_run};
use forgecrew_config::{MAX_BYTES, RepoConfig, SandboxKind, read_text};
use forgecrew_domain::ids::RepoKey;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_forge::Local;

struct Rehearsal {
    is_sound: bool,
    /// What is wrong with commands that no person has chosen.
    trouble_for_an_agent: Vec<String>,
}

pub(super) async fn main(
    mut installation: Installation,
    folder: &Path,
    sandbox: Option<SandboxKind>,
    wants_the_agent: bool,
) -> Result<Exit> {
    let (repo, found) = local_repo(folder)?;
    let file = found.root.join(RepoConfig::FILE);
    let settings = if file.symlink_metadata().is_ok() { read_text(&file, MAX_BYTES)? } else { String::new() };
    if found.dirty {
        tell("The rehearsal takes .crew/config.toml as it is on disk, and all other files from HEAD.");
    }
    let mut rehearsal = rehearse(&installation, &repo, &settings, sandbox, wants_the_agent).await?;
    if !rehearsal.trouble_for_an_agent.is_empty() {
        let trouble = rehearsal.trouble_for_an_agent.join("\n\n");
        match offer_a_search(&mut installation, &repo, &trouble, sandbox, wants_the_agent).await? {
            Some(Exit::Done) => rehearsal = rehearse(&installation, &repo, &settings, sandbox, false).await?,
            Some(exit) => return Ok(exit),
            None => {}
        }
    }
    Ok(if rehearsal.is_sound { Exit::Done } else { Exit::Failed })
}

async fn rehearse(
    installation: &Installation,
    repo: &RepoKey,
    settings: &str,
    sandbox: Option<SandboxKind>,
    wants_the_agent: bool,
) -> Result<Rehearsal> {
    let forges = single_forge(&repo.forge, Arc::new(Local::new()));
    let engine = installation.engine(installation.models(), forges).await?;
    let mut is_sound = true;
    let mut trouble = Vec::new();
    let mut report = |stage: DryRunStage| {
        trouble.extend(stage.trouble_with_the_commands(wants_the_agent));
        if !stage.found.is_empty() {
            is_sound &=
                show(&format!("{} ({:.1} s)", stage.name, stage.took.as_secs_f64()), &stage.found).unwrap_or(false);
        }
    };
    let result = dry_run(&engine, (repo.clone(), local_user()), settings, sandbox, &mut report).await?;
    if !result.completed_settings.is_empty() {
        print(format!("\n{}", style(format!("# {}, as a run would take it", RepoConfig::FILE)).bold()))?;
        say(&for_terminal(&result.completed_settings))?;
    }
    Ok(Rehearsal { is_sound, trouble_for_an_agent: if result.may_search_for_commands { trouble } else { Vec::new() } })
}
