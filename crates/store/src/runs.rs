//! Runs: their leases, their inboxes, and the one transaction in which a step is committed.

use std::time::Duration;

use serde::Serialize;
use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row, query, query_as, query_scalar};

use super::{Address, LogId, Result, Store, StoreError, Tx, from_column, millis, to_column};
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::{CommitId, RepoId, RepoKey, RunId, ThreadId};
use forgecrew_domain::ledger::LedgerLine;
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Input, Outline, RunKind, RunStatus, RunSummary};
use forgecrew_domain::write::Write;

/// The right to append to one run's log. Every commit checks that it is still the newest.
#[derive(Debug)]
pub struct Lease {
    run: RunId,
    epoch: i64,
    orphaned: bool,
}

impl Lease {
    pub fn run(&self) -> &RunId {
        &self.run
    }

    /// Counts the run's leases. If it is one more than that of a worker's last lease, nobody held the run in between.
    pub fn epoch(&self) -> i64 {
        self.epoch
    }

    /// Whether the previous holder died or timed out without giving its lease back.
    pub fn is_orphaned(&self) -> bool {
        self.orphaned
    }
}

/// Which run a worker asks for.
#[derive(Clone, Copy, Debug)]
pub enum Which<'a> {
    /// A run of this forge that is due, from the repository that has the fewest workers and has waited longest for one.
    Forge(&'a str),
    /// A run of this forge that may well need neither a model nor a sandbox: a new chore, or a run that has mail.
    Light(&'a str),
    /// This run, if nobody holds it and it has something to do, however far off.
    Run(&'a RunId),
}

#[derive(Debug)]
pub struct Mail {
    pub id: i64,
    pub input: Input,
}

/// All that a run has done since its last commit. `E` is the type of a run's events.
#[derive(Debug)]
pub struct Batch<E> {
    pub events: Vec<E>,
    pub repo_events: Vec<RepoEvent>,
    pub lines: Vec<LedgerLine>,
    pub packs: Vec<Vec<u8>>,
    pub writes: Vec<Write>,
    /// A write that can wait is held back for at most this long.
    pub progress_delay: Duration,
    /// The ids of the mail that has been read, and is to leave the inbox.
    pub read: Vec<i64>,
    /// The runs that this one starts, each with its first events.
    pub children: Vec<(RunSummary, Outline, Vec<E>)>,
    /// What a plan sends to its children, new or old.
    pub mail: Vec<(RunId, Input)>,
    /// What a child sends to its plan.
    pub news: Option<(RunId, Input)>,
}

// Deriving this would require `E: Default`.
impl<E> Default for Batch<E> {
    fn default() -> Self {
        Self {
            events: Vec::new(),
            repo_events: Vec::new(),
            lines: Vec::new(),
            packs: Vec::new(),
            writes: Vec::new(),
            progress_delay: Duration::ZERO,
            read: Vec::new(),
            children: Vec::new(),
            mail: Vec::new(),
            news: None,
        }
    }
}

/// What becomes of the lease when a batch is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Keep,
    /// Give the lease back until something reaches the inbox.
    UntilMail,
    /// Give the lease back for this long, or until something reaches the inbox.
    For(Duration),
}

impl Store {
    pub async fn claim(&self, which: Which<'_>) -> Result<Option<Lease>> {
        let (select, forge_or_run) = match which {
            Which::Forge(forge) => (
                "SELECT run, epoch, holder FROM runs WHERE forge = $1 AND due <= {now} ORDER BY
                    (SELECT COUNT(*) FROM runs AS own
                     WHERE own.forge = runs.forge AND own.repo = runs.repo AND own.holder IS NOT NULL AND COALESCE(own.due, 0) > {now}),
                    (SELECT MAX(own.claimed) FROM runs AS own WHERE own.forge = runs.forge AND own.repo = runs.repo),
                    due
                 LIMIT 1 {skip_locked}",
                forge,
            ),
            Which::Light(forge) => (
                "SELECT run, epoch, holder FROM runs WHERE forge = $1 AND due <= {now} AND holder IS NULL
                    AND (kind = 'chore' AND epoch = 0 OR EXISTS (SELECT 1 FROM inbox WHERE inbox.run = runs.run))
                 ORDER BY due LIMIT 1 {skip_locked}",
                forge,
            ),
            Which::Run(run) => (
                "SELECT run, epoch, holder FROM runs
                 WHERE run = $1 AND (due <= {now} OR due IS NOT NULL AND holder IS NULL) {skip_locked}",
                run.as_str(),
            ),
        };
        let mut tx = self.begin().await?;
        let found: Option<(String, i64, Option<String>)> =
            query_as(self.dialect.sql(select)).bind(forge_or_run).fetch_optional(&mut *tx.sql).await?;
        let Some((run, epoch, holder)) = found else { return Ok(None) };
        let take = "UPDATE runs SET holder = $2, epoch = epoch + 1, claimed = {now}, due = {now} + $3 WHERE run = $1";
        let take =
            query(self.dialect.sql(take)).bind(&run).bind(&self.process_lock.id).bind(millis(self.lease_duration));
        take.execute(&mut *tx.sql).await?;
        tx.commit().await?;
        Ok(Some(Lease { run: RunId::new(run), epoch: epoch + 1, orphaned: holder.is_some() }))
    }

    /// Whether any run or job waits for a worker.
    pub async fn is_anything_due(&self) -> Result<bool> {
        let select = "SELECT 1 FROM runs WHERE due <= {now} UNION ALL SELECT 1 FROM jobs WHERE due <= {now} LIMIT 1";
        Ok(!query(self.dialect.sql(select)).fetch_all(&self.reader).await?.is_empty())
    }

    /// Whether a worker has a lease on this run that has not expired.
    pub async fn is_held(&self, run: &RunId) -> Result<bool> {
        let select = self.dialect.sql("SELECT 1 FROM runs WHERE run = $1 AND holder IS NOT NULL AND due > {now}");
        Ok(query(select).bind(run.as_str()).fetch_optional(&self.reader).await?.is_some())
    }

    /// Returns the epoch of the run's newest lease.
    pub async fn epoch(&self, run: &RunId) -> Result<Option<i64>> {
        let select = query_scalar("SELECT epoch FROM runs WHERE run = $1").bind(run.as_str());
        Ok(select.fetch_optional(&self.reader).await?)
    }

    pub fn renewal_interval(&self) -> Duration {
        self.lease_duration / 3
    }

    pub async fn renew(&self, lease: &Lease) -> Result<()> {
        self.extend_lease(&self.writer, lease).await
    }

    /// Fails if the lease is no longer the newest, or has been given back.
    async fn extend_lease(&self, executor: impl AnyExecutor<'_>, lease: &Lease) -> Result<()> {
        let sql =
            self.dialect.sql("UPDATE runs SET due = {now} + $3 WHERE run = $1 AND epoch = $2 AND holder IS NOT NULL");
        let held = query(sql)
            .bind(lease.run.as_str())
            .bind(lease.epoch)
            .bind(millis(self.lease_duration))
            .execute(executor)
            .await?;
        if held.rows_affected() == 1 { Ok(()) } else { Err(StoreError::LeaseLost) }
    }

    pub async fn inbox(&self, run: &RunId) -> Result<Vec<Mail>> {
        let select = query_as("SELECT id, payload FROM inbox WHERE run = $1 ORDER BY id");
        let rows: Vec<(i64, Vec<u8>)> = select.bind(run.as_str()).fetch_all(&self.reader).await?;
        rows.into_iter().map(|(id, payload)| Ok(Mail { id, input: serde_json::from_slice(&payload)? })).collect()
    }

    pub async fn packs(&self, run: &RunId) -> Result<Vec<Vec<u8>>> {
        let select = query_scalar("SELECT pack FROM packs WHERE run = $1 ORDER BY id");
        Ok(select.bind(run.as_str()).fetch_all(&self.reader).await?)
    }

    /// Lists all runs, the oldest first.
    pub async fn runs(&self) -> Result<Vec<RunSummary>> {
        query("SELECT * FROM runs ORDER BY id").fetch_all(&self.reader).await?.iter().map(summary_from_row).collect()
    }

    pub async fn run(&self, run: &RunId) -> Result<Option<RunSummary>> {
        let select = query("SELECT * FROM runs WHERE run = $1").bind(run.as_str());
        select.fetch_optional(&self.reader).await?.as_ref().map(summary_from_row).transpose()
    }

    /// Lists the runs of all repositories that have neither ended nor wait for a person.
    pub async fn running(&self) -> Result<Vec<RunSummary>> {
        let select =
            query("SELECT * FROM runs WHERE due IS NOT NULL AND status = $1").bind(to_column(RunStatus::Running));
        select.fetch_all(&self.reader).await?.iter().map(summary_from_row).collect()
    }

    /// Lists the runs of these kinds in one repository or in a whole forge, the newest first.
    pub async fn latest_runs(
        &self,
        forge: &str,
        repo: Option<&RepoId>,
        kinds: [RunKind; 2],
        most: i64,
    ) -> Result<Vec<RunSummary>> {
        let select = query(
            "SELECT * FROM runs WHERE forge = $1 AND $2 IN ('', repo) AND kind IN ($3, $4) ORDER BY id DESC LIMIT $5",
        );
        let select = select
            .bind(forge)
            .bind(repo.map_or("", RepoId::as_str))
            .bind(to_column(kinds[0]))
            .bind(to_column(kinds[1]))
            .bind(most);
        select.fetch_all(&self.reader).await?.iter().map(summary_from_row).collect()
    }

    pub async fn unfinished_runs(&self, repo: &RepoKey) -> Result<Vec<RunSummary>> {
        let select = query("SELECT * FROM runs WHERE forge = $1 AND repo = $2 AND status IN ($3, $4) ORDER BY id");
        let select = select
            .bind(&repo.forge)
            .bind(repo.id.as_str())
            .bind(to_column(RunStatus::Running))
            .bind(to_column(RunStatus::Waiting));
        select.fetch_all(&self.reader).await?.iter().map(summary_from_row).collect()
    }

    /// Lists the plans that are under way, or could be retried.
    pub async fn undone_plans(&self, repo: &RepoKey) -> Result<Vec<RunSummary>> {
        let select =
            query("SELECT * FROM runs WHERE forge = $1 AND repo = $2 AND kind = $3 AND status <> $4 ORDER BY id");
        let select = select
            .bind(&repo.forge)
            .bind(repo.id.as_str())
            .bind(to_column(RunKind::Plan))
            .bind(to_column(RunStatus::Done));
        select.fetch_all(&self.reader).await?.iter().map(summary_from_row).collect()
    }

    /// Lists the runs that have an open pull request of their own, in one repository or in a whole forge.
    pub async fn watching(&self, forge: &str, repo: Option<&RepoId>) -> Result<Vec<RunSummary>> {
        let select =
            query("SELECT * FROM runs WHERE watched IS NOT NULL AND forge = $1 AND $2 IN ('', repo) ORDER BY id");
        let select = select.bind(forge).bind(repo.map_or("", RepoId::as_str));
        select.fetch_all(&self.reader).await?.iter().map(summary_from_row).collect()
    }

    /// Lists the runs that were started in a thread or opened it, the oldest first.
    pub async fn runs_in(&self, Address { repo, thread }: &Address) -> Result<Vec<RunSummary>> {
        let pull = if let ThreadId::Pull(number) = thread { *number as i64 } else { -1 };
        let select = query(
            "SELECT * FROM runs WHERE id IN (SELECT id FROM runs WHERE forge = $1 AND repo = $2 AND thread = $3
                UNION ALL SELECT id FROM runs WHERE forge = $1 AND repo = $2 AND pull = $4) ORDER BY id",
        );
        let rows =
            select.bind(&repo.forge).bind(repo.id.as_str()).bind(to_column(thread)).bind(pull).fetch_all(&self.reader);
        rows.await?.iter().map(summary_from_row).collect()
    }
}

