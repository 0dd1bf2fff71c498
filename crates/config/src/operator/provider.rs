//! `[providers.NAME]`: where models are served, and what they cost.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Map;

use crate::reader::{Table, Value, address};
use crate::{ConfigError, Dialect, Env, ServiceKind, secret, variable};
use forgecrew_domain::catalog::Figures;

type Object = Map<String, serde_json::Value>;

/// The fields of a request that metering and the agent loop rely on, and that `options` therefore may not set.
const RESERVED_FIELDS: &str = "model models messages system tools tool_choice n stream stream_options max_tokens \
                          max_completion_tokens provider truncate shift num_ctx num_predict input instructions \
                          max_output_tokens previous_response_id conversation background";
/// The fields of a request that change what a token costs.
const PRICE_CHANGING_FIELDS: [&str; 3] = ["speed", "service_tier", "inference_geo"];
/// Anthropic's SDK sends this as a bearer token, if there is no key.
pub(crate) const ANTHROPIC_TOKEN_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";
const AZURE_DOMAINS: [&str; 3] = [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProviderConfig {
    Service(Box<Service>),
    /// Recorded replies, in JSON Lines.
    Replay {
        file: PathBuf,
    },
}

/// A provider that is reached over HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub kind: ServiceKind,
    /// The API's address, with no trailing slash.
    pub base_url: String,
    /// The operator's file gives the address, so the vendor's environment variable does not.
    has_its_own_address: bool,
    dialect: Option<Dialect>,
    /// The variable that holds the API key. With `None`, no key is sent unless one is stored.
    pub api_key_env: Option<String>,
    /// A program and its arguments, which prints a key that does not last.
    pub api_key_command: Option<Vec<String>>,
    api_key_header: Option<KeyHeader>,
    headers: Vec<(HeaderName, String)>,
    /// Further headers, each with the variable that holds its value.
    headers_env: Vec<(HeaderName, String)>,
    /// The longest silence that a call survives.
    pub timeout_seconds: u64,
    /// The longest that a call may take.
    pub call_seconds: u64,
    allowed_tools: Option<bool>,
    /// OpenRouter's `provider` field.
    pub routing: Object,
    pub models: BTreeMap<String, ModelConfig>,
}

/// The header in which a provider takes its API key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyHeader {
    /// `Authorization: Bearer`.
    Bearer,
    Named(&'static str),
}

impl KeyHeader {
    const ALL: [(&str, Self); 3] =
        [("authorization", Self::Bearer), ("x-api-key", Self::Named("x-api-key")), ("api-key", Self::Named("api-key"))];
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ModelConfig {
    /// The prices and limits that the operator has set. What is left out comes from the catalog.
    pub figures: Figures,
    /// Further fields of each request.
    pub options: Object,
}

impl ProviderConfig {
    pub(crate) fn read(name: &str, value: &Value, folder: &Path) -> Result<Self, ConfigError> {
        const SERVICE_KEYS: [&str; 13] = [
            "kind",
            "base_url",
            "dialect",
            "api_key_env",
            "api_key_command",
            "api_key_header",
            "headers",
            "headers_env",
            "timeout_seconds",
            "call_seconds",
            "allowed_tools",
            "routing",
            "models",
        ];
        let table = value.table(&[&SERVICE_KEYS[..], &["file"]].concat())?;
        let vendor = ServiceKind::all().find(|kind| kind.name() == name);
        let kind = match vendor {
            Some(_) => table.optional("kind", service_kind)?.unwrap_or(vendor),
            None => table.required("kind", service_kind)?,
        };
        match kind {
            Some(kind) => Ok(Self::Service(Service::read(kind, &value.table(&SERVICE_KEYS)?)?.into())),
            None => {
                Ok(Self::Replay { file: folder.join(value.table(&["kind", "file"])?.required("file", Value::text)?) })
            }
        }
    }

    pub fn service(&self) -> Option<&Service> {
        if let Self::Service(service) = self { Some(service) } else { None }
    }
}

/// Reads `kind`. The result is `None` for `replay`, which is no service.
fn service_kind(value: &Value) -> Result<Option<ServiceKind>, ConfigError> {
    let services = ServiceKind::all().map(|kind| (kind.name(), Some(kind)));
    value.choice(&services.chain([("replay", None)]).collect::<Vec<_>>())
}

impl Service {
    /// A vendor's own API, unless that needs settings to be reached.
    pub fn of_vendor(kind: ServiceKind) -> Option<Self> {
        kind.base_url().map(|base_url| Self::at(kind, base_url))
    }

    fn at(kind: ServiceKind, base_url: String) -> Self {
        let mut service = Self {
            kind,
            base_url,
            has_its_own_address: false,
            dialect: None,
            api_key_env: None,
            api_key_command: None,
            api_key_header: None,
            headers: Vec::new(),
            headers_env: Vec::new(),
            timeout_seconds: 300,
            call_seconds: 3600,
            allowed_tools: None,
            routing: Object::new(),
            models: BTreeMap::new(),
        };
        // A vendor's key goes to another address only where the operator names it.
        if service.is_vendors_own() || kind.base_url().is_none() {
            service.api_key_env = kind.key_variable().map(Into::into);
        }
        service
    }

