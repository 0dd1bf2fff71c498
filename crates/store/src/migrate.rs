//! Brings a database's schema up to date, once, under a lock.

use sqlx::{Executor, query, query_scalar, raw_sql};

use super::{Dialect, Result, Store, StoreError, Tx};

/// A released migration is never edited. Each has sample rows in `migrations/samples/`.
pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("../../../migrations/0001_start.sql"),
    include_str!("../../../migrations/0002_runners.sql"),
    include_str!("../../../migrations/0003_follow.sql"),
    include_str!("../../../migrations/0004_spend.sql"),
    include_str!("../../../migrations/0005_knowledge.sql"),
    include_str!("../../../migrations/0006_operations.sql"),
];

impl Store {
    pub(crate) async fn migrate(&self, migrations: &[&'static str]) -> Result<()> {
        let mut tx = self.begin().await?;
        let is_behind = tx.schema().await? < migrations.len();
        tx.migrate(migrations).await?;
        tx.commit().await?;
        // A connection remembers the columns that a table had, and sqlx panics at a row with more.
        while is_behind && self.reader.size() > 0 {
            self.reader.acquire().await?.close().await?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    /// Returns how many migrations have run. No other can run until this transaction ends.
    pub(crate) async fn schema(&mut self) -> Result<usize> {
        if self.store.dialect == Dialect::Postgres {
            self.sql.execute("SELECT 1 FROM pg_advisory_xact_lock(hashtext('forgecrew migrations'))").await?;
        }
        self.sql.execute("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").await?;
        let applied: i64 = query_scalar("SELECT COUNT(*) FROM migrations").fetch_one(&mut *self.sql).await?;
        Ok(applied as usize)
    }

    pub(crate) async fn migrate(&mut self, migrations: &[&'static str]) -> Result<()> {
        let applied = self.schema().await?;
        let Some(pending) = migrations.get(applied..) else {
            return Err(StoreError::Newer(format!("The database (schema {applied})")));
        };
        for (version, migration) in (applied as i64 + 1..).zip(pending) {
            raw_sql(self.store.dialect.sql(migration)).execute(&mut *self.sql).await?;
            query("INSERT INTO migrations (version) VALUES ($1)").bind(version).execute(&mut *self.sql).await?;
        }
        Ok(())
    }
}
