//! A folder of results of `setup`, each under its key. A result is put there by a rename, so it is whole or absent.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::inputs::Inputs;
use super::needs_private_python;
use crate::host::PRIVATE_PYTHON;
use crate::layout::SandboxLayout;
use crate::{SandboxError, files};

const MAX_RESULTS: usize = 3;
/// A result expires, since dependencies that no file pins move on, and so do a machine's toolchains.
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 3600);

const LOCK: &str = "lock";
const NEW: &str = "new";
/// This folder of a result is the sandbox's folder as `setup` left it.
const SANDBOX_FOLDER: &str = "site";
/// This file of a result lists the paths that `setup` added to the workspace, each ended by NUL.
const CREATED: &str = "created";
const INPUTS: &str = "inputs.json";

/// The folder of one cache. All its methods block.
#[derive(Clone)]
pub(crate) struct SetupCache(pub PathBuf);

/// A result of `setup`. It holds a shared lock, so the result stays in its cache while this exists.
pub(crate) struct CachedSetup {
    folder: PathBuf,
    pub inputs: Inputs,
    /// If this is set, only installed packages are copied to a workspace, and nothing that was built.
    only_packages: bool,
    _lock: File,
}

impl SetupCache {
    pub(crate) fn find(&self, key: &str) -> Option<CachedSetup> {
        let folder = self.0.join(key);
        let lock = File::open(self.0.join(LOCK)).ok()?;
        lock.lock_shared().ok()?;
        if !folder.join(CREATED).is_file() || files::age(&folder) >= MAX_AGE {
            return None;
        }
        let inputs = serde_json::from_slice(&fs::read(folder.join(INPUTS)).ok()?).ok()?;
        Some(CachedSetup { folder, inputs, only_packages: false, _lock: lock })
    }

    /// Moves a sandbox's folder into the cache. Nothing may run in that sandbox any more.
    pub(crate) fn put(
        &self,
        key: &str,
        layout: &SandboxLayout,
        created: &[PathBuf],
        inputs: &Inputs,
    ) -> Result<(), SandboxError> {
        let created: Vec<u8> = created.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let put = || {
            let _lock = self.lock_exclusively()?;
            let new = self.0.join(NEW);
            files::remove(&new)?;
            fs::create_dir(&new)?;
            fs::rename(&layout.0, new.join(SANDBOX_FOLDER))?;
            fs::write(new.join(INPUTS), serde_json::to_vec(inputs)?)?;
            fs::write(new.join(CREATED), created)?;
            // An older result with this key stops counting before it is taken apart.
            let _ = fs::remove_file(self.0.join(key).join(CREATED));
            files::remove(&self.0.join(key))?;
            fs::rename(new, self.0.join(key))
        };
        put().map_err(SandboxError::files("keep the result of `setup` in", &self.0))?;
        self.keep_newest(MAX_RESULTS)
    }

    /// Returns the folders of all results, the newest first.
    pub(crate) fn results(&self) -> Vec<PathBuf> {
        let names = files::names(&self.0).into_iter().filter(|name| name != LOCK && name != NEW);
        let mut results: Vec<_> = names.map(|name| self.0.join(name)).collect();
        results.sort_by_cached_key(|folder| files::age(folder));
        results
    }

    pub(crate) fn keep_newest(&self, count: usize) -> Result<(), SandboxError> {
        for folder in self.results().iter().skip(count) {
            self.remove(folder).map_err(SandboxError::files("clear", &self.0))?;
        }
        Ok(())
    }

    /// The result is moved aside first, so that a half-removed one is never found.
    fn remove(&self, folder: &Path) -> io::Result<()> {
        let _lock = self.lock_exclusively()?;
        let aside = self.0.join(NEW);
        files::remove(&aside)?;
        match fs::rename(folder, &aside) {
            Ok(()) => files::remove(&aside),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn lock_exclusively(&self) -> io::Result<File> {
        files::create_private(&self.0)?;
        let lock = File::create(self.0.join(LOCK))?;
        lock.lock().map(|()| lock)
    }
}

impl CachedSetup {
    pub(crate) fn with_only_packages(self) -> Self {
        Self { only_packages: true, ..self }
    }

    /// Copies the result into a new sandbox, and returns the paths that it added to the workspace. This blocks.
    pub(crate) fn copy_to(
        &self,
        layout: &SandboxLayout,
        is_on_the_machine: bool,
    ) -> Result<Vec<PathBuf>, SandboxError> {
        let source = SandboxLayout(self.folder.join(SANDBOX_FOLDER));
        let copy = || -> io::Result<_> {
            // The private Python comes first on PATH, so it is copied only if we made it, and not an install script.
            let has_python = is_on_the_machine && needs_private_python(&self.inputs.commands);
            let in_home = files::names(&source.home()).into_iter().filter(|name| has_python || name != PRIVATE_PYTHON);
            files::graft(&source.0, &layout.0, in_home.map(|name| Path::new("home").join(name)).collect())?;

            let list = fs::read(self.folder.join(CREATED))?;
            let created = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
            let mut created: Vec<PathBuf> = created.map(|path| OsStr::from_bytes(path).into()).collect();
            if self.only_packages {
                created.retain(|path| holds_packages(&source.workspace().join(path)));
            }
            files::graft(&source.workspace(), &layout.workspace(), created)
        };
        copy().map_err(SandboxError::files("copy the result of `setup` to", &layout.0))
    }
}

fn holds_packages(folder: &Path) -> bool {
    ["node_modules", "vendor"].iter().any(|name| folder.ends_with(name)) || folder.join("pyvenv.cfg").exists()
}
