//! The two queues between the bot and a forge: deliveries on their way in, and the outbox. A
//! thread's jobs are taken one at a time, in order.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{query, query_as};

use super::{Result, Store, StoreError, Tx, from_word, millis, word};
use crate::domain::ids::{CommentId, Moment, RepoId, RepoKey, ThreadId};
use crate::domain::write::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Queue {
    Deliveries,
    Outbox,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub repo: RepoKey,
    pub thread: ThreadId,
}

/// A job under lease.
#[derive(Debug)]
pub struct Job {
    id: i64,
    /// This one included. Counted before the work, so above 1 an earlier try may have got through.
    pub attempts: i64,
    pub address: Address,
    payload: Vec<u8>,
}

impl Job {
    /// A job is not renewed: its work has to be over within this time.
    pub const LEASE: Duration = Duration::from_secs(180);

    pub fn payload<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.payload)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Posted {
    pub comment: CommentId,
    pub at: Moment,
}

impl Store {
    pub async fn claim_job(&self, queue: Queue, forge: &str) -> Result<Option<Job>> {
        let claim = "UPDATE jobs SET holder = $3, attempts = attempts + 1, due = {now} + $4 WHERE id = (
                SELECT id FROM jobs AS job WHERE queue = $1 AND forge = $2 AND due <= {now} AND NOT EXISTS (
                    SELECT 1 FROM jobs AS earlier
                    WHERE earlier.queue = job.queue AND earlier.forge = job.forge AND earlier.repo = job.repo
                        AND earlier.thread = job.thread AND earlier.id < job.id AND earlier.due IS NOT NULL
                ) ORDER BY id LIMIT 1 {skip_locked}
            ) RETURNING id, attempts, repo, thread, payload";
        let claim = query_as(self.dialect.sql(claim)).bind(word(queue)).bind(forge).bind(&self.holder.id);
        let mut tx = self.begin().await?;
        let row: Option<(i64, i64, String, String, Vec<u8>)> =
            claim.bind(millis(Job::LEASE)).fetch_optional(&mut *tx.sql).await?;
        tx.commit().await?;
        let Some((id, attempts, repo, thread, payload)) = row else { return Ok(None) };
        let address =
            Address { repo: RepoKey { forge: forge.to_owned(), id: RepoId::new(repo) }, thread: from_word(thread)? };
        Ok(Some(Job { id, attempts, address, payload }))
    }

    pub async fn posted(&self, forge: &str, key: &str) -> Result<Option<Posted>> {
        let select = query_as("SELECT comment, second, position FROM posts WHERE forge = $1 AND key = $2");
        let row: Option<(String, i64, i64)> = select.bind(forge).bind(key).fetch_optional(&self.reader).await?;
        Ok(row.map(|(comment, second, order)| Posted {
            comment: CommentId::new(comment),
            at: Moment { second, order: order as u64 },
        }))
    }

    /// The errors of the jobs that were given up, newest first.
    pub async fn abandoned_jobs(&self) -> Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT error FROM jobs WHERE due IS NULL ORDER BY id DESC");
        Ok(select.fetch_all(&self.reader).await?)
    }
}

impl Tx<'_> {
    /// False if this forge event has been taken before.
    pub async fn is_new(&mut self, forge: &str, key: &str) -> Result<bool> {
        let insert = query("INSERT INTO seen (forge, key) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        Ok(insert.bind(forge).bind(key).execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    pub async fn enqueue(&mut self, queue: Queue, to: &Address, key: &str, payload: &impl Serialize) -> Result<()> {
        let insert =
            "INSERT INTO jobs (queue, forge, repo, thread, key, payload, due) VALUES ($1, $2, $3, $4, $5, $6, {now})";
        let insert =
            query(self.store.dialect.sql(insert)).bind(word(queue)).bind(&to.repo.forge).bind(to.repo.id.as_str());
        insert.bind(word(to.thread)).bind(key).bind(self.store.payload(payload)).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Adds to the outbox. A comment takes the place of an untried one with the same key.
    pub async fn write(&mut self, to: &Address, writes: &[Write]) -> Result<()> {
        for write in writes {
            if let Some(key) = write.key() {
                let replace = "UPDATE jobs SET payload = $6
                    WHERE queue = $1 AND forge = $2 AND repo = $3 AND thread = $4 AND key = $5 AND attempts = 0 AND due IS NOT NULL";
                let replace = query(replace).bind(word(Queue::Outbox)).bind(&to.repo.forge).bind(to.repo.id.as_str());
                let replaced =
                    replace.bind(word(to.thread)).bind(key).bind(self.store.payload(write)).execute(&mut *self.sql);
                if replaced.await?.rows_affected() > 0 {
                    continue;
                }
            }
            self.enqueue(Queue::Outbox, to, write.key().unwrap_or_default(), write).await?;
        }
        Ok(())
    }

    pub async fn record_post(&mut self, forge: &str, key: &str, Posted { comment, at }: &Posted) -> Result<()> {
        let upsert = "INSERT INTO posts (forge, key, comment, second, position) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (forge, key) DO UPDATE SET comment = $3, second = $4, position = $5";
        query(upsert)
            .bind(forge)
            .bind(key)
            .bind(comment.as_str())
            .bind(at.second)
            .bind(at.order as i64)
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    pub async fn finish(&mut self, job: &Job) -> Result<()> {
        let delete = query("DELETE FROM jobs WHERE id = $1 AND attempts = $2").bind(job.id).bind(job.attempts);
        if delete.execute(&mut *self.sql).await?.rows_affected() == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
    }

    /// Puts a job off, or gives it up if there is no `wait`.
    pub async fn fail(&mut self, job: &Job, error: &str, wait: Option<Duration>) -> Result<()> {
        let update = "UPDATE jobs SET holder = NULL, error = $3, due = {now} + $4 WHERE id = $1 AND attempts = $2";
        let update = query(self.store.dialect.sql(update)).bind(job.id).bind(job.attempts);
        let error = self.store.scrubber.all(error).replace('\0', "");
        let updated = update.bind(error).bind(wait.map(millis)).execute(&mut *self.sql).await?;
        if updated.rows_affected() == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
    }
}
