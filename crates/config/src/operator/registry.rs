//! `[registries.NAME]`: a credential that the proxy adds to what `setup` asks of some hosts.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};

use super::reader::Value;
use super::{ConfigError, Env, secret};
use forgecrew_domain::environment::HostPattern;
use forgecrew_domain::ids::RepoKey;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegistryConfig {
    /// Each has its port.
    pub hosts: Vec<HostPattern>,
    pub is_plain: bool,
    scheme: Scheme,
    variable: String,
    /// Each a forge's name, and an owner, a repository or a folder there.
    grants: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Scheme {
    Basic {
        username: String,
    },
    Bearer,
    /// The variable holds the whole header, as Cargo's registries want it.
    Whole,
}

impl RegistryConfig {
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        let keys =
            ["hosts", "username", "password_env", "token_env", "authorization_env", "plain_http", "repositories"];
        let table = value.table(&keys)?;
        let variable = |key| table.optional(key, Value::variable);
        let username = table.optional("username", Value::text)?;
        let (scheme, variable) =
            match (username, variable("password_env")?, variable("token_env")?, variable("authorization_env")?) {
                (Some(username), Some(variable), None, None) => (Scheme::Basic { username }, variable),
                (None, None, Some(variable), None) => (Scheme::Bearer, variable),
                (None, None, None, Some(variable)) => (Scheme::Whole, variable),
                _ => {
                    return Err(
                        value.error("needs one of `username` with `password_env`, `token_env` and `authorization_env`")
                    );
                }
            };
        let is_plain = table.optional("plain_http", Value::flag)?.unwrap_or(false);
        let hosts: Vec<HostPattern> = table.required("hosts", |all| all.list(Value::parsed))?;
        Ok(Self {
            hosts: hosts.iter().map(|host| host.or_on(if is_plain { 80 } else { 443 })).collect(),
            grants: table.optional("repositories", |all| all.list(grant))?.unwrap_or_default(),
            is_plain,
            scheme,
            variable,
        })
    }

    /// `name` is the repository's on its forge.
    pub fn is_granted_to(&self, repo: &RepoKey, name: &str) -> bool {
        let place = if repo.is_local() { repo.id.to_string() } else { name.to_lowercase() };
        self.grants.iter().filter(|(forge, _)| forge.eq_ignore_ascii_case(&repo.forge)).any(|(_, granted)| {
            let granted = if repo.is_local() { granted.clone() } else { granted.to_lowercase() };
            place.strip_prefix(&granted).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// The value of the `Authorization` header, and then each form in which the secret could come back.
    pub fn secrets(&self, env: Env) -> Result<[SecretString; 3], ConfigError> {
        let secret = secret(env, &self.variable, "registries", "the registry's password or token")?;
        let text = secret.expose_secret();
        let (scheme, encoded) = match &self.scheme {
            Scheme::Basic { username } => ("Basic ", BASE64_STANDARD.encode(format!("{username}:{text}"))),
            Scheme::Bearer => ("Bearer ", text.into()),
            Scheme::Whole => ("", text.into()),
        };
        let bare = encoded.rsplit(' ').next().unwrap_or_default();
        Ok([format!("{scheme}{encoded}").into(), bare.into(), secret.clone()])
    }
}

fn grant(value: &Value) -> Result<(String, String), ConfigError> {
    let text = value.text()?;
    let parts = text
        .split_once(':')
        .map(|(forge, place)| (forge.trim(), place.trim().trim_end_matches("/*").trim_end_matches('/')));
    match parts.filter(|(forge, place)| !forge.is_empty() && !place.is_empty() && !place.starts_with("//") && !place.contains('*')) {
        Some((forge, place)) => Ok((forge.into(), place.into())),
        None => Err(value.error(
            "must name a forge and a repository or an owner, such as `work:acme/app`, or a folder, such as `local:/srv/app`",
        )),
    }
}
