//! Erases a secret from all stored text, and records in the installation's log that it did.

use serde_json::{Value, json};
use sqlx::{Executor, query, query_as};

use super::log::salted_hash;
use super::{Dialect, LogId, Result, Store, Tx};
use forgecrew_domain::event::InstallationEvent;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::secrets::REDACTED;
use forgecrew_domain::text::{Text, replace_tagged};
use forgecrew_plumbing::random;

const SHORTEST_LINE: usize = 20;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Erased {
    /// The texts that held the secret.
    pub texts: usize,
    pub logs: Vec<LogId>,
}

/// The ways in which a secret may have been stored.
pub fn forms_of(secret: &str) -> Vec<String> {
    // A tool call's arguments hold it as it is written in JSON.
    let quoted = json!(secret).to_string();
    // A passage or a clue may have only some of a key's lines, or have them joined.
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE && !line.contains(' '));
    [&quoted[1..quoted.len() - 1], secret].into_iter().chain(lines).map(String::from).collect()
}

impl Store {
    pub async fn redact(&self, secret: &str) -> Result<Erased> {
        let forms = forms_of(secret);
        let erase = |text: &str| {
            let has_it = forms.iter().any(|form| text.contains(form.as_str()));
            has_it.then(|| forms.iter().fold(text.to_owned(), |text, form| text.replace(form.as_str(), REDACTED)))
        };

        let (mut erased, mut blobs) = (Erased::default(), Vec::new());
        let mut changes = Vec::new();
        for log in self.logs().await? {
            let before = changes.len();
            for (name, (_, content)) in self.blobs(&log, i64::MAX).await? {
                changes.extend(erase(&String::from_utf8_lossy(&content)).map(|text| (log.clone(), name, text)));
            }
            if changes.len() > before {
                erased.logs.push(log);
            }
        }

        let mut tx = self.begin().await?;
        for (log, name, text) in changes {
            // With the old salt, the blob's name would let anyone test guesses at the secret.
            let salt = random::bytes::<16>();
            blobs.push((name.clone(), salted_hash(&salt, text.as_bytes())));
            let update = query("UPDATE blobs SET salt = $3, content = $4 WHERE log = $1 AND name = $2");
            update.bind(log.0).bind(name).bind(salt.to_vec()).bind(text.into_bytes()).execute(&mut *tx.sql).await?;
        }
        erased.texts = blobs.len()
            + tx.erase_in("SELECT id, payload FROM inbox", "UPDATE inbox SET payload = $2 WHERE id = $1", &erase)
                .await?
            + tx.erase_in("SELECT id, payload FROM jobs", "UPDATE jobs SET payload = $2 WHERE id = $1", &erase).await?;
        for log in &erased.logs {
            query("UPDATE sources SET stamp = '' WHERE source = $1").bind(&log.0).execute(&mut *tx.sql).await?;
        }
        if !blobs.is_empty() {
            tx.append(&LogId::installation(), &[InstallationEvent::Redacted { blobs }]).await?;
        }
        tx.commit().await?;
        self.drop_old_pages().await.map(|()| erased)
    }

    /// Each with its row.
    pub async fn numbered_packs(&self, run: &RunId) -> Result<Vec<(i64, Vec<u8>)>> {
        let select = query_as("SELECT id, pack FROM packs WHERE run = $1 ORDER BY id");
        Ok(select.bind(run.as_str()).fetch_all(&self.reader).await?)
    }

    /// So that SQLite's files no longer hold what has been overwritten.
    pub async fn drop_old_pages(&self) -> Result<()> {
        if self.dialect == Dialect::Sqlite {
            self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    pub async fn replace_pack(&mut self, row: i64, pack: Vec<u8>) -> Result<()> {
        query("UPDATE packs SET pack = $2 WHERE id = $1").bind(row).bind(pack).execute(&mut *self.sql).await?;
        Ok(())
    }

    pub async fn add_pack(&mut self, run: &RunId, pack: Vec<u8>) -> Result<()> {
        let insert = query("INSERT INTO packs (run, pack) VALUES ($1, $2)");
        insert.bind(run.as_str()).bind(pack).execute(&mut *self.sql).await?;
        Ok(())
    }

    async fn erase_in(
        &mut self,
        select: &'static str,
        update: &'static str,
        erase: &impl Fn(&str) -> Option<String>,
    ) -> Result<usize> {
        let rows: Vec<(i64, Vec<u8>)> = query_as(select).fetch_all(&mut *self.sql).await?;
        let mut count = 0;
        for (id, payload) in rows {
            let (mut payload, before): (Value, _) = (serde_json::from_slice(&payload)?, count);
            replace_tagged(
                &mut payload,
                Text::TAG,
                &mut |text| json!({ Text::TAG: erase(&text).inspect(|_| count += 1).unwrap_or(text) }),
            );
            if count > before {
                query(update).bind(id).bind(payload.to_string().into_bytes()).execute(&mut *self.sql).await?;
            }
        }
        Ok(count)
    }
}
