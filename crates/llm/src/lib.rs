//! Models: choosing one, and the one metered way to call it.
//!
//! Nothing here retries. Each attempt needs a reservation of its own, so that is the engine's job.

mod catalog;
mod choosing;
mod client;
mod dialects;
mod failure;
#[cfg(feature = "testing")]
pub mod fuzz;
mod metered;
mod replay;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::client::ProviderClient;
pub use self::client::StoredKey;
pub use self::client::listing::Pulled;
use self::failure::FAILING_OR_OVERLOADED;
pub use self::metered::Metered;
use self::replay::RecordedReplies;
use forgecrew_config::{Config, ConfigError, Env, ProviderConfig, Service, ServiceKind};
use forgecrew_domain::budget::Reservation;
use forgecrew_domain::catalog::Offer;
use forgecrew_domain::chat::{Model, Request};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::secrets::Scrubber;

/// The stored keys, by provider. A key that cannot be opened has the reason in its place.
pub type StoredKeys = BTreeMap<String, Result<StoredKey, String>>;

/// Every provider of this installation.
pub struct Models {
    providers: BTreeMap<String, Provider>,
    /// The model to use when none is named.
    default: Option<String>,
    /// The other models that the operator's file names outside a provider's table.
    named: Vec<String>,
    is_configured: bool,
}

struct Provider {
    /// A replay has no service.
    service: Option<Service>,
    /// An error here is reported only once the provider is chosen.
    backend: Result<ProviderBackend, ConfigError>,
    /// The provider has a table in the settings, or a key.
    is_set_up: bool,
}

enum ProviderBackend {
    Service(Box<ProviderClient>),
    Replay(RecordedReplies),
}

impl Provider {
    fn new(name: &str, mut settings: ProviderConfig, config: &Config, env: Env, stored: &StoredKeys) -> Self {
        let environment_applied = match &mut settings {
            ProviderConfig::Service(service) => service.obey(env),
            ProviderConfig::Replay { .. } => Ok(()),
        };
        let service = settings.service().cloned();
        let has_key = service.as_ref().is_some_and(|service| matches!(service.api_key(env), Ok(Some(_))));
        let is_set_up = has_key || stored.contains_key(name) || config.providers.contains_key(name);
        let backend = environment_applied.and_then(|()| match settings {
            ProviderConfig::Service(service) => {
                let client = ProviderClient::new(name, *service, env, stored.get(name))?;
                Ok(ProviderBackend::Service(Box::new(client)))
            }
            ProviderConfig::Replay { file } => RecordedReplies::load(&file).map(ProviderBackend::Replay),
        });
        Self { service, backend, is_set_up }
    }
}

impl Models {
    pub fn new(config: &Config, env: Env, stored: &StoredKeys) -> Self {
        let vendors = ServiceKind::all().filter_map(Service::of_vendor);
        let vendors = vendors.map(|it| (it.kind.name().to_owned(), ProviderConfig::Service(it.into())));
        let all: BTreeMap<_, _> = vendors.chain(config.providers.clone()).collect();
        let providers: BTreeMap<_, _> = all
            .into_iter()
            .map(|(name, settings)| {
                let provider = Provider::new(&name, settings, config, env, stored);
                (name, provider)
            })
            .collect();

        let of_the_first_vendor_with_a_key = || {
            let kind = ServiceKind::READY.into_iter().find(|kind| providers[kind.name()].is_set_up)?;
            Some(format!("{}/{}", kind.name(), catalog::default_model(kind)))
        };
        let default = config
            .models
            .model
            .clone()
            .or_else(|| choosing::only_model(config))
            .or_else(of_the_first_vendor_with_a_key);
        let named = config.models.agents.values().chain(config.models.areas.values());
        let named = named.chain(config.owners.values().flat_map(forgecrew_config::OwnerConfig::named_models));
        let named = named.chain(&config.fallback_model).chain(&config.router_model).cloned().collect();
        let is_configured = default.is_some() || !config.providers.is_empty();
        Self { providers, default, named, is_configured }
    }

