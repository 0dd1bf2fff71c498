//! `[registries.NAME]`: a package registry's credential, which the proxy adds to the requests that `setup` makes to it.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};

use crate::reader::Value;
use crate::{ConfigError, Env, secret};
use forgecrew_domain::environment::HostPattern;
use forgecrew_domain::ids::RepoKey;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegistryConfig {
    /// The registry's hosts, each with a port.
    pub hosts: Vec<HostPattern>,
    /// The registry is reached over HTTP, without TLS.
    pub is_plain: bool,
    scheme: Scheme,
    variable: String,
    /// Who may use the credential. Each grant is a forge's name, and an owner, a repository or a folder there.
    grants: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Scheme {
    Basic {
        username: String,
    },
    Bearer,
    /// The variable holds the whole header, as Cargo's registries want it.
    WholeHeader,
}

impl RegistryConfig {
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        let keys =
            ["hosts", "username", "password_env", "token_env", "authorization_env", "plain_http", "repositories"];
        let table = value.table(&keys)?;
        let variable = |key| table.optional(key, Value::variable);
        let username = table.optional("username", Value::text)?;
        let password_env = variable("password_env")?;
        let token_env = variable("token_env")?;
        let authorization_env = variable("authorization_env")?;
        let (scheme, variable) = match (username, password_env, token_env, authorization_env) {
            (Some(username), Some(variable), None, None) => (Scheme::Basic { username }, variable),
            (None, None, Some(variable), None) => (Scheme::Bearer, variable),
            (None, None, None, Some(variable)) => (Scheme::WholeHeader, variable),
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

    /// Whether a repository may use the credential. `name` is the repository's name on its forge.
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
            Scheme::WholeHeader => ("", text.into()),
        };
        let bare = encoded.rsplit(' ').next().unwrap_or_default();
        Ok([format!("{scheme}{encoded}").into(), bare.into(), secret.clone()])
    }
}

fn grant(value: &Value) -> Result<(String, String), ConfigError> {
    let text = value.text()?;
    let (forge, place) = text.split_once(':').unwrap_or_default();
    let forge = forge.trim();
    let place = place.trim().trim_end_matches("/*").trim_end_matches('/');
    if forge.is_empty() || place.is_empty() || place.starts_with("//") || place.contains('*') {
        return Err(value.error(
            "must name a forge and a repository or an owner, such as `work:acme/app`, or a folder, such as \
         `local:/srv/app`",
        ));
    }
    Ok((forge.into(), place.into()))
}
