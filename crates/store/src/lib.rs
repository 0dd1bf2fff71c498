//! Everything that must survive a crash, on SQLite or PostgreSQL. Each query is written once.

mod backup;
mod calls;
mod catalog;
mod credentials;
mod cursors;
mod dialect;
mod graph;
mod index;
mod intake;
mod jobs;
mod keyring;
mod languages;
mod log;
mod migrate;
mod overview;
mod privacy;
mod process_lock;
mod profiles;
mod redact;
mod retrieval;
mod runners;
mod runs;
mod sessions;
mod spend;
#[cfg(feature = "testing")]
pub mod test_hooks;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyPool, AssertSqlSafe, Executor, Transaction};

pub use self::backup::{BackupError, Header as BackupHeader};
pub use self::calls::RunnerCall;
pub use self::credentials::Credential;
pub use self::cursors::Cursor;
use self::dialect::Dialect;
pub use self::index::{Chunk, DOCUMENTS, IndexStats, Source};
pub use self::intake::Delivery;
pub use self::jobs::{Address, Job, Posted, Queue};
pub use self::keyring::SecretKey;
pub use self::log::{Entry, LogId};
pub use self::overview::{Filter, Listed, Visibility};
pub use self::privacy::make_a_private_folder;
use self::process_lock::ProcessLock;
pub use self::redact::forms_of;
pub use self::runners::{Introduction, Runner};
pub use self::runs::{Batch, Lease, Release, Which};
pub use self::spend::LedgerAccount;
use forgecrew_domain::secrets::Scrubber;
use forgecrew_domain::text::{Text, replace_tagged};

pub type Result<T> = std::result::Result<T, StoreError>;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("The database failed: {0}.")]
    Database(#[from] sqlx::Error),
    #[error("Cannot open {what}: {cause}. {remedy}")]
    Open { what: String, cause: String, remedy: &'static str },
    #[error("{0} was written by a newer forgecrew. Upgrade this one.")]
    Newer(String),
    #[error("The database is damaged: {0}. `forgecrew log --verify` shows how far; restore it from a backup.")]
    Damaged(String),
    #[error("Another worker has taken over this work.")]
    LeaseLost,
}

impl From<serde_json::Error> for StoreError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(format!("a stored value cannot be read ({error})"))
    }
}

pub struct Store {
    dialect: Dialect,
    /// On SQLite this is a single connection, so that writers queue here and do not poll the file's lock.
    writer: AnyPool,
    reader: AnyPool,
    process_lock: ProcessLock,
    scrubber: Scrubber,
    lease_duration: Duration,
    intake: intake::Intake,
    /// A transaction on SQLite passes the queue of its own priority and those of higher ones. The highest has none.
    writer_queues: [tokio::sync::Mutex<()>; 2],
}

/// How soon a transaction gets SQLite's one writer, from the lowest priority to the highest. None is starved.
#[derive(Clone, Copy)]
pub enum TxPriority {
    Step,
    Usual,
    /// A forge waits for the answer.
    Delivery,
}

/// A transaction that writes. Dropping it undoes it.
pub struct Tx<'a> {
    store: &'a Store,
    sql: Transaction<'static, Any>,
    has_mail: bool,
}

impl Store {
    /// Opens PostgreSQL at `url`, or else SQLite in the data folder, and brings its schema up to date.
    pub async fn open(
        data_dir: &Path,
        url: Option<&SecretString>,
        scrubber: Scrubber,
        lease_duration: Duration,
    ) -> Result<Self> {
        let store = Self::open_as_it_is(data_dir, url, scrubber, lease_duration).await?;
        store.migrate(migrate::MIGRATIONS).await?;
        Ok(store)
    }

    /// Opens the database with whatever schema it has, or none. That will only do for a backup or a restore.
    pub async fn open_as_it_is(
        data_dir: &Path,
        url: Option<&SecretString>,
        scrubber: Scrubber,
        lease_duration: Duration,
    ) -> Result<Self> {
        dialect::install();
        let unusable = |cause: std::io::Error| StoreError::Open {
            what: format!("the data folder {}", data_dir.display()),
            cause: cause.to_string(),
            remedy: "Name a folder that you can write to with --data-dir.",
        };
        let process_lock = ProcessLock::register(data_dir).map_err(unusable)?;
        // Two processes that both switch a new SQLite file to WAL would fail each other.
        let _opening = process_lock.lock_folder().await.map_err(unusable)?;
        privacy::close_to_others(data_dir, url.is_none()).map_err(unusable)?;
        let (dialect, writer, reader) = match url {
            Some(url) => {
                let pool = connect_to_postgres(url, lease_duration).await?;
                (Dialect::Postgres, pool.clone(), pool)
            }
            None => {
                let file = data_dir.join(privacy::DATABASE_FILE);
                let writer = connect_to_sqlite(&file).await?;
                // Readers connect when they are needed, which is after any migration.
                let reader =
                    writer.options().clone().max_connections(4).connect_lazy_with((*writer.connect_options()).clone());
                (Dialect::Sqlite, writer, reader)
            }
        };
        Ok(Self {
            dialect,
            writer,
            reader,
            process_lock,
            scrubber,
            lease_duration,
            intake: Default::default(),
            writer_queues: Default::default(),
        })
    }

    pub fn scrubbing(self, scrubber: Scrubber) -> Self {
        Self { scrubber, ..self }
    }