    /// Makes a set with nothing but the model `replay/NAME`, which gives the replies in `jsonl`.
    pub fn replay(name: &str, jsonl: &str) -> Result<Self, ConfigError> {
        let provider = Provider {
            service: None,
            backend: Ok(ProviderBackend::Replay(RecordedReplies::parse(jsonl, name)?)),
            is_set_up: true,
        };
        Ok(Self {
            providers: BTreeMap::from([("replay".into(), provider)]),
            default: Some(format!("replay/{name}")),
            named: Vec::new(),
            is_configured: true,
        })
    }

    /// Has `scrubber` learn each key that a provider's command prints.
    pub fn telling_keys_to(mut self, scrubber: &Scrubber) -> Self {
        for provider in self.providers.values_mut() {
            if let Ok(ProviderBackend::Service(client)) = &mut provider.backend
                && let Some(command) = &mut client.key_command
            {
                command.scrubber = scrubber.clone();
            }
        }
        self
    }

    /// Says whether someone meant a model to be used, even if `choose` then finds fault with it.
    pub fn is_configured(&self) -> bool {
        self.is_configured
    }

    /// Makes one attempt. Dropping the future cancels it.
    pub async fn call(&self, reservation: Reservation, request: Request<'_>) -> Metered {
        let outcome = match self.backend(&request.model.provider) {
            Ok(ProviderBackend::Service(client)) => {
                return Metered::of(reservation, request.model, client.call(request).await);
            }
            Ok(ProviderBackend::Replay(replies)) => replies.reply(request),
            Err(error) => Err(failure::rejected(error.to_string())),
        };
        Metered::new(reservation, request.model, outcome, None)
    }

    /// Gives one vector for each input, in their order.
    pub async fn embed(&self, reservation: Reservation, model: &Model, inputs: &[&str]) -> Metered<Vec<Vec<f32>>> {
        let outcome = match self.client(&model.provider) {
            Ok(client) if client.service.kind == ServiceKind::Anthropic => {
                Err(failure::rejected("Anthropic's API has no embeddings.".into()))
            }
            Ok(client) => client.embed(model, inputs).await.map_err(|failure| client.error(&failure)),
            Err(error) => Err(failure::rejected(error.to_string())),
        };
        let usage = outcome.as_ref().ok().and_then(|(_, usage)| *usage);
        Metered::new(reservation, model, outcome.map(|(vectors, _)| vectors), usage)
    }

    /// Lists the models that a provider has now, by their names there.
    pub async fn offers(&self, provider: &str) -> Result<BTreeMap<String, Offer>, ConfigError> {
        let client = self.client(provider)?;
        if matches!(client.service.kind, ServiceKind::Azure | ServiceKind::Vertex) {
            return Err(ConfigError::new(format!(
                "`{provider}` does not list the models that you have there; give each a table under \
                 [providers.{provider}.models]"
            )));
        }
        client.offers().await.map_err(|failure| ConfigError::new(client.error(&failure).message.as_str()))
    }

    pub async fn pull(&self, provider: &str, name: &str, show: impl FnMut(Pulled)) -> Result<(), ConfigError> {
        let client = self.client(provider)?;
        client.pull(name, show).await.map_err(|failure| {
            let problem = client.explain(&failure).problem.replace(FAILING_OR_OVERLOADED, "could not pull it");
            ConfigError::new(format!("{problem} Check the name, and pull again: it goes on where it stopped."))
        })
    }

    /// Checks a provider, and that it has `model`. This spends nothing.
    pub async fn diagnose(&self, provider: &str, model: Option<&str>) -> Diagnosis {
        match self.backend(provider) {
            Ok(ProviderBackend::Service(client)) => client.diagnose(model).await,
            Ok(ProviderBackend::Replay(_)) => {
                Diagnosis::Good(format!("The provider `{provider}` replays recorded replies."))
            }
            Err(error) => Diagnosis::Broken { problem: error.to_string(), remedy: String::new() },
        }
    }

    fn backend(&self, provider: &str) -> Result<&ProviderBackend, ConfigError> {
        self.provider(provider)?.1.backend.as_ref().map_err(ConfigError::clone)
    }

    fn client(&self, provider: &str) -> Result<&ProviderClient, ConfigError> {
        match self.backend(provider)? {
            ProviderBackend::Service(client) => Ok(client),
            ProviderBackend::Replay(_) => Err(ConfigError::new(format!("`{provider}` only replays recorded replies"))),
        }
    }
}
