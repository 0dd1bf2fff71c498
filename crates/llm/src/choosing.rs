//! From a name to a model, and which models there are to choose from.

use std::collections::BTreeSet;

use crate::catalog::built_in;
use crate::{Models, Provider, catalog, replay};
use forgecrew_config::{Config, ConfigError, ProviderConfig, Service, ServiceKind, listed, may_be_secret, nearest};
use forgecrew_domain::agent_models::{ChoiceLevel, ModelChoice};
use forgecrew_domain::catalog::{Figures, Listing};
use forgecrew_domain::chat::Model;
use forgecrew_domain::effort::Effort;

/// A message names at most this many models.
const MOST_NAMED: usize = 20;

impl Models {
    /// Gives the model called `PROVIDER/NAME`, or the default one, if it can be called.
    pub fn choose(&self, name: Option<&str>, catalog: &[Listing]) -> Result<Model, ConfigError> {
        let name = name.or(self.default.as_deref()).ok_or_else(|| self.none_chosen())?;
        self.backend(self.split(name)?.0)?;
        self.describe(name, catalog)
    }

    /// What a repository or a thread names has to be enabled. What the operator names need not be.
    pub fn resolve(&self, choice: ModelChoice<'_>, catalog: &[Listing]) -> Result<Model, ConfigError> {
        match choice.name {
            Some(name) if choice.by_repository || choice.level == ChoiceLevel::Run => {
                self.choose_enabled(name, catalog)
            }
            name => self.choose(name, catalog),
        }
    }

    /// Chooses by a name that a repository or a thread gives. The operator has to have enabled that model.
    pub fn choose_enabled(&self, name: &str, catalog: &[Listing]) -> Result<Model, ConfigError> {
        let enabled = self.enabled(catalog);
        if self.full_name(name).is_ok_and(|name| enabled.contains(&name)) {
            return self.choose(Some(name), catalog);
        }
        let shown = if may_be_secret(name) { "that model".into() } else { format!("the model `{name}`") };
        let choices = listed(enabled.iter().take(MOST_NAMED).map(String::as_str));
        Err(ConfigError::new(format!(
            "{shown} is not enabled; choose from {choices}, or ask the operator to enable it"
        )))
    }

    /// Gives a model's prices and sizes, whether or not its provider has a key.
    pub fn describe(&self, full_name: &str, catalog: &[Listing]) -> Result<Model, ConfigError> {
        let (provider, name) = self.split(full_name)?;
        let Some(service) = &self.providers[provider].service else { return Ok(replay::model(provider, name)) };
        catalog::model(provider, service, name, listed_figures(provider, name, catalog))
    }

    /// Gives the model with the effort nearest to `wanted` that it offers. `None` asks for its default.
    pub fn with_effort(&self, model: Model, wanted: Option<Effort>) -> Model {
        let service = self.providers.get(&model.provider).and_then(|provider| provider.service.as_ref());
        Model { effort: service.and_then(|service| catalog::effort(service, &model.name, wanted)), ..model }
    }

    /// Gives the model as it should be for a call with a short reply, which thinking would use up.
    pub fn with_least_effort(&self, model: Model) -> Model {
        let wanted = model.effort.map(|_| Effort::Off);
        self.with_effort(model, wanted)
    }

    /// Gives a model's name with the provider spelled as it was configured.
    pub fn full_name(&self, typed: &str) -> Result<String, ConfigError> {
        self.split(typed).map(|(provider, name)| format!("{provider}/{name}"))
    }

    /// Lists the models that the operator's file names. They are always enabled.
    pub fn configured(&self) -> BTreeSet<String> {
        let tables =
            self.services().flat_map(|(provider, it)| it.models.keys().map(move |name| format!("{provider}/{name}")));
        self.default.iter().chain(&self.named).filter_map(|name| self.full_name(name).ok()).chain(tables).collect()
    }

    /// Lists the default model, even if there is none, and then the others to which the operator's file gives work.
    pub fn in_use(&self) -> Vec<Option<&str>> {
        let others: BTreeSet<_> = self.named.iter().map(|name| Some(name.as_str())).collect();
        let default = self.default.as_deref();
        [default].into_iter().chain(others.into_iter().filter(|name| *name != default)).collect()
    }

