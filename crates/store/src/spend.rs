//! The ledger of spend, against which the budgets that runs share are held.

use std::collections::HashMap;

use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row, query, query_as, query_scalar};

use super::{Dialect, LogId, Result, Store, Tx};
use forgecrew_domain::budget::Scope;
use forgecrew_domain::chat::Usage;
use forgecrew_domain::event::RepoEvent;
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::ledger::{Charge, LedgerLine, Payer, Sum};
use forgecrew_domain::money::Micros;

/// What a provider claims for one call is capped, so that no sum overflows.
const MOST_PER_CALL: u64 = 1 << 50;

/// Whose calls a scope is to count, and when.
#[derive(Clone, Copy)]
pub struct LedgerAccount<'a> {
    /// `forge:id`.
    pub repo: &'a str,
    pub root: &'a RunId,
    pub day: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Balance {
    /// With the reservations of calls that were cut short.
    pub spent: Micros,
    /// By calls that are under way.
    pub held: Micros,
}

impl Store {
    pub async fn balance(&self, scope: &Scope, of: LedgerAccount<'_>) -> Result<Balance> {
        self.sum(&self.reader, scope, of).await
    }

    async fn sum(&self, executor: impl AnyExecutor<'_>, scope: &Scope, of: LedgerAccount<'_>) -> Result<Balance> {
        macro_rules! select {
            ($condition:literal) => {
                query_as(self.dialect.sql(concat!(
                    "SELECT CAST(COALESCE(SUM(cost + held), 0) AS BIGINT), CAST(COALESCE(SUM(CASE WHEN held = 0 THEN 0
                        WHEN EXISTS (SELECT 1 FROM runs WHERE runs.run = spend.run AND holder IS NOT NULL AND due > {now})
                        THEN held ELSE 0 END), 0) AS BIGINT) FROM spend WHERE ",
                    $condition
                )))
            };
        }
        let days = scope.period().map_or([String::new(), String::new()], |period| period.days(of.day));
        let [first, last] = &days;
        let select = match scope {
            Scope::Task => select!("run = $1").bind(of.root.as_str()),
            Scope::Run => select!("root = $1").bind(of.root.as_str()),
            Scope::Installation { .. } => select!("day BETWEEN $1 AND $2").bind(first).bind(last),
            Scope::Repository { .. } => {
                select!("day BETWEEN $1 AND $2 AND repo = $3").bind(first).bind(last).bind(of.repo)
            }
            Scope::Area { area, .. } => select!("day BETWEEN $1 AND $2 AND repo = $3 AND area = $4")
                .bind(first)
                .bind(last)
                .bind(of.repo)
                .bind(area),
        };
        let (all, held): (i64, i64) = select.fetch_one(executor).await?;
        Ok(Balance { spent: Micros((all - held) as u64), held: Micros(held as u64) })
    }

    /// The ledger from one day to another, for one repository or for all.
    pub async fn spend(&self, repo: Option<&RepoKey>, [first, last]: &[String; 2]) -> Result<Vec<(Payer, Sum)>> {
        let select = query(
            "SELECT * FROM spend WHERE day BETWEEN $1 AND $2 AND $3 IN ('', repo) AND calls + held > 0 ORDER BY day",
        );
        let select = select.bind(first).bind(last).bind(repo.map(ToString::to_string).unwrap_or_default());
        select.fetch_all(&self.reader).await?.iter().map(entry).collect()
    }

    /// What has been set for the account's run, day and month, by `Scope::key`.
    pub async fn raises(&self, of: LedgerAccount<'_>) -> Result<HashMap<String, Micros>> {
        let select =
            query_as("SELECT key, amount FROM raises WHERE repo = $1 AND (key = $2 OR key LIKE $3)").bind(of.repo);
        let select = select.bind(Scope::Run.key(of.root, of.day)).bind(format!("%/{}%", &of.day[..7]));
        let rows: Vec<(String, i64)> = select.fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(|(key, amount)| (key, Micros(amount as u64))).collect())
    }

    pub async fn unmetered_runs(&self) -> Result<Vec<RunId>> {
        let runs: Vec<String> = query_scalar("SELECT run FROM unmetered").fetch_all(&self.reader).await?;
        Ok(runs.into_iter().map(RunId::new).collect())
    }
}

