//! `forgecrew documents`: a plan's documents, made again from its log.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Exit, Installation, find_run, print};
use forgecrew_crew::flows::plan::documents;
use forgecrew_domain::plan::DOCUMENTS_FOLDER;
use forgecrew_domain::run::RunKind;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The plan's run
    run: String,
    /// They are written to docs/plans/ in this folder
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let run = find_run(&installation.store().await?, &args.run).await?;
    let id = &run.start.run;
    ensure!(run.start.kind == RunKind::Plan, "Run {id} is no plan. `forgecrew runs` shows each run's kind.");
    let files = run.plan().map(|plan| documents::all(&run, plan)).unwrap_or_default();
    ensure!(!files.is_empty(), "The plan {id} has no brief yet, and so no documents.");
    let folder = args.repo.join(DOCUMENTS_FOLDER);
    fs::create_dir_all(&folder)
        .with_context(|| format!("Could not make {}. Name another --repo.", folder.display()))?;
    for file in files {
        let path = args.repo.join(&file.path);
        fs::write(&path, file.text.as_str()).with_context(|| format!("Could not write {}.", path.display()))?;
        print(path.display())?;
    }
    Ok(Exit::Done)
}
