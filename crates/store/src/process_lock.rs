//! Tells at once that a lease's holder has died. Each process locks a file of its own in the data
//! folder for as long as it lives, and the system frees the lock however the process ends.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sqlx::{query, query_scalar};

use super::{Dialect, Result, Store};
use forgecrew_plumbing::random;

/// A write that a process sent just before it died may still be on its way to the forge. The next
/// holder looks for its marker only after this long.
const SETTLING_MILLIS: i64 = 2000;

pub(crate) struct ProcessLock {
    /// The column `holder` of a run or a job names this process by this id.
    pub id: String,
    folder: PathBuf,
    lock: File,
}

impl Drop for ProcessLock {
    /// Closing the file is not enough: a child process has it open too, between its fork and its exec.
    fn drop(&mut self) {
        self.lock.unlock().ok();
    }
}

impl ProcessLock {
    pub(crate) fn register(data_dir: &Path) -> io::Result<Self> {
        let folder = data_dir.join("holders");
        DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
        let id = random::id(16);
        // The file gets its name only once it is locked, so that nobody takes it for a dead holder's.
        let lock = tempfile::Builder::new().prefix(".").tempfile_in(&folder)?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.join(&id))?;
        Ok(Self { id, folder, lock })
    }

    /// Keeps other processes of this data folder waiting until the file is dropped.
    pub(crate) async fn lock_folder(&self) -> io::Result<File> {
        let folder = File::open(&self.folder)?;
        tokio::task::spawn_blocking(move || folder.lock().map(|()| folder)).await?
    }

    /// Returns `None` if that holder left no file here: it may be on another machine.
    fn is_dead(&self, id: &str) -> Option<bool> {
        File::open(self.folder.join(id)).ok().map(|file| file.try_lock_shared().is_ok())
    }

    fn dead_holders(&self) -> Vec<String> {
        let ids = fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        ids.filter(|id| !id.starts_with('.') && self.is_dead(id) == Some(true)).collect()
    }
}

impl Store {
    /// Ends the leases of dead processes. A holder that cannot be seen from here keeps its leases until they expire.
    pub async fn reap(&self) -> Result<()> {
        let mut dead = self.process_lock.dead_holders();
        if self.dialect == Dialect::Sqlite {
            // All who use this database have their file in this folder, so a holder with no file is dead too.
            let sql = "SELECT holder FROM runs WHERE COALESCE(due, 0) > {now} AND holder IS NOT NULL
                UNION ALL SELECT holder FROM jobs WHERE COALESCE(due, 0) > {now} + $1 AND holder IS NOT NULL";
            let holders: Vec<String> =
                query_scalar(self.dialect.sql(sql)).bind(SETTLING_MILLIS).fetch_all(&self.reader).await?;
            dead.extend(
                holders.into_iter().filter(|id| *id != self.process_lock.id && self.process_lock.is_dead(id).is_none()),
            );
        }
        for id in dead {
            let mut tx = self.begin().await?;
            let runs = "UPDATE runs SET due = {now} WHERE due IS NOT NULL AND holder = $1";
            query(self.dialect.sql(runs)).bind(&id).execute(&mut *tx.sql).await?;
            let jobs = "UPDATE jobs SET due = {now} + $2, holder = NULL WHERE due IS NOT NULL AND holder = $1";
            query(self.dialect.sql(jobs)).bind(&id).bind(SETTLING_MILLIS).execute(&mut *tx.sql).await?;
            tx.commit().await?;
            // Another process may have reaped it too.
            let _ = fs::remove_file(self.process_lock.folder.join(id));
        }
        Ok(())
    }
}
