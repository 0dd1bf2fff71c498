//! `forgecrew runner`: runs a server's commands on this machine, paired by a person or as a CI job.

mod device;
mod messages;
mod systemd;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use self::device::{BaseFolder, Device};
use self::messages::{Paired, PairingCode};
use super::{Exit, Installation, daemon, env, print, tell};
use forgecrew_config::{SandboxConfig, SandboxKind};
use forgecrew_crew::Render;
use forgecrew_domain::environment::Segment;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_plumbing::random;
use forgecrew_sandbox::runner::{Connection, Ended, Hello, Job, PROTOCOL, Welcome, Worker};

const ID_TOKEN_VARIABLE: &str = "FORGECREW_ID_TOKEN";
const PAUSE: Duration = Duration::from_secs(1);
/// For a server that has never answered, this many tries are enough to tell a slip in its address.
const FIRST_TRIES: u32 = 3;
const JOBS_TRIES: u32 = 60;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where `forgecrew serve` answers; needed only the first time
    #[arg(long, value_name = "URL", value_parser = daemon::server_address)]
    server: Option<String>,
    /// The repository in which it is to be paired; needed only until it is
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// The one folder in which it works, and keeps its key [default: runner in the data folder]
    #[arg(long, value_name = "DIR")]
    base: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// Allow http:// to another machine, where anyone on the way can read the code and the key
    #[arg(long)]
    allow_http: bool,
    /// Print a systemd unit that starts it with these options
    #[arg(long)]
    systemd: bool,
    /// As a CI job: serve this run and exit, with the forge's OIDC token in FORGECREW_ID_TOKEN
    #[arg(long, value_name = "RUN", requires = "server", conflicts_with_all = ["systemd", "mirror"])]
    job: Option<Segment>,
}

/// A start with none of these takes those of the last start.
#[derive(Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
struct Options {
    /// What it is called in threads [default: this machine's name]
    #[arg(long)]
    name: Option<Segment>,
    /// What a repository's `labels` can ask for
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<Segment>,
    /// auto (both that work here), bubblewrap or docker
    #[arg(long, value_name = "KIND")]
    sandbox: Option<SandboxKind>,
    /// Copy finished work into this folder; nothing there is ever deleted
    #[arg(long, value_name = "DIR")]
    mirror: Option<PathBuf>,
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let folder = std::path::absolute(args.base.clone().unwrap_or_else(|| installation.data_dir.join("runner")))?;
    let stored = device::load(&folder)?;
    // A CI job proves who it is with its token, and takes no stored key.
    let stored = if args.job.is_some() { None } else { stored };
    let is_known = stored.is_some();
    let device = device_for(&args, stored, &folder)?;
    if args.systemd {
        print(systemd::unit(&installation, &args, &device, &folder)?)?;
        return Ok(Exit::Done);
    }

    let job = args.job.map(ci_job).transpose()?;
    let base = BaseFolder::open(&folder)?;
    let Options { name, labels, sandbox, mirror } = device.options.clone();
    let config =
        SandboxConfig { kind: sandbox.unwrap_or(installation.config.sandbox.kind), ..installation.config.sandbox };
    if is_known {
        base.save_device(&device)?;
    }
    let worker = Arc::new(Worker::new(&base.folder, config, mirror).await?);
    let offers = worker.capabilities().into_iter().filter_map(|it| it.parse().ok()).chain(labels).collect();
    let session = random::id(16).parse().map_err(anyhow::Error::msg)?;
    let hello = Hello {
        protocol: PROTOCOL,
        name: name.unwrap_or_else(machine_name),
        offers,
        session,
        target: args.repo.unwrap_or_default().trim_matches('/').into(),
        job,
    };
    let connection = Arc::new(Connection::new(device.server.clone(), device.key.as_str().into())?);
    let shutdown = daemon::on_a_signal("its runs go on elsewhere, or when it is back")?;
    daemon::start_log()?;

