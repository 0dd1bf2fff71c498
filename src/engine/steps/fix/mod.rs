//! The steps of a fix and of the rounds on its pull request.

pub(super) mod commit;
pub(super) mod formatting;
pub(super) mod gather;
pub(crate) mod poll;
pub(super) mod publish;
pub(crate) mod round_reading;
mod target;
mod unanswered;
