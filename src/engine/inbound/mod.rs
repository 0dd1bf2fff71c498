//! From the forges to the runs: events are stored as they come or are found, and then dispatched.

pub(crate) mod dispatch;
pub(crate) mod intake;
mod poll_schedule;
pub(crate) mod reconcile;
