//! Watches a command's memory, processes and disk space. Bubblewrap has no limits of its own.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::process::Pid;

use crate::executor::disk::{CHECK_INTERVAL, DiskWatch};
use crate::executor::process::children;
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::Resources;

/// bwrap's own first process in the sandbox does not count against the command.
const OWN_PROCESSES: u64 = 1;

#[derive(Clone)]
pub(crate) struct LimitWatch {
    pub resources: Resources,
    pub disk: DiskWatch,
    /// Where bwrap writes the id of the sandbox's first process.
    pub status_file: PathBuf,
}

impl LimitWatch {
    /// Returns only once the command is over a limit.
    pub(crate) async fn until_a_limit_is_passed(&self) -> Exit {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let watch = self.clone();
            if let Ok(Some(exit)) = tokio::task::spawn_blocking(move || watch.check_limits()).await {
                return exit;
            }
        }
    }

    /// Returns the limit that the command is over now, if any.
    fn check_limits(&self) -> Option<Exit> {
        if self.disk.has_filled_the_disk() {
            return Some(Exit::OutOfDiskSpace);
        }
        let first = self.first_process()?;
        let mut pending = vec![first];
        let mut processes = Vec::new();
        let mut threads = 0;
        let mut resident_kib = 0;
        while let Some(process) = pending.pop() {
            let status = read(process, "status");
            threads += field(&status, "Threads:");
            if threads > self.resources.processes + OWN_PROCESSES {
                return Some(Exit::TooManyProcesses);
            }
            resident_kib += field(&status, "RssAnon:") + field(&status, "RssShmem:") + field(&status, "VmSwap:");
            pending.extend(children(process));
            processes.push(process);
        }
        if self.is_over_memory_limit(first, &processes, resident_kib) {
            return Some(Exit::OutOfMemory);
        }
        None
    }

    /// `resident_kib` is a quick sum over the processes, which counts a shared page once for each of them.
    fn is_over_memory_limit(&self, first: Pid, processes: &[Pid], resident_kib: u64) -> bool {
        let max_kib = self.resources.memory_mib * 1024;
        // The files under /dev, as in /dev/shm, are held in memory.
        let devices = rustix::fs::statvfs(format!("/proc/{}/root/dev", first.as_raw_pid()));
        let mut files_kib = devices.map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize / 1024);
        // So are files with no name. Finding those is slow, so it is done only if the machine has enough to matter.
        if resident_kib + field(&fs::read_to_string("/proc/meminfo").unwrap_or_default(), "Shmem:") > max_kib {
            files_kib += kibibytes_in_nameless_files(processes);
        }
        if resident_kib + files_kib <= max_kib {
            return false;
        }
        // Proportional sizes count each shared page once, but are slower to read.
        let mut private_kib = 0;
        let mut shared_kib = 0;
        for process in processes {
            let sizes = read(*process, "smaps_rollup");
            private_kib += field(&sizes, "Pss_Anon:") + field(&sizes, "SwapPss:");
            shared_kib += field(&sizes, "Pss_Shmem:");
        }
        private_kib + shared_kib.max(files_kib) > max_kib
    }

    fn first_process(&self) -> Option<Pid> {
        let status = fs::read_to_string(&self.status_file).ok()?;
        let first: serde_json::Value = serde_json::from_str(status.lines().next()?).ok()?;
        Pid::from_raw(first["child-pid"].as_i64()?.try_into().ok()?)
    }
}

fn kibibytes_in_nameless_files(processes: &[Pid]) -> u64 {
    let folders =
        processes.iter().filter_map(|process| fs::read_dir(format!("/proc/{}/fd", process.as_raw_pid())).ok());
    let open = folders.flatten().flatten().map(|entry| entry.path());
    let nameless = open.filter(|path| fs::read_link(path).is_ok_and(|it| it.to_string_lossy().starts_with("/memfd:")));
    let by_inode: HashMap<_, _> =
        nameless.filter_map(|path| fs::metadata(path).ok()).map(|it| (it.ino(), it.blocks() / 2)).collect();
    by_inode.values().sum()
}

/// Reads a file of `/proc` about a process. The text is empty if the process has ended.
fn read(process: Pid, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", process.as_raw_pid())).unwrap_or_default()
}

fn field(text: &str, name: &str) -> u64 {
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or_default()
}
