//! Makes the ledger of spend from the logs.

use super::budgets::day_of;
use forgecrew_crew::meter;
use forgecrew_domain::event::{Event, InstallationEvent};
use forgecrew_domain::ids::RunId;
use forgecrew_domain::knowledge::SearchEvent;
use forgecrew_domain::ledger::LedgerLine;
use forgecrew_store::{LogId, Result, Store, StoreError};

/// Takes in the runs from before there was a ledger.
pub async fn catch_up(store: &Store) -> Result<()> {
    for run in store.unmetered_runs().await? {
        let lines = match lines_of(store, &run).await {
            Err(error @ StoreError::Damaged(_)) => {
                tracing::warn!(%run, "its spend is not counted: {error}");
                continue;
            }
            lines => lines?,
        };
        let mut tx = store.begin().await?;
        if tx.take_unmetered(&run).await? {
            tx.meter_anew(&run, &lines).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}

pub async fn rebuild(store: &Store) -> Result<()> {
    for log in store.logs().await? {
        // Beside a running server, a call could otherwise be settled between the reading and the writing.
        let mut tx = store.begin().await?;
        tx.lock_log(&log).await?;
        let (mut runs, mut raises) = (Vec::new(), Vec::new());
        if let Some(run) = log.as_run() {
            let lines = lines_of(store, &run).await?;
            runs.push((run, lines));
        } else if log.as_repo().is_some() {
            raises = store.events(&log).await?;
        } else if log.is_of_searches() {
            runs.extend(store.events(&log).await?.into_iter().filter_map(|event| match event {
                SearchEvent::Reserved { payer, amount } => {
                    Some((payer.run.clone(), vec![LedgerLine::Held(*payer, amount)]))
                }
                SearchEvent::Embedded { payer, charge } => {
                    Some((payer.run.clone(), vec![LedgerLine::Settled(*payer, charge)]))
                }
                _ => None,
            }));
        } else {
            runs.extend(store.events(&log).await?.into_iter().filter_map(|event| match event {
                InstallationEvent::ModelProbed { payer, charge, .. } => {
                    Some((payer.run.clone(), vec![LedgerLine::Settled(*payer, charge)]))
                }
                _ => None,
            }));
        }
        for (run, lines) in &runs {
            tx.meter_anew(run, lines).await?;
        }
        tx.project_raises(&log, &raises).await?;
        tx.commit().await?;
    }
    Ok(())
}

async fn lines_of(store: &Store, run: &RunId) -> Result<Vec<LedgerLine>> {
    let entries = store.entries::<Event>(&LogId::run(run), i64::MAX).await?;
    Ok(meter::lines(entries.into_iter().map(|entry| (day_of(entry.at), entry.event))))
}
