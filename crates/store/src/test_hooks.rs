//! Where the simulation gets hold of a store: its clock, its queries, and the edges of its transactions. It does nothing
//! on a thread that runs none.

use std::cell::Cell;

thread_local! {
    /// The database's time, in milliseconds.
    pub static NOW: Cell<Option<i64>> = const { Cell::new(None) };
    /// Words of a query, and what takes their place.
    pub static MUTATION: Cell<Option<(&'static str, &'static str)>> = const { Cell::new(None) };
    pub static IS_AT_A_BOUNDARY: Cell<bool> = const { Cell::new(false) };
}

pub fn rewrite(sql: &str) -> String {
    let sql = MUTATION.get().map_or(sql.into(), |(from, to)| sql.replace(from, to));
    NOW.get().map(|now| sql.replace("{now}", &format!("({now} + 0)"))).unwrap_or(sql)
}

/// A moment at which the process may die or freeze, and others may have their turn.
pub async fn boundary() {
    if NOW.get().is_some() {
        IS_AT_A_BOUNDARY.set(true);
        tokio::task::yield_now().await;
    }
}
