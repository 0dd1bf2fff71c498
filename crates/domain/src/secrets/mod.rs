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
const MIN_KNOWN_LENGTH: usize = 8;
/// Up to this length, letters alone are a word such as `postgres` or `placeholder`, which code is full of.
const MAX_WORD_LENGTH: usize = 12;
/// With a new key every five minutes, an older one than these is past the hour that most keys last.
const MAX_LEARNED_KEYS: usize = 32;

/// Replaces secrets by `[redacted]`. Cheap to clone.
#[derive(Clone, Default)]
pub struct Scrubber {
    known: Option<AhoCorasick>,
    /// Short-lived keys, the newest last. All clones of the scrubber share them.
    learned: Arc<RwLock<Vec<String>>>,
}

impl Scrubber {
    /// `known` are the installation's own tokens and keys. Short values and plain words are ignored.
    pub fn new(known: impl IntoIterator<Item = SecretString>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let values = known.iter().map(|value| value.expose_secret().trim());
        let searcher = AhoCorasick::new(values.filter(|value| value.len() >= MIN_KNOWN_LENGTH && !is_word(value)))
            .expect("an installation's keys are far smaller than the searcher's limit of 2 GiB");
        let known = if searcher.patterns_len() > 0 { Some(searcher) } else { None };
        Self { known, learned: Arc::default() }
    }

    /// Adds a key that the installation gets while it runs, such as a short-lived token.
    pub fn learn(&self, key: &SecretString) {
        let key = key.expose_secret();
        let mut learned = self.learned.write().unwrap_or_else(PoisonError::into_inner);
        if key.len() >= MIN_KNOWN_LENGTH && !is_word(key) && !learned.iter().any(|known| known == key) {
            learned.push(key.into());
            let surplus = learned.len().saturating_sub(MAX_LEARNED_KEYS);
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

    /// Whether the bytes hold one of the values that the scrubber was made with.
    pub fn is_known_in(&self, bytes: &[u8]) -> bool {
        self.known.as_ref().is_some_and(|known| known.is_match(bytes))
    }

    /// Finds the known values and whatever else has the shape of a secret.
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
    value.len() <= MAX_WORD_LENGTH && value.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// Redacts what has the shape of a secret in a person's text, so that the text may be stored, sent to a model, and made
/// into a title or a branch's name.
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
    let mut copied_to = 0;
    for secret in secrets {
        if secret.start >= copied_to {
            clean.push_str(&text[copied_to..secret.start]);
            clean.push_str(REDACTED);
        }
        copied_to = copied_to.max(secret.end);
    }
    clean.push_str(&text[copied_to..]);
    clean.into()
}
