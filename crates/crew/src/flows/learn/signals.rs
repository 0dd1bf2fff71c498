//! The events of a run that there may be something to learn from.

use forgecrew_domain::action::Action;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::{FollowUpReason, Round};
use forgecrew_domain::learning::Signal;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::run::{Choice, Ending};

use crate::event::{ApprovalEvent, FixEvent, LifecycleEvent};
use crate::{Event, Run};

/// What an event shows, in words for an agent. `run` does not have it applied yet.
pub fn of(run: &Run, event: &Event) -> Option<(Signal, String)> {
    match event {
        Event::Approval(ApprovalEvent::ActionAnswered { answer, .. }) => of_an_answer(run, &answer.choice),
        // On a person's pull request, the first round is the task itself.
        Event::Fix(FixEvent::RoundBegan(round)) if run.published().is_some() => of_a_round(round),
        Event::Fix(FixEvent::Rejected(rejection)) => Some((Signal::Rejection, rejection.summary.to_string())),
        Event::Lifecycle(LifecycleEvent::RunEnded(
            Ending::Blocked { origin, reason } | Ending::Failed { origin, reason },
        )) => {
            let signal = match origin {
                Origin::Model => Signal::Loop,
                Origin::Policy if run.spend.shortfall.is_some() => Signal::Loop,
                Origin::Policy if run.spend.replies > 0 && !run.lifecycle.is_superseded => Signal::Cancellation,
                _ => return None,
            };
            Some((signal, reason.to_string()))
        }
        _ => None,
    }
}

fn of_an_answer(run: &Run, choice: &Choice) -> Option<(Signal, String)> {
    match (choice, &run.approvals.card.as_ref()?.action) {
        (Choice::Deny { reason }, Action::Command { command, .. }) => {
            Some((Signal::Correction, format!("A person refused `{command}`. {reason}")))
        }
        // A denial with no reason ends the run, and that end is the signal.
        (Choice::Deny { reason }, _) if reason.is_empty() => None,
        (Choice::Deny { reason }, _) => Some((Signal::Correction, reason.to_string())),
        (Choice::Approve { .. }, Action::Command { command, .. }) => {
            Some((Signal::Approval, format!("A person allowed `{command}`.")))
        }
        (Choice::Approve { .. }, Action::Plan(PlanAction::Execute { .. })) => {
            let execution = run.plan()?.artifacts.execution()?;
            let text = format!(
                "A maintainer approved a plan of {} tasks, {} at a time.",
                execution.tasks.len(),
                execution.parallelism
            );
            Some((Signal::Approval, text))
        }
        (Choice::Approve { .. }, _) => None,
    }
}

fn of_a_round(round: &Round) -> Option<(Signal, String)> {
    let asked = round.reasons.iter().filter_map(|reason| match reason {
        FollowUpReason::Asked { text, .. } => Some(text),
        _ => None,
    });
    let on_lines = round.discussions.iter().filter_map(|discussion| Some(&discussion.comments.last()?.text));
    let words: Vec<_> = asked.chain(on_lines).map(|text| text.as_str()).filter(|text| !text.is_empty()).collect();
    if words.is_empty() { None } else { Some((Signal::Correction, words.join("\n"))) }
}

/// Whether there have been signals since a run last ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signals {
    pub any: bool,
    /// There was one other than an approval.
    pub setback: bool,
}

impl Signals {
    pub(crate) fn after(run: &Run, event: &Event) -> Self {
        let begins_anew =
            matches!(event, Event::Fix(FixEvent::Reopened) | Event::Lifecycle(LifecycleEvent::RetryRequested { .. }));
        let mut signals = if begins_anew { Self::default() } else { run.signals };
        if let Some((signal, _)) = of(run, event) {
            signals.any = true;
            signals.setback |= signal != Signal::Approval;
        }
        signals
    }
}
