//! In which rounds of polling each of the crew's open pull requests is looked at: the longer nothing has changed, the
//! fewer. A comment or a push is found by the round itself, and brings a look at once.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use forgecrew_domain::ids::RunId;

/// The pause between two looks is one round for each so many that the pull request has been quiet.
const QUIET_ROUNDS_FOR_EACH_SKIPPED: u64 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// By forge, then by run. Each process keeps its own, and looks at all after a start.
#[derive(Default)]
pub struct LookSchedule(Mutex<HashMap<String, HashMap<RunId, Rounds>>>);

#[derive(Clone, Copy, Default)]
struct Rounds {
    since_the_last_change: u64,
    since_the_last_look: u64,
}

impl LookSchedule {
    /// Counts a round, and gives those of the watching runs that are due in it. Any other run is forgotten.
    pub fn begin_round(&self, forge: &str, watching: Vec<RunId>, poll_interval: Duration) -> Vec<RunId> {
        let longest_pause = LONGEST_PAUSE.as_secs() / poll_interval.as_secs().max(1);
        let mut forges = self.forges();
        let known = forges.remove(forge).unwrap_or_default();
        let (mut counted, mut due) = (HashMap::new(), Vec::new());
        for run in watching {
            let mut rounds = known.get(&run).copied().unwrap_or_default();
            rounds.since_the_last_change += 1;
            rounds.since_the_last_look += 1;
            let pause = (rounds.since_the_last_change / QUIET_ROUNDS_FOR_EACH_SKIPPED).min(longest_pause);
            if rounds.since_the_last_look >= pause {
                rounds.since_the_last_look = 0;
                due.push(run.clone());
            }
            counted.insert(run, rounds);
        }
        forges.insert(forge.to_owned(), counted);
        due
    }

    pub fn note_a_change(&self, forge: &str, run: &RunId) {
        if let Some(runs) = self.forges().get_mut(forge) {
            runs.remove(run);
        }
    }

    fn forges(&self) -> MutexGuard<'_, HashMap<String, HashMap<RunId, Rounds>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_pull_request_is_looked_at_every_five_minutes_until_it_changes() {
        let (schedule, run) = (LookSchedule::default(), RunId::new("a"));
        let looks_in = |rounds: usize, seconds| -> usize {
            let round = |_| schedule.begin_round("work", vec![run.clone()], Duration::from_secs(seconds)).len();
            (0..rounds).map(round).sum()
        };
        assert_eq!(looks_in(19, 30), 19);
        looks_in(101, 30);
        assert_eq!(looks_in(120, 30), 12);
        assert_eq!(looks_in(12, 300), 12, "rounds that are far apart are never skipped");

        schedule.note_a_change("work", &run);
        assert_eq!(looks_in(19, 30), 19);
    }
}
