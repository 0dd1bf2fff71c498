//! `forgecrew redact`: erases a secret that someone pasted.

use anyhow::{Result, ensure};

use super::messages::SecretErased;
use super::{Exit, Installation, print, prompt};
use crate::engine::admin::erasing::erase_from_files;
use crate::engine::repositories::forges::Forges;
use crate::knowledge;
use forgecrew_crew::Render;
use forgecrew_domain::decoding::without_bom;

/// Anything shorter would turn up in text where it is no secret.
const SHORTEST: usize = 8;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The text to erase [default: read from standard input, which keeps it out of the shell's history]
    secret: Option<String>,
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let secret = match args.secret {
        Some(secret) => secret,
        None => prompt::secret("The secret to erase (it is not shown):")?,
    };
    let secret = without_bom(&secret).trim().replace("\r\n", "\n");
    ensure!(
        secret.len() >= SHORTEST,
        "Give at least {SHORTEST} characters: erasing cannot be undone, and less would hit other text too."
    );
    ensure!(
        installation.store_as_it_is().await?.has_been_used().await?,
        "There is nothing to erase: this database has never been used. Check --config and --data-dir."
    );
    let engine = installation.engine(installation.models(), Forges::default()).await?;
    let store = &engine.store;
    let checkpoints = erase_from_files(&engine, &secret).await?;
    let erased = store.redact(&secret).await?;
    knowledge::update_all_runs(store).await?;
    store.drop_old_pages().await?;
    let logs: Vec<_> = erased.logs.iter().map(ToString::to_string).collect();
    print(SecretErased { texts: erased.texts, logs, checkpoints }.render())?;
    Ok(Exit::Done)
}
