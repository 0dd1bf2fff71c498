//! Makes the ledger of spend anew from the logs.

use forgecrew_crew::agent::meter;
use forgecrew_domain::event::InstallationEvent;
use forgecrew_domain::ids::RunId;
use forgecrew_domain::knowledge::SearchEvent;
use forgecrew_domain::ledger::LedgerLine;
use forgecrew_store::{LogId, Store, StoreError};

pub(crate) async fn rebuild(store: &Store) -> Result<(), StoreError> {
    for log in store.logs().await? {
        // Beside a running server, a call could otherwise be settled between the reading and the writing.
        let mut tx = store.begin().await?;
        tx.lock_log(&log).await?;
        for (run, lines) in lines_in(store, &log).await? {
            tx.meter_anew(&run, &lines).await?;
        }
        let raises = if log.as_repo().is_some() { store.events(&log).await? } else { Vec::new() };
        tx.project_raises(&log, &raises).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// By the run that has paid. A search and a check of a model each count as a run of their own.
async fn lines_in(store: &Store, log: &LogId) -> Result<Vec<(RunId, Vec<LedgerLine>)>, StoreError> {
    if let Some(run) = log.as_run() {
        return Ok(vec![(run, meter::lines(store.events(log).await?))]);
    }
    let mut lines = Vec::new();
    if log.is_of_searches() {
        for event in store.events(log).await? {
            match event {
                SearchEvent::Reserved { payer, amount } => {
                    lines.push((payer.run.clone(), vec![LedgerLine::Held(*payer, amount)]))
                }
                SearchEvent::Embedded { payer, charge } => {
                    lines.push((payer.run.clone(), vec![LedgerLine::Settled(*payer, charge)]))
                }
                _ => {}
            }
        }
    } else if log.as_repo().is_none() {
        for event in store.events(log).await? {
            if let InstallationEvent::ModelProbed { payer, charge, .. } = event {
                lines.push((payer.run.clone(), vec![LedgerLine::Settled(*payer, charge)]));
            }
        }
    }
    Ok(lines)
}
