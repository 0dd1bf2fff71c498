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

/// A shorter line of a secret is not erased on its own, since it could be ordinary text.
const SHORTEST_LINE: usize = 20;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Erased {
    /// This many texts held the secret.
    pub texts: usize,
    pub logs: Vec<LogId>,
}

/// Lists the ways in which a secret may have been written in stored text.
pub fn forms_of(secret: &str) -> Vec<String> {
    // A tool call's arguments hold it as it is written in JSON.
    let quoted = json!(secret).to_string();
    // A passage or an observation may have only some of a key's lines, or have them joined.
    let lines = secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE && !line.contains(' '));
    [&quoted[1..quoted.len() - 1], secret].into_iter().chain(lines).map(String::from).collect()
}

/// Returns `None` if the text does not hold the secret.
fn without_secret(text: &str, forms: &[String]) -> Option<String> {
    if !forms.iter().any(|form| text.contains(form.as_str())) {
        return None;
    }
    let mut text = text.to_owned();
    for form in forms {
        text = text.replace(form.as_str(), REDACTED);
    }
    Some(text)
}

impl Store {
    pub async fn redact(&self, secret: &str) -> Result<Erased> {
        let forms = forms_of(secret);
        let mut erased = Erased::default();
        let mut changes = Vec::new();
        for log in self.logs().await? {
            let before = changes.len();
            for (name, blob) in self.blobs(&log, i64::MAX).await? {
                if let Some(text) = without_secret(&String::from_utf8_lossy(&blob.content), &forms) {
                    changes.push((log.clone(), name, text));
                }
            }
            if changes.len() > before {
                erased.logs.push(log);
            }
        }

        let mut blobs = Vec::new();
        let mut tx = self.begin().await?;
        for (log, name, text) in changes {
            // With the old salt, the blob's name would let anyone test guesses at the secret.
            let salt = random::bytes::<16>();
            blobs.push((name.clone(), salted_hash(&salt, text.as_bytes())));
            let update = query("UPDATE blobs SET salt = $3, content = $4 WHERE log = $1 AND name = $2");
            update.bind(log.0).bind(name).bind(salt.to_vec()).bind(text.into_bytes()).execute(&mut *tx.sql).await?;
        }
        erased.texts = blobs.len();
        for (select, update) in [
            ("SELECT id, payload FROM inbox", "UPDATE inbox SET payload = $2 WHERE id = $1"),
            ("SELECT id, payload FROM jobs", "UPDATE jobs SET payload = $2 WHERE id = $1"),
        ] {
            erased.texts += tx.erase_in_payloads(select, update, &forms).await?;
        }
        // With no stamp, a log is indexed again.
        for log in &erased.logs {
            query("UPDATE sources SET stamp = '' WHERE source = $1").bind(&log.0).execute(&mut *tx.sql).await?;
        }
        if !blobs.is_empty() {
            tx.append_for_the_installation(&[InstallationEvent::Redacted { blobs }]).await?;
        }
        tx.commit().await?;
        self.drop_old_pages().await?;
        Ok(erased)
    }

    /// Returns a run's packs, each with the id of its row.
    pub async fn numbered_packs(&self, run: &RunId) -> Result<Vec<(i64, Vec<u8>)>> {
        let select = query_as("SELECT id, pack FROM packs WHERE run = $1 ORDER BY id");
        Ok(select.bind(run.as_str()).fetch_all(&self.reader).await?)
    }

    /// Empties SQLite's write-ahead log, so that its files no longer hold what has been overwritten.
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

    /// Returns how many texts held the secret.
    async fn erase_in_payloads(
        &mut self,
        select: &'static str,
        update: &'static str,
        forms: &[String],
    ) -> Result<usize> {
        let rows: Vec<(i64, Vec<u8>)> = query_as(select).fetch_all(&mut *self.sql).await?;
        let mut count = 0;
        for (id, payload) in rows {
            let mut payload: Value = serde_json::from_slice(&payload)?;
            let before = count;
            replace_tagged(&mut payload, Text::TAG, &mut |mut text| {
                if let Some(erased) = without_secret(&text, forms) {
                    text = erased;
                    count += 1;
                }
                json!({ Text::TAG: text })
            });
            if count > before {
                query(update).bind(id).bind(payload.to_string().into_bytes()).execute(&mut *self.sql).await?;
            }
        }
        Ok(count)
    }
}
