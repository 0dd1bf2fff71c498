//! Waiting, and reaching what the tests need from outside.

use std::time::{Duration, Instant};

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

pub fn required(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("this test needs {variable}; see .ci/run"))
}

/// Ten hexadecimal digits, for names on a server that tests share, and for made-up secrets.
pub fn unique() -> String {
    format!("{:010x}", getrandom::u64().unwrap() >> 24)
}

pub fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

/// Serves on loopback until the test ends, and gives the URL.
pub async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
    url
}
