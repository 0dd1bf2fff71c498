//! Keeps runs going: the server's loops, the workers, and what they store.

pub mod budgets;
mod garbage;
pub mod journal;
pub mod ledger;
pub mod logs;
pub mod queued_jobs;
mod reserving;
pub mod service;
pub mod wakeups;
pub mod worker;
