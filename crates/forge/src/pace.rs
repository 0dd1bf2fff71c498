//! Keeps one account within a forge's rate limits, by saying how long to wait and never by waiting.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// What to wait when a forge limits us and names no time. It doubles while that goes on.
const FIRST_GUESS: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

static HITS: AtomicU64 = AtomicU64::new(0);

/// How often any forge has limited this process, since this was last asked.
pub fn take_rate_limit_hits() -> u64 {
    HITS.swap(0, Ordering::Relaxed)
}

/// So many writes in so many seconds, the longest span last.
pub type WriteLimits = &'static [(usize, u64)];

pub struct Pace {
    limits: WriteLimits,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    writes: VecDeque<Instant>,
    not_before: Option<Instant>,
    guesses: u32,
}

impl Pace {
    pub fn new(limits: WriteLimits) -> Self {
        Self { limits, state: Mutex::default() }
    }

    /// Counts a request that may go now, or else gives the time to wait.
    pub fn admit(&self, writes: bool, now: Instant) -> Result<(), Duration> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let free_at = self.limits.iter().filter(|_| writes).filter_map(|&(count, seconds)| {
            // The forge counts a write a little later than we do.
            Some(*state.writes.get(state.writes.len().checked_sub(count)?)? + Duration::from_secs(seconds + 1))
        });
        if let Some(then) = free_at.chain(state.not_before).max().filter(|then| *then > now) {
            return Err(then - now);
        }
        if let Some(&(most, _)) = self.limits.last().filter(|_| writes) {
            state.writes.push_back(now);
            let surplus = state.writes.len().saturating_sub(most);
            state.writes.drain(..surplus);
        }
        Ok(())
    }

    /// The forge has limited us. Gives the time for which nothing more is sent.
    pub fn back_off(&self, named: Option<Duration>, now: Instant) -> Duration {
        HITS.fetch_add(1, Ordering::Relaxed);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.not_before.is_none_or(|then| now > then + LONGEST_WAIT) {
            state.guesses = 0;
        }
        let wait = named.unwrap_or(FIRST_GUESS * (1 << state.guesses.min(6))).min(LONGEST_WAIT);
        state.guesses += u32::from(named.is_none());
        state.not_before = state.not_before.max(Some(now + wait));
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_window_ever_holds_more_writes_than_its_limit() {
        let (pace, start) = (Pace::new(&[(80, 60), (500, 3600)]), Instant::now());
        let (mut now, mut sent) = (start, Vec::new());
        while sent.len() < 1200 {
            match pace.admit(true, now) {
                Ok(()) => sent.push(now),
                Err(wait) => {
                    assert_eq!(pace.admit(false, now), Ok(()), "reads are not held up");
                    now += wait;
                }
            }
        }
        assert!(sent.windows(81).all(|some| some[80] - some[0] > Duration::from_secs(60)));
        assert!(sent.windows(501).all(|some| some[500] - some[0] > Duration::from_secs(3600)));
        assert!(now - start < Duration::from_secs(2 * 3600 + 200), "it is slower than it has to be");
    }

    #[test]
    fn a_named_wait_is_kept_and_an_unnamed_one_grows() {
        let (pace, now, seconds) = (Pace::new(&[]), Instant::now(), Duration::from_secs);
        pace.back_off(Some(seconds(7)), now);
        assert_eq!(pace.admit(false, now + seconds(2)), Err(seconds(5)));
        assert_eq!(pace.admit(true, now + seconds(7)), Ok(()));
        let waits = [10, 100, 300, 9000].map(|at| pace.back_off(None, now + seconds(at)).as_secs());
        assert_eq!(waits, [60, 120, 240, 60]);
    }
}
