//! What a run starts from, does and writes.

pub mod action;
pub mod breaker;
pub mod check;
pub mod chore;
pub mod failure;
pub mod follow;
pub mod listening;
pub mod run;
pub mod thread_context;
pub mod write;
