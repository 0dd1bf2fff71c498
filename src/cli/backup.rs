//! `forgecrew backup` and `restore`, with a file or with S3.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;

use super::bucket::Object;
use super::{Exit, Installation, log, say};
use crate::knowledge;
use forgecrew_store::{BackupError, BackupHeader, SecretKey, Store, StoreError};

#[derive(clap::Args)]
pub(super) struct Backup {
    /// A file, which replaces an earlier backup once it is whole, or s3://BUCKET/KEY
    file: String,
    /// Put the data folder's master key in too; whoever has the backup can then read all credentials
    #[arg(long)]
    with_key: bool,
}

#[derive(clap::Args)]
pub(super) struct Restore {
    /// A file, or s3://BUCKET/KEY
    file: String,
    /// Leave out the stored credentials that the master key does not open, as when that is lost
    #[arg(long)]
    without_credentials: bool,
}

impl Installation {
    pub(super) async fn store_as_it_is(&self) -> Result<Store, StoreError> {
        let lease = Duration::from_secs(self.config.lease_seconds);
        Store::open_as_it_is(&self.data_dir, self.config.database.as_ref(), self.scrubber.clone(), lease).await
    }
}

pub(super) async fn back_up(installation: Installation, Backup { file, with_key }: Backup) -> Result<Exit> {
    let object = Object::at(&file)?;
    let store = installation.store_as_it_is().await?;
    let key = installation.secret_key();
    ensure!(
        !with_key || !key.is_given(),
        "The master key is in {}, which is yours to keep. Leave out --with-key.",
        SecretKey::VARIABLE
    );
    if object.is_none() {
        check_what_is_replaced(&file, with_key)?;
    }
    let folder = match object {
        Some(_) => installation.data_dir.clone(),
        None => std::path::absolute(&file)?.parent().unwrap_or(Path::new("/")).into(),
    };
    let unwritable = |error: std::io::Error| anyhow!("Cannot write {file}: {}. Check its folder.", error.kind());
    // Only its owner can read a temporary file.
    let new = NamedTempFile::new_in(&folder).map_err(unwritable)?;
    let mut packed = GzEncoder::new(BufWriter::new(new.as_file()), Compression::fast());
    let rows = store.back_up(&mut packed, if with_key { key.on_disk() } else { Vec::new() }).await?;
    packed.finish()?.flush()?;
    new.as_file().sync_all()?;

    let size = indicatif::HumanBytes(new.as_file().metadata()?.len());
    match object {
        Some(object) => object.put(new.reopen()?).await?,
        None => {
            new.persist(&file).map_err(|failed| unwritable(failed.error))?;
            File::open(folder)?.sync_all()?;
        }
    }
    store.record_a_backup(rows).await?;
    say(&format!("Backed up {rows} rows of {} to {file} ({size}).", store.name()))?;
    if !with_key && !store.credentials().await?.is_empty() {
        let place = if key.is_given() {
            SecretKey::VARIABLE.into()
        } else {
            installation.data_dir.join("secret.key").display().to_string()
        };
        say(&format!(
            "Its credentials and its receipt key open only with the master key, which is not in it. Keep a copy of {place}."
        ))?;
    }
    Ok(Exit::Done)
}

fn check_what_is_replaced(file: &str, with_key: bool) -> Result<()> {
    if !std::fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() > 0) {
        return Ok(());
    }
    let header =
        File::open(file).ok().and_then(|old| BackupHeader::at_the_start_of(&mut BufReader::new(GzDecoder::new(old))));
    let header =
        header.ok_or_else(|| anyhow!("{file} exists and is no backup, so it is not replaced. Give another name."))?;
    ensure!(
        with_key || header.keys.is_empty(),
        "{file} holds the master key, which this backup would not. Add --with-key, or give another name."
    );
    Ok(())
}

pub(super) async fn restore(
    installation: Installation,
    Restore { file, without_credentials }: Restore,
) -> Result<Exit> {
    let object = Object::at(&file)?;
    let unreadable = |error: std::io::Error| anyhow!("Cannot read {file}: {}. Check the path.", error.kind());
    let local = match object {
        Some(_) => None,
        None => Some(File::open(&file).map_err(unreadable)?),
    };
    let store = installation.store_as_it_is().await?;
    let key = installation.secret_key();
    let mut packed = local.map_or_else(|| tempfile::tempfile_in(&installation.data_dir), Ok)?;
    if let Some(object) = object {
        object.get(&mut packed).await?;
        packed.rewind()?;
    }
    let mut unpacked = BufReader::new(GzDecoder::new(packed));
    let (header, left_out) = match store.restore(&mut unpacked, &key, without_credentials).await {
        Err(BackupError::Store(error)) => return Err(error.into()),
        restored => restored?,
    };
    say(&format!("Restored the backup of {} UTC into {}.", header.at.strftime("%F %R"), store.name()))?;
    if key.is_given() && !header.keys.is_empty() {
        say(
            "! Its master key is in this data folder alone. Run `forgecrew credentials rotate` here before another replica starts.",
        )?;
    }
    say("A runner that was revoked since, a key that was rotated and text that was erased are back. Do those again.")?;

    let exit = log::verify(&store, store.logs().await?, false).await?;
    for credential in left_out {
        say(&format!("! Left out, and has to be made anew: {credential}."))?;
    }
    if exit == Exit::Done {
        knowledge::update_all_runs(&store).await?;
    }
    Ok(exit)
}
