//! The master keys under which credentials are stored. None of them is in the database.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use forgecrew_plumbing::random;

const FILE: &str = "secret.key";

pub(crate) type Fingerprint = [u8; 8];

pub(crate) struct MasterKey(pub(crate) [u8; 32]);

impl MasterKey {
    pub(crate) fn new(text: &str) -> Self {
        Self(Sha256::digest(text.trim()).into())
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let hash = Sha256::new().chain_update("forgecrew master key").chain_update(self.0).finalize();
        std::array::from_fn(|index| hash[index])
    }
}

/// Where the keys are. Files are read at each use, so a running server follows a rotation.
pub struct SecretKey {
    given: Option<SecretString>,
    old: Option<SecretString>,
    folder: PathBuf,
}

impl SecretKey {
    pub const VARIABLE: &str = "FORGECREW_SECRET_KEY";
    pub const OLD_VARIABLE: &str = "FORGECREW_OLD_SECRET_KEY";

    pub fn new(given: Option<SecretString>, data_dir: &Path) -> Self {
        Self { given, old: None, folder: data_dir.into() }
    }

    pub fn with_old(self, old: Option<SecretString>) -> Self {
        Self { old, ..self }
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    /// Returns the key with which credentials are sealed now. Its file is made when it is first needed.
    pub(crate) fn current(&self) -> io::Result<MasterKey> {
        if let Some(given) = &self.given {
            return Ok(MasterKey::new(given.expose_secret()));
        }
        let file = self.folder.join(FILE);
        if !file.exists() {
            // If another process gets there first, its file stays.
            self.write(FILE, &new_key(), IfItExists::Keep)?;
        }
        Ok(MasterKey::new(&std::fs::read_to_string(file)?))
    }

    pub fn fingerprint(&self) -> io::Result<String> {
        Ok(hex::encode(self.current()?.fingerprint()))
    }

    /// Returns every key that may open a credential: the given ones, the file's, and the retired ones beside it.
    pub(crate) fn all(&self) -> Vec<MasterKey> {
        let given = self.given.iter().chain(&self.old).map(|key| MasterKey::new(key.expose_secret()));
        given.chain(self.on_disk().iter().map(|key| MasterKey::new(key))).collect()
    }

    /// Reads the keys in the data folder, the current one first, for a backup that is to hold them.
    pub fn on_disk(&self) -> Vec<String> {
        let files = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let files = files.filter(|file| file.file_name().to_string_lossy().starts_with(FILE));
        let mut paths: Vec<_> = files.map(|file| file.path()).collect();
        paths.sort();
        paths.iter().filter_map(|path| std::fs::read_to_string(path).ok()).collect()
    }

    /// Saves keys that `on_disk` has read. The first becomes the current key, unless there is one already.
    pub fn keep(&self, keys: &[String]) -> io::Result<()> {
        for key in keys {
            self.write(FILE, key, IfItExists::Keep)?;
            let fingerprint = hex::encode(MasterKey::new(key).fingerprint());
            if fingerprint != self.fingerprint()? {
                self.write(&format!("{FILE}.{fingerprint}"), key, IfItExists::Keep)?;
            }
        }
        Ok(())
    }

    /// Puts a new key in the file. The one that it held is kept beside it, in the file that is returned.
    pub fn renew(&self) -> io::Result<PathBuf> {
        let retired = format!("{FILE}.{}", self.fingerprint()?);
        self.write(&retired, &std::fs::read_to_string(self.folder.join(FILE))?, IfItExists::Keep)?;
        self.write(FILE, &new_key(), IfItExists::Replace)?;
        Ok(self.folder.join(retired))
    }

    fn write(&self, name: &str, key: &str, if_it_exists: IfItExists) -> io::Result<()> {
        // Only its owner can read a temporary file.
        let mut temporary = tempfile::NamedTempFile::new_in(&self.folder)?;
        writeln!(temporary, "{}", key.trim())?;
        temporary.as_file().sync_all()?;
        let file = self.folder.join(name);
        let persisted = match if_it_exists {
            IfItExists::Replace => temporary.persist(file),
            IfItExists::Keep => temporary.persist_noclobber(file),
        };
        match persisted {
            Err(failed) if failed.error.kind() != io::ErrorKind::AlreadyExists => Err(failed.error),
            _ => std::fs::File::open(&self.folder)?.sync_all(),
        }
    }
}

enum IfItExists {
    Keep,
    Replace,
}

fn new_key() -> String {
    hex::encode(random::bytes::<32>())
}
