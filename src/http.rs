//! The one place where HTTP clients are set up.

use std::time::Duration;

/// A client builder with our TLS provider, user agent and connect time-out.
pub fn client() -> reqwest::ClientBuilder {
    // An error only means that the provider is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .user_agent(concat!("forgecrew/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
}
