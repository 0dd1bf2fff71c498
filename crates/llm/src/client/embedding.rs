//! Embeddings: one vector for each input, or an error.

use serde_json::{Value, json};

use super::ProviderClient;
use crate::dialects::shared::items;
use crate::failure::ProviderFailure;
use forgecrew_config::ServiceKind;
use forgecrew_domain::chat::{Model, Usage};

impl ProviderClient {
    pub(crate) async fn embed(
        &self,
        model: &Model,
        inputs: &[&str],
    ) -> Result<(Vec<Vec<f32>>, Option<Usage>), ProviderFailure> {
        let mut body = json!({ "model": model.name, "input": inputs });
        let is_ollama = self.service.kind == ServiceKind::Ollama;
        if is_ollama {
            body["truncate"] = false.into();
        } else if self.service.kind == ServiceKind::Nvidia {
            body["input_type"] = "passage".into();
        }
        let answer = self.request_json(if is_ollama { "embed" } else { "embeddings" }, Some(body)).await?;

        let listed = if is_ollama {
            items(&answer["embeddings"]).iter().collect()
        } else {
            in_order(items(&answer["data"])).ok_or(ProviderFailure::BadVectors)?
        };
        let vectors: Vec<_> =
            listed.into_iter().map(finite_numbers).collect::<Option<_>>().ok_or(ProviderFailure::BadVectors)?;
        let have_one_length = vectors.iter().all(|vector| !vector.is_empty() && vector.len() == vectors[0].len());
        if vectors.len() != inputs.len() || !have_one_length {
            return Err(ProviderFailure::BadVectors);
        }

        let tokens = if is_ollama { &answer["prompt_eval_count"] } else { &answer["usage"]["prompt_tokens"] };
        let usage = tokens.as_u64().filter(|count| *count > 0).map(|input| Usage { input, ..Usage::default() });
        Ok((vectors, usage))
    }
}

/// Puts the vectors in the order of their `index`, where they have one. Gives `None` if one is missing or there twice.
fn in_order(data: &[Value]) -> Option<Vec<&Value>> {
    let mut indexed: Vec<_> = (0..)
        .zip(data)
        .map(|(position, entry)| (entry["index"].as_u64().unwrap_or(position), &entry["embedding"]))
        .collect();
    indexed.sort_by_key(|(index, _)| *index);
    if !(0..).zip(&indexed).all(|(position, (index, _))| position == *index) {
        return None;
    }
    Some(indexed.into_iter().map(|(_, vector)| vector).collect())
}

fn finite_numbers(vector: &Value) -> Option<Vec<f32>> {
    let finite = |number: &Value| number.as_f64().map(|number| number as f32).filter(|number| number.is_finite());
    items(vector).iter().map(finite).collect()
}
