//! Hands a message that has been understood back to dispatch, as a request of its writer's.

use forgecrew_crew::Run;
use forgecrew_crew::event::LifecycleEvent;
use forgecrew_domain::listening::UnderstoodRequest;
use forgecrew_domain::run::Ending;
use forgecrew_domain::text::Text;
use forgecrew_forge::{ForgeEvent, ForgeEventKind, Listing, ThreadText};

use super::{Outcome, expected};
use crate::engine::{Engine, StepError};

/// The event's key is the run's id, so the request counts once however often this is tried.
pub(super) async fn hand_over(
    engine: &Engine,
    run: &Run,
    request: Box<UnderstoodRequest>,
    answer: Option<Text>,
) -> Result<Outcome, StepError> {
    let start = &run.start;
    let event = ForgeEvent {
        repo: Listing { id: start.repo.id.clone(), name: expected(run.prepared.as_ref())?.name.clone() },
        thread: start.thread,
        sender: request.message.author.clone(),
        what: ForgeEventKind::Understood { key: start.run.to_string(), request },
        // This is the text that the writer saw.
        text: Some(ThreadText { title: start.task.title.clone(), body: start.task.body.clone() }),
    };
    engine.intake.accept(&start.repo.forge, &[event]).await?;
    Ok(Outcome::of(LifecycleEvent::RunEnded(Ending::Done { answer })))
}
