//! `forgecrew.toml`, the operator's settings.

pub(crate) mod collector;
pub(crate) mod commits;
pub(crate) mod forge;
mod limits;
pub(crate) mod mcp;
pub(crate) mod owner;
pub(crate) mod provider;
pub(crate) mod registry;
pub(crate) mod sandbox;
pub(crate) mod search;
pub(crate) mod vendor;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use self::collector::Collector;
use self::commits::CommitsConfig;
use self::forge::{Credentials, ForgeConfig};
use self::mcp::McpConfig;
use self::owner::OwnerConfig;
use self::provider::{ProviderConfig, Service};
use self::sandbox::SandboxConfig;
use self::search::SearchConfig;
use self::vendor::ServiceKind;
use crate::reader::{self, Value};
use crate::spend::{self, model_name};
use crate::{ConfigError, DEFAULT_FILE, Env, METRICS_TOKEN, OPERATOR_TOKEN, read_text, variable};
use forgecrew_domain::agent_models::Preferences;
use forgecrew_domain::budget::Limit;
use forgecrew_domain::money::Micros;
use forgecrew_domain::settings::Limits;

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
    pub owners: BTreeMap<String, OwnerConfig>,
    pub sandbox: SandboxConfig,
    /// Authorities to trust besides the system's.
    pub ca_file: Option<PathBuf>,
    pub commits: CommitsConfig,
    pub limits: Limits,
    /// The most that a repository or a person may give one task.
    pub max_budget: Option<Micros>,
    /// The installation's limits on spending that runs share, and the most that a run or a repository may be given.
    pub maxima: Vec<Limit>,
    /// How many runs make progress at once.
    pub workers: usize,
    pub lease_seconds: u64,
    /// How long steps in flight may go on after SIGTERM.
    pub drain_seconds: u64,
    /// Where people reach the status page, with no slash at the end.
    pub public_url: Option<String>,
    /// Where traces are sent. `serve` sets this from the environment.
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
            owners: BTreeMap::new(),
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
    /// With no `file`, this reads `forgecrew.toml` in the current folder if it is there, and else gives the defaults.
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
                "owners",
                "broker",
                "runners",
                "registries",
                "commits",
                "limits",
            ])?;
            let providers = |all: &Value| named_tables(all, |name, value| ProviderConfig::read(name, value, folder));
            let forges = |all: &Value| named_tables(all, |name, value| ForgeConfig::read(name, value, folder));
            let owners = |all: &Value| named_tables(all, |name, value| OwnerConfig::read(name, value, &table, folder));
            let default = Self::default();
            Ok(Self {
                models: spend::preferences(&table, &["model", "effort"])?,
                fallback_model: table.optional("fallback_model", model_name)?,
                router_model: table.optional("router_model", model_name)?,
                mcp: table
                    .optional("mcp", |all| named_tables(all, |_, value| McpConfig::read(value)))?
                    .unwrap_or_default(),
                search: table.optional("search", SearchConfig::read)?.unwrap_or_default(),
                maxima: spend::maxima(&table)?,
                database: table.optional("database", database_url)?,
                providers: table.optional("providers", providers)?.unwrap_or_default(),
                forges: table.optional("forges", forges)?.unwrap_or_default(),
                owners: table.optional("owners", owners)?.unwrap_or_default(),
                sandbox: SandboxConfig::read(&table, folder)?,
                ca_file: table.optional("ca_file", Value::text)?.map(|path| folder.join(path)),
                commits: table.optional("commits", |value| CommitsConfig::read(value, folder))?.unwrap_or_default(),
                limits: table.optional("limits", limits::limits)?.unwrap_or_default(),
                max_budget: table.optional("max_budget_usd", Value::usd)?,
                workers: table.optional("workers", |value| value.count(256))?.unwrap_or(default.workers),
                lease_seconds: table
                    .optional("lease_seconds", |value| value.count(3600))?
                    .unwrap_or(default.lease_seconds),
                drain_seconds: table
                    .optional("drain_seconds", |value| value.whole(0..=3600))?
                    .unwrap_or(default.drain_seconds),
                public_url: table.optional("public_url", public_url)?,
                collector: None,
            })
        })
    }

    /// Every secret that these settings name or imply, so that it can be kept out of all text.
    pub fn secrets(&self, env: Env) -> Vec<SecretString> {
        let mut secrets: Vec<String> =
            self.secret_variables().into_iter().filter_map(|name| variable(env, name)).collect();
        if let Some(url) = &self.database {
            secrets.extend(passwords(url.expose_secret()));
        }
        for forge in self.forges.values() {
            if let Ok(Some(Credentials::Token(secret) | Credentials::App { key: secret, .. })) = forge.credentials(env)
            {
                secrets.push(secret.expose_secret().into());
            }
        }
        for registry in self.sandbox.registries.values() {
            if let Ok(forms) = registry.secrets(env) {
                secrets.extend(forms.iter().map(|form| form.expose_secret().to_owned()));
            }
        }
        if let Ok(Some(key)) = self.commits.ssh_key() {
            secrets.push(key.expose_secret().into());
        }
        secrets.sort();
        secrets.dedup();
        secrets.into_iter().map(SecretString::from).collect()
    }

    /// The environment variables that hold a secret, besides those of forges' tokens and registries' passwords.
    fn secret_variables(&self) -> Vec<&str> {
        let mut names = vec![OPERATOR_TOKEN, METRICS_TOKEN, provider::ANTHROPIC_TOKEN_VARIABLE];
        for kind in ServiceKind::all() {
            names.extend(kind.key_variable());
        }
        names.extend(self.providers.values().filter_map(ProviderConfig::service).flat_map(Service::variables));
        names.extend(self.mcp.values().flat_map(McpConfig::variables).map(String::as_str));
        for forge in self.forges.values() {
            names.extend(forge.webhook_secret_env.as_deref());
            if let Some((_, secret_env)) = &forge.oauth {
                names.push(secret_env);
            }
        }
        if self.database.is_some() {
            names.push("PGPASSWORD");
        }
        if let Some(broker) = &self.sandbox.broker {
            names.push(&broker.token_env);
        }
        names
    }
}

/// Reads the tables under `[providers]`, `[forges]` and the like. Their names become parts of routes and model names.
fn named_tables<T>(
    all: &Value,
    read: impl Fn(&str, &Value) -> Result<T, ConfigError>,
) -> Result<BTreeMap<String, T>, ConfigError> {
    let mut tables = BTreeMap::new();
    for (name, value) in all.entries()? {
        if !value.is_table() {
            return Err(value.error("is in a table with no name; add one, as in [providers.NAME] or [forges.NAME]"));
        }
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
            return Err(value.error("needs a name made of letters, digits, `_` and `-`"));
        }
        tables.insert(name.to_owned(), read(name, &value)?);
    }
    Ok(tables)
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
