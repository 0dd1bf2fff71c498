//! The hash-chained logs. Free text is kept in blobs named by salted hash, and only those names are
//! in the chain, so text can be erased while the chain still verifies.

use std::collections::HashMap;
use std::fmt;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlx::{query, query_as, query_scalar};

use super::{Result, Store, StoreError, Tx, json_rows};
use forgecrew_domain::event::{InstallationEvent, RepoEvent, VERSION};
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::text::{Text, replace_tagged};
use forgecrew_plumbing::random;

/// An object with this one key stands in an event for the text of a blob.
const BLOB_TAG: &str = "$blob";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogId(pub(crate) String);

impl LogId {
    pub fn run(run: &RunId) -> Self {
        Self(format!("run/{run}"))
    }

    pub fn repo(repo: &RepoKey) -> Self {
        Self(format!("repo/{repo}"))
    }

    pub fn searches(repo: &RepoKey) -> Self {
        Self(format!("searches/{repo}"))
    }

    pub fn is_of_searches(&self) -> bool {
        self.0.starts_with("searches/")
    }

    pub fn installation() -> Self {
        Self("installation".into())
    }

    pub fn as_run(&self) -> Option<RunId> {
        self.0.strip_prefix("run/").map(RunId::new)
    }

    /// Returns the repository of a repository's log, as `forge:id`.
    pub fn as_repo(&self) -> Option<&str> {
        self.0.strip_prefix("repo/")
    }
}

impl fmt::Display for LogId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An event with its place in the chain. The JSON of this is what is stored and hashed.
#[derive(Serialize, Deserialize)]
struct Body {
    version: u32,
    log: String,
    seq: i64,
    at: Timestamp,
    previous: String,
    event: Value,
}

#[derive(Debug)]
pub struct Entry<E> {
    pub seq: i64,
    pub at: Timestamp,
    pub hash: String,
    pub event: E,
}

pub(crate) struct Blob {
    salt: Vec<u8>,
    pub(crate) content: Vec<u8>,
}

type BlobsByName = HashMap<String, Blob>;

fn blobs_by_name(rows: Vec<(String, Vec<u8>, Vec<u8>)>) -> BlobsByName {
    rows.into_iter().map(|(name, salt, content)| (name, Blob { salt, content })).collect()
}

/// An event's number, body and hash, as they are stored.
type EventRow = (i64, String, String);

fn read_entry<E: DeserializeOwned>(log: &LogId, (seq, body, hash): EventRow, blobs: &BlobsByName) -> Result<Entry<E>> {
    let unreadable = |error| StoreError::Damaged(format!("event {seq} of {log} is unreadable ({error})"));
    let mut body: Body = serde_json::from_str(&body).map_err(unreadable)?;
    if body.version > VERSION {
        return Err(StoreError::Newer(format!("The log {log}")));
    }
    replace_tagged(&mut body.event, BLOB_TAG, &mut |name| {
        blobs.get(&name).map_or(Value::Null, |blob| String::from_utf8_lossy(&blob.content).into())
    });
    Ok(Entry { seq, at: body.at, hash, event: serde_json::from_value(body.event).map_err(unreadable)? })
}

pub(crate) fn salted_hash(salt: &[u8], content: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update(salt).chain_update(content).finalize())
}

