//! forgecrew: a team of AI agents that turns issues into tested pull requests.
//!
//! This crate is the service, and `crates/` is what it is made of. None of it is a public API.
//! `docs/architecture.md` is the map.

mod cli;
mod engine;
#[cfg(any(test, feature = "fuzz"))]
#[doc(hidden)]
pub mod fuzz;
mod knowledge;
mod receipt;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod web;

pub use cli::main;
