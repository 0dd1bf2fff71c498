//! `[environment]` in `.crew/config.toml`: the network and resources that commands get, and which runners take them.

use crate::reader::Value;
use crate::resources::RequestedResources;
use crate::{ConfigError, SandboxConfig};
use forgecrew_domain::environment::{Confinement, HostPattern, Network, Resources, Segment, Service, Variables};

/// A repository's `[environment]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EnvironmentConfig {
    network: Network,
    hosts: Option<Vec<HostPattern>>,
    resources: RequestedResources,
    pub labels: Vec<String>,
    pub job: Option<String>,
    /// This and `services` come from `[env]` and `[services]`, which stand beside `[environment]` in the file.
    pub variables: Variables,
    pub services: Vec<Service>,
}

impl EnvironmentConfig {
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        let table = value.table(&[&["network", "hosts", "labels", "job"][..], &RequestedResources::KEYS].concat())?;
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
            resources: RequestedResources::read(&table, RequestedResources::KEYS, &Resources::MOST)?,
            labels: table.optional("labels", |value| value.list(label))?.unwrap_or_default(),
            job: table.optional("job", job)?,
            ..Self::default()
        })
    }

    pub fn confinement(&self, operator: &SandboxConfig) -> Result<Confinement, ConfigError> {
        let resources = self.resources.with_defaults(operator.resources);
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
