//! The IO of chores. Each can be repeated after a crash.

pub(crate) mod environment;
mod merge;
mod promote;
pub(crate) mod pushing_files;
pub(crate) mod set_up_repository;

use forgecrew_crew::Run;
use forgecrew_crew::event::ChoreEvent;
use forgecrew_domain::chore::Chore;

use super::Outcome;
use super::learn::propose_the_instruction;
use crate::engine::{Engine, StepError};

pub(super) async fn do_the_chore(engine: &Engine, run: &Run, chore: &Chore) -> Result<Outcome, StepError> {
    let mut outcome = Outcome::default();
    match chore {
        Chore::Merge(merge) => return merge::merge(engine, run, merge).await,
        Chore::StartEnvironment => environment::start(engine, run).await?,
        Chore::StopEnvironment => environment::stop(engine, run).await?,
        Chore::DiscardEnvironment => environment::discard(engine, run).await?,
        Chore::Convert { mode } => environment::convert(engine, run, *mode).await?,
        Chore::Propose { source, targets, is_promotion } => {
            outcome = Outcome::of(promote::propose(engine, run, source, targets, *is_promotion).await?)
        }
        Chore::Instruct(proposal) => outcome = Outcome::of(propose_the_instruction(engine, run, proposal).await?),
        Chore::Adopt(plan) => outcome = Outcome::of(set_up_repository::carry_out(engine, run, plan).await?),
    }
    Ok(outcome.and(ChoreEvent::ChoreDone))
}
