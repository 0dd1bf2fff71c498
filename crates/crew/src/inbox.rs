//! What a run makes of each thing in its inbox.

use serde_json::json;

use super::Run;
use forgecrew_domain::event::{AnswerRefusal, Event};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::ActionId;
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::{PlanEvent, PlannerMessage};
use forgecrew_domain::run::{Answer, Choice, Input, RunKind, RunStatus};

pub fn admit(run: &Run, input: Input) -> Option<Event> {
    match input {
        // What was said before a plan began is part of every agent's task.
        Input::Comment(user_comment) if run.start.kind == RunKind::Plan && run.prepared.is_some() => {
            admit(run, Input::PlannerMessage { to: None, user_comment, comment: None })
        }
        Input::PlannerMessage { to, user_comment, comment } => {
            let agent = to.unwrap_or_else(|| run.plan.active());
            Some(Event::Plan(PlanEvent::MessageReceived(PlannerMessage { agent, user_comment, comment })))
        }
        Input::Backlog { number, open } => {
            let item = run.plan.item(number).filter(|item| run.plan.issues[*item].is_open != open)?;
            Some(Event::Plan(PlanEvent::IssueToggled { item: item.into(), open }))
        }
        Input::BacklogHeld { number, held } => {
            let item = run.plan.item(number).filter(|item| run.plan.issues[*item].is_held != held)?;
            Some(Event::Plan(PlanEvent::IssueHeld { item: item.into(), held }))
        }
        Input::Child(news) => run
            .plan
            .children
            .iter()
            .all(|child| child.news != *news)
            .then_some(Event::Plan(PlanEvent::ChildChanged(news))),
        Input::Retry { by, .. } if run.plan.approved.is_some() && run.ending.is_none() => {
            Some(Event::Plan(PlanEvent::Requeued { by }))
        }
        Input::Comment(user_comment) => Some(Event::CommentReceived(user_comment)),
        Input::LeftOut(comment) => Some(Event::CommentExcluded(comment)),
        Input::Answer(answer) => Some(match judge(run, &answer) {
            Ok(id) => Event::ActionAnswered { id, answer },
            Err(why) => Event::AnswerRefused { answer, why },
        }),
        // A wish that came a moment before would reopen it.
        Input::Stop { .. } if run.ending.is_some() => run.follow.has_news.then_some(Event::FollowUpsLapsed),
        Input::Stop { by } => (!run.follow.is_delivered || !run.follow.wishes.is_empty())
            .then(|| run.blocked(Origin::Policy, "stopped", json!({ "by": by }))),
        Input::Supersede { commit } => run.ending.is_none().then_some(Event::Superseded { commit }),
        // It came while the run was looking, so that look may have been too early.
        Input::Wake | Input::ReleaseSandboxes => {
            run.stall.as_ref().is_some_and(|stall| stall.paused_for.is_none()).then_some(Event::Woken)
        }
        Input::Choose { by, overrides } => {
            (overrides.over(&run.overrides) != run.overrides).then_some(Event::Chosen { by, overrides })
        }
        Input::Erased { from, to } => {
            (run.checkpoint.as_ref() == Some(&from)).then_some(Event::CheckpointErased { tree: to })
        }
        Input::FollowUp(wish) => Some(Event::FollowUpRequested(wish)),
        Input::PollPullRequest { .. } => None,
        Input::Thread(state) => (run.state_of(state.thread) != state).then_some(Event::ThreadChanged(state)),
        Input::Salvage { by } => run.can_be_salvaged().then_some(Event::SalvageRequested { by }),
        Input::Retry { by, overrides } => matches!(run.status(), RunStatus::Blocked | RunStatus::Failed)
            .then_some(Event::RetryRequested { by, overrides }),
    }
}

/// The action that an answer settles, or why it settles none.
pub fn judge(run: &Run, answer: &Answer) -> Result<ActionId, AnswerRefusal> {
    let card = run.open_card().ok_or(AnswerRefusal::NothingWaits)?;
    let (approves, always) = match answer.choice {
        Choice::Approve { always } => (true, always),
        Choice::Deny { .. } => (false, false),
    };
    if answer.by.role < if approves { card.ask.approver } else { Role::Developer } {
        Err(AnswerRefusal::RoleTooLow)
    } else if answer.id.is_some_and(|id| id != card.id) {
        Err(AnswerRefusal::OtherAction)
    } else if answer.seen != Some(card.id) {
        Err(AnswerRefusal::BeforeTheCard)
    } else if approves && card.ask.ceiling && answer.id.is_none() {
        Err(AnswerRefusal::CeilingNeedsId)
    } else if always && card.ask.always.is_empty() {
        Err(AnswerRefusal::CannotBeSaved)
    } else {
        Ok(card.id)
    }
}
