//! What people can do to a thread to pause or end the crew's work there: hold, lock, move or delete it.

use super::{Engine, StepError};
use forgecrew_crew::Run;
use forgecrew_domain::command::LABEL_HOLD;
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::{RepoKey, ThreadId};
use forgecrew_domain::people::{Account, Role};
use forgecrew_domain::run::Ending;
use forgecrew_forge::ForgeError;

impl Engine {
    /// For a thread that lacks the hold's label: whoever took it off without the right to lift a hold.
    pub(super) async fn unauthorised_lifter(
        &self,
        repo: &RepoKey,
        thread: ThreadId,
    ) -> Result<Option<Account>, StepError> {
        let forge = self.forge(repo)?;
        let Some(account) = forge.who_removed(&repo.id, thread, LABEL_HOLD).await? else { return Ok(None) };
        Ok((forge.role(&repo.id, &account).await? < Role::Developer).then_some(account))
    }

    /// The end of a run whose thread is locked or gone. No forge tells of all that by itself, so the run asks.
    pub(super) async fn ending_for_a_lost_thread(&self, run: &Run) -> Result<Option<Event>, StepError> {
        let (repo, forge) = (&run.start.repo, self.forge(&run.start.repo)?);
        let why = match forge.thread(&repo.id, run.subject()).await {
            Ok(thread) if thread.is_locked => "reasons#thread_locked",
            Err(ForgeError::NotFound(_)) => "reasons#thread_gone",
            // Nobody can write `/crew stop` there.
            Ok(_) if forge.repository(&repo.id).await.is_ok_and(|it| it.is_archived) => "reasons#repository_archived",
            Ok(_) => return Ok(None),
            // An outage of the forge need not hold up the agents.
            Err(error) => {
                tracing::info!(run = %run.start.run, "cannot look at its thread: {error}");
                return Ok(None);
            }
        };
        Ok(Some(Event::RunEnded(Ending::Blocked { origin: Origin::Policy, reason: run.locale().render(why, ()) })))
    }
}
