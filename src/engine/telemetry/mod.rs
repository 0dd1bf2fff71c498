//! What the server tells its operator: lines in the log, metrics and traces.

pub(crate) mod bad_signatures;
pub(crate) mod logging;
pub(crate) mod metrics;
pub(crate) mod traces;
