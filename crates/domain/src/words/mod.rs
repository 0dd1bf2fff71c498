//! Text, and the bytes and languages that it comes in.

pub mod ci_log;
pub mod closing;
pub mod decoding;
pub mod language;
pub mod text;
