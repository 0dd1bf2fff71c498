//! Tells which of the change's tests each of the base's has become, though it was moved, renamed or edited.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use super::suite::{Test, surplus};

/// How many tests of the change one test of the base is compared with, to bound the work.
pub(crate) const MAX_CANDIDATES: usize = 200;

#[derive(Clone, Copy)]
pub(crate) struct LocatedTest<'a> {
    /// The index of the changed file that has the test.
    pub file: usize,
    pub test: &'a Test<'a>,
}

/// The base's tests, each paired with the test that it has become, and the tests that only one side has.
pub(crate) struct Pairing<'a> {
    pub pairs: Vec<(LocatedTest<'a>, LocatedTest<'a>)>,
    pub gone: Vec<LocatedTest<'a>>,
    pub added: Vec<LocatedTest<'a>>,
}

impl<'a> Pairing<'a> {
    pub(crate) fn of(old: Vec<LocatedTest<'a>>, new: Vec<LocatedTest<'a>>) -> Self {
        let mut pairing = Self { pairs: Vec::new(), gone: old, added: new };
        pairing.pair_by(|it| (it.file, &it.test.name, &it.test.meaning));
        pairing.pair_by(|it| (it.file, &it.test.name));
        pairing.pair_by(|it| (it.test.short_name(), &it.test.meaning));
        pairing.pair_by(|it| &it.test.meaning);
        pairing.pair_by(|it| it.test.short_name());
        pairing.pair_similar();
        pairing
    }

    fn pair_by<Key: Eq + Hash>(&mut self, key: impl Fn(LocatedTest<'a>) -> Key) {
        let mut waiting = HashMap::<Key, VecDeque<usize>>::new();
        for (index, new) in self.added.iter().enumerate() {
            waiting.entry(key(*new)).or_default().push_back(index);
        }
        self.pair(|old| waiting.get_mut(&key(old))?.pop_front());
    }

    fn pair_similar(&mut self) {
        let mut waiting: Vec<_> = self.added.iter().copied().enumerate().collect();
        self.pair(|old| {
            let candidates = waiting.iter().take(MAX_CANDIDATES).enumerate();
            let scored = candidates.filter_map(|(place, (_, new))| Some((similarity(old.test, new.test)?, place)));
            Some(waiting.remove(scored.max()?.1).0)
        });
    }

    /// Pairs each unpaired old test with the index in `added` that `choose` gives. It must give no index twice.
    fn pair(&mut self, mut choose: impl FnMut(LocatedTest<'a>) -> Option<usize>) {
        let mut added: Vec<_> = self.added.drain(..).map(Some).collect();
        for old in std::mem::take(&mut self.gone) {
            match choose(old).and_then(|index| added[index].take()) {
                Some(new) => self.pairs.push((old, new)),
                None => self.gone.push(old),
            }
        }
        self.added = added.into_iter().flatten().collect();
    }
}

/// How alike two tests are, in percent, if the new test may be the old one under another name.
fn similarity(old: &Test, new: &Test) -> Option<usize> {
    let words = |test: &Test| -> HashSet<String> {
        let words = test.short_name().split(['_', ' ']).filter(|word| !["", "test"].contains(word));
        words.map(str::to_lowercase).collect()
    };
    let old_words = words(old);
    let new_words = words(new);
    let has_similar_name = 2 * old_words.intersection(&new_words).count() > old_words.len().min(new_words.len());
    // Short tests of one function all look alike, so the text alone is not enough.
    let keeps_values = !old.values.is_empty() && surplus(&old.values, &new.values).is_empty();
    if !has_similar_name && !keeps_values {
        return None;
    }
    let lost = surplus(old.meaning.windows(2), new.meaning.windows(2)).len();
    let shared = old.meaning.len().saturating_sub(lost + 1);
    let percent = 200 * shared / (old.meaning.len() + new.meaning.len()).max(1);
    if percent >= 55 { Some(percent) } else { None }
}
