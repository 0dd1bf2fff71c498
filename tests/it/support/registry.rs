//! A registry that takes one token, and notes who asks.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;

use super::bot::Bot;
use super::tls::Authority;
use super::util::{serve, unique};

pub(crate) struct Registry {
    pub url: String,
    pub token: String,
    pub authority: Authority,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    /// `/whoami` repeats the token, as some real ones do.
    pub(crate) async fn start() -> Self {
        let (token, seen, authority) =
            (format!("made-up-{}", unique()), Arc::<Mutex<Vec<String>>>::default(), Authority::new());
        let (wanted, record) = (format!("Bearer {token}"), seen.clone());
        let answer = async move |request: Request| {
            let is_known = request.headers().get("authorization").is_some_and(|it| *it == wanted);
            let who = if is_known { "known" } else { "unknown" };
            record.lock().unwrap().push(format!("{} {} {who}", request.method(), request.uri().path()));
            match request.uri().path() {
                _ if !is_known => (StatusCode::UNAUTHORIZED, String::new()),
                "/whoami" => (StatusCode::OK, format!("{} {wanted}", "x".repeat(100_000))),
                _ => (StatusCode::OK, "the package".into()),
            }
        };
        Self { url: authority.guard(&serve(axum::Router::new().fallback(answer)).await).await, token, authority, seen }
    }

    /// `repository` is such as `work:acme/app`.
    pub(crate) fn grant(&self, bot: &mut Bot, repository: &str) {
        let host = self.url.trim_start_matches("https://");
        bot.env("INDEX_TOKEN", &self.token);
        bot.configure(&format!(
            "registries.index = {{ hosts = '{host}', token_env = 'INDEX_TOKEN', repositories = '{repository}' }}"
        ));
    }

    /// The requests since this was last asked.
    pub(crate) fn seen(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }
}
