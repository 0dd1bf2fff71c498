//! Git, through git2. Every function here blocks, and none runs a git binary, a hook or a filter program.

pub mod attributes;
mod bounds;
mod conversion;
mod diff;
mod encoding;
mod erasing;
mod error;
mod export;
pub mod gitmodules;
mod history;
mod legible;
pub mod lfs;
mod local;
mod merge;
mod mirror;
mod notes;
pub mod paths;
mod provenance;
mod recent;
mod scratch;
mod signing;
mod smart_http;
mod source;
mod span;
mod submodules;
mod sync;
mod tags;
mod transfer;
mod tree;

use std::sync::OnceLock;

use git2::ConfigLevel;
use secrecy::SecretString;

pub use conversion::Conversion;
pub use diff::is_binary;
pub use erasing::Eraser;
pub use error::RepoError;
pub use export::{ConvertedFile, mark_as_unchanged};
pub use local::{LocalRepo, discover, init_with, is_committed, root_of};
pub use mirror::{Mirror, NewCommit};
pub use notes::Note;
pub use provenance::{Commit, Identity, Provenance};
pub use scratch::{Past, past_in};
pub use signing::CommitKey;
pub use source::{HostCheck, Source};
pub use span::{Span, message_in, read_in, resolve_in, span_in};
pub use submodules::{origin_of, submodule_in};
pub use tags::{Gap, Tags};
pub use transfer::{Lacks, Manifest};
pub use tree::{Entry, Mode, TreeEdit};

pub type Result<T> = std::result::Result<T, RepoError>;

/// Where a repository is fetched from and pushed to.
#[derive(Clone, Debug)]
pub struct Remote {
    /// An HTTP(S) URL with no credentials in it, or a path.
    pub url: String,
    /// User name and password, for HTTP basic authentication.
    pub login: Option<(String, SecretString)>,
}

/// Sets libgit2's process-wide options. Called before any repository is opened.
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
        git2::transport::register("http", smart_http::transport)?;
        git2::transport::register("https", smart_http::transport)
    };
    let prepared = PREPARED.get_or_init(|| prepare().map_err(|error| error.message().to_owned()));
    prepared.clone().map_err(RepoError::Git)
}

#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;
