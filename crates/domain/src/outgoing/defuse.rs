//! Takes the effect out of what a forge acts on: mentions, closing keywords, commands and markers.

use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{CodeRanges, Insertion, insert, insert_in_prose};
use crate::text::regex;

/// U+2060, which shows as nothing, and splits a name or a keyword for the forge.
const JOINER: &str = "\u{2060}";

/// The first branch passes over URLs, which may hold an `@`.
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)(?:^|[\s(<])https?://[a-z0-9-]+\.[a-z0-9./@_-]+|(?<at>@|&#0*64;|&#x0*40;|&commat;)"));
static CLOSING_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?i)(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|(?:implement|reopen)(?:s|ed|ing)?)",
        r"(?:[\s:*_~<(\[\]\\]|&nbsp;|issues?)+",
        r"(?:[a-z0-9_./-]*\\?(?:[#!]\d|&#|&num;)|g[hl]-\d|https?://\S+?/(?:issues|pulls?|merge_requests|work_items)/)",
    ))
});
/// Any name counts, because GitLab's list of quick actions grows.
static COMMAND: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^[\s\u{feff}--\n]*/"));
/// Matches what gives credit or turns CI off in a commit message. The joiner goes at the start of the captured group.
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?im)^\s*[a-z]([a-z-]*-by|kip-checks)\s*:",
        r"|\[\s*(skip[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip|no[ _-]ci)\s*\]",
    ))
});
static MARKER: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)<!--\s*forgecrew"));

/// Defuses Markdown. Mentions and closing keywords in code, and commands in code blocks, have no effect and stay exact.
pub(super) fn markdown(text: &str) -> String {
    insert_in_prose(insert(text, markers(text).collect()), |text, code: &CodeRanges| {
        let references = references(text).filter(|&(at, _)| !code.is_in_code(at));
        references.chain(commands(text, "\\").filter(|&(at, _)| !code.is_in_block(at))).collect()
    })
}

/// Defuses text that has no notion of code, such as a title or a commit message.
pub(super) fn plain(text: &str) -> String {
    let directives =
        DIRECTIVE.captures_iter(text).filter_map(|found| Some((found.get(1).or(found.get(2))?.start(), JOINER)));
    insert(text, markers(text).chain(references(text)).chain(commands(text, JOINER)).chain(directives).collect())
}

/// GitLab runs a line that starts with a slash, with our rights, unless its own parser takes it for code.
/// That parser is not ours, so no such line is left even in code, where a backslash would show.
pub(super) fn quick_actions(text: &str) -> String {
    insert(text, commands(text, JOINER).collect())
}

/// The joiners that break up mentions and closing keywords.
fn references(text: &str) -> impl Iterator<Item = Insertion> {
    let starts_word = |at: usize| !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
    let starts_name = |at: usize| text[at..].starts_with(|c: char| c.is_alphanumeric() || "_.&\\\"".contains(c));
    let at_signs = MENTION.captures_iter(text).filter_map(|found| found.name("at"));
    let mentions = at_signs.filter(move |sign| starts_word(sign.start()) && starts_name(sign.end()));
    let keywords = CLOSING_KEYWORD.find_iter(text).filter(move |keyword| starts_word(keyword.start()));
    mentions.map(|sign| sign.end()).chain(keywords.map(|keyword| keyword.start() + 1)).map(|at| (at, JOINER))
}

fn commands(text: &str, escape: &'static str) -> impl Iterator<Item = Insertion> {
    COMMAND.find_iter(text).map(move |line| (line.end() - 1, escape))
}

fn markers(text: &str) -> impl Iterator<Item = Insertion> {
    MARKER.find_iter(text).map(|marker| (marker.start() + "<!--".len(), JOINER))
}
