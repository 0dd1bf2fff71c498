//! How lines of a file are shown to a model.

use std::ops::RangeInclusive;

pub(crate) const BOM: &str = "\u{feff}";
/// A list of lines leaves this many bytes of the output's limit free, for the notes below it.
const ROOM_FOR_NOTES: usize = 300;
pub(crate) const MAX_LINE_BYTES: usize = 2000;

/// Writes a line's number, a tab and its text, as `cat -n` does.
pub(crate) fn numbered(number: usize, line: &str) -> String {
    let (shown, cut) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
    match cut.chars().count() {
        0 => format!("{number}\t{shown}"),
        count => format!("{number}\t{shown}[{count} characters cut]"),
    }
}

/// Shows the lines in `range` that exist, counted from 1. The middle of a long passage is left out.
pub(crate) fn passage(text: &str, range: RangeInclusive<usize>) -> String {
    const EACH_END: usize = 20;
    let wanted = (1..=*range.end()).zip(text.lines()).filter(|(number, _)| range.contains(number));
    let mut lines: Vec<_> = wanted.map(|(number, line)| numbered(number, line)).collect();
    if lines.len() > 2 * EACH_END + 1 {
        let middle = EACH_END..lines.len() - EACH_END;
        lines.splice(middle.clone(), [format!("[{} lines not shown]", middle.len())]);
    }
    lines.join("\n")
}

/// Takes as many whole lines as fit the limit, and at least one.
pub(crate) fn fitting(lines: impl Iterator<Item = String>, limit: usize) -> Vec<String> {
    let mut used = ROOM_FOR_NOTES;
    let mut taken = Vec::new();
    for line in lines {
        used += line.len() + 1;
        if used > limit && !taken.is_empty() {
            break;
        }
        taken.push(line);
    }
    taken
}

/// Returns the number of the line that the byte at `offset` is on.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Writes a number with its noun, as in "1 line" or "2 lines".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
