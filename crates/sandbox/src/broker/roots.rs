//! The two folders under which the broker mounts anything.

use std::path::{Path, PathBuf};

use super::Location;
use forgecrew_domain::environment::Root;

/// Both paths have their links resolved, and neither lies within the other.
#[derive(Clone, Debug)]
pub struct Roots {
    pub(super) managed: Option<PathBuf>,
    pub(super) mounted: Option<PathBuf>,
}

impl Roots {
    pub fn new(managed: Option<&Path>, mounted: Option<&Path>) -> Result<Self, String> {
        let managed = managed.map(|path| real_path(Root::Managed, path)).transpose()?;
        let mounted = mounted.map(|path| real_path(Root::Mounted, path)).transpose()?;
        match (managed, mounted) {
            (None, None) => Err("Give --managed-root, which is the folder `sites` in the server's data folder.".into()),
            (Some(one), Some(other)) if one.starts_with(&other) || other.starts_with(&one) => {
                Err("--managed-root and --mounted-root overlap. Give each a folder of its own.".into())
            }
            (managed, mounted) => Ok(Self { managed, mounted }),
        }
    }

    pub(super) fn all(&self) -> Vec<PathBuf> {
        self.managed.iter().chain(&self.mounted).cloned().collect()
    }

    /// Returns the folder to mount, which must be a real folder directly within its own root.
    pub(super) fn locate(&self, location: &Location) -> Result<PathBuf, String> {
        let (flag, root, segment) = match location {
            Location::Managed(segment) => (Root::Managed.flag(), &self.managed, segment),
            Location::Mounted(segment) => (Root::Mounted.flag(), &self.mounted, segment),
            Location::Unavailable(reason) => return Err(format!("The workspace is unavailable: {reason}")),
        };
        let root =
            root.as_ref().ok_or_else(|| format!("The broker was started without {flag}, which this mode needs."))?;
        let folder = root.join(segment.as_str());
        match folder.canonicalize() {
            Ok(real) if real == folder && real.is_dir() => Ok(folder),
            Ok(_) => {
                Err(format!("`{segment}` in the broker's {flag} is a link or a file, and only a folder is mounted."))
            }
            Err(cause) => Err(format!(
                "The broker cannot find `{segment}` in its {flag} ({cause}). It has to see the same folder as the server."
            )),
        }
    }
}

fn real_path(root: Root, path: &Path) -> Result<PathBuf, String> {
    let mut real = path.canonicalize().ok();
    // The server makes the managed root when it first needs it, so that one may not exist yet.
    if real.is_none() && root == Root::Managed {
        real = real_path_through_parent(path);
    }
    match real {
        Some(real) if real.parent().is_some() && !real.is_file() => Ok(real),
        _ => Err(format!("{} names {}, which is no folder that can be used.", root.flag(), path.display())),
    }
}

fn real_path_through_parent(path: &Path) -> Option<PathBuf> {
    let parent = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
    Some(parent.join(path.file_name()?))
}
