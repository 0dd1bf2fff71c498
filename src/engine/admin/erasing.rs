//! The part of `redact` that reaches files: the runs' checkpoints, and the caches.

use std::fs;

use crate::engine::runtime::logs::load_known;
use crate::engine::{Engine, StepError};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::run::{Input, RunStatus, RunSummary};
use forgecrew_git::{Eraser, RepoError};
use forgecrew_plumbing::blocking;
use forgecrew_store::forms_of;

/// Gives the number of runs whose checkpoints held the secret.
pub(crate) async fn erase_from_files(engine: &Engine, secret: &str) -> Result<usize, StepError> {
    let mut count = 0;
    for run in engine.store.runs().await? {
        count += usize::from(erase_from_checkpoints(engine, &run, secret).await?);
    }
    // The caches may also have the secret from a repository's history. They are made again when needed.
    for cache in [&engine.repositories.mirrors, &engine.environments.test_results] {
        for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
            let path = entry.path();
            fs::remove_dir_all(&path).map_err(|error| {
                StepError::fatal(Origin::Infra, format!("Cannot delete {}: {error}. Run this again.", path.display()))
            })?;
        }
    }
    Ok(count)
}

async fn erase_from_checkpoints(engine: &Engine, summary: &RunSummary, secret: &str) -> Result<bool, StepError> {
    let packs = engine.store.numbered_packs(&summary.run).await?;
    if packs.is_empty() {
        return Ok(false);
    }
    let mut eraser = Eraser::new(&forms_of(secret))?;
    let mirror = engine.repositories.mirror(&summary.repo).await?;
    let scratch = engine.repositories.mirrors.clone();
    let (eraser, cleaned) = blocking(move || {
        let mut cleaned = Vec::new();
        for (row, pack) in packs {
            cleaned.extend(eraser.clean(&pack, &scratch)?.map(|pack| (row, pack)));
        }
        Ok::<_, RepoError>((eraser, cleaned))
    })
    .await?;
    if cleaned.is_empty() {
        return Ok(false);
    }

    let run = load_known(&engine.store, &summary.run).await?;
    let mut tx = engine.store.begin().await?;
    // A run that may go on needs a checkpoint without the secret to go on from.
    if let Some(from) = run.checkpoint()
        && run.status() != RunStatus::Done
        && mirror.has_tree(from)
    {
        let (to, pack) = eraser.redact_tree(&mirror, from)?;
        if to != *from || run.candidate().is_some_and(|candidate| eraser.has_dropped(&candidate.commit)) {
            tx.add_pack(&summary.run, pack).await?;
            tx.send(&summary.run, &Input::Erased { from: from.clone(), to }).await?;
        }
        tx.send(&summary.run, &Input::ReleaseSandboxes).await?;
    }
    for (row, pack) in cleaned {
        tx.replace_pack(row, pack).await?;
    }
    engine.wakeups.commit(tx).await?;
    Ok(true)
}