    fn read(kind: ServiceKind, table: &Table) -> Result<Self, ConfigError> {
        let own_address = table.optional("base_url", Value::url)?;
        let base_url = match kind.base_url() {
            Some(default) => own_address.clone().unwrap_or(default),
            None => table.required("base_url", Value::url)?,
        };
        let default = Self::at(kind, base_url);
        let seconds = |value: &Value| value.count(86_400);
        let timeout_seconds = table.optional("timeout_seconds", seconds)?.unwrap_or(default.timeout_seconds);
        let routing = |value: &Value| match kind {
            ServiceKind::OpenRouter => value.object(),
            _ => Err(value.error("is only for the kind `openrouter`")),
        };
        let api_key_env = table.optional("api_key_env", Value::variable)?;
        let api_key_command = table.optional("api_key_command", |value| match api_key_env {
            Some(_) => Err(value.error("takes the place of `api_key_env`; remove one of them")),
            None => command(value),
        })?;
        let mut service = Self {
            has_its_own_address: own_address.is_some(),
            dialect: table.optional("dialect", |value| value.choice(&Dialect::ALL))?,
            api_key_env: if api_key_command.is_some() { None } else { api_key_env.or(default.api_key_env) },
            api_key_command,
            api_key_header: table.optional("api_key_header", |value| value.choice(&KeyHeader::ALL))?,
            headers: table.optional("headers", |all| headers(all, header_text))?.unwrap_or_default(),
            headers_env: table.optional("headers_env", |all| headers(all, |it| it.variable()))?.unwrap_or_default(),
            timeout_seconds,
            call_seconds: table
                .optional("call_seconds", seconds)?
                .unwrap_or(default.call_seconds.max(12 * timeout_seconds)),
            allowed_tools: table.optional("allowed_tools", Value::flag)?,
            routing: table.optional("routing", routing)?.unwrap_or_default(),
            ..default
        };
        for (name, value) in table.optional("models", Value::entries)?.unwrap_or_default() {
            service.models.insert(name.into(), ModelConfig::read(&value, service.dialect())?);
        }
        Ok(service)
    }

    /// Takes from the environment what the vendor's own SDK would. What the operator's file says comes first.
    pub fn obey(&mut self, env: Env) -> Result<(), ConfigError> {
        if self.has_its_own_address && !self.is_vendors_own() {
            return Ok(());
        }
        for (name, header) in self.kind.header_variables() {
            if let Some(text) = variable(env, name) {
                self.headers.insert(0, (HeaderName::from_static(header), text));
            }
        }
        let has_no_key = self
            .api_key_env
            .as_deref()
            .is_some_and(|name| Some(name) == ServiceKind::Anthropic.key_variable() && variable(env, name).is_none());
        if has_no_key && variable(env, ANTHROPIC_TOKEN_VARIABLE).is_some() {
            self.api_key_env = Some(ANTHROPIC_TOKEN_VARIABLE.into());
            self.api_key_header = Some(KeyHeader::Bearer);
        }
        if !self.has_its_own_address
            && let Some(name) = self.kind.address_variable()
            && let Some(text) = variable(env, name)
        {
            self.base_url = address(&text).map_err(|problem| ConfigError::new(format!("{name} {problem}")))?;
        }
        Ok(())
    }

    fn host(&self) -> String {
        reqwest::Url::parse(&self.base_url).ok().and_then(|url| Some(url.host_str()?.to_owned())).unwrap_or_default()
    }

    /// Whether the address is the vendor's own, and not that of a proxy or of a server that imitates it.
    pub fn is_vendors_own(&self) -> bool {
        let path = self.kind.origin().and_then(|origin| self.base_url.strip_prefix(origin));
        path.is_some_and(|path| path.is_empty() || path.starts_with('/')) || self.is_one_of_openais_regions()
    }

    pub fn is_one_of_openais_regions(&self) -> bool {
        self.kind == ServiceKind::OpenAi
            && self.base_url.starts_with("https://")
            && self.host().ends_with(".api.openai.com")
    }

    pub fn dialect(&self) -> Dialect {
        let is_azures =
            || AZURE_DOMAINS.iter().any(|it| self.host().ends_with(it)) && self.base_url.ends_with("/openai/v1");
        self.dialect.unwrap_or_else(|| match self.kind {
            ServiceKind::Anthropic | ServiceKind::Vertex => Dialect::Messages,
            ServiceKind::Ollama => Dialect::Ollama,
            ServiceKind::OpenAi | ServiceKind::Azure if self.is_vendors_own() || is_azures() => Dialect::Responses,
            _ => Dialect::Chat,
        })
    }

