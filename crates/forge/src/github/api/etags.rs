//! The last answer to each read, kept with its ETag. GitHub does not count a request that it answers with 304.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::de::IgnoredAny;

use super::PAGE_SIZE;
use crate::rest::Answer;

/// Each of the two generations holds at most this much.
const MOST_BYTES: usize = 16 << 20;
/// An answer's key and headers take about this much.
const OVERHEAD_BYTES: usize = 2000;

#[derive(Default)]
pub(super) struct EtagCache(Mutex<Generations>);

/// When the newer generation is full it replaces the older, so what has not been asked for since is dropped.
#[derive(Default)]
struct Generations {
    newer: HashMap<String, Answer>,
    newer_bytes: usize,
    older: HashMap<String, Answer>,
}

impl EtagCache {
    pub(super) fn get(&self, key: &str) -> Option<Answer> {
        let generations = self.generations();
        generations.newer.get(key).or(generations.older.get(key)).cloned()
    }

    pub(super) fn keep(&self, key: String, answer: &Answer) {
        let is_reusable = answer.status == 200 && answer.header("etag").is_some() && !is_a_full_last_page(answer);
        let mut generations = self.generations();
        generations.older.remove(&key);
        if let Some(replaced) = generations.newer.remove(&key) {
            generations.newer_bytes -= size_of_answer(&replaced);
        }
        if !is_reusable || size_of_answer(answer) > MOST_BYTES {
            return;
        }
        if generations.newer_bytes + size_of_answer(answer) > MOST_BYTES {
            generations.older = std::mem::take(&mut generations.newer);
            generations.newer_bytes = 0;
        }
        generations.newer_bytes += size_of_answer(answer);
        generations.newer.insert(key, answer.clone());
    }

    fn generations(&self) -> MutexGuard<'_, Generations> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn size_of_answer(answer: &Answer) -> usize {
    answer.body.len() + OVERHEAD_BYTES
}

/// An ETag covers only the body, so a full last page would seem unchanged after it has gained a next one.
fn is_a_full_last_page(answer: &Answer) -> bool {
    answer.next_query().is_none()
        && serde_json::from_slice::<Vec<IgnoredAny>>(&answer.body).is_ok_and(|entries| entries.len() >= PAGE_SIZE)
}

#[cfg(test)]
mod tests {
    use axum::http::{HeaderMap, StatusCode};

    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_is_dropped() {
        let cache = EtagCache::default();
        let mut headers = HeaderMap::new();
        headers.insert("etag", "\"1\"".parse().unwrap());
        let answer = Answer { status: StatusCode::OK, headers, body: vec![b'x'; MOST_BYTES / 4].into() };
        for number in 0..20 {
            cache.keep(number.to_string(), &answer);
            assert!(number == 0 || cache.get("in use").is_some());
            cache.keep("in use".into(), &answer);
        }
        assert!(cache.get("0").is_none() && cache.get("19").is_some());
    }
}
