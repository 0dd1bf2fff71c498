//! Git, through git2. Every function here blocks, and none runs a git binary, a hook or a filter program.

mod checkout;
mod diff;
mod error;
mod history;
pub mod lfs;
mod local;
mod mirror;
mod partial_clone;
pub mod paths;
mod provenance;
mod remote;

use std::sync::OnceLock;

use git2::ConfigLevel;

pub use checkout::conversion::Conversion;
pub use checkout::export::{ConvertedFile, mark_as_unchanged};
pub use checkout::{attributes, gitmodules};
pub use diff::is_binary;
pub use error::RepoError;
pub use history::span::{Span, message_in, read_in, resolve_in, span_in};
pub use history::tags::{Gap, Tags};
pub use local::{LocalRepo, discover, init_with, is_committed, root_of};
pub use mirror::erasing::Eraser;
pub use mirror::eval::{Past, past_in};
pub use mirror::submodules::{origin_of, submodule_in};
pub use mirror::tree::{Entry, Mode, TreeEdit};
pub use mirror::{Mirror, NewCommit};
pub use provenance::notes::Note;
pub use provenance::signing::CommitKey;
pub use provenance::{Commit, Identity, Provenance};
pub use remote::Remote;
pub use remote::source::{HostCheck, Source};
pub use remote::transfer::{Manifest, MissingObjects};

pub type Result<T> = std::result::Result<T, RepoError>;

/// Sets libgit2's process-wide options. It must be called before any repository is opened.
fn prepare_libgit2() -> Result<()> {
    static PREPARED: OnceLock<std::result::Result<(), String>> = OnceLock::new();
    // SAFETY: these calls must not race with other uses of libgit2, and each of those waits here first.
    let prepare = || unsafe {
        // The user's configuration could rewrite URLs, line endings and what is ignored.
        for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
            git2::opts::set_search_path(level, "")?;
        }
        // The check guards against running a stranger's hooks, and libgit2 runs none.
        git2::opts::set_verify_owner_validation(false)?;
        // An object is hashed when it comes in. Like git, we do not hash it again at each read.
        git2::opts::strict_hash_verification(false);
        git2::transport::register("http", remote::smart_http::transport)?;
        git2::transport::register("https", remote::smart_http::transport)
    };
    let prepared = PREPARED.get_or_init(|| prepare().map_err(|error| error.message().to_owned()));
    prepared.clone().map_err(RepoError::Git)
}

#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
