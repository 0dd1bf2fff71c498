//! Copies finished work into the folder that the runner's owner named. Nothing is read there, and nothing deleted.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use rustix::fs::OFlags;

use crate::SandboxError;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::ids::TreeId;
use forgecrew_git::paths::is_git_name;
use forgecrew_git::{Mirror, Mode};

/// Writes over a file of the same name, and leaves anything else that is in the way. This blocks.
pub(crate) fn write(mirror: &Mirror, tree: &TreeId, root: &Path, folders: &[Segment]) -> Result<(), SandboxError> {
    let name: PathBuf = folders.iter().map(Segment::as_str).collect();
    let open = || {
        let root = Dir::open_ambient_dir(root, cap_std::ambient_authority())?;
        root.create_dir_all(&name).and_then(|()| root.open_dir(&name))
    };
    let folder = open().map_err(SandboxError::files("write in", root))?;
    let content_of = mirror.contents()?;
    for (path, entry) in mirror.entries(tree)? {
        if entry.mode == Mode::Submodule || path.iter().any(is_git_name) {
            continue;
        }
        if let Err(error) = put(&folder, &path, entry.mode, &content_of(&path, &entry)?) {
            tracing::warn!(?path, "not copied: {error}");
        }
    }
    tracing::info!("finished work is in {}", root.join(name).display());
    Ok(())
}

fn put(folder: &Dir, path: &Path, mode: Mode, content: &[u8]) -> io::Result<()> {
    // A link could lead into a `.git` that the owner has made there.
    if path.ancestors().skip(1).any(|parent| folder.symlink_metadata(parent).is_ok_and(|it| it.is_symlink())) {
        return Err(ErrorKind::NotADirectory.into());
    }
    folder.create_dir_all(path.parent().unwrap_or(Path::new("")))?;
    if mode == Mode::Link {
        return folder.symlink_contents(OsStr::from_bytes(content), path);
    }
    if folder.symlink_metadata(path).is_ok_and(|there| !there.is_file()) {
        return Err(ErrorKind::AlreadyExists.into());
    }
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(true).custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    folder.open_with(path, options.mode(if mode == Mode::Executable { 0o755 } else { 0o644 }))?.write_all(content)
}
