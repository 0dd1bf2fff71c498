//! Keeps a command from filling the disk that its site is on, which the database may share.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{SandboxError, blocking};
use crate::domain::action::Exit;

pub const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// Of the disk, this much or a twentieth is kept for the database, whichever is less.
const MOST_RESERVED_BYTES: u64 = 1 << 30;
/// A command that has written less is not what fills the disk.
pub const LEAST_BYTES_TO_BLAME: u64 = 16 << 20;

/// For one command, and made just before it starts.
#[derive(Clone)]
pub struct DiskWatch {
    /// The site's.
    folder: PathBuf,
    started: SystemTime,
    reserved_bytes: u64,
}

impl DiskWatch {
    pub fn new(folder: &Path) -> Self {
        let reserved_bytes = space_of(folder).map_or(0, |(_, whole)| (whole / 20).min(MOST_RESERVED_BYTES));
        Self { folder: folder.into(), started: SystemTime::now(), reserved_bytes }
    }

    pub fn is_short_of_space(&self) -> bool {
        space_of(&self.folder).is_some_and(|(free, _)| free < self.reserved_bytes)
    }

    /// Blocking.
    pub fn has_filled_the_disk(&self) -> bool {
        self.is_short_of_space()
            && self.written_files().iter().map(|(bytes, _)| bytes).sum::<u64>() >= LEAST_BYTES_TO_BLAME
    }

    /// How a command that is no longer running has really ended: it can fill a disk between two looks.
    pub async fn conclude(self, exit: Exit) -> Result<Exit, SandboxError> {
        blocking(move || {
            if exit != Exit::OutOfDiskSpace && !self.has_filled_the_disk() {
                return Ok(exit);
            }
            self.make_room();
            Ok(Exit::OutOfDiskSpace)
        })
        .await
    }

    /// Deletes what the command wrote, the largest first, until the reserve is free.
    fn make_room(&self) {
        let mut files = self.written_files();
        files.sort_unstable();
        while let Some((_, file)) = files.pop()
            && space_of(&self.folder).is_some_and(|(free, _)| free < self.reserved_bytes + LEAST_BYTES_TO_BLAME)
        {
            fs::remove_file(file).ok();
        }
    }

    /// Each with the bytes that it takes.
    fn written_files(&self) -> Vec<(u64, PathBuf)> {
        let walk = ignore::WalkBuilder::new(&self.folder).standard_filters(false).build().flatten();
        let written = walk.filter_map(|entry| {
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
            // A command can set the other times of a file.
            let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
            (SystemTime::UNIX_EPOCH + changed >= self.started).then(|| (metadata.blocks() * 512, entry.into_path()))
        });
        written.collect()
    }
}

/// The free bytes of the disk that it is on, and all its bytes.
fn space_of(folder: &Path) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some((disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_command_that_has_written_much_is_blamed_for_a_full_disk_and_loses_what_it_wrote() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, mebibytes: usize| fs::write(folder.path().join(name), vec![1; mebibytes << 20]).unwrap();
        write("old", 20);
        std::thread::sleep(Duration::from_millis(50));
        let watch = DiskWatch { reserved_bytes: 1 << 60, ..DiskWatch::new(folder.path()) };
        std::thread::sleep(Duration::from_millis(50));

        write("small", 1);
        assert_eq!(watch.clone().conclude(Exit::Code(0)).await.unwrap(), Exit::Code(0));
        write("large", 20);
        assert!(!DiskWatch { reserved_bytes: 0, ..watch.clone() }.has_filled_the_disk());

        assert_eq!(watch.conclude(Exit::Code(0)).await.unwrap(), Exit::OutOfDiskSpace);
        assert!(folder.path().join("old").exists() && !folder.path().join("large").exists());
    }
}
