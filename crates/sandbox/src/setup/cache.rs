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
use crate::port::Layout;
use crate::{SandboxError, files};

const MOST_RESULTS: usize = 3;
/// Dependencies that no file pins move on, and so do a machine's toolchains.
const LONGEST_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

const LOCK: &str = "lock";
const NEW: &str = "new";
/// Within a result: the site as `setup` left it, the paths that it added to the workspace, each ended by NUL, and what
/// it rests on.
const SITE: &str = "site";
const CREATED: &str = "created";
const INPUTS: &str = "inputs.json";

/// All its methods block.
#[derive(Clone)]
pub struct Shelf(pub PathBuf);

/// A result, which stays on its shelf while this exists.
pub struct Kept {
    folder: PathBuf,
    pub inputs: Inputs,
    /// Of what was added to the workspace, only installed packages are copied, and nothing that was built.
    only_packages: bool,
    _lock: File,
}

impl Shelf {
    pub fn find(&self, key: &str) -> Option<Kept> {
        let (folder, lock) = (self.0.join(key), File::open(self.0.join(LOCK)).ok()?);
        lock.lock_shared().ok()?;
        if !folder.join(CREATED).is_file() || files::age(&folder) >= LONGEST_KEPT {
            return None;
        }
        let inputs = serde_json::from_slice(&fs::read(folder.join(INPUTS)).ok()?).ok()?;
        Some(Kept { folder, inputs, only_packages: false, _lock: lock })
    }

    /// Moves a site here in which nothing runs any more.
    pub fn put(&self, key: &str, site: &Layout, created: &[PathBuf], inputs: &Inputs) -> Result<(), SandboxError> {
        let created: Vec<u8> = created.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let put = || {
            let (_lock, new) = (self.lock()?, self.0.join(NEW));
            files::remove(&new)?;
            fs::create_dir(&new)?;
            fs::rename(&site.0, new.join(SITE))?;
            fs::write(new.join(INPUTS), serde_json::to_vec(inputs)?)?;
            fs::write(new.join(CREATED), created)?;
            // An older result with this key stops counting before it is taken apart.
            let _ = fs::remove_file(self.0.join(key).join(CREATED));
            files::remove(&self.0.join(key))?;
            fs::rename(new, self.0.join(key))
        };
        put().map_err(SandboxError::files("keep the result of `setup` in", &self.0))?;
        self.keep_newest(MOST_RESULTS)
    }

    /// Newest first.
    pub fn results(&self) -> Vec<PathBuf> {
        let names = files::names(&self.0).into_iter().filter(|name| name != LOCK && name != NEW);
        let mut results: Vec<_> = names.map(|name| self.0.join(name)).collect();
        results.sort_by_cached_key(|folder| files::age(folder));
        results
    }

    pub fn keep_newest(&self, count: usize) -> Result<(), SandboxError> {
        let remove = |folder: &PathBuf| {
            let (_lock, aside) = (self.lock()?, self.0.join(NEW));
            files::remove(&aside)?;
            match fs::rename(folder, &aside) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                moved => moved.and_then(|()| files::remove(&aside)),
            }
        };
        self.results().iter().skip(count).try_for_each(remove).map_err(SandboxError::files("clear", &self.0))
    }

    fn lock(&self) -> io::Result<File> {
        files::create_private(&self.0)?;
        let lock = File::create(self.0.join(LOCK))?;
        lock.lock().map(|()| lock)
    }
}

impl Kept {
    pub fn with_only_packages(self) -> Self {
        Self { only_packages: true, ..self }
    }

    /// Blocking. Returns the paths that it added to the site's workspace.
    pub fn copy_to(&self, site: &Layout, is_on_the_machine: bool) -> Result<Vec<PathBuf>, SandboxError> {
        let kept = Layout(self.folder.join(SITE));
        let copy = || -> io::Result<_> {
            // That folder comes first on PATH, so no install script gets to make it.
            let has_python = is_on_the_machine && needs_private_python(&self.inputs.commands);
            let in_home = files::names(&kept.home()).into_iter().filter(|name| has_python || name != PRIVATE_PYTHON);
            files::graft(&kept.0, &site.0, in_home.map(|name| Path::new("home").join(name)).collect())?;

            let list = fs::read(self.folder.join(CREATED))?;
            let created = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
            let mut created: Vec<PathBuf> = created.map(|path| OsStr::from_bytes(path).into()).collect();
            if self.only_packages {
                created.retain(|path| holds_packages(&kept.workspace().join(path)));
            }
            files::graft(&kept.workspace(), &site.workspace(), created)
        };
        copy().map_err(SandboxError::files("copy the result of `setup` to", &site.0))
    }
}

fn holds_packages(folder: &Path) -> bool {
    ["node_modules", "vendor"].iter().any(|name| folder.ends_with(name)) || folder.join("pyvenv.cfg").exists()
}
