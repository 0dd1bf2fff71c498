//! The words by which a text is found, and how alike two texts are by them.

use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const STOP_WORDS: [&str; 43] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "does", "for", "from", "how", "i", "if", "in", "is",
    "it", "its", "me", "my", "of", "on", "or", "s", "should", "so", "that", "the", "their", "this", "to", "was", "we",
    "what", "when", "where", "which", "why", "with", "you", "your",
];
/// Two short texts say much the same if they share at least this fraction of their words.
const MIN_SHARED_FRACTION: f64 = 0.6;

/// The search terms of a text: its words in lower case, without accents, and cut to their English stems.
/// A `camelCase` word counts both whole and in parts.
pub fn terms(text: &str) -> Vec<String> {
    let plain: String = text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect();
    let stemmer = Stemmer::create(Algorithm::English);
    let mut terms = Vec::new();
    for word in plain.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)) {
        let letters: Vec<char> = word.chars().collect();
        for run in letters.chunk_by(|one, next| has_no_spaces(*one) == has_no_spaces(*next)) {
            if has_no_spaces(run[0]) {
                terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
                continue;
            }
            let parts = run.chunk_by(|one, next| !(one.is_lowercase() && next.is_uppercase()));
            for letters in [run].into_iter().chain(parts.filter(|part| part.len() < run.len())) {
                let word = String::from_iter(letters).to_lowercase();
                if !STOP_WORDS.contains(&word.as_str()) {
                    terms.push(stemmer.stem(&word).into_owned());
                }
            }
        }
    }
    terms
}

/// Whether a letter is Thai, Lao, Myanmar, Khmer, Kana, Han or Hangul, in which a space does not mark a word's end.
fn has_no_spaces(letter: char) -> bool {
    matches!(
        letter as u32,
        0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x9fff | 0xac00..=0xd7af | 0x20000..=0x3ffff
    )
}

/// The set of a short text's terms, for finding texts that say much the same.
#[derive(Clone, Debug)]
pub struct Gist(BTreeSet<String>);

impl Gist {
    pub fn of(text: &str) -> Self {
        Self(terms(text).into_iter().collect())
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let shared = self.0.intersection(&other.0).count();
        let all = self.0.union(&other.0).count();
        shared > 0 && shared as f64 >= MIN_SHARED_FRACTION * all as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_however_it_is_written() {
        assert_eq!(terms("The Cafés' parseDates, \"NEAR\" ＡＰＩ"), ["cafe", "parsed", "pars", "date", "near", "api"]);
        assert_eq!(terms("Ошибка 数据库"), ["ошибка", "数", "据", "库", "数据", "据库"]);
        assert_eq!(terms("* ( ) & | ! ' \0"), [""; 0]);
    }

    #[test]
    fn texts_are_alike_by_most_of_their_words() {
        let rule = Gist::of("A negative bill is refused.");
        assert!(rule.is_like(&Gist::of("Negative bills are always refused")));
        assert!(!rule.is_like(&Gist::of("A negative tip is rounded.")) && !Gist::of("").is_like(&Gist::of("")));
    }
}
