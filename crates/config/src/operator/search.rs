//! The operator's `[search]`.

use super::ConfigError;
use super::reader::Value;
use super::spend::model_name;

#[derive(Clone, Debug)]
pub struct SearchConfig {
    /// For embeddings. With none, searches go by words alone.
    pub model: Option<String>,
    /// What meaning counts for in a score. The words have the rest.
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
