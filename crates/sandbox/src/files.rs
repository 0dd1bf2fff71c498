//! Copies and removes folders that commands have written. Nothing here follows a symlink.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Makes a folder that only its owner can enter, even if it was there before.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// Makes a private folder if it is missing. An existing one keeps its mode, which may let the broker's user in.
pub(crate) fn create_root(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Removes a folder, if it exists.
pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Go's module cache, for one, is made of read-only folders.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            walk(folder, |path, is_folder| {
                if is_folder {
                    fs::set_permissions(path, Permissions::from_mode(0o700))?;
                }
                Ok(())
            })?;
            fs::remove_dir_all(folder)
        }
        result => result,
    }
}

/// Gives a folder and all in it to a user and a group.
pub(crate) fn change_owner(folder: &Path, (user, group): (u32, u32)) -> io::Result<()> {
    walk(folder, |path, _| lchown(path, Some(user), Some(group)))
}

/// Lists the names in a folder, which need not exist.
pub(crate) fn names(folder: &Path) -> Vec<String> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect()
}

/// Returns how long ago a path was last modified, or zero if that cannot be told.
pub(crate) fn age(path: &Path) -> Duration {
    path.symlink_metadata().and_then(|it| it.modified()).ok().and_then(|at| at.elapsed().ok()).unwrap_or_default()
}

/// Visits each folder before reading it.
fn walk(folder: &Path, visit: impl Fn(&Path, bool) -> io::Result<()>) -> io::Result<()> {
    let mut pending = vec![(folder.to_owned(), true)];
    while let Some((path, is_folder)) = pending.pop() {
        visit(&path, is_folder)?;
        if is_folder {
            for entry in fs::read_dir(path)? {
                let entry = entry?;
                pending.push((entry.path(), entry.file_type()?.is_dir()));
            }
        }
    }
    Ok(())
}

/// Copies `paths` from under `from` to under `to`, and returns those that it added. What `to`
/// already holds wins: folders are merged, and nothing is put over or beneath a file or a symlink.
pub(crate) fn graft(from: &Path, to: &Path, mut paths: Vec<PathBuf>) -> io::Result<Vec<PathBuf>> {
    let mut added = Vec::new();
    while let Some(path) = paths.pop() {
        let is_real = |folder: &Path| from.join(folder).symlink_metadata().is_ok_and(|it| it.is_dir());
        if !path.ancestors().skip(1).all(is_real) || !make_parents(to, &path)? {
            continue;
        }
        let source = from.join(&path);
        let target = to.join(&path);
        match target.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                copy(&source, &target)?;
                added.push(path);
            }
            Err(error) => return Err(error),
            Ok(there) if there.is_dir() && source.symlink_metadata()?.is_dir() => {
                for entry in fs::read_dir(source)? {
                    paths.push(path.join(entry?.file_name()));
                }
            }
            Ok(_) => {}
        }
    }
    Ok(added)
}

/// Makes the folders above `path`. Returns false if something other than a folder is in the way.
fn make_parents(root: &Path, path: &Path) -> io::Result<bool> {
    let mut folder = root.to_owned();
    for name in path.parent().into_iter().flatten() {
        folder.push(name);
        match folder.symlink_metadata() {
            Ok(there) if there.is_dir() => {}
            Ok(_) => return Ok(false),
            Err(_) => fs::create_dir(&folder)?,
        }
    }
    Ok(true)
}

/// Keeps modification times, by which build tools know that their work is done. Sockets and pipes
/// are left out.
fn copy(source: &Path, target: &Path) -> io::Result<()> {
    let metadata = source.symlink_metadata()?;
    let copied = if metadata.is_symlink() {
        return symlink(fs::read_link(source)?, target);
    } else if metadata.is_dir() {
        fs::create_dir(target)?;
        for name in fs::read_dir(source)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()? {
            copy(&source.join(&name), &target.join(&name))?;
        }
        File::open(target)?
    } else if metadata.is_file() {
        let mut file = File::create_new(target)?;
        io::copy(&mut File::open(source)?, &mut file)?;
        file
    } else {
        return Ok(());
    };
    copied.set_modified(metadata.modified()?)?;
    copied.set_permissions(Permissions::from_mode(metadata.permissions().mode() & 0o777))
}
