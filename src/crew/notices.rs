//! What a run says in its thread: one status comment that it keeps up to date, and a new comment
//! only when a person is needed or the work ends.

use serde_json::json;

use super::templates::render;
use super::{Run, view};
use crate::domain::command::LABEL_WAITING;
use crate::domain::event::{Event, RepoEvent};
use crate::domain::ids::{ActionId, RunId};
use crate::domain::run::{Answer, Choice, Kind};
use crate::domain::text::Text;
use crate::domain::write::Write;

/// While an agent works, the status comment is refreshed once in this many replies.
const REPLIES_PER_REFRESH: u32 = 10;
/// An outage that is over sooner than this is not worth a word.
const NOTABLE_PAUSE_SECONDS: u64 = 30;

pub fn card_key(run: &RunId, action: ActionId) -> String {
    format!("card:{run}:{action}")
}

pub fn reply_key(cause: &str) -> String {
    format!("reply:{cause}")
}

pub fn status(run: &Run) -> Text {
    render("comments/status", view::of(run))
}

/// The newest card as it stands: waiting, answered or withdrawn.
pub fn card(run: &Run) -> Option<Write> {
    let key = card_key(&run.start.run, run.card.as_ref()?.id);
    Some(Write::comment(key, render("comments/card", view::of(run)), Some(&run.start.requester.login)))
}

/// The writes that an event causes. `run` has it applied already, and `was_waiting` is from before.
pub fn after(run: &Run, event: &Event, was_waiting: bool) -> Vec<Write> {
    let id = &run.start.run;
    let requester = Some(run.start.requester.login.as_str());
    let comment = |key, template, notify| Write::comment(key, render(template, view::of(run)), notify);

    let mut writes = Vec::new();
    if run.start.kind == Kind::Fix && changes_status(run, event) {
        writes.push(Write::comment(format!("status:{id}"), status(run), None));
    }
    match event {
        Event::ActionAsked { .. } | Event::ActionAnswered { .. } => writes.extend(card(run)),
        Event::QuestionAsked { .. } => {
            writes.push(comment(format!("question:{id}:{}", run.questions), "comments/question", requester));
        }
        Event::AnswerRefused { answer, why } => {
            let text =
                render("comments/replies#refused", json!({ "why": why, "answer": answer, "card": run.open_card() }));
            writes.push(Write::comment(reply_key(&answer.key), text, None));
        }
        Event::RunEnded(_) => {
            if was_waiting && run.card.as_ref().is_some_and(|card| card.withdrawn) {
                writes.extend(card(run));
            }
            writes.push(comment(format!("end:{id}:{}", run.retries), "comments/ending", requester));
        }
        _ => {}
    }
    if run.is_waiting() != was_waiting {
        writes.push(Write::Label { label: LABEL_WAITING.into(), present: run.is_waiting() });
    }
    writes
}

fn changes_status(run: &Run, event: &Event) -> bool {
    match event {
        Event::ModelReplied { .. } => run.replies.is_multiple_of(REPLIES_PER_REFRESH),
        Event::Paused { seconds } => *seconds >= NOTABLE_PAUSE_SECONDS,
        Event::RemarkReceived(remark) => {
            run.candidate.is_some() || remark.brought_in.is_some() || run.question.is_some()
        }
        Event::ToolFinished { agent, .. } => run.conversation(*agent).is_some_and(|it| it.was_just_sent_back()),
        Event::RunStarted(_)
        | Event::Prepared(_)
        | Event::RemarkLeftOut(_)
        | Event::QuestionAsked { .. }
        | Event::RetryRequested { .. }
        | Event::ActionAsked { .. }
        | Event::ActionAnswered { .. }
        | Event::AgentStarted { .. }
        | Event::Committed { .. }
        | Event::RunEnded(_) => true,
        _ => false,
    }
}

/// What an event adds to the repository's log.
pub fn for_the_repository(run: &Run, event: &Event) -> Vec<RepoEvent> {
    let (Event::ActionAnswered { answer: Answer { choice: Choice::Approve { always: true }, by, .. }, .. }, Some(card)) =
        (event, &run.card)
    else {
        return Vec::new();
    };
    let saved = |rule: &String| RepoEvent::RuleSaved {
        rule: rule.as_str().into(),
        by: by.login.clone(),
        run: run.start.run.clone(),
    };
    card.ask.always.iter().map(saved).collect()
}
