//! What any program needs, and several crates share: HTTP clients and randomness.

pub mod http;
pub mod random;
