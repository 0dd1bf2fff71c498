//! Backups: the rows of every source of truth at one instant, as lines of JSON that either database can take.
//! `docs/backup.md` has the format.

use std::io::{self, BufRead, Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::TryStreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::any::AnyRow;
use sqlx::{AssertSqlSafe, Column, Executor, Row, query, query_scalar};

use super::keyring::Master;
use super::migrate::MIGRATIONS;
use super::{Dialect, SecretKey, Store, StoreError, Tx};
use forgecrew_domain::event::InstallationEvent;

const FORMAT: &str = "forgecrew-backup";
const VERSION: u32 = 1;
/// PostgreSQL takes no larger row.
const LONGEST_LINE: u64 = 1 << 30;

/// Each with the first schema that has it. All others are made again from these, or do not outlast a restart.
pub(crate) const TABLES: [(&str, usize); 20] = [
    ("logs", 1),
    ("events", 1),
    ("blobs", 1),
    ("packs", 1),
    ("runs", 1),
    ("inbox", 1),
    ("jobs", 1),
    ("seen", 1),
    ("posts", 1),
    ("cursors", 1),
    ("credentials", 1),
    ("runners", 2),
    ("grants", 2),
    ("spend", 4),
    ("unmetered", 4),
    ("raises", 4),
    ("models", 4),
    ("languages", 4),
    ("speakers", 4),
    ("profiles", 5),
];
const NUMBERED: [&str; 4] = ["packs", "runs", "inbox", "jobs"];

type Result<T> = std::result::Result<T, BackupError>;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("The backup cannot be written: {0}.")]
    Write(#[from] io::Error),
    #[error("The backup's master key cannot be saved in the data folder: {0}. Nothing was restored.")]
    Key(io::Error),
    #[error("There is nothing to back up: this database has never been used. Check --config and --data-dir.")]
    Nothing,
    #[error("That is no backup of forgecrew. Nothing was restored.")]
    Foreign,
    #[error("The backup is damaged or cut short: {0}. Nothing was restored.")]
    Damaged(String),
    #[error(
        "This database has been used already, and a restore never overwrites one. Give a new --data-dir, or a new `database`."
    )]
    InUse,
    #[error(
        "The master key here does not open {0}. Nothing was restored. Give the old key as FORGECREW_SECRET_KEY, or copy \
         secret.key into this data folder. If it is lost, --without-credentials restores all else."
    )]
    Locked(String),
}

impl From<sqlx::Error> for BackupError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error.into())
    }
}

/// What a backup holds, besides its rows.
#[derive(Serialize, Deserialize)]
pub struct Header {
    format: String,
    version: u32,
    schema: usize,
    pub at: Timestamp,
    /// The master keys, if the operator asked for them.
    pub keys: Vec<String>,
}

