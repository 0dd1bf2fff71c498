//! What an installation knows of each model, beyond its settings file.

use serde::{Deserialize, Serialize};

use crate::money::Micros;

/// A model's prices and limits, as far as they are known. Prices are for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub input: Option<Micros>,
    pub output: Option<Micros>,
    pub cache_read: Option<Micros>,
    pub cache_write: Option<Micros>,
    pub context_tokens: Option<u64>,
    pub max_output_tokens: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vision: Option<bool>,
}

/// Something that only some models can do: calling tools, or making embeddings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Capability {
    Tools,
    Embeddings,
}

/// A model as its provider lists it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub figures: Figures,
    /// What the provider says that the model can do.
    pub claims: Vec<Capability>,
}

/// One model in the installation's catalog.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// The model's name, as `provider/name`.
    pub model: String,
    /// What the provider lists for the model, or `None` if no sync has seen it.
    pub offer: Option<Offer>,
    pub enabled: bool,
    /// Its provider listed it once, and no longer does.
    pub vanished: bool,
    pub note: String,
    /// What the model was seen to do when forgecrew tried it.
    pub proved: Vec<Capability>,
}
