//! What a workspace needs besides its tree: the rules by which files are converted, the list of its submodules, and a
//! `.git` folder of its own.

pub mod attributes;
pub(crate) mod conversion;
pub(crate) mod encoding;
pub(crate) mod export;
pub mod gitmodules;
