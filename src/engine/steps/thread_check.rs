//! What a run asks the forge about its own thread, since no forge tells of all of it in time.

use forgecrew_crew::Run;
use forgecrew_crew::run::messages;
use forgecrew_domain::failure::Origin;
use forgecrew_forge::ForgeError;
use forgecrew_store::Address;

use super::Outcome;
use crate::engine::inbound::reconcile::catch_up_on;
use crate::engine::runtime::logs::runs_in;
use crate::engine::{Engine, StepError};

pub(super) async fn end_if_the_thread_is_lost(engine: &Engine, run: &Run) -> Result<Outcome, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let ending = match forge.thread(&repo.id, run.subject()).await {
        Ok(thread) if thread.is_locked => run.blocked(Origin::Policy, messages::ThreadLocked),
        Err(ForgeError::NotFound(_)) => run.blocked(Origin::Policy, messages::ThreadGone),
        // Nobody can write `/crew stop` there.
        Ok(_) if forge.repository(&repo.id).await.is_ok_and(|repository| repository.is_archived) => {
            run.blocked(Origin::Policy, messages::RepositoryArchived)
        }
        Ok(_) => return Ok(Outcome::default()),
        // An outage of the forge need not hold up the agents.
        Err(error) => {
            tracing::info!(run = %run.start.run, "cannot look at its thread: {error}");
            return Ok(Outcome::default());
        }
    };
    Ok(Outcome::of(ending))
}

/// Whether something that was said has yet to reach the run. It goes from the forge to the queue, to the guide and back
/// to the queue, and is looked for in that order, so that it cannot slip past.
pub(crate) async fn are_words_on_their_way(engine: &Engine, run: &Run) -> Result<bool, StepError> {
    let store = &engine.store;
    let repo = &run.start.repo;
    let mut threads = vec![run.start.thread, run.subject()];
    threads.dedup();
    if run.speaks_through_its_plan() {
        threads.push(run.asking_thread());
    }
    for address in threads.into_iter().map(|thread| Address { repo: repo.clone(), thread }) {
        let is_one_stored = async || -> Result<bool, StepError> {
            Ok(store.has_deliveries_for(&address).await?
                || runs_in(store, &address).await?.is_the_guide_reading()
                || store.has_deliveries_for(&address).await?)
        };
        // The forge is not asked again and again while the run waits in any case.
        if is_one_stored().await? {
            return Ok(true);
        }
        catch_up_on(&engine.intake, engine.forges.of(repo)?, &address).await?;
        if is_one_stored().await? {
            return Ok(true);
        }
    }
    Ok(false)
}
