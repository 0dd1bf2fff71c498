//! `forgecrew init`: shows what a repository lacks and, once that is approved, adds it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::forges::repository_name;
use super::{Exit, Installation, find_run, local_repo, local_user, prompt, say, tell};
use crate::engine::{Engine, Forges, new_run_id};
use forgecrew_crew::Run;
use forgecrew_crew::templates::render;
use forgecrew_domain::action::Action;
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::chore::{Adoption, Chore};
use forgecrew_domain::ids::{RepoId, RepoKey, RunId, ThreadId};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::policy::{self, Decision};
use forgecrew_domain::run::{Ending, Overrides, RunKind, RunStart, Task};
use forgecrew_forge::{Forge, Local};
use forgecrew_store::Which;

const PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// The repository on a forge, such as acme/app [default: the one on disk, which gets only files and branches]
    repository: Option<String>,
    /// The repository on disk
    #[arg(long, value_name = "DIR", default_value = ".", conflicts_with = "repository")]
    repo: PathBuf,
    /// Which [forges.NAME] it is on [default: the only one]
    #[arg(long, value_name = "NAME", requires = "repository")]
    forge: Option<String>,
    /// trunk or gitflow [default: the repository's, or else trunk]
    #[arg(long, value_name = "POLICY", value_parser = branch_policy)]
    policy: Option<BranchPolicy>,
    /// Create it, as a private repository, if it is not there
    #[arg(long, requires = "repository")]
    create: bool,
    /// Approve the plan without being asked
    #[arg(long)]
    yes: bool,
}

fn branch_policy(text: &str) -> Result<BranchPolicy, &'static str> {
    let known = BranchPolicy::NAMES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    known.map(|(_, policy)| policy).ok_or("it is trunk or gitflow")
}

pub async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
    let (name, forge, wanted): (String, Arc<dyn Forge>, _) = match &args.repository {
        None => (RepoKey::LOCAL.into(), Arc::new(Local::new()), None),
        Some(given) => {
            installation.load_stored_apps(&installation.store().await?).await?;
            let (name, config) = installation.choose_forge(args.forge.as_ref())?;
            let connection = installation.connection(name, config)?;
            let wanted = repository_name(given, &connection)?;
            (name.clone(), forgecrew_forge::open(config.kind, connection)?, Some(wanted))
        }
    };
    let engine = installation.engine(installation.models(), Forges::from([(name.clone(), forge.clone())])).await?;
    let id = match &wanted {
        None => Some(local_repo(&args.repo)?.0.id),
        Some(wanted) => {
            ensure!(
                engine.serves(&name, wanted).await?,
                "`{wanted}` would not be served. Add it to `allow` of [forges.{name}] first."
            );
            forge.repositories().await?.into_iter().find(|it| it.name.eq_ignore_ascii_case(wanted)).map(|it| it.id)
        }
    };
    let mut repo = RepoKey { forge: name, id: id.clone().unwrap_or(RepoId::new("")) };
    let plan = match (id, wanted) {
        (None, Some(wanted)) if args.create => engine.survey_new(&repo.forge, &wanted, args.policy).await?,
        (None, _) => {
            bail!("The bot cannot write to a repository of that name. Give it access, or add --create to make one.")
        }
        (Some(_), _) => {
            finish_earlier(&engine, &repo).await?;
            engine.survey(&repo, args.policy).await?
        }
    };
    if plan.steps.is_empty() {
        say(&render("comments/upkeep#nothing_to_adopt", ()))?;
        return Ok(Exit::Done);
    }
    let facts = json!({ "plan": plan, "pull": forge.capabilities().markup.pull(), "local": repo.is_local() });
    say(&for_terminal(&render("comments/upkeep#plan", facts)))?;
    if !args.yes {
        if !prompt::has_a_person() {
            tell("\nNothing has changed. To approve this plan, add --yes.");
            return Ok(Exit::Waiting);
        }
        if !prompt::line("\nDo this? [y/N]").await?.is_some_and(|word| ["y", "yes"].contains(&&*word.to_lowercase())) {
            return Ok(Exit::Failed);
        }
    }

    if let Some(created) = create(&engine, start(&repo, forge.as_ref(), plan.clone())).await? {
        repo.id = created;
    }
    let mut tx = engine.store.begin().await?;
    tx.start_cursor(&repo, Timestamp::now().as_second()).await?;
    tx.commit().await?;
    let run = engine.start(start(&repo, forge.as_ref(), plan), None).await?;
    tell("");
    show(&finish(&engine, &run.start.run).await?)
}

fn start(repo: &RepoKey, forge: &dyn Forge, plan: Adoption) -> RunStart {
    RunStart {
        run: new_run_id(),
        kind: RunKind::Chore,
        repo: repo.clone(),
        thread: ThreadId::NONE,
        markup: forge.capabilities().markup,
        requester: local_user(),
        co_author: None,
        task: Task::titled("Set the repository up", local_user()),
        overrides: Overrides::default(),
        chore: Some(Chore::Adopt(plan)),
        consent: true,
        numbering: 0,
        assignment: None,
        subject: None,
        language: None,
    }
}

/// `None` if the plan has no such step.
async fn create(engine: &Engine, start: RunStart) -> Result<Option<RepoId>> {
    let (action, run) = (start.chore.clone().map(|chore| Action::Chore { chore }), Run::new(start));
    match action.and_then(|action| Some(policy::decide(&action, &run.policy_context(run.approval_of(&action))?))) {
        Some(Decision::Allow { permit, .. }) => {
            Ok(engine.create_repository(&run.start.repo.forge, &permit).await?.map(|it| it.id))
        }
        _ => bail!("The policy does not allow this plan."),
    }
}

/// A plan that was approved, and whose process was killed.
async fn finish_earlier(engine: &Engine, repo: &RepoKey) -> Result<()> {
    for run in engine.store.unfinished_runs(repo).await? {
        if run.kind == RunKind::Chore && run.thread == ThreadId::NONE {
            tell("Going on with the plan that was approved last time.");
            show(&finish(engine, &run.run).await?)?;
        }
    }
    Ok(())
}

/// A `serve` that shares the database may take the run first.
async fn finish(engine: &Engine, id: &RunId) -> Result<Run> {
    loop {
        engine.store.reap().await?;
        let run = match engine.store.claim(Which::Run(id)).await? {
            Some(lease) => engine.work(lease, &|_, _| {}, &CancellationToken::new()).await?,
            None => find_run(&engine.store, id.as_str()).await?,
        };
        match &run.outage {
            _ if run.ending.is_some() => return Ok(run),
            Some(outage) => {
                tell(&for_terminal(&format!("{} Trying again.", outage.message)));
                tokio::time::sleep(Duration::from_secs(outage.paused_for.unwrap_or(1))).await;
            }
            None => tokio::time::sleep(PAUSE).await,
        }
    }
}

fn show(run: &Run) -> Result<Exit> {
    let (words, exit) = match &run.ending {
        Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) => (reason.clone(), Exit::Failed),
        _ => (run.report.clone().unwrap_or_default().0, Exit::Done),
    };
    say(&for_terminal(&words))?;
    Ok(exit)
}
