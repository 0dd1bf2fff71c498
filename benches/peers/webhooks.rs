//! Webhooks from 64 connections, and memory when idle.

use std::cell::Cell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::bot::Home;
use crate::forge::{Forge, SECRET, delivery, signature};
use crate::{at_least, at_most, millis, percentile, show};

const CONNECTIONS: usize = 64;
const SECONDS: u64 = 5;
const THREADS: u64 = 500;
/// They are signed beforehand, as the sender shares the machine.
const MOST_DELIVERIES: u64 = 150_000;

pub(crate) struct Connection(BufReader<TcpStream>);

impl Connection {
    pub(crate) async fn to(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    async fn send(&mut self, request: &str) -> u16 {
        self.0.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert!(self.0.read_line(&mut head).await.unwrap() > 0, "it hung up");
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        self.0.read_exact(&mut vec![0; length.parse().unwrap()]).await.unwrap();
        head[9..12].parse().unwrap()
    }

    pub(crate) async fn comment(&mut self, thread: u64, id: u64, text: &str) {
        let body = delivery(thread, id, text);
        assert_eq!(self.send(&post("/webhooks/work", &signature(&body), &body)).await, 202);
    }
}

fn post(path: &str, signature: &str, body: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\nx-gitea-event-type: issue_comment\r\n\
         x-github-event: ping\r\nx-hub-signature-256: {signature}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// The answers in a second, and how long each took.
async fn load(port: u16, status: u16, request: impl Fn(u64) -> Option<String>) -> (f64, Vec<f64>) {
    let (began, sent) = (Instant::now(), Cell::new(0));
    let keep_sending = async |_| {
        let (mut connection, mut times) = (Connection::to(port).await, Vec::new());
        while began.elapsed().as_secs() < SECONDS
            && let Some(request) = request(sent.replace(sent.get() + 1))
        {
            let at = Instant::now();
            assert_eq!(connection.send(&request).await, status);
            times.push(millis(at, Instant::now()));
        }
        times
    };
    let times = join_all((0..CONNECTIONS).map(keep_sending)).await.concat();
    (times.len() as f64 / began.elapsed().as_secs_f64(), times)
}

pub(crate) async fn measure() {
    let forge = Forge::start().await;
    let home = Home::serving(&forge.url, &forge, 2);
    let template = delivery(7_000_001, 7_000_002, "I see this too.");
    let (start, rest) = template.split_once("7000002").unwrap();
    let (middle, end) = rest.split_once("7000001").unwrap();
    let body = |number: u64| format!("{start}{number}{middle}{}{end}", 1 + number % THREADS);
    let signatures: Vec<_> = (0..MOST_DELIVERIES).map(|number| signature(&body(number))).collect();
    show("a delivery, KB", template.len() as f64 / 1000.0);

    let peer = home.start(|port| {
        let mut command = home.peer("pr-agent", "uvicorn");
        command.args([
            "pr_agent.servers.github_app:app",
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
            "--log-level",
            "warning",
        ]);
        command.envs([
            ("GITHUB__WEBHOOK_SECRET", SECRET),
            ("GITHUB__BASE_URL", &forge.url),
            ("OPENAI__API_BASE", &forge.url),
        ]);
        command
    });
    let peer = peer.await;
    sleep(Duration::from_secs(2)).await;
    show("pr-agent: idle, MiB", peer.mib("VmRSS"));
    let ping = template.replace("\"action\"", "\"zen\"");
    let ping = post("/api/v1/github_webhooks", &signature(&ping), &ping);
    let (theirs, _) = load(peer.port, 200, |_| Some(ping.clone())).await;
    show("pr-agent: pings a second, not stored", theirs);
    peer.kill().await;

    let server = home.serve().await;
    sleep(Duration::from_secs(3)).await;
    at_most("idle, MiB", server.mib("VmRSS"), 25.0);
    show("  of that, not mapped from files", server.mib("RssAnon"));
    let (health, _) = load(server.port, 200, |_| Some("GET /healthz HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n".into())).await;
    show("/healthz a second", health);
    let request = |number: u64| Some(post("/webhooks/work", signatures.get(number as usize)?, &body(number)));
    let (ours, times) = load(server.port, 202, request).await;
    server.kill().await;
    assert_eq!(home.sql("SELECT COUNT(*) FROM seen WHERE key NOT LIKE 'said:%'").await, times.len() as i64);
    at_least("deliveries a second, all found after SIGKILL", ours, 50.0 * theirs);
    at_most("  99th percentile, ms", percentile(&times, 99), 50.0);
    at_least("  as a percentage of /healthz", 100.0 * ours / health, 8.0);
}