impl Tx<'_> {
    /// Keeps others from appending until this transaction ends. Returns the number and the hash of the last event.
    pub async fn lock_log(&mut self, log: &LogId) -> Result<(i64, String)> {
        let head = "INSERT INTO logs (log, seq, hash) VALUES ($1, 0, '')
            ON CONFLICT (log) DO UPDATE SET seq = logs.seq RETURNING seq, hash";
        Ok(query_as(head).bind(&log.0).fetch_one(&mut *self.sql).await?)
    }

    /// Only `store_batch` and `create_run` append to a run's log: the first takes its lease.
    pub(crate) async fn append(&mut self, log: &LogId, events: &[impl Serialize]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let (mut seq, mut hash) = self.lock_log(log).await?;
        for event in events {
            seq += 1;
            let event = self.move_text_to_blobs(log, seq, json!(event)).await?;
            let body = Body { version: VERSION, log: log.0.clone(), seq, at: Timestamp::now(), previous: hash, event };
            let body = serde_json::to_string(&body)?;
            hash = hex::encode(Sha256::digest(&body));
            let insert = query("INSERT INTO events (log, seq, body, hash) VALUES ($1, $2, $3, $4)");
            insert.bind(&log.0).bind(seq).bind(body).bind(&hash).execute(&mut *self.sql).await?;
        }
        let head = query("UPDATE logs SET seq = $2, hash = $3 WHERE log = $1");
        head.bind(&log.0).bind(seq).bind(hash).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Returns the event with the name of a blob in the place of each text.
    async fn move_text_to_blobs(&mut self, log: &LogId, seq: i64, mut event: Value) -> Result<Value> {
        let mut blobs = Vec::new();
        replace_tagged(&mut event, Text::TAG, &mut |text| {
            if text.is_empty() {
                return text.into();
            }
            let salt = random::bytes::<16>().to_vec();
            let content = self.store.scrubber.known(&text).into_owned().into_bytes();
            let name = salted_hash(&salt, &content);
            let reference = json!({ BLOB_TAG: name });
            blobs.push((name, Blob { salt, content }));
            reference
        });
        for (name, Blob { salt, content }) in blobs {
            let insert = query("INSERT INTO blobs (log, seq, name, salt, content) VALUES ($1, $2, $3, $4, $5)");
            insert.bind(&log.0).bind(seq).bind(name).bind(salt).bind(content).execute(&mut *self.sql).await?;
        }
        Ok(event)
    }

    pub async fn append_for_the_installation(&mut self, events: &[InstallationEvent]) -> Result<()> {
        self.append(&LogId::installation(), events).await
    }

    pub async fn append_for_repo(&mut self, repo: &RepoKey, events: &[RepoEvent]) -> Result<()> {
        let log = LogId::repo(repo);
        self.append(&log, events).await?;
        self.project_raises(&log, events).await
    }
}

impl Store {
    pub async fn logs(&self) -> Result<Vec<LogId>> {
        let names: Vec<String> = query_scalar("SELECT log FROM logs ORDER BY log").fetch_all(&self.reader).await?;
        Ok(names.into_iter().map(LogId).collect())
    }

    pub async fn events<E: DeserializeOwned>(&self, log: &LogId) -> Result<Vec<E>> {
        Ok(self.entries(log, i64::MAX).await?.into_iter().map(|entry| entry.event).collect())
    }

    /// Returns when a log's newest event was stored.
    pub async fn last_event_at(&self, log: &LogId) -> Result<Timestamp> {
        let select = query_scalar("SELECT body FROM events WHERE log = $1 ORDER BY seq DESC LIMIT 1");
        let body: String = select.bind(&log.0).fetch_one(&self.reader).await?;
        Ok(serde_json::from_str::<Body>(&body)?.at)
    }

    /// Reads a log's events up to `last`, with their text filled in.
    pub async fn entries<E: DeserializeOwned>(&self, log: &LogId, last: i64) -> Result<Vec<Entry<E>>> {
        let rows = self.event_rows(log, last).await?;
        let blobs = self.blobs(log, last).await?;
        rows.into_iter().map(|row| read_entry(log, row, &blobs)).collect()
    }

    /// Reads several logs' events up to `last`, in two queries.
    pub async fn entries_of<E: DeserializeOwned>(&self, logs: &[LogId], last: i64) -> Result<Vec<Vec<Entry<E>>>> {
        let names = json_rows(logs.iter().map(|log| [&log.0]));
        let select = "SELECT log, seq, body, hash FROM events WHERE seq <= $1 AND log IN (SELECT value ->> 0 FROM {rows}) ORDER BY seq";
        let select = query_as(self.dialect.sql(select)).bind(last).bind(&names);
        let rows: Vec<(String, i64, String, String)> = select.fetch_all(&self.reader).await?;
        let select =
            "SELECT name, salt, content FROM blobs WHERE seq <= $1 AND log IN (SELECT value ->> 0 FROM {rows})";
        let select = query_as(self.dialect.sql(select)).bind(last).bind(&names);
        let blobs = blobs_by_name(select.fetch_all(&self.reader).await?);

        let mut found = HashMap::<_, Vec<_>>::new();
        for (log, seq, body, hash) in rows {
            let entry = read_entry(&LogId(log.clone()), (seq, body, hash), &blobs)?;
            found.entry(log).or_default().push(entry);
        }
        Ok(logs.iter().map(|log| found.remove(&log.0).unwrap_or_default()).collect())
    }

