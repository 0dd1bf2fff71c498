//! Keeps a command from filling the disk that its sandbox is on, which the database may share.

use std::cmp::Reverse;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::output::OutputBuffer;
use crate::layout::SandboxLayout;
use forgecrew_domain::action::Exit;
use forgecrew_plumbing::blocking;

pub(crate) const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// A twentieth of the disk is kept free for the database, but no more than this.
const MAX_RESERVED_BYTES: u64 = 1 << 30;
/// A command that has written less is not what fills the disk.
pub(crate) const MIN_BYTES_TO_BLAME: u64 = 16 << 20;
const MAX_FILES_NAMED: usize = 20;

/// Watches the disk during one command. It must be made just before that command starts.
#[derive(Clone)]
pub(crate) struct DiskWatch {
    /// The sandbox's folder.
    folder: PathBuf,
    started: SystemTime,
    reserved_bytes: u64,
}

impl DiskWatch {
    pub(crate) fn new(folder: &Path) -> Self {
        let reserved_bytes = space_of(folder).map_or(0, |space| (space.total_bytes / 20).min(MAX_RESERVED_BYTES));
        Self { folder: folder.into(), started: SystemTime::now(), reserved_bytes }
    }

    pub(crate) fn is_short_of_space(&self) -> bool {
        space_of(&self.folder).is_some_and(|space| space.free_bytes < self.reserved_bytes)
    }

    /// This may walk the sandbox's whole folder, so call it on a thread that may block.
    pub(crate) fn has_filled_the_disk(&self) -> bool {
        self.is_short_of_space()
            && self.written_files().iter().map(|file| file.bytes).sum::<u64>() >= MIN_BYTES_TO_BLAME
    }

    /// Decides how a command that is no longer running has really ended, since it can fill a disk between two checks.
    /// If it has, what it wrote is deleted, and `output` says so.
    pub(crate) async fn conclude(self, exit: Exit, output: &mut OutputBuffer) -> Exit {
        let deleted = blocking(move || {
            let is_to_blame = exit == Exit::OutOfDiskSpace || self.has_filled_the_disk();
            if is_to_blame { Some(self.make_room()) } else { None }
        });
        let Some(deleted) = deleted.await else { return exit };
        if !deleted.is_empty() {
            let (named, others) = deleted.split_at(deleted.len().min(MAX_FILES_NAMED));
            let others = if others.is_empty() { String::new() } else { format!(", and {} smaller ones", others.len()) };
            output.push_line(&format!("[Deleted from the workspace: {}{others}]", named.join(", ")));
        }
        Exit::OutOfDiskSpace
    }

    /// Deletes what the command wrote until the reserve is free, and returns the deleted files of the workspace.
    fn make_room(&self) -> Vec<String> {
        let workspace = SandboxLayout(self.folder.clone()).workspace();
        let mut files = self.written_files();
        // An older file holds more than this command's work, so it goes only if it is large enough to be to blame.
        files.retain(|file| file.is_new || file.bytes >= MIN_BYTES_TO_BLAME);
        files.sort_by_key(|file| (!file.is_new, file.path.starts_with(&workspace), Reverse(file.bytes)));
        let wanted_bytes = self.reserved_bytes + MIN_BYTES_TO_BLAME;
        let mut deleted = Vec::new();
        for file in files {
            let lacks_room = space_of(&self.folder).is_some_and(|space| space.free_bytes < wanted_bytes);
            if !lacks_room {
                break;
            }
            if fs::remove_file(&file.path).is_ok()
                && let Ok(path) = file.path.strip_prefix(&workspace)
            {
                deleted.push(path.display().to_string());
            }
        }
        deleted
    }

    fn written_files(&self) -> Vec<WrittenFile> {
        let walk = ignore::WalkBuilder::new(&self.folder).standard_filters(false).build().flatten();
        let written = walk.filter_map(|entry| {
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
            // Only the time of the last status change counts, since a command can set a file's other times.
            let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
            if SystemTime::UNIX_EPOCH + changed < self.started {
                return None;
            }
            let is_new = metadata.created().map_or(true, |created| created >= self.started);
            Some(WrittenFile { bytes: metadata.blocks() * 512, is_new, path: entry.into_path() })
        });
        written.collect()
    }
}

struct WrittenFile {
    path: PathBuf,
    bytes: u64,
    /// Whether the command made the file. It is taken to have where the file system keeps no time of creation.
    is_new: bool,
}

struct DiskSpace {
    free_bytes: u64,
    total_bytes: u64,
}

fn space_of(folder: &Path) -> Option<DiskSpace> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some(DiskSpace { free_bytes: disk.f_bavail * disk.f_frsize, total_bytes: disk.f_blocks * disk.f_frsize })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_command_that_has_written_much_is_blamed_for_a_full_disk_and_loses_only_what_it_made() {
        let folder = tempfile::tempdir().unwrap();
        let workspace = folder.path().join("workspace");
        fs::create_dir(&workspace).unwrap();
        let write = |name: &str, mebibytes: usize| fs::write(workspace.join(name), vec![1; mebibytes << 20]).unwrap();
        write("untouched", 20);
        write("edited", 1);
        std::thread::sleep(Duration::from_millis(50));
        let watch = DiskWatch { reserved_bytes: 1 << 60, ..DiskWatch::new(folder.path()) };
        std::thread::sleep(Duration::from_millis(50));
        let mut output = OutputBuffer::new(1000);

        write("edited", 2);
        write("small", 1);
        assert_eq!(watch.clone().conclude(Exit::Code(0), &mut output).await, Exit::Code(0));
        write("large", 20);
        assert!(!DiskWatch { reserved_bytes: 0, ..watch.clone() }.has_filled_the_disk());

        assert_eq!(watch.conclude(Exit::Code(0), &mut output).await, Exit::OutOfDiskSpace);
        assert_eq!(output.finish(), "[Deleted from the workspace: large, small]\n");
        assert!(workspace.join("untouched").exists() && workspace.join("edited").exists());
    }
}
