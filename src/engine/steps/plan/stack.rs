//! The IO of an epic's stack.
//! Its commits are on no branch, so they are made again from the checkpoints of the runs that wrote them.

use forgecrew_crew::Run;
use forgecrew_crew::event::{FixEvent, LifecycleEvent};
use forgecrew_crew::run::preparation::BaseSelector;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{CarriedWork, TargetChange};
use forgecrew_domain::ids::CommitId;
use forgecrew_domain::plan::Stack;
use forgecrew_domain::run::{Base, History};
use forgecrew_forge::Signer;
use forgecrew_git::Mirror;
use forgecrew_plumbing::blocking;

use crate::engine::repositories::signing::signed_copy;
use crate::engine::runtime::logs::load_known;
use crate::engine::steps::prepare::prepare;
use crate::engine::steps::receipts::store_receipt;
use crate::engine::steps::{Outcome, StepContext, expected};
use crate::engine::{Engine, StepError};

/// Sees to it that the mirror has the run's stack, if it has one.
pub(crate) async fn restore(engine: &Engine, run: &Run, mirror: &Mirror) -> Result<(), StepError> {
    let Some(stack) = run.stack() else { return Ok(()) };
    let is_whole = || {
        stack.commits.iter().all(|stacked| mirror.has_commit(&stacked.commit))
            && stack.installation().is_none_or(|installation| mirror.has_tree(&installation.tree))
    };
    if is_whole() {
        return Ok(());
    }
    let remote = engine.repositories.remote(&run.start.repo).await?;
    let root = stack.root.clone();
    let mut packs = Vec::new();
    for stacked in &stack.commits {
        packs.extend(engine.store.packs(&stacked.run).await?);
    }
    let importing = mirror.clone();
    blocking(move || {
        importing.fetch_commit(&remote, &root.reference, &root.commit)?;
        packs.iter().try_for_each(|pack| importing.import(pack))
    })
    .await?;
    if is_whole() || run.pull().is_some() {
        return Ok(());
    }
    let reason = "A commit of this epic has been erased, as `redact` does to one with a secret. Close the epic's issue, and ask the \
                  dev lead for its tasks again.";
    Err(StepError::fatal(Origin::Infra, reason))
}

pub(crate) async fn move_up(step: &mut StepContext<'_>, top: Base) -> Result<Outcome, StepError> {
    let mirror = step.mirror().await?;
    step.workspaces.close().await;
    let from = step.prepared.base.tree.clone();
    let work = step.run.checkpoint().unwrap_or(&from).clone();
    let new = prepare(step.engine, step.run, BaseSelector::Given(top, History::default())).await?;
    blocking(move || {
        let merged = mirror.carry(&from, &work, &new.base.tree, ["your work", "the other tasks"])?;
        let pack = mirror.pack_beyond(&merged.tree, &new.base.tree)?;
        let carried = CarriedWork {
            cause: TargetChange::StackGrew,
            tree: merged.tree,
            conflicts: merged.conflicts,
            leaves_a_branch: false,
        };
        Ok(Outcome::of(FixEvent::Carried(carried)).and(LifecycleEvent::Prepared(new.into())).with_packs(vec![pack]))
    })
    .await
}

/// Has the forge sign each commit from the root up to `tip`. Gives the new tip, and the packs of all the copies.
pub(crate) async fn signed_copies(
    step: &StepContext<'_>,
    signer: &dyn Signer,
    mirror: &Mirror,
    tip: &CommitId,
) -> Result<(CommitId, Vec<Vec<u8>>), StepError> {
    let repositories = &step.engine.repositories;
    let author = repositories.author(&step.run.start.repo).await?;
    let mut parent = step.prepared.base.commit.clone();
    let originals = expected(mirror.provenance()?.range(&parent, tip)?)?;
    let mut packs = Vec::new();
    for original in originals.into_iter().rev() {
        let moved = author.commit(mirror, &original.tree, &[parent], &String::from_utf8_lossy(&original.message))?;
        parent = signed_copy(repositories, signer, step.run, mirror, &moved).await?;
        packs.push(mirror.pack_commit(&parent)?);
    }
    Ok((parent, packs))
}

/// Gives each stacked commit under `tip` the receipt of the run that wrote it.
/// They are known by their trees, as signing changes their ids.
pub(crate) async fn attest_each_commit(
    engine: &Engine,
    mirror: &Mirror,
    stack: &Stack,
    tip: &CommitId,
) -> Result<(), StepError> {
    let commits = expected(mirror.provenance()?.range(&stack.root.commit, tip)?)?;
    let mut base = stack.root.clone();
    for (commit, stacked) in commits.into_iter().rev().zip(&stack.commits) {
        let author = load_known(&engine.store, &stacked.run).await?;
        if commit.tree == stacked.tree && author.candidate().is_some_and(|it| !it.consent.tests_waived) {
            store_receipt(engine, &author, mirror.clone(), &base, &commit.id).await?;
        }
        base = Base { commit: commit.id, tree: commit.tree, ..base };
    }
    Ok(())
}
