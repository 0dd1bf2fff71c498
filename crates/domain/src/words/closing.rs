//! Finds the issues that a pull request's text says it closes.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

static CLOSING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)\b(?:clos(?:e|es|ed|ing)|fix(?:|es|ed|ing)|resolv(?:e|es|ed|ing)):? +#([0-9]+)\b"));

/// Their numbers in the same repository, each once, in the order of the text.
pub fn issues_closed_by(text: &str) -> Vec<u64> {
    let mut numbers = Vec::new();
    for number in CLOSING.captures_iter(text).filter_map(|found| found[1].parse().ok()) {
        if !numbers.contains(&number) {
            numbers.push(number);
        }
    }
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_closing_word_before_a_number_of_this_repository_counts() {
        let text = "Fixes #4, and CLOSES: #12.\r\nSee #5. Prefix #6. Fixes other/app#7. Resolved #4. Fix #8a";
        assert_eq!(issues_closed_by(text), [4, 12]);
    }
}