    worker.release_sandboxes(false).await?;
    let work = async {
        join(&connection, &hello, is_known, || if hello.job.is_none() { base.save_device(&device) } else { Ok(()) })
            .await?;
        tokio::select! {
            served = connection.serve(&worker, &hello) => anyhow::Ok(served?),
            () = connection.collect_garbage_forever(&worker) => Ok(()),
        }
    };
    let ended = shutdown.run_until_cancelled(work).await;
    if ended.is_none() {
        connection.goodbye(&hello.session).await;
    }
    let is_cut_off = matches!(&ended, Some(Err(error)) if matches!(error.downcast_ref(), Some(Ended::CutOff(_))));
    worker.release_sandboxes(is_cut_off || hello.job.is_some()).await?;
    match ended {
        Some(Err(error)) if is_cut_off && hello.job.is_none() => {
            base.forget_device()?;
            Err(anyhow!(
                "{error} Its copies of the code are deleted. To pair it anew, start it with --server {}",
                device.server
            ))
        }
        Some(Err(error)) => Err(error),
        Some(Ok(())) | None => Ok(Exit::Done),
    }
}

/// Gives the stored device, or a new one, with the options of this start.
fn device_for(args: &Args, stored: Option<Device>, folder: &Path) -> Result<Device> {
    let mut device = match stored {
        Some(device) => device,
        None => Device::new(args.server.clone().context("Say with --server where `forgecrew serve` answers.")?),
    };
    ensure!(
        args.server.as_ref().is_none_or(|server| *server == device.server),
        "The runner in {} belongs to {}. For another server, give another --base.",
        folder.display(),
        device.server
    );
    ensure!(
        args.allow_http || is_private_enough(&device.server),
        "Over http://, anyone on the way could read the code and take this runner's key. Use https://, or give --allow-http."
    );
    if args.options != Options::default() {
        device.options = args.options.clone();
    }
    if let Some(mirror) = &mut device.options.mirror {
        let real = mirror.canonicalize().ok().filter(|it| it.is_dir());
        *mirror =
            real.with_context(|| format!("--mirror names {}, which is no folder. Make it first.", mirror.display()))?;
    }
    Ok(device)
}

fn ci_job(run: Segment) -> Result<Job> {
    let token = env(ID_TOKEN_VARIABLE).unwrap_or_default();
    ensure!(!token.trim().is_empty(), "{ID_TOKEN_VARIABLE} is not set.");
    Ok(Job { run, id_token: token.trim().into() })
}

/// Returns once the runner is paired. The key is saved when the server first answers.
async fn join(
    connection: &Connection,
    hello: &Hello,
    mut is_known: bool,
    save_key: impl Fn() -> Result<()>,
) -> Result<()> {
    let most_tries = if hello.job.is_some() { JOBS_TRIES } else { FIRST_TRIES };
    let mut tries = 0;
    let mut last_notice = String::new();
    loop {
        tries += 1;
        let welcome = connection.hello(hello).await;
        if welcome.is_ok() && !is_known {
            is_known = true;
            save_key()?;
        }
        let notice = match welcome {
            Ok(Welcome::Paired { id, repos }) => {
                let offers = hello.offers.iter().map(Segment::as_str).collect();
                tell(&for_terminal(&Paired { name: hello.name.as_str(), id: &id, repos: &repos, offers }.render()));
                return Ok(());
            }
            Ok(Welcome::Unpaired { code }) => {
                if hello.target.is_empty() {
                    bail!("This runner is not paired yet. Say with --repo OWNER/NAME which repository it is to serve.");
                }
                PairingCode { code: &code, repo: &hello.target }.render().to_string()
            }
            Err(error @ Ended::Unreachable(_)) if is_known || tries < most_tries => format!("{error} Trying again."),
            Err(error) => return Err(error.into()),
        };
        if notice != last_notice {
            tell(&for_terminal(&notice));
            last_notice = notice;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn is_private_enough(server: &str) -> bool {
    let host =
        reqwest::Url::parse(server).ok().and_then(|url| Some(url.host_str()?.trim_matches(['[', ']']).to_owned()));
    let is_loopback =
        |host: String| host == "localhost" || host.parse().is_ok_and(|it: std::net::IpAddr| it.is_loopback());
    server.starts_with("https://") || host.is_some_and(is_loopback)
}

fn machine_name() -> Segment {
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    name.split('.').next().and_then(|name| name.parse().ok()).or("runner".parse().ok()).expect("the last is a segment")
}
