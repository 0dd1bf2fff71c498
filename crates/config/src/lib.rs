//! The operator's `forgecrew.toml`, the repository's `.crew/config.toml`, and what is detected
//! where they are silent. `docs/configuration.md` leads to every key.

mod detect;
mod operator;
mod reader;
mod repository;
mod resources;
mod spend;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use secrecy::SecretString;

pub use self::detect::{Detected, detect};
pub use self::operator::Config;
pub use self::operator::collector::Collector;
pub use self::operator::commits::CommitsConfig;
pub use self::operator::forge::{Access, Credentials, ForgeConfig, ForgeKind};
pub use self::operator::mcp::{McpConfig, Reach};
pub use self::operator::owner::OwnerConfig;
pub use self::operator::provider::{KeyHeader, ProviderConfig, Service};
pub use self::operator::registry::RegistryConfig;
pub use self::operator::sandbox::{BROKER_TOKEN_VARIABLE, BrokerConfig, SandboxConfig};
pub use self::operator::search::SearchConfig;
pub use self::operator::vendor::{Dialect, ServiceKind};
pub use self::reader::{MAX_BYTES, listed, may_be_secret, nearest};
pub use self::repository::devcontainer::Devcontainer;
pub use self::repository::environment::EnvironmentConfig;
pub use self::repository::extras::Dockerfile;
pub use self::repository::{DEFAULT_BUDGET, RepoConfig, Reviews, SettingsFile};
use forgecrew_domain::decoding::text_of;
pub use forgecrew_domain::sandbox_kind::SandboxKind;

pub const DEFAULT_FILE: &str = "forgecrew.toml";

/// The names of the environment variables that hold the two tokens that `serve` takes.
pub const OPERATOR_TOKEN: &str = "FORGECREW_OPERATOR_TOKEN";
pub const METRICS_TOKEN: &str = "FORGECREW_METRICS_TOKEN";
/// The JSON schema of `.crew/config.toml`.
pub const SCHEMA: &str = include_str!("../../../docs/config.schema.json");

/// Looks up an environment variable.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A mistake in the settings. It names the place and the remedy, and never repeats a value that could be a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    message: String,
}

impl ConfigError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}

/// Reads a text file of at most `limit` bytes, without reading further into a larger one.
pub fn read_text(path: &Path, limit: usize) -> Result<String, ConfigError> {
    let place = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(|error| {
        ConfigError::new(format!("cannot read {place}: {error}; check the path and its permissions"))
    })?;
    if bytes.len() > limit {
        return Err(reader::too_large(&place, limit));
    }
    text_of(&bytes).map(String::from).ok_or_else(|| reader::not_utf8(&place))
}

/// A variable that is blank counts as unset. The space around a value is dropped, since `.env`
/// files and secret mounts often leave a line end there.
fn variable(env: Env, name: &str) -> Option<String> {
    Some(env(name)?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads the secret in the variable `name`, which the setting `key` gave. An error describes the missing
/// secret as `description`.
fn secret(env: Env, name: &str, key: &str, description: &str) -> Result<SecretString, ConfigError> {
    variable(env, name).map(SecretString::from).ok_or_else(|| {
        ConfigError::new(if may_be_secret(name) {
            format!("`{key}` names no environment variable that is set; it takes a variable's name, not {description} itself")
        } else {
            format!("the environment variable {name} is not set; set it to {description}")
        })
    })
}
