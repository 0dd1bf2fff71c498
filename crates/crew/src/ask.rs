//! The `ask` flow: the guide reads the code and answers. It has no tool that changes anything.

use super::harness::{self, Progress};
use super::{Run, Step, end};
use forgecrew_domain::chat::{Message, Stop};
use forgecrew_domain::event::{Agent, Event};
use forgecrew_domain::run::{Ending, Prepared};

pub fn next(run: &Run, prepared: &Prepared) -> Step {
    let answer = |text| end(Event::RunEnded(Ending::Done { answer: Some(text) }));
    // A plain reply is as good an answer as a `report_done`.
    if let Some(guide) = &run.lead
        && guide.unanswered == Some(Stop::Complete)
        && let Some(Message::Assistant { text, .. }) = guide.messages.last()
        && text.chars().any(char::is_alphanumeric)
    {
        return answer(text.clone());
    }
    match harness::next(run, prepared, Agent::Guide) {
        Progress::Done { summary, .. } => answer(summary.into()),
        progress => progress.into_step(run),
    }
}
