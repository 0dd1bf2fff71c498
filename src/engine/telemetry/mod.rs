//! What the server tells its operator: lines in the log, metrics and traces.

pub mod bad_signatures;
pub mod logging;
pub mod metrics;
pub mod traces;