    /// Returns how many events a log has.
    pub async fn length(&self, log: &LogId) -> Result<i64> {
        let select = query_scalar("SELECT seq FROM logs WHERE log = $1").bind(&log.0);
        Ok(select.fetch_optional(&self.reader).await?.unwrap_or_default())
    }

    pub async fn last_backup(&self) -> Result<Option<Timestamp>> {
        let select = query_scalar(
            r#"SELECT body FROM events WHERE log = $1 AND body LIKE '%"backed_up"%' ORDER BY seq DESC LIMIT 1"#,
        );
        let body: Option<String> = select.bind(LogId::installation().0).fetch_optional(&self.reader).await?;
        Ok(body.map(|body| serde_json::from_str::<Body>(&body)).transpose()?.map(|body| body.at))
    }

    /// Returns the number of events in a sound log, or else the first thing that is wrong with it.
    pub async fn verify(&self, log: &LogId) -> Result<std::result::Result<i64, String>> {
        let head: Option<(i64, String)> =
            query_as("SELECT seq, hash FROM logs WHERE log = $1").bind(&log.0).fetch_optional(&self.reader).await?;
        let (last, last_hash) = head.unwrap_or_default();
        let rows = self.event_rows(log, last).await?;
        let blobs = self.blobs(log, last).await?;
        let redacted = self.hashes_of_redacted_blobs().await;

        let mut count = 0;
        let mut previous = String::new();
        for (seq, stored, hash) in rows {
            count += 1;
            if seq != count {
                return Ok(Err(format!("event {count} is missing")));
            }
            let has_its_hash = hex::encode(Sha256::digest(&stored)) == hash;
            let mut body = match serde_json::from_str::<Body>(&stored) {
                Ok(body) if has_its_hash => body,
                _ => return Ok(Err(format!("event {seq} has been changed"))),
            };
            if body.seq != seq || body.log != log.0 || body.previous != previous {
                return Ok(Err(format!("event {seq} does not follow from the one before")));
            }
            let mut is_text_sound = true;
            replace_tagged(&mut body.event, BLOB_TAG, &mut |name| {
                let expected = redacted.get(&name).unwrap_or(&name);
                is_text_sound &=
                    blobs.get(&name).is_some_and(|blob| salted_hash(&blob.salt, &blob.content) == *expected);
                Value::Null
            });
            if !is_text_sound {
                return Ok(Err(format!("the text of event {seq} has been changed")));
            }
            previous = hash;
        }
        if count != last || previous != last_hash {
            return Ok(Err(format!("it should end at event {last}, and does not")));
        }
        Ok(Ok(count))
    }

    /// A redacted blob keeps its name, so the installation's log says which hash it has now.
    async fn hashes_of_redacted_blobs(&self) -> HashMap<String, String> {
        let mut hashes = HashMap::new();
        for event in self.events(&LogId::installation()).await.unwrap_or_default() {
            if let InstallationEvent::Redacted { blobs } = event {
                hashes.extend(blobs);
            }
        }
        hashes
    }

    async fn event_rows(&self, log: &LogId, last: i64) -> Result<Vec<EventRow>> {
        let select = query_as("SELECT seq, body, hash FROM events WHERE log = $1 AND seq <= $2 ORDER BY seq");
        Ok(select.bind(&log.0).bind(last).fetch_all(&self.reader).await?)
    }

    pub(crate) async fn blobs(&self, log: &LogId, last: i64) -> Result<BlobsByName> {
        let select = query_as("SELECT name, salt, content FROM blobs WHERE log = $1 AND seq <= $2");
        Ok(blobs_by_name(select.bind(&log.0).bind(last).fetch_all(&self.reader).await?))
    }
}
