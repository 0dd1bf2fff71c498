//! Works out why the passage that an edit quotes is not in the file. Nothing is edited on a guess.

use std::cmp::Reverse;

use super::invisible;
use super::lines::{line_at, passage};

/// Passages are compared by this many of their longest lines.
const ANCHORS: usize = 3;
/// Only this much of each line is compared.
const COMPARED_BYTES: usize = 200;
/// Below this likeness, from 0 to 1, a passage is more likely to mislead than to help.
const MIN_LIKENESS: f64 = 0.5;

pub(crate) fn explain(text: &str, old: &str, new: &str) -> String {
    if has_line_numbers(old) {
        return "`old` starts its lines with line numbers, which are not part of the file. \
                Leave out each number and the tab after it, in `new` as well."
            .to_owned();
    }
    if let Some((first, last)) = find_ignoring_white_space(text, old) {
        let indented_with_tabs = |text: &str| text.lines().any(|line| line.starts_with('\t'));
        let hint = match (indented_with_tabs(text), indented_with_tabs(old)) {
            (true, false) => " The file is indented with tabs.",
            (false, true) => " The file is indented with spaces.",
            _ => "",
        };
        let unseen = invisible::differences(text, first..=last, old);
        let passage = passage(text, first..=last);
        return format!(
            "`old` differs from this passage only in white space.{hint}{unseen} Copy it exactly:\n{passage}"
        );
    }
    let Some(first) = find_ignoring_non_ascii(text, old).or_else(|| find_most_similar(text, old)) else {
        return "`old` is not in it, nor is anything like it. Read the file again, or use search.".to_owned();
    };
    let lines = first..=first + old.lines().count() - 1;
    let unseen = invisible::differences(text, lines.clone(), old);
    let passage = passage(text, lines);
    let is_done = !new.trim().is_empty() && !old.contains(new) && text.contains(new);
    let hint = if is_done { " `new` is, so the edit may have been made already." } else { "" };
    format!("`old` is not in it.{hint}{unseen} The nearest passage is:\n{passage}")
}

fn has_line_numbers(old: &str) -> bool {
    let is_numbered = |line: &str| {
        let line = line.trim_start_matches(' ');
        let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
        rest.len() < line.len() && rest.starts_with(['\t', '|', '→'])
    };
    !old.trim().is_empty() && old.lines().filter(|line| !line.is_empty()).all(is_numbered)
}

/// Finds the first and last line of a passage that equals `old` once all white space is taken out of both.
fn find_ignoring_white_space(text: &str, old: &str) -> Option<(usize, usize)> {
    let wanted: String = old.split_whitespace().collect();
    let squeezed: String = text.split_whitespace().collect();
    let start = squeezed.find(&wanted)?;
    let mut visible = text.char_indices().filter(|(_, c)| !c.is_whitespace()).skip(squeezed[..start].chars().count());
    let (first, _) = visible.clone().next()?;
    let (last, _) = visible.nth(wanted.chars().count().checked_sub(1)?)?;
    Some((line_at(text, first), line_at(text, last)))
}

/// Finds the line that has the ASCII letters and digits of a short `old`, and differs from it in other characters.
/// That finds a few words within a long line, which is not like them as a whole.
fn find_ignoring_non_ascii(text: &str, old: &str) -> Option<usize> {
    let words: Vec<_> = old.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() || old.len() > COMPARED_BYTES || old.trim().contains('\n') {
        return None;
    }
    // A letter and its accent may be two characters on one side and one on the other, and a mark may be inside a word.
    let within_a_word = r"[^\x00-\x7f]?";
    let word = |word: &&str| word.chars().map(String::from).collect::<Vec<_>>().join(within_a_word);
    let pattern = words.iter().map(word).collect::<Vec<_>>().join(r"(?:[^[:alnum:]]|[a-zA-Z]\p{M})+");
    let pattern = regex::Regex::new(&pattern).ok()?;
    let found = pattern.find_iter(text).find(|found| !found.as_str().is_ascii() || !old.is_ascii())?;
    Some(line_at(text, found.start()))
}

/// Finds the line at which the passage most like `old` starts.
fn find_most_similar(text: &str, old: &str) -> Option<usize> {
    fn compared(line: &str) -> &str {
        let line = line.trim();
        &line[..line.floor_char_boundary(COMPARED_BYTES)]
    }
    let lines: Vec<_> = text.lines().map(compared).collect();
    let mut anchors: Vec<_> = old.lines().map(compared).enumerate().filter(|(_, line)| !line.is_empty()).collect();
    anchors.sort_by_key(|(_, line)| Reverse(line.len()));
    anchors.truncate(ANCHORS);
    let likeness = |start: usize| {
        let each =
            anchors.iter().filter_map(|(at, anchor)| Some(strsim::sorensen_dice(lines.get(start + at)?, anchor)));
        each.sum::<f64>() / anchors.len() as f64
    };
    let candidates = (0..lines.len()).rev().map(|start| (start + 1, likeness(start)));
    let best = candidates.filter(|(_, likeness)| *likeness >= MIN_LIKENESS).max_by(|(_, a), (_, b)| a.total_cmp(b));
    best.map(|(first, _)| first)
}
