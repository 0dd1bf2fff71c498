//! What a repository adds around its commands: variables, services, and an image that is built for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Segment, check_image};
use crate::ids::TreeId;
use crate::text::Text;

/// Environment variables, by name.
pub type Variables = BTreeMap<String, Text>;

/// The prefix of the images that forgecrew builds. No registry can have that name, so none is ever pulled.
pub const BUILT: &str = "forgecrew.invalid/";

/// A container that commands reach on their own loopback, and that reaches nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub name: Segment,
    pub image: String,
    pub env: Variables,
    /// The command that replaces the image's own, unless it is empty.
    pub command: Vec<Text>,
    /// The service is ready when something listens on `port` and the `ready` command succeeds in its container.
    pub port: Option<u16>,
    pub ready: Option<Text>,
    pub ready_seconds: u64,
}

impl Service {
    pub const MOST: usize = 5;
    pub const MOST_READY_SECONDS: u64 = 600;

    pub fn check_all(all: &[Self]) -> Result<(), String> {
        if all.len() > Self::MOST {
            return Err(format!("there are more than {} services", Self::MOST));
        }
        for Self { name, image, ready_seconds, .. } in all {
            if let Err(problem) = check_named_image(image) {
                return Err(format!("the image of `{name}` {problem}"));
            }
            if *ready_seconds > Self::MOST_READY_SECONDS {
                return Err(format!("`{name}` may take too long to start"));
            }
        }
        Ok(())
    }
}

/// Checks an image name that a person has written. It must not name an image that forgecrew has built, because such an
/// image holds one repository's files and is for no other.
pub fn check_named_image(image: &str) -> Result<(), &'static str> {
    let image_in_lower_case = image.to_ascii_lowercase();
    if image_in_lower_case.starts_with("sha256:") {
        Err("is an image's id; give its name and a version, as in python:3.12-slim")
    } else if image_in_lower_case.starts_with(BUILT) {
        Err("names an image that forgecrew has built")
    } else {
        check_image(image)
    }
}

/// How an image is made from a repository's Dockerfile.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Build {
    /// The tree that the image is built from, which is always that of the default branch.
    pub tree: TreeId,
    /// This and `context` are paths from the repository's root. `context` is empty, or ends in `/`.
    pub dockerfile: String,
    pub context: String,
    pub args: Variables,
    pub target: Option<String>,
}

/// Checks that a repository may set the variable. An error completes a sentence whose subject is the name.
pub fn check_variable(name: &str) -> Result<(), &'static str> {
    const SET_BY_SANDBOX: [&str; 5] = ["HOME", "PATH", "TMPDIR", "SSL_CERT_FILE", "ALL_PROXY"];
    const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];
    let is_name =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name {
        return Err("is no variable's name; use letters, digits and `_`");
    }
    if SET_BY_SANDBOX.contains(&name) || PROXY_VARIABLES.contains(&name.to_ascii_uppercase().as_str()) {
        return Err("is set by the sandbox itself; remove it, or set it in the command that needs it");
    }
    Ok(())
}
