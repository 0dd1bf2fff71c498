//! Makes the client for a configured forge.

use std::sync::Arc;

use secrecy::SecretString;

use crate::Forge;
use crate::gitea::Gitea;
use crate::github::Github;
use crate::gitlab::Gitlab;
use forgecrew_config::{ConfigError, Credentials, ForgeKind};

/// The address of a forge, and the bot's credentials for it.
#[derive(Clone)]
pub struct Connection {
    /// The `NAME` of `[forges.NAME]`.
    pub name: String,
    /// The address of the forge's front page, with no slash at the end.
    pub url: String,
    pub credentials: Credentials,
    /// Without a secret, every delivery is refused and the forge is only polled.
    pub webhook_secret: Option<SecretString>,
}

/// Makes the client for a forge, without contacting the forge.
pub fn open(kind: ForgeKind, connection: Connection) -> std::result::Result<Arc<dyn Forge>, ConfigError> {
    let Connection { name, url, credentials, webhook_secret: secret } = connection.clone();
    Ok(match (kind, credentials) {
        (ForgeKind::Github, _) => Arc::new(Github::new(connection)?),
        (ForgeKind::Gitlab, Credentials::Token(token)) => Arc::new(Gitlab::new(&name, &url, token, secret)?),
        (ForgeKind::Gitea, Credentials::Token(token)) => Arc::new(Gitea::new(&name, &url, token, secret)),
        (_, Credentials::App { .. }) => {
            return Err(ConfigError::new(format!("[forges.{name}] cannot be a GitHub App")));
        }
    })
}
