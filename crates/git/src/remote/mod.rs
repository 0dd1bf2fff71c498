//! Moves objects between the mirror and other repositories: on a server, on this disk, or on a runner.

mod fetch;
mod push;
pub(crate) mod smart_http;
pub(crate) mod source;
pub(crate) mod transfer;

use std::path::Path;

use git2::{ErrorCode, Oid, Reference, Repository};
use secrecy::SecretString;

use crate::{RepoError, Result};

/// Where a repository is fetched from and pushed to.
#[derive(Clone, Debug)]
pub struct Remote {
    /// An HTTP(S) URL with no credentials in it, or a path.
    pub url: String,
    /// User name and password, for HTTP basic authentication.
    pub login: Option<(String, SecretString)>,
}

impl Remote {
    /// Returns the repository's folder, or `None` if it is on a server.
    pub fn path(&self) -> Option<&Path> {
        let is_http = ["http://", "https://"].iter().any(|scheme| self.url.to_ascii_lowercase().starts_with(scheme));
        if is_http { None } else { Some(Path::new(&self.url)) }
    }
}

fn reference_target(repository: &Repository, reference: &str) -> Result<Option<Oid>> {
    match repository.refname_to_id(reference) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        id => Ok(Some(id?)),
    }
}

/// A valid name has no `:` or `*`, so it cannot change the meaning of a refspec.
fn check_reference_name(reference: &str) -> Result<()> {
    if reference.contains('\0') || !Reference::is_valid_name(reference) {
        return Err(RepoError::BadName(reference.to_owned()));
    }
    Ok(())
}
