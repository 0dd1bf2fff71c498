//! Gives each command a cgroup of its own, so that the kernel holds it to its limits at every moment.
//!
//! That is done only where cgroups (version 2) have been handed to the bot: under systemd's `Delegate=yes` with
//! `DelegateSubgroup=`. The bot then runs in a leaf, and may make others beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use forgecrew_domain::action::Exit;
use forgecrew_domain::environment::Resources;

const HIERARCHY: &str = "/sys/fs/cgroup";
const PREFIX: &str = "command-";
/// These do not count against the command: the shell above bwrap, and bwrap outside and inside the sandbox.
const OWN_PROCESSES: u64 = 3;

static DELEGATED_FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let folder = parent_of_own(Path::new(HIERARCHY), &fs::read_to_string("/proc/self/cgroup").ok()?)?;
    let is_marked = |name: &&str| rustix::fs::getxattr(&folder, *name, &mut [0; 1][..]).is_ok();
    ["user.delegate", "trusted.delegate"].into_iter().find(is_marked)?;
    fs::write(folder.join("cgroup.subtree_control"), "+memory +pids").ok()?;
    Some(folder)
});

/// Dropping it kills what is left in it.
pub(crate) struct Cgroup(PathBuf);

impl Cgroup {
    /// Returns `None` where no cgroup was handed to the bot, which leaves the limits to `LimitWatch` alone. It blocks.
    pub(crate) fn for_a_command(resources: Resources) -> Option<Self> {
        Self::within(DELEGATED_FOLDER.as_ref()?, resources)
            .inspect_err(|error| tracing::warn!(%error, "no cgroup"))
            .ok()
    }

    fn within(delegated: &Path, resources: Resources) -> std::io::Result<Self> {
        let cgroup = Self(tempfile::Builder::new().prefix(PREFIX).tempdir_in(delegated)?.keep());
        fs::write(cgroup.0.join("memory.max"), (resources.memory_mib << 20).to_string())?;
        fs::write(cgroup.0.join("pids.max"), (resources.processes + OWN_PROCESSES).to_string())?;
        // A kernel that does not count swap has no such file.
        fs::write(cgroup.0.join("memory.swap.max"), "0").ok();
        Ok(cgroup)
    }

    /// A process enters by writing `0` to this file.
    pub(crate) fn procs_file(&self) -> PathBuf {
        self.0.join("cgroup.procs")
    }

    pub(crate) fn passed_limit(&self) -> Option<Exit> {
        let has_counted = |file: &str, event: &str| {
            let events = fs::read_to_string(self.0.join(file)).unwrap_or_default();
            events.lines().filter_map(|line| line.split_once(' ')).any(|(name, count)| name == event && count != "0")
        };
        if has_counted("memory.events", "oom_kill") {
            return Some(Exit::OutOfMemory);
        }
        if has_counted("pids.events", "max") {
            return Some(Exit::TooManyProcesses);
        }
        None
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let folder = std::mem::take(&mut self.0);
        fs::write(folder.join("cgroup.kill"), "1").ok();
        // A cgroup can be removed only once its processes have ended. systemd removes any that outlasts the service.
        std::thread::spawn(move || {
            for _ in 0..100 {
                if fs::remove_dir(&folder).is_ok() {
                    break;
                }
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        });
    }
}

/// `memberships` is what `/proc/self/cgroup` holds.
fn parent_of_own(hierarchy: &Path, memberships: &str) -> Option<PathBuf> {
    let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"))?;
    Some(hierarchy.join(Path::new(own).parent()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_go_beside_the_bots_own_cgroup() {
        for (memberships, expected) in [
            ("0::/system.slice/forgecrew.service/bot\n", Some("/top/system.slice/forgecrew.service")),
            ("0::/\n", None),
            ("4:memory:/a/b\n", None),
        ] {
            assert_eq!(parent_of_own("/top".as_ref(), memberships), expected.map(PathBuf::from));
        }
    }

    #[test]
    fn the_limits_are_written_and_the_kernels_counters_name_the_one_that_was_passed() {
        let folder = tempfile::tempdir().unwrap();
        let resources = Resources { memory_mib: 64, processes: 20, ..Resources::default() };
        let cgroup = Cgroup::within(folder.path(), resources).unwrap();
        let limits = ["memory.max", "pids.max"].map(|file| fs::read_to_string(cgroup.0.join(file)).unwrap());
        assert_eq!(limits, ["67108864", "23"]);

        for (memory, processes, expected) in [
            ("max 9\noom_kill 0\n", "max 0\n", None),
            ("max 0\noom_kill 0\n", "max 2\n", Some(Exit::TooManyProcesses)),
            ("max 9\noom_kill 1\n", "max 2\n", Some(Exit::OutOfMemory)),
        ] {
            fs::write(cgroup.0.join("memory.events"), memory).unwrap();
            fs::write(cgroup.0.join("pids.events"), processes).unwrap();
            assert_eq!(cgroup.passed_limit(), expected);
        }
    }
}
