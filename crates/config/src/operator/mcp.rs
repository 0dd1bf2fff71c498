//! `[mcp.NAME]`: a server whose tools some agents are offered.

use secrecy::SecretString;

use crate::reader::Value;
use crate::{ConfigError, Env, secret};
use forgecrew_domain::roles::Agent;
use forgecrew_domain::roles::ROLES;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct McpConfig {
    pub reach: Reach,
    pub agents: Vec<Agent>,
    /// The names of the tools to offer. `None` offers all that the server has.
    pub tools: Option<Vec<String>>,
    /// The tools that are called without asking.
    pub allow: Vec<String>,
    pub timeout_seconds: u64,
}

/// How an MCP server is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The server is a program that forgecrew starts. `env` names the variables that it is given.
    Program {
        command: Vec<String>,
        env: Vec<String>,
    },
    Http {
        url: String,
        token_env: Option<String>,
    },
}

impl McpConfig {
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        let keys = |own: &[&'static str]| [own, &["agents", "tools", "allow", "timeout_seconds"]].concat();
        let table = value.table(&keys(&["command", "env", "url", "token_env"]))?;
        let texts = |value: &Value| value.list(Value::text);
        let reach = match (table.optional("command", texts)?, table.optional("url", Value::url)?) {
            (Some(command), None) if !command.is_empty() => {
                let env = value.table(&keys(&["command", "env"]))?.optional("env", |it| it.list(Value::variable))?;
                Reach::Program { command, env: env.unwrap_or_default() }
            }
            (None, Some(url)) => {
                let token_env = value.table(&keys(&["url", "token_env"]))?.optional("token_env", Value::variable)?;
                Reach::Http { url, token_env }
            }
            _ => return Err(value.error("needs either `command` or `url`")),
        };
        let agents: Vec<_> = ROLES.iter().map(|role| (role.name, role.agent)).collect();
        let some_agents = |all: &Value| {
            let named = all.list(|agent| agent.choice(&agents))?;
            if named.is_empty() {
                return Err(all.error("must name an agent, such as `developer`"));
            }
            Ok(named)
        };
        Ok(Self {
            reach,
            agents: table.required("agents", some_agents)?,
            tools: table.optional("tools", texts)?,
            allow: table.optional("allow", texts)?.unwrap_or_default(),
            timeout_seconds: table.optional("timeout_seconds", |value| value.count(3600))?.unwrap_or(60),
        })
    }

    /// Whether the agent may call the tool. With `without_approval`, the tool also has to be listed in `allow`.
    pub fn offers(&self, agent: Agent, tool: &str, without_approval: bool) -> bool {
        let has_tool = |tools: &Vec<String>| tools.iter().any(|name| name == tool);
        self.agents.contains(&agent)
            && self.tools.as_ref().is_none_or(has_tool)
            && (!without_approval || has_tool(&self.allow))
    }

    /// The names of the environment variables that hold the server's secrets.
    pub fn variables(&self) -> &[String] {
        match &self.reach {
            Reach::Program { env, .. } => env,
            Reach::Http { token_env, .. } => token_env.as_slice(),
        }
    }

    /// The name and the value of each of `variables`.
    pub fn secrets(&self, env: Env) -> Result<Vec<(String, SecretString)>, ConfigError> {
        let read = |name: &String| Ok((name.clone(), secret(env, name, "mcp", "what the MCP server needs")?));
        self.variables().iter().map(read).collect()
    }
}
