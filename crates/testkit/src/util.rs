//! Waiting, and reaching what the tests need from outside.

use std::time::{Duration, Instant};

use regex::Regex;

/// Generous, since it is only ever spent on a test that fails.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Asks `probe` until it gives a value. Its error says what there is instead, for the panic.
pub async fn until<T>(awaited: &str, mut probe: impl AsyncFnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match probe().await {
            Ok(value) => return value,
            Err(instead) => assert!(Instant::now() < deadline, "gave up waiting for {awaited}; found:\n{instead}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[track_caller]
pub fn holds(text: &str, words: &[&str]) {
    for words in words {
        assert!(text.contains(words), "{words:?} is not in:\n{text}");
    }
}

/// The text with nothing in it that differs from one test run to the next.
pub fn steady(text: &str, run: &str) -> String {
    [(r"-[0-9a-f]{10}\b", ""), (r"\b[0-9a-f]{7,40}\b", "HASH"), (r"127\.0\.0\.1:\d+", "HOST")]
        .iter()
        .fold(text.replace(run, "RUN"), |text, (from, to)| Regex::new(from).unwrap().replace_all(&text, *to).into())
}

pub fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("this test needs {variable}; see .ci/run"))
}

/// The table that offers a real MCP server to the developer.
pub fn time_server() -> String {
    let program = required("FORGECREW_TEST_MCP_SERVER");
    format!("[mcp.time]\ncommand = ['{program}', '--local-timezone', 'UTC']\nagents = ['developer']")
}

/// Ten hexadecimal digits, for names on a server that tests share, and for made-up secrets.
pub fn unique() -> String {
    format!("{:010x}", getrandom::u64().unwrap() >> 24)
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([])
        .timeout(PATIENCE)
        .build()
        .unwrap()
}

/// Serves on loopback until the test ends, and gives the URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    url
}

/// Below the ports that the kernel hands out, so that no client takes it during a restart. No other test gets it
/// either, in any process, before its server listens: this process keeps the UDP port of that number.
pub fn free_port() -> u16 {
    let ports = std::iter::repeat_with(|| 10_000 + getrandom::u32().unwrap() as u16 % 10_000);
    let claim = |port: u16| {
        let claim = std::net::UdpSocket::bind(("127.0.0.1", port)).ok()?;
        std::net::TcpListener::bind(("127.0.0.1", port)).ok()?;
        std::mem::forget(claim);
        Some(port)
    };
    ports.take(1000).find_map(claim).unwrap()
}