impl Tx<'_> {
    /// Makes others who are about to reserve wait for this transaction. It comes before any other lock, so none can deadlock.
    pub async fn lock_budgets(&mut self, repo: &str, of_the_installation: bool) -> Result<()> {
        // SQLite has one writer in any case.
        for whose in [of_the_installation.then_some(""), Some(repo)].into_iter().flatten() {
            if self.store.dialect == Dialect::Postgres {
                let lock = query("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))");
                lock.bind(format!("forgecrew budgets {whose}")).execute(&mut *self.sql).await?;
            }
        }
        Ok(())
    }

    pub async fn balance(&mut self, scope: &Scope, of: LedgerAccount<'_>) -> Result<Balance> {
        self.store.sum(&mut *self.sql, scope, of).await
    }

    pub async fn meter(&mut self, lines: &[LedgerLine]) -> Result<()> {
        const UPSERT: &str = "INSERT INTO spend (run, day, agent, area, model, person, root, repo, name,
                held, calls, cost, overrun, input, cache_read, cache_write, output, reasoning)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
            ON CONFLICT (run, day, agent, area, model, person) DO UPDATE SET name = $9, held = $10, calls = spend.calls + $11,
                cost = spend.cost + $12, overrun = spend.overrun + $13, input = spend.input + $14,
                cache_read = spend.cache_read + $15, cache_write = spend.cache_write + $16, output = spend.output + $17,
                reasoning = spend.reasoning + $18";
        for line in lines {
            let (it, held, calls, Charge { cost, usage, overrun }) = match line {
                LedgerLine::Held(payer, held) => (payer, held.0, 0, Charge::default()),
                LedgerLine::Settled(payer, charge) => (payer, 0, 1, *charge),
            };
            let Usage { input, cache_read, cache_write, output, reasoning } = usage.unwrap_or_default();
            let words = [
                it.run.as_str(),
                &it.day,
                &it.agent,
                &it.area,
                &it.model,
                &it.person,
                it.root.as_str(),
                &it.repo,
                &it.name,
            ];
            let numbers = [held, calls, cost.0, overrun.0, input, cache_read, cache_write, output, reasoning];
            let upsert = words.into_iter().fold(query(UPSERT), |upsert, word| upsert.bind(word));
            let upsert =
                numbers.into_iter().fold(upsert, |upsert, number| upsert.bind(number.min(MOST_PER_CALL) as i64));
            upsert.execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    /// Whether the run was among those that the ledger lacks. From now on it is not.
    pub async fn take_unmetered(&mut self, run: &RunId) -> Result<bool> {
        let delete = query("DELETE FROM unmetered WHERE run = $1").bind(run.as_str());
        Ok(delete.execute(&mut *self.sql).await?.rows_affected() == 1)
    }

    pub async fn meter_anew(&mut self, run: &RunId, lines: &[LedgerLine]) -> Result<()> {
        query("DELETE FROM spend WHERE run = $1").bind(run.as_str()).execute(&mut *self.sql).await?;
        self.meter(lines).await
    }

    pub async fn project_raises(&mut self, log: &LogId, events: &[RepoEvent]) -> Result<()> {
        for event in events {
            if let (RepoEvent::BudgetRaised { key, amount, .. }, Some(repo)) = (event, log.as_repo()) {
                let upsert = query(
                    "INSERT INTO raises (repo, key, amount) VALUES ($1, $2, $3) ON CONFLICT (repo, key) DO UPDATE SET amount = $3",
                );
                upsert.bind(repo).bind(key).bind(amount.0 as i64).execute(&mut *self.sql).await?;
            }
        }
        Ok(())
    }
}

fn entry(row: &AnyRow) -> Result<(Payer, Sum)> {
    let text = |column| row.try_get::<String, _>(column);
    let count = |column| row.try_get::<i64, _>(column).map(|count| count as u64);
    let payer = Payer {
        run: RunId::new(text("run")?),
        root: RunId::new(text("root")?),
        repo: text("repo")?,
        name: text("name")?,
        agent: text("agent")?,
        area: text("area")?,
        model: text("model")?,
        person: text("person")?,
        day: text("day")?,
    };
    let sum = Sum {
        calls: count("calls")?,
        input_tokens: count("input")?,
        cache_read_tokens: count("cache_read")?,
        cache_write_tokens: count("cache_write")?,
        output_tokens: count("output")?,
        reasoning_tokens: count("reasoning")?,
        cost_micros: Micros(count("cost")?),
        overrun_micros: Micros(count("overrun")?),
        reserved_micros: Micros(count("held")?),
    };
    Ok((payer, sum))
}
