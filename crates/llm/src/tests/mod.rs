//! The real clients against a scripted server on loopback.

mod captures;
mod choosing;
mod contract;
mod failures;
mod reasoning;
mod replies;
mod requests;
mod sdks;
mod vendors;
mod ways_in;

use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc};

use super::*;
use crate::dialects::partial_reply::PartialReply;
use crate::dialects::{chat, reasoning_binding};
use forgecrew_domain::budget::reserve;
use forgecrew_domain::chat::{Cause, Message, ModelErrorKind, Reply, Stop, ToolCall, ToolSpec, Usage};
use forgecrew_domain::money::Micros;

/// 1,000 tokens in at $4 (the cache write) and 100 out at $10.
const RESERVED: Micros = Micros(5000);

static READ_FILE: LazyLock<ToolSpec> = LazyLock::new(|| tool("read_file"));

fn tool(name: &str) -> ToolSpec {
    ToolSpec { name: name.into(), description: "Does it.".into(), parameters: json!({ "type": "object" }) }
}

fn key() -> String {
    ["made", "up", "key"].join("-")
}

fn models(toml: &str, variables: &[&str]) -> Models {
    let config = Config::parse(toml, Path::new("forgecrew.toml")).unwrap();
    let env = |name: &str| if variables.contains(&name) { Some(key()) } else { None };
    Models::new(&config, &env, &StoredKeys::new())
}

/// Configures one provider, `p`, with one model, `m`.
fn provider(kind: &str, base_url: &str, timeout_seconds: u64) -> Models {
    provider_with(kind, base_url, &format!("timeout_seconds = {timeout_seconds}"), "")
}

/// Configures `p` and `m` with more lines for the provider's table, and for the model's. The kind `responses` is OpenAI
/// in that dialect.
fn provider_with(kind: &str, base_url: &str, settings: &str, of_the_model: &str) -> Models {
    let (kind, dialect) = if kind == "responses" { ("openai", "dialect = 'responses'") } else { (kind, "") };
    let toml = format!(
        "[providers.p]
        kind = '{kind}'
        base_url = '{base_url}'
        api_key_env = 'P_KEY'
        {dialect}
        {settings}
        [providers.p.models.m]
        input_usd_per_mtok = 2
        output_usd_per_mtok = 10
        cache_read_usd_per_mtok = 1
        cache_write_usd_per_mtok = 4
        max_output_tokens = 100
        {of_the_model}"
    );
    models(&toml, &["P_KEY"])
}

async fn converse(models: &Models, tools: &[&ToolSpec], messages: &[Message]) -> Metered {
    let model = models.choose(None, &[]).unwrap();
    let tools = &Vec::from_iter(tools.iter().copied().cloned());
    let reservation = reserve(&model, 1000, Micros(0), Micros(u64::MAX)).unwrap();
    let agent = if tools.iter().any(|tool| tool.name == "submit_verdict") { "reviewer" } else { "developer" };
    models
        .call(
            reservation,
            Request { model: &model, agent, system: "Be brief.", tools, allowed_tools: None, messages, pictures: &[] },
        )
        .await
}

/// Gives the address and the body of the request that would be sent, and sends nothing.
fn unsent(models: &Models, request: Request) -> (String, Value) {
    let built = models.client(&request.model.provider).unwrap().call_request(request).unwrap().build().unwrap();
    (built.url().to_string(), serde_json::from_slice(built.body().unwrap().as_bytes().unwrap()).unwrap())
}

async fn embed(models: &Models) -> Metered<Vec<Vec<f32>>> {
    let model = models.choose(None, &[]).unwrap();
    models.embed(reserve(&model, 1000, Micros(0), Micros(u64::MAX)).unwrap(), &model, &["a tree", "a fast car"]).await
}

async fn greet(models: &Models) -> Metered {
    converse(models, &[&READ_FILE], &[Message::User("Hello".into())]).await
}

/// Gives what a client of this kind makes of `answer`.
async fn ask(kind: &str, answer: Answer) -> Metered {
    greet(&provider(kind, &Server::start(answer).await.url, 60)).await
}

/// Gives each call's id, name and arguments.
fn calls(reply: &Reply) -> Vec<(&str, &str, &str)> {
    reply.calls.iter().map(|call| (call.id.as_str(), call.name.as_str(), call.arguments.as_str())).collect()
}

fn delta(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": null }] })
}

fn finish(reason: &str) -> Value {
    json!({ "choices": [{ "delta": {}, "finish_reason": reason }] })
}

#[derive(Clone)]
struct Answer {
    status: u16,
    headers: String,
    /// Each piece is sent as one HTTP chunk.
    pieces: Vec<Vec<u8>>,
    then: Then,
}

#[derive(Clone, Copy)]
enum Then {
    End,
    Disconnect,
    /// Sends this again and again, until the client hangs up.
    Repeat(&'static str),
}

impl Answer {
    fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: format!("content-type: {content_type}\r\n"),
            pieces: vec![body.into()],
            then: Then::End,
        }
    }

    fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    /// A string is sent as it is, such as `[DONE]`.
    fn events(events: impl IntoIterator<Item = Value>) -> Self {
        let line = |event: Value| format!("data: {}\n\n", event.as_str().map_or_else(|| event.to_string(), Into::into));
        Self::new(200, "text/event-stream", events.into_iter().map(line).collect::<String>())
    }

    fn header(mut self, line: &str) -> Self {
        self.headers += &format!("{line}\r\n");
        self
    }

    fn then(self, then: Then) -> Self {
        Self { then, ..self }
    }

    async fn write(&self, socket: &mut (impl AsyncWriteExt + Unpin)) -> std::io::Result<()> {
        let chunk = |piece: &[u8]| [format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat();
        let Self { status, headers, .. } = self;
        let head = format!("HTTP/1.1 {status} X\r\n{headers}transfer-encoding: chunked\r\nconnection: close\r\n\r\n");
        socket.write_all(head.as_bytes()).await?;
        for piece in self.pieces.iter().filter(|piece| !piece.is_empty()) {
            socket.write_all(&chunk(piece)).await?;
        }
        match self.then {
            Then::End => socket.write_all(&chunk(b"")).await,
            Then::Disconnect => Ok(()),
            Then::Repeat(text) => loop {
                socket.write_all(&chunk(text.as_bytes())).await?;
                tokio::time::sleep(Duration::from_millis(20)).await;
            },
        }
    }
}

/// Gives one answer to every request.
struct Server {
    url: String,
    /// Each request's head, in lower case, and its body.
    requests: Mutex<mpsc::UnboundedReceiver<(String, Value)>>,
    hang_ups: Mutex<mpsc::UnboundedReceiver<()>>,
}

impl Server {
    async fn start(answer: Answer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (received, requests) = mpsc::unbounded_channel();
        let (hung_up, hang_ups) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let mut socket = BufReader::new(socket);
                let mut head = String::new();
                while socket.read_line(&mut head).await.unwrap() > 2 {}
                let head = head.to_lowercase();
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = vec![0; length.unwrap_or(0)];
                socket.read_exact(&mut body).await.unwrap();
                let _ = received.send((head, serde_json::from_slice(&body).unwrap_or_default()));
                if answer.write(&mut socket).await.is_err() {
                    let _ = hung_up.send(());
                }
            }
        });
        Self { url, requests: Mutex::new(requests), hang_ups: Mutex::new(hang_ups) }
    }

    async fn request(&self) -> (String, Value) {
        self.requests.lock().await.recv().await.unwrap()
    }

    async fn has_more_requests(&self) -> bool {
        !self.requests.lock().await.is_empty()
    }
}
