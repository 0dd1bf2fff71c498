//! The two queues between the bot and a forge: deliveries on their way in, and the outbox. A
//! thread's jobs are taken one at a time, in order.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{query, query_as, query_scalar};

use super::{Result, Store, StoreError, Tx, from_column, millis, to_column};
use forgecrew_domain::ids::{CommentId, Moment, RepoId, RepoKey, ThreadId};
use forgecrew_domain::write::{Post, Write};

/// A comment that can wait is held back for this long, and `HOLD_GROWTH` times longer for each edit that it has had.
const FIRST_HOLD: Duration = Duration::from_secs(10);
const HOLD_GROWTH: u32 = 8;
const MOST_EDITS_COUNTED: i64 = 4;
/// A job that was given up is kept for this long, and so is the key of a fleeting event.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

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
    /// This attempt is counted before its work is done, so above 1 an earlier attempt may have got through.
    pub attempts: i64,
    pub address: Address,
    payload: Vec<u8>,
}

impl Job {
    /// A job is not renewed: its work has to be over within this time.
    pub const LEASE: Duration = Duration::from_secs(180);
    /// One process serves this many threads at once from a forge's queue. One repository never gets the last two.
    pub const LANES: usize = 8;

    pub fn payload<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_slice(&self.payload)?)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Posted {
    pub comment: CommentId,
    pub at: Moment,
    pub url: String,
}

impl Store {
    pub async fn claim_job(&self, queue: Queue, forge: &str) -> Result<Option<Job>> {
        // The query steps from one repository to the next in the index, so a long queue costs no more than a short one.
        // Here and elsewhere, `COALESCE` keeps SQLite to the index of the few rows that are held.
        let claim = "WITH RECURSIVE repos (repo) AS (
                SELECT MIN(repo) FROM jobs WHERE queue = $1 AND forge = $2 AND due IS NOT NULL UNION ALL
                SELECT (SELECT MIN(repo) FROM jobs WHERE queue = $1 AND forge = $2 AND due IS NOT NULL AND repo > repos.repo)
                FROM repos WHERE repo IS NOT NULL
            ) UPDATE jobs SET holder = $3, attempts = attempts + 1, due = {now} + $4 WHERE id = (
                SELECT MIN((
                    SELECT id FROM jobs AS job WHERE queue = $1 AND forge = $2 AND repo = repos.repo AND due <= {now} AND NOT EXISTS (
                        SELECT 1 FROM jobs AS earlier
                        WHERE earlier.queue = job.queue AND earlier.forge = job.forge AND earlier.repo = job.repo
                            AND earlier.thread = job.thread AND earlier.id < job.id AND earlier.due IS NOT NULL
                            AND (earlier.attempts > 0 OR earlier.due <= {now})
                    ) ORDER BY id LIMIT 1 {skip_locked}
                )) FROM repos WHERE repo NOT IN (
                    SELECT repo FROM jobs WHERE holder = $3 AND queue = $1 AND forge = $2 AND COALESCE(due, 0) > {now}
                    GROUP BY repo HAVING COUNT(*) >= $5
                )
            ) RETURNING id, attempts, repo, thread, payload";
        let claim = query_as(self.dialect.sql(claim)).bind(to_column(queue)).bind(forge).bind(&self.process_lock.id);
        let mut tx = self.begin().await?;
        let row: Option<(i64, i64, String, String, Vec<u8>)> =
            claim.bind(millis(Job::LEASE)).bind(Job::LANES as i64 - 2).fetch_optional(&mut *tx.sql).await?;
        tx.commit().await?;
        let Some((id, attempts, repo, thread, payload)) = row else { return Ok(None) };
        let address =
            Address { repo: RepoKey { forge: forge.to_owned(), id: RepoId::new(repo) }, thread: from_column(thread)? };
        Ok(Some(Job { id, attempts, address, payload }))
    }

    pub async fn posted(&self, forge: &str, key: &str) -> Result<Option<Posted>> {
        let select = query_as("SELECT comment, second, position, url FROM posts WHERE forge = $1 AND key = $2");
        let row: Option<(String, i64, i64, String)> = select.bind(forge).bind(key).fetch_optional(&self.reader).await?;
        Ok(row.map(|(comment, second, order, url)| Posted {
            url,
            comment: CommentId::new(comment),
            at: Moment { second, order: order as u64 },
        }))
    }

    /// Removes old jobs that were given up, old fleeting events, and sessions that are over.
    pub async fn prune(&self) -> Result<()> {
        for (delete, age) in [
            ("DELETE FROM jobs WHERE due IS NULL AND stored < {now} - $1", KEPT_FOR),
            ("DELETE FROM seen WHERE fleeting < {now} - $1", KEPT_FOR),
            ("DELETE FROM sessions WHERE expires < {now} - $1", Duration::ZERO),
        ] {
            query(self.dialect.sql(delete)).bind(millis(age)).execute(&self.writer).await?;
        }
        Ok(())
    }

    /// Lists the errors of the jobs that were given up, the newest first.
    pub async fn abandoned_jobs(&self) -> Result<Vec<String>> {
        let select = query_scalar("SELECT error FROM jobs WHERE due IS NULL ORDER BY id DESC");
        Ok(select.fetch_all(&self.reader).await?)
    }

    /// Whether something has happened in this thread that has not been dealt with yet.
    pub async fn has_deliveries_for(&self, Address { repo, thread }: &Address) -> Result<bool> {
        let select = query(
            "SELECT 1 FROM jobs WHERE queue = $1 AND forge = $2 AND repo = $3 AND thread = $4 AND due IS NOT NULL LIMIT 1",
        );
        let select =
            select.bind(to_column(Queue::Deliveries)).bind(&repo.forge).bind(repo.id.as_str()).bind(to_column(thread));
        Ok(select.fetch_optional(&self.reader).await?.is_some())
    }

    /// Whether `Tx::is_new` has recorded this key.
    pub async fn has_seen(&self, forge: &str, key: &str) -> Result<bool> {
        let select = query("SELECT 1 FROM seen WHERE forge = $1 AND key = $2");
        Ok(select.bind(forge).bind(key).fetch_optional(&self.reader).await?.is_some())
    }
}

