//! A runner's base folder, and the key in it.

use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::Options;
use forgecrew_plumbing::random;

const KEY_FILE: &str = "device.json";

/// The key is kept with its server's address, so that it is never shown to another.
#[derive(Serialize, Deserialize)]
pub(super) struct Device {
    pub server: String,
    pub key: String,
    /// The options of the runner's last start.
    pub(super) options: Options,
}

impl Device {
    pub(super) fn new(server: String) -> Self {
        Self { server, key: hex::encode(random::bytes::<32>()), options: Options::default() }
    }
}

/// The folder that a runner works in, locked against other runners.
pub(super) struct BaseFolder {
    pub folder: PathBuf,
    _lock: File,
}

impl BaseFolder {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        let unusable = |error| anyhow!("{} cannot be used: {error}. Give another --base.", folder.display());
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(unusable)?;
        // A runner deletes what is in `sites` and `mirrors`, so the folder must not be the bot's or anyone else's.
        let lock = folder.join("runner.lock");
        if !lock.exists()
            && fs::read_dir(folder).map_err(unusable)?.flatten().any(|entry| entry.file_name() != "lost+found")
        {
            bail!("{} holds other files. Give --base an empty or a new folder.", folder.display());
        }
        let lock = File::create(lock).map_err(unusable)?;
        lock.try_lock()
            .map_err(|_| anyhow!("Another runner works in {}. Give this one its own --base.", folder.display()))?;
        Ok(Self { folder: folder.canonicalize().map_err(unusable)?, _lock: lock })
    }

    /// Only its owner can read the file.
    pub(super) fn save_device(&self, device: &Device) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&serde_json::to_vec(device)?)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(KEY_FILE))?;
        Ok(())
    }

    pub(super) fn forget_device(&self) -> Result<()> {
        Ok(fs::remove_file(self.folder.join(KEY_FILE))?)
    }
}

pub(super) fn load(folder: &Path) -> Result<Option<Device>> {
    let file = folder.join(KEY_FILE);
    match fs::read(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        bytes => {
            let device = bytes.ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
            device.with_context(|| {
                format!("{} cannot be read. Check its owner, or delete it and pair again.", file.display())
            })
        }
    }
}
