//! `[providers.NAME]`: where models are served, and what they cost.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use secrecy::SecretString;

use super::reader::Value;
use super::{ConfigError, Env, secret};
use crate::domain::money::Micros;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProviderConfig {
    Service(Service),
    /// Recorded replies, in JSON Lines.
    Replay {
        file: PathBuf,
    },
}

/// A provider that is reached over HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub kind: ServiceKind,
    /// With no trailing slash.
    pub base_url: String,
    /// `None` sends no key.
    pub api_key_env: Option<String>,
    /// The longest silence that a call survives.
    pub timeout_seconds: u64,
    pub models: BTreeMap<String, ModelConfig>,
}

/// A vendor, or any server that speaks like it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceKind {
    Anthropic,
    OpenAi,
    OpenRouter,
}

/// What is left out comes from the built-in catalog. Prices are for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModelConfig {
    pub input: Option<Micros>,
    pub output: Option<Micros>,
    pub cache_read: Option<Micros>,
    pub cache_write: Option<Micros>,
    pub context_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
}

impl ProviderConfig {
    pub(super) fn read(name: &str, value: &Value, folder: &Path) -> Result<Self, ConfigError> {
        const SERVICE_KEYS: [&str; 5] = ["kind", "base_url", "api_key_env", "timeout_seconds", "models"];
        let table = value.table(&[&SERVICE_KEYS[..], &["file"]].concat())?;
        let vendor = ServiceKind::ALL.into_iter().find(|kind| kind.name() == name);
        let kind = match vendor {
            Some(_) => table.optional("kind", service_kind)?.unwrap_or(vendor),
            None => table.required("kind", service_kind)?,
        };
        let Some(kind) = kind else {
            let file = value.table(&["kind", "file"])?.required("file", Value::text)?;
            return Ok(Self::Replay { file: folder.join(file) });
        };

        let table = value.table(&SERVICE_KEYS)?;
        let mut service = Service::of_vendor(kind);
        service.base_url = table.optional("base_url", Value::url)?.unwrap_or(service.base_url);
        // A vendor's key goes to another address only where the operator names it.
        let implied = service.is_vendors_own().then(|| kind.key_variable().to_owned());
        service.api_key_env = table.optional("api_key_env", Value::variable)?.or(implied);
        service.timeout_seconds =
            table.optional("timeout_seconds", |value| value.count(86_400))?.unwrap_or(service.timeout_seconds);
        for (name, model) in table.optional("models", Value::entries)?.unwrap_or_default() {
            service.models.insert(name.to_owned(), ModelConfig::read(&model)?);
        }
        Ok(Self::Service(service))
    }
}

/// `None` is `replay`.
fn service_kind(value: &Value) -> Result<Option<ServiceKind>, ConfigError> {
    if value.text()?.eq_ignore_ascii_case("ollama") {
        let reason = "`ollama` is not supported yet; use kind `openai` with a `base_url` that ends in /v1";
        return Err(value.refused(reason.into()));
    }
    let services = ServiceKind::ALL.map(|kind| (kind.name(), Some(kind)));
    value.choice(&[&services[..], &[("replay", None)]].concat())
}

impl Service {
    /// A vendor's own API, which needs no settings.
    pub fn of_vendor(kind: ServiceKind) -> Self {
        Self {
            kind,
            base_url: format!("{}{}", kind.origin(), if kind == ServiceKind::OpenRouter { "/api/v1" } else { "/v1" }),
            api_key_env: Some(kind.key_variable().into()),
            timeout_seconds: 300,
            models: BTreeMap::new(),
        }
    }

    pub fn is_vendors_own(&self) -> bool {
        self.base_url.strip_prefix(self.kind.origin()).is_some_and(|path| path.is_empty() || path.starts_with('/'))
    }

    /// `None` for a service that takes no key.
    pub fn api_key(&self, env: Env) -> Result<Option<SecretString>, ConfigError> {
        let holds = format!("the API key for {}", self.base_url);
        self.api_key_env.as_ref().map(|name| secret(env, name, "api_key_env", &holds)).transpose()
    }
}

impl ServiceKind {
    /// In order of preference, where several keys are set.
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::OpenRouter];

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::OpenRouter => "openrouter",
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
            Self::OpenRouter => "OPENROUTER_API_KEY",
        }
    }

    fn origin(self) -> &'static str {
        match self {
            Self::Anthropic => "https://api.anthropic.com",
            Self::OpenAi => "https://api.openai.com",
            Self::OpenRouter => "https://openrouter.ai",
        }
    }
}

impl ModelConfig {
    fn read(value: &Value) -> Result<Self, ConfigError> {
        if value.entries()?.iter().any(|(_, entry)| entry.is_table()) {
            return Err(value.error(r#"holds a table; put a name with a dot in quotes, as in models."coder-2.5""#));
        }
        let table = value.table(&[
            "input_usd_per_mtok",
            "output_usd_per_mtok",
            "cache_read_usd_per_mtok",
            "cache_write_usd_per_mtok",
            "context_tokens",
            "max_output_tokens",
        ])?;
        let tokens = |value: &Value| value.count(100_000_000);
        Ok(Self {
            input: table.optional("input_usd_per_mtok", Value::usd)?,
            output: table.optional("output_usd_per_mtok", Value::usd)?,
            cache_read: table.optional("cache_read_usd_per_mtok", Value::usd)?,
            cache_write: table.optional("cache_write_usd_per_mtok", Value::usd)?,
            context_tokens: table.optional("context_tokens", tokens)?,
            max_output_tokens: table.optional("max_output_tokens", tokens)?,
        })
    }
}
