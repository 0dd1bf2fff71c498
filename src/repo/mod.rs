//! Git, through git2.

use secrecy::SecretString;

/// Where a repository is fetched from and pushed to.
#[derive(Clone, Debug)]
pub struct Remote {
    /// An HTTP(S) URL with no credentials in it, or a path.
    pub url: String,
    /// User name and password, for HTTP basic authentication.
    pub login: Option<(String, SecretString)>,
}
