//! `forgecrew eval`: how often a model fixes real tasks and gives the right verdict, and at what cost.

mod cases;
mod messages;
mod sources;
mod trial;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::cases::{Task, VerdictCase};
use self::messages::{Announcement, ScoreLine, Total, Totals};
use self::sources::Sources;
use self::trial::{Outcome, SCRATCH, Score, Trial};
use super::progress::coloured;
use super::run::Choices;
use super::session::Session;
use super::{Exit, Installation, local_repo, print, say, tell};
use forgecrew_crew::Render;
use forgecrew_domain::money::Micros;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::run::Overrides;

/// For each fix that is wanted from the history, so many commits are tried.
const TRIES_PER_FIX: usize = 3;

#[derive(clap::Args)]
pub(super) struct Args {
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

/// Whether the repository was made for one trial, so that its runs are nobody's work.
pub(super) fn is_scratch(repo: &str) -> bool {
    repo.rsplit_once('/').is_some_and(|(_, folder)| folder.starts_with(SCRATCH))
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let root = if args.from_history.is_some() { local_repo(&args.repo)?.1.root } else { PathBuf::new() };
    let (tasks, verdicts) = chosen_cases(&args, &root)?;
    let wanted = args.from_history.map_or(tasks.len(), |count| tasks.len().min(count.into()));

    let session = Session::open(&installation, installation.models()).await?.unattended();
    let folder = installation.data_dir.join("eval");
    let overrides = args.choices.overrides()?;
    let model = session.engine.models.choose(overrides.model.as_deref(), &session.engine.store.catalog().await?)?;
    let model = model.to_string();
    // Every agent gets this model, whatever the settings say of each.
    let overrides = Overrides { autopilot: true, model: Some(model.clone()), ..overrides };
    forgecrew_store::make_a_private_folder(&folder)?;
    tell(&Announcement { model: &model, tasks: wanted, verdicts: verdicts.len() }.render());

    // The run that is under way listens for Ctrl-C itself, and ends like any run that is stopped.
    let interrupted = CancellationToken::new();
    let guard = interrupted.clone().drop_guard();
    tokio::spawn(async move { (tokio::signal::ctrl_c().await, guard) });
    let begin = || Trial::new(&session, &overrides, &folder, &interrupted);
    let mut solved = Vec::new();
    for task in tasks.iter().take(wanted * TRIES_PER_FIX) {
        if solved.len() >= wanted || interrupted.is_cancelled() {
            break;
        }
        let mut trial = begin()?;
        let result = trial.solve(task, &args.sources, &root).await;
        let score = trial.end(result).await?;
        show("task", &task.id, &score, args.json)?;
        if score.outcome != Outcome::Skipped {
            solved.push(score);
        }
    }
    let mut judged = Vec::new();
    for case in verdicts.iter().take_while(|_| !interrupted.is_cancelled()) {
        let mut trial = begin()?;
        let result = trial.review(case).await;
        let score = trial.end(result).await?;
        show("verdict", &case.id, &score, args.json)?;
        judged.push(score);
    }

    let interrupted = interrupted.is_cancelled();
    let tasks = total(wanted, &solved, args.floor);
    let verdicts = total(verdicts.len(), &judged, args.verdict_floor);
    let holds = !interrupted && tasks.iter().chain(&verdicts).all(|total| total.holds);
    let totals = Totals { model: &model, tasks, verdicts, interrupted, holds };
    if args.json {
        print(json!(totals))?;
    } else {
        say(&format!("\n{}", totals.render()))?;
    }
    Ok(if holds { Exit::Done } else { Exit::Failed })
}

/// `root` is the repository for `--from-history`.
fn chosen_cases(args: &Args, root: &Path) -> Result<(Vec<Task>, Vec<VerdictCase>)> {
    let mut tasks = Vec::new();
    if let Some(file) = &args.tasks {
        tasks = cases::tasks(file)?;
    } else if args.from_history.is_some() {
        tasks = cases::fixes(root)?;
        ensure!(
            !tasks.is_empty(),
            "No recent commit calls itself a fix and changes both a test file and code. A shallow clone may lack them."
        );
    }
    let mut verdicts = if args.no_verdicts { Vec::new() } else { cases::verdicts(args.verdicts.as_deref())? };

    for id in &args.only {
        let exists = tasks.iter().any(|task| task.id == *id) || verdicts.iter().any(|case| case.id == *id);
        ensure!(exists, "There is no task or verdict `{id}` among those to run.");
    }
    if !args.only.is_empty() {
        tasks.retain(|task| args.only.contains(&task.id));
        verdicts.retain(|case| args.only.contains(&case.id));
    }
    ensure!(
        tasks.len() + verdicts.len() > 0,
        "There is nothing to measure. Name a file of tasks, or give --from-history."
    );
    Ok((tasks, verdicts))
}

fn show(kind: &str, id: &str, score: &Score, as_json: bool) -> std::io::Result<()> {
    let line = ScoreLine { score, kind, id };
    if as_json { print(json!(line)) } else { say(&coloured(&for_terminal(&line.render())).to_string()) }
}

/// Gives `None` if no trial was wanted. A trial that could not be judged is in no rate, and fails the floor.
fn total(wanted: usize, scores: &[Score], floor: u8) -> Option<Total> {
    if wanted == 0 {
        return None;
    }
    let count = |outcome| scores.iter().filter(|score| score.outcome == outcome).count();
    let passed = count(Outcome::Passed);
    let not_judged = count(Outcome::NotJudged);
    let judged = scores.len() - not_judged;
    Some(Total {
        passed,
        judged,
        not_judged,
        percent: (100 * passed).checked_div(judged),
        floor,
        holds: judged > 0 && not_judged == 0 && 100 * passed >= usize::from(floor) * judged,
        cost_micros: Micros(scores.iter().map(|score| score.cost_micros.0).sum()),
        seconds: scores.iter().map(|score| score.seconds).sum(),
    })
}
