//! What a run does while a step is in flight, and while it waits for people.

use std::time::Duration;

use forgecrew_domain::follow::Openness;
use forgecrew_domain::run::Input;

use super::{ReminderState, Run};
use crate::Event;
use crate::event::{FixEvent, LifecycleEvent, ThreadEvent};

impl Run {
    /// How long a card or a question may go unanswered before `after_a_silence` is due.
    /// `None` if nothing is due, however long it waits.
    pub fn longest_silence(&self) -> Option<Duration> {
        if self.start.repo.is_local()
            || self.is_held()
            || !self.is_waiting()
            || self.thread.reminder == ReminderState::Parked
        {
            return None;
        }
        Some(Duration::from_secs(self.limits().recall_seconds))
    }

    /// First people are reminded, and then the sandbox is freed.
    pub fn after_a_silence(&self) -> Event {
        if self.thread.reminder == ReminderState::Fresh {
            ThreadEvent::ReminderSent.into()
        } else {
            ThreadEvent::Parked.into()
        }
    }

    /// A quick answer should find an agent's build as it was.
    pub fn keeps_its_sandbox_while_it_waits(&self) -> bool {
        self.is_mid_turn() && self.thread.reminder != ReminderState::Parked
    }

    /// Whether this input ends the work, so that the step in flight need not finish.
    pub fn is_ended_by(&self, input: &Input) -> bool {
        match input {
            Input::Stop { .. } | Input::Supersede { .. } => true,
            Input::Thread(thread) => thread.state != Openness::Open && thread.thread == self.subject(),
            _ => false,
        }
    }
}

/// After these, the run's target may have moved, or a check have ended, before the run was known to
/// watch its pull request.
pub fn calls_for_a_poll(event: &Event) -> bool {
    matches!(
        event,
        Event::Fix(FixEvent::Published { .. })
            | Event::Lifecycle(LifecycleEvent::RetryRequested { .. })
            | Event::Thread(ThreadEvent::ThreadChanged(_))
    )
}
