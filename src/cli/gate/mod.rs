//! `forgecrew gate`: the gates on a checkout's HEAD, with no server.

mod formats;
mod github;
mod messages;
mod report;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use self::messages::{GateList, NobodyApproves};
pub(super) use self::report::Report;
use super::run::Choices;
use super::session::Session;
use super::{Exit, Installation, local_repo, print, prompt, say, tell};
use crate::engine::repositories::settings::{settings_at, settings_on_disk};
use forgecrew_config::RepoConfig;
use forgecrew_config::SettingsFile;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::run::{Choice, Head, Input, Overrides, RunKind};
use forgecrew_domain::text::plain;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The branch or commit that the change is meant for; the settings are read there
    #[arg(long, value_name = "REF", required_unless_present = "list")]
    base: Option<String>,
    /// The repository; its HEAD is checked
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Show the gates and run none [without --base: as the file on disk sets them]
    #[arg(long)]
    list: bool,
    /// Gates that are not to run, such as `review`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    skip: Vec<String>,
    /// What the change is for, for the reviewers [default: HEAD's message]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    description: Option<String>,
    #[command(flatten)]
    choices: Choices,
    /// With no sandbox, let the reviewers run commands without asking
    #[arg(long)]
    autopilot: bool,
    /// Print the result as one line of JSON
    #[arg(long, help_heading = "Reports")]
    json: bool,
    /// Write that JSON to a file
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    json_file: Option<PathBuf>,
    /// Write the findings as SARIF 2.1.0
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    sarif: Option<PathBuf>,
    /// Write the findings as GitLab's code-quality report
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    code_quality: Option<PathBuf>,
    /// Print annotations, and add to the step's summary and outputs, for GitHub Actions
    #[arg(long, help_heading = "Reports", conflicts_with = "json")]
    github: bool,
}

pub(super) async fn main(installation: impl FnOnce() -> Result<Installation>, args: Args) -> Result<Exit> {
    let (key, found) = local_repo(&args.repo)?;
    if args.list {
        return list(&found.root, &args);
    }
    let base = args.base.clone().expect("clap requires --base without --list");
    if found.dirty {
        tell("The gates check HEAD. They will not see your uncommitted changes.");
    }
    let skip = args.skip.iter().map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).collect();
    let overrides = Overrides { skip, autopilot: args.autopilot, ..args.choices.overrides()? };
    let commit = forgecrew_git::resolve_in(&found.root, "HEAD")?;
    let description = match args.description.as_ref().filter(|text| !text.trim().is_empty()) {
        Some(text) => text.clone(),
        None => forgecrew_git::message_in(&found.root, &commit)?,
    };
    // A report that cannot be written should not cost a review, and an old one must not pass for this run's.
    for file in [&args.json_file, &args.sarif, &args.code_quality].into_iter().flatten() {
        write(file, "")?;
    }

    let installation = installation()?.with_stored_keys().await?;
    let session = Session::open(&installation, installation.models()).await?;
    let head = Head { commit, reference: "HEAD".into(), base, branch: None };
    let id = session.start(key, RunKind::Review, Some(head), &description, overrides).await?;
    let run = follow(&session, &id).await?;

    let report = Report::of(&run, &installation);
    let files = [
        (&args.json_file, report.json()),
        (&args.sarif, formats::sarif(&report)),
        (&args.code_quality, formats::code_quality(&report)),
    ];
    for (file, content) in files {
        if let Some(file) = file {
            write(file, &format!("{content}\n"))?;
        }
    }
    let exit = report.show(args.json)?;
    if args.github {
        github::publish(&report, &installation.scrubber)?;
    }
    Ok(exit)
}

/// With nobody there to ask, a reviewer does without the command or the tool that it wanted.
async fn follow(session: &Session<'_>, id: &RunId) -> Result<Run> {
    loop {
        let run = session.follow(id).await?;
        let Some(card) = run.approvals.open_card() else { return Ok(run) };
        if prompt::has_a_person() || !matches!(card.action, Action::Command { .. } | Action::Mcp { .. }) {
            return Ok(run);
        }
        let choice = Choice::Deny { reason: NobodyApproves.render() };
        session.engine.send(id, &Input::Answer(prompt::answer(&run, Some(card.id), choice))).await?;
    }
}

fn list(root: &Path, args: &Args) -> Result<Exit> {
    let file = root.join(RepoConfig::FILE);
    let config = match &args.base {
        Some(base) => settings_at(root, base)?,
        None if file.exists() => settings_on_disk(root, &SettingsFile::load(&file)?)?,
        None => RepoConfig::default(),
    };
    if args.json {
        config.gates.iter().try_for_each(|gate| print(plain(gate)))?;
    } else {
        let width = config.gates.iter().map(|gate| gate.name.len()).max();
        say(&GateList { gates: &config.gates, width }.render())?;
    }
    Ok(Exit::Done)
}

fn write(file: &Path, content: &str) -> Result<()> {
    let explain = |error| anyhow::anyhow!("{} cannot be written: {error}", file.display());
    fs::create_dir_all(file.parent().context("A report needs a file's name.")?).map_err(explain)?;
    fs::write(file, content).map_err(explain)
}
