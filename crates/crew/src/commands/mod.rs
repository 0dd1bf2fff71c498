//! What the crew makes of the things that people say in a thread.
//! The engine reads the facts, and stores what is decided here.

pub mod answers;
pub mod automatic_review;
pub mod hearing;
pub mod help;
pub mod merging;
pub mod replies;
#[cfg(test)]
mod tests;
pub mod thread_runs;
