//! The two folders under which the broker mounts anything.

use std::path::{Path, PathBuf};

use super::Location;
use forgecrew_domain::environment::Root;

/// Real paths, of which neither lies within the other.
#[derive(Clone, Debug)]
pub struct Roots {
    pub(super) managed: Option<PathBuf>,
    pub(super) mounted: Option<PathBuf>,
}

impl Roots {
    pub fn new(managed: Option<&Path>, mounted: Option<&Path>) -> Result<Self, String> {
        let real = |root: Root, path: Option<&Path>| {
            let Some(path) = path else { return Ok(None) };
            // The server makes its own folder when it first needs it.
            let to_come =
                || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
            match path.canonicalize().ok().or_else(|| to_come().filter(|_| root == Root::Managed)) {
                Some(real) if real.parent().is_some() && !real.is_file() => Ok(Some(real)),
                _ => Err(format!("{} names {}, which is no folder that can be used.", root.flag(), path.display())),
            }
        };
        match (real(Root::Managed, managed)?, real(Root::Mounted, mounted)?) {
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

    /// The folder to mount: a real one, directly within its own root.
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
