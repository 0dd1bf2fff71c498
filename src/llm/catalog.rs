//! What a model costs and holds: the operator's word first, then the built-in catalog.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use crate::config::{Config, ConfigError, ModelConfig, ProviderConfig, Service, ServiceKind, nearest};
use crate::domain::chat::Model;
use crate::domain::money::{Micros, Price};

const DEFAULT_CONTEXT_TOKENS: u64 = 32_768;
const DEFAULT_OUTPUT_TOKENS: u64 = 4096;

static CATALOG: LazyLock<Config> = LazyLock::new(|| {
    Config::parse(include_str!("catalog.toml"), Path::new("catalog.toml")).expect("the built-in catalog is valid")
});

/// The model that a vendor's key alone gets. None of them reasons unless asked to, which matters
/// because the log has no place for reasoning and so cannot send it back.
pub fn default_model(kind: ServiceKind) -> &'static str {
    match kind {
        ServiceKind::Anthropic => "claude-sonnet-4-6",
        ServiceKind::OpenAi => "gpt-5.4",
        ServiceKind::OpenRouter => "anthropic/claude-sonnet-4.6",
    }
}

fn built_in(kind: ServiceKind) -> &'static BTreeMap<String, ModelConfig> {
    static NONE: BTreeMap<String, ModelConfig> = BTreeMap::new();
    match CATALOG.providers.get(kind.name()) {
        Some(ProviderConfig::Service(service)) => &service.models,
        _ => &NONE,
    }
}

pub fn model(provider: &str, service: &Service, name: &str) -> Result<Model, ConfigError> {
    let own = service.models.get(name).copied().unwrap_or_default();
    let known = built_in(service.kind).get(name).copied().unwrap_or_default();
    let table = format!("[providers.{provider}.models.{name:?}] in forgecrew.toml");

    let (Some(input), Some(output)) = (own.input.or(known.input), own.output.or(known.output)) else {
        let names = service.models.keys().chain(built_in(service.kind).keys()).map(String::as_str);
        let hint = nearest(name, names).filter(|near| *near != name);
        let hint = hint.map(|near| format!(", or did you mean {provider}/{near}?")).unwrap_or_default();
        return Err(ConfigError::new(format!(
            "the price of {provider}/{name} is not known, so no budget could hold; set `input_usd_per_mtok` and \
             `output_usd_per_mtok` (0 for a free model) under {table}{hint}"
        )));
    };
    // The catalog's cache prices belong to its input price, not to one that the operator gave.
    let cache = if own.input.is_some() { ModelConfig::default() } else { known };
    let (usual_read, usual_write) = usual_cache_prices(service, input);
    let price = Price {
        input,
        output,
        cache_read: own.cache_read.or(cache.cache_read).unwrap_or(usual_read),
        cache_write: own.cache_write.or(cache.cache_write).unwrap_or(usual_write),
    };

    let context_tokens = own.context_tokens.or(known.context_tokens).unwrap_or(DEFAULT_CONTEXT_TOKENS);
    let usual_output = known.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS).min(context_tokens.div_ceil(4));
    let max_output_tokens = own.max_output_tokens.unwrap_or(usual_output);
    if max_output_tokens >= context_tokens {
        return Err(ConfigError::new(format!(
            "{provider}/{name} has no room for a prompt; make `max_output_tokens` ({max_output_tokens}) less than \
             `context_tokens` ({context_tokens}) under {table}"
        )));
    }
    Ok(Model { provider: provider.into(), name: name.into(), price, context_tokens, max_output_tokens })
}

/// The prices of a cache read and a cache write where none is given. They err on the dear side.
fn usual_cache_prices(service: &Service, input: Micros) -> (Micros, Micros) {
    let with_surcharge = input + Micros(input.0.div_ceil(4));
    match (service.kind, service.is_vendors_own()) {
        (ServiceKind::Anthropic, true) => (Micros(input.0.div_ceil(10)), with_surcharge),
        (ServiceKind::OpenAi, false) => (input, input),
        _ => (input, with_surcharge),
    }
}
