//! The words by which a text is found, and how alike two texts are by them.

use std::collections::BTreeSet;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const TOO_COMMON: [&str; 43] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "can", "do", "does", "for", "from", "how", "i", "if", "in", "is",
    "it", "its", "me", "my", "of", "on", "or", "s", "should", "so", "that", "the", "their", "this", "to", "was", "we",
    "what", "when", "where", "which", "why", "with", "you", "your",
];
/// The share of their words from which two short texts say much the same.
const ALIKE: f64 = 0.6;

/// In lower case, without accents, and cut to their English stems. `camelCase` counts whole and in parts.
pub fn terms(text: &str) -> Vec<String> {
    let plain: String = text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc().collect();
    let (stemmer, mut terms) = (Stemmer::create(Algorithm::English), Vec::new());
    for word in plain.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)) {
        let letters: Vec<char> = word.chars().collect();
        for run in letters.chunk_by(|one, next| has_no_spaces(*one) == has_no_spaces(*next)) {
            if has_no_spaces(run[0]) {
                terms.extend(run.windows(1).chain(run.windows(2)).map(String::from_iter));
                continue;
            }
            let parts = run
                .chunk_by(|one, next| !(one.is_lowercase() && next.is_uppercase()))
                .filter(|it| it.len() < run.len());
            let words = [run].into_iter().chain(parts).map(|it| String::from_iter(it).to_lowercase());
            terms
                .extend(words.filter(|it| !TOO_COMMON.contains(&it.as_str())).map(|it| stemmer.stem(&it).into_owned()));
        }
    }
    terms
}

/// Thai, Lao, Myanmar, Khmer, Kana, Han and Hangul, in which a space does not mark where a word ends.
fn has_no_spaces(letter: char) -> bool {
    matches!(letter as u32, 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x3040..=0x9fff | 0xac00..=0xd7af | 0x20000..=0x3ffff)
}

#[derive(Clone, Debug)]
pub struct Gist(BTreeSet<String>);

impl Gist {
    pub fn of(text: &str) -> Self {
        Self(terms(text).into_iter().collect())
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let (shared, all) = (self.0.intersection(&other.0).count(), self.0.union(&other.0).count());
        shared > 0 && shared as f64 >= ALIKE * all as f64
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
