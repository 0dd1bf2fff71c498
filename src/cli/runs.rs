//! `forgecrew runs`: every run, oldest first.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::json;

use super::{Exit, Installation, print, tell};
use forgecrew_crew::event::{Event, LifecycleEvent};
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::text::headline;
use forgecrew_store::{Entry, LogId, Visibility};

#[derive(clap::Args)]
pub(super) struct Args {
    /// One line of JSON for each run
    #[arg(long)]
    json: bool,
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let store = installation.store().await?;
    let runs = store.runs().await?;
    let repositories = store.repositories(&Visibility::All).await?;
    let names: HashMap<_, _> = repositories.into_iter().map(|it| (it.key, it.name)).collect();
    let row = |[run, started, kind, status, cost, place, title]: [&str; 7]| {
        print(for_terminal(&format!("{run:8}  {started:16}  {kind:7}  {status:7}  {cost:>7}  {place:28}  {title}")))
    };
    if !args.json {
        if runs.is_empty() {
            tell("No runs yet. Try `forgecrew demo`.");
        } else {
            row(["RUN", "STARTED (UTC)", "KIND", "STATUS", "COST", "WHERE", "TASK"])?;
        }
    }
    for run in runs {
        let Some(Entry { at, event: Event::Lifecycle(LifecycleEvent::RunStarted(start)), .. }) =
            store.entries(&LogId::run(&run.run), 1).await?.pop()
        else {
            continue;
        };
        let thread = if run.repo.is_local() { None } else { Some(run.thread.number()) };
        let line = json!({
            "run": run.run,
            "status": run.status,
            "kind": run.kind,
            "started": at,
            "forge": run.repo.forge,
            "repo": run.repo.id,
            "thread": thread,
            "title": start.task.title.as_str(),
            "branch": run.branch,
            "cost_micros": run.cost,
        });
        if args.json {
            print(line)?;
            continue;
        }
        let word = |field: &str| line[field].as_str().unwrap_or_default();
        let place = if run.repo.is_local() {
            run.repo.id.as_str().rsplit('/').next().unwrap_or_default().to_owned()
        } else {
            let name = names.get(&run.repo).cloned().unwrap_or_else(|| run.repo.to_string());
            format!("{}#{}", headline(&name, 22), run.thread.number())
        };
        let started = at.strftime("%F %R").to_string();
        let cost = run.cost.to_string();
        row([
            word("run"),
            &started,
            word("kind"),
            word("status"),
            &cost,
            &headline(&place, 28),
            &headline(word("title"), 50),
        ])?;
    }
    Ok(Exit::Done)
}
