//! Questions about commits and tags: which ones a change consists of, and which ones a workspace gets.

pub(crate) mod recent;
pub(crate) mod span;
pub(crate) mod tags;
