//! The part of `redact` that reaches files: the runs' checkpoints, and the caches.

use std::fs;

use super::{Engine, StepError, blocking, load_known};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::run::{Input, RunStatus, RunSummary};
use forgecrew_git::{Eraser, RepoError};
use forgecrew_store::forms_of;

impl Engine {
    /// Gives the number of runs whose checkpoints held the secret.
    pub async fn erase_from_files(&self, secret: &str) -> Result<usize, StepError> {
        let mut count = 0;
        for run in self.store.runs().await? {
            count += usize::from(self.erase_from_checkpoints(&run, secret).await?);
        }
        // These may have it from a repository's history too. They are made again when they are needed.
        for cache in [&self.mirrors, &self.test_results] {
            for entry in fs::read_dir(cache).into_iter().flatten().flatten() {
                fs::remove_dir_all(entry.path()).map_err(|error| {
                    let path = entry.path();
                    StepError::fatal(
                        Origin::Infra,
                        format!("Cannot delete {}: {error}. Run this again.", path.display()),
                    )
                })?;
            }
        }
        Ok(count)
    }

    async fn erase_from_checkpoints(&self, summary: &RunSummary, secret: &str) -> Result<bool, StepError> {
        let (packs, scratch) = (self.store.numbered_packs(&summary.run).await?, self.mirrors.clone());
        if packs.is_empty() {
            return Ok(false);
        }
        let (mut eraser, mirror) = (Eraser::new(&forms_of(secret))?, self.open_mirror(&summary.repo).await?);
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

        let run = load_known(&self.store, &summary.run).await?;
        let goes_on_with =
            run.checkpoint.as_ref().filter(|tree| run.status() != RunStatus::Done && mirror.has_tree(tree));
        let mut tx = self.store.begin().await?;
        if let Some(from) = goes_on_with {
            let (to, pack) = eraser.mend(&mirror, from)?;
            if to != *from || run.candidate.as_ref().is_some_and(|candidate| eraser.has_dropped(&candidate.commit)) {
                tx.add_pack(&summary.run, pack).await?;
                tx.send(&summary.run, &Input::Erased { from: from.clone(), to }).await?;
            }
            tx.send(&summary.run, &Input::ReleaseSandboxes).await?;
        }
        for (row, pack) in cleaned {
            tx.replace_pack(row, pack).await?;
        }
        self.commit(tx).await?;
        Ok(true)
    }
}
