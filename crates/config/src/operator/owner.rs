//! `[owners.NAME]`: what holds for all repositories of one user, organisation or group.

use std::path::Path;

use super::Config;
use crate::reader::{Table, Value};
use crate::spend::{self, model_name};
use crate::{ConfigError, RepoConfig, SettingsFile};
use forgecrew_domain::agent_models::Preferences;
use forgecrew_domain::budget::{Limit, Scope};
use forgecrew_domain::money::Micros;

#[derive(Clone, Debug)]
pub struct OwnerConfig {
    forge: String,
    /// What its repositories' names start with, in lower case and without the last `/`.
    group: String,
    /// Its runs use no others, and nobody else's use these. With none, it uses the installation's.
    providers: Vec<String>,
    pub models: Preferences,
    pub fallback_model: Option<String>,
    /// What its repositories' own settings are laid over.
    pub defaults: Option<SettingsFile>,
    /// The most that one task may be given.
    pub max_budget: Option<Micros>,
    /// For all of its repositories together.
    pub budgets: Vec<Limit>,
}

impl OwnerConfig {
    /// `file` is the whole of `forgecrew.toml`, and `folder` is where that lies.
    pub(super) fn read(name: &str, value: &Value, file: &Table, folder: &Path) -> Result<Self, ConfigError> {
        let table = value.table(&[
            "forge",
            "group",
            "providers",
            "model",
            "effort",
            "agents",
            "areas",
            "fallback_model",
            "defaults",
            "max_budget_usd",
            "day_usd",
            "month_usd",
        ])?;
        let among = |tables: &'static str, value: &Value| {
            let name = value.text()?;
            let known = file.optional(tables, Value::entries)?.unwrap_or_default();
            if known.iter().any(|(known, _)| *known == name) {
                Ok(name)
            } else {
                Err(value.error(format!("must name a table under [{tables}]")))
            }
        };
        let forge = table.required("forge", |value| among("forges", value))?;
        let group = table.optional("group", Value::text)?.unwrap_or(name.into()).trim_matches('/').to_lowercase();
        let owner = Self {
            providers: table
                .optional("providers", |all| all.list(|value| among("providers", value)))?
                .unwrap_or_default(),
            models: spend::preferences(&table, &["model", "effort"])?,
            fallback_model: table.optional("fallback_model", model_name)?,
            defaults: table.optional("defaults", |value| defaults_in(&folder.join(value.text()?)))?,
            max_budget: table.optional("max_budget_usd", Value::usd)?,
            budgets: spend::by_period(&table, "", |period| Scope::Owner {
                forge: forge.clone(),
                group: group.clone(),
                period,
            })?,
            forge,
            group,
        };
        if !owner.providers.is_empty() && owner.models.model.is_none() {
            return Err(value.error("has providers of its own, and so needs a `model` of one of them"));
        }
        Ok(owner)
    }

    /// The names of the models that its table gives work to.
    pub fn named_models(&self) -> impl Iterator<Item = &String> {
        let Preferences { model, agents, areas, .. } = &self.models;
        model.iter().chain(agents.values()).chain(areas.values()).chain(&self.fallback_model)
    }
}

fn defaults_in(path: &Path) -> Result<SettingsFile, ConfigError> {
    let file = SettingsFile::load(path)?;
    RepoConfig::layered(std::slice::from_ref(&file), &SettingsFile { place: String::new(), text: String::new() })?;
    // Later messages go to threads, which should not learn the server's paths.
    Ok(SettingsFile { place: "the operator's defaults".into(), ..file })
}

impl Config {
    /// The narrowest group that has this repository, which is given as `owner/name`.
    pub fn owner_of(&self, forge: &str, repository: &str) -> Option<&OwnerConfig> {
        let repository = repository.to_lowercase();
        let has_it =
            |owner: &&OwnerConfig| owner.forge == forge && repository.starts_with(&format!("{}/", owner.group));
        self.owners.values().filter(has_it).max_by_key(|owner| owner.group.len())
    }

    /// Whether the runs of an owner, or of a repository that has none, may spend this model's key.
    pub fn allows(&self, owner: Option<&OwnerConfig>, model: &str) -> bool {
        let provider = model.split('/').next().unwrap_or_default().trim();
        let has_it = |owner: &OwnerConfig| owner.providers.iter().any(|own| own.eq_ignore_ascii_case(provider));
        match owner.filter(|owner| !owner.providers.is_empty()) {
            Some(owner) => has_it(owner),
            None => !self.owners.values().any(has_it),
        }
    }

    pub fn fallback_model_for(&self, owner: Option<&OwnerConfig>) -> Option<String> {
        let named = owner.and_then(|owner| owner.fallback_model.as_ref()).or(self.fallback_model.as_ref());
        named.filter(|model| self.allows(owner, model)).cloned()
    }

    /// The operator's choices for an owner. One that names a `model` takes over none of the installation's.
    pub fn models_for(&self, owner: Option<&OwnerConfig>) -> Preferences {
        let Some(own) = owner.map(|owner| owner.models.clone()) else { return self.models.clone() };
        if own.model.is_some() {
            return own;
        }
        let mut all = self.models.clone();
        all.agents.extend(own.agents);
        all.areas.extend(own.areas);
        all.efforts.of_all = own.efforts.of_all.or(all.efforts.of_all);
        all.efforts.agents.extend(own.efforts.agents);
        all.efforts.areas.extend(own.efforts.areas);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "model = 'anthropic/a'\nagents.guide.model = 'anthropic/small'\n\
        forges.work = { kind = 'gitea', url = 'https://forge.test', token_env = 'TOKEN' }\n\
        providers.theirs = { kind = 'anthropic', api_key_env = 'THEIR_KEY' }\n\
        owners.shop = { forge = 'work', providers = 'theirs', model = 'theirs/a' }\n\
        owners.lab = { forge = 'work', group = 'Shop/Lab/', agents.reviewer.model = 'anthropic/b' }\n";

    #[test]
    fn a_key_that_is_an_owners_is_nobody_elses_and_is_all_that_they_use() {
        let config = Config::parse(FILE, Path::new("forgecrew.toml")).unwrap();
        for (forge, repository, allowed, agents_with_a_model) in [
            ("work", "SHOP/app", "theirs/a", 0),
            ("work", "shop/lab/app", "anthropic/a", 2),
            ("work", "shopping/app", "anthropic/a", 1),
            ("other", "shop/app", "anthropic/a", 1),
        ] {
            let owner = config.owner_of(forge, repository);
            let models = Vec::from_iter(["Theirs/a", "anthropic/a"].into_iter().filter(|it| config.allows(owner, it)));
            assert_eq!(models.concat().to_lowercase(), allowed, "{repository}");
            assert_eq!(config.models_for(owner).agents.len(), agents_with_a_model, "{repository}");
        }
    }

    #[test]
    fn a_table_that_cannot_work_is_refused() {
        for (old, new, words) in [
            ("providers = 'theirs'", "providers = 'thiers'", "must name a table under [providers]"),
            ("shop = { forge = 'work'", "shop = { forge = 'home'", "must name a table under [forges]"),
            (", model = 'theirs/a'", "", "needs a `model`"),
        ] {
            let message = Config::parse(&FILE.replace(old, new), Path::new("forgecrew.toml")).unwrap_err().to_string();
            assert!(message.contains(words), "{message}");
        }
    }
}
