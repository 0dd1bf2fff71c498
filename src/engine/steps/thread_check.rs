//! Ends a run whose thread is locked or gone. No forge tells of all that by itself, so the run asks.

use forgecrew_crew::Run;
use forgecrew_crew::run::messages;
use forgecrew_domain::failure::Origin;
use forgecrew_forge::ForgeError;

use super::Outcome;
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
