//! `forgecrew broker`: the process that holds the Docker socket. It reads no settings file and no database.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Error, Result};
use tokio_util::sync::CancellationToken;

use super::{Exit, daemon, env};
use forgecrew_config::BROKER_TOKEN_VARIABLE;
use forgecrew_sandbox::broker::{Broker, Roots, Token};

#[derive(clap::Args)]
#[command(after_help = "It takes the token that it shares with the server from FORGECREW_BROKER_TOKEN.")]
pub(super) struct Args {
    /// Where to take the server's requests
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8090")]
    listen: String,
    /// Where `forgecrew serve` answers
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:8080", value_parser = daemon::server_address)]
    server: String,
    /// For the mode `container`: the folder `sites` in the server's data folder
    #[arg(long, value_name = "DIR")]
    managed_root: Option<PathBuf>,
    /// For the mode `mounted`: the folder that the server's `mounted_root` names
    #[arg(long, value_name = "DIR")]
    mounted_root: Option<PathBuf>,
    /// Certificates of authorities to trust, besides the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Build repositories' Dockerfiles, which run as root and with the engine's network
    #[arg(long)]
    builds: bool,
}

pub(super) async fn main(args: Args) -> Result<Exit> {
    let token = env(BROKER_TOKEN_VARIABLE).with_context(|| {
        format!("{BROKER_TOKEN_VARIABLE} is not set. Make a token with `openssl rand -hex 32`, and give it to the server too.")
    })?;
    let token = Token::new(token.trim().into()).map_err(Error::msg)?;
    let roots = Roots::new(args.managed_root.as_deref(), args.mounted_root.as_deref()).map_err(Error::msg)?;
    if let Some(ca_file) = &args.ca_file {
        super::installation::trust(ca_file)?;
    }
    let broker = Arc::new(Broker::new(token, args.server, roots, args.builds)?);
    let listener = daemon::listen(&args.listen)?;
    let shutdown = daemon::on_a_signal("the containers end too")?;
    daemon::start_log()?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    // Commands are not waited for. Their runs go on from the last checkpoint.
    tokio::select! {
        served = daemon::serve(&listener, broker.clone().router(), CancellationToken::new()) => served?,
        () = broker.run_background_tasks() => {}
        () = shutdown.cancelled() => {}
    }
    Ok(Exit::Done)
}
