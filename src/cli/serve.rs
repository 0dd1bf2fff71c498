//! `forgecrew serve`: webhooks in, workers and the outbox behind them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::daemon::{self, serve};
use super::messages::SetUpLink;
use super::{Exit, Installation, env, tell};
use crate::engine::runtime::service;
use crate::web::{self, Auth, SetUp};
use forgecrew_config::Collector;
use forgecrew_crew::Render;
use forgecrew_domain::sandbox_kind::SandboxKind;
use forgecrew_sandbox::broker::Token;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to take webhooks, and to serve the status page
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
}

pub(super) async fn main(mut installation: Installation, Args { listen }: Args) -> Result<Exit> {
    ensure!(
        installation.config.sandbox.kind != SandboxKind::None,
        "`[sandbox] kind = \"none\"` is for local runs only: here it would run other people's commands beside the forge's token. \
         Use auto, bubblewrap, docker, broker or runner."
    );
    let token = installation.config.sandbox.broker.as_ref().map(|broker| broker.token(&env)).transpose()?;
    let token = token.map(Token::new).transpose().map_err(anyhow::Error::msg)?;
    let listener = daemon::listen(&listen)?;
    let address = listener.local_addr()?;
    let shutdown = daemon::on_a_signal("unfinished runs go on at the next start")?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    daemon::start_log()?;
    installation.config.collector = Collector::from_env(&env)?;
    let auth = Auth::new(&installation.config, &env)?;

    let models = installation.models();
    let store = Arc::new(installation.store().await?);
    installation.load_stored_apps(&store).await?;
    daemon::keep_out_of_the_log(&installation.scrubber);
    let catalog = store.catalog().await?;
    while let Some((name, config)) = installation.awaiting_set_up() {
        let page = SetUp::new(name, config.url, store.clone(), installation.secret_key(), shutdown.child_token());
        let no_model = models.choose(None, &catalog).err().map(|error| error.to_string());
        tell(&SetUpLink { link: page.link(address), no_model }.render());
        let closed = page.closed.clone();
        serve(&listener, page.router(), closed).await?;
        if shutdown.is_cancelled() {
            return Ok(Exit::Done);
        }
        installation.load_stored_apps(&store).await?;
    }
    drop(store);
    daemon::keep_out_of_the_log(&installation.scrubber);

    let model = models.choose(None, &catalog)?;
    let engine = Arc::new(installation.engine(models, installation.forges()?).await?);
    engine.intake.begin_listening().await?;
    tracing::info!(%model, database = engine.store.name(), "listening on http://{address}");
    for (name, forge) in engine.forges.iter() {
        if forge.capabilities().takes_webhooks {
            tracing::info!("taking webhooks at http://{address}/webhooks/{name}");
        } else {
            let interval = engine.intake.poll_interval(name, forge);
            tracing::info!("polling `{name}` every {interval:?}, as it has no webhook secret");
        }
    }
    let cut_off = CancellationToken::new();
    let done = CancellationToken::new();
    let drain = async {
        shutdown.cancelled().await;
        // Someone at a terminal does not want to wait.
        timeout(Duration::from_secs(engine.config.drain_seconds), interrupt.recv()).await.ok();
        cut_off.cancel();
    };
    // Runners and the broker need the routes until the last step is over.
    let work = async {
        service::serve(&engine, &shutdown, &cut_off).await;
        done.cancel();
    };
    let routes = serve(&listener, web::router(engine.clone(), token, auth), done.clone());
    let (served, ..) = tokio::join!(routes, work, done.run_until_cancelled(drain));
    served.map(|()| Exit::Done)
}
