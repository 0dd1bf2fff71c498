//! `forgecrew reflect`, `learn` and `lessons`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::messages::LessonList;
use super::session::Session;
use super::target::Target;
use super::{Exit, Installation, local_repo, local_user, print, say, tell};
use crate::engine::runtime::logs::{judge_hypothesis, lessons_of, open_hypotheses};
use forgecrew_crew::Render;
use forgecrew_crew::flows::learn::following::title_of;
use forgecrew_domain::ids::{RepoKey, RunId};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::{Overrides, RunKind, RunStart};
use forgecrew_domain::text::plain;

#[derive(clap::Args)]
pub(super) struct Reflect {
    /// A local run that has ended
    run: String,
}

#[derive(clap::Args)]
pub(super) struct Learn {
    /// The repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct Lessons {
    #[command(flatten)]
    target: Target,
    /// Make a hypothesis a lesson
    #[arg(long, value_name = "ID", conflicts_with = "dismiss")]
    accept: Option<String>,
    /// Dismiss a hypothesis, or take a lesson back
    #[arg(long, value_name = "ID")]
    dismiss: Option<String>,
    /// One line of JSON for each lesson
    #[arg(long)]
    json: bool,
}

pub(super) async fn reflect(installation: Installation, args: Reflect) -> Result<Exit> {
    let session = Session::open(&installation, installation.models()).await?;
    let run = session.find(&args.run).await?;
    ensure!(run.status().has_ended(), "Run {} has not ended yet.", run.start.run);
    run_retrospective(&session, run.start.repo, RunKind::Reflect, Some(run.start.run)).await
}

pub(super) async fn learn(installation: Installation, args: Learn) -> Result<Exit> {
    let session = Session::open(&installation, installation.models()).await?;
    run_retrospective(&session, local_repo(&args.repo)?.0, RunKind::Learn, None).await
}

async fn run_retrospective(
    session: &Session<'_>,
    repo: RepoKey,
    kind: RunKind,
    subject: Option<RunId>,
) -> Result<Exit> {
    let start = Session::describe(repo, kind, None, title_of(kind), Overrides::default())?;
    let run = session.begin(RunStart { subject, ..start }).await?;
    session.report(&session.follow(&run).await?, false).await
}

pub(super) async fn lessons(mut installation: Installation, args: Lessons) -> Result<Exit> {
    let (engine, repo) = args.target.open(&mut installation).await?;
    if let Some(id) = args.accept.as_ref().or(args.dismiss.as_ref()) {
        let judged = judge_hypothesis(
            &engine.store,
            &repo,
            &id.trim().to_lowercase(),
            args.accept.is_some(),
            &local_user().login,
        )
        .await?;
        let (_, event) = judged.with_context(|| format!("This repository has no hypothesis `{id}`."))?;
        let mut tx = engine.store.begin().await?;
        tx.append_for_repo(&repo, &[event]).await?;
        tx.commit().await?;
        tell(if args.accept.is_some() { "Accepted." } else { "Dismissed." });
    }
    let lessons = lessons_of(&engine.store, &repo).await?;
    if args.json {
        lessons.iter().try_for_each(|it| print(plain(it)))?;
    } else {
        let open = open_hypotheses(&engine.store, &repo).await?;
        say(&for_terminal(&LessonList { lessons: &lessons, open: &open }.render()))?;
    }
    Ok(Exit::Done)
}
