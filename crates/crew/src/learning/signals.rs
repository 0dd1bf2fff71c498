//! The events of a run that there may be something to learn from.

use crate::Run;
use forgecrew_domain::action::Action;
use forgecrew_domain::event::Event;
use forgecrew_domain::failure::Origin;
use forgecrew_domain::follow::FollowUpReason;
use forgecrew_domain::learning::Signal;
use forgecrew_domain::plan::PlanAction;
use forgecrew_domain::run::{Choice, Ending};

/// What an event shows, in words for an agent. `run` does not have it applied yet.
pub fn of(run: &Run, event: &Event) -> Option<(Signal, String)> {
    match event {
        Event::ActionAnswered { answer, .. } => match (&answer.choice, &run.card.as_ref()?.action) {
            (Choice::Deny { reason }, Action::Command { command, .. }) => {
                Some((Signal::Correction, format!("A person refused `{command}`. {reason}")))
            }
            // With no reason it ends the run, which shows that.
            (Choice::Deny { reason }, _) => (!reason.is_empty()).then(|| (Signal::Correction, reason.to_string())),
            (_, Action::Command { command, .. }) => Some((Signal::Approval, format!("A person allowed `{command}`."))),
            (_, Action::Plan(PlanAction::Execute { .. })) => {
                let (tasks, at_once) = run.plan.artifacts.execution().map(|it| (it.tasks.len(), it.parallelism))?;
                Some((Signal::Approval, format!("A maintainer approved a plan of {tasks} tasks, {at_once} at a time.")))
            }
            _ => None,
        },
        // On a person's pull request, the first round is the task itself.
        Event::RoundBegan(round) if run.published.is_some() => {
            let asked = round
                .wishes
                .iter()
                .filter_map(|wish| if let FollowUpReason::Asked { text, .. } = wish { Some(text) } else { None });
            let on_lines = round.discussions.iter().filter_map(|it| Some(&it.comments.last()?.text));
            let words: Vec<_> = asked.chain(on_lines).map(|it| it.as_str()).filter(|it| !it.is_empty()).collect();
            (!words.is_empty()).then(|| (Signal::Correction, words.join("\n")))
        }
        Event::Rejected(it) => Some((Signal::Rejection, it.summary.to_string())),
        Event::RunEnded(Ending::Blocked { origin, reason } | Ending::Failed { origin, reason }) => match origin {
            Origin::Model => Some((Signal::Loop, reason.to_string())),
            Origin::Policy if run.shortfall.is_some() => Some((Signal::Loop, reason.to_string())),
            Origin::Policy if run.replies > 0 && !run.is_superseded => Some((Signal::Cancellation, reason.to_string())),
            _ => None,
        },
        _ => None,
    }
}

/// The signs since a run last ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Signals {
    pub any: bool,
    /// Something other than an approval.
    pub setback: bool,
}

impl Signals {
    pub fn after(run: &Run, event: &Event) -> Self {
        let before =
            if matches!(event, Event::Reopened | Event::RetryRequested { .. }) { Self::default() } else { run.signals };
        let sign = of(run, event).map(|(sign, _)| sign);
        Self {
            any: before.any || sign.is_some(),
            setback: before.setback || sign.is_some_and(|it| it != Signal::Approval),
        }
    }
}
