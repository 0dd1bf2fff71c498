//! `[forges.NAME]`: where a forge is, and which variables hold its credentials.

use secrecy::SecretString;

use super::reader::Value;
use super::{ConfigError, Env, secret};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeConfig {
    pub kind: ForgeKind,
    /// With no trailing slash.
    pub url: String,
    pub token_env: String,
    pub webhook_secret_env: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeKind {
    Gitea,
}

impl ForgeConfig {
    pub(super) fn read(name: &str, value: &Value) -> Result<Self, ConfigError> {
        if name.eq_ignore_ascii_case("local") {
            return Err(value.error("has the name of the forge that `forgecrew run` uses; choose another"));
        }
        // Before the keys: a forge that is not supported has keys of its own, which are no typos.
        if let Some((_, kind)) = value.entries()?.iter().find(|(key, _)| *key == "kind") {
            ForgeKind::read(kind)?;
        }
        let table = value.table(&["kind", "url", "token_env", "webhook_secret_env"])?;
        Ok(Self {
            kind: table.required("kind", ForgeKind::read)?,
            url: table.required("url", Value::url)?,
            token_env: table.required("token_env", Value::variable)?,
            webhook_secret_env: table.required("webhook_secret_env", Value::variable)?,
        })
    }

    pub fn token(&self, env: Env) -> Result<SecretString, ConfigError> {
        secret(env, &self.token_env, "token_env", &format!("the bot's access token for {}", self.url))
    }

    pub fn webhook_secret(&self, env: Env) -> Result<SecretString, ConfigError> {
        secret(env, &self.webhook_secret_env, "webhook_secret_env", &format!("the webhook secret for {}", self.url))
    }
}

impl ForgeKind {
    fn read(value: &Value) -> Result<Self, ConfigError> {
        match value.text()?.to_ascii_lowercase().as_str() {
            kind @ ("github" | "gitlab") => {
                Err(value.refused(format!("`{kind}` is not supported yet; the only kind is `gitea`")))
            }
            _ => value.choice(&[("gitea", Self::Gitea)]),
        }
    }
}
