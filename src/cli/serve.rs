//! `forgecrew serve`: webhooks in, workers and the outbox behind them.

use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::{Exit, Installation, env};
use crate::domain::sandbox_kind::SandboxKind;
use crate::web;

#[derive(clap::Args)]
pub struct Args {
    /// Where to take webhooks
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
}

pub async fn main(installation: Installation, Args { listen }: Args) -> Result<Exit> {
    let config = &installation.config;
    ensure!(
        !config.forges.is_empty(),
        "There is no forge to serve. Add a [forges.NAME] table to forgecrew.toml, as docs/gitea.md shows."
    );
    ensure!(
        config.sandbox.kind != SandboxKind::None,
        "`[sandbox] kind = \"none\"` is for local runs only: here it would run other people's commands beside the forge's token. \
         Use auto, bubblewrap or docker."
    );
    let models = installation.models();
    let model = models.choose(None)?;
    let engine = Arc::new(installation.engine(models, installation.forges()?).await?);
    let listener = TcpListener::bind(&listen)
        .await
        .map_err(|error| anyhow!("Cannot listen on {listen}: {error}. Give another --listen."))?;
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let filter = EnvFilter::new(env("FORGECREW_LOG").unwrap_or_else(|| "warn,forgecrew=info".into()));
    tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr).init();
    let address = listener.local_addr()?;
    for name in engine.forges.keys() {
        tracing::info!(%model, database = engine.store.name(), "taking webhooks at http://{address}/webhooks/{name}");
    }

    let shutdown = CancellationToken::new();
    let http =
        axum::serve(listener, web::router(engine.clone())).with_graceful_shutdown(shutdown.clone().cancelled_owned());
    let signalled = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping; unfinished runs go on at the next start");
        shutdown.cancel();
    };
    let (served, (), ()) = tokio::join!(http, engine.serve(&shutdown), signalled);
    served?;
    Ok(Exit::Done)
}
