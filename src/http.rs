//! The one place where HTTP clients are set up.

use std::time::Duration;

/// A client builder with our user agent and connect time-out.
pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("forgecrew/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
}

/// What went wrong at the bottom, without the address, which reqwest's own message repeats.
pub fn cause(error: reqwest::Error) -> String {
    anyhow::Error::from(error.without_url()).root_cause().to_string()
}