    pub fn enabled(&self, catalog: &[Listing]) -> BTreeSet<String> {
        catalog.iter().filter(|it| it.enabled).map(|it| it.model.clone()).chain(self.configured()).collect()
    }

    /// Lists all known models, enabled or not.
    pub fn all(&self, catalog: &[Listing]) -> BTreeSet<String> {
        let own = self.services().filter(|(_, it)| it.is_vendors_own());
        let built_in =
            own.flat_map(|(provider, it)| built_in::names(it.kind).map(move |name| format!("{provider}/{name}")));
        catalog.iter().map(|it| it.model.clone()).chain(built_in).chain(self.configured()).collect()
    }

    /// Lists the providers that are reached over HTTP, and have a table or a key.
    pub fn services(&self) -> impl Iterator<Item = (&str, &Service)> {
        let set_up = self.providers.iter().filter(|(_, it)| it.is_set_up);
        set_up.filter_map(|(name, it)| Some((name.as_str(), it.service.as_ref()?)))
    }

    /// Finds any provider that is reached over HTTP, and gives its name as that was configured.
    pub fn service(&self, typed: &str) -> Result<(&str, &Service), ConfigError> {
        let (name, provider) = self.provider(typed)?;
        let only_replays = || ConfigError::new(format!("`{name}` only replays recorded replies"));
        Ok((name, provider.service.as_ref().ok_or_else(only_replays)?))
    }

    fn split<'n>(&self, full_name: &'n str) -> Result<(&str, &'n str), ConfigError> {
        match full_name.trim().split_once('/').filter(|(provider, name)| !provider.is_empty() && !name.is_empty()) {
            Some((provider, name)) => Ok((self.provider(provider)?.0, name)),
            None => Err(ConfigError::new(format!(
                "the model's name has no provider or no model; write PROVIDER/NAME, such as anthropic/{}",
                catalog::default_model(ServiceKind::Anthropic)
            ))),
        }
    }

    /// Finds the provider of that name in any letter case, and gives the name as it was configured.
    pub(crate) fn provider(&self, name: &str) -> Result<(&str, &Provider), ConfigError> {
        let any_case = || self.providers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        if let Some((name, provider)) = self.providers.get_key_value(name).or_else(any_case) {
            return Ok((name, provider));
        }
        let names = self.providers.keys().map(String::as_str);
        let remedy = match nearest(name, names.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use one of {}, or add it under [providers] in forgecrew.toml", listed(names)),
        };
        let name = if may_be_secret(name) { "of that name".into() } else { format!("`{name}`") };
        Err(ConfigError::new(format!("there is no provider {name}; {remedy}")))
    }

    fn none_chosen(&self) -> ConfigError {
        if self.is_configured {
            return ConfigError::new(r#"no model is chosen; set model = "PROVIDER/NAME" at the top of forgecrew.toml"#);
        }
        let [first, second, third] = ServiceKind::READY.map(|kind| kind.key_variable().unwrap_or_default());
        ConfigError::new(format!(
            "no model is configured; set {first}, {second} or {third}, or add a provider to forgecrew.toml (in this \
             folder, or named with --config)"
        ))
    }
}

fn listed_figures(provider: &str, name: &str, catalog: &[Listing]) -> Figures {
    let names = [format!("{provider}/{name}"), format!("{provider}/{name}:latest")];
    let offer = names.iter().find_map(|name| catalog.iter().find(|it| it.model == *name)?.offer.as_ref());
    offer.map(|it| it.figures).unwrap_or_default()
}

/// Gives the model that the operator's providers name, if they name exactly one.
pub(crate) fn only_model(config: &Config) -> Option<String> {
    let mut models = config.providers.iter().flat_map(|(provider, settings)| match settings {
        ProviderConfig::Service(service) => service.models.keys().map(|name| format!("{provider}/{name}")).collect(),
        ProviderConfig::Replay { .. } => vec![format!("{provider}/recorded")],
    });
    let first = models.next()?;
    if models.next().is_some() {
        return None;
    }
    Some(first)
}
