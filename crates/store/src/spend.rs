//! The ledger of spend, against which the budgets that runs share are held.

use std::collections::HashMap;

use sqlx::any::AnyRow;
use sqlx::{AnyExecutor, Row, query, query_as};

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
    /// The repository is given as `forge:id`.
    pub repo: &'a str,
    pub root: &'a RunId,
    pub day: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Balance {
    /// This includes the reservations of calls that were cut short.
    pub spent: Micros,
    /// This much is reserved by calls that are under way.
    pub held: Micros,
}

impl Store {
    pub async fn balance(&self, scope: &Scope, account: LedgerAccount<'_>) -> Result<Balance> {
        self.sum(&self.reader, scope, account).await
    }

    async fn sum(&self, executor: impl AnyExecutor<'_>, scope: &Scope, account: LedgerAccount<'_>) -> Result<Balance> {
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
        let days = scope.period().map_or([String::new(), String::new()], |period| period.days(account.day));
        let [first, last] = &days;
        let select = match scope {
            Scope::Task => select!("run = $1").bind(account.root.as_str()),
            Scope::Run => select!("root = $1").bind(account.root.as_str()),
            Scope::Installation { .. } => select!("day BETWEEN $1 AND $2").bind(first).bind(last),
            Scope::Owner { forge, group, .. } => {
                let [repo, name] = [format!("{forge}:"), format!("{group}/")];
                select!("day BETWEEN $1 AND $2 AND SUBSTR(repo, 1, LENGTH($3)) = $3 AND SUBSTR(LOWER(name), 1, LENGTH($4)) = $4")
                    .bind(first).bind(last).bind(repo).bind(name)
            }
            Scope::Repository { .. } => {
                select!("day BETWEEN $1 AND $2 AND repo = $3").bind(first).bind(last).bind(account.repo)
            }
            Scope::Area { area, .. } => select!("day BETWEEN $1 AND $2 AND repo = $3 AND area = $4")
                .bind(first)
                .bind(last)
                .bind(account.repo)
                .bind(area),
        };
        let (all, held): (i64, i64) = select.fetch_one(executor).await?;
        Ok(Balance { spent: Micros((all - held) as u64), held: Micros(held as u64) })
    }

    /// Reads the ledger from one day to another, for one repository or for all.
    pub async fn spend(&self, repo: Option<&RepoKey>, [first, last]: &[String; 2]) -> Result<Vec<(Payer, Sum)>> {
        let select = query(
            "SELECT * FROM spend WHERE day BETWEEN $1 AND $2 AND $3 IN ('', repo) AND calls + held > 0 ORDER BY day",
        );
        let select = select.bind(first).bind(last).bind(repo.map(ToString::to_string).unwrap_or_default());
        select.fetch_all(&self.reader).await?.iter().map(spend_from_row).collect()
    }

    /// Returns what `/crew budget` has set for the account's run, day and month, by `Scope::key`.
    pub async fn raises(&self, account: LedgerAccount<'_>) -> Result<HashMap<String, Micros>> {
        let select =
            query_as("SELECT key, amount FROM raises WHERE repo = $1 AND (key = $2 OR key LIKE $3)").bind(account.repo);
        let select = select.bind(Scope::Run.key(account.root, account.day)).bind(format!("%/{}%", &account.day[..7]));
        let rows: Vec<(String, i64)> = select.fetch_all(&self.reader).await?;
        Ok(rows.into_iter().map(|(key, amount)| (key, Micros(amount as u64))).collect())
    }
}

impl Tx<'_> {
    /// Makes others who are about to reserve wait for this transaction.
    /// Take this before any other lock, so that none can deadlock.
    pub async fn lock_budgets(&mut self, repo: &str, of_the_installation: bool) -> Result<()> {
        // SQLite has one writer in any case.
        if self.store.dialect == Dialect::Sqlite {
            return Ok(());
        }
        if of_the_installation {
            self.lock_budgets_of("").await?;
        }
        self.lock_budgets_of(repo).await
    }

    async fn lock_budgets_of(&mut self, owner: &str) -> Result<()> {
        let lock = query("SELECT 1 FROM pg_advisory_xact_lock(hashtext($1))");
        lock.bind(format!("forgecrew budgets {owner}")).execute(&mut *self.sql).await?;
        Ok(())
    }

    pub async fn balance(&mut self, scope: &Scope, account: LedgerAccount<'_>) -> Result<Balance> {
        self.store.sum(&mut *self.sql, scope, account).await
    }

    /// Adds lines to the ledger.
    pub async fn meter(&mut self, lines: &[LedgerLine]) -> Result<()> {
        const UPSERT: &str = "INSERT INTO spend (run, day, agent, area, model, person, root, repo, name,
                held, calls, cost, overrun, input, cache_read, cache_write, output, reasoning)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
            ON CONFLICT (run, day, agent, area, model, person) DO UPDATE SET name = $9, held = $10, calls = spend.calls + $11,
                cost = spend.cost + $12, overrun = spend.overrun + $13, input = spend.input + $14,
                cache_read = spend.cache_read + $15, cache_write = spend.cache_write + $16, output = spend.output + $17,
                reasoning = spend.reasoning + $18";
        for line in lines {
            let (payer, held, calls, Charge { cost, usage, overrun }) = match line {
                LedgerLine::Held(payer, held) => (payer, held.0, 0, Charge::default()),
                LedgerLine::Settled(payer, charge) => (payer, 0, 1, *charge),
            };
            let Usage { input, cache_read, cache_write, output, reasoning } = usage.unwrap_or_default();
            let Payer { run, day, agent, area, model, person, root, repo, name } = payer;
            let mut upsert = query(UPSERT);
            for text in [run.as_str(), day, agent, area, model, person, root.as_str(), repo, name] {
                upsert = upsert.bind(text);
            }
            for number in [held, calls, cost.0, overrun.0, input, cache_read, cache_write, output, reasoning] {
                upsert = upsert.bind(number.min(MOST_PER_CALL) as i64);
            }
            upsert.execute(&mut *self.sql).await?;
        }
        Ok(())
    }

    /// Replaces a run's lines in the ledger.
    pub async fn meter_anew(&mut self, run: &RunId, lines: &[LedgerLine]) -> Result<()> {
        query("DELETE FROM spend WHERE run = $1").bind(run.as_str()).execute(&mut *self.sql).await?;
        self.meter(lines).await
    }

    /// Copies the budgets that these events of a repository's log set into the table `raises`.
    pub async fn project_raises(&mut self, log: &LogId, events: &[RepoEvent]) -> Result<()> {
        let Some(repo) = log.as_repo() else { return Ok(()) };
        for event in events {
            if let RepoEvent::BudgetRaised { key, amount, .. } = event {
                let upsert = query(
                    "INSERT INTO raises (repo, key, amount) VALUES ($1, $2, $3) ON CONFLICT (repo, key) DO UPDATE SET amount = $3",
                );
                upsert.bind(repo).bind(key).bind(amount.0 as i64).execute(&mut *self.sql).await?;
            }
        }
        Ok(())
    }
}

fn spend_from_row(row: &AnyRow) -> Result<(Payer, Sum)> {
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
