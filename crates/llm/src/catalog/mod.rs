//! What a model costs, holds and can do: the operator's word first, then its provider's list and the built-in table.

pub(crate) mod built_in;
pub(crate) mod offers;

use self::built_in::BuiltInModel;
use forgecrew_config::{ConfigError, Dialect, Service, ServiceKind, nearest};
use forgecrew_domain::catalog::Figures;
use forgecrew_domain::chat::{CacheLife, Model};
use forgecrew_domain::effort::Effort;
use forgecrew_domain::money::{Micros, Price};

/// Lists give a model's maxima. A run uses a prompt of up to 200,000 tokens, as each call pays for all of it.
const MOST_CONTEXT_TOKENS: u64 = 264_000;
const MOST_OUTPUT_TOKENS: u64 = 64_000;
/// These sizes are for a free model of which nothing is known, and for Ollama, which takes the memory for the whole
/// context at once.
const SMALL_CONTEXT_TOKENS: u64 = 32_768;
const SMALL_OUTPUT_TOKENS: u64 = 4096;
/// These sizes are for a paid model of which nothing else is known. Hardly any that is sold holds less.
const PAID_CONTEXT_TOKENS: u64 = 128_000;
const PAID_OUTPUT_TOKENS: u64 = 8192;
const OPENAIS_REGIONAL_FACTOR: f64 = 1.1;
/// An operator who sets one of these has taken the model's thinking in hand, or wants what a model that thinks refuses.
const OPTIONS_AGAINST_A_DEFAULT_EFFORT: [&str; 7] =
    ["thinking", "output_config", "reasoning", "reasoning_effort", "temperature", "top_p", "top_k"];

/// Gives the model that is used where only a vendor's key is set.
pub(crate) fn default_model(kind: ServiceKind) -> &'static str {
    match kind {
        ServiceKind::OpenAi => "gpt-6.2-sol",
        ServiceKind::OpenRouter => "anthropic/claude-sonnet-5.6",
        _ => "claude-sonnet-5-6",
    }
}

/// A model of the same name at another vendor will do, but not for Ollama, whose tags name small and cut-down models
/// after large ones.
fn sizes_from_the_table(service: &Service, name: &str) -> Option<BuiltInModel> {
    let own_entry = built_in::entry(service.kind, name);
    if service.kind == ServiceKind::Ollama {
        return own_entry;
    }
    own_entry.or_else(|| built_in::namesake(name))
}

fn own_figures(service: &Service, name: &str) -> Figures {
    service.models.get(name).map(|it| it.figures).unwrap_or_default()
}

pub(crate) fn model(provider: &str, service: &Service, name: &str, listed: Figures) -> Result<Model, ConfigError> {
    let own = own_figures(service, name);
    let table = format!("[providers.{provider}.models.{name:?}] in forgecrew.toml");
    let Some(price) = price(service, name, listed) else {
        return Err(unknown_price(provider, service, name, &table));
    };

    let is_paid = price.input.0 > 0 || price.output.0 > 0;
    // A free model runs on someone's own machine, with whatever context it was given there.
    let entry = if is_paid { sizes_from_the_table(service, name) } else { None };
    let (usual_context, usual_output) =
        if is_paid { (PAID_CONTEXT_TOKENS, PAID_OUTPUT_TOKENS) } else { (SMALL_CONTEXT_TOKENS, SMALL_OUTPUT_TOKENS) };
    let is_local_ollama = service.kind == ServiceKind::Ollama && !is_paid;
    let most_context = if is_local_ollama { SMALL_CONTEXT_TOKENS } else { MOST_CONTEXT_TOKENS };
    let known_context = listed.context_tokens.or(entry.as_ref().map(|it| it.context_tokens));
    let context_tokens = own.context_tokens.unwrap_or(known_context.unwrap_or(usual_context).min(most_context));
    let known_output = listed.max_output_tokens.or(entry.as_ref().map(|it| it.output_tokens));
    let usual_output = known_output.unwrap_or(usual_output).min(MOST_OUTPUT_TOKENS).min(context_tokens.div_ceil(4));
    let max_output_tokens = own.max_output_tokens.unwrap_or(usual_output);
    if max_output_tokens >= context_tokens {
        return Err(ConfigError::new(format!(
            "{provider}/{name} has no room for a prompt; make `max_output_tokens` ({max_output_tokens}) less than \
             `context_tokens` ({context_tokens}) under {table}"
        )));
    }

    let is_claude = name.to_ascii_lowercase().contains("claude");
    let speaks_messages = service.dialect() == Dialect::Messages;
    let chooses_its_cache = is_claude && (speaks_messages || service.kind == ServiceKind::OpenRouter);
    Ok(Model {
        provider: provider.into(),
        name: name.into(),
        price,
        context_tokens,
        max_output_tokens,
        has_a_guessed_context: is_paid && own.context_tokens.or(known_context).is_none(),
        vision: own.vision.or(listed.vision).or(entry.map(|it| it.vision)).unwrap_or(false),
        effort: effort(service, name, None),
        // DeepSeek speaks that dialect too, and refuses a turn that has lost its reasoning.
        binds_reasoning: is_claude || (speaks_messages && !name.to_ascii_lowercase().contains("deepseek")),
        cache_life: if chooses_its_cache { CacheLife::FiveMinutes } else { CacheLife::Fixed },
    })
}

