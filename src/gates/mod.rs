//! Verdicts on one commit that need no model.

pub mod receipt;
pub mod secrets;
