//! What any program needs, and several crates share: HTTP clients, randomness, and helpers for threads.

pub mod http;
pub mod random;
mod threads;

pub use threads::{blocking, lock};