fn unknown_price(provider: &str, service: &Service, name: &str, table: &str) -> ConfigError {
    let names = service.models.keys().map(String::as_str);
    let names: Vec<_> = names.chain(built_in::names(service.kind).map(|name| name as &str)).collect();
    let hint = nearest(name, names).filter(|near| *near != name);
    let hint = hint.map(|near| format!(", or did you mean {provider}/{near}?")).unwrap_or_default();
    ConfigError::new(format!(
        "the price of {provider}/{name} is not known, so no budget could hold; set `input_usd_per_mtok` and \
         `output_usd_per_mtok` (0 for a free model), `cache_read_usd_per_mtok` and `context_tokens` under {table}{hint}"
    ))
}

/// Gives the effort to ask of a model. A model of which nothing is known is asked only for what the operator wants.
pub(crate) fn effort(service: &Service, name: &str, wanted: Option<Effort>) -> Option<Effort> {
    let Some(offered) = sizes_from_the_table(service, name).and_then(|entry| entry.efforts()) else { return wanted };
    let mut options = service.models.get(name).into_iter().flat_map(|it| it.options.keys());
    let is_left_to_us = !options.any(|key| OPTIONS_AGAINST_A_DEFAULT_EFFORT.contains(&key.as_str()));
    // In chat completions, OpenAI refuses tools to a model that is asked to think.
    let can_think =
        service.dialect() != Dialect::Chat || matches!(service.kind, ServiceKind::OpenRouter | ServiceKind::Gemini);
    let default = if is_left_to_us && can_think { Some(Effort::High) } else { None };
    wanted.or(default)?.nearest_among(&offered)
}

fn price(service: &Service, name: &str, listed: Figures) -> Option<Price> {
    let factor = if service.is_one_of_openais_regions() { OPENAIS_REGIONAL_FACTOR } else { 1.0 };
    let built_in_price = built_in::entry(service.kind, name).map(|entry| entry.price(factor));
    let known = known_prices(service, name, listed, built_in_price);
    let own = own_figures(service, name);
    let input = own.input.or(known.input)?;
    let output = own.output.or(known.output)?;
    // The known prices of the cache belong to the known price of input, not to one that the operator gave.
    let cache = if own.input.is_some() { Figures::default() } else { known };
    let (usual_read, usual_write) = usual_cache_prices(service, input);
    let plain = Price {
        input,
        output,
        cache_read: own.cache_read.or(cache.cache_read).unwrap_or(usual_read),
        cache_write: own.cache_write.or(cache.cache_write).unwrap_or(usual_write),
        tier: None,
    };
    // The table's tier for long prompts holds only beside the table's own prices.
    Some(built_in_price.filter(|built_in_price| Price { tier: None, ..*built_in_price } == plain).unwrap_or(plain))
}

/// Gives the prices that are known without the operator: the provider's list comes before the built-in table.
fn known_prices(service: &Service, name: &str, listed: Figures, built_in_price: Option<Price>) -> Figures {
    if listed.input.is_some() && listed.output.is_some() {
        return listed;
    }
    if let Some(price) = built_in_price {
        return Figures {
            input: Some(price.input),
            output: Some(price.output),
            cache_read: Some(price.cache_read),
            cache_write: Some(price.cache_write),
            ..Figures::default()
        };
    }
    let is_hosted = name.ends_with("cloud") || service.base_url.contains("ollama.com");
    if service.kind == ServiceKind::Ollama && !is_hosted {
        return Figures { input: Some(Micros(0)), output: Some(Micros(0)), ..Figures::default() };
    }
    Figures::default()
}

/// Gives the prices of a cache read and a cache write where none is given. They err on the dear side.
fn usual_cache_prices(service: &Service, input: Micros) -> (Micros, Micros) {
    let with_surcharge = input + Micros(input.0.div_ceil(4));
    if service.kind == ServiceKind::Anthropic && service.is_vendors_own() {
        return (Micros(input.0.div_ceil(10)), with_surcharge);
    }
    let charges_for_writes = (service.kind == ServiceKind::OpenAi && service.is_vendors_own())
        || service.kind == ServiceKind::OpenRouter
        || service.dialect() == Dialect::Messages;
    (input, if charges_for_writes { with_surcharge } else { input })
}
