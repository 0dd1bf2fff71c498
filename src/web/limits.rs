//! Rate limits. Each replica counts for itself, and starts afresh every minute.

use std::collections::HashMap;
use std::sync::Mutex;

use jiff::Timestamp;

use forgecrew_plumbing::lock;

/// Beyond this, newcomers share one count, so that the table cannot be made to grow.
const MOST_CALLERS: usize = 10_000;

#[derive(Default)]
pub(super) struct RateLimiter(Mutex<Window>);

#[derive(Default)]
struct Window {
    minute: i64,
    requests_by_caller: HashMap<String, u32>,
}

impl RateLimiter {
    /// Counts a request, and says whether the caller is still within the limit.
    pub(super) fn admit(&self, caller: String, most_per_minute: u32) -> bool {
        let mut window = lock(&self.0);
        let minute = Timestamp::now().as_second() / 60;
        if window.minute != minute {
            window.minute = minute;
            window.requests_by_caller.clear();
        }
        let counts = &mut window.requests_by_caller;
        let has_room = counts.len() < MOST_CALLERS || counts.contains_key(&caller);
        let key = if has_room { caller } else { most_per_minute.to_string() };
        let count = counts.entry(key).or_default();
        *count = count.saturating_add(1);
        *count <= most_per_minute
    }
}
