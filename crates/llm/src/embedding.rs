//! Embeddings: one vector for each input, or an error.

use serde_json::{Value, json};

use super::client::Client;
use super::draft::items;
use super::fault::Fault;
use forgecrew_config::ServiceKind;
use forgecrew_domain::chat::{Model, Usage};

impl Client {
    pub async fn embed(&self, model: &Model, inputs: &[&str]) -> Result<(Vec<Vec<f32>>, Option<Usage>), Fault> {
        let mut body = json!({ "model": model.name, "input": inputs });
        let is_ollama = self.service.kind == ServiceKind::Ollama;
        if is_ollama {
            body["truncate"] = false.into();
        } else if self.service.kind == ServiceKind::Nvidia {
            body["input_type"] = "passage".into();
        }
        let answer = self.ask(if is_ollama { "embed" } else { "embeddings" }, Some(body)).await?;
        let (vectors, counted) = match is_ollama {
            true => (Some(items(&answer["embeddings"]).iter().collect()), &answer["prompt_eval_count"]),
            false => (in_order(items(&answer["data"])), &answer["usage"]["prompt_tokens"]),
        };
        let numbers = |vector: &Value| {
            items(vector).iter().map(|it| Some(it.as_f64()? as f32).filter(|it| it.is_finite())).collect()
        };
        let vectors: Option<Vec<Vec<f32>>> = vectors.and_then(|all| all.into_iter().map(numbers).collect());
        let is_whole = |all: &Vec<Vec<f32>>| {
            all.len() == inputs.len() && all.iter().all(|it| !it.is_empty() && it.len() == all[0].len())
        };
        let usage = counted.as_u64().filter(|count| *count > 0).map(|input| Usage { input, ..Usage::default() });
        Ok((vectors.filter(is_whole).ok_or(Fault::BadVectors)?, usage))
    }
}

/// By their `index`, where they have one. `None` if one is missing or there twice.
fn in_order(data: &[Value]) -> Option<Vec<&Value>> {
    let mut placed: Vec<_> =
        (0..).zip(data).map(|(place, it)| (it["index"].as_u64().unwrap_or(place), &it["embedding"])).collect();
    placed.sort_by_key(|(index, _)| *index);
    (0..).zip(placed).map(|(place, (index, vector))| (place == index).then_some(vector)).collect()
}