    /// A cloud's short-lived token is a bearer token, where its lasting key has a header of its own.
    pub fn key_header(&self) -> KeyHeader {
        let is_a_clouds_token = self.api_key_command.is_some() && self.has_its_own_address && !self.is_vendors_own();
        self.api_key_header.unwrap_or(match self.kind {
            ServiceKind::Anthropic if !is_a_clouds_token => KeyHeader::Named("x-api-key"),
            ServiceKind::Azure if !is_a_clouds_token => KeyHeader::Named("api-key"),
            _ => KeyHeader::Bearer,
        })
    }

    /// Whether the service accepts a `tool_choice` of the type `allowed_tools`.
    pub fn takes_allowed_tools(&self) -> bool {
        self.allowed_tools.unwrap_or(self.kind == ServiceKind::OpenAi && self.is_vendors_own())
    }

    /// Reads the API key. Returns `None` for a service that names no variable for one.
    pub fn api_key(&self, env: Env) -> Result<Option<SecretString>, ConfigError> {
        let holds = format!("the API key for {}", self.base_url);
        self.api_key_env.as_ref().map(|name| secret(env, name, "api_key_env", &holds)).transpose()
    }

    /// The names of the environment variables that hold the service's secrets.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.api_key_env.as_deref().into_iter().chain(self.headers_env.iter().map(|(_, variable)| variable.as_str()))
    }

    pub fn headers(&self, env: Env) -> Result<HeaderMap, ConfigError> {
        let mut all = HeaderMap::new();
        for (name, text) in &self.headers {
            let invalid = |_| ConfigError::new(format!("the header `{name}` holds a line break; copy it again"));
            all.insert(name, HeaderValue::from_str(text).map_err(invalid)?);
        }
        for (name, variable) in &self.headers_env {
            let text = secret(env, variable, "headers_env", &format!("the header `{name}`"))?;
            let invalid = |_| ConfigError::new(format!("{variable} holds a line break; copy it again"));
            all.insert(name, HeaderValue::from_str(text.expose_secret()).map_err(invalid)?);
        }
        Ok(all)
    }
}

/// Reads a command, which is a list of words or one line for the shell.
fn command(value: &Value) -> Result<Vec<String>, ConfigError> {
    let words = if value.is_list() { value.list(Value::text)? } else { vec!["sh".into(), "-c".into(), value.text()?] };
    if words.is_empty() {
        return Err(value.error("must name a program"));
    }
    Ok(words)
}

fn headers(
    all: &Value,
    read: impl Fn(&Value) -> Result<String, ConfigError>,
) -> Result<Vec<(HeaderName, String)>, ConfigError> {
    let header = |(name, value): (&str, Value)| {
        Ok((name.parse().map_err(|_| value.error("is no header's name; use letters, digits and `-`"))?, read(&value)?))
    };
    all.entries()?.into_iter().map(header).collect()
}

fn header_text(value: &Value) -> Result<String, ConfigError> {
    let text = value.text()?;
    if HeaderValue::from_str(&text).is_err() {
        return Err(value.error("must be one line"));
    }
    Ok(text)
}

impl ModelConfig {
    fn read(value: &Value, dialect: Dialect) -> Result<Self, ConfigError> {
        if value.entries()?.iter().any(|(key, entry)| entry.is_table() && *key != "options") {
            return Err(value.error(r#"holds a table; put a name with a dot in quotes, as in models."coder-2.5""#));
        }
        let table = value.table(&[
            "input_usd_per_mtok",
            "output_usd_per_mtok",
            "cache_read_usd_per_mtok",
            "cache_write_usd_per_mtok",
            "context_tokens",
            "max_output_tokens",
            "vision",
            "options",
        ])?;
        let tokens = |value: &Value| value.count(100_000_000);
        let figures = Figures {
            input: table.optional("input_usd_per_mtok", Value::usd)?,
            output: table.optional("output_usd_per_mtok", Value::usd)?,
            cache_read: table.optional("cache_read_usd_per_mtok", Value::usd)?,
            cache_write: table.optional("cache_write_usd_per_mtok", Value::usd)?,
            context_tokens: table.optional("context_tokens", tokens)?,
            max_output_tokens: table.optional("max_output_tokens", tokens)?,
            vision: table.optional("vision", Value::flag)?,
        };
        let has_its_prices = figures.input.is_some() && figures.output.is_some();
        let options = table.optional("options", |all| options(all, dialect, has_its_prices))?;
        Ok(Self { figures, options: options.unwrap_or_default() })
    }
}

fn options(all: &Value, dialect: Dialect, has_its_prices: bool) -> Result<Object, ConfigError> {
    for (key, value) in all.entries()? {
        if RESERVED_FIELDS.split_whitespace().any(|ours| ours == key) {
            return Err(value.error("is set by forgecrew itself; remove it"));
        }
        if PRICE_CHANGING_FIELDS.contains(&key) && !has_its_prices {
            return Err(value.error("changes what a token costs; give this model's prices as they then are"));
        }
        if key == "reasoning_effort" && dialect == Dialect::Responses {
            return Err(value
                .error("is no field of the Responses API; remove it, and set `effort` if you want less than `high`"));
        }
    }
    all.object()
}
