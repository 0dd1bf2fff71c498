//! Keeps what lies in the data folder from the machine's other users. The folder itself is the operator's, and may be
//! open to them.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

pub(crate) const DATABASE_FILE: &str = "forgecrew.db";
/// The folders within the data folder, each with the permissions that it may keep.
/// A broker that runs as another user reaches the workspaces in `sites` by their group.
const FOLDERS: [(&str, u32); 3] = [("mirrors", 0o700), ("test-results", 0o700), ("sites", 0o7770)];

/// The database file is made here, since SQLite gives the files that it makes beside it the same permissions.
pub(crate) fn close_to_others(data_dir: &Path, has_a_database: bool) -> io::Result<()> {
    for (name, allowed) in FOLDERS {
        make_a_private_folder(&data_dir.join(name))?;
        restrict(&data_dir.join(name), allowed)?;
    }
    // Closing a file that SQLite has open would drop this process's locks on it.
    let database = data_dir.join(DATABASE_FILE);
    if has_a_database && !database.exists() {
        OpenOptions::new().append(true).create(true).mode(0o600).open(database)?;
    }
    for suffix in ["", "-wal", "-shm"] {
        restrict(&data_dir.join(format!("{DATABASE_FILE}{suffix}")), 0o600)?;
    }
    Ok(())
}

pub fn make_a_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn restrict(path: &Path, allowed: u32) -> io::Result<()> {
    let Ok(metadata) = path.metadata() else { return Ok(()) };
    let mode = metadata.permissions().mode() & 0o7777;
    if mode & !allowed == 0 {
        return Ok(());
    }
    match fs::set_permissions(path, Permissions::from_mode(mode & allowed)) {
        // It is another user's, such as a volume that was mounted there, or has just been deleted.
        Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => Ok(()),
        changed => changed,
    }
}
