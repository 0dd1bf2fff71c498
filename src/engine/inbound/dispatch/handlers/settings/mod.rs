//! The commands that show or change how the crew works here.

pub(super) mod budgets;
pub(super) mod environment;
pub(crate) mod language;
pub(super) mod models;
