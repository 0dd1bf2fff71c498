//! What the three services have in common: a log, a socket, and an orderly end.

use std::io::{self, IsTerminal, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{PoisonError, RwLock};

use anyhow::{Result, anyhow, bail};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::env;
use forgecrew_domain::secrets::Scrubber;

static SCRUBBER: RwLock<Option<Scrubber>> = RwLock::new(None);

/// Standard error, without the installation's secrets. Each line of the log is one write.
struct Scrubbed;

impl Write for Scrubbed {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        let scrubber = SCRUBBER.read().unwrap_or_else(PoisonError::into_inner);
        io::stderr().write_all(scrubber.as_ref().map_or(text.clone(), |it| it.known(&text)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) fn start_log() -> Result<()> {
    let levels = env("FORGECREW_LOG").unwrap_or_else(|| "warn,forgecrew=info".into());
    let log = tracing_subscriber::fmt().with_target(false).with_writer(|| Scrubbed);
    match env("FORGECREW_LOG_FORMAT").unwrap_or_default().trim().to_lowercase().as_str() {
        "" | "text" => log.with_env_filter(levels).with_ansi(io::stderr().is_terminal()).init(),
        "json" => {
            log.with_env_filter(levels + ",trace_ids=info").json().flatten_event(true).with_span_list(false).init()
        }
        _ => bail!("FORGECREW_LOG_FORMAT must be `text` or `json`."),
    }
    Ok(())
}

pub(super) fn keep_out_of_the_log(scrubber: &Scrubber) {
    *SCRUBBER.write().unwrap_or_else(PoisonError::into_inner) = Some(scrubber.clone());
}

pub(super) fn listen(address: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address)
        .map_err(|error| anyhow!("Cannot listen on {address}: {error}. Give another --listen."))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// The socket outlives this, so that no webhook is refused between the set-up and the work.
pub(super) async fn serve(listener: &TcpListener, router: Router, until: CancellationToken) -> Result<()> {
    let listener =
        tokio::net::TcpListener::from_std(listener.try_clone()?)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = router.into_make_service_with_connect_info::<SocketAddr>();
    Ok(axum::serve(listener, router).with_graceful_shutdown(until.cancelled_owned()).await?)
}

pub(super) fn on_a_signal(farewell: &'static str) -> Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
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

/// Parses the address of a server, and drops the slash at its end.
pub(super) fn server_address(text: &str) -> Result<String, &'static str> {
    let url = reqwest::Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.filter(|url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none());
    let url = url.ok_or("it must start with http:// or https://, and have no login, `?` or `#`")?;
    Ok(url.as_str().trim_end_matches('/').into())
}
