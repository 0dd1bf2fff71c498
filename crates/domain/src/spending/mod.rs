//! Money, and the limits on it.

pub mod budget;
pub mod ledger;
pub mod money;
