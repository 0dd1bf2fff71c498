//! A repository's `[env]`, `[services.NAME]` and `dockerfile`.

use crate::reader::Value;
use crate::{ConfigError, RepoConfig};
use forgecrew_domain::environment::{Build, Segment, Service, Variables, check_variable};
use forgecrew_domain::ids::TreeId;
use forgecrew_domain::paths::normalised_path;

const DEFAULT_READY_SECONDS: u64 = 60;
const MAX_VARIABLES: usize = 100;
const MAX_VALUE_BYTES: usize = 8192;

/// How to build a repository's image. With the tree to build from, it becomes a `Build`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dockerfile {
    pub(crate) path: String,
    pub(crate) context: String,
    pub(crate) args: Variables,
    pub(crate) target: Option<String>,
}

impl Dockerfile {
    /// The setting is a path or a table. The context is the repository's root unless the table says otherwise.
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        let path = |value: &Value| {
            normalised_path("", &value.text()?).ok_or_else(|| value.error("must be a path within the repository"))
        };
        if !value.is_table() {
            return Ok(Self { path: path(value)?, ..Self::default() });
        }
        let table = value.table(&["path", "context", "target", "args"])?;
        Ok(Self {
            path: table.required("path", path)?,
            context: table.optional("context", path)?.unwrap_or_default(),
            args: table.optional("args", any_variables)?.unwrap_or_default(),
            target: table.optional("target", Value::text)?,
        })
    }

    pub fn of(&self, tree: &TreeId) -> Build {
        let Self { path: dockerfile, context, args, target } = self.clone();
        let context = if context.is_empty() { context } else { context + "/" };
        Build { tree: tree.clone(), dockerfile, context, args, target }
    }
}

/// Reads `[env]`, the variables that the repository's commands get.
pub(crate) fn variables(all: &Value) -> Result<Variables, ConfigError> {
    for (name, value) in all.entries()? {
        check_variable(name).map_err(|problem| value.error(problem))?;
    }
    if let Some((_, value)) = all.entries()?.iter().find(|(name, _)| RepoConfig::KEYS.contains(name)) {
        return Err(value.error("is a setting, and would be a variable here; move it above the first [table]"));
    }
    any_variables(all)
}

fn any_variables(all: &Value) -> Result<Variables, ConfigError> {
    let entries = all.entries()?;
    if entries.len() > MAX_VARIABLES {
        return Err(all.error(format!("has more than {MAX_VARIABLES} variables")));
    }
    let mut variables = Variables::new();
    for (name, value) in entries {
        let text = value.scalar()?;
        if name.is_empty() || name.contains(['=', '\0']) {
            return Err(value.error("is no variable's name"));
        }
        if text.len() > MAX_VALUE_BYTES {
            return Err(value.error("is longer than 8 KiB; put it in a file"));
        }
        variables.insert(name.into(), text.into());
    }
    Ok(variables)
}

pub(crate) fn services(all: &Value) -> Result<Vec<Service>, ConfigError> {
    let mut services: Vec<Service> = Vec::new();
    for (name, value) in all.entries_as_written()? {
        if !value.is_table() {
            return Err(value.error("is in a table with no name; add one, as in [services.NAME]"));
        }
        let name: Segment = name.to_ascii_lowercase().parse().map_err(|why: &str| value.refused(why.into()))?;
        if services.iter().any(|other| other.name == name) {
            return Err(value.error("is there twice, as letter case does not count; join the two"));
        }
        let service = service(name, &value)?;
        if let Some(other) = services.iter().find(|other| other.port.is_some() && other.port == service.port) {
            return Err(
                value.error(format!("has the port of `{}`; all share one address, so give it another", other.name))
            );
        }
        services.push(service);
    }
    Service::check_all(&services).map_err(|problem| all.refused(problem))?;
    Ok(services)
}

fn service(name: Segment, value: &Value) -> Result<Service, ConfigError> {
    let table = value.table(&["image", "env", "command", "port", "ready", "ready_seconds"])?;
    let command = |value: &Value| {
        if !value.is_list() {
            return Err(value.error(r#"must be a list of words, such as ["redis-server", "--port", "6380"]"#));
        }
        value.list(|word| Ok(word.scalar()?.into()))
    };
    let service = Service {
        name,
        image: table.required("image", Value::image)?,
        env: table.optional("env", any_variables)?.unwrap_or_default(),
        command: table.optional("command", command)?.unwrap_or_default(),
        port: table.optional("port", |port| port.count(65_535))?,
        ready: table.optional("ready", Value::text)?.map(Into::into),
        ready_seconds: table
            .optional("ready_seconds", |it| it.count(Service::MOST_READY_SECONDS))?
            .unwrap_or(DEFAULT_READY_SECONDS),
    };
    if service.port.is_none() && service.ready.is_none() {
        return Err(value.error("needs a `port` or a `ready` command, to tell when it has started"));
    }
    Ok(service)
}
