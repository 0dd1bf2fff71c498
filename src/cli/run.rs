//! `forgecrew run`: a fix or a plan in a repository on disk.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::session::Session;
use super::{Exit, Installation, local_key, tell};
use forgecrew_domain::language::Language;
use forgecrew_domain::money::Micros;
use forgecrew_domain::run::{Overrides, RunKind};
use forgecrew_domain::sandbox_kind::SandboxKind;
use forgecrew_domain::text::Text;
use forgecrew_git::{LocalRepo, RepoError};

#[derive(clap::Args)]
pub(super) struct Args {
    /// What to do, in your own words
    #[arg(required_unless_present = "resume", conflicts_with = "resume")]
    task: Option<String>,
    /// The repository; work starts from its HEAD
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Take it from an idea through a brief, a backlog and an architecture; the repository may be empty
    #[arg(long, conflicts_with = "resume")]
    plan: bool,
    #[command(flatten)]
    choices: Choices,
    /// Do not ask before creating the branch or, with no sandbox, before a command
    #[arg(long)]
    autopilot: bool,
    /// End with one line of JSON on standard output
    #[arg(long)]
    json: bool,
    /// Go on with a run that waits, was stopped or crashed
    #[arg(long, value_name = "RUN")]
    resume: Option<String>,
    /// With --resume: answer the agent's question, or give it a hint
    #[arg(long, value_name = "TEXT", requires = "resume")]
    say: Option<String>,
}

/// What a person may choose for one run, in place of the settings.
#[derive(clap::Args)]
pub(super) struct Choices {
    /// The test command [default: from .crew/config.toml, or detected]
    #[arg(long, value_name = "CMD")]
    test: Option<String>,
    /// The model [default: from forgecrew.toml, or by which vendor's key is set]
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// auto, bubblewrap, docker, broker, or none (commands run on this machine)
    #[arg(long, value_name = "KIND")]
    sandbox: Option<SandboxKind>,
    /// The most that the task may cost [default: 5]
    #[arg(long, value_name = "USD", value_parser = budget)]
    budget: Option<Micros>,
    /// The language that agents write in, such as pt-BR [default: from .crew/config.toml, or English]
    #[arg(long, value_name = "TAG")]
    language: Option<Language>,
}

impl Choices {
    pub(super) fn overrides(&self) -> Result<Overrides> {
        ensure!(
            self.test.as_ref().is_none_or(|test| !test.trim().is_empty()),
            "--test is empty. Give the command that runs the tests."
        );
        Ok(Overrides {
            test: self.test.as_deref().map(Text::from),
            model: self.model.clone(),
            sandbox: self.sandbox,
            budget: self.budget,
            language: self.language.clone(),
            ..Overrides::default()
        })
    }
}

fn budget(usd: &str) -> Result<Micros, &'static str> {
    Micros::parse(usd).ok_or("give an amount in dollars, such as 2.50")
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let overrides = Overrides { autopilot: args.autopilot, ..args.choices.overrides()? };
    let session = Session::open(&installation, installation.models()).await?;
    let run = match args.resume {
        Some(id) => session.resume(&id, args.say, overrides).await?,
        None => {
            let found = match forgecrew_git::discover(&args.repo) {
                Err(RepoError::NoCommits(root)) if args.plan => LocalRepo { root, dirty: false },
                found => found?,
            };
            let repo = local_key(&found.root)?;
            let kind = if args.plan { RunKind::Plan } else { RunKind::Fix };
            if found.dirty {
                tell(
                    "The crew works from HEAD. It will not see your uncommitted changes, to code or to .crew/config.toml.",
                );
            }
            session.start(repo, kind, None, &args.task.unwrap_or_default(), overrides).await?
        }
    };
    let run = session.follow(&run).await?;
    session.report(&run, args.json).await
}
