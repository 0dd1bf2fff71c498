//! Models: choosing one, and the one metered way to call it.
//!
//! Nothing here retries. Each attempt needs a reservation of its own, so that is the engine's job.

mod anthropic;
mod catalog;
mod client;
mod draft;
mod fault;
mod openai;
mod replay;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::client::Client;
use self::replay::Script;
use crate::config::{Config, ConfigError, Env, ProviderConfig, Service, ServiceKind, listed, may_be_secret, nearest};
use crate::domain::budget::Reservation;
use crate::domain::chat::{Model, ModelError, Reply, Request};
use crate::domain::failure::Diagnosis;
use crate::domain::money::Micros;

/// Every provider of this installation.
pub struct Models {
    /// A provider that cannot be used keeps the reason, which matters only once it is chosen.
    providers: BTreeMap<String, Result<Provider, ConfigError>>,
    /// The model to use when none is named.
    default: Option<String>,
    is_configured: bool,
}

enum Provider {
    Service(Box<Client>),
    Replay(Script),
}

/// How a call ended, and what it cost.
#[derive(Debug)]
pub struct Metered {
    pub result: Result<Reply, ModelError>,
    pub cost: Micros,
}

impl Models {
    pub fn new(config: &Config, env: Env) -> Self {
        let vendors =
            ServiceKind::ALL.map(|kind| (kind.name().to_owned(), ProviderConfig::Service(Service::of_vendor(kind))));
        let all: BTreeMap<_, _> = vendors.into_iter().chain(config.providers.clone()).collect();
        let open = |(name, provider): (String, ProviderConfig)| {
            let provider = match provider {
                ProviderConfig::Service(service) => {
                    Client::new(&name, service, env).map(Box::new).map(Provider::Service)
                }
                ProviderConfig::Replay { file } => Script::load(&file).map(Provider::Replay),
            };
            (name, provider)
        };
        let providers: BTreeMap<_, _> = all.into_iter().map(open).collect();

        let of_vendor = |kind: ServiceKind| {
            let has_key = env(kind.key_variable()).is_some_and(|key| !key.trim().is_empty());
            let is_meant = has_key || config.providers.contains_key(kind.name());
            is_meant.then(|| format!("{}/{}", kind.name(), catalog::default_model(kind)))
        };
        let default = (config.model.clone())
            .or_else(|| only_model(config))
            .or_else(|| ServiceKind::ALL.into_iter().find_map(of_vendor));
        let is_configured = default.is_some() || !config.providers.is_empty();
        Self { providers, default, is_configured }
    }

    /// Nothing but the model `replay/NAME`, which gives the replies in `jsonl`.
    pub fn replay(name: &str, jsonl: &str) -> Result<Self, ConfigError> {
        let provider = Provider::Replay(Script::parse(jsonl, name)?);
        Ok(Self {
            providers: BTreeMap::from([("replay".into(), Ok(provider))]),
            default: Some(format!("replay/{name}")),
            is_configured: true,
        })
    }

    /// Whether someone meant a model to be used, even if `choose` then finds fault with it.
    pub fn is_configured(&self) -> bool {
        self.is_configured
    }

    /// The model called `PROVIDER/NAME`, or the default one.
    pub fn choose(&self, name: Option<&str>) -> Result<Model, ConfigError> {
        let full_name = name.or(self.default.as_deref()).ok_or_else(|| self.none_chosen())?;
        let parts =
            full_name.trim().split_once('/').filter(|(provider, name)| !provider.is_empty() && !name.is_empty());
        let Some((provider, name)) = parts else {
            return Err(ConfigError::new(format!(
                "the model's name has no provider or no model; write PROVIDER/NAME, such as anthropic/{}",
                catalog::default_model(ServiceKind::Anthropic)
            )));
        };
        match self.provider(provider)? {
            (provider, Provider::Service(client)) => catalog::model(provider, client.service(), name),
            (provider, Provider::Replay(_)) => Ok(replay::model(provider, name)),
        }
    }

    /// Makes one attempt. Dropping the future cancels it.
    ///
    /// Where the provider does not say what was used, the whole reservation counts as spent.
    pub async fn call(&self, reservation: Reservation, request: Request<'_>) -> Metered {
        let outcome = match self.provider(&request.model.provider) {
            Ok((_, Provider::Service(client))) => client.call(request).await,
            Ok((_, Provider::Replay(script))) => script.reply(request).map(|reply| (reply, Micros(0))),
            Err(error) => Err(fault::rejected(error.to_string())),
        };
        let cost = match &outcome {
            Ok((reply, billed)) => {
                reply.usage.map_or(reservation.amount(), |usage| request.model.price.of(&usage)).max(*billed)
            }
            Err(error) if error.may_be_billed => reservation.amount(),
            Err(_) => Micros(0),
        };
        Metered { result: outcome.map(|(reply, _)| reply), cost }
    }

    /// Checks the default model, and spends nothing.
    pub async fn diagnose(&self) -> Vec<Diagnosis> {
        let model = match self.choose(None) {
            Ok(model) => model,
            Err(error) => {
                return vec![Diagnosis::Broken { problem: "No model can be used.".into(), remedy: error.to_string() }];
            }
        };
        let Ok((_, Provider::Service(client))) = self.provider(&model.provider) else {
            return vec![Diagnosis::Good(format!("The model is {model}, which replays recorded replies."))];
        };
        let (input, output) = (model.price.input, model.price.output);
        let chosen = format!("The model is {model}, at {input} in and {output} out for a million tokens.");
        vec![Diagnosis::Good(chosen), client.diagnose(&model).await]
    }

    /// The provider of that name in any letter case, and the name as it was configured.
    fn provider(&self, name: &str) -> Result<(&str, &Provider), ConfigError> {
        let any_case = || self.providers.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        if let Some((name, provider)) = self.providers.get_key_value(name).or_else(any_case) {
            return Ok((name, provider.as_ref().map_err(ConfigError::clone)?));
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
        ConfigError::new(if self.is_configured {
            r#"no model is chosen; set model = "PROVIDER/NAME" at the top of forgecrew.toml"#.to_owned()
        } else {
            let [first, second, third] = ServiceKind::ALL.map(ServiceKind::key_variable);
            format!("no model is configured; set {first}, {second} or {third}, or add a provider to forgecrew.toml")
        })
    }
}

fn only_model(config: &Config) -> Option<String> {
    let mut models = config.providers.iter().flat_map(|(provider, settings)| match settings {
        ProviderConfig::Service(service) => service.models.keys().map(|name| format!("{provider}/{name}")).collect(),
        ProviderConfig::Replay { .. } => vec![format!("{provider}/recorded")],
    });
    models.next().filter(|_| models.next().is_none())
}
