//! Where commands run: the operator's `[sandbox]`, `[broker]` and `[runners]`, and a repository's `[environment]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use secrecy::SecretString;

use super::reader::{Table, Value};
use super::{ConfigError, Env, RegistryConfig, SandboxKind, named, secret};
use forgecrew_domain::environment::{Confinement, HostPattern, Mode, Network, Resources, Segment, Service, Variables};

pub const BROKER_TOKEN_VARIABLE: &str = "FORGECREW_BROKER_TOKEN";

#[derive(Clone, Debug, PartialEq)]
pub struct SandboxConfig {
    pub kind: SandboxKind,
    /// For repositories that name no image of their own.
    pub image: Option<String>,
    /// For repositories that do not say.
    pub resources: Resources,
    pub most: Resources,
    /// All that any sandbox may reach. `None` is every public host.
    pub hosts: Option<Vec<HostPattern>>,
    /// What may be reached although its address is private.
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
        let runners = root.optional("runners", |value| {
            Ok(RunnersConfig { url: value.table(&["url"])?.optional("url", Value::url)? })
        })?;
        let own = root.optional("sandbox", |value| sandbox(value, broker.is_some()))?.unwrap_or_default();
        let runners = runners.or_else(|| (own.kind == SandboxKind::Runner).then(RunnersConfig::default));
        let registries = root.optional("registries", |all| named(all, |_, value| RegistryConfig::read(value)))?;
        Ok(Self { broker, runners, registries: registries.unwrap_or_default(), ..own })
    }

    /// The mode of a repository that has not been converted.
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
    const MOST: [&str; 3] = ["max_cpus", "max_memory_mib", "max_processes"];
    let table =
        value.table(&[&["kind", "image", "hosts", "private_hosts", "builds"][..], &Wishes::KEYS, &MOST].concat())?;
    let kind = |value: &Value| match value.text()?.parse().map_err(|reason| value.refused(reason))? {
        SandboxKind::Broker if !has_broker => Err(value.error("needs a [broker] table with the broker's `url`")),
        kind => Ok(kind),
    };
    let most = Wishes::read(&table, MOST, &Resources::MOST)?.over(Resources::MOST);
    let Resources { millicpus, memory_mib, processes } = Resources::default();
    let usual = Resources {
        millicpus: millicpus.min(most.millicpus),
        memory_mib: memory_mib.min(most.memory_mib),
        processes: processes.min(most.processes),
    };
    Ok(SandboxConfig {
        kind: table.optional("kind", kind)?.unwrap_or_default(),
        image: table.optional("image", Value::image)?,
        resources: Wishes::read(&table, Wishes::KEYS, &most)?.over(usual),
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

/// Resources, where they are given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Wishes([Option<u64>; 3]);

impl Wishes {
    const KEYS: [&str; 3] = ["cpus", "memory_mib", "processes"];

    fn read(table: &Table, [cpus, memory, processes]: [&str; 3], most: &Resources) -> Result<Self, ConfigError> {
        let least = Resources::LEAST;
        let range = least.millicpus as f64 / 1000.0..=most.millicpus as f64 / 1000.0;
        Ok(Self([
            table.optional(cpus, |value| value.number(range))?.map(|cpus| (cpus * 1000.0).round() as u64),
            table.optional(memory, |value| value.whole(least.memory_mib..=most.memory_mib))?,
            table.optional(processes, |value| value.whole(least.processes..=most.processes))?,
        ]))
    }

    fn over(self, usual: Resources) -> Resources {
        let [millicpus, memory_mib, processes] = self.0;
        Resources {
            millicpus: millicpus.unwrap_or(usual.millicpus),
            memory_mib: memory_mib.unwrap_or(usual.memory_mib),
            processes: processes.unwrap_or(usual.processes),
        }
    }
}

/// A repository's `[environment]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EnvironmentConfig {
    network: Network,
    hosts: Option<Vec<HostPattern>>,
    resources: Wishes,
    pub labels: Vec<String>,
    pub job: Option<String>,
    /// `[env]` and `[services]`, which stand beside it in the file.
    pub variables: Variables,
    pub services: Vec<Service>,
}

impl EnvironmentConfig {
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        let table = value.table(&[&["network", "hosts", "labels", "job"][..], &Wishes::KEYS].concat())?;
        let network = |value: &Value| value.choice(&[("none", Network::None), ("egress", Network::Egress)]);
        let name = |value: &Value| value.text()?.parse::<Segment>().map_err(|why| value.refused(why.into()));
        let label = |value: &Value| Ok(name(value)?.as_str().to_ascii_lowercase());
        let job = |value: &Value| match value.text()?.trim_start_matches(".github/workflows/").parse::<Segment>() {
            Ok(file) => Ok(file.to_string()),
            Err(_) => Err(value.error(
                "must be a workflow's file name, such as crew-runner.yml, or on GitLab a branch's name with no `/`",
            )),
        };
        Ok(Self {
            network: table.optional("network", network)?.unwrap_or_default(),
            hosts: table.optional("hosts", |value| value.list(Value::parsed))?,
            resources: Wishes::read(&table, Wishes::KEYS, &Resources::MOST)?,
            labels: table.optional("labels", |value| value.list(label))?.unwrap_or_default(),
            job: table.optional("job", job)?,
            ..Self::default()
        })
    }

    pub fn confinement(&self, operator: &SandboxConfig) -> Result<Confinement, ConfigError> {
        let resources = self.resources.over(operator.resources);
        resources.check(&operator.most).map_err(|problem| {
            ConfigError::new(format!(
                "In `[environment]` of `.crew/config.toml`, {problem} on this installation. Ask for less."
            ))
        })?;
        Ok(Confinement {
            network: self.network,
            hosts: self.hosts.clone(),
            operators_hosts: operator.hosts.clone(),
            resources,
            variables: self.variables.clone(),
            services: self.services.clone(),
            build: None,
        })
    }
}
