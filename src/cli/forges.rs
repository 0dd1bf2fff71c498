//! Opens the forges: those of `forgecrew.toml`, and the GitHub App that the set-up page has stored.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{Installation, env};
use crate::engine::repositories::forges::Forges;
use forgecrew_config::{Access, Credentials, ForgeConfig, listed};
use forgecrew_forge::github::manifest::NewApp;
use forgecrew_forge::{Connection, Forge};
use forgecrew_store::{Credential, Store};

/// The name of a stored App that has no table.
pub(super) const STORED_APP: &str = "github";

impl Installation {
    /// Adds the stored App to the settings, and its secrets to those that are kept out of all text.
    pub(super) async fn load_stored_apps(&mut self, store: &Store) -> Result<()> {
        let stored = self.config.forges.iter().filter(|(_, forge)| forge.access == Access::Stored);
        let mut names: Vec<_> = stored.map(|(name, _)| name.clone()).collect();
        if !self.config.forges.contains_key(STORED_APP) {
            names.push(STORED_APP.to_owned());
        }
        for name in names {
            let Some(app) = store.unseal::<NewApp>(Credential::Forge(&name), &self.secret_key()).await? else {
                continue;
            };
            self.config.forges.entry(name.clone()).or_insert_with(ForgeConfig::stored_app);
            self.stored_apps.insert(name, app);
        }
        self.rebuild_scrubber();
        Ok(())
    }

    /// The forge for which an App has yet to be made.
    pub(super) fn awaiting_set_up(&self) -> Option<(String, ForgeConfig)> {
        if self.config.forges.is_empty() {
            return Some((STORED_APP.into(), ForgeConfig::stored_app()));
        }
        let lacks_app = |(name, forge): &(&String, &ForgeConfig)| {
            forge.access == Access::Stored && !self.stored_apps.contains_key(*name)
        };
        self.config.forges.iter().find(lacks_app).map(|(name, forge)| (name.clone(), forge.clone()))
    }

    /// The name may be left out if there is only one forge.
    pub(super) fn choose_forge(&self, name: Option<&String>) -> Result<(&String, &ForgeConfig)> {
        let forges = &self.config.forges;
        Ok(match (name, forges.first_key_value()) {
            (_, None) => bail!(
                "There is no forge. Add a [forges.NAME] table to forgecrew.toml (in this folder, or named with --config), or run `forgecrew serve` and open its link to make a GitHub App."
            ),
            (None, Some(only)) if forges.len() == 1 => only,
            (name, _) => name.and_then(|name| forges.get_key_value(name)).with_context(|| {
                format!("Say with --forge which forge it is on: {}.", listed(forges.keys().map(String::as_str)))
            })?,
        })
    }

    pub(super) fn connection(&self, name: &str, config: &ForgeConfig) -> Result<Connection> {
        let name = name.to_owned();
        if let Some(credentials) = config.credentials(&env)? {
            return Ok(Connection {
                name,
                url: config.url.clone(),
                credentials,
                webhook_secret: config.webhook_secret(&env)?,
            });
        }
        let app = self.stored_apps.get(&name);
        let app = app
            .with_context(|| format!("[forges.{name}] has no App yet. Run `forgecrew serve`, and follow its link."))?;
        Ok(Connection {
            name,
            url: app.site.clone(),
            credentials: Credentials::App { id: app.id, key: app.pem.as_str().into() },
            webhook_secret: app.webhook_secret.as_deref().map(Into::into),
        })
    }

    pub(super) fn forges(&self) -> Result<Forges> {
        let open = |(name, config): (&String, &ForgeConfig)| {
            Ok((name.clone(), forgecrew_forge::open(config.kind, self.connection(name, config)?)?))
        };
        self.config.forges.iter().map(open).collect()
    }
}

pub(super) fn single_forge(name: &str, forge: Arc<dyn Forge>) -> Forges {
    Forges::from_iter([(name.to_owned(), forge)])
}

/// A repository may be given by its name or by its address.
pub(super) fn repository_name(given: &str, connection: &Connection) -> Result<String> {
    let name = given.trim().trim_start_matches(&connection.url).trim_matches('/').trim_end_matches(".git");
    ensure!(name.contains('/'), "Give the repository with its owner or group, such as acme/app.");
    Ok(name.into())
}
