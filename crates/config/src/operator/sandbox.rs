//! Where commands run: the operator's `[sandbox]`, `[broker]` and `[runners]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use secrecy::SecretString;

use super::named_tables;
use crate::reader::{Table, Value};
use crate::resources::RequestedResources;
use crate::{ConfigError, Env, RegistryConfig, SandboxKind, secret};
use forgecrew_domain::environment::{HostPattern, Mode, Resources};

pub const BROKER_TOKEN_VARIABLE: &str = "FORGECREW_BROKER_TOKEN";

#[derive(Clone, Debug, PartialEq)]
pub struct SandboxConfig {
    pub kind: SandboxKind,
    /// The image for repositories that name none of their own.
    pub image: Option<String>,
    /// The resources for repositories that do not ask for any.
    pub resources: Resources,
    /// The most resources that a repository may ask for.
    pub most: Resources,
    /// The hosts that any sandbox may reach. `None` allows every public host.
    pub hosts: Option<Vec<HostPattern>>,
    /// The hosts that may be reached although their address is private.
    pub private_hosts: Vec<HostPattern>,
    /// Repositories' Dockerfiles may be built.
    pub builds: bool,
    pub registries: BTreeMap<String, RegistryConfig>,
    pub broker: Option<BrokerConfig>,
    pub runners: Option<RunnersConfig>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokerConfig {
    pub url: String,
    pub token_env: String,
    pub mounted_root: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunnersConfig {
    /// Where CI jobs reach `serve`, which is also the audience of their tokens.
    pub url: Option<String>,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            kind: SandboxKind::Auto,
            image: None,
            resources: Resources::default(),
            most: Resources::MOST,
            hosts: None,
            private_hosts: Vec::new(),
            builds: false,
            registries: BTreeMap::new(),
            broker: None,
            runners: None,
        }
    }
}

impl SandboxConfig {
    pub(crate) fn read(root: &Table, folder: &Path) -> Result<Self, ConfigError> {
        let broker = root.optional("broker", |value| broker(value, folder))?;
        let mut runners = root.optional("runners", |value| {
            Ok(RunnersConfig { url: value.table(&["url"])?.optional("url", Value::url)? })
        })?;
        let own = root.optional("sandbox", |value| sandbox(value, broker.is_some()))?.unwrap_or_default();
        if runners.is_none() && own.kind == SandboxKind::Runner {
            runners = Some(RunnersConfig::default());
        }
        let registries =
            root.optional("registries", |all| named_tables(all, |_, value| RegistryConfig::read(value)))?;
        Ok(Self { broker, runners, registries: registries.unwrap_or_default(), ..own })
    }

    /// The mode of a repository whose maintainers have not chosen another.
    pub fn default_mode(&self) -> Mode {
        self.mode_of(self.kind)
    }

    pub fn mode_of(&self, kind: SandboxKind) -> Mode {
        match kind {
            SandboxKind::Broker => Mode::Container,
            SandboxKind::Auto if self.broker.is_some() => Mode::Container,
            SandboxKind::Runner => Mode::Runner,
            SandboxKind::Auto | SandboxKind::Bubblewrap | SandboxKind::Docker | SandboxKind::None => Mode::Host,
        }
    }

    /// What the operator would have to set before this installation can honour a mode.
    pub fn lacks(&self, mode: Mode) -> Option<&'static str> {
        match (mode, &self.broker) {
            (Mode::Container | Mode::Mounted, None) => Some("a `[broker]` table"),
            (Mode::Mounted, Some(BrokerConfig { mounted_root: None, .. })) => Some("`mounted_root` under `[broker]`"),
            (Mode::Runner, _) if self.runners.is_none() => Some("a `[runners]` table"),
            (Mode::Host, _) if self.default_mode() != Mode::Host => {
                Some("`kind = \"bubblewrap\"` or `\"docker\"` under `[sandbox]`")
            }
            _ => None,
        }
    }

    pub fn modes(&self) -> Vec<Mode> {
        Mode::ALL.into_iter().filter(|mode| self.lacks(*mode).is_none()).collect()
    }
}

impl BrokerConfig {
    pub fn token(&self, env: Env) -> Result<SecretString, ConfigError> {
        secret(env, &self.token_env, "token_env", "the token that `forgecrew broker` was started with")
    }
}

fn sandbox(value: &Value, has_broker: bool) -> Result<SandboxConfig, ConfigError> {
    const MAXIMUM_KEYS: [&str; 3] = ["max_cpus", "max_memory_mib", "max_processes"];
    let table = value.table(
        &[&["kind", "image", "hosts", "private_hosts", "builds"][..], &RequestedResources::KEYS, &MAXIMUM_KEYS]
            .concat(),
    )?;
    let kind = |value: &Value| match value.text()?.parse().map_err(|reason| value.refused(reason))? {
        SandboxKind::Broker if !has_broker => Err(value.error("needs a [broker] table with the broker's `url`")),
        kind => Ok(kind),
    };
    let most = RequestedResources::read(&table, MAXIMUM_KEYS, &Resources::MOST)?.with_defaults(Resources::MOST);
    let Resources { millicpus, memory_mib, processes } = Resources::default();
    let default = Resources {
        millicpus: millicpus.min(most.millicpus),
        memory_mib: memory_mib.min(most.memory_mib),
        processes: processes.min(most.processes),
    };
    Ok(SandboxConfig {
        kind: table.optional("kind", kind)?.unwrap_or_default(),
        image: table.optional("image", Value::image)?,
        resources: RequestedResources::read(&table, RequestedResources::KEYS, &most)?.with_defaults(default),
        most,
        hosts: table.optional("hosts", |value| value.list(Value::parsed))?,
        private_hosts: table.optional("private_hosts", |value| value.list(Value::parsed))?.unwrap_or_default(),
        builds: table.optional("builds", Value::flag)?.unwrap_or(false),
        ..SandboxConfig::default()
    })
}

fn broker(value: &Value, folder: &Path) -> Result<BrokerConfig, ConfigError> {
    let table = value.table(&["url", "token_env", "mounted_root"])?;
    Ok(BrokerConfig {
        url: table.required("url", Value::url)?,
        token_env: table.optional("token_env", Value::variable)?.unwrap_or(BROKER_TOKEN_VARIABLE.into()),
        mounted_root: table.optional("mounted_root", Value::text)?.map(|path| folder.join(path)),
    })
}
