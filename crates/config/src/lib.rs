//! The operator's `forgecrew.toml`, the repository's `.crew/config.toml`, and what is detected
//! where they are silent. `docs/configuration.md` leads to every key.

mod collector;
mod commits;
mod detect;
mod devcontainer;
mod extras;
mod forge;
mod gates;
mod limits;
mod mcp;
mod projects;
mod provider;
mod reader;
mod registry;
mod repo;
mod sandbox;
mod search;
mod spend;
mod style;
#[cfg(test)]
mod tests;
mod tooling;
mod vendor;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

pub use self::collector::Collector;
pub use self::commits::CommitsConfig;
pub use self::detect::{Detected, detect};
pub use self::devcontainer::Devcontainer;
pub use self::extras::Dockerfile;
pub use self::forge::{Access, Credentials, ForgeConfig, ForgeKind};
pub use self::mcp::{McpConfig, Reach};
pub use self::provider::{KeyHeader, ProviderConfig, Service};
use self::reader::Value;
pub use self::reader::{MAX_BYTES, listed, may_be_secret, nearest};
pub use self::registry::RegistryConfig;
pub use self::repo::{DEFAULT_BUDGET, RepoConfig, Reviews};
pub use self::sandbox::{BROKER_TOKEN_VARIABLE, BrokerConfig, EnvironmentConfig, SandboxConfig};
pub use self::search::SearchConfig;
use self::spend::model_name;
pub use self::vendor::{Dialect, ServiceKind};
use forgecrew_domain::agent_models::Preferences;
use forgecrew_domain::budget::Limit;
use forgecrew_domain::decoding::text_of;
use forgecrew_domain::money::Micros;
pub use forgecrew_domain::sandbox_kind::SandboxKind;
use forgecrew_domain::settings::Limits;

pub const DEFAULT_FILE: &str = "forgecrew.toml";

/// The variables of the two tokens that `serve` takes.
pub const OPERATOR_TOKEN: &str = "FORGECREW_OPERATOR_TOKEN";
pub const METRICS_TOKEN: &str = "FORGECREW_METRICS_TOKEN";
/// That of `.crew/config.toml`.
pub const SCHEMA: &str = include_str!("../../../docs/config.schema.json");

/// Looks up an environment variable.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Names the place and the remedy, and never repeats a value that could be a secret.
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

/// The operator's settings.
#[derive(Clone, Debug)]
pub struct Config {
    pub models: Preferences,
    pub fallback_model: Option<String>,
    pub router_model: Option<String>,
    pub search: SearchConfig,
    pub mcp: BTreeMap<String, McpConfig>,
    /// A PostgreSQL URL. `None` is SQLite in the data folder.
    pub database: Option<SecretString>,
    pub providers: BTreeMap<String, ProviderConfig>,
    pub forges: BTreeMap<String, ForgeConfig>,
    pub sandbox: SandboxConfig,
    /// Authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    pub commits: CommitsConfig,
    pub limits: Limits,
    /// The most that a repository or a person may give one task.
    pub max_budget: Option<Micros>,
    /// The same for all that runs share.
    pub maxima: Vec<Limit>,
    /// Runs that make progress at once.
    pub workers: usize,
    pub lease_seconds: u64,
    /// How long steps in flight may go on after SIGTERM.
    pub drain_seconds: u64,
    /// Where people reach the status page, with no slash at the end.
    pub public_url: Option<String>,
    /// `serve` sets it, from the environment.
    pub collector: Option<Collector>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            models: Preferences::default(),
            fallback_model: None,
            router_model: None,
            search: SearchConfig::default(),
            mcp: BTreeMap::new(),
            maxima: Vec::new(),
            database: None,
            providers: BTreeMap::new(),
            forges: BTreeMap::new(),
            sandbox: SandboxConfig::default(),
            ca_file: None,
            commits: CommitsConfig::default(),
            limits: Limits::default(),
            max_budget: None,
            workers: 2,
            lease_seconds: 30,
            drain_seconds: 20,
            public_url: None,
            collector: None,
        }
    }
}

