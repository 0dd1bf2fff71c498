//! What is known of a repository's past.

pub mod knowledge;
pub mod learning;
pub mod terms;
