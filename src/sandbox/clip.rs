//! Collects a command's output in bounded memory, keeping its head and its tail.

use std::collections::VecDeque;

pub struct Clip {
    limit: usize,
    total: u64,
    /// The first and the last `limit` bytes, which overlap while there are few.
    head: Vec<u8>,
    tail: VecDeque<u8>,
}

impl Clip {
    pub fn new(limit: usize) -> Self {
        Self { limit, total: 0, head: Vec::new(), tail: VecDeque::new() }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len() as u64;
        self.head.extend_from_slice(&bytes[..bytes.len().min(self.limit - self.head.len())]);
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(self.limit));
    }

    /// Adds `text` as a line of its own.
    pub fn push_line(&mut self, text: &str) {
        let start = if self.tail.back().is_some_and(|&last| last != b'\n') { "\n" } else { "" };
        self.push(format!("{start}{text}\n").as_bytes());
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn last_line(&mut self) -> String {
        String::from_utf8_lossy(self.tail.make_contiguous()).lines().last().unwrap_or_default().to_owned()
    }

    pub fn finish(mut self) -> String {
        self.text_within(self.limit)
    }

    /// At most `limit` bytes, the note of a cut included. That is no more than its own limit.
    pub fn text_within(&mut self, limit: usize) -> String {
        let head = String::from_utf8_lossy(&self.head);
        if self.total <= limit as u64 && head.len() <= limit {
            return head.into_owned();
        }
        let tail = String::from_utf8_lossy(self.tail.make_contiguous());
        let share = limit.saturating_sub(note(self.total).len()) / 2;
        let head = &head[..head.floor_char_boundary(share)];
        let tail = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(share))..];

        // Half a line misleads, and half a secret is no longer recognised as one.
        let head = head.rfind('\n').filter(|&end| end >= share / 2).map_or(head, |end| &head[..end]);
        let tail = tail.find('\n').filter(|&end| end < share / 2).map_or(tail, |end| &tail[end + 1..]);

        let cut = self.total.saturating_sub((head.len() + tail.len()) as u64);
        let mut text = [head, &note(cut), tail].concat();
        text.truncate(text.floor_char_boundary(limit));
        text
    }
}

const END_OF_THE_NOTE: &str = " bytes of output cut ...]\n";

fn note(cut: u64) -> String {
    format!("\n[... {cut}{END_OF_THE_NOTE}")
}

/// A broker or a runner may have made the cut, so only the text can tell.
pub fn has_a_cut(text: &str) -> bool {
    text.contains(END_OF_THE_NOTE)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn clip(bytes: &[u8], limit: usize, chunk: usize) -> String {
        let mut clip = Clip::new(limit);
        for chunk in bytes.chunks(chunk) {
            clip.push(chunk);
            assert!(clip.head.len() <= limit && clip.tail.len() <= limit);
        }
        clip.finish()
    }

    #[test]
    fn cuts_between_lines_or_else_between_characters() {
        let check = |text: &str, expected: &str| assert_eq!(clip(text.as_bytes(), 60, 7), expected);
        let lines: String = (100..200).map(|number| format!("n{number}\n")).collect();
        check(&lines, "n100\nn101\n[... 481 bytes of output cut ...]\nn198\nn199\n");
        check(&"€".repeat(100), "€€€€\n[... 276 bytes of output cut ...]\n€€€€");
        check(&"€".repeat(20), &"€".repeat(20));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_bytes_fit_the_limit_however_they_arrive(
            bytes in prop::collection::vec(any::<u8>(), 0..400),
            limit in 0..300usize,
            chunk in 1..50usize,
        ) {
            let text = clip(&bytes, limit, chunk);
            prop_assert!(text.len() <= limit);
            prop_assert_eq!(text, clip(&bytes, limit, 400));
        }
    }
}
