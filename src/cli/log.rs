//! `forgecrew log`: one run's events, or a check of all logs and of what is made from them.

use anyhow::Result;
use serde_json::{Value, json};

use super::messages::{EventGist, LogsVerified};
use super::{Exit, Installation, find_run, print};
use crate::engine::runtime::{ledger, logs};
use crate::knowledge;
use forgecrew_crew::Render;
use forgecrew_crew::run::notices;
use forgecrew_domain::outgoing::for_terminal;
use forgecrew_domain::text::single_spaced;
use forgecrew_store::{LogId, Store};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The run's id
    #[arg(required_unless_present_any = ["verify", "rebuild"])]
    run: Option<String>,
    /// One line of JSON for each event, with all its text
    #[arg(long)]
    json: bool,
    /// Check the hash chain of every log, or of RUN's
    #[arg(long)]
    verify: bool,
    /// Make the list of runs, the ledger of spend, the graph and the index again from the logs
    #[arg(long, conflicts_with_all = ["run", "verify"])]
    rebuild: bool,
}

pub(super) async fn main(installation: Installation, args: Args) -> Result<Exit> {
    let store = installation.store().await?;
    let log = match &args.run {
        // A damaged log may not fold, and has to be verified all the same.
        Some(id) => {
            match store.logs().await?.into_iter().find(|log| log.as_run().is_some_and(|run| run.as_str() == id)) {
                Some(log) => Some(log),
                None => Some(LogId::run(&find_run(&store, id).await?.start.run)),
            }
        }
        None => None,
    };
    match log {
        None if args.rebuild => rebuild(&store).await,
        None => verify(&store, store.logs().await?, args.json).await,
        Some(log) if args.verify => verify(&store, vec![log], args.json).await,
        Some(log) => show(&store, &log, args.json).await,
    }
}

async fn show(store: &Store, log: &LogId, as_json: bool) -> Result<Exit> {
    for entry in store.entries::<Value>(log, i64::MAX).await? {
        let mut line = entry.event;
        if as_json {
            line["seq"] = entry.seq.into();
            line["at"] = json!(entry.at);
            line["hash"] = entry.hash.into();
            print(line)?;
        } else {
            let gist = single_spaced(&EventGist { event: &line }.render());
            let kind = line["type"].as_str().unwrap_or_default();
            print(for_terminal(
                format!("{:>4}  {}  {kind:18}  {gist}", entry.seq, entry.at.strftime("%T")).trim_end(),
            ))?;
        }
    }
    Ok(Exit::Done)
}

pub(super) async fn verify(store: &Store, logs: Vec<LogId>, as_json: bool) -> Result<Exit> {
    let mut events = 0;
    let mut faults = 0;
    for log in &logs {
        let verdict = store.verify(log).await?;
        if as_json {
            let events = verdict.as_ref().ok();
            print(json!({ "log": log.to_string(), "events": events, "fault": verdict.as_ref().err() }))?;
        } else if let Err(fault) = &verdict {
            print(for_terminal(&format!("✗ {log}: {fault}")))?;
        }
        events += verdict.as_ref().unwrap_or(&0);
        faults += usize::from(verdict.is_err());
    }
    if !as_json {
        print(LogsVerified { logs: logs.len(), events, faults }.render())?;
    }
    Ok(if faults == 0 { Exit::Done } else { Exit::Failed })
}

async fn rebuild(store: &Store) -> Result<Exit> {
    let mut runs = Vec::new();
    for log in store.logs().await? {
        if let Some(id) = log.as_run() {
            let started = store.entries::<Value>(&log, 1).await?.pop().map(|first| first.at);
            runs.extend(logs::load(store, &id).await?.map(|run| (started, run.summary(), notices::outline(&run))));
        }
    }
    // A thread's newest run is the one with the last row.
    runs.sort_by_key(|(started, ..)| *started);
    let mut tx = store.begin().await?;
    for (_, summary, outline) in &runs {
        tx.project(summary).await?;
        tx.outline(&summary.run, outline).await?;
    }
    tx.commit().await?;
    ledger::rebuild(store).await?;
    store.clear_indexes().await?;
    knowledge::update_all_runs(store).await?;
    print(format!("Runs rebuilt from their logs: {}.", runs.len()))?;
    Ok(Exit::Done)
}
