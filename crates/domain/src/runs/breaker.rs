//! Pauses a repository's automatic work when its tasks keep getting stuck.

use serde::Serialize;

use crate::event::RepoEvent;
use crate::ids::RunId;

const BLOCKED_TASKS_BEFORE_PAUSE: usize = 3;

/// A repository's circuit breaker. It trips when three tasks in a row are blocked, and `/crew rearm` resets it.
#[derive(Debug, Default, Serialize)]
pub struct Breaker {
    /// The tasks that were blocked since one was last delivered.
    pub blocked: Vec<RunId>,
}

impl Breaker {
    pub fn fold<'a>(events: impl IntoIterator<Item = &'a RepoEvent>) -> Self {
        let mut breaker = Self::default();
        for event in events {
            breaker.apply(event);
        }
        breaker
    }

    pub fn apply(&mut self, event: &RepoEvent) {
        if self.is_paused() && !matches!(event, RepoEvent::Rearmed { .. }) {
            return;
        }
        match event {
            RepoEvent::Rearmed { .. } | RepoEvent::TaskDelivered { .. } => self.blocked.clear(),
            RepoEvent::TaskBlocked { run } if !self.blocked.contains(run) => self.blocked.push(run.clone()),
            _ => {}
        }
    }

    pub fn is_paused(&self) -> bool {
        self.blocked.len() >= BLOCKED_TASKS_BEFORE_PAUSE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_different_tasks_in_a_row_pause_it_until_a_person_acts() {
        let event = |letter| match letter {
            '+' => RepoEvent::TaskDelivered { run: RunId::new("z") },
            '!' => RepoEvent::Rearmed { by: "maintainer".into() },
            run => RepoEvent::TaskBlocked { run: RunId::new(run) },
        };
        for (story, paused) in [("abc", true), ("aab", false), ("ab+c", false), ("abc+", true), ("abc!de", false)] {
            assert_eq!(Breaker::fold(&story.chars().map(event).collect::<Vec<_>>()).is_paused(), paused, "{story}");
        }
    }
}
