//! `[forges.NAME]`: where a forge is, where its credentials are, and which of its repositories are served.

use std::path::{Path, PathBuf};

use secrecy::SecretString;

use super::reader::{self, Value};
use super::{ConfigError, Env, read_text, secret};

const GITHUB_URL: &str = "https://github.com";
const GITLAB_URL: &str = "https://gitlab.com";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeConfig {
    pub kind: ForgeKind,
    /// With no trailing slash.
    pub url: String,
    pub access: Access,
    /// Without it, the forge is polled.
    pub webhook_secret_env: Option<String>,
    /// Owners, groups and repositories, or `*`.
    pub allow: Option<Vec<String>>,
    pub poll_seconds: Option<u64>,
    /// Who signs the tokens of its CI jobs, where that is not the usual address.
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
    /// What an App from the set-up page goes by, unless a table says otherwise.
    pub fn stored_app() -> Self {
        let (kind, url, access) = (ForgeKind::Github, GITHUB_URL.into(), Access::Stored);
        Self {
            kind,
            url,
            access,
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
        let (token, webhook_secret_env) =
            (table.optional("token_env", Value::variable)?, table.optional("webhook_secret_env", Value::variable)?);
        let is_app =
            table.optional("app_id", app_id)?.is_some() || table.optional("private_key_file", Value::text)?.is_some();
        let access = match token {
            _ if is_app && kind != ForgeKind::Github => {
                return Err(value.error("is no GitHub, so it takes `token_env` and no App"));
            }
            Some(_) if is_app => return Err(value.error("has both `token_env` and an App's keys; remove one of them")),
            None if is_app => Access::App {
                id: table.required("app_id", app_id)?,
                key_file: folder.join(table.required("private_key_file", Value::text)?),
            },
            None if kind == ForgeKind::Github && webhook_secret_env.is_none() => Access::Stored,
            _ => Access::Token { variable: table.required("token_env", Value::variable)? },
        };
        Ok(Self {
            kind,
            url,
            access,
            webhook_secret_env,
            allow: table.optional("allow", |value| value.list(place))?,
            poll_seconds: table.optional("poll_seconds", |value| value.count(86_400))?,
            oidc_issuer: table.optional("oidc_issuer", Value::url)?,
            oauth: match (
                table.optional("oauth_client_id", Value::text)?,
                table.optional("oauth_secret_env", Value::variable)?,
            ) {
                (None, None) => None,
                _ => Some((
                    table.required("oauth_client_id", Value::text)?,
                    table.required("oauth_secret_env", Value::variable)?,
                )),
            },
        })
    }

    /// `None` for a stored App.
    pub fn credentials(&self, env: Env) -> Result<Option<Credentials>, ConfigError> {
        Ok(match &self.access {
            Access::Token { variable } => Some(Credentials::Token(secret(
                env,
                variable,
                "token_env",
                &format!("the bot's access token for {}", self.url),
            )?)),
            Access::App { id, key_file } => {
                let key = read_text(key_file, reader::MAX_BYTES)?;
                Some(Credentials::App { id: *id, key: key.trim_start_matches('\u{feff}').trim().into() })
            }
            Access::Stored => None,
        })
    }

    /// The application's id and secret.
    pub fn oauth(&self, env: Env) -> Result<Option<(String, SecretString)>, ConfigError> {
        let Some((id, name)) = &self.oauth else { return Ok(None) };
        Ok(Some((
            id.clone(),
            secret(env, name, "oauth_secret_env", &format!("the OAuth application's secret on {}", self.url))?,
        )))
    }

    pub fn webhook_secret(&self, env: Env) -> Result<Option<SecretString>, ConfigError> {
        let read =
            |name: &String| secret(env, name, "webhook_secret_env", &format!("the webhook secret for {}", self.url));
        self.webhook_secret_env.as_ref().map(read).transpose()
    }
}

/// GitHub shows it as a number, which is as often pasted in quotes.
fn app_id(value: &Value) -> Result<u64, ConfigError> {
    match value.text() {
        Ok(text) => {
            text.parse().map_err(|_| value.error("must be the App ID, which is a number, and not the Client ID"))
        }
        Err(_) => value.count(i64::MAX as u64),
    }
}

fn place(value: &Value) -> Result<String, ConfigError> {
    let text = value.text()?;
    let path = text.trim_end_matches("/*").trim_matches('/');
    let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    match text == "*" || path.split('/').all(is_name) {
        true => Ok(path.to_owned()),
        false => Err(value.error("must be an owner such as `acme`, a repository such as `acme/app`, or `*` for all")),
    }
}
