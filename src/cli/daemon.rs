//! What the three services have in common: a log, a socket, and an orderly end.

use std::io::IsTerminal;
use std::net::TcpListener;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::env;

pub fn start_log() {
    let filter = EnvFilter::new(env("FORGECREW_LOG").unwrap_or_else(|| "warn,forgecrew=info".into()));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();
}

pub fn listen(address: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .map_err(|error| anyhow!("Cannot listen on {address}: {error}. Give another --listen."))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The socket outlives this, so that no webhook is refused between the set-up and the work.
pub async fn serve(listener: &TcpListener, router: Router, until: CancellationToken) -> Result<()> {
    let listener =
        tokio::net::TcpListener::from_std(listener.try_clone()?)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, router).with_graceful_shutdown(until.cancelled_owned()).await?)
}

pub fn on_a_signal(farewell: &'static str) -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let guard = shutdown.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping; {farewell}");
        drop(guard);
    });
    Ok(shutdown)
}

/// With no slash at its end.
pub fn server_address(text: &str) -> Result<String, &'static str> {
    let url = reqwest::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.filter(|url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none());
    Ok(url
        .ok_or("it must start with http:// or https://, and have no login, `?` or `#`")?
        .as_str()
        .trim_end_matches('/')
        .into())
}
