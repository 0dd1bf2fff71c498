//! What a run makes of each thing in its inbox.

use serde_json::json;

use super::Run;
use forgecrew_domain::event::{Event, Refusal};
use forgecrew_domain::failure::Origin;
use forgecrew_domain::ids::ActionId;
use forgecrew_domain::people::Role;
use forgecrew_domain::plan::{Letter, PlanEvent};
use forgecrew_domain::run::{Answer, Choice, Input, Kind, Status};

pub fn admit(run: &Run, input: Input) -> Option<Event> {
    match input {
        // What was said before a plan began is part of every agent's task.
        Input::Remark(remark) if run.start.kind == Kind::Plan && run.prepared.is_some() => {
            admit(run, Input::Letter { to: None, remark, comment: None })
        }
        Input::Letter { to, remark, comment } => {
            let agent = to.unwrap_or_else(|| run.plan.active());
            Some(Event::Plan(PlanEvent::LetterReceived(Letter { agent, remark, comment })))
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
        Input::Remark(remark) => Some(Event::RemarkReceived(remark)),
        Input::LeftOut(comment) => Some(Event::RemarkLeftOut(comment)),
        Input::Answer(answer) => Some(match judge(run, &answer) {
            Ok(id) => Event::ActionAnswered { id, answer },
            Err(why) => Event::AnswerRefused { answer, why },
        }),
        // A wish that came a moment before would reopen it.
        Input::Stop { .. } if run.ending.is_some() => run.follow.has_news.then_some(Event::WishesLapsed),
        Input::Stop { by } => (!run.follow.is_delivered || !run.follow.wishes.is_empty())
            .then(|| run.blocked(Origin::Policy, "stopped", json!({ "by": by }))),
        Input::Supersede { commit } => run.ending.is_none().then_some(Event::Superseded { commit }),
        // It came while the run was looking, so that look may have been too early.
        Input::Wake | Input::Vacate => {
            run.stall.as_ref().is_some_and(|stall| stall.paused_for.is_none()).then_some(Event::Woken)
        }
        Input::Choose { by, overrides } => {
            (overrides.over(&run.overrides) != run.overrides).then_some(Event::Chosen { by, overrides })
        }
        Input::Erased { from, to } => {
            (run.checkpoint.as_ref() == Some(&from)).then_some(Event::CheckpointErased { tree: to })
        }
        Input::Wish(wish) => Some(Event::Wished(wish)),
        Input::Look { .. } => None,
        Input::Thread(state) => (run.state_of(state.thread) != state).then_some(Event::ThreadChanged(state)),
        Input::Salvage { by } => run.can_be_salvaged().then_some(Event::SalvageRequested { by }),
        Input::Retry { by, overrides } => {
            matches!(run.status(), Status::Blocked | Status::Failed).then_some(Event::RetryRequested { by, overrides })
        }
    }
}

/// The action that an answer settles, or why it settles none.
pub fn judge(run: &Run, answer: &Answer) -> Result<ActionId, Refusal> {
    let card = run.open_card().ok_or(Refusal::NothingWaits)?;
    let (approves, always) = match answer.choice {
        Choice::Approve { always } => (true, always),
        Choice::Deny { .. } => (false, false),
    };
    if answer.by.role < if approves { card.ask.approver } else { Role::Developer } {
        Err(Refusal::RoleTooLow)
    } else if answer.id.is_some_and(|id| id != card.id) {
        Err(Refusal::OtherAction)
    } else if answer.seen != Some(card.id) {
        Err(Refusal::BeforeTheCard)
    } else if approves && card.ask.ceiling && answer.id.is_none() {
        Err(Refusal::CeilingNeedsId)
    } else if always && card.ask.always.is_empty() {
        Err(Refusal::CannotBeSaved)
    } else {
        Ok(card.id)
    }
}
