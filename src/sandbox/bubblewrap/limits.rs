//! Watches a command's memory, processes and disk space. Bubblewrap has no limits of its own.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::process::Pid;

use crate::domain::action::Exit;
use crate::domain::environment::Resources;
use crate::sandbox::process::children;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
/// Of the disk, this much or a twentieth is kept for the database, whichever is less.
const MOST_RESERVED_BYTES: u64 = 1 << 30;
/// A command that has written less is not what fills the disk.
const LEAST_BYTES_TO_BLAME: u64 = 16 << 20;
/// bwrap's own first process in the sandbox.
const OWN_PROCESSES: u64 = 1;

#[derive(Clone)]
pub struct Watch {
    pub resources: Resources,
    /// The site's.
    pub folder: PathBuf,
    /// Where bwrap writes the id of the sandbox's first process.
    pub status_file: PathBuf,
    pub started: SystemTime,
    pub reserved_bytes: u64,
}

impl Watch {
    /// Returns only once the command is over a limit.
    pub async fn until_a_limit_is_passed(&self) -> Exit {
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            let watch = self.clone();
            if let Ok(Some(exit)) = tokio::task::spawn_blocking(move || watch.look()).await {
                return exit;
            }
        }
    }

    fn look(&self) -> Option<Exit> {
        if self.has_filled_the_disk() {
            return Some(Exit::OutOfDiskSpace);
        }
        let first = self.first_process()?;
        let (mut pending, mut all, mut threads, mut kibibytes) = (vec![first], Vec::new(), 0, 0);
        while let Some(process) = pending.pop() {
            let status = read(process, "status");
            threads += field(&status, "Threads:");
            if threads > self.resources.processes + OWN_PROCESSES {
                return Some(Exit::TooManyProcesses);
            }
            kibibytes += field(&status, "RssAnon:") + field(&status, "RssShmem:") + field(&status, "VmSwap:");
            pending.extend(children(process));
            all.push(process);
        }
        // The files under /dev, as in /dev/shm, are held in memory.
        let devices = rustix::fs::statvfs(format!("/proc/{}/root/dev", first.as_raw_pid()));
        let in_files = devices.map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize / 1024);
        let most = self.resources.memory_mib * 1024;
        if kibibytes + in_files <= most {
            return None;
        }
        // That sum counts a page for each process that shares it. This one does not, and is slower.
        let shares = all.into_iter().map(|process| read(process, "smaps_rollup"));
        let (mut own, mut shared) = (0, 0);
        for share in shares {
            own += field(&share, "Pss_Anon:") + field(&share, "SwapPss:");
            shared += field(&share, "Pss_Shmem:");
        }
        (own + shared.max(in_files) > most).then_some(Exit::OutOfMemory)
    }

    fn first_process(&self) -> Option<Pid> {
        let status = fs::read_to_string(&self.status_file).ok()?;
        let first: serde_json::Value = serde_json::from_str(status.lines().next()?).ok()?;
        Pid::from_raw(first["child-pid"].as_i64()?.try_into().ok()?)
    }

    pub fn has_filled_the_disk(&self) -> bool {
        space_of(&self.folder).is_some_and(|(free, _)| free < self.reserved_bytes)
            && self.written_files().iter().map(|(bytes, _)| bytes).sum::<u64>() >= LEAST_BYTES_TO_BLAME
    }

    /// Once the command has ended, deletes what it wrote, the largest first, until the reserve is free.
    pub fn make_room(&self) {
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

pub fn reserved_bytes(folder: &Path) -> u64 {
    space_of(folder).map_or(0, |(_, whole)| (whole / 20).min(MOST_RESERVED_BYTES))
}

/// The free bytes of the disk that it is on, and all its bytes.
fn space_of(folder: &Path) -> Option<(u64, u64)> {
    let disk = rustix::fs::statvfs(folder).ok()?;
    Some((disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}

/// Empty if the process has ended.
fn read(process: Pid, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", process.as_raw_pid())).unwrap_or_default()
}

fn field(text: &str, name: &str) -> u64 {
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_has_written_much_is_blamed_for_a_full_disk_and_loses_what_it_wrote() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, mebibytes: usize| fs::write(folder.path().join(name), vec![1; mebibytes << 20]).unwrap();
        write("old", 20);
        std::thread::sleep(Duration::from_millis(50));
        let (resources, started) = (Resources::default(), SystemTime::now());
        let watch =
            Watch { resources, folder: folder.path().into(), status_file: "".into(), started, reserved_bytes: 1 << 60 };
        std::thread::sleep(Duration::from_millis(50));

        write("small", 1);
        assert_eq!(watch.look(), None);
        write("large", 20);
        assert_eq!(watch.look(), Some(Exit::OutOfDiskSpace));
        assert_eq!(Watch { reserved_bytes: 0, ..watch.clone() }.look(), None);

        watch.make_room();
        assert!(folder.path().join("old").exists() && !folder.path().join("large").exists());
    }
}
