//! What a repository adds around its commands: variables, services, and an image that is built for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Segment, check_image};
use crate::ids::TreeId;
use crate::text::Text;

pub type Variables = BTreeMap<String, Text>;

/// How the names of built images begin. No registry can have that name, so none is ever pulled.
pub const BUILT: &str = "forgecrew.invalid/";

/// A container that commands reach on their own loopback, and that reaches nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    pub name: Segment,
    pub image: String,
    pub env: Variables,
    /// In place of the image's own, unless it is empty.
    pub command: Vec<Text>,
    /// It is ready when something listens there, and this command succeeds in it.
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
        all.iter().try_for_each(|Self { name, image, ready_seconds, .. }| match check_named_image(image) {
            Err(problem) => Err(format!("the image of `{name}` {problem}")),
            Ok(()) if *ready_seconds > Self::MOST_READY_SECONDS => Err(format!("`{name}` may take too long to start")),
            Ok(()) => Ok(()),
        })
    }
}

/// For a name that someone has written. A built image holds one repository's files, and is for no other.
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
    /// The default branch's.
    pub tree: TreeId,
    /// Both are paths from the repository's root. The folder is empty, or ends in `/`.
    pub dockerfile: String,
    pub context: String,
    pub args: Variables,
    pub target: Option<String>,
}

/// An error completes a sentence whose subject is the name.
pub fn check_variable(name: &str) -> Result<(), &'static str> {
    const OURS: [&str; 5] = ["HOME", "PATH", "TMPDIR", "SSL_CERT_FILE", "ALL_PROXY"];
    let is_name =
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let upper = name.to_ascii_uppercase();
    match is_name {
        false => Err("is no variable's name; use letters, digits and `_`"),
        true if OURS.contains(&name) || ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].contains(&upper.as_str()) => {
            Err("is set by the sandbox itself; remove it, or set it in the command that needs it")
        }
        true => Ok(()),
    }
}
