//! What a plan makes of the inputs that are meant for plans.

use forgecrew_domain::plan::PlannerMessage;
use forgecrew_domain::run::Input;

use super::PlanEvent;
use crate::Run;

/// `None` if the input is to be taken as in any run, or changes nothing.
pub(crate) fn admit(run: &Run, input: &Input) -> Option<PlanEvent> {
    let plan = run.plan()?;
    match input {
        // What was said before a plan began is part of every planner's task.
        Input::Comment(comment) if run.spec().takes_comments && run.prepared.is_some() => {
            Some(PlanEvent::MessageReceived(PlannerMessage {
                agent: plan.addressee(),
                user_comment: comment.clone(),
                comment: None,
            }))
        }
        Input::PlannerMessage { to, user_comment, comment } => {
            let agent = to.unwrap_or_else(|| plan.addressee());
            Some(PlanEvent::MessageReceived(PlannerMessage {
                agent,
                user_comment: user_comment.clone(),
                comment: comment.clone(),
            }))
        }
        &Input::Backlog { number, open } => {
            let (item, _) = plan.issues.numbered(number).filter(|(_, issue)| issue.is_open != open)?;
            Some(PlanEvent::IssueToggled { item: item.into(), open })
        }
        &Input::BacklogHeld { number, held } => {
            let (item, _) = plan.issues.numbered(number).filter(|(_, issue)| issue.is_held != held)?;
            Some(PlanEvent::IssueHeld { item: item.into(), held })
        }
        Input::Child(news) if plan.children.iter().all(|child| child.news != **news) => {
            Some(PlanEvent::ChildChanged(news.clone()))
        }
        Input::Retry { by, .. } if plan.approved.is_some() && !run.has_ended() => {
            Some(PlanEvent::Requeued { by: by.clone() })
        }
        _ => None,
    }
}
