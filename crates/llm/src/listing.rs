//! What a provider tells for free: its models, and whether it takes the key. And pulling a model into Ollama.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::client::Client;
use super::draft::{Beat, items, string};
use super::fault::{Explanation, Fault};
use super::transport::read_lines;
use forgecrew_config::ServiceKind;
use forgecrew_domain::catalog::{Capability, Figures, Offer};
use forgecrew_domain::failure::Diagnosis;
use forgecrew_domain::money::Micros;

const DIAGNOSIS_SECONDS: u64 = 15;
const MOST_PAGES: usize = 20;
const LONGEST_NAME: usize = 200;

/// One line of a pull's progress.
pub struct Pulled<'a> {
    pub status: &'a str,
    pub completed: u64,
    pub total: u64,
}

impl Client {
    /// All its models, by name.
    pub async fn offers(&self) -> Result<BTreeMap<String, Offer>, Fault> {
        let (kind, mut offers) = (self.service.kind, BTreeMap::new());
        for (name, mut entry) in self.entries().await? {
            if kind == ServiceKind::Ollama {
                entry = self.ask("show", Some(json!({ "model": name }))).await?;
            }
            offers.insert(name, offer(kind, &entry));
        }
        Ok(offers)
    }

    async fn entries(&self) -> Result<Vec<(String, Value)>, Fault> {
        let first = match self.service.kind {
            ServiceKind::Anthropic => "models?limit=1000",
            ServiceKind::Ollama => "tags",
            _ => "models",
        };
        let (mut path, mut entries) = (first.to_owned(), Vec::new());
        for _ in 0..MOST_PAGES {
            let page = self.ask(&path, None).await?;
            let list = [&page["data"], &page["models"], &page].into_iter().find_map(Value::as_array);
            for entry in list.ok_or(Fault::NotAReply)? {
                let name = entry["id"].as_str().unwrap_or(string(&entry["name"]));
                let name =
                    name.strip_prefix("models/").filter(|_| self.service.kind == ServiceKind::Gemini).unwrap_or(name);
                if (1..=LONGEST_NAME).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_graphic()) {
                    entries.push((name.to_owned(), entry.clone()));
                }
            }
            if page["has_more"] != true || self.service.kind != ServiceKind::Anthropic {
                return Ok(entries);
            }
            path = format!("{first}&after_id={}", string(&page["last_id"]));
        }
        Err(Fault::NotAReply)
    }

    /// Asks for something that is free, and looks for `model` in it.
    pub async fn diagnose(&self, model: Option<&str>) -> Diagnosis {
        let kind = self.service.kind;
        let ask = async {
            match kind {
                // Its list of models is public.
                ServiceKind::OpenRouter => self.ask("key", None).await.map(|_| Vec::new()),
                _ => self.entries().await,
            }
        };
        let answer = timeout(Duration::from_secs(DIAGNOSIS_SECONDS), ask).await;
        let subject = self.subject();
        let listed =
            match answer.unwrap_or_else(|_| Err(Fault::Unreachable(format!("no answer in {DIAGNOSIS_SECONDS} s")))) {
                Ok(listed) => listed,
                Err(fault) if fault.is_missing_route() => {
                    return Diagnosis::Good(format!("{subject} answers. It lists no models, so no more was checked."));
                }
                Err(Fault::NotAReply) => {
                    let problem = format!("{subject} answers, but not with a list of models.");
                    return Diagnosis::Warning {
                        problem,
                        remedy: "Check its `base_url`, which usually ends in /v1.".into(),
                    };
                }
                Err(fault) => {
                    let Explanation { problem, remedy, .. } = self.explain(&fault);
                    return Diagnosis::Broken { problem, remedy };
                }
            };
        // Azure lists no deployments, and any list may give a model only with its date or its tag.
        let is_complete = kind == ServiceKind::Ollama || (kind != ServiceKind::Azure && !listed.is_empty());
        if let Some(model) =
            model.filter(|model| is_complete && !listed.iter().any(|(name, _)| name.starts_with(model)))
        {
            let remedy = if kind == ServiceKind::Ollama {
                "Check its name, or get it with `forgecrew models pull`."
            } else {
                "Check the model's name."
            };
            return Diagnosis::Warning {
                problem: format!("{subject} does not list the model {model}."),
                remedy: remedy.into(),
            };
        }
        Diagnosis::Good(match kind {
            _ if !self.has_key() => format!("{subject} answers."),
            ServiceKind::Vultr | ServiceKind::Nvidia | ServiceKind::DeepInfra | ServiceKind::Bitdeer => {
                format!("{subject} answers. Its list may be public, so only a probe tests the key.")
            }
            _ => format!("{subject} answers and accepts the key."),
        })
    }

    pub async fn pull(&self, name: &str, mut show: impl FnMut(Pulled)) -> Result<(), Fault> {
        let response = self.send(self.request(Method::POST, "pull")?.json(&json!({ "model": name }))).await?;
        let mut is_whole = false;
        let take = |line: &Value| {
            if !line["error"].is_null() {
                return Err(Fault::within_reply(line));
            }
            let (status, count) = (string(&line["status"]), |key| line[key].as_u64().unwrap_or(0));
            show(Pulled { status, completed: count("completed"), total: count("total") });
            is_whole = status == "success";
            Ok(if is_whole { Beat::End } else { Beat::Progress })
        };
        read_lines(response, 1 << 30, self.patience(), take).await?;
        if is_whole { Ok(()) } else { Err(Fault::CutOff) }
    }
}

