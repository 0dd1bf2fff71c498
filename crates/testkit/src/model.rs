//! A scripted model behind a server that speaks OpenAI's chat completions and Anthropic's messages.
//!
//! A reply depends on nothing but its request, so a script holds however often the bot crashes and asks again.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use axum::routing::post;
use serde_json::{Value, json};

use super::reply::{Reply, call, http_error, verdict};
use super::thinking;
use super::util::serve;

type Answer = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Clone)]
pub struct Script {
    developer: Answer,
    reviewer: Answer,
    listener: Answer,
}

/// The developer gives these replies in turn, and the reviewer approves.
impl<const N: usize> From<[Reply; N]> for Script {
    fn from(replies: [Reply; N]) -> Self {
        Self::new(replies)
    }
}

impl Script {
    pub fn new(replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies: Vec<Reply> = replies.into_iter().collect();
        let developer = move |request: &Request| {
            let ran_out = || http_error(400, &format!("the script ran out after: {}", request.last()));
            replies.get(request.turn()).cloned().unwrap_or_else(ran_out)
        };
        Self::from_fn(developer).reviewer(|_| verdict("approved", "The change does what the task asks."))
    }

    /// One function for every agent but the one that reads plain words, which stays out.
    pub fn from_fn(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let answer = Arc::new(answer);
        Self { developer: answer.clone(), reviewer: answer, listener: Arc::new(|_| call("stay_out", json!({}))) }
    }

    pub fn reviewer(self, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { reviewer: Arc::new(answer), ..self }
    }

    pub fn listener(self, answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(answer), ..self }
    }
}

/// The body of a request, as the bot sent it.
#[derive(Clone, Debug, PartialEq)]
pub struct Request(pub Value);

impl Request {
    pub fn offers(&self, tool: &str) -> bool {
        self.0["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|offered| offered["function"]["name"] == tool || offered["name"] == tool)
    }

    /// Its name at the provider.
    pub fn model(&self) -> &str {
        self.0["model"].as_str().unwrap()
    }

    pub fn is_review(&self) -> bool {
        self.offers("submit_verdict")
    }

    /// The plain words that the agent is to read, if that is its task.
    pub fn message(&self) -> Option<String> {
        let text = self.text();
        let (_, message) = text.split_once("\nThe message, from ").filter(|_| self.offers("start_work"))?;
        Some(message.split_once("<message>\n")?.1.split_once("\n</message>")?.0.to_owned())
    }

    /// How many replies this agent has given.
    pub fn turn(&self) -> usize {
        self.messages().filter(|message| message["role"] == "assistant").count()
    }

    /// The text of all messages.
    pub fn text(&self) -> String {
        self.messages().map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// The text of the last message, which is mostly a tool's result. The news of a red base is passed over, as it
    /// comes whenever the base's tests happen to end.
    pub fn last(&self) -> String {
        let texts = self.messages().map(text_of);
        let is_only_that_news =
            |text: &String| text.starts_with("The tests already fail") && text.trim_end().ends_with("</output>");
        texts.filter(|text| !is_only_that_news(text)).last().unwrap_or_default()
    }

    pub fn messages(&self) -> impl Iterator<Item = &Value> {
        self.0["messages"].as_array().into_iter().flatten()
    }
}

fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::Array(parts) => {
            parts.iter().filter_map(|part| part["text"].as_str().or(part["content"].as_str())).collect()
        }
        content => content.as_str().unwrap_or_default().into(),
    }
}

pub struct Model {
    pub base_url: String,
    bodies: Arc<Mutex<Vec<Bytes>>>,
    embedded: Arc<Mutex<Vec<String>>>,
}

/// A vector in which each topic has a place, whichever of its words a text uses.
fn meaning(text: &str) -> Vec<f32> {
    let topics = [["money", "cents"], ["automobile", "car"], ["deploy", "release"]];
    let topics = topics.map(|words| if words.iter().any(|word| text.contains(word)) { 1.0 } else { -0.1 });
    topics.into_iter().chain([0.1; 5]).collect()
}

impl Model {
    pub async fn start(script: impl Into<Script>) -> Self {
        let (script, bodies) = (script.into(), Arc::<Mutex<Vec<Bytes>>>::default());
        let record = bodies.clone();
        let complete = async move |uri: Uri, body: Bytes| {
            let request = Request(serde_json::from_slice(&body).unwrap());
            record.lock().unwrap().push(body);
            let answer = if request.offers("start_work") {
                &script.listener
            } else if request.is_review() {
                &script.reviewer
            } else {
                &script.developer
            };
            let is_anthropics = uri.path().ends_with("/messages");
            if is_anthropics && let Some(refusal) = thinking::refusal(&request.0) {
                return (StatusCode::BAD_REQUEST, axum::Json(refusal)).into_response();
            }
            answer(&request).respond(request.turn(), is_anthropics.then_some(&request.0)).await
        };
        let embedded = Arc::<Mutex<Vec<String>>>::default();
        let record = embedded.clone();
        let embed = async move |body: Bytes| {
            let inputs: Vec<String> =
                serde_json::from_value(serde_json::from_slice::<Value>(&body).unwrap()["input"].take()).unwrap();
            record.lock().unwrap().extend(inputs.clone());
            let data: Vec<_> = inputs.iter().map(|text| json!({ "embedding": meaning(text) })).collect();
            axum::Json(json!({ "data": data, "usage": { "prompt_tokens": 10 * inputs.len() } }))
        };
        let router = Router::new()
            .route("/v1/chat/completions", post(complete.clone()))
            .route("/v1/messages", post(complete))
            .route("/v1/embeddings", post(embed))
            .layer(DefaultBodyLimit::disable());
        Self { base_url: format!("{}/v1", serve(router).await), bodies, embedded }
    }

    /// The texts that it has given vectors for, since this was last asked.
    pub fn take_embedded(&self) -> Vec<String> {
        std::mem::take(&mut self.embedded.lock().unwrap())
    }

    /// All so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.bodies().iter().map(|body| Request(serde_json::from_slice(body).unwrap())).collect()
    }

    /// The same, byte for byte.
    pub fn bodies(&self) -> Vec<Bytes> {
        self.bodies.lock().unwrap().clone()
    }
}
