//! `forgecrew serve`: webhooks in, workers and the outbox behind them.

use std::io::IsTerminal;
use std::net::TcpListener;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use axum::Router;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::{Exit, Installation, env, tell};
use crate::crew::templates::render;
use crate::domain::sandbox_kind::SandboxKind;
use crate::web::{self, SetUp};

#[derive(clap::Args)]
pub struct Args {
    /// Where to take webhooks
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
}

pub async fn main(mut installation: Installation, Args { listen }: Args) -> Result<Exit> {
    ensure!(
        installation.config.sandbox.kind != SandboxKind::None,
        "`[sandbox] kind = \"none\"` is for local runs only: here it would run other people's commands beside the forge's token. \
         Use auto, bubblewrap or docker."
    );
    let listener = TcpListener::bind(&listen)
        .map_err(|error| anyhow!("Cannot listen on {listen}: {error}. Give another --listen."))?;
    listener.set_nonblocking(true)?;
    let (address, shutdown) = (listener.local_addr()?, on_a_signal()?);
    let filter = EnvFilter::new(env("FORGECREW_LOG").unwrap_or_else(|| "warn,forgecrew=info".into()));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();

    let (models, store) = (installation.models(), Arc::new(installation.store().await?));
    installation.load_stored_apps(&store).await?;
    while let Some((name, config)) = installation.awaiting_set_up() {
        let page = SetUp::new(name, config.url, store.clone(), installation.secret_key(), shutdown.child_token());
        let no_model = models.choose(None).err().map(|error| error.to_string());
        tell(&render("terminal/set_up", serde_json::json!({ "link": page.link(address), "no_model": no_model })));
        let closed = page.closed.clone();
        serve(&listener, page.router(), closed).await?;
        if shutdown.is_cancelled() {
            return Ok(Exit::Done);
        }
        installation.load_stored_apps(&store).await?;
    }
    drop(store);

    let model = models.choose(None)?;
    let engine = Arc::new(installation.engine(models, installation.forges()?).await?);
    engine.begin_listening().await?;
    tracing::info!(%model, database = engine.store.name(), "listening on http://{address}");
    for (name, forge) in &engine.forges {
        match forge.habits().takes_webhooks {
            true => tracing::info!("taking webhooks at http://{address}/webhooks/{name}"),
            false => tracing::info!(
                "polling `{name}` every {:?}, as it has no webhook secret",
                engine.poll_interval(name, forge.as_ref())
            ),
        }
    }
    let (served, ()) =
        tokio::join!(serve(&listener, web::router(engine.clone()), shutdown.clone()), engine.serve(&shutdown));
    served.map(|()| Exit::Done)
}

/// The socket outlives this, so that no webhook is refused between the set-up and the work.
async fn serve(listener: &TcpListener, router: Router, until: CancellationToken) -> Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
    Ok(axum::serve(listener, router).with_graceful_shutdown(until.cancelled_owned()).await?)
}

fn on_a_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let guard = shutdown.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping; unfinished runs go on at the next start");
        drop(guard);
    });
    Ok(shutdown)
}
