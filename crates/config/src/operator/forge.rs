//! `[forges.NAME]`: where a forge is, where its credentials are, and which of its repositories are served.

use std::path::{Path, PathBuf};

use secrecy::SecretString;

use crate::reader::{self, Table, Value};
use crate::{ConfigError, Env, read_text, secret};

const GITHUB_URL: &str = "https://github.com";
const GITLAB_URL: &str = "https://gitlab.com";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeConfig {
    pub kind: ForgeKind,
    /// The forge's address, with no trailing slash.
    pub url: String,
    pub access: Access,
    /// The variable that holds the webhook secret. Without one, the forge is polled.
    pub webhook_secret_env: Option<String>,
    /// The owners, groups and repositories that are served, or `*` for all.
    pub allow: Option<Vec<String>>,
    pub poll_seconds: Option<u64>,
    /// The issuer of the OIDC tokens of the forge's CI jobs, where that is not the usual address.
    pub oidc_issuer: Option<String>,
    /// The id of the application that people sign in to the status page with, and the variable that has its secret.
    pub oauth: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForgeKind {
    Github,
    Gitlab,
    Gitea,
}

/// Where the bot's credentials for a forge are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    Token {
        variable: String,
    },
    App {
        id: u64,
        key_file: PathBuf,
    },
    /// A GitHub App that the set-up page makes, and that is kept in the database.
    Stored,
}

#[derive(Clone, Debug)]
pub enum Credentials {
    Token(SecretString),
    App { id: u64, key: SecretString },
}

impl ForgeConfig {
    /// The settings of a GitHub App that the set-up page has made, where no `[forges]` table says otherwise.
    pub fn stored_app() -> Self {
        Self {
            kind: ForgeKind::Github,
            url: GITHUB_URL.into(),
            access: Access::Stored,
            webhook_secret_env: None,
            allow: None,
            poll_seconds: None,
            oidc_issuer: None,
            oauth: None,
        }
    }

    pub(crate) fn read(name: &str, value: &Value, folder: &Path) -> Result<Self, ConfigError> {
        if name.eq_ignore_ascii_case("local") {
            return Err(value.error("has the name of the forge that `forgecrew run` uses; choose another"));
        }
        let keys = [
            "kind",
            "url",
            "token_env",
            "app_id",
            "private_key_file",
            "webhook_secret_env",
            "allow",
            "poll_seconds",
            "oidc_issuer",
            "oauth_client_id",
            "oauth_secret_env",
        ];
        let table = value.table(&keys)?;
        let kinds = [("github", ForgeKind::Github), ("gitlab", ForgeKind::Gitlab), ("gitea", ForgeKind::Gitea)];
        let kind = table.required("kind", |value| value.choice(&kinds))?;
        let url = match (kind, table.optional("url", Value::url)?) {
            (_, Some(url)) => url,
            (ForgeKind::Github, None) => GITHUB_URL.into(),
            (ForgeKind::Gitlab, None) => GITLAB_URL.into(),
            (ForgeKind::Gitea, None) => table.required("url", Value::url)?,
        };
        let token_env = table.optional("token_env", Value::variable)?;
        let webhook_secret_env = table.optional("webhook_secret_env", Value::variable)?;
        let is_app =
            table.optional("app_id", app_id)?.is_some() || table.optional("private_key_file", Value::text)?.is_some();
        let access = if is_app {
            if kind != ForgeKind::Github {
                return Err(value.error("is no GitHub, so it takes `token_env` and no App"));
            }
            if token_env.is_some() {
                return Err(value.error("has both `token_env` and an App's keys; remove one of them"));
            }
            Access::App {
                id: table.required("app_id", app_id)?,
                key_file: folder.join(table.required("private_key_file", Value::text)?),
            }
        } else if kind == ForgeKind::Github && token_env.is_none() && webhook_secret_env.is_none() {
            Access::Stored
        } else {
            Access::Token { variable: table.required("token_env", Value::variable)? }
        };
        Ok(Self {
            kind,
            url,
            access,
            webhook_secret_env,
            allow: table.optional("allow", |value| value.list(allowed_path))?,
            poll_seconds: table.optional("poll_seconds", |value| value.count(86_400))?,
            oidc_issuer: table.optional("oidc_issuer", Value::url)?,
            oauth: oauth_application(&table)?,
        })
    }

    /// Reads the credentials. Returns `None` for an App that is stored in the database.
    pub fn credentials(&self, env: Env) -> Result<Option<Credentials>, ConfigError> {
        match &self.access {
            Access::Token { variable } => {
                let token = secret(env, variable, "token_env", &format!("the bot's access token for {}", self.url))?;
                Ok(Some(Credentials::Token(token)))
            }
            Access::App { id, key_file } => {
                let key = read_text(key_file, reader::MAX_BYTES)?;
                Ok(Some(Credentials::App { id: *id, key: key.trim().into() }))
            }
            Access::Stored => Ok(None),
        }
    }

    /// The id and the secret of the OAuth application that people sign in with.
    pub fn oauth(&self, env: Env) -> Result<Option<(String, SecretString)>, ConfigError> {
        let Some((id, name)) = &self.oauth else { return Ok(None) };
        let secret = secret(env, name, "oauth_secret_env", &format!("the OAuth application's secret on {}", self.url))?;
        Ok(Some((id.clone(), secret)))
    }

    pub fn webhook_secret(&self, env: Env) -> Result<Option<SecretString>, ConfigError> {
        let read =
            |name: &String| secret(env, name, "webhook_secret_env", &format!("the webhook secret for {}", self.url));
        self.webhook_secret_env.as_ref().map(read).transpose()
    }
}

/// The application's id and the variable that holds its secret. If either is set, both have to be.
fn oauth_application(table: &Table) -> Result<Option<(String, String)>, ConfigError> {
    let client_id = table.optional("oauth_client_id", Value::text)?;
    let secret_env = table.optional("oauth_secret_env", Value::variable)?;
    if client_id.is_none() && secret_env.is_none() {
        return Ok(None);
    }
    Ok(Some((table.required("oauth_client_id", Value::text)?, table.required("oauth_secret_env", Value::variable)?)))
}

/// GitHub shows an App's id as a number, which people often paste in quotes.
fn app_id(value: &Value) -> Result<u64, ConfigError> {
    match value.text() {
        Ok(text) => {
            text.parse().map_err(|_| value.error("must be the App ID, which is a number, and not the Client ID"))
        }
        Err(_) => value.count(i64::MAX as u64),
    }
}

fn allowed_path(value: &Value) -> Result<String, ConfigError> {
    let text = value.text()?;
    let path = text.trim_end_matches("/*").trim_matches('/');
    let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    if text != "*" && !path.split('/').all(is_name) {
        return Err(value.error("must be an owner such as `acme`, a repository such as `acme/app`, or `*` for all"));
    }
    Ok(path.to_owned())
}
