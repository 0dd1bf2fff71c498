//! The operator's `[search]`.

use crate::ConfigError;
use crate::reader::Value;
use crate::spend::model_name;

#[derive(Clone, Debug)]
pub struct SearchConfig {
    /// The embedding model. With none, searches go by words alone.
    pub model: Option<String>,
    /// The share of a hit's score that comes from its embedding. The rest comes from its words.
    pub vector_weight: f64,
}

impl Default for SearchConfig {
    fn default() -> Self {
        // Up to a half, the best match of the words is never outranked by a passage that has none of them.
        Self { model: None, vector_weight: 0.5 }
    }
}

impl SearchConfig {
    pub(crate) fn read(value: &Value) -> Result<Self, ConfigError> {
        let table = value.table(&["model", "vector_weight"])?;
        let vector_weight = table.optional("vector_weight", |it| it.number(0.0..=1.0))?;
        Ok(Self {
            model: table.optional("model", model_name)?,
            vector_weight: vector_weight.unwrap_or(Self::default().vector_weight),
        })
    }
}