    pub fn name(&self) -> &'static str {
        match self.dialect {
            Dialect::Sqlite => "SQLite",
            Dialect::Postgres => "PostgreSQL",
        }
    }

    /// Checks health by writing, since a database that is full, read-only or a standby still answers a query.
    pub async fn try_a_write(&self) -> Result<()> {
        let mut tx = self.begin().await?;
        let statements = [
            "INSERT INTO seen (forge, key) VALUES ('', $1) ON CONFLICT DO NOTHING",
            "DELETE FROM seen WHERE forge = '' AND key = $1",
        ];
        for statement in statements {
            sqlx::query(statement).bind(&self.process_lock.id).execute(&mut *tx.sql).await?;
        }
        tx.commit().await
    }

    pub async fn begin(&self) -> Result<Tx<'_>> {
        self.begin_as(TxPriority::Usual).await
    }

    pub async fn begin_as(&self, priority: TxPriority) -> Result<Tx<'_>> {
        #[cfg(feature = "testing")]
        test_hooks::boundary().await;
        let sql = match self.dialect {
            Dialect::Sqlite => {
                // Only the first of each queue stands in the next, so an urgent transaction has few ahead of it.
                let mut turns = Vec::new();
                for queue in &self.writer_queues[priority as usize..] {
                    turns.push(queue.lock().await);
                }
                self.writer.begin_with("BEGIN IMMEDIATE").await?
            }
            Dialect::Postgres => self.writer.begin().await?,
        };
        Ok(Tx { store: self, sql, has_mail: false })
    }

    /// Returns the data as it will be stored: without the installation's own tokens and keys.
    pub fn scrubbed<T: Serialize + DeserializeOwned>(&self, data: &T) -> Result<T> {
        Ok(serde_json::from_value(self.scrubbed_value(data))?)
    }

    fn scrubbed_value(&self, data: &impl Serialize) -> Value {
        let mut value = json!(data);
        replace_tagged(&mut value, Text::TAG, &mut |text| json!({ Text::TAG: self.scrubber.known(&text) }));
        value
    }

    fn payload(&self, data: &impl Serialize) -> Vec<u8> {
        self.scrubbed_value(data).to_string().into_bytes()
    }
}

impl Tx<'_> {
    pub async fn commit(self) -> Result<()> {
        self.sql.commit().await?;
        #[cfg(feature = "testing")]
        test_hooks::boundary().await;
        Ok(())
    }

    /// Whether this transaction has put anything in a run's inbox.
    pub fn has_mail(&self) -> bool {
        self.has_mail
    }
}

fn pool_options() -> AnyPoolOptions {
    AnyPoolOptions::new().test_before_acquire(false)
}

async fn connect_to_sqlite(file: &Path) -> Result<AnyPool> {
    const PRAGMAS: &str = "PRAGMA busy_timeout = 30000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
        PRAGMA secure_delete = ON";
    let failed = |cause: String| StoreError::Open {
        what: format!("the database {}", file.display()),
        cause,
        remedy: "Check the file and its folder, or name another folder with --data-dir.",
    };
    let absolute = std::path::absolute(file).map_err(|error| failed(error.to_string()))?;
    let url = reqwest::Url::from_file_path(absolute).map_err(|()| failed("its path is not usable".into()))?;
    pool_options()
        .max_connections(1)
        .acquire_timeout(Duration::from_secs(60))
        .after_connect(|connection, _| Box::pin(async move { connection.execute(PRAGMAS).await.map(drop) }))
        .connect(&format!("sqlite://{}?mode=rwc", url.path()))
        .await
        .map_err(|error| failed(error.to_string()))
}

async fn connect_to_postgres(url: &SecretString, lease_duration: Duration) -> Result<AnyPool> {
    // A replica that is frozen in a transaction would hold its locks against all others.
    let set_timeout = format!("SET idle_in_transaction_session_timeout = {}", millis(lease_duration).max(15_000));
    let options = pool_options().max_connections(10).acquire_timeout(Duration::from_secs(5)).after_connect(
        move |connection, _| {
            let set_timeout = AssertSqlSafe(set_timeout.clone());
            Box::pin(async move { connection.execute(set_timeout).await.map(drop) })
        },
    );
    options.connect(url.expose_secret()).await.map_err(|error| StoreError::Open {
        what: "the PostgreSQL database".into(),
        cause: match error {
            sqlx::Error::PoolTimedOut => "the server does not answer".into(),
            error => error.to_string(),
        },
        remedy: "Check `database` in forgecrew.toml, and that the server is running.",
    })
}

/// Writes a small enum for a text column: a plain variant as its name, and one with data as JSON.
fn to_column(value: impl Serialize) -> String {
    match json!(value) {
        Value::String(name) => name,
        other => other.to_string(),
    }
}

fn from_column<T: DeserializeOwned>(text: String) -> Result<T> {
    if text.starts_with('{') {
        return Ok(serde_json::from_str(&text)?);
    }
    Ok(serde_json::from_value(Value::String(text))?)
}

/// Makes the parameter that `{rows}` stands for in a query. Each row is an array or a tuple.
fn json_rows(rows: impl IntoIterator<Item = impl Serialize>) -> String {
    serde_json::to_string(&Vec::from_iter(rows)).expect("rows are lists of numbers and strings")
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX / 2)
}
