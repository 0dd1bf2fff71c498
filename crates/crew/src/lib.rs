//! The flows, as pure functions.
//! `Run::fold` turns a log into a state, `next` says what to do in that state, and only the engine does it.

pub mod agent;
pub mod command_search;
pub mod commands;
pub mod event;
pub mod flows;
pub mod gating;
pub mod render;
pub mod run;
mod step;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

pub use self::event::Event;
pub use self::flows::FlowSpec;
pub use self::render::{Locale, Render};
pub use self::run::Run;
pub use self::step::{Effect, NewCommit, Step, is_to_be_given_up, next};
