//! The broker holds the Docker socket, so that the process with the forge's tokens need not. Its five operations
//! take an id, and `exec` a command too. The broker asks the server for all else, and checks the answer.

mod client;
mod roots;
mod service;

use std::path::PathBuf;

use axum::http::HeaderMap;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

pub(crate) use self::client::Client;
pub use self::roots::Roots;
pub use self::service::Broker;
use crate::executor::docker::engine::{ContainerStatus, EngineDescription};
use forgecrew_domain::environment::{Build, Network, Resources, Segment, Service, check_image};

/// The server answers the broker on these routes.
pub const DECISION_ROUTE: &str = "/broker/decisions";
pub const STARTED_ROUTE: &str = "/broker/started";

/// What the server has recorded for a sandbox.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub repo: Segment,
    pub image: String,
    /// The container never has a network of its own. `egress` is a socket in its folder, which the server answers.
    pub network: Network,
    pub resources: Resources,
    pub location: Location,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<Service>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<Build>,
}

impl Decision {
    fn check(&self) -> Result<(), String> {
        check_image(&self.image).map_err(|problem| format!("the image {problem}"))?;
        self.resources.check(&Resources::MOST).and_then(|()| Service::check_all(&self.services))
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location {
    Managed(Segment),
    Mounted(Segment),
    Unavailable(String),
}

/// Names a sandbox. For `stop`, `remove` and `inspect`, it may also name a run or a repository.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct IdRequest {
    id: Segment,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExecRequest {
    id: Segment,
    command: String,
    seconds: u64,
    output_bytes: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Inspection {
    pub containers: Vec<ContainerStatus>,
    /// The id of the image that was decided on, if the engine has it.
    pub image: Option<String>,
    pub engine: EngineDescription,
    pub managed_root: Option<PathBuf>,
    pub mounted_root: Option<PathBuf>,
    /// Why the server could not be asked for a decision.
    #[serde(rename = "server_trouble")]
    pub server_problem: Option<String>,
}

/// The secret that the server and the broker share.
#[derive(Clone)]
pub struct Token(SecretString);

impl Token {
    pub fn new(token: SecretString) -> Result<Self, &'static str> {
        let text = token.expose_secret();
        if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("The broker's token may have only letters, digits and punctuation. \
                        Make one with `openssl rand -hex 32`.");
        }
        let distinct_characters = (b'!'..=b'~').filter(|byte| text.as_bytes().contains(byte)).count();
        let repeats = |period: usize| text.as_bytes()[period..] == text.as_bytes()[..text.len() - period];
        if text.len() < 32 || distinct_characters < 8 || (1..=text.len() / 2).any(repeats) {
            return Err("The broker's token is too weak: it needs at least 32 random characters. \
                        Make one with `openssl rand -hex 32`.");
        }
        Ok(Self(token))
    }

    /// Whether a request has this token as its bearer token.
    pub fn admits(&self, headers: &HeaderMap) -> bool {
        self.is(forgecrew_plumbing::http::bearer(headers).as_bytes())
    }

    /// Digests are compared, so that this takes constant time whatever the length of what was sent.
    pub fn is(&self, sent: &[u8]) -> bool {
        Sha256::digest(sent)[..].ct_eq(&self.digest()).into()
    }

    pub fn digest(&self) -> [u8; 32] {
        Sha256::digest(self.0.expose_secret()).into()
    }

    fn sign(&self, request: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        request.bearer_auth(self.0.expose_secret())
    }
}

/// The server and the broker are on one machine, so the token is shown to no proxy and follows no redirect.
fn http() -> reqwest::Result<reqwest::Client> {
    forgecrew_plumbing::http::client().no_proxy().redirect(reqwest::redirect::Policy::none()).tcp_nodelay(true).build()
}

#[cfg(any(test, feature = "testing"))]
pub fn fuzz_messages(message: &[u8]) {
    use crate::testing::reads_back;
    reads_back::<IdRequest>(message);
    reads_back::<ExecRequest>(message);
    reads_back::<crate::executor::CommandReply>(message);
    reads_back::<Inspection>(message);
    reads_back::<Decision>(message).map(|decision| decision.check());
}
