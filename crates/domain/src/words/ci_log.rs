//! Picks out of a CI log, as it streams by, the part that shows why the job failed.
//!
//! The first error lines often name the cause, and the last ones sum it up, so both are kept with the lines around
//! them, and so is the log's end. Memory does not grow with the log.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::outgoing::for_terminal;

const MAX_LINE_BYTES: usize = 400;
const LINES_BEFORE_ERROR: usize = 5;
const LINES_AFTER_ERROR: usize = 15;
const MAX_REMEMBERED_ERRORS: usize = 10_000;

/// Matches a line that reports an error. A test that merely has "error" in its name does not match.
static ERROR_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?-u)FAIL|ERROR|ERR!|Traceback|panicked at|not ok |Segmentation fault|\berror(\[\w+\]| TS\d+)?:",
        r"|\[error\]|(Error|Exception|Failure|panic|fatal):|\bE {3}|\*\*\* |\xe2\x9c[\x95-\x98]",
    );
    Regex::new(pattern).expect("the pattern is valid")
});
static TIMESTAMP: LazyLock<regex::Regex> =
    LazyLock::new(|| regex::Regex::new(r"^\u{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ").expect("the pattern is valid"));

#[derive(Clone)]
struct LogLine {
    number: u64,
    bytes: Vec<u8>,
}

impl LogLine {
    /// The most bytes that the line adds to the result, with a note of a gap before it and its invalid bytes replaced.
    fn cost(&self) -> usize {
        let growth = if self.bytes.is_ascii() { 1 } else { 3 };
        self.bytes.len() * growth + 8
    }
}

/// A queue of lines that drops its oldest ones to stay within a number of bytes.
#[derive(Default)]
struct BoundedLines {
    lines: VecDeque<LogLine>,
    bytes: usize,
}

impl BoundedLines {
    fn push(&mut self, line: LogLine, max_bytes: usize) {
        self.bytes += line.cost();
        self.lines.push_back(line);
        while self.bytes > max_bytes
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.cost();
        }
    }
}

/// Collects the part of a log that is worth showing. Give it the log with `push`, and take the result with `finish`.
pub struct Excerpt {
    max_bytes: usize,
    unfinished_line: Vec<u8>,
    lines_read: u64,
    /// The lines up to this number closely follow an error line, and so are kept.
    keep_through: u64,
    /// The error lines so far, without their digits. An error that repeats would crowd the others out.
    seen_errors: HashSet<Vec<u8>>,
    first_errors: BoundedLines,
    last_errors: BoundedLines,
    tail: BoundedLines,
}

impl Excerpt {
    /// The result has at most `max_bytes` bytes.
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            unfinished_line: Vec::new(),
            lines_read: 0,
            keep_through: 0,
            seen_errors: HashSet::new(),
            first_errors: BoundedLines::default(),
            last_errors: BoundedLines::default(),
            tail: BoundedLines::default(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for part in bytes.split_inclusive(|byte| *byte == b'\n') {
            let length = part.len().min(MAX_LINE_BYTES - self.unfinished_line.len());
            self.unfinished_line.extend_from_slice(&part[..length]);
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.lines_read += 1;
        let line = LogLine { number: self.lines_read, bytes: std::mem::take(&mut self.unfinished_line) };
        if ERROR_LINE.is_match(&line.bytes) && self.remember_if_new(&line.bytes) {
            let preceding = self.tail.lines.iter().rev().take(LINES_BEFORE_ERROR).rev();
            let not_yet_kept: Vec<_> =
                preceding.filter(|earlier| earlier.number > self.keep_through).cloned().collect();
            for earlier in not_yet_kept {
                self.keep(earlier);
            }
            self.keep_through = line.number + LINES_AFTER_ERROR as u64;
        }
        if line.number <= self.keep_through {
            self.keep(line.clone());
        }
        self.tail.push(line, self.max_bytes / 4);
    }

    fn remember_if_new(&mut self, error_line: &[u8]) -> bool {
        if self.seen_errors.len() == MAX_REMEMBERED_ERRORS {
            self.seen_errors.clear();
        }
        self.seen_errors.insert(error_line.iter().copied().filter(|byte| !byte.is_ascii_digit()).collect())
    }

    fn keep(&mut self, line: LogLine) {
        let max_bytes = self.max_bytes * 3 / 8;
        if self.last_errors.lines.is_empty() && self.first_errors.bytes + line.cost() <= max_bytes {
            self.first_errors.push(line, max_bytes);
        } else {
            self.last_errors.push(line, max_bytes);
        }
    }

    pub fn finish(mut self) -> String {
        if !self.unfinished_line.is_empty() {
            self.end_line();
        }
        let kept = [self.first_errors, self.last_errors, self.tail].into_iter().flat_map(|queue| queue.lines);
        let by_number: BTreeMap<_, _> = kept.map(|line| (line.number, line.bytes)).collect();
        let mut text = String::new();
        let mut next_number = 1;
        for (number, bytes) in by_number {
            if number != next_number {
                text.push_str("[...]\n");
            }
            next_number = number + 1;
            text.push_str(for_terminal(&TIMESTAMP.replace(&String::from_utf8_lossy(&bytes), "")).trim_end());
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn excerpt(log: &[u8], max_bytes: usize, chunk: usize) -> String {
        let mut excerpt = Excerpt::new(max_bytes);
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
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: proptest::test_runner::RngSeed::Fixed(6),
            ..Default::default()
        })]
        #[test]
        fn it_fits_however_the_log_is_cut(
            lines in prop::collection::vec((any::<bool>(), prop::collection::vec(any::<u8>(), 0..600)), 0..60),
            max_bytes in 100..8000_usize,
            chunk in 1..3000_usize,
        ) {
            let line = |(fails, bytes): (bool, Vec<u8>)| {
                [if fails { b"FAIL " } else { b"fine " }, &bytes[..], b"\n"].concat()
            };
            let log: Vec<u8> = lines.into_iter().flat_map(line).collect();
            let kept = excerpt(&log, max_bytes, chunk);
            prop_assert!(kept.len() <= max_bytes);
            prop_assert_eq!(kept, excerpt(&log, max_bytes, usize::MAX));
        }
    }
}
