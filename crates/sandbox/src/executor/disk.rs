//! Keeps a command from filling the disk that its site is on, which the database may share.

use std::cmp::Reverse;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::clip::Clip;
use super::port::Layout;
use super::{SandboxError, blocking};
use forgecrew_domain::action::Exit;

pub const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// Of the disk, this much or a twentieth is kept for the database, whichever is less.
const MOST_RESERVED_BYTES: u64 = 1 << 30;
/// A command that has written less is not what fills the disk.
pub const LEAST_BYTES_TO_BLAME: u64 = 16 << 20;
const MOST_NAMED: usize = 20;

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
            && self.written_files().iter().map(|file| file.bytes).sum::<u64>() >= LEAST_BYTES_TO_BLAME
    }

    /// How a command that is no longer running has really ended: it can fill a disk between two looks.
    pub async fn conclude(self, exit: Exit, output: &mut Clip) -> Result<Exit, SandboxError> {
        let deleted =
            blocking(
                move || Ok((exit == Exit::OutOfDiskSpace || self.has_filled_the_disk()).then(|| self.make_room())),
            );
        let Some(deleted) = deleted.await? else { return Ok(exit) };
        if !deleted.is_empty() {
            let (named, others) = deleted.split_at(deleted.len().min(MOST_NAMED));
            let others = if others.is_empty() { String::new() } else { format!(", and {} smaller ones", others.len()) };
            output.push_line(&format!("[Deleted from the workspace: {}{others}]", named.join(", ")));
        }
        Ok(Exit::OutOfDiskSpace)
    }

    /// Deletes what the command wrote until the reserve is free, and gives what of that was in the workspace.
    fn make_room(&self) -> Vec<String> {
        let workspace = Layout(self.folder.clone()).workspace();
        let mut files = self.written_files();
        // One that was there before holds more than this command's work, and goes only if it is to blame by itself.
        files.retain(|file| file.is_new || file.bytes >= LEAST_BYTES_TO_BLAME);
        files.sort_by_key(|file| (!file.is_new, file.path.starts_with(&workspace), Reverse(file.bytes)));
        let lacks_room =
            || space_of(&self.folder).is_some_and(|(free, _)| free < self.reserved_bytes + LEAST_BYTES_TO_BLAME);
        let deleted = files.iter().take_while(|_| lacks_room()).filter(|file| fs::remove_file(&file.path).is_ok());
        deleted.filter_map(|file| Some(file.path.strip_prefix(&workspace).ok()?.display().to_string())).collect()
    }

    fn written_files(&self) -> Vec<WrittenFile> {
        let walk = ignore::WalkBuilder::new(&self.folder).standard_filters(false).build().flatten();
        let written = walk.filter_map(|entry| {
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
            // A command can set the other times of a file.
            let changed = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
            let is_new = metadata.created().map_or(true, |created| created >= self.started);
            let file = WrittenFile { bytes: metadata.blocks() * 512, is_new, path: entry.into_path() };
            (SystemTime::UNIX_EPOCH + changed >= self.started).then_some(file)
        });
        written.collect()
    }
}

struct WrittenFile {
    path: PathBuf,
    bytes: u64,
    /// True where the file system does not say.
    is_new: bool,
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
        let mut output = Clip::new(1000);

        write("edited", 2);
        write("small", 1);
        assert_eq!(watch.clone().conclude(Exit::Code(0), &mut output).await.unwrap(), Exit::Code(0));
        write("large", 20);
        assert!(!DiskWatch { reserved_bytes: 0, ..watch.clone() }.has_filled_the_disk());

        assert_eq!(watch.conclude(Exit::Code(0), &mut output).await.unwrap(), Exit::OutOfDiskSpace);
        assert_eq!(output.finish(), "[Deleted from the workspace: large, small]\n");
        assert!(workspace.join("untouched").exists() && workspace.join("edited").exists());
    }
}
