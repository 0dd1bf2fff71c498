//! A PostgreSQL of one test's own, which it may restart. It runs as `nobody` under root.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::util::{free_port, required};

const NOBODY: u32 = 65534;

pub(crate) struct Postgres {
    folder: TempDir,
    port: u16,
}

impl Postgres {
    pub(crate) fn start() -> Self {
        let it = Self { folder: TempDir::new().unwrap(), port: free_port() };
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(it.folder.path(), Some(NOBODY), None).unwrap();
        }
        assert!(it.control(&["initdb", "-o", "--username forgecrew --auth trust --encoding UTF8 --no-sync"]));
        assert!(it.control(&["start", "-o", &format!("-h 127.0.0.1 -p {} -k ''", it.port)]));
        it
    }

    pub(crate) fn url(&self) -> String {
        format!("postgres://forgecrew@127.0.0.1:{}/postgres", self.port)
    }

    /// As after a power cut.
    pub(crate) fn restart(&self) {
        assert!(self.control(&["restart", "--mode", "immediate"]));
    }

    fn control(&self, arguments: &[&str]) -> bool {
        let mut command = Command::new(required("FORGECREW_TEST_PG_CTL"));
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.env_clear().current_dir(self.folder.path()).args(["--pgdata", "data", "--log", "log"]).args(arguments);
        command.stdout(Stdio::null()).status().unwrap().success()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.control(&["stop", "--mode", "immediate"]);
    }
}
