//! Watches a command's memory, processes and disk space. Bubblewrap has no limits of its own.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::process::Pid;

use crate::disk::{BETWEEN_LOOKS, DiskWatch};
use crate::process::children;
use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::Resources;

/// bwrap's own first process in the sandbox.
const OWN_PROCESSES: u64 = 1;

#[derive(Clone)]
pub struct Watch {
    pub resources: Resources,
    pub disk: DiskWatch,
    /// Where bwrap writes the id of the sandbox's first process.
    pub status_file: PathBuf,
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
        if self.disk.has_filled_the_disk() {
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
        let mut in_files = devices.map_or(0, |it| (it.f_blocks - it.f_bfree) * it.f_frsize / 1024);
        let most = self.resources.memory_mib * 1024;
        // So are files with no name. Looking for those is slow, and is done only if the machine has enough of them to matter.
        if kibibytes + field(&fs::read_to_string("/proc/meminfo").unwrap_or_default(), "Shmem:") > most {
            in_files += kibibytes_in_nameless_files(&all);
        }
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

/// Empty if the process has ended.
fn read(process: Pid, file: &str) -> String {
    fs::read_to_string(format!("/proc/{}/{file}", process.as_raw_pid())).unwrap_or_default()
}

fn field(text: &str, name: &str) -> u64 {
    let value = text.lines().find_map(|line| line.strip_prefix(name));
    value.and_then(|value| value.split_whitespace().next()?.parse().ok()).unwrap_or_default()
}
