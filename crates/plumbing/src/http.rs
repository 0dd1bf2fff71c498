//! The one place where HTTP clients are set up.

use std::error::Error;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body;
use hyper::header::{AUTHORIZATION, HeaderMap};
use reqwest::Certificate;

const MAX_BODY_MIB: usize = 64;

/// What a message says of a certificate that no known authority has signed.
pub const UNKNOWN_CERTIFICATE: &str =
    "its certificate is from an unknown authority; if you trust that one, give its certificate as `ca_file`";

/// The operator's `ca_file`, both as PEM and parsed.
static AUTHORITIES: OnceLock<(String, Vec<Certificate>)> = OnceLock::new();

/// Makes all clients of this process trust these certificates, besides the system's.
///
/// An error completes the sentence "the file ...".
pub fn trust(pem: &str) -> Result<(), &'static str> {
    if pem.contains("PRIVATE KEY-----") {
        return Err("holds a private key; give a file with the authority's certificate alone");
    }
    let pem: String = pem.lines().flat_map(|line| [line.trim(), "\n"]).collect();
    let certificates = match Certificate::from_pem_bundle(pem.as_bytes()) {
        Ok(all) if all.is_empty() => return Err("has no `-----BEGIN CERTIFICATE-----` line; save it as PEM"),
        Ok(all) if reqwest::Client::builder().tls_certs_only(all.clone()).build().is_ok() => all,
        _ => return Err("has a certificate that is damaged or cut short; copy it again"),
    };
    AUTHORITIES.get_or_init(|| (pem, certificates));
    Ok(())
}

/// Returns the certificates that `trust` was given, as PEM.
pub fn own_authorities() -> &'static str {
    AUTHORITIES.get().map_or("", |(pem, _)| pem)
}

/// A client builder with our user agent, connect time-out and authorities. It obeys `HTTPS_PROXY` and `NO_PROXY`.
pub fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("forgecrew/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        .tls_certs_merge(AUTHORITIES.get().into_iter().flat_map(|(_, all)| all.clone()))
}

/// Like `client`, for requests to the origin of this address alone.
pub fn client_of_the_origin(url: &str) -> reqwest::ClientBuilder {
    // Loading the system's certificates takes a while, and plain HTTP needs none.
    if is_loopback(url) && url.starts_with("http:") { client().tls_certs_only([]) } else { client() }
}

/// Makes a client for one configured address. It follows no redirect, since that would take a key, or at least a
/// prompt, to an address that nobody configured.
pub fn client_for(url: &str) -> reqwest::Result<reqwest::Client> {
    let builder = client_of_the_origin(url).redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    if is_loopback(url) { builder.no_proxy().build() } else { builder.build() }
}

fn is_loopback(url: &str) -> bool {
    reqwest::Url::parse(url).is_ok_and(|url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

/// Reads a response's whole body, up to a limit on its size.
pub async fn read<B: Body<Error: Into<Box<dyn Error + Send + Sync>>>>(body: B) -> Result<Bytes, String> {
    match Limited::new(body, MAX_BODY_MIB << 20).collect().await {
        Ok(whole) => Ok(whole.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() => Err(format!("it sends more than {MAX_BODY_MIB} MiB")),
        Err(error) => Err(root_cause(error.as_ref())),
    }
}

pub async fn read_json<T: serde::de::DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T, String> {
    let response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(cause)?;
    serde_json::from_slice(&read(reqwest::Body::from(response)).await?).map_err(|error| error.to_string())
}

/// Describes the root cause of a failed request, without the address, which reqwest's own message repeats.
pub fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// Describes the innermost error, such as "Connection refused", which the outer ones only wrap.
pub fn root_cause(error: &dyn Error) -> String {
    if let Some(source) = error.source() {
        return root_cause(source);
    }
    let message = error.to_string();
    if message.contains("UnknownIssuer") { UNKNOWN_CERTIFICATE.into() } else { message }
}

/// Returns a request's bearer token, or an empty string if it has none.
pub fn bearer(headers: &HeaderMap) -> &str {
    headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer ")).unwrap_or_default()
}
