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

use super::keyring::MasterKey;
use super::migrate::MIGRATIONS;
use super::{Dialect, SecretKey, Store, StoreError, Tx};
use forgecrew_domain::event::InstallationEvent;

const FORMAT: &str = "forgecrew-backup";
const VERSION: u32 = 1;
/// PostgreSQL takes no larger row.
const LONGEST_LINE: u64 = 1 << 30;

/// The tables that are backed up, each with the first schema that has it.
/// All others are made again from these, or do not outlast a restart.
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
/// These tables have a serial `id`, whose sequence PostgreSQL does not move when rows bring their own.
const TABLES_WITH_SERIAL_IDS: [&str; 4] = ["packs", "runs", "inbox", "jobs"];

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
    /// The master keys are here only if the operator asked for them.
    pub keys: Vec<String>,
}

impl Header {
    /// Returns `None` if the input is no backup.
    pub fn at_the_start_of(from: &mut impl BufRead) -> Option<Self> {
        Self::read(from, &mut Sha256::new())
    }

    fn read(from: &mut impl BufRead, hash: &mut Sha256) -> Option<Self> {
        read_line::<Self>(from, hash).ok().filter(|header| header.format == FORMAT)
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
    /// The last line has the checksum of all lines before it.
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
    /// Writes a backup from a snapshot, so that no writer has to wait. Returns the number of rows.
    pub async fn back_up(&self, to: &mut impl Write, keys: Vec<String>) -> Result<u64> {
        let schema = self.begin().await?.schema().await?;
        if schema > MIGRATIONS.len() {
            return Err(StoreError::Newer(format!("The database (schema {schema})")).into());
        }
        if schema == 0 {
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

        let mut hash = Sha256::new();
        let mut count = 0;
        write_line(to, &mut hash, &header)?;
        for name in tables_of(header.schema) {
            let mut rows = query(AssertSqlSafe(format!("SELECT * FROM {name}"))).fetch(&mut *snapshot);
            let mut is_first = true;
            while let Some(row) = rows.try_next().await? {
                if is_first {
                    is_first = false;
                    let columns = row.columns().iter().map(|column| column.name().into()).collect();
                    write_line(to, &mut hash, &Line::Table { name: name.to_string(), columns })?;
                }
                let cells = (0..row.len()).map(|column| read_cell(&row, column)).collect::<sqlx::Result<_>>()?;
                write_line(to, &mut hash, &Line::Row(cells))?;
                count += 1;
            }
        }
        let end = Line::End { sha256: hex::encode(hash.finalize_reset()) };
        write_line(to, &mut hash, &end)?;
        Ok(count)
    }

    /// Logs that a backup was made, unless the schema is older: its server might not know the event.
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

    /// Restores a backup and brings its schema up to date, in one transaction.
    ///
    /// A credential that no key opens is an error, unless `may_leave_out` is set. Those left out are returned.
    pub async fn restore(
        &self,
        from: &mut impl BufRead,
        key: &SecretKey,
        may_leave_out: bool,
    ) -> Result<(Header, Vec<String>)> {
        let mut hash = Sha256::new();
        let header = Header::read(from, &mut hash).ok_or(BackupError::Foreign)?;
        if header.schema > MIGRATIONS.len() || header.version > VERSION {
            return Err(StoreError::Newer("The backup".into()).into());
        }
        let mut tx = self.begin().await?;
        if tx.schema().await? > header.schema {
            return Err(BackupError::InUse);
        }
        tx.migrate(&MIGRATIONS[..header.schema]).await?;
        let tables = tables_of(header.schema);
        for name in &tables {
            let any_row = query(AssertSqlSafe(format!("SELECT 1 FROM {name} LIMIT 1")));
            if any_row.fetch_optional(&mut *tx.sql).await?.is_some() {
                return Err(BackupError::InUse);
            }
        }

        tx.restore_rows(from, hash, &tables).await?;
        if self.dialect == Dialect::Postgres {
            tx.move_sequences_past_their_rows().await?;
        }
        // Any write may have been sent since the backup. Counted as tried, each looks for its marker first.
        let mark_as_tried = "UPDATE jobs SET attempts = attempts + 1, holder = NULL, due = {now} WHERE due IS NOT NULL";
        tx.sql.execute(self.dialect.sql(mark_as_tried)).await?;
        tx.migrate(MIGRATIONS).await?;
        tx.append_for_the_installation(&[InstallationEvent::Restored { from: header.at.to_string() }]).await?;
        let masters: Vec<_> = key.all().into_iter().chain(header.keys.iter().map(|key| MasterKey::new(key))).collect();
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
    /// Reads the lines that follow the header. `hash` has taken in the header already.
    async fn restore_rows(&mut self, from: &mut impl BufRead, mut hash: Sha256, tables: &[&str]) -> Result<()> {
        let out_of_place = || damaged("a line is out of place");
        let mut table = None;
        loop {
            let hash_so_far = hash.clone();
            match read_line(from, &mut hash)? {
                Line::Table { name, columns } => {
                    // These names become part of a statement.
                    if !tables.contains(&name.as_str()) || !columns.iter().all(|column| is_column_name(column)) {
                        return Err(out_of_place());
                    }
                    table = Some((name, columns));
                }
                Line::Row(cells) => {
                    let Some((name, columns)) = &table else { return Err(out_of_place()) };
                    if cells.len() != columns.len() {
                        return Err(out_of_place());
                    }
                    self.insert_row(name, columns, cells).await?;
                }
                Line::End { sha256 } => {
                    if sha256 != hex::encode(hash_so_far.finalize()) {
                        return Err(damaged("its checksum is wrong"));
                    }
                    return Ok(());
                }
            }
        }
    }

    async fn move_sequences_past_their_rows(&mut self) -> Result<()> {
        for name in TABLES_WITH_SERIAL_IDS {
            let renumber =
                format!("SELECT 1 FROM setval('{name}_id_seq', (SELECT COALESCE(MAX(id), 0) + 1 FROM {name}), false)");
            self.sql.execute(AssertSqlSafe(renumber)).await?;
        }
        Ok(())
    }

    /// A NULL is left out, since it would need a type.
    async fn insert_row(&mut self, table: &str, columns: &[String], cells: Vec<Option<Cell>>) -> Result<()> {
        let (columns, cells): (Vec<_>, Vec<_>) =
            columns.iter().zip(cells).filter_map(|(name, cell)| Some((name.as_str(), cell?))).unzip();
        let parameters: Vec<_> = (1..=cells.len()).map(|number| format!("${number}")).collect();
        let sql = format!("INSERT INTO {table} ({}) VALUES ({})", columns.join(", "), parameters.join(", "));
        let mut insert = query(AssertSqlSafe(sql));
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

fn tables_of(schema: usize) -> Vec<&'static str> {
    TABLES.iter().filter(|(_, first_schema)| *first_schema <= schema).map(|(name, _)| *name).collect()
}

fn read_cell(row: &AnyRow, column: usize) -> sqlx::Result<Option<Cell>> {
    if let Ok(number) = row.try_get::<Option<i64>, _>(column) {
        return Ok(number.map(Cell::Number));
    }
    if let Ok(text) = row.try_get(column) {
        return Ok(Some(Cell::Text(text)));
    }
    let bytes: Vec<u8> = row.try_get(column)?;
    Ok(Some(Cell::Bytes { base64: BASE64_STANDARD.encode(bytes) }))
}

fn is_column_name(column: &str) -> bool {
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
