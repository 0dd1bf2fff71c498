//! The life of a run's environment: choosing its kind, trying it out, starting sandboxes in it, and removing them.

mod build_context;
pub(crate) mod choose;
mod diagnose;
pub(crate) mod lifecycle;
pub(crate) mod provide;
mod start;
