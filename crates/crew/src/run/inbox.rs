//! What a run makes of each thing in its inbox.

use forgecrew_domain::event::AnswerRefusal;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::FollowUpReason;
use forgecrew_domain::ids::ActionId;
use forgecrew_domain::people::Role;
use forgecrew_domain::run::{Answer, Choice, Input, RunStatus, UserComment};

use super::{ApprovalEvent, LifecycleEvent, Run, SandboxEvent, ThreadEvent, messages};
use crate::event::{ChangeEvent, Event, FixEvent, PlanEvent};
use crate::flows::{fix, plan};

/// Gives no event if the input changes nothing.
pub fn admit(run: &Run, input: Input) -> Vec<Event> {
    if let Some(events) = fix::stacking::admit_once_handed_in(run, &input) {
        return events;
    }
    match input {
        Input::PlannerMessage { .. } if run.plan().is_some() && run.status() == RunStatus::Done => {
            [PlanEvent::Reopened.into()].into_iter().chain(event_for(run, input)).collect()
        }
        // It does what it would have done before the approval.
        Input::Answer(Answer { by, choice: Choice::Deny { reason }, .. })
            if by.role >= Role::Developer && fix::inbox::is_approved_and_not_pushed(run) =>
        {
            if reason.is_empty() {
                return admit(run, Input::Stop { by: by.login });
            }
            fix::inbox::admit_a_follow_up(run, FollowUpReason::Asked { by: by.login, text: reason, by_review: false })
        }
        Input::FollowUp(reason) if run.fix().is_some() => fix::inbox::admit_a_follow_up(run, reason),
        Input::MustBeRead { by } => fix::inbox::have_the_comments_read(run, by),
        Input::AskBeforePushing if run.fix().is_some() => fix::inbox::ask_before_pushing(run),
        Input::Retry { by, overrides }
            if run.can_be_retried() && fix::inbox::has_stopped_in_an_untouched_round(run) =>
        {
            vec![LifecycleEvent::RetryRequested { by, overrides }.into(), FixEvent::RoundOutdated.into()]
        }
        Input::Stop { by } if run.fix().is_some_and(|fix| fix.draft.is_delivered) && stop(run, &by).is_none() => {
            vec![FixEvent::StopCameTooLate { by }.into()]
        }
        Input::Stop { by } if run.fix().is_some() && run.pull().is_some() && !run.has_ended() => {
            stop(run, &by).map_or_else(Vec::new, |ending| vec![FixEvent::RoundStopped.into(), ending])
        }
        other => Vec::from_iter(event_for(run, other)),
    }
}

fn event_for(run: &Run, input: Input) -> Option<Event> {
    if let Some(event) = plan::inbox::admit(run, &input) {
        return Some(event.into());
    }
    match input {
        Input::Comment(comment) if has_been_received(run, &comment) => None,
        Input::ExcludedComment(comment)
            if !comment.url.is_empty() && run.thread.excluded_comments.contains(&comment) =>
        {
            None
        }
        Input::Comment(comment) => Some(ThreadEvent::CommentReceived(comment).into()),
        Input::ExcludedComment(comment) => Some(ThreadEvent::CommentExcluded(comment).into()),
        Input::Answer(answer) => Some(match judge(run, &answer) {
            Ok(id) => ApprovalEvent::ActionAnswered { id, answer }.into(),
            Err(why) => ApprovalEvent::AnswerRefused { answer, why }.into(),
        }),
        Input::Stop { by } => stop(run, &by),
        Input::Supersede { commit } if !run.has_ended() => Some(LifecycleEvent::Superseded { commit }.into()),
        // It came while the run was trying, so that try may have been too early.
        Input::Wake | Input::ReleaseSandboxes
            if run.sandbox.stall.as_ref().is_some_and(|it| it.paused_for.is_none()) =>
        {
            Some(SandboxEvent::Woken.into())
        }
        Input::Choose { by, overrides } if overrides.over(&run.overrides) != run.overrides => {
            Some(LifecycleEvent::Chosen { by, overrides }.into())
        }
        Input::Erased { from, to } if run.checkpoint() == Some(&from) => {
            Some(ChangeEvent::CheckpointErased { tree: to }.into())
        }
        Input::Thread(state) if run.thread.state_of(state.thread) != state => {
            Some(ThreadEvent::ThreadChanged(state).into())
        }
        Input::Salvage { by } if run.can_be_salvaged() => Some(FixEvent::SalvageRequested { by }.into()),
        Input::Retry { by, overrides } if run.can_be_retried() => {
            Some(LifecycleEvent::RetryRequested { by, overrides }.into())
        }
        Input::Supersede { .. }
        | Input::Wake
        | Input::ReleaseSandboxes
        | Input::Choose { .. }
        | Input::Erased { .. }
        | Input::Thread(_)
        | Input::Salvage { .. }
        | Input::FollowUp(_)
        | Input::MustBeRead { .. }
        | Input::AskBeforePushing
        | Input::Retry { .. }
        | Input::PollPullRequest { .. }
        | Input::PlannerMessage { .. }
        | Input::Backlog { .. }
        | Input::BacklogHeld { .. }
        | Input::StackGrew(_)
        | Input::Child(_) => None,
    }
}

/// A comment can come twice: with the thread's history and by its own delivery, or brought in by two
/// things that were said.
fn has_been_received(run: &Run, comment: &UserComment) -> bool {
    let has_an_address = comment.included_by.is_some() || !comment.url.is_empty();
    has_an_address && run.thread.comments.iter().any(|received| received.comment == *comment)
}

fn stop(run: &Run, by: &str) -> Option<Event> {
    if run.has_ended() {
        // A follow-up that came a moment before would reopen it.
        if run.fix()?.rounds.has_new_reasons {
            return Some(FixEvent::FollowUpsLapsed.into());
        }
        return None;
    }
    if run.fix().is_some_and(|fix| fix.draft.is_delivered && fix.rounds.reasons.is_empty()) {
        return None;
    }
    Some(run.blocked(Origin::Policy, messages::Stopped { by }))
}

/// The action that an answer settles, or why it settles none.
pub fn judge(run: &Run, answer: &Answer) -> Result<ActionId, AnswerRefusal> {
    let card = run.approvals.open_card().ok_or(AnswerRefusal::NothingWaits)?;
    let approves = matches!(answer.choice, Choice::Approve { .. });
    let needed_role = if approves { card.ask.approver } else { Role::Developer };
    if answer.by.role < needed_role {
        Err(AnswerRefusal::RoleTooLow)
    } else if answer.id.is_some_and(|id| id != card.id) {
        Err(AnswerRefusal::OtherAction)
    } else if answer.seen != Some(card.id) {
        Err(AnswerRefusal::BeforeTheCard)
    } else if approves && card.ask.ceiling && answer.id.is_none() {
        Err(AnswerRefusal::CeilingNeedsId)
    } else if answer.choice == (Choice::Approve { always: true }) && card.ask.always.is_empty() {
        Err(AnswerRefusal::CannotBeSaved)
    } else {
        Ok(card.id)
    }
}
