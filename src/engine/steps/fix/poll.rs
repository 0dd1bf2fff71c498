//! Asks the forge how the crew's pull request stands.

use forgecrew_crew::event::{FixEvent, ThreadEvent};
use forgecrew_crew::{Event, Run};
use forgecrew_domain::follow::{Checks, PullRequestStatus};
use forgecrew_domain::ids::{CommitId, RepoKey, ThreadId};
use forgecrew_forge::{Forge, ForgeEvent, ForgeEventKind, Listing};

use crate::engine::repositories::forges::unauthorised_lifter;
use crate::engine::repositories::pull_requests::{PullEnds, head_of, independent_approver, state_of_the_checks};
use crate::engine::runtime::journal::PollCause;
use crate::engine::runtime::logs::breaker_of;
use crate::engine::{Engine, StepError};

/// Gives events only for what has changed.
pub(crate) async fn poll_pull_request(
    engine: &Engine,
    run: &Run,
    pull: u64,
    cause: PollCause,
) -> Result<Vec<Event>, StepError> {
    let repo = &run.start.repo;
    let forge = engine.forges.of(repo)?;
    let id = ThreadId::Pull(pull);
    let thread = forge.thread(&repo.id, id).await?;
    let known_state = run.thread.state_of(id);
    let mut state = thread.state_as(id);
    if known_state.held && !state.held {
        state.held = unauthorised_lifter(forge, &repo.id, id).await?.is_some();
    }
    let mut events = Vec::new();
    if state != known_state {
        events.push(ThreadEvent::ThreadChanged(state).into());
    }
    if !thread.is_open() {
        return Ok(events);
    }

    let ends = PullEnds::fetch(&engine.repositories, repo, head_of(&thread)?).await?;
    let head = &ends.head.commit;
    let last_status = run.fix().and_then(|fix| fix.pull_request.status.as_ref()).filter(|last| last.head == *head);
    if last_status.is_none() && !run.has_made(head) {
        tell_of_a_push(engine, forge, repo, id, head).await?;
    }
    let have_checks_passed = last_status.is_some_and(|last| last.checks == Checks::Passed);
    let would_a_change_be_told = cause == PollCause::Routine && forge.capabilities().takes_webhooks;
    let wants_an_approver = run.prepared.as_ref().is_some_and(|prepared| prepared.settings.pulls.independent_approval);
    let status = PullRequestStatus {
        head: head.clone(),
        conflicts: ends.conflict,
        checks: if have_checks_passed && would_a_change_be_told {
            Checks::Passed
        } else {
            state_of_the_checks(forge, &repo.id, &ends).await?
        },
        draft: thread.draft,
        approver: if wants_an_approver { independent_approver(forge, run, pull, head).await? } else { None },
        paused: breaker_of(&engine.store, repo).await?.is_paused(),
        holds_a_dropped_commit: ends.dropped_commit(std::slice::from_ref(run))?.is_some(),
        needs_an_update: ends.is_behind()
            && !ends.conflict
            && forge.needs_an_update(&repo.id, pull, &ends.head.base).await?,
    };
    if last_status != Some(&status) {
        events.push(FixEvent::PullRequestPolled(status).into());
    }
    if !events.is_empty() {
        engine.intake.poll_schedule.note_a_change(&repo.forge, &run.start.run);
    }
    Ok(events)
}

/// No webhook tells of a push to a draft. A push that has been told of counts once.
async fn tell_of_a_push(
    engine: &Engine,
    forge: &dyn Forge,
    repo: &RepoKey,
    thread: ThreadId,
    commit: &CommitId,
) -> Result<(), StepError> {
    let event = ForgeEvent {
        repo: Listing { id: repo.id.clone(), name: forge.repository(&repo.id).await?.name },
        thread,
        sender: forge.bot(&repo.id).await?,
        what: ForgeEventKind::Pushed { commit: commit.clone() },
        text: None,
    };
    Ok(engine.intake.accept(&repo.forge, &[event]).await?)
}
