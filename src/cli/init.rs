//! `forgecrew init`: shows what a repository lacks and, once that is approved, adds it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::find_commands::offer_a_search;
use super::forges::{repository_name, single_forge};
use super::messages::InitPlan;
use super::{Exit, Installation, find_run, local_repo, local_user, prompt, say, tell};
use crate::engine::Engine;
use crate::engine::runtime::logs::new_run_id;
use crate::engine::runtime::worker::{self, Lane};
use crate::engine::steps::chore::set_up_repository::{create_repository, lacks_a_test_command, survey, survey_new};
use forgecrew_crew::commands::replies::NothingToSetUp;
use forgecrew_crew::{Render, Run};
use forgecrew_domain::action::Action;
use forgecrew_domain::branches::BranchPolicy;
use forgecrew_domain::chore::{Adoption, Chore};
use forgecrew_domain::ids::{RepoId, RepoKey, RunId, ThreadId};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::policy::{self, Decision};
use forgecrew_domain::run::{Ending, RunKind, RunStart, Task};
use forgecrew_forge::{Forge, Local};
use forgecrew_store::Which;

const PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub(super) struct Args {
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
    /// If no test command is detected, have an agent find one. This calls a model
    #[arg(long, conflicts_with = "repository")]
    agent: bool,
    /// Approve the plan without being asked
    #[arg(long)]
    yes: bool,
}

fn branch_policy(text: &str) -> Result<BranchPolicy, &'static str> {
    let known = BranchPolicy::NAMES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    known.map(|(_, policy)| policy).ok_or("it is trunk or gitflow")
}

pub(super) async fn main(mut installation: Installation, args: Args) -> Result<Exit> {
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
    let engine = installation.engine(installation.models(), single_forge(&name, forge.clone())).await?;
    let id = match &wanted {
        None => Some(local_repo(&args.repo)?.0.id),
        Some(wanted) => {
            ensure!(
                engine.intake.serves(&name, wanted).await?,
                "`{wanted}` would not be served. Add it to `allow` of [forges.{name}] first."
            );
            forge.repositories().await?.into_iter().find(|it| it.name.eq_ignore_ascii_case(wanted)).map(|it| it.id)
        }
    };
    let mut repo = RepoKey { forge: name, id: id.clone().unwrap_or(RepoId::new("")) };
    let mut plan = match (id, wanted) {
        (None, Some(wanted)) if args.create => survey_new(&engine, &repo.forge, &wanted, args.policy).await?,
        (None, _) => {
            bail!("The bot cannot write to a repository of that name. Give it access, or add --create to make one.")
        }
        (Some(_), _) => {
            finish_earlier(&engine, &repo).await?;
            survey(&engine, &repo, args.policy).await?
        }
    };
    if plan.steps.is_empty() {
        say(&NothingToSetUp.render())?;
        return Ok(Exit::Done);
    }
    // `--yes` approves the plan, and is no answer to a question about money.
    if repo.is_local() && (args.agent || !args.yes) && lacks_a_test_command(&engine, &repo, &plan).await? {
        let trouble = "No test command was found.";
        tell(trouble);
        match offer_a_search(&mut installation, &repo, trouble, None, args.agent).await? {
            Some(Exit::Waiting) => {
                tell("Once the commands are approved, run `forgecrew init` again.");
                return Ok(Exit::Waiting);
            }
            Some(_) => plan = survey(&engine, &repo, args.policy).await?,
            None => {}
        }
        tell("");
    }
    let message = InitPlan { plan: &plan, pull: forge.capabilities().markup.pull(), local: repo.is_local() };
    say(&for_terminal(&message.render()))?;
    if !args.yes {
        if !prompt::has_a_person() {
            tell("\nNothing has changed. To approve this plan, add --yes.");
            return Ok(Exit::Waiting);
        }
        if !prompt::agrees("\nDo this?").await? {
            return Ok(Exit::Failed);
        }
    }

    if let Some(created) = create_if_planned(&engine, describe_run(&repo, forge.as_ref(), plan.clone())).await? {
        repo.id = created;
    }
    let mut tx = engine.store.begin().await?;
    tx.start_cursor(&repo, Timestamp::now().as_second()).await?;
    tx.commit().await?;
    let run = engine.start(describe_run(&repo, forge.as_ref(), plan), None).await?;
    tell("");
    show(&finish(&engine, &run.start.run).await?)
}

fn describe_run(repo: &RepoKey, forge: &dyn Forge, plan: Adoption) -> RunStart {
    let task = Task::titled("Set the repository up", local_user());
    let markup = forge.capabilities().markup;
    let start = RunStart::new(new_run_id(), RunKind::Chore, repo.clone(), ThreadId::NONE, markup, local_user(), task);
    RunStart { chore: Some(Chore::Adopt(plan)), consent: true, ..start }
}

/// Returns the new repository's id, or `None` if the plan creates none.
async fn create_if_planned(engine: &Engine, start: RunStart) -> Result<Option<RepoId>> {
    let action = start.chore.clone().map(|chore| Action::Chore { chore });
    let run = Run::new(start);
    match action.and_then(|action| Some(policy::decide(&action, &run.policy_context(run.approval_of(&action))?))) {
        Some(Decision::Allow { permit, .. }) => {
            Ok(create_repository(engine, &run.start.repo.forge, &permit).await?.map(|it| it.id))
        }
        _ => bail!("The policy does not allow this plan."),
    }
}

/// Finishes any plan that was approved, and whose process was then killed.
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
            Some(lease) => worker::work(engine, Lane::Any, lease, &|_, _| {}, &CancellationToken::new()).await?,
            None => find_run(&engine.store, id.as_str()).await?,
        };
        if run.has_ended() {
            return Ok(run);
        }
        match &run.lifecycle.outage {
            Some(outage) => {
                tell(&for_terminal(&format!("{} Trying again.", outage.message)));
                tokio::time::sleep(Duration::from_secs(outage.paused_for.unwrap_or(1))).await;
            }
            None => tokio::time::sleep(PAUSE).await,
        }
    }
}

fn show(run: &Run) -> Result<Exit> {
    let (words, exit) = match &run.lifecycle.ending {
        Some(Ending::Blocked { reason, .. } | Ending::Failed { reason, .. }) => (reason.clone(), Exit::Failed),
        _ => {
            let report = run.chore_progress().and_then(|progress| progress.report.as_ref());
            (report.map(|report| report.text.clone()).unwrap_or_default(), Exit::Done)
        }
    };
    say(&for_terminal(&words))?;
    Ok(exit)
}
