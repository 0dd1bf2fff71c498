//! `forgecrew eval`: how often a model fixes real tasks and gives the right verdict, and at what cost.

mod cases;
mod sources;
mod trial;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use self::sources::Sources;
use self::trial::{Outcome, SCRATCH, Score, Trial};
use super::progress::coloured;
use super::run::Choices;
use super::session::Session;
use super::{Exit, Installation, local_repo, print, say, tell};
use forgecrew_crew::templates::render;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::Overrides;

/// For each fix that is wanted from the history, so many commits are tried.
const TRIES_PER_FIX: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// Tasks, as a JSON list or JSON Lines, in forgecrew's form or SWE-bench's [default: none]
    #[arg(conflicts_with = "from_history")]
    tasks: Option<PathBuf>,
    /// Make the tasks from the repository's last N bug fixes, judged by their tests
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=500))]
    from_history: Option<u16>,
    /// That repository
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Changes to review, each with the right verdict [default: ten that are built in]
    #[arg(long, value_name = "FILE", conflicts_with = "no_verdicts")]
    verdicts: Option<PathBuf>,
    /// Only the tasks
    #[arg(long)]
    no_verdicts: bool,
    /// Only the tasks and verdicts of these ids
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    only: Vec<String>,
    /// The share of the tasks that has to pass
    #[arg(long, value_name = "PERCENT", default_value_t = 50, value_parser = clap::value_parser!(u8).range(..=100))]
    floor: u8,
    /// The same for the verdicts
    #[arg(long, value_name = "PERCENT", default_value_t = 80, value_parser = clap::value_parser!(u8).range(..=100))]
    verdict_floor: u8,
    #[command(flatten)]
    choices: Choices,
    /// One line of JSON for each task and verdict, and a last one with the totals
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sources: Sources,
}

/// It was made for one trial, and is nobody's work.
pub fn is_scratch(repo: &str) -> bool {
    repo.rsplit_once('/').is_some_and(|(_, folder)| folder.starts_with(SCRATCH))
}

pub async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let root = if args.from_history.is_some() { local_repo(&args.repo)?.1.root } else { PathBuf::new() };
    let mut tasks = match (&args.tasks, args.from_history) {
        (Some(file), _) => cases::tasks(file)?,
        (_, Some(_)) => cases::fixes(&root)?,
        _ => Vec::new(),
    };
    ensure!(
        args.from_history.is_none() || !tasks.is_empty(),
        "No recent commit calls itself a fix and changes both a test file and code. A shallow clone may lack them."
    );
    let mut verdicts = if args.no_verdicts { Vec::new() } else { cases::verdicts(args.verdicts.as_deref())? };
    if let Some(id) = args
        .only
        .iter()
        .find(|id| !tasks.iter().map(|it| &it.id).chain(verdicts.iter().map(|it| &it.id)).any(|it| it == *id))
    {
        bail!("There is no task or verdict `{id}` among those to run.");
    }
    tasks.retain(|it| args.only.is_empty() || args.only.contains(&it.id));
    verdicts.retain(|it| args.only.is_empty() || args.only.contains(&it.id));
    ensure!(
        tasks.len() + verdicts.len() > 0,
        "There is nothing to measure. Name a file of tasks, or give --from-history."
    );
    let wanted = args.from_history.map_or(tasks.len(), |count| tasks.len().min(count.into()));

    let (session, within) =
        (Session::open(&installation, installation.models()).await?.unattended(), installation.data_dir.join("eval"));
    let overrides = args.choices.overrides()?;
    let model = session.engine.models.choose(overrides.model.as_deref(), &session.engine.store.catalog().await?)?;
    // Every agent gets it, whatever the settings say of each.
    let overrides = Overrides { autopilot: true, model: Some(model.to_string()), ..overrides };
    forgecrew_store::make_a_private_folder(&within)?;
    tell(&render(
        "terminal/eval#start",
        json!({ "model": model.to_string(), "tasks": wanted, "verdicts": verdicts.len() }),
    ));

    // The run at hand hears of Ctrl-C by itself, and ends as any that is stopped.
    let interrupted = CancellationToken::new();
    let guard = interrupted.clone().drop_guard();
    tokio::spawn(async move { (tokio::signal::ctrl_c().await, guard) });
    let begin = || Trial::new(&session, &overrides, &within, &interrupted);
    let (mut solved, mut judged) = (Vec::new(), Vec::new());
    for task in tasks.iter().take(wanted * TRIES_PER_FIX) {
        if solved.len() < wanted && !interrupted.is_cancelled() {
            let mut trial = begin()?;
            let result = trial.solve(task, &args.sources, &root).await;
            let score = trial.end(result).await?;
            show("task", &task.id, &score, args.json)?;
            solved.extend(Some(score).filter(|it| it.outcome != Outcome::Skipped));
        }
    }
    for case in verdicts.iter().take_while(|_| !interrupted.is_cancelled()) {
        let mut trial = begin()?;
        let result = trial.review(case).await;
        let score = trial.end(result).await?;
        show("verdict", &case.id, &score, args.json)?;
        judged.push(score);
    }

    let is_whole = !interrupted.is_cancelled();
    let sets = [(wanted, &solved, args.floor), (verdicts.len(), &judged, args.verdict_floor)];
    let [tasks, verdicts] = sets.map(|(wanted, scores, floor)| (wanted > 0).then(|| total(scores, floor)));
    let holds = is_whole && [&tasks, &verdicts].into_iter().flatten().all(|it| it["holds"] == true);
    let totals = json!({ "model": model.to_string(), "tasks": tasks, "verdicts": verdicts, "interrupted": !is_whole, "holds": holds });
    if args.json { print(totals) } else { say(&format!("\n{}", render("terminal/eval#totals", totals))) }?;
    Ok(if holds { Exit::Done } else { Exit::Failed })
}

fn show(kind: &str, id: &str, score: &Score, as_json: bool) -> std::io::Result<()> {
    let mut facts = json!(score);
    (facts["kind"], facts["id"]) = (kind.into(), id.into());
    if as_json {
        print(facts)
    } else {
        say(&coloured(&for_terminal(&render("terminal/eval#score", facts))).to_string())
    }
}

/// What could not be judged is in no rate, and the floor does not hold with it.
fn total(scores: &[Score], floor: u8) -> Value {
    let count = |outcome| scores.iter().filter(|it| it.outcome == outcome).count();
    let (passed, not_judged) = (count(Outcome::Passed), count(Outcome::NotJudged));
    let judged = scores.len() - not_judged;
    json!({
        "passed": passed,
        "judged": judged,
        "not_judged": not_judged,
        "percent": (100 * passed).checked_div(judged),
        "floor": floor,
        "holds": judged > 0 && not_judged == 0 && 100 * passed >= usize::from(floor) * judged,
        "cost_micros": scores.iter().map(|it| it.cost_micros.0).sum::<u64>(),
        "seconds": scores.iter().map(|it| it.seconds).sum::<u64>(),
    })
}