impl Tx<'_> {
    /// Stores a step of a run, provided that the lease is still the newest.
    pub async fn store_batch<E: Serialize>(
        &mut self,
        lease: &Lease,
        batch: Batch<E>,
        summary: &RunSummary,
        release: Release,
    ) -> Result<()> {
        // A plan's row is locked before its children's, whichever of them commits, or the two could deadlock.
        if let Some((plan, news)) = &batch.news {
            self.send(plan, news).await?;
        }
        self.store.extend_lease(&mut *self.sql, lease).await?;
        for (child, outline, events) in &batch.children {
            self.create_run(child, outline, events).await?;
        }
        for (child, input) in &batch.mail {
            self.send(child, input).await?;
        }
        for id in batch.read {
            query("DELETE FROM inbox WHERE id = $1").bind(id).execute(&mut *self.sql).await?;
        }
        for pack in batch.packs {
            self.add_pack(&lease.run, pack).await?;
        }
        if !batch.events.is_empty() {
            self.append(&LogId::run(&lease.run), &batch.events).await?;
            self.project(summary).await?;
        }
        self.meter(&batch.lines).await?;
        self.append_for_repo(&summary.repo, &batch.repo_events).await?;
        let address = Address { repo: summary.repo.clone(), thread: summary.thread };
        self.write_or_hold(&address, &batch.writes, batch.progress_delay).await?;
        match release {
            Release::Keep => Ok(()),
            Release::UntilMail => self.give_back(lease, None).await,
            Release::For(wait) => self.give_back(lease, Some(wait)).await,
        }
    }

    /// If mail has come meanwhile, the run is due at once. With no mail and no `wait`, it is not due at all.
    async fn give_back(&mut self, lease: &Lease, wait: Option<Duration>) -> Result<()> {
        let update = "UPDATE runs SET holder = NULL,
            due = CASE WHEN EXISTS (SELECT 1 FROM inbox WHERE run = $1) THEN {now} ELSE {now} + $2 END WHERE run = $1";
        let update = query(self.store.dialect.sql(update)).bind(lease.run.as_str()).bind(wait.map(millis));
        update.execute(&mut *self.sql).await?;
        Ok(())
    }

    pub async fn create_run<E: Serialize>(
        &mut self,
        summary: &RunSummary,
        outline: &Outline,
        events: &[E],
    ) -> Result<()> {
        self.append(&LogId::run(&summary.run), events).await?;
        self.project(summary).await?;
        self.outline(&summary.run, outline).await
    }

    pub async fn add_pack(&mut self, run: &RunId, pack: Vec<u8>) -> Result<()> {
        let insert = query("INSERT INTO packs (run, pack) VALUES ($1, $2)");
        insert.bind(run.as_str()).bind(pack).execute(&mut *self.sql).await?;
        Ok(())
    }

    /// Writes a run's row from what its log says. A new row is due at once.
    pub async fn project(&mut self, summary: &RunSummary) -> Result<()> {
        let upsert = "INSERT INTO runs (run, kind, forge, repo, thread, pull, status, cost, branch, watched, due, name)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, {now}, '')
            ON CONFLICT (run) DO UPDATE SET kind = $2, forge = $3, repo = $4, thread = $5, pull = $6, status = $7, cost = $8, branch = $9, watched = $10";
        query(self.store.dialect.sql(upsert))
            .bind(summary.run.as_str())
            .bind(to_column(summary.kind))
            .bind(&summary.repo.forge)
            .bind(summary.repo.id.as_str())
            .bind(to_column(summary.thread))
            .bind(summary.pull.map(|number| number as i64))
            .bind(to_column(summary.status))
            .bind(i64::try_from(summary.cost.0).unwrap_or(i64::MAX))
            .bind(summary.branch.clone())
            .bind(summary.watched.as_ref().map(ToString::to_string))
            .execute(&mut *self.sql)
            .await?;
        Ok(())
    }

    /// Sends the input to each of a repository's runs that has not ended.
    pub async fn send_to_all(&mut self, repo: &RepoKey, input: &Input, but: Option<&RunId>) -> Result<()> {
        let select =
            query_scalar("SELECT run FROM runs WHERE forge = $1 AND repo = $2 AND status IN ($3, $4) ORDER BY id");
        let select = select
            .bind(&repo.forge)
            .bind(repo.id.as_str())
            .bind(to_column(RunStatus::Running))
            .bind(to_column(RunStatus::Waiting));
        let runs: Vec<String> = select.fetch_all(&mut *self.sql).await?;
        for run in runs.into_iter().map(RunId::new).filter(|run| Some(run) != but) {
            self.send(&run, input).await?;
        }
        Ok(())
    }

    /// Puts something in a run's inbox, and makes the run due unless a worker holds it.
    pub async fn send(&mut self, run: &RunId, input: &Input) -> Result<()> {
        self.has_mail = true;
        // This comes first because it locks the row: a worker that is giving the lease back then sees the mail.
        let wake = "UPDATE runs SET due = CASE WHEN holder IS NULL THEN {now} ELSE due END WHERE run = $1";
        query(self.store.dialect.sql(wake)).bind(run.as_str()).execute(&mut *self.sql).await?;
        if matches!(input, Input::Retry { .. } | Input::Salvage { .. }) {
            // From now on the thread is taken, so that no second fix starts before a worker gets here.
            let reopen = query("UPDATE runs SET status = $2 WHERE run = $1 AND status IN ($3, $4)").bind(run.as_str());
            reopen
                .bind(to_column(RunStatus::Running))
                .bind(to_column(RunStatus::Blocked))
                .bind(to_column(RunStatus::Failed))
                .execute(&mut *self.sql)
                .await?;
        }
        if matches!(input, Input::FollowUp(_)) {
            // The run counts as running, so that it can be stopped. Its worker then stores the true status.
            let reopen = query("UPDATE runs SET status = $2 WHERE run = $1 AND status <> $3").bind(run.as_str());
            reopen
                .bind(to_column(RunStatus::Running))
                .bind(to_column(RunStatus::Waiting))
                .execute(&mut *self.sql)
                .await?;
        }
        let insert = query("INSERT INTO inbox (run, payload) VALUES ($1, $2)");
        insert.bind(run.as_str()).bind(self.store.payload(input)).execute(&mut *self.sql).await?;
        Ok(())
    }
}

pub(crate) fn summary_from_row(row: &AnyRow) -> Result<RunSummary> {
    let text = |column| row.try_get::<String, _>(column);
    Ok(RunSummary {
        run: RunId::new(text("run")?),
        kind: from_column(text("kind")?)?,
        repo: RepoKey { forge: text("forge")?, id: RepoId::new(text("repo")?) },
        thread: from_column(text("thread")?)?,
        status: from_column(text("status")?)?,
        cost: Micros(row.try_get::<i64, _>("cost")? as u64),
        branch: row.try_get("branch")?,
        watched: row.try_get::<Option<String>, _>("watched")?.map(CommitId::new),
        pull: row.try_get::<Option<i64>, _>("pull")?.map(|number| number as u64),
    })
}
