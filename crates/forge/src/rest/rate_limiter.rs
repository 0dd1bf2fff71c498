//! Keeps one account within a forge's rate limits, by saying how long to wait and never by waiting.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The wait when a forge limits us and names no time. It doubles while that goes on.
const FIRST_UNNAMED_WAIT: Duration = Duration::from_secs(60);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

static HITS: AtomicU64 = AtomicU64::new(0);

/// Gives how often any forge has limited this process since this was last asked.
pub fn take_rate_limit_hits() -> u64 {
    HITS.swap(0, Ordering::Relaxed)
}

/// Each limit is a number of writes and the seconds in which they may be made. The longest span comes last.
pub(crate) type WriteLimits = &'static [(usize, u64)];

pub(crate) struct RateLimiter {
    limits: WriteLimits,
    state: Mutex<RateLimiterState>,
}

#[derive(Default)]
struct RateLimiterState {
    writes: VecDeque<Instant>,
    not_before: Option<Instant>,
    unnamed_waits: u32,
}

impl RateLimiter {
    pub(crate) fn new(limits: WriteLimits) -> Self {
        Self { limits, state: Mutex::default() }
    }

    /// Counts a request that may go now, or else gives the time to wait.
    pub(crate) fn admit(&self, counts_as_a_write: bool, now: Instant) -> Result<(), Duration> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let limits = if counts_as_a_write { self.limits } else { &[] };
        let free_at = limits.iter().filter_map(|&(count, seconds)| {
            let oldest_that_counts = *state.writes.get(state.writes.len().checked_sub(count)?)?;
            // The forge counts a write a little later than we do.
            Some(oldest_that_counts + Duration::from_secs(seconds + 1))
        });
        if let Some(then) = free_at.chain(state.not_before).max()
            && then > now
        {
            return Err(then - now);
        }
        if let Some(&(most, _)) = limits.last() {
            state.writes.push_back(now);
            let surplus = state.writes.len().saturating_sub(most);
            state.writes.drain(..surplus);
        }
        Ok(())
    }

    /// Records that the forge has limited us, and gives the time for which nothing more is sent.
    pub(crate) fn back_off(&self, named_wait: Option<Duration>, now: Instant) -> Duration {
        HITS.fetch_add(1, Ordering::Relaxed);
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        if state.not_before.is_none_or(|then| now > then + LONGEST_WAIT) {
            state.unnamed_waits = 0;
        }
        let wait = named_wait.unwrap_or(FIRST_UNNAMED_WAIT * (1 << state.unnamed_waits.min(6))).min(LONGEST_WAIT);
        if named_wait.is_none() {
            state.unnamed_waits += 1;
        }
        state.not_before = state.not_before.max(Some(now + wait));
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_window_ever_holds_more_writes_than_its_limit() {
        let rate_limiter = RateLimiter::new(&[(80, 60), (500, 3600)]);
        let start = Instant::now();
        let mut now = start;
        let mut sent = Vec::new();
        while sent.len() < 1200 {
            match rate_limiter.admit(true, now) {
                Ok(()) => sent.push(now),
                Err(wait) => {
                    assert_eq!(rate_limiter.admit(false, now), Ok(()), "reads are not held up");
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
        let rate_limiter = RateLimiter::new(&[]);
        let now = Instant::now();
        let seconds = Duration::from_secs;
        rate_limiter.back_off(Some(seconds(7)), now);
        assert_eq!(rate_limiter.admit(false, now + seconds(2)), Err(seconds(5)));
        assert_eq!(rate_limiter.admit(true, now + seconds(7)), Ok(()));
        let waits = [10, 100, 300, 9000].map(|at| rate_limiter.back_off(None, now + seconds(at)).as_secs());
        assert_eq!(waits, [60, 120, 240, 60]);
    }
}
