//! Keeps runs going: the server's loops, the workers, and what they store.

pub(crate) mod budgets;
mod garbage;
pub(crate) mod journal;
pub(crate) mod ledger;
pub(crate) mod logs;
pub(crate) mod queued_jobs;
mod reserving;
pub(crate) mod service;
pub(crate) mod wakeups;
pub(crate) mod worker;
