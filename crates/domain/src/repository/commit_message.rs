//! Makes a commit's body of a summary that was written in Markdown, and finds the people that a squash has to name.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

/// The width that git's own tools expect.
const LINE_CHARS: usize = 72;

static HEADING: LazyLock<Regex> = LazyLock::new(|| regex(r"^#{1,6} +"));
static BOLD: LazyLock<Regex> = LazyLock::new(|| regex(r"(^|\s)\*\*(\w[^*`]*)\*\*"));
static LIST_MARK: LazyLock<Regex> = LazyLock::new(|| regex(r"^ *(?:[-*+]|[0-9]+\.) +"));
static CO_AUTHOR: LazyLock<Regex> = LazyLock::new(|| regex(r"(?im)^co-authored-by: *(.+<[^<>\s]+>)\s*$"));

/// Wraps the prose, and drops the marks of headings and of bold text. Code keeps its lines, and is indented.
pub fn body_of(summary: &str) -> String {
    let mut lines = Vec::new();
    let mut is_in_code = false;
    for line in summary.lines() {
        if line.trim_start().starts_with("```") {
            is_in_code = !is_in_code;
        } else if is_in_code {
            lines.push(format!("    {line}").trim_end().to_owned());
        } else if line.starts_with("    ") || line.starts_with('|') {
            lines.push(line.to_owned());
        } else {
            lines.extend(wrapped(&BOLD.replace_all(&HEADING.replace(line, ""), "$1$2")));
        }
    }
    lines.join("\n")
}

/// A word that is longer than a line stays whole, and the later lines of a list's item are indented.
fn wrapped(line: &str) -> Vec<String> {
    let mark = LIST_MARK.find(line).map_or("", |found| found.as_str());
    let mut lines = Vec::new();
    let mut current = mark.to_owned();
    for word in line[mark.len()..].split_whitespace() {
        if current.len() > mark.len() {
            // Git takes a line that begins with `#` for a comment, when a message is edited.
            if current.chars().count() + 1 + word.chars().count() > LINE_CHARS && !word.starts_with('#') {
                lines.push(std::mem::replace(&mut current, " ".repeat(mark.len())));
            } else {
                current.push(' ');
            }
        }
        current.push_str(word);
    }
    lines.push(current);
    lines
}

/// Those whom a message names in `Co-authored-by` trailers, as `Name <address>`.
pub fn co_authors_in(message: &str) -> Vec<String> {
    CO_AUTHOR.captures_iter(message).map(|found| found[1].to_owned()).collect()
}

/// A commit's message as a part of a squash's: without its co-authors, who are named at the end, and without a subject
/// that only repeats the squash's `title`.
pub fn for_a_squash(message: &str, title: &str) -> String {
    let message = CO_AUTHOR.replace_all(message, "");
    let after_the_title = message.strip_prefix(title).filter(|rest| rest.starts_with('\n'));
    after_the_title.unwrap_or(&message).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_wrapped_between_words() {
        let (words, link) = (["wörd"; 50].join(" "), "x".repeat(150));
        assert!(body_of(&words).lines().all(|line| line.chars().count() <= LINE_CHARS));
        assert_eq!([body_of(&words).replace('\n', " "), body_of(&link)], [words.clone(), link]);
        assert!(body_of(&format!("- {words}")).lines().skip(1).all(|line| line.starts_with("  wörd")));
    }

    #[test]
    fn markup_is_dropped_and_code_is_kept() {
        let summary = "## Cause\r\n\r\n**Never** pass `**a, **b`.\n```py\n# **x**\n```";
        assert_eq!(body_of(summary), "Cause\n\nNever pass `**a, **b`.\n    # **x**");
    }

    #[test]
    fn co_authors_are_found_in_any_letter_case() {
        let message = "Fix\n\nCo-Authored-By: A B <a@b.test>\r\nco-authored-by: nobody\nSigned-off-by: C <c@d.test>";
        assert_eq!(co_authors_in(message), ["A B <a@b.test>"]);
        assert_eq!(for_a_squash("Fix\n\nWhy.\n\nCo-authored-by: A <a@b.test>\n", "Fix"), "Why.");
    }
}
