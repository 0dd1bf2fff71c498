//! Models: choosing one, and the one metered way to call it.
//!
//! Nothing here retries. Each attempt needs a reservation of its own, so that is the engine's job.

mod binding;
mod built_in;
mod catalog;
mod chat;
mod choosing;
mod client;
mod draft;
mod embedding;
mod fault;
#[cfg(feature = "testing")]
pub mod fuzz;
mod key_command;
mod listing;
mod messages;
mod ollama;
mod replay;
mod responses;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::BTreeMap;

pub use self::client::StoredKey;
use self::client::{Client, Exchange};
pub use self::listing::Pulled;
use self::replay::Script;
use forgecrew_config::{Config, ConfigError, Env, ProviderConfig, Service, ServiceKind};
use forgecrew_domain::budget::Reservation;
use forgecrew_domain::catalog::Offer;
use forgecrew_domain::chat::{Model, ModelError, Reply, Request, Usage};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::money::Micros;
use forgecrew_domain::secrets::Scrubber;

/// By provider. One that cannot be opened has the reason.
pub type StoredKeys = BTreeMap<String, Result<StoredKey, String>>;

/// Every provider of this installation.
pub struct Models {
    providers: BTreeMap<String, Provider>,
    /// The model to use when none is named.
    default: Option<String>,
    /// The others that the operator's file names outside a provider's table.
    named: Vec<String>,
    is_configured: bool,
}

struct Provider {
    /// `None` for a replay.
    service: Option<Service>,
    /// Why it cannot be used matters only once it is chosen.
    backend: Result<Backend, ConfigError>,
    /// It has a table or a key.
    is_meant: bool,
}

enum Backend {
    Service(Box<Client>),
    Replay(Script),
}

/// How a call ended, and what it cost.
#[derive(Debug)]
pub struct Metered<T = Reply> {
    pub result: Result<T, ModelError>,
    pub usage: Option<Usage>,
    /// The provider's own figure, which is then the cost.
    pub billed: Option<Micros>,
    pub cost: Micros,
}

impl<T> Metered<T> {
    /// Where the provider does not say what was used, the whole reservation counts as spent.
    fn new(reservation: Reservation, model: &Model, result: Result<T, ModelError>, usage: Option<Usage>) -> Self {
        let is_free = result.as_ref().is_err_and(|error| !error.may_be_billed);
        let unknown = if is_free { Micros(0) } else { reservation.amount() };
        Self { result, usage, billed: None, cost: usage.map_or(unknown, |usage| model.price.of(&usage)) }
    }
}

impl Metered {
    /// A call that the provider has ended with an error costs what it had done by then.
    fn of(reservation: Reservation, model: &Model, exchange: Exchange) -> Self {
        let Exchange { result, usage, billed, output_before_the_error } = exchange;
        let input_tokens = reservation.input_tokens();
        let mut metered = Self::new(reservation, model, result, usage);
        metered.cost = match (output_before_the_error.map(|it| it.min(model.max_output_tokens)), usage) {
            (None, _) => billed.unwrap_or(metered.cost),
            (Some(0), _) => Micros(0),
            (Some(output), Some(usage)) => model.price.of(&Usage { output: output.max(usage.output), ..usage }),
            (Some(output), None) => model.price.worst_case(input_tokens, output),
        };
        Self { billed, ..metered }
    }
}

impl Models {
    pub fn new(config: &Config, env: Env, stored: &StoredKeys) -> Self {
        let vendors = ServiceKind::all().filter_map(Service::of_vendor);
        let vendors = vendors.map(|it| (it.kind.name().to_owned(), ProviderConfig::Service(it.into())));
        let all: BTreeMap<_, _> = vendors.chain(config.providers.clone()).collect();
        let open = |(name, mut settings): (String, ProviderConfig)| {
            let obeyed = match &mut settings {
                ProviderConfig::Service(it) => it.obey(env),
                ProviderConfig::Replay { .. } => Ok(()),
            };
            let service = settings.service().cloned();
            let has_key = service.as_ref().is_some_and(|it| matches!(it.api_key(env), Ok(Some(_))));
            let is_meant = has_key || stored.contains_key(&name) || config.providers.contains_key(&name);
            let backend = obeyed.and_then(|()| match settings {
                ProviderConfig::Service(it) => {
                    Client::new(&name, *it, env, stored.get(&name)).map(Box::new).map(Backend::Service)
                }
                ProviderConfig::Replay { file } => Script::load(&file).map(Backend::Replay),
            });
            (name, Provider { service, backend, is_meant })
        };
        let providers: BTreeMap<_, _> = all.into_iter().map(open).collect();

        let of_vendor = |kind: ServiceKind| {
            providers[kind.name()].is_meant.then(|| format!("{}/{}", kind.name(), catalog::default_model(kind)))
        };
        let default = (config.models.model.clone())
            .or_else(|| choosing::only_model(config))
            .or_else(|| ServiceKind::READY.into_iter().find_map(of_vendor));
        let named = config.models.agents.values().chain(config.models.areas.values());
        let named = named.chain(&config.fallback_model).chain(&config.router_model).cloned().collect();
        let is_configured = default.is_some() || !config.providers.is_empty();
        Self { providers, default, named, is_configured }
    }

