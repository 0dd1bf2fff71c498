//! A folder of results of `setup`, each under its key. A result is put there by a rename, so it is whole or absent.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use super::port::Layout;
use super::{SandboxError, files};

const MOST_RESULTS: usize = 3;
/// Dependencies that no file pins move on, and so do a machine's toolchains.
const LONGEST_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

const LOCK: &str = "lock";
const NEW: &str = "new";
/// Within a result: the site as `setup` left it, and the paths that it added to the workspace, each ended by NUL.
const SITE: &str = "site";
const CREATED: &str = "created";

/// All its methods block.
#[derive(Clone)]
pub struct Shelf(pub PathBuf);

/// A result, which stays on its shelf while this exists.
pub struct Kept {
    folder: PathBuf,
    _lock: File,
}

impl Shelf {
    pub fn find(&self, key: &str) -> Option<Kept> {
        let (folder, lock) = (self.0.join(key), File::open(self.0.join(LOCK)).ok()?);
        lock.lock_shared().ok()?;
        (folder.join(CREATED).is_file() && files::age(&folder) < LONGEST_KEPT).then_some(Kept { folder, _lock: lock })
    }

    /// Moves a site here in which nothing runs any more.
    pub fn put(&self, key: &str, site: &Layout, created: &[PathBuf]) -> Result<(), SandboxError> {
        let created: Vec<u8> = created.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        let put = || {
            let (_lock, new) = (self.lock()?, self.0.join(NEW));
            files::remove(&new)?;
            fs::create_dir(&new)?;
            fs::rename(&site.0, new.join(SITE))?;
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
    /// Blocking. Returns the paths that it added to the site's workspace.
    pub fn copy_to(&self, site: &Layout) -> Result<Vec<PathBuf>, SandboxError> {
        let kept = Layout(self.folder.join(SITE));
        let copy = || -> io::Result<_> {
            files::graft(&kept.0, &site.0, vec!["home".into()])?;
            let list = fs::read(self.folder.join(CREATED))?;
            let created = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
            let created = created.map(|path| OsStr::from_bytes(path).into()).collect();
            files::graft(&kept.workspace(), &site.workspace(), created)
        };
        copy().map_err(SandboxError::files("copy the result of `setup` to", &site.0))
    }
}
