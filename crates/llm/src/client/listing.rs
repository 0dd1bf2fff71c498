//! What a provider tells for free: its models, and whether it takes the key. And pulling a model into Ollama.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::ProviderClient;
use super::transport::{StreamSignal, read_lines};
use crate::catalog::offers;
use crate::dialects::shared::string;
use crate::failure::{Explanation, ProviderFailure};
use forgecrew_config::ServiceKind;
use forgecrew_domain::catalog::Offer;
use forgecrew_domain::failure::Diagnosis;

const DIAGNOSIS_SECONDS: u64 = 15;
const MOST_PAGES: usize = 20;
const LONGEST_NAME: usize = 200;

/// One line of a pull's progress.
pub struct Pulled<'a> {
    pub status: &'a str,
    pub completed: u64,
    pub total: u64,
}

impl ProviderClient {
    /// Lists all of the provider's models, by name.
    pub(crate) async fn offers(&self) -> Result<BTreeMap<String, Offer>, ProviderFailure> {
        let kind = self.service.kind;
        let mut offers = BTreeMap::new();
        for (name, mut entry) in self.entries().await? {
            if kind == ServiceKind::Ollama {
                entry = self.request_json("show", Some(json!({ "model": name }))).await?;
            }
            offers.insert(name, offers::read(kind, &entry));
        }
        Ok(offers)
    }

    async fn entries(&self) -> Result<Vec<(String, Value)>, ProviderFailure> {
        let first_page = match self.service.kind {
            ServiceKind::Anthropic => "models?limit=1000",
            ServiceKind::Ollama => "tags",
            _ => "models",
        };
        let mut path = first_page.to_owned();
        let mut entries = Vec::new();
        for _ in 0..MOST_PAGES {
            let page = self.request_json(&path, None).await?;
            let list = [&page["data"], &page["models"], &page].into_iter().find_map(Value::as_array);
            for entry in list.ok_or(ProviderFailure::NotAReply)? {
                let mut name = entry["id"].as_str().unwrap_or(string(&entry["name"]));
                if self.service.kind == ServiceKind::Gemini {
                    name = name.strip_prefix("models/").unwrap_or(name);
                }
                if (1..=LONGEST_NAME).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_graphic()) {
                    entries.push((name.to_owned(), entry.clone()));
                }
            }
            if page["has_more"] != true || self.service.kind != ServiceKind::Anthropic {
                return Ok(entries);
            }
            path = format!("{first_page}&after_id={}", string(&page["last_id"]));
        }
        Err(ProviderFailure::NotAReply)
    }

    /// Asks for something that is free, and looks for `model` in it.
    pub(crate) async fn diagnose(&self, model: Option<&str>) -> Diagnosis {
        let kind = self.service.kind;
        let subject = self.subject();
        let listed = match self.entries_for_a_diagnosis().await {
            Ok(listed) => listed,
            Err(failure) if failure.is_missing_route() => {
                return Diagnosis::Good(format!("{subject} answers. It lists no models, so no more was checked."));
            }
            Err(ProviderFailure::NotAReply) => {
                let problem = format!("{subject} answers, but not with a list of models.");
                return Diagnosis::Warning {
                    problem,
                    remedy: "Check its `base_url`, which usually ends in /v1.".into(),
                };
            }
            Err(failure) => {
                let Explanation { problem, remedy, .. } = self.explain(&failure);
                return Diagnosis::Broken { problem, remedy };
            }
        };
        // Azure lists no deployments, and any list may give a model only with its date or its tag.
        let is_complete = kind == ServiceKind::Ollama || (kind != ServiceKind::Azure && !listed.is_empty());
        if is_complete
            && let Some(model) = model
            && !listed.iter().any(|(name, _)| name.starts_with(model))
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
        if !self.has_key() {
            return Diagnosis::Good(format!("{subject} answers."));
        }
        Diagnosis::Good(match kind {
            ServiceKind::Vultr | ServiceKind::Nvidia | ServiceKind::DeepInfra | ServiceKind::Bitdeer => {
                format!("{subject} answers. Its list may be public, so only a probe tests the key.")
            }
            _ => format!("{subject} answers and accepts the key."),
        })
    }

    async fn entries_for_a_diagnosis(&self) -> Result<Vec<(String, Value)>, ProviderFailure> {
        let entries = async {
            // OpenRouter's list of models is public, and so would not test the key.
            if self.service.kind == ServiceKind::OpenRouter {
                self.request_json("key", None).await?;
                return Ok(Vec::new());
            }
            self.entries().await
        };
        let answer = timeout(Duration::from_secs(DIAGNOSIS_SECONDS), entries).await;
        answer.map_err(|_| ProviderFailure::Unreachable(format!("no answer in {DIAGNOSIS_SECONDS} s")))?
    }

    pub(crate) async fn pull(&self, name: &str, mut show: impl FnMut(Pulled)) -> Result<(), ProviderFailure> {
        let response = self.send(self.request(Method::POST, "pull")?.json(&json!({ "model": name }))).await?;
        let mut is_whole = false;
        let take = |line: &Value| {
            if !line["error"].is_null() {
                return Err(ProviderFailure::within_reply(line));
            }
            let status = string(&line["status"]);
            let count = |key| line[key].as_u64().unwrap_or(0);
            show(Pulled { status, completed: count("completed"), total: count("total") });
            is_whole = status == "success";
            Ok(if is_whole { StreamSignal::End } else { StreamSignal::Progress })
        };
        read_lines(response, 1 << 30, self.idle_timeout(), take).await?;
        if is_whole { Ok(()) } else { Err(ProviderFailure::CutOff) }
    }
}