    /// Nothing but the model `replay/NAME`, which gives the replies in `jsonl`.
    pub fn replay(name: &str, jsonl: &str) -> Result<Self, ConfigError> {
        let provider =
            Provider { service: None, backend: Ok(Backend::Replay(Script::parse(jsonl, name)?)), is_meant: true };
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
            if let Ok(Backend::Service(client)) = &mut provider.backend {
                client.key_command.iter_mut().for_each(|command| command.scrubber = scrubber.clone());
            }
        }
        self
    }

    /// Whether someone meant a model to be used, even if `choose` then finds fault with it.
    pub fn is_configured(&self) -> bool {
        self.is_configured
    }

    /// Makes one attempt. Dropping the future cancels it.
    pub async fn call(&self, reservation: Reservation, request: Request<'_>) -> Metered {
        let outcome = match self.backend(&request.model.provider) {
            Ok(Backend::Service(client)) => return Metered::of(reservation, request.model, client.call(request).await),
            Ok(Backend::Replay(script)) => script.reply(request),
            Err(error) => Err(fault::rejected(error.to_string())),
        };
        Metered::new(reservation, request.model, outcome, None)
    }

    /// One vector for each input, in their order.
    pub async fn embed(&self, reservation: Reservation, model: &Model, inputs: &[&str]) -> Metered<Vec<Vec<f32>>> {
        let outcome = match self.client(&model.provider) {
            Ok(client) if client.service.kind == ServiceKind::Anthropic => {
                Err(fault::rejected("Anthropic's API has no embeddings.".into()))
            }
            Ok(client) => client.embed(model, inputs).await.map_err(|fault| client.error(&fault)),
            Err(error) => Err(fault::rejected(error.to_string())),
        };
        let usage = outcome.as_ref().ok().and_then(|(_, usage)| *usage);
        Metered::new(reservation, model, outcome.map(|(vectors, _)| vectors), usage)
    }

    /// The models that a provider has now, by their names there.
    pub async fn offers(&self, provider: &str) -> Result<BTreeMap<String, Offer>, ConfigError> {
        let client = self.client(provider)?;
        if matches!(client.service.kind, ServiceKind::Azure | ServiceKind::Vertex) {
            return Err(ConfigError::new(format!(
                "`{provider}` does not list the models that you have there; give each a table under [providers.{provider}.models]"
            )));
        }
        client.offers().await.map_err(|fault| ConfigError::new(client.error(&fault).message.as_str()))
    }

    pub async fn pull(&self, provider: &str, name: &str, show: impl FnMut(Pulled)) -> Result<(), ConfigError> {
        let client = self.client(provider)?;
        client.pull(name, show).await.map_err(|fault| {
            let said = client.explain(&fault).problem.replace("is failing or overloaded", "could not pull it");
            ConfigError::new(format!("{said} Check the name, and pull again: it goes on where it stopped."))
        })
    }

    /// Checks a provider, and that it has `model`. This spends nothing.
    pub async fn diagnose(&self, provider: &str, model: Option<&str>) -> Diagnosis {
        match self.backend(provider) {
            Ok(Backend::Service(client)) => client.diagnose(model).await,
            Ok(Backend::Replay(_)) => Diagnosis::Good(format!("The provider `{provider}` replays recorded replies.")),
            Err(error) => Diagnosis::Broken { problem: error.to_string(), remedy: String::new() },
        }
    }

    fn backend(&self, provider: &str) -> Result<&Backend, ConfigError> {
        self.provider(provider)?.1.backend.as_ref().map_err(ConfigError::clone)
    }

    fn client(&self, provider: &str) -> Result<&Client, ConfigError> {
        match self.backend(provider)? {
            Backend::Service(client) => Ok(client),
            Backend::Replay(_) => Err(ConfigError::new(format!("`{provider}` only replays recorded replies"))),
        }
    }
}
