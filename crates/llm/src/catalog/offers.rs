//! Reads a model's entry in its provider's list. Each vendor has its own fields and units.

use serde_json::Value;

use crate::dialects::shared::{items, string};
use forgecrew_config::ServiceKind;
use forgecrew_domain::catalog::{Capability, Figures, Offer};
use forgecrew_domain::money::Micros;

pub(crate) fn read(kind: ServiceKind, entry: &Value) -> Offer {
    let mut offer = match kind {
        ServiceKind::OpenRouter => openrouter(entry),
        ServiceKind::Together => together(entry),
        ServiceKind::DeepInfra => deepinfra(entry),
        ServiceKind::Vultr => vultr(entry),
        ServiceKind::Ollama => ollama(entry),
        _ => sizes_only(entry),
    };
    // The first field is Ollama's, and the second OpenRouter's.
    if lists(&entry["capabilities"], "vision") || lists(&entry["architecture"]["input_modalities"], "image") {
        offer.figures.vision = Some(true);
    }
    offer
}

fn openrouter(entry: &Value) -> Offer {
    let pricing = &entry["pricing"];
    let figures = Figures {
        input: price_per_token(&pricing["prompt"]),
        output: price_per_token(&pricing["completion"]),
        cache_read: price_per_token(&pricing["input_cache_read"]),
        cache_write: price_per_token(&pricing["input_cache_write"]),
        context_tokens: tokens(&entry["context_length"]),
        max_output_tokens: tokens(&entry["top_provider"]["max_completion_tokens"]),
        ..Figures::default()
    };
    let mut claims = Vec::new();
    if lists(&entry["supported_parameters"], "tools") {
        claims.push(Capability::Tools);
    }
    Offer { figures, claims }
}

fn together(entry: &Value) -> Offer {
    let pricing = &entry["pricing"];
    let figures = Figures {
        input: price_per_million(&pricing["input"]),
        output: price_per_million(&pricing["output"]),
        cache_read: price_per_million(&pricing["cached_input"]),
        context_tokens: tokens(&entry["context_length"]),
        ..Figures::default()
    };
    let mut claims = Vec::new();
    if entry["type"] == "embedding" {
        claims.push(Capability::Embeddings);
    }
    Offer { figures, claims }
}

fn deepinfra(entry: &Value) -> Offer {
    let metadata = &entry["metadata"];
    let figures = Figures {
        input: price_per_million(&metadata["pricing"]["input_tokens"]),
        output: price_per_million(&metadata["pricing"]["output_tokens"]),
        cache_read: price_per_million(&metadata["pricing"]["cache_read_tokens"]),
        context_tokens: tokens(&metadata["context_length"]),
        max_output_tokens: tokens(&metadata["max_tokens"]),
        ..Figures::default()
    };
    Offer { figures, claims: Vec::new() }
}

fn vultr(entry: &Value) -> Offer {
    let text_of = |side: &str| items(&entry[side]).iter().find(|it| it["type"] == "text").unwrap_or(&Value::Null);
    let input = text_of("input_modalities");
    let output = text_of("output_modalities");
    // A price may differ with the hour, and a budget has to hold at the dearest.
    let dearest = |kind: &str| {
        let prices = items(&input["pricing"]).iter().chain(items(&output["pricing"]));
        prices.filter(|price| price["type"] == kind).filter_map(|price| price_per_token(&price["cost_usd"])).max()
    };
    let figures = Figures {
        input: dearest("prompt"),
        output: dearest("completion"),
        cache_read: dearest("cached_prompt"),
        cache_write: dearest("cache_write"),
        context_tokens: tokens(&input["supported_inputs"]["max_context_length"]["value"]),
        max_output_tokens: tokens(&output["max_length"]["value"]),
        ..Figures::default()
    };
    let mut claims = Vec::new();
    if !output["supported_parameters"]["tools"].is_null() {
        claims.push(Capability::Tools);
    }
    Offer { figures, claims }
}

fn ollama(entry: &Value) -> Offer {
    let info = &entry["model_info"];
    let context = &info[format!("{}.context_length", string(&info["general.architecture"]))];
    let mut claims = Vec::new();
    if lists(&entry["capabilities"], "tools") {
        claims.push(Capability::Tools);
    }
    if lists(&entry["capabilities"], "embedding") {
        claims.push(Capability::Embeddings);
    }
    Offer { figures: Figures { context_tokens: tokens(context), ..Figures::default() }, claims }
}

/// Reads the fields that Anthropic's list has. Most other lists have nothing but names.
fn sizes_only(entry: &Value) -> Offer {
    let figures = Figures {
        context_tokens: tokens(&entry["max_input_tokens"]),
        max_output_tokens: tokens(&entry["max_tokens"]),
        ..Figures::default()
    };
    Offer { figures, claims: Vec::new() }
}

/// Reads dollars for one token, written as text, and gives the price of a million.
fn price_per_token(price: &Value) -> Option<Micros> {
    Micros::from_usd(price.as_str()?.parse::<f64>().ok()? * 1e6)
}

/// The vendors that use this unit list 0 for a model that is not sold by the token.
fn price_per_million(price: &Value) -> Option<Micros> {
    Micros::from_usd(price.as_f64()?).filter(|price| price.0 > 0)
}

fn tokens(count: &Value) -> Option<u64> {
    count.as_u64().filter(|count| *count > 1)
}

fn lists(list: &Value, word: &str) -> bool {
    items(list).iter().any(|item| item == word)
}
