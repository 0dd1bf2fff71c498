//! Finds secrets in text and takes them out.

mod patterns;
#[cfg(test)]
pub(crate) mod tests;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use aho_corasick::AhoCorasick;
use secrecy::{ExposeSecret, SecretString};

pub use patterns::{ASSIGNED, FoundSecret, find, rule_of, rules};

pub const REDACTED: &str = "[redacted]";
/// A shorter value would also match ordinary words.
const SHORTEST_KNOWN: usize = 8;
/// Up to this length, letters alone are a word such as `postgres` or `placeholder`, which code is full of.
const LONGEST_WORD: usize = 12;
/// At one for each five minutes, an older key is past the hour that most last.
const MOST_LEARNED: usize = 32;

/// Replaces secrets by `[redacted]`. Cheap to clone.
#[derive(Clone, Default)]
pub struct Scrubber {
    known: Option<AhoCorasick>,
    /// Short-lived keys, the newest last. All its clones share them.
    learned: Arc<RwLock<Vec<String>>>,
}

impl Scrubber {
    /// `known` are the installation's own tokens and keys. Short values and plain words are ignored.
    pub fn new(known: impl IntoIterator<Item = SecretString>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let values = known.iter().map(|value| value.expose_secret().trim());
        let searcher = AhoCorasick::new(values.filter(|value| value.len() >= SHORTEST_KNOWN && !is_word(value)))
            .expect("an installation's keys are far smaller than the searcher's limit of 2 GiB");
        Self { known: (searcher.patterns_len() > 0).then_some(searcher), learned: Arc::default() }
    }

    /// For a key that the installation gets while it runs.
    pub fn learn(&self, key: &SecretString) {
        let (key, mut learned) = (key.expose_secret(), self.learned.write().unwrap_or_else(PoisonError::into_inner));
        if key.len() >= SHORTEST_KNOWN && !is_word(key) && !learned.iter().any(|known| known == key) {
            learned.push(key.into());
            let surplus = learned.len().saturating_sub(MOST_LEARNED);
            learned.drain(..surplus);
        }
    }

    /// Replaces only the known values, so code that merely looks like a secret stays editable.
    pub fn known<'a>(&self, text: &'a str) -> Cow<'a, str> {
        redact(text, self.known_in(text).collect())
    }

    /// Replaces the known values and whatever else has the shape of a secret.
    pub fn all<'a>(&self, text: &'a str) -> Cow<'a, str> {
        redact(text, self.find(text).into_iter().map(|found| found.range).collect())
    }

    pub fn is_known_in(&self, bytes: &[u8]) -> bool {
        self.known.as_ref().is_some_and(|known| known.is_match(bytes))
    }

    /// Where those are.
    pub fn find(&self, text: &str) -> Vec<FoundSecret> {
        let known = self.known_in(text).map(|range| FoundSecret { range, kind: patterns::OF_THE_INSTALLATION });
        find(text).into_iter().chain(known).collect()
    }

    fn known_in(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let learned = self.learned.read().unwrap_or_else(PoisonError::into_inner);
        let of_learned: Vec<_> =
            learned.iter().flat_map(|key| text.match_indices(key)).map(|(at, key)| at..at + key.len()).collect();
        self.known
            .iter()
            .flat_map(move |known| known.find_overlapping_iter(text))
            .map(|found| found.range())
            .chain(of_learned)
    }
}

fn is_word(value: &str) -> bool {
    value.len() <= LONGEST_WORD && value.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// What a person has written, as it may be stored, sent to a model, and made into a title or a branch's name.
pub fn withheld(text: &str) -> Cow<'_, str> {
    Scrubber::default().all(text)
}

impl fmt::Debug for Scrubber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrubber").finish_non_exhaustive()
    }
}

fn redact(text: &str, mut secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_unstable_by_key(|secret| secret.start);
    let mut clean = String::with_capacity(text.len());
    let mut done = 0;
    for secret in secrets {
        if secret.start >= done {
            clean.push_str(&text[done..secret.start]);
            clean.push_str(REDACTED);
        }
        done = done.max(secret.end);
    }
    clean.push_str(&text[done..]);
    clean.into()
}