/// Each vendor has its own places and units.
fn offer(kind: ServiceKind, entry: &Value) -> Offer {
    let per_token = |price: &Value| Micros::from_usd(price.as_str()?.parse::<f64>().ok()? * 1e6);
    // These list 0 for a model that is not sold by the token.
    let per_million = |price: &Value| Micros::from_usd(price.as_f64()?).filter(|it| it.0 > 0);
    let has = |list: &Value, word: &str| items(list).iter().any(|it| it == word);
    let (none, pricing) = (Value::Null, &entry["pricing"]);
    let (prices, context, longest, tools, embeds) = match kind {
        ServiceKind::OpenRouter => (
            ["prompt", "completion", "input_cache_read", "input_cache_write"].map(|key| per_token(&pricing[key])),
            &entry["context_length"],
            &entry["top_provider"]["max_completion_tokens"],
            has(&entry["supported_parameters"], "tools"),
            false,
        ),
        ServiceKind::Together => (
            ["input", "output", "cached_input", ""].map(|key| per_million(&pricing[key])),
            &entry["context_length"],
            &none,
            false,
            entry["type"] == "embedding",
        ),
        ServiceKind::DeepInfra => (
            ["input_tokens", "output_tokens", "cache_read_tokens", ""]
                .map(|key| per_million(&entry["metadata"]["pricing"][key])),
            &entry["metadata"]["context_length"],
            &entry["metadata"]["max_tokens"],
            false,
            false,
        ),
        ServiceKind::Vultr => {
            let text = |side: &str| items(&entry[side]).iter().find(|it| it["type"] == "text").unwrap_or(&none);
            let (input, output) = (text("input_modalities"), text("output_modalities"));
            // A price may differ with the hour, and a budget has to hold at the dearest.
            let dearest = |key| {
                let all = items(&input["pricing"]).iter().chain(items(&output["pricing"]));
                all.filter(|it| it["type"] == key).filter_map(|it| per_token(&it["cost_usd"])).max()
            };
            (
                ["prompt", "completion", "cached_prompt", "cache_write"].map(dearest),
                &input["supported_inputs"]["max_context_length"]["value"],
                &output["max_length"]["value"],
                !output["supported_parameters"]["tools"].is_null(),
                false,
            )
        }
        ServiceKind::Ollama => {
            let (info, claims) = (&entry["model_info"], &entry["capabilities"]);
            let context = &info[format!("{}.context_length", string(&info["general.architecture"]))];
            ([None; 4], context, &none, has(claims, "tools"), has(claims, "embedding"))
        }
        _ => ([None; 4], &entry["max_input_tokens"], &entry["max_tokens"], false, false),
    };
    let ([input, output, cache_read, cache_write], count) =
        (prices, |it: &Value| it.as_u64().filter(|count| *count > 1));
    let (context_tokens, max_output_tokens) = (count(context), count(longest));
    // As Ollama and OpenRouter say it.
    let vision = (has(&entry["capabilities"], "vision") || has(&entry["architecture"]["input_modalities"], "image"))
        .then_some(true);
    Offer {
        figures: Figures { input, output, cache_read, cache_write, context_tokens, max_output_tokens, vision },
        claims: tools
            .then_some(Capability::Tools)
            .into_iter()
            .chain(embeds.then_some(Capability::Embeddings))
            .collect(),
    }
}
