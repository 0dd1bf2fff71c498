//! Lets the simulation control a store: its clock, its queries, and the edges of its transactions. The hooks do nothing
//! on a thread that runs no simulation.

use std::cell::Cell;

thread_local! {
    /// The database's time, in milliseconds.
    pub static NOW: Cell<Option<i64>> = const { Cell::new(None) };
    /// In every query the first text is replaced with the second, to check that the simulation notices a missing guard.
    pub static MUTATION: Cell<Option<(&'static str, &'static str)>> = const { Cell::new(None) };
    pub static IS_AT_A_BOUNDARY: Cell<bool> = const { Cell::new(false) };
}

pub fn rewrite(sql: &str) -> String {
    let mut sql = sql.to_owned();
    if let Some((from, to)) = MUTATION.get() {
        sql = sql.replace(from, to);
    }
    if let Some(now) = NOW.get() {
        sql = sql.replace("{now}", &format!("({now} + 0)"));
    }
    sql
}

/// Marks a moment at which the process may die or freeze, and others may have their turn.
pub async fn boundary() {
    if NOW.get().is_some() {
        IS_AT_A_BOUNDARY.set(true);
        tokio::task::yield_now().await;
    }
}
