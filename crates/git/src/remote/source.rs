//! A remote together with the rules for reaching it, for addresses that a repository's own files name.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::{Client, ClientBuilder};
use reqwest::redirect::Policy;

use crate::{Remote, RepoError, Result};

/// How long a request may take to be answered, and how long an answer may stall.
const READ_TIMEOUT: Duration = Duration::from_secs(180);

/// Gives the addresses at which a URL's host may be reached, or none if this machine's proxy looks it up.
/// It blocks. An error completes the sentence "... is not contacted, as".
pub type HostCheck = Arc<dyn Fn(&Url) -> std::result::Result<Vec<SocketAddr>, String> + Send + Sync>;

#[derive(Clone)]
pub struct Source {
    pub remote: Remote,
    /// There is no check for the forge, which the operator has named, nor for the hosts that the forge points to.
    pub host_check: Option<HostCheck>,
}

impl From<Remote> for Source {
    fn from(remote: Remote) -> Self {
        Self { remote, host_check: None }
    }
}

impl Source {
    /// Makes a client that may be used for the origin of `url` alone, since only that one has been checked.
    pub(crate) fn client(&self, url: &str, redirects: Policy) -> Result<Client> {
        let mut builder = forgecrew_plumbing::http::client_of_the_origin(url);
        if let Some(check) = &self.host_check {
            let parsed = Url::parse(url).map_err(|_| RepoError::BadName(url.to_owned()))?;
            let origin = parsed.origin().ascii_serialization();
            let addresses = check(&parsed).map_err(|reason| RepoError::Forbidden { origin, reason })?;
            if !addresses.is_empty() {
                // Connect to the addresses that were checked, since a second look-up could give others.
                builder = builder.no_proxy().resolve_to_addrs(parsed.host_str().unwrap_or_default(), &addresses);
            }
        }
        let client = ClientBuilder::from(builder).timeout(READ_TIMEOUT).redirect(redirects).build();
        client.map_err(|error| self.unreachable(&error))
    }

    pub(crate) fn unreachable(&self, error: &dyn std::error::Error) -> RepoError {
        RepoError::Unreachable { url: self.remote.url.clone(), reason: forgecrew_plumbing::http::root_cause(error) }
    }
}