impl Config {
    /// With no `file`: `forgecrew.toml` in the current folder if it is there, else the defaults.
    pub fn load(file: Option<&Path>) -> Result<Self, ConfigError> {
        let path = file.unwrap_or(Path::new(DEFAULT_FILE));
        // A dangling link is a file that someone meant us to read, so it is not "absent".
        if file.is_none() && path.symlink_metadata().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            return Ok(Self::default());
        }
        let text = read_text(path, reader::MAX_BYTES)?;
        Self::parse(&text, path)
    }

    /// `file` is named in messages, and paths in `text` start from its folder.
    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let folder = file.parent().unwrap_or(Path::new(""));
        reader::document(text, &file.display().to_string(), |root| {
            let table = root.table(&[
                "model",
                "effort",
                "fallback_model",
                "router_model",
                "database",
                "max_budget_usd",
                "workers",
                "lease_seconds",
                "drain_seconds",
                "public_url",
                "ca_file",
                "budgets",
                "agents",
                "areas",
                "search",
                "mcp",
                "providers",
                "forges",
                "sandbox",
                "broker",
                "runners",
                "registries",
                "commits",
                "limits",
            ])?;
            let providers = |all: &Value| named(all, |name, value| ProviderConfig::read(name, value, folder));
            let forges = |all: &Value| named(all, |name, value| ForgeConfig::read(name, value, folder));
            let default = Self::default();
            Ok(Self {
                models: spend::preferences(&table, &["model", "effort"])?,
                fallback_model: table.optional("fallback_model", model_name)?,
                router_model: table.optional("router_model", model_name)?,
                mcp: table.optional("mcp", |all| named(all, |_, value| McpConfig::read(value)))?.unwrap_or_default(),
                search: table.optional("search", SearchConfig::read)?.unwrap_or_default(),
                maxima: spend::maxima(&table)?,
                database: table.optional("database", database_url)?,
                providers: table.optional("providers", providers)?.unwrap_or_default(),
                forges: table.optional("forges", forges)?.unwrap_or_default(),
                sandbox: SandboxConfig::read(&table, folder)?,
                ca_file: table.optional("ca_file", Value::text)?.map(|path| folder.join(path)),
                commits: table.optional("commits", |value| CommitsConfig::read(value, folder))?.unwrap_or_default(),
                limits: table.optional("limits", limits::limits)?.unwrap_or_default(),
                max_budget: table.optional("max_budget_usd", Value::usd)?,
                workers: table.optional("workers", |value| value.count(256))?.unwrap_or(default.workers),
                lease_seconds: table.optional("lease_seconds", |v| v.count(3600))?.unwrap_or(default.lease_seconds),
                drain_seconds: table.optional("drain_seconds", |v| v.whole(0..=3600))?.unwrap_or(default.drain_seconds),
                public_url: table.optional("public_url", public_url)?,
                collector: None,
            })
        })
    }

    /// Every secret that these settings name or imply, so that it can be kept out of all text.
    pub fn secrets(&self, env: Env) -> Vec<SecretString> {
        let vendors = ServiceKind::all().filter_map(ServiceKind::key_variable).map(|name| name as &str);
        let vendors = vendors.chain([provider::ANTHROPIC_TOKEN_VARIABLE]);
        let providers = self.providers.values().filter_map(ProviderConfig::service).flat_map(Service::variables);
        let providers = providers.chain(self.mcp.values().flat_map(McpConfig::variables).map(String::as_str));
        let forges = self.forges.values().filter_map(|forge| forge.webhook_secret_env.as_deref());
        let forges = forges.chain(self.forges.values().filter_map(|forge| Some(forge.oauth.as_ref()?.1.as_str())));
        let database = self.database.iter().map(|_| "PGPASSWORD");
        let broker = self.sandbox.broker.iter().map(|broker| broker.token_env.as_str());
        let variables =
            vendors.chain(providers).chain(forges).chain(database).chain(broker).chain([OPERATOR_TOKEN, METRICS_TOKEN]);

        let mut secrets: Vec<String> = variables.filter_map(|name| variable(env, name)).collect();
        secrets.extend(self.database.iter().flat_map(|url| passwords(url.expose_secret())));
        let credentials = self.forges.values().filter_map(|forge| forge.credentials(env).ok().flatten());
        secrets.extend(
            credentials.map(|(Credentials::Token(it) | Credentials::App { key: it, .. })| it.expose_secret().into()),
        );
        let logins = self.sandbox.registries.values().flat_map(|registry| registry.secrets(env).into_iter().flatten());
        secrets.extend(logins.chain(self.commits.ssh_key().ok().flatten()).map(|it| it.expose_secret().into()));
        secrets.sort();
        secrets.dedup();
        secrets.into_iter().map(SecretString::from).collect()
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

/// The secret in the variable `name`, which the setting `key` gave.
fn secret(env: Env, name: &str, key: &str, holds: &str) -> Result<SecretString, ConfigError> {
    variable(env, name).map(SecretString::from).ok_or_else(|| {
        ConfigError::new(if may_be_secret(name) {
            format!("`{key}` names no environment variable that is set; it takes a variable's name, not {holds} itself")
        } else {
            format!("the environment variable {name} is not set; set it to {holds}")
        })
    })
}

/// The tables under `[providers]`, `[forges]` and the like. Their names become parts of routes and model names.
fn named<T>(
    all: &Value,
    read: impl Fn(&str, &Value) -> Result<T, ConfigError>,
) -> Result<BTreeMap<String, T>, ConfigError> {
    let entries = all.entries()?.into_iter().map(|(name, value)| {
        if !value.is_table() {
            return Err(value.error("is in a table with no name; add one, as in [providers.NAME] or [forges.NAME]"));
        }
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
            return Err(value.error("needs a name made of letters, digits, `_` and `-`"));
        }
        Ok((name.to_owned(), read(name, &value)?))
    });
    entries.collect()
}

fn public_url(value: &Value) -> Result<String, ConfigError> {
    let url = value.url()?;
    if url.matches('/').count() == 2 {
        Ok(url)
    } else {
        Err(value.error("must have no path; give the page a host name of its own"))
    }
}

fn database_url(value: &Value) -> Result<SecretString, ConfigError> {
    let text = value.text()?;
    let scheme = text.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("postgres" | "postgresql")) {
        return Err(value.error("must start with postgres:// or postgresql://; remove it to use SQLite"));
    }
    match reqwest::Url::parse(&text) {
        Ok(url) if url.fragment().is_none() => Ok(String::from(url).into()),
        _ => Err(value.error("is not a valid URL; percent-encode any `/`, `?`, `#` or `@` in the password")),
    }
}

/// The password of a database URL, both as written and as the server receives it.
fn passwords(url: &str) -> Vec<String> {
    let Ok(url) = reqwest::Url::parse(url) else { return Vec::new() };
    let in_query = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.strip_prefix("password="));
    let written = url.password().into_iter().chain(in_query).filter(|password| !password.is_empty());
    written.flat_map(|password| [password.into(), percent_decode_str(password).decode_utf8_lossy().into()]).collect()
}
