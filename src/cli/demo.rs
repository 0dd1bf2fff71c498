//! `forgecrew demo`: the real fix flow, on a small project that is bundled in the binary.

use anyhow::Result;
use include_dir::{Dir, include_dir};

use super::messages::DemoIntroduction;
use super::session::Session;
use super::{Exit, Installation, local_repo, tell};
use forgecrew_crew::Render;
use forgecrew_domain::environment::Mode;
use forgecrew_domain::run::{Overrides, RunKind};
use forgecrew_domain::sandbox_kind::SandboxKind;
use forgecrew_llm::Models;
use forgecrew_plumbing::random;
use forgecrew_sandbox::{Sandboxes, Wanted};

static PROJECT: Dir = include_dir!("$CARGO_MANIFEST_DIR/demo/project");
const REPORT: &str = include_str!("../../demo/report.md");
const REPLIES: &str = include_str!("../../demo/replies.jsonl");

#[derive(clap::Args)]
pub(super) struct Args {
    /// auto, bubblewrap, docker, or none (commands run on this machine)
    #[arg(long, value_name = "KIND")]
    sandbox: Option<SandboxKind>,
    /// Replay the recorded replies even if a model is configured
    #[arg(long)]
    replay: bool,
    /// End with one line of JSON on standard output
    #[arg(long)]
    json: bool,
}

pub(super) async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
    let configured = installation.models();
    let replay = args.replay || !configured.is_configured();
    let models = if replay { Models::replay("demo", REPLIES)? } else { configured };
    if replay {
        let config = &mut installation.config;
        config.models = Default::default();
        config.fallback_model = None;
        config.router_model = None;
        config.mcp.clear();
    }
    let sandbox = match args.sandbox {
        Some(kind) => kind,
        None if replay => sandbox_for_replay(&installation).await,
        None => installation.config.sandbox.kind,
    };
    let session = Session::open(&installation, models).await?;

    let folder = installation.data_dir.join(format!("demo-{}", random::id(4)));
    let files = PROJECT.files().chain(PROJECT.dirs().flat_map(Dir::files));
    let files: Vec<_> = files.filter_map(|file| Some((file.path().to_str()?, file.contents()))).collect();
    forgecrew_git::init_with(&folder, &files)?;
    tell(&format!("{}\n", DemoIntroduction { replay, report: REPORT }.render()));

    // Outside a sandbox, a live model has to ask before each command.
    let autopilot = replay || sandbox != SandboxKind::None;
    let overrides = Overrides { sandbox: Some(sandbox), autopilot, ..Overrides::default() };
    let run = session.start(local_repo(&folder)?.0, RunKind::Fix, None, REPORT, overrides).await?;
    session.report(&session.follow(&run).await?, args.json).await
}

/// The recorded commands are our own, so they may run where there is no sandbox.
async fn sandbox_for_replay(installation: &Installation) -> SandboxKind {
    let sandboxes = Sandboxes::new(installation.data_dir.join("sites"), installation.config.sandbox.clone());
    match sandboxes.choose(Mode::Host, SandboxKind::Bubblewrap, &Wanted::default()).await {
        Ok(_) => SandboxKind::Bubblewrap,
        Err(_) => SandboxKind::None,
    }
}