impl Tx<'_> {
    /// Records a forge event as seen. Returns false if it had been seen before.
    pub async fn is_new(&mut self, forge: &str, key: &str) -> Result<bool> {
        let insert = query("INSERT INTO seen (forge, key) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        Ok(insert.bind(forge).bind(key).execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    pub async fn enqueue(&mut self, queue: Queue, to: &Address, key: &str, payload: &impl Serialize) -> Result<()> {
        self.enqueue_after(Duration::ZERO, queue, to, key, payload).await
    }

    /// Queues a job that is due after `wait`. Until then it holds up no other job of its thread.
    pub async fn enqueue_after(
        &mut self,
        wait: Duration,
        queue: Queue,
        to: &Address,
        key: &str,
        payload: &impl Serialize,
    ) -> Result<()> {
        let insert = "INSERT INTO jobs (queue, forge, repo, thread, key, payload, due, stored)
            VALUES ($1, $2, $3, $4, $5, $6, {now} + $7, {now})";
        let insert =
            query(self.store.dialect.sql(insert)).bind(to_column(queue)).bind(&to.repo.forge).bind(to.repo.id.as_str());
        let insert = insert.bind(to_column(to.thread)).bind(key).bind(self.store.payload(payload)).bind(millis(wait));
        insert.execute(&mut *self.sql).await?;
        Ok(())
    }

    pub async fn write(&mut self, to: &Address, writes: &[Write]) -> Result<()> {
        self.write_or_hold(to, writes, Duration::ZERO).await
    }

    /// Adds to the outbox. A comment takes the place of an untried one with the same key. One that can wait is
    /// held back, the longer the more often it has been edited, up to `longest`.
    pub(crate) async fn write_or_hold(&mut self, to: &Address, writes: &[Write], longest: Duration) -> Result<()> {
        for write in writes {
            let (to, write) = match write {
                Write::To { thread, write } => (&Address { repo: to.repo.clone(), thread: *thread }, &**write),
                write => (to, write),
            };
            match write {
                Write::Comment(post) => self.queue_comment(to, post, write, longest).await?,
                _ => self.enqueue(Queue::Outbox, to, "", write).await?,
            }
        }
        Ok(())
    }

    async fn queue_comment(&mut self, to: &Address, post: &Post, write: &Write, longest: Duration) -> Result<()> {
        let replace = "UPDATE jobs SET payload = $6, due = CASE WHEN $7 = 1 THEN due ELSE {now} END
            WHERE queue = $1 AND forge = $2 AND repo = $3 AND thread = $4 AND key = $5 AND attempts = 0 AND due IS NOT NULL";
        let replaced = query(self.store.dialect.sql(replace))
            .bind(to_column(Queue::Outbox))
            .bind(&to.repo.forge)
            .bind(to.repo.id.as_str())
            .bind(to_column(to.thread))
            .bind(&post.key)
            .bind(self.store.payload(write))
            .bind(i64::from(post.can_wait))
            .execute(&mut *self.sql)
            .await?;
        if replaced.rows_affected() > 0 {
            return Ok(());
        }
        let mut wait = Duration::ZERO;
        if post.can_wait {
            let select = query_scalar("SELECT edits FROM posts WHERE forge = $1 AND key = $2");
            let edits: Option<i64> = select.bind(&to.repo.forge).bind(&post.key).fetch_optional(&mut *self.sql).await?;
            let edits = edits.unwrap_or(0).min(MOST_EDITS_COUNTED) as u32;
            wait = (FIRST_HOLD * HOLD_GROWTH.pow(edits)).min(longest);
        }
        self.enqueue_after(wait, Queue::Outbox, to, &post.key, write).await
    }

    pub async fn record_post(&mut self, forge: &str, key: &str, Posted { comment, at, url }: &Posted) -> Result<()> {
        let upsert = "INSERT INTO posts (forge, key, comment, second, position, url) VALUES ($1, $2, $3, $4, $5, $6)
            ON CONFLICT (forge, key) DO UPDATE SET comment = $3, second = $4, position = $5, url = $6, edits = posts.edits + 1";
        query(upsert)
            .bind(forge)
            .bind(key)
            .bind(comment.as_str())
            .bind(at.second)
            .bind(at.order as i64)
            .bind(url)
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
