//! In which rounds of polling each of the crew's open pull requests is polled: the longer nothing has changed, the
//! fewer. A comment or a push is found by the round itself, and brings a poll at once.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use forgecrew_domain::ids::RunId;
use forgecrew_plumbing::lock;

/// The pause between two polls is one round for each so many that the pull request has been quiet.
const QUIET_ROUNDS_FOR_EACH_SKIPPED: u64 = 10;
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// By forge, then by run. Each process keeps its own, and polls all after a start.
#[derive(Default)]
pub struct PollSchedule(Mutex<HashMap<String, HashMap<RunId, Rounds>>>);

#[derive(Clone, Copy, Default)]
struct Rounds {
    since_the_last_change: u64,
    since_the_last_poll: u64,
}

impl PollSchedule {
    /// Counts a round, and gives those of the watching runs that are due in it. Any other run is forgotten.
    pub fn begin_round(&self, forge: &str, watching: Vec<RunId>, poll_interval: Duration) -> Vec<RunId> {
        let longest_pause = LONGEST_PAUSE.as_secs() / poll_interval.as_secs().max(1);
        let mut forges = lock(&self.0);
        let known = forges.remove(forge).unwrap_or_default();
        let mut counted = HashMap::new();
        let mut due = Vec::new();
        for run in watching {
            let mut rounds = known.get(&run).copied().unwrap_or_default();
            rounds.since_the_last_change += 1;
            rounds.since_the_last_poll += 1;
            let pause = (rounds.since_the_last_change / QUIET_ROUNDS_FOR_EACH_SKIPPED).min(longest_pause);
            if rounds.since_the_last_poll >= pause {
                rounds.since_the_last_poll = 0;
                due.push(run.clone());
            }
            counted.insert(run, rounds);
        }
        forges.insert(forge.to_owned(), counted);
        due
    }

    pub fn note_a_change(&self, forge: &str, run: &RunId) {
        if let Some(runs) = lock(&self.0).get_mut(forge) {
            runs.remove(run);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_pull_request_is_polled_every_five_minutes_until_it_changes() {
        let schedule = PollSchedule::default();
        let run = RunId::new("a");
        let polls_in = |rounds: usize, seconds| -> usize {
            let round = |_| schedule.begin_round("work", vec![run.clone()], Duration::from_secs(seconds)).len();
            (0..rounds).map(round).sum()
        };
        assert_eq!(polls_in(19, 30), 19);
        polls_in(101, 30);
        assert_eq!(polls_in(120, 30), 12);
        assert_eq!(polls_in(12, 300), 12, "rounds that are far apart are never skipped");

        schedule.note_a_change("work", &run);
        assert_eq!(polls_in(19, 30), 19);
    }
}