impl Header {
    /// `None` for what is no backup.
    pub fn at_the_start_of(from: &mut impl BufRead) -> Option<Self> {
        read_line::<Self>(from, &mut Sha256::new()).ok().filter(|it| it.format == FORMAT)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Table {
        name: String,
        columns: Vec<String>,
    },
    Row(Vec<Option<Cell>>),
    /// Of all lines before it.
    End {
        sha256: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Number(i64),
    Text(String),
    Bytes { base64: String },
}

impl Store {
    /// Gives the number of rows. Nobody has to wait for it.
    pub async fn back_up(&self, to: &mut impl Write, keys: Vec<String>) -> Result<u64> {
        let schema = self.begin().await?.schema().await?;
        if schema > MIGRATIONS.len() {
            return Err(StoreError::Newer(format!("The database (schema {schema})")).into());
        } else if schema == 0 {
            return Err(BackupError::Nothing);
        }
        let begin = match self.dialect {
            Dialect::Sqlite => "BEGIN",
            Dialect::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        };
        let mut snapshot = self.reader.begin_with(begin).await?;
        if self.dialect == Dialect::Postgres {
            snapshot.execute("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        }
        let schema: i64 = query_scalar("SELECT COUNT(*) FROM migrations").fetch_one(&mut *snapshot).await?;
        let header =
            Header { format: FORMAT.into(), version: VERSION, schema: schema as usize, at: Timestamp::now(), keys };

        let (mut hash, mut count) = (Sha256::new(), 0);
        write_line(to, &mut hash, &header)?;
        for (name, _) in TABLES.iter().filter(|(_, since)| *since <= header.schema) {
            let mut rows = query(AssertSqlSafe(format!("SELECT * FROM {name}"))).fetch(&mut *snapshot);
            let mut is_first = true;
            while let Some(row) = rows.try_next().await? {
                if std::mem::take(&mut is_first) {
                    let columns = row.columns().iter().map(|column| column.name().into()).collect();
                    write_line(to, &mut hash, &Line::Table { name: name.to_string(), columns })?;
                }
                let cells = (0..row.len()).map(|place| cell(&row, place)).collect::<sqlx::Result<_>>()?;
                write_line(to, &mut hash, &Line::Row(cells))?;
                count += 1;
            }
        }
        let end = Line::End { sha256: hex::encode(hash.finalize_reset()) };
        write_line(to, &mut hash, &end)?;
        Ok(count)
    }

    /// Not on an older schema, whose server would not know the event.
    pub async fn record_a_backup(&self, rows: u64) -> super::Result<()> {
        let mut tx = self.begin().await?;
        if tx.schema().await? == MIGRATIONS.len() {
            tx.append_for_the_installation(&[InstallationEvent::BackedUp { rows }]).await?;
        }
        tx.commit().await
    }

    pub async fn has_been_used(&self) -> super::Result<bool> {
        Ok(self.begin().await?.schema().await? > 0)
    }

    /// In one transaction, which brings the backup's schema up to date too. Also gives the credentials that were left
    /// out, as no key opens them; unless it `may_leave_out` those, that fails.
    pub async fn restore(
        &self,
        from: &mut impl BufRead,
        key: &SecretKey,
        may_leave_out: bool,
    ) -> Result<(Header, Vec<String>)> {
        let mut hash = Sha256::new();
        let header =
            read_line::<Header>(from, &mut hash).ok().filter(|it| it.format == FORMAT).ok_or(BackupError::Foreign)?;
        let (Some(migrations), true) = (MIGRATIONS.get(..header.schema), header.version <= VERSION) else {
            return Err(StoreError::Newer("The backup".into()).into());
        };
        let mut tx = self.begin().await?;
        if tx.schema().await? > header.schema {
            return Err(BackupError::InUse);
        }
        tx.migrate(migrations).await?;
        let tables: Vec<_> =
            TABLES.iter().filter(|(_, since)| *since <= header.schema).map(|(name, _)| *name).collect();
        for name in &tables {
            if query(AssertSqlSafe(format!("SELECT 1 FROM {name} LIMIT 1")))
                .fetch_optional(&mut *tx.sql)
                .await?
                .is_some()
            {
                return Err(BackupError::InUse);
            }
        }

        let mut table = None;
        loop {
            let so_far = hash.clone();
            match (read_line(from, &mut hash)?, &table) {
                (Line::Table { name, columns }, _)
                    if tables.contains(&&*name) && columns.iter().all(|it| is_name(it)) =>
                {
                    table = Some((name, columns));
                }
                (Line::Row(cells), Some((name, columns))) if cells.len() == columns.len() => {
                    tx.insert(name, columns, cells).await?
                }
                (Line::End { sha256 }, _) if sha256 == hex::encode(so_far.finalize()) => break,
                (Line::End { .. }, _) => return Err(BackupError::Damaged("its checksum is wrong".into())),
                _ => return Err(BackupError::Damaged("a line is out of place".into())),
            }
        }

        for name in NUMBERED.iter().filter(|_| self.dialect == Dialect::Postgres) {
            let renumber =
                format!("SELECT 1 FROM setval('{name}_id_seq', (SELECT COALESCE(MAX(id), 0) + 1 FROM {name}), false)");
            tx.sql.execute(AssertSqlSafe(renumber)).await?;
        }
        // Any write may have been sent since, so each looks for its marker first.
        let unsure = "UPDATE jobs SET attempts = attempts + 1, holder = NULL, due = {now} WHERE due IS NOT NULL";
        tx.sql.execute(self.dialect.sql(unsure)).await?;
        tx.migrate(MIGRATIONS).await?;
        tx.append_for_the_installation(&[InstallationEvent::Restored { from: header.at.to_string() }]).await?;
        let masters: Vec<_> = key.all().into_iter().chain(header.keys.iter().map(|key| Master::new(key))).collect();
        let left_out = tx.discard_locked_credentials(&masters).await?;
        if !left_out.is_empty() && !may_leave_out {
            return Err(BackupError::Locked(left_out.join(", or ")));
        }
        key.keep(&header.keys).map_err(BackupError::Key)?;
        tx.commit().await?;
        Ok((header, left_out))
    }
}

impl Tx<'_> {
    /// A NULL is left out, since it would need a type.
    async fn insert(&mut self, table: &str, columns: &[String], cells: Vec<Option<Cell>>) -> Result<()> {
        let (columns, cells): (Vec<_>, Vec<_>) =
            columns.iter().zip(cells).filter_map(|(name, cell)| Some((name.as_str(), cell?))).unzip();
        let places: Vec<_> = (1..=cells.len()).map(|place| format!("${place}")).collect();
        let mut insert = query(AssertSqlSafe(format!(
            "INSERT INTO {table} ({}) VALUES ({})",
            columns.join(", "),
            places.join(", ")
        )));
        for cell in cells {
            insert = match cell {
                Cell::Number(number) => insert.bind(number),
                Cell::Text(text) => insert.bind(text),
                Cell::Bytes { base64 } => insert.bind(BASE64_STANDARD.decode(base64).map_err(damaged)?),
            };
        }
        insert.execute(&mut *self.sql).await?;
        Ok(())
    }
}

fn cell(row: &AnyRow, place: usize) -> sqlx::Result<Option<Cell>> {
    let bytes = |bytes: Vec<u8>| Some(Cell::Bytes { base64: BASE64_STANDARD.encode(bytes) });
    row.try_get::<Option<i64>, _>(place)
        .map(|number| number.map(Cell::Number))
        .or_else(|_| row.try_get(place).map(|text| Some(Cell::Text(text))))
        .or_else(|_| row.try_get(place).map(bytes))
}

fn is_name(column: &str) -> bool {
    column.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
}

fn write_line(to: &mut impl Write, hash: &mut Sha256, line: &impl Serialize) -> io::Result<()> {
    let line = serde_json::to_string(line)? + "\n";
    hash.update(&line);
    to.write_all(line.as_bytes())
}

fn read_line<T: for<'a> Deserialize<'a>>(from: &mut impl BufRead, hash: &mut Sha256) -> Result<T> {
    let mut line = Vec::new();
    from.take(LONGEST_LINE).read_until(b'\n', &mut line).map_err(damaged)?;
    hash.update(&line);
    // The parser's own message could quote a secret.
    serde_json::from_slice(&line)
        .map_err(|_| damaged(if line.is_empty() { "its end is missing" } else { "a line is unreadable" }))
}

fn damaged(cause: impl ToString) -> BackupError {
    BackupError::Damaged(cause.to_string())
}
