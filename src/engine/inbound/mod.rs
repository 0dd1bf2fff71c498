//! From the forges to the runs: events are stored as they come or are found, and then dispatched.

pub mod dispatch;
pub mod intake;
mod poll_schedule;
pub mod reconcile;
