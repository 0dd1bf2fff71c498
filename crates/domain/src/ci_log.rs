//! Picks out of a CI log, as it streams by, the part that shows why the job failed.
//!
//! The first complaints often name the cause, and the last ones sum it up, so both are kept with the lines around
//! them, and so is the log's end. Memory does not grow with the log.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::outgoing::for_terminal;

const LINE_BYTES: usize = 400;
const BEFORE: usize = 5;
const AFTER: usize = 15;
const MOST_SHAPES: usize = 10_000;

/// A test that merely has "error" in its name does not match.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)FAIL|ERROR|ERR!|Traceback|panicked at|not ok |Segmentation fault|\berror(\[\w+\]| TS\d+)?:|\[error\]|(Error|Exception|Failure|panic|fatal):|\bE {3}|\*\*\* |\xe2\x9c[\x95-\x98]";
    Regex::new(pattern).expect("the pattern is valid")
});
static TIMESTAMP: LazyLock<regex::Regex> =
    LazyLock::new(|| regex::Regex::new(r"^\u{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ").expect("the pattern is valid"));

type Line = (u64, Vec<u8>);

/// Lines within a budget of bytes.
#[derive(Default)]
struct Shelf {
    lines: VecDeque<Line>,
    bytes: usize,
}

impl Shelf {
    /// What a line may add to the result, with a note of the gap before it and its invalid bytes replaced.
    fn cost(line: &Line) -> usize {
        line.1.len() * if line.1.is_ascii() { 1 } else { 3 } + 8
    }

    fn push(&mut self, line: Line, room: usize) {
        self.bytes += Self::cost(&line);
        self.lines.push_back(line);
        while self.bytes > room
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= Self::cost(&oldest);
        }
    }
}

pub struct Excerpt {
    room: usize,
    line: Vec<u8>,
    count: u64,
    /// The lines up to this one follow a complaint.
    kept_to: u64,
    /// Complaints without their digits. One that repeats would crowd the others out.
    shapes: HashSet<Vec<u8>>,
    first: Shelf,
    last: Shelf,
    tail: Shelf,
}

impl Excerpt {
    /// The result has at most `room` bytes.
    pub fn new(room: usize) -> Self {
        let (first, last, tail) = Default::default();
        Self { room, line: Vec::new(), count: 0, kept_to: 0, shapes: HashSet::new(), first, last, tail }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(&part[..part.len().min(LINE_BYTES - self.line.len())]);
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.count += 1;
        let line = (self.count, std::mem::take(&mut self.line));
        if COMPLAINT.is_match(&line.1) && self.is_new(&line.1) {
            let unkept = self.tail.lines.iter().rev().take(BEFORE).rev().filter(|before| before.0 > self.kept_to);
            unkept.cloned().collect::<Vec<_>>().into_iter().for_each(|before| self.keep(before));
            self.kept_to = self.count + AFTER as u64;
        }
        if self.count <= self.kept_to {
            self.keep(line.clone());
        }
        self.tail.push(line, self.room / 4);
    }

    fn is_new(&mut self, complaint: &[u8]) -> bool {
        if self.shapes.len() == MOST_SHAPES {
            self.shapes.clear();
        }
        self.shapes.insert(complaint.iter().copied().filter(|byte| !byte.is_ascii_digit()).collect())
    }

    fn keep(&mut self, line: Line) {
        let room = self.room * 3 / 8;
        let is_early = self.last.lines.is_empty() && self.first.bytes + Shelf::cost(&line) <= room;
        if is_early { &mut self.first } else { &mut self.last }.push(line, room);
    }

    pub fn finish(mut self) -> String {
        if !self.line.is_empty() {
            self.end_line();
        }
        let lines: BTreeMap<_, _> = [self.first, self.last, self.tail].into_iter().flat_map(|it| it.lines).collect();
        let (mut text, mut next) = (String::new(), 1);
        for (number, line) in lines {
            if std::mem::replace(&mut next, number + 1) != number {
                text.push_str("[...]\n");
            }
            text.push_str(for_terminal(&TIMESTAMP.replace(&String::from_utf8_lossy(&line), "")).trim_end());
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn excerpt(log: &[u8], room: usize, chunk: usize) -> String {
        let mut excerpt = Excerpt::new(room);
        log.chunks(chunk).for_each(|chunk| excerpt.push(chunk));
        excerpt.finish()
    }

    #[test]
    fn a_failure_is_found_among_noise_that_looks_like_one() {
        let noise: String =
            (0..5000).map(|n| format!("test_error_{n} ... ok\nERROR retrying connection {n}\n")).collect();
        let failure = "2026-01-02T03:04:05.678Z \x1b[31mFAIL\x1b[0m: test_zero\r\nAssertionError: 1 != 0\n";

        let kept = excerpt(format!("{noise}{failure}{noise}exit 1").as_bytes(), 4000, 1000);

        assert!(kept.contains("\nFAIL: test_zero\nAssertionError: 1 != 0\n") && kept.ends_with("exit 1\n"), "{kept}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(6), ..Default::default() })]
        #[test]
        fn it_fits_however_the_log_is_cut(
            lines in prop::collection::vec((any::<bool>(), prop::collection::vec(any::<u8>(), 0..600)), 0..60),
            room in 100..8000_usize,
            chunk in 1..3000_usize,
        ) {
            let line = |(fails, bytes): (bool, Vec<u8>)| [if fails { b"FAIL " } else { b"fine " }, &bytes[..], b"\n"].concat();
            let log: Vec<u8> = lines.into_iter().flat_map(line).collect();
            let kept = excerpt(&log, room, chunk);
            prop_assert!(kept.len() <= room);
            prop_assert_eq!(kept, excerpt(&log, room, usize::MAX));
        }
    }
}
